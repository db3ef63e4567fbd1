//! Inserts a call to each outlined kernel in front of its region, which remains as the fallback.

use std::ffi::c_void;

use inkwell::attributes::Attribute;
use inkwell::values::AsValueRef;
use itertools::Itertools;
use llvm_sys::core::*;
use llvm_sys::prelude::{LLVMBasicBlockRef, LLVMMetadataRef, LLVMValueRef};
use llvm_sys::{LLVMAttributeFunctionIndex, LLVMOpcode};

use super::builder::{BasicBlock, IrBuilder, UNNAMED, Value, get_call_result};
use super::functions;
use super::loops::DONE;
use super::outlined_kernel::OutlinedKernel;
use super::runtime::{profile, scratch};
use crate::base::refusal::Result;
use crate::base::{Refusal, SourceLocation};
use crate::kernel::Type;
use crate::llvm::RegionInterface;
use crate::llvm::get_opcode;
use crate::llvm::host;

unsafe extern "C" {
    fn polyloom_tag_loop(analyses: *mut c_void, header: LLVMBasicBlockRef, property: LLVMMetadataRef);
    fn polyloom_split_predecessors(
        header: LLVMBasicBlockRef,
        entries: *const LLVMBasicBlockRef,
        count: usize,
    ) -> LLVMBasicBlockRef;
    fn polyloom_split_terminator(head: LLVMBasicBlockRef) -> LLVMBasicBlockRef;
    fn polyloom_rewrite_uses(original: LLVMValueRef, alternative: LLVMValueRef);
    fn polyloom_inline(call: LLVMValueRef) -> bool;
}

/// Attributes of a function and its callers that scratch memory, threads and persistent counters can invalidate.
const OUTDATED: [&str; 4] = ["memory", "nofree", "nosync", "speculatable"];

/// An outlined kernel whose call has been inserted into the original function.
struct CallSite {
    kernel: OutlinedKernel,
    /// The block with the call.
    dispatch_block: LLVMBasicBlockRef,
    call: LLVMValueRef,
    /// Each live-out of the region, with the value that the kernel returns for it.
    alternatives: Vec<(LLVMValueRef, LLVMValueRef)>,
}

/// Iterates over one of LLVM's linked lists, from `first` along `next`.
fn iterate_list<T>(first: *mut T, next: unsafe extern "C" fn(*mut T) -> *mut T) -> impl Iterator<Item = *mut T> {
    let valid = |item: *mut T| (!item.is_null()).then_some(item);
    std::iter::successors(valid(first), move |&item| valid(unsafe { next(item) }))
}

fn list_instructions(block: LLVMBasicBlockRef) -> impl Iterator<Item = LLVMValueRef> {
    iterate_list(unsafe { LLVMGetFirstInstruction(block) }, LLVMGetNextInstruction)
}

fn list_users(value: LLVMValueRef) -> impl Iterator<Item = LLVMValueRef> {
    iterate_list(unsafe { LLVMGetFirstUse(value) }, LLVMGetNextUse).map(|found| unsafe { LLVMGetUser(found) })
}

fn is_phi_of(block: LLVMBasicBlockRef, value: LLVMValueRef) -> bool {
    unsafe { !LLVMIsAPHINode(value).is_null() && LLVMGetInstructionParent(value) == block }
}

/// Returns the terminators that branch from outside the region to its first header.
fn list_entry_branches(interface: &RegionInterface) -> impl Iterator<Item = LLVMValueRef> {
    let jumps = list_users(unsafe { LLVMBasicBlockAsValue(interface.entry_block) })
        .filter(|&user| unsafe { !LLVMIsAInstruction(user).is_null() });
    jumps.filter(|&jump| !interface.blocks.contains(&unsafe { LLVMGetInstructionParent(jump) })).unique()
}

/// Fails unless the region can be spliced. This is checked in advance because a splice cannot be undone.
pub fn check_preconditions(interface: &RegionInterface) -> Result<()> {
    let is_unsplittable =
        |jump| matches!(unsafe { get_opcode(jump) }, Some(LLVMOpcode::LLVMIndirectBr | LLVMOpcode::LLVMCallBr));
    if interface.needs_preheader && list_entry_branches(interface).any(is_unsplittable) {
        return Err(Refusal::unsupported("a computed 'goto' leads into it", &SourceLocation::default()));
    }
    let mut phis = list_instructions(interface.exit_block).take_while(|&value| is_phi_of(interface.exit_block, value));
    let complete = phis.all(|phi| interface.live_outs.contains(&phi));
    complete.then_some(()).ok_or_else(|| Refusal::bug("a value that the code after the nest needs is missing"))
}

/// The function's analyses must still describe it on entry, and are out of date afterwards.
pub fn splice(function: host::Function, mut kernels: Vec<OutlinedKernel>) {
    let ir = IrBuilder::new(function.module());
    for &block in kernels.iter().flat_map(|kernel| &kernel.interface.blocks) {
        unsafe { polyloom_tag_loop(function.analyses(), block, ir.create_property(DONE, None)) };
    }
    let mut call_sites = Vec::new();
    while !kernels.is_empty() {
        // A new preheader must also take over the edges from the kernels that continue at its header.
        let must_wait = |kernel: &OutlinedKernel| {
            kernel.interface.needs_preheader
                && kernels.iter().any(|other| other.interface.exit_block == kernel.interface.entry_block)
        };
        let next = kernels.iter().position(|kernel| !must_wait(kernel)).unwrap_or(0);
        call_sites.push(insert_call(&ir, kernels.remove(next)));
    }
    // One region's live-in can be another's live-out, so every call is in place before any use is rewritten.
    for call_site in &call_sites {
        call_site
            .alternatives
            .iter()
            .for_each(|&(original, alternative)| unsafe { polyloom_rewrite_uses(original, alternative) });
        let exit_block = call_site.kernel.interface.exit_block;
        let next = call_sites.iter().find(|next| next.kernel.interface.entry_block == exit_block);
        emit_timer(&ir, call_site, next.map_or(exit_block, |next| next.dispatch_block));
    }
    for CallSite { kernel, call, .. } in call_sites {
        let inlined = unsafe { polyloom_inline(call) }.then_some(kernel.entry);
        scratch::register_finalizer(&ir, &kernel.functions);
        kernel.functions.keep_all_but(inlined);
    }
    functions::prevent_inlining_out_of_comdat(function);
    drop_outdated_attributes(function.raw());
}

