//! The scratch allocator: lock-free, async-signal-safe, and independent of any library.
//!
//! All kernels of an executable or shared library share one pool of fixed-size slots (`slots.rs`). A kernel claims a
//! slot with one compare-and-swap of its `OWNER` field, and holds at most one slot at a time. The owner is identified
//! by the stack address of the kernel's return address. Live stack frames never overlap, so an owner that lies within
//! the claiming kernel's own frame has been left by `longjmp` or has ended with its thread, and its slot is reused.

use inkwell::AtomicOrdering;
use inkwell::module::Linkage;

use super::slots::{
    LINE_BYTES, MAPPING_ADDRESS, MAPPING_BYTES, MAX_RETAINED_BYTES, OWNER, PoolLayout, SYMBOL_PREFIX, SizeClass,
};
use super::system;
use crate::base::SourceLocation;
use crate::base::op::{Binary, Cast, Compare};
use crate::emit::builder::{Function, IrBuilder, Value, get_call_result};
use crate::emit::functions::{Functions, share_across_modules};
use crate::emit::loops::emit_counted_loop;
use crate::kernel::Type;

const FINALIZE: &str = "finalize";

/// The `OWNER` of a slot that is never used again. No stack frame contains this address.
const RETIRED: i64 = 1;

/// The `MAPPING_ADDRESS` during a system call. If a signal handler jumps out at that point, the mapping may exist at an
/// unknown address, so the next owner retires the slot.
const IN_TRANSITION: i64 = 1;

/// The offset, from an allocation, of the pointer to its slot record.
const RECORD_POINTER: i64 = -8;

/// Stack addresses that differ only in this many low bits start their search at the same slot, whose memory is cached.
const STACK_REGION_BITS: i64 = 20;
/// 2^64 divided by the golden ratio, for multiplicative hashing.
const HASH_MULTIPLIER: i64 = 0x9e37_79b9_7f4a_7c15_u64 as i64;

/// Emits calls to the allocator, and defines its functions in the module on first use.
pub struct ScratchAllocator<'a> {
    functions: &'a Functions,
    nest_location: &'a SourceLocation,
    /// Whether the allocator may make Linux system calls. Otherwise it has only the static slots.
    can_map: bool,
}

impl<'a> ScratchAllocator<'a> {
    pub fn new(functions: &'a Functions, nest_location: &'a SourceLocation, is_hosted: bool) -> Self {
        Self { functions, nest_location, can_map: is_hosted && functions.original.module().can_assemble() }
    }

    /// Returns a pointer to `bytes` bytes that is aligned to a cache line, or null if no slot is available.
    pub fn emit_claim(&self, ir: &IrBuilder, bytes: Value) -> Value {
        let arguments = [bytes, emit_frame_address(ir)];
        let claim = self.get_or_define(ir, "claim", Some(Type::POINTER), &arguments, |ir| self.define_claim(ir));
        get_call_result(ir.call(claim, &arguments))
    }

    /// `allocation` is a result of [`Self::emit_claim`], and may be null.
    pub fn emit_release(&self, ir: &IrBuilder, allocation: Value) {
        let release = self.get_or_define(ir, "release", None, &[allocation], |ir| self.define_release(ir));
        ir.emit_if(ir.is_not_zero(allocation), || _ = ir.call(release, &[allocation]));
    }

    fn format_symbol(&self, name: &str) -> String {
        format!("{SYMBOL_PREFIX}.{name}{}", if self.can_map { "" } else { ".static" })
    }

    fn get_or_define(
        &self,
        caller: &IrBuilder,
        name: &str,
        return_type: Option<Type>,
        arguments: &[Value],
        define: impl FnOnce(&IrBuilder),
    ) -> Function {
        let symbol = self.format_symbol(name);
        caller.module.get_function(&symbol).unwrap_or_else(|| {
            let signature = caller.get_signature(return_type.map(|ty| caller.get_type(ty)), arguments, false);
            let ir = self.functions.start_shared(&symbol, "scratch", signature, self.nest_location);
            define(&ir);
            ir.get_function()
        })
    }

