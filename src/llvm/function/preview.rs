//! Finds the floating-point operations whose result in the plain build cannot be predicted.
//!
//! [`Selection`] predicts instruction selection from the IR as it is now, but LLVM's vectorizers and unroller run in
//! between. They may treat a loop's iterations differently: a product can fuse in the scalar remainder and not in the
//! vector body. So those passes run here on a temporary copy of the function, in which the debug line of each
//! instruction identifies its original. An operation is predictable if all its copies get the same choice.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::ffi::{CStr, c_char, c_uint, c_void};

use itertools::Itertools;
use llvm_sys::LLVMTypeKind;
use llvm_sys::core::{LLVMGetDebugLocLine, LLVMGetVectorSize, LLVMTypeOf};
use llvm_sys::prelude::{LLVMBasicBlockRef, LLVMTypeRef, LLVMValueRef};

use super::{FunctionView, decode};
use crate::base::Op;
use crate::base::op::{Binary, Cast};
use crate::llvm::code::{Code, IrValue, ValueKind};
use crate::llvm::opcode::get_type_kind;
use crate::llvm::selection::{Category, Choice, Selection, get_category, get_float_constant};

unsafe extern "C" {
    fn polyloom_copy_function(source: LLVMValueRef) -> LLVMValueRef;
    fn polyloom_set_line(instruction: LLVMValueRef, line: c_uint);
    fn polyloom_run_passes(analyses: *mut c_void, function: LLVMValueRef, pipeline: *const c_char) -> bool;
    fn polyloom_erase_copy(analyses: *mut c_void, function: LLVMValueRef);
}

/// The passes of `PassBuilder::buildModuleOptimizationPipeline` that move or copy arithmetic, in three parts.
const BEFORE_SLP: &CStr = c"float2int,loop(loop-rotate,loop-deletion),loop-distribute,loop-vectorize,loop-load-elim,\
    instcombine<no-verify-fixpoint>,simplifycfg<no-keep-loops;hoist-common-insts;sink-common-insts>";
const SLP: &CStr = c"slp-vectorizer";
const AFTER_SLP: &CStr = c"vector-combine,instcombine<no-verify-fixpoint>,loop-unroll<O3>,sroa<preserve-cfg>,\
    instcombine<no-verify-fixpoint>,loop-mssa(licm<allowspeculation>),loop-sink,instsimplify,simplifycfg";
/// Stands for the back end, which splits blocks at `sqrt` calls and merges equal loads and products within a block.
const BACK_END: &CStr = c"partially-inline-libcalls,loop(loop-reduce),early-cse<memssa>";

const CONTRACTION_REASON: &str = "LLVM's later passes decide whether a multiplication and an addition fuse; \
    build with -ffp-contract=off";
const ZERO_SIGN_REASON: &str = "LLVM's later passes decide the sign of a minimum or maximum of zeros; \
    build with -fno-signed-zeros";

/// The reason for each unpredictable instruction.
pub(super) type Unpredictable = HashMap<LLVMValueRef, &'static str>;

impl FunctionView {
    /// Returns why the plain build's result of `value` cannot be reproduced, or `None` if it can.
    pub fn find_unpredictable_rounding(&self, value: IrValue) -> Option<&'static str> {
        let definition = &self.code()[value];
        definition.ty.element().filter(|element| element.is_float())?;
        self.unpredictable.get_or_init(|| find_unpredictable(self)).get(&definition.raw).copied()
    }
}

fn find_unpredictable(function: &FunctionView) -> Unpredictable {
    let code = decode::decode_function(function);
    let mut choices = Selection::predict(&code, function.float_target).choices;
    let has_category = |expected| choices.values().any(|&(category, _)| category == expected);
    let may_fuse = has_category(Category::Product) && has_category(Category::Sum);
    choices.retain(|&value, (category, _)| match category {
        Category::MinMax => may_compare_opposite_zeros(&code, value),
        _ => may_fuse,
    });
    if choices.is_empty() {
        return Unpredictable::new();
    }
    let unknown = choices.iter().filter(|(_, (_, choice))| *choice == Choice::Unknown);
    let unpredictable = unknown.map(|(&value, &(category, _))| (value, category)).collect();
    let mut comparison = Comparison { code: &code, choices, unpredictable };

    let copy = FunctionCopy::new(function);
    let [(before_slp, fused_before), (after_slp, fused_after)] = [BEFORE_SLP, SLP].map(|pipeline| {
        let snapshot = copy.run_passes(pipeline);
        (snapshot.count_operations(), snapshot.count_fused_lanes())
    });
    comparison.compare_choices(&copy.run_passes(AFTER_SLP));
    comparison.compare_choices(&copy.run_passes(BACK_END));
    let merged = before_slp.into_iter().filter(|(key, count)| after_slp.get(key).is_none_or(|after| after < count));
    let groups = merged.map(|(key, _)| ((key.block, key.category), key.original)).into_group_map();
    let lanes = groups.into_iter().flat_map(|((block, category), originals)| {
        let has_changed = category == Category::Product && fused_before.get(&block) != fused_after.get(&block);
        comparison.find_unpredictable_lanes(originals, has_changed).into_iter().map(move |lane| (lane, category))
    });
    let lanes = lanes.collect_vec();
    comparison.unpredictable.extend(lanes);

    let mut reasons = Unpredictable::new();
    for (&value, &category) in &comparison.unpredictable {
        let reason = if category == Category::MinMax { ZERO_SIGN_REASON } else { CONTRACTION_REASON };
        // A fused product is lifted as a part of its sum.
        let is_absorbed = comparison.choices.get(&value) == Some(&(Category::Product, Choice::Fused));
        reasons.insert(code[if is_absorbed { code[value].users[0] } else { value }].raw, reason);
    }
    reasons
}

