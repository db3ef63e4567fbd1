//! LLVM's `ScalarEvolution`, in a private instance whose expressions are copied into a DAG of plain data.
//!
//! Its answers depend on the order of the queries. Callers ask in program order, never in that of addresses.
//!
//! SAFETY, for every block in this file: the instance lives until `drop`, and owns each `RawScev`. Values and blocks
//! come from the valid function, and their type or loop is checked where the callee needs one.

use std::cell::{OnceCell, RefCell};
use std::collections::HashMap;
use std::ffi::c_void;
use std::rc::Rc;

use llvm_sys::prelude::{LLVMBasicBlockRef, LLVMValueRef};

use super::code::{BlockId, IrType, IrValue};
use super::function::{FunctionView, IrLoopId};
use crate::base::Scalar;
use crate::base::op::Binary;

/// An expression with more nodes, counted as a tree, is [`ScevKind::Unsupported`]. This bounds each recursion over it.
const MAX_TREE_SIZE: u32 = 64;

/// One node of an expression. Equal expressions of one [`ScalarEvolution`] share one allocation.
#[derive(Debug)]
pub struct Scev {
    pub kind: ScevKind,
    /// The width of its type, at most 64. Zero for [`ScevKind::Unsupported`].
    pub bits: u32,
    pub operands: Vec<Rc<Scev>>,
    /// The `nsw` flag of a sum, a product or a recurrence. It holds only where the original code evaluates the node.
    pub no_signed_wrap: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ScevKind {
    /// Sign-extended to 64 bits.
    Constant(i64),
    /// A value that LLVM does not analyze. It is the expression of exactly that value.
    Unknown,
    Truncate,
    ZeroExtend,
    SignExtend,
    PtrToInt,
    Add,
    Mul,
    UDiv,
    /// `{operands[0], +, operands[1], +, ...}` over the iterations of the loop.
    AddRec(IrLoopId),
    /// `SMin`, `SMax`, `UMin` or `UMax` of all operands.
    MinMax(Binary),
    /// `SCEVCouldNotCompute`, and every kind that is not listed here.
    Unsupported,
}

type RawScev = *const c_void;

/// Mirrors `ScevKind` in plugin/scev.cpp.
#[repr(u8)]
#[derive(Clone, Copy, Default)]
#[expect(dead_code, reason = "the shim constructs the variants")]
enum RawKind {
    #[default]
    Unsupported,
    Constant,
    Unknown,
    Truncate,
    ZeroExtend,
    SignExtend,
    PtrToInt,
    Add,
    Mul,
    UDiv,
    AddRec,
    SMax,
    SMin,
    UMax,
    UMin,
}

/// Mirrors `ScevNode` in plugin/scev.cpp.
#[repr(C)]
#[derive(Default)]
struct RawNode {
    kind: RawKind,
    no_signed_wrap: bool,
    bits: u32,
    tree_size: u32,
    operand_count: u32,
    constant: i64,
    header: LLVMBasicBlockRef,
}

unsafe extern "C" {
    fn polyloom_scev_create(analyses: *mut c_void, function: LLVMValueRef) -> *mut c_void;
    fn polyloom_scev_destroy(instance: *mut c_void);
    fn polyloom_scev_get_expression(instance: *mut c_void, value: LLVMValueRef) -> RawScev;
    fn polyloom_scev_get_exit_count(instance: *mut c_void, exiting: LLVMBasicBlockRef) -> RawScev;
    fn polyloom_scev_get_max_count(instance: *mut c_void, header: LLVMBasicBlockRef) -> u64;
    fn polyloom_scev_copy_node(instance: *mut c_void, expression: RawScev, node: &mut RawNode);
    fn polyloom_scev_get_operand(expression: RawScev, index: u32) -> RawScev;
    fn polyloom_scev_get_range(
        instance: *mut c_void,
        value: LLVMValueRef,
        block: LLVMBasicBlockRef,
        header: LLVMBasicBlockRef,
        bounds: &mut [i64; 2],
    ) -> bool;
    fn polyloom_scev_is_bounded(
        instance: *mut c_void,
        value: LLVMValueRef,
        block: LLVMBasicBlockRef,
        bound: i64,
        is_upper: bool,
    ) -> bool;
}

/// The first query creates LLVM's analysis. The borrow of `function` ends its life before the IR can change.
pub struct ScalarEvolution<'f> {
    function: &'f FunctionView,
    instance: OnceCell<*mut c_void>,
    nodes: RefCell<HashMap<RawScev, Rc<Scev>>>,
}

impl<'f> ScalarEvolution<'f> {
    pub fn new(function: &'f FunctionView) -> Self {
        Self { function, instance: OnceCell::new(), nodes: RefCell::default() }
    }

    fn get_instance(&self) -> *mut c_void {
        *self.instance.get_or_init(|| unsafe { polyloom_scev_create(self.function.analyses, self.function.raw) })
    }

    fn get_header(&self, loop_id: IrLoopId) -> LLVMBasicBlockRef {
        self.function.blocks[self.function.loops[loop_id].header].raw
    }