    /// `ptr claim(i64 bytes, i64 owner)`
    fn define_claim(&self, ir: &IrBuilder) {
        let (layout, parameters) = (PoolLayout::new(), ir.get_function().get_params());
        let (bytes, owner) = (parameters[0], parameters[1]);
        let pool = get_or_define_pool(ir, &layout);
        let classes = if self.can_map { &layout.classes } else { layout.get_static_classes() };
        let class_table = define_class_table(ir, classes);
        let frame_start = emit_frame_address(ir);
        let frame_bytes = ir.binary(Binary::Sub, owner, frame_start);
        let stack_region = ir.binary(Binary::LShr, owner, ir.const_i64(STACK_REGION_BITS));
        let hash = ir.binary(
            Binary::LShr,
            ir.binary(Binary::Mul, stack_region, ir.const_i64(HASH_MULTIPLIER)),
            ir.const_i64(56),
        );

        emit_counted_loop(ir, ir.const_i64(0), ir.const_i64(classes.len() as i64 - 1), |class_index| {
            let [slot_count, slot_bytes, records_offset, memory_offset] = load_class(ir, class_table, class_index);
            let last_slot = ir.binary(Binary::Sub, slot_count, ir.const_i64(1));
            let try_slot = |probe| {
                let slot_index = ir.binary(Binary::And, ir.binary(Binary::Add, hash, probe), last_slot);
                let record =
                    index_array(ir, ir.offset_pointer(pool, records_offset), slot_index, ir.const_i64(LINE_BYTES));
                let previous = ir.load_atomic(ir.get_type(Type::INDEX), get_field(ir, record, OWNER));
                let is_dead = ir.compare(Compare::Ule, ir.binary(Binary::Sub, previous, frame_start), frame_bytes);
                let is_available = ir.binary(Binary::Or, ir.is_zero(previous), is_dead);
                let is_claimed = ir.emit_if_value(is_available, is_available, || try_lock(ir, record, previous, owner));
                ir.emit_if(is_claimed, || {
                    if self.can_map {
                        ir.emit_if(ir.is_zero(memory_offset), || return_mapped_slot(ir, record, slot_bytes));
                    }
                    return_slot(
                        ir,
                        record,
                        index_array(ir, ir.offset_pointer(pool, memory_offset), slot_index, slot_bytes),
                    );
                });
            };
            let capacity = ir.binary(Binary::Sub, slot_bytes, ir.const_i64(LINE_BYTES));
            ir.emit_if(ir.compare(Compare::Ule, bytes, capacity), || {
                emit_counted_loop(ir, ir.const_i64(0), last_slot, try_slot)
            });
        });
        ir.emit_return(Some(ir.get_type(Type::POINTER).const_zero()));

        if self.can_map && self.functions.original.module().may_be_shared_library() {
            self.get_or_define(ir, FINALIZE, None, &[], |ir| define_finalize(ir, pool, &layout));
        }
    }

    /// `void release(ptr allocation)`
    fn define_release(&self, ir: &IrBuilder) {
        let allocation = ir.get_function().get_params()[0];
        let record = ir.load(ir.get_type(Type::POINTER), get_field(ir, allocation, RECORD_POINTER));
        if self.can_map {
            let bytes = load_field(ir, record, MAPPING_BYTES);
            ir.emit_if(ir.compare(Compare::Ugt, bytes, ir.const_i64(MAX_RETAINED_BYTES)), || unmap_slot(ir, record));
        }
        unlock(ir, record, ir.const_i64(0));
        ir.emit_return(None);
    }
}

/// Registers the allocator's finalizer if `functions` defines it. This cannot be undone, so it is part of the splice.
pub fn register_finalizer(ir: &IrBuilder, functions: &Functions) {
    if let Some(finalize) = functions.find_started(&format!("{SYMBOL_PREFIX}.{FINALIZE}")) {
        system::register_finalizer(ir, finalize);
    }
}

/// `void finalize()`: unmaps each slot that is not in use, so that `dlclose` leaks nothing.
fn define_finalize(ir: &IrBuilder, pool: Value, layout: &PoolLayout) {
    emit_counted_loop(ir, ir.const_i64(0), ir.const_i64(layout.record_count - 1), |slot_index| {
        let record = index_array(ir, pool, slot_index, ir.const_i64(LINE_BYTES));
        ir.emit_if(try_lock(ir, record, ir.const_i64(0), ir.const_i64(RETIRED)), || {
            ir.emit_if(ir.is_not_zero(load_field(ir, record, MAPPING_ADDRESS)), || unmap_slot(ir, record));
            unlock(ir, record, ir.const_i64(0));
        });
    });
    ir.emit_return(None);
}

/// Returns from `claim` with the slot's memory, which is mapped if necessary, or with null if that fails.
fn return_mapped_slot(ir: &IrBuilder, record: Value, slot_bytes: Value) {
    let fail = |next_owner| {
        unlock(ir, record, ir.const_i64(next_owner));
        ir.emit_early_return(ir.get_type(Type::POINTER).const_zero());
    };
    let existing = load_field(ir, record, MAPPING_ADDRESS);
    ir.emit_if(ir.compare(Compare::Eq, existing, ir.const_i64(IN_TRANSITION)), || fail(RETIRED));
    let address = ir.emit_if_value(ir.is_zero(existing), existing, || {
        ir.store(get_field(ir, record, MAPPING_BYTES), slot_bytes);
        update_mapping(ir, record, || system::emit_mmap(ir, slot_bytes))
    });
    ir.emit_if(ir.is_zero(address), || fail(0));
    return_slot(ir, record, ir.cast(Cast::IntToPtr, address, Type::POINTER));
}