/// Compares the choices for the original's instructions with those for their optimized copies.
struct Comparison<'a> {
    code: &'a Code,
    choices: BTreeMap<IrValue, (Category, Choice)>,
    unpredictable: BTreeMap<IrValue, Category>,
}

impl Comparison<'_> {
    fn compare_choices(&mut self, snapshot: &Snapshot) {
        let choices = Selection::predict(&snapshot.code, snapshot.view.float_target).choices;
        for (value, definition) in snapshot.code.values.iter().filter(|(value, _)| !choices.contains_key(value)) {
            // A product that has lost `contract` no longer fuses.
            if matches!(definition.kind, ValueKind::Apply(Op::Binary(Binary::FMul, _), _))
                && let Some(original) = snapshot.find_original(value)
                && let Some(&(category, Choice::Fused)) = self.choices.get(&original)
            {
                self.unpredictable.insert(original, category);
            }
        }
        for (&value, &(category, choice)) in &choices {
            let Some(original) = snapshot.find_original(value) else { continue };
            let is_expected = match self.choices.get(&original) {
                Some(&expected) => expected == (category, choice),
                // A pass has made it from another instruction, such as a select between two products.
                None => !matches!(choice, Choice::Fused | Choice::Unknown),
            };
            if !is_expected {
                self.unpredictable.insert(original, category);
            }
        }
        let reassociated =
            snapshot.find_vector_reductions().into_iter().filter_map(|step| snapshot.find_original(step));
        for original in reassociated.filter(|original| self.choices.contains_key(original)) {
            self.unpredictable.insert(original, Category::MinMax);
        }
    }

    /// The SLP vectorizer has merged `originals`, which are of one category and in one block. A vector instruction
    /// keeps the debug line of one lane only, and the operands of any lane may have been commuted. `has_changed` is
    /// true if the number of fused lanes in the block has changed.
    fn find_unpredictable_lanes(&self, mut originals: Vec<IrValue>, has_changed: bool) -> Vec<IrValue> {
        let code = self.code;
        let is_sum = |&user: &IrValue| get_category(&code[user]) == Some(Category::Sum);
        originals.retain(|original| match self.choices.get(original) {
            Some((Category::Product, _)) => code[*original].users.iter().any(is_sum),
            Some((Category::MinMax, _)) => true,
            _ => false,
        });
        let may_commute = |original: &IrValue| {
            self.choices[original].0 == Category::MinMax
                && get_float_constant(&code[code[*original].operands[1]]).is_none()
        };
        let is_unpredictable = has_changed
            || !originals.iter().map(|original| self.choices[original]).all_equal()
            || originals.iter().any(|original| self.unpredictable.contains_key(original) || may_commute(original));
        if is_unpredictable { originals } else { Vec::new() }
    }
}

/// Returns false if the operands of `min_max` are provably never -0 and +0.
fn may_compare_opposite_zeros(code: &Code, min_max: IrValue) -> bool {
    let is_nonzero = |&operand: &IrValue| get_float_constant(&code[operand]).is_some_and(|constant| constant != 0.0);
    let is_scalar = code[min_max].ty.lanes() == 1;
    !is_scalar || !code[min_max].operands.iter().any(is_nonzero) && may_be_negative_zero(code, min_max)
}

fn may_be_negative_zero(code: &Code, root: IrValue) -> bool {
    let (mut pending, mut visited) = (vec![root], BTreeSet::new());
    while let Some(value) = pending.pop() {
        let operands = &code[value].operands;
        match &code[value].kind {
            _ if !visited.insert(value) => {}
            ValueKind::Constant(_)
                if get_float_constant(&code[value]).is_some_and(|x| x != 0.0 || x.is_sign_positive()) => {}
            ValueKind::Phi(_) | ValueKind::Apply(Op::Binary(Binary::FAdd, _) | Op::Cast(Cast::FpExt), _) => {
                pending.extend(operands)
            }
            ValueKind::Apply(Op::Select(_), _) => pending.extend(&operands[1..]),
            ValueKind::Apply(Op::Cast(Cast::SiToFp | Cast::UiToFp), _) => {}
            ValueKind::Apply(Op::Binary(Binary::FMul, _), _) if operands[0] == operands[1] => {}
            ValueKind::Apply(Op::Intrinsic(name, _), _) => match name.as_str() {
                "fabs" | "exp" | "exp2" => {}
                "minnum" | "maxnum" | "sqrt" => pending.extend(operands),
                "fmuladd" | "fma" if operands[0] == operands[1] => {}
                _ => return true,
            },
            _ => return true,
        }
    }
    false
}