/// Returns the block at whose end the region starts, creating a preheader if needed, and the live-ins there.
fn prepare_dispatch_block(interface: &RegionInterface) -> (LLVMBasicBlockRef, Vec<LLVMValueRef>) {
    if !interface.needs_preheader {
        return (interface.entry_block, interface.live_ins.clone());
    }
    unsafe {
        let entries = list_entry_branches(interface).map(|jump| LLVMGetInstructionParent(jump)).collect_vec();
        let preheader = polyloom_split_predecessors(interface.entry_block, entries.as_ptr(), entries.len());
        let on_entry = |&value: &LLVMValueRef| {
            let edges = if is_phi_of(interface.entry_block, value) { LLVMCountIncoming(value) } else { 0 };
            (0..edges)
                .find(|&edge| LLVMGetIncomingBlock(value, edge) == preheader)
                .map_or(value, |edge| LLVMGetIncomingValue(value, edge))
        };
        (preheader, interface.live_ins.iter().map(on_entry).collect())
    }
}

fn insert_call(ir: &IrBuilder, kernel: OutlinedKernel) -> CallSite {
    let wrap_block = |block| unsafe { BasicBlock::new(block) }.expect("a block");
    let ((dispatch_block, live_ins), exit_block) =
        (prepare_dispatch_block(&kernel.interface), kernel.interface.exit_block);
    let fallback = wrap_block(unsafe { polyloom_split_terminator(dispatch_block) });
    ir.builder.position_at_end(wrap_block(dispatch_block));
    kernel.functions.set_debug_location(ir, &kernel.nest_location);
    let call = ir.call(kernel.entry, &live_ins.into_iter().map(|value| unsafe { Value::new(value) }).collect_vec());
    let status = ir.extract_fields(get_call_result(call))[0];
    let success = ir.append_block("polyloom.success");
    ir.branch(ir.is_zero(status), success, fallback);
    ir.switch_to_block(success);
    let truncate = |(&original, value): (&LLVMValueRef, Value)| unsafe {
        let (builder, name) = (ir.builder.as_mut_ptr(), UNNAMED.as_ptr());
        (original, LLVMBuildTruncOrBitCast(builder, value.as_value_ref(), LLVMTypeOf(original), name))
    };
    let returned = kernel.interface.live_outs.iter().zip(ir.extract_fields(get_call_result(call)).into_iter().skip(1));
    let returned = returned.map(truncate).unique_by(|&(original, _)| original).collect_vec();
    ir.jump(wrap_block(exit_block));

    let mut alternatives = Vec::new();
    for (original, mut alternative) in returned {
        if is_phi_of(exit_block, original) {
            unsafe { LLVMAddIncoming(original, &mut alternative, &mut success.as_mut_ptr(), 1) };
        } else {
            alternatives.push((original, alternative));
        }
    }
    CallSite { kernel, dispatch_block, call: call.as_value_ref(), alternatives }
}

/// If the kernel has a profile, times the code from its call to `end`, which may also be reached without the region.
fn emit_timer(ir: &IrBuilder, CallSite { kernel, call, .. }: &CallSite, end: LLVMBasicBlockRef) {
    let Some(profile) = &kernel.profile else { return };
    let move_before = |instruction| {
        unsafe { LLVMPositionBuilderBefore(ir.builder.as_mut_ptr(), instruction) };
        kernel.functions.set_debug_location(ir, &kernel.nest_location);
    };
    move_before(*call);
    let start = ir.alloca(ir.get_type(Type::INDEX));
    ir.store(start, profile::emit_read_clock(ir));
    move_before(list_instructions(end).find(|&value| !is_phi_of(end, value)).expect("a terminator"));
    profile.emit_stop(ir, start);
    move_before(unsafe { LLVMGetNextInstruction(start.as_value_ref()) });
    ir.store(start, ir.const_i64(0));
    profile.register_report(ir);
}

/// Removes the [`OUTDATED`] attributes from `changed` and its transitive callers. The search stops at a function that
/// has none, because its callers cannot have inferred one from it.
fn drop_outdated_attributes(changed: LLVMValueRef) {
    let (kinds, index) = (OUTDATED.map(Attribute::get_named_enum_kind_id), LLVMAttributeFunctionIndex);
    let mut pending = vec![changed];
    while let Some(function) = pending.pop() {
        unsafe {
            if kinds.iter().all(|&kind| LLVMGetEnumAttributeAtIndex(function, index, kind).is_null()) {
                continue;
            }
            kinds.iter().for_each(|&kind| LLVMRemoveEnumAttributeAtIndex(function, index, kind));
            for call in list_users(function)
                .filter(|&user| !LLVMIsACallInst(user).is_null() || !LLVMIsAInvokeInst(user).is_null())
            {
                kinds.iter().for_each(|&kind| LLVMRemoveCallSiteEnumAttribute(call, index, kind));
                pending.push(LLVMGetBasicBlockParent(LLVMGetInstructionParent(call)));
            }
        }
    }
}