/// Writes the header at the start of `memory`, and returns from `claim` with the address after it.
fn return_slot(ir: &IrBuilder, record: Value, memory: Value) {
    let allocation = ir.offset_pointer(memory, ir.const_i64(LINE_BYTES));
    ir.store(get_field(ir, allocation, RECORD_POINTER), record);
    ir.emit_early_return(allocation);
}

fn unmap_slot(ir: &IrBuilder, record: Value) {
    let [address, bytes] = [MAPPING_ADDRESS, MAPPING_BYTES].map(|offset| load_field(ir, record, offset));
    update_mapping(ir, record, || {
        system::emit_munmap(ir, address, bytes);
        ir.const_i64(0)
    });
}

/// Stores and returns the address that `emit_system_call` computes. The call's memory clobber orders both stores.
fn update_mapping(ir: &IrBuilder, record: Value, emit_system_call: impl FnOnce() -> Value) -> Value {
    let field = get_field(ir, record, MAPPING_ADDRESS);
    ir.store_atomic(field, ir.const_i64(IN_TRANSITION), AtomicOrdering::Release);
    let address = emit_system_call();
    ir.store_atomic(field, address, AtomicOrdering::Release);
    address
}

fn try_lock(ir: &IrBuilder, record: Value, expected_owner: Value, new_owner: Value) -> Value {
    ir.compare_and_swap(get_field(ir, record, OWNER), expected_owner, new_owner)
}

fn unlock(ir: &IrBuilder, record: Value, next_owner: Value) {
    ir.store_atomic(get_field(ir, record, OWNER), next_owner, AtomicOrdering::Release);
}

/// Returns, as an `i64`, the stack address of the current function's return address.
fn emit_frame_address(ir: &IrBuilder) -> Value {
    let address = get_call_result(ir.call_intrinsic("addressofreturnaddress", &[ir.get_type(Type::POINTER)], &[]));
    ir.cast(Cast::PtrToInt, address, Type::INDEX)
}

fn get_or_define_pool(ir: &IrBuilder, layout: &PoolLayout) -> Value {
    let symbol = format!("{SYMBOL_PREFIX}.pool");
    let pool = ir.module.get_global(&symbol).unwrap_or_else(|| {
        let ty = ir.context.i8_type().array_type(layout.total_bytes as u32);
        let pool = ir.module.add_global(ty, None, &symbol);
        pool.set_initializer(&ty.const_zero());
        pool.set_alignment(LINE_BYTES as u32);
        share_across_modules(ir, pool);
        pool
    });
    pool.as_pointer_value().into()
}

const CLASS_FIELD_COUNT: usize = 4;

fn define_class_table(ir: &IrBuilder, classes: &[SizeClass]) -> Value {
    let fields = classes
        .iter()
        .flat_map(|class| [class.slot_count, class.slot_bytes, class.records_offset, class.memory_offset]);
    let fields: Vec<_> = fields.map(|field| ir.const_i64(field).into_int_value()).collect();
    let initializer = ir.context.i64_type().const_array(&fields);
    let table = ir.module.add_global(initializer.get_type(), None, "polyloom.size_classes");
    table.set_initializer(&initializer);
    table.set_constant(true);
    table.set_linkage(Linkage::Private);
    table.as_pointer_value().into()
}

/// Loads the fields of a [`SizeClass`], in the order of [`define_class_table`].
fn load_class(ir: &IrBuilder, table: Value, class_index: Value) -> [Value; CLASS_FIELD_COUNT] {
    let class = index_array(ir, table, class_index, ir.const_i64(8 * CLASS_FIELD_COUNT as i64));
    std::array::from_fn(|field_index| load_field(ir, class, 8 * field_index as i64))
}

fn index_array(ir: &IrBuilder, base: Value, index: Value, element_bytes: Value) -> Value {
    ir.offset_pointer(base, ir.binary(Binary::Mul, index, element_bytes))
}

fn get_field(ir: &IrBuilder, base: Value, offset: i64) -> Value {
    ir.offset_pointer(base, ir.const_i64(offset))
}

fn load_field(ir: &IrBuilder, base: Value, offset: i64) -> Value {
    ir.load(ir.get_type(Type::INDEX), get_field(ir, base, offset))
}