    /// Returns the expression of `value`, or `None` unless it is a scalar integer or pointer.
    pub fn get_expression(&self, value: IrValue) -> Option<Rc<Scev>> {
        let definition = &self.function.code()[value];
        definition.ty.integer_bits()?;
        Some(self.copy_expression(unsafe { polyloom_scev_get_expression(self.get_instance(), definition.raw) }))
    }

    /// Returns how often `loop_id` takes its backedge before it leaves from `exiting`, as an unsigned number.
    /// Returns `None` unless `loop_id` is the innermost loop around `exiting`.
    pub fn get_exit_count(&self, loop_id: IrLoopId, exiting: BlockId) -> Option<Rc<Scev>> {
        let block = Some(&self.function.blocks[exiting]).filter(|block| block.innermost_loop == Some(loop_id))?;
        Some(self.copy_expression(unsafe { polyloom_scev_get_exit_count(self.get_instance(), block.raw) }))
    }

    /// Returns a constant upper bound on the backedge-taken count of `loop_id`.
    pub fn get_max_backedge_taken_count(&self, loop_id: IrLoopId) -> Option<u64> {
        Some(unsafe { polyloom_scev_get_max_count(self.get_instance(), self.get_header(loop_id)) })
            .filter(|&count| count != u64::MAX)
    }

    /// Returns the signed minimum and maximum of `value` at the end of `block`, which its definition must dominate.
    /// With `guarded_loop`, the result holds only on the paths that go on to enter that loop.
    /// Returns `None` if `value` may be poison, or is not an integer of at most 64 bits.
    pub fn get_range(&self, value: IrValue, block: BlockId, guarded_loop: Option<IrLoopId>) -> Option<[i64; 2]> {
        let (value, block) = (self.get_integer(value)?, self.function.blocks[block].raw);
        let header = guarded_loop.map_or(std::ptr::null_mut(), |loop_id| self.get_header(loop_id));
        let mut bounds = [0; 2];
        unsafe { polyloom_scev_get_range(self.get_instance(), value, block, header, &mut bounds) }.then_some(bounds)
    }

    /// Returns true if every path to `block` proves `value <= bound`, or `value >= bound` unless `is_upper`.
    /// `bound` must fit the type of `value`.
    pub fn is_bounded(&self, value: IrValue, block: BlockId, bound: i64, is_upper: bool) -> bool {
        self.get_integer(value).is_some_and(|value| unsafe {
            polyloom_scev_is_bounded(self.get_instance(), value, self.function.blocks[block].raw, bound, is_upper)
        })
    }

    fn get_integer(&self, value: IrValue) -> Option<LLVMValueRef> {
        let definition = &self.function.code()[value];
        matches!(definition.ty, IrType::Scalar(Scalar::Int(..=64))).then_some(definition.raw)
    }

    fn copy_expression(&self, raw: RawScev) -> Rc<Scev> {
        if let Some(copied) = self.nodes.borrow().get(&raw) {
            return copied.clone();
        }
        let mut node = RawNode::default();
        unsafe { polyloom_scev_copy_node(self.get_instance(), raw, &mut node) };
        if node.tree_size > MAX_TREE_SIZE {
            node = RawNode::default();
        }
        let copy_operand = |index| self.copy_expression(unsafe { polyloom_scev_get_operand(raw, index) });
        let copied = Rc::new(Scev {
            kind: self.convert_kind(&node),
            bits: node.bits,
            operands: (0..node.operand_count).map(copy_operand).collect(),
            no_signed_wrap: node.no_signed_wrap,
        });
        self.nodes.borrow_mut().insert(raw, copied.clone());
        copied
    }

    fn convert_kind(&self, node: &RawNode) -> ScevKind {
        match node.kind {
            RawKind::Unsupported => ScevKind::Unsupported,
            RawKind::Constant => ScevKind::Constant(node.constant),
            RawKind::Unknown => ScevKind::Unknown,
            RawKind::Truncate => ScevKind::Truncate,
            RawKind::ZeroExtend => ScevKind::ZeroExtend,
            RawKind::SignExtend => ScevKind::SignExtend,
            RawKind::PtrToInt => ScevKind::PtrToInt,
            RawKind::Add => ScevKind::Add,
            RawKind::Mul => ScevKind::Mul,
            RawKind::UDiv => ScevKind::UDiv,
            RawKind::AddRec => {
                let found = self.function.loops.keys().find(|&loop_id| self.get_header(loop_id) == node.header);
                found.map_or(ScevKind::Unsupported, ScevKind::AddRec)
            }
            RawKind::SMax => ScevKind::MinMax(Binary::SMax),
            RawKind::SMin => ScevKind::MinMax(Binary::SMin),
            RawKind::UMax => ScevKind::MinMax(Binary::UMax),
            RawKind::UMin => ScevKind::MinMax(Binary::UMin),
        }
    }
}

impl Drop for ScalarEvolution<'_> {
    fn drop(&mut self) {
        if let Some(&instance) = self.instance.get() {
            unsafe { polyloom_scev_destroy(instance) }
        }
    }
}