/// A copy of a function in the same module. Dropping it erases it.
struct FunctionCopy<'a> {
    original: &'a FunctionView,
    raw: LLVMValueRef,
}

/// The instructions of a [`FunctionCopy`], valid until the next pass runs.
struct Snapshot {
    view: FunctionView,
    code: Code,
}

#[derive(PartialEq, Eq, Hash)]
struct OperationKey {
    block: LLVMBasicBlockRef,
    category: Category,
    original: IrValue,
    ty: LLVMTypeRef,
}

// SAFETY, for every block below: the copy is a valid function of the original's module until it is dropped.
impl<'a> FunctionCopy<'a> {
    fn new(original: &'a FunctionView) -> Self {
        let copy = Self { original, raw: unsafe { polyloom_copy_function(original.raw) } };
        // The copy has the original's control flow, so its instructions get the same numbers.
        for (value, definition) in copy.take_snapshot().code.values.iter().filter(|(_, entry)| entry.block.is_some()) {
            unsafe { polyloom_set_line(definition.raw, value.0 + 1) };
        }
        copy
    }

    fn take_snapshot(&self) -> Snapshot {
        let view = unsafe { FunctionView::new(self.raw, self.original.analyses, self.original.float_target) };
        Snapshot { code: decode::decode_function(&view), view }
    }

    fn run_passes(&self, pipeline: &CStr) -> Snapshot {
        let is_valid = unsafe { polyloom_run_passes(self.original.analyses, self.raw, pipeline.as_ptr()) };
        assert!(is_valid, "LLVM does not parse the pipeline {pipeline:?}");
        self.take_snapshot()
    }
}

impl Drop for FunctionCopy<'_> {
    fn drop(&mut self) {
        unsafe { polyloom_erase_copy(self.original.analyses, self.raw) }
    }
}

impl Snapshot {
    /// Returns `None` for a value that has no line, or that a pass has merged from several lines.
    fn find_original(&self, value: IrValue) -> Option<IrValue> {
        self.code[value].block?;
        unsafe { LLVMGetDebugLocLine(self.code[value].raw) }.checked_sub(1).map(IrValue)
    }

    fn count_operations(&self) -> HashMap<OperationKey, usize> {
        let keys = self.code.values.iter().filter_map(|(value, definition)| {
            Some(OperationKey {
                block: self.view.blocks[definition.block?].raw,
                category: get_category(definition)?,
                original: self.find_original(value)?,
                ty: unsafe { LLVMTypeOf(definition.raw) },
            })
        });
        keys.counts()
    }

    /// Returns the number of scalar products that fuse in each block.
    fn count_fused_lanes(&self) -> HashMap<LLVMBasicBlockRef, u32> {
        let choices = Selection::predict(&self.code, self.view.float_target).choices;
        let fused = choices.into_iter().filter(|&(_, choice)| choice == (Category::Product, Choice::Fused));
        let lanes = fused.filter_map(|(product, _)| {
            let definition = &self.code[product];
            let ty = unsafe { LLVMTypeOf(definition.raw) };
            let is_vector = unsafe { get_type_kind(ty) } == Some(LLVMTypeKind::LLVMVectorTypeKind);
            Some((
                self.view.blocks[definition.block?].raw,
                if is_vector { unsafe { LLVMGetVectorSize(ty) } } else { 1 },
            ))
        });
        lanes.into_grouping_map().sum()
    }

    /// Returns the `minnum` and `maxnum` operations whose lanes are reduced to one value.
    fn find_vector_reductions(&self) -> Vec<IrValue> {
        let code = &self.code;
        let is_reduction = |&value: &IrValue| {
            let ValueKind::Call(call) = &code[value].kind else { return false };
            ["llvm.vector.reduce.fmin.", "llvm.vector.reduce.fmax."].iter().any(|name| call.callee.starts_with(name))
        };
        let is_min_max = |value: &IrValue| get_category(&code[*value]) == Some(Category::MinMax);
        let (mut pending, mut visited) = (code.values.keys().filter(is_reduction).collect_vec(), BTreeSet::new());
        while let Some(value) = pending.pop() {
            let is_step = |operand: &&IrValue| {
                is_min_max(operand)
                    || matches!(code[**operand].kind, ValueKind::Phi(_) | ValueKind::Apply(Op::Select(_), _))
            };
            pending.extend(code[value].operands.iter().filter(is_step).filter(|&&operand| visited.insert(operand)));
        }
        visited.into_iter().filter(is_min_max).collect()
    }
}
