//! The choices that LLVM's instruction selection makes where the IR allows several floating-point results: which
//! `contract` product fuses into which sum, and which operand `minnum` and `maxnum` return for zeros of opposite signs.
//!
//! The rules are those of `DAGCombiner::visitFADDForFMACombine`, `visitFSUBForFMACombine` and x86's
//! `combineFMinNumFMaxNum`. They see one basic block at a time. AArch64's machine combiner fuses by the same rules.

use std::collections::BTreeMap;

use llvm_sys::core::{LLVMConstRealGetDouble, LLVMGetAggregateElement, LLVMIsAConstantFP, LLVMIsConstant};

use super::code::{Code, Definition, IrValue, PoisonFlags, ValueKind};
use crate::base::Op;
use crate::base::op::{Binary, Cast, FastMath};
use crate::base::platform::Platform;

/// `SelectionDAG::MaxRecursionDepth`.
const MAX_DEPTH: usize = 6;

/// The properties of a target that leave a choice to instruction selection.
#[derive(Clone, Copy, Debug, Default)]
pub struct FloatTarget {
    pub has_fused_multiply_add: bool,
    /// A product with several uses fuses too.
    pub fuses_aggressively: bool,
    /// The minimum and maximum instructions treat -0 and +0 as equal, and return an operand by its position.
    pub has_positional_min_max: bool,
}

impl FloatTarget {
    /// An unsupported `platform` leaves no choice, since none of its nests is transformed.
    pub fn new(platform: &Platform) -> Self {
        platform.get_baseline_target().map_or_default(|target| Self {
            has_fused_multiply_add: target.fused_multiply_add,
            fuses_aggressively: platform.features.contains("aggressive-fma"),
            has_positional_min_max: target.has_positional_min_max,
        })
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Category {
    Product,
    Sum,
    MinMax,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Choice {
    Fused,
    Unfused,
    /// The index of the operand that is returned for zeros of opposite signs.
    TieOperand(usize),
    /// It depends on combines that are not modelled here.
    Unknown,
}

pub(super) struct Selection {
    pub choices: BTreeMap<IrValue, (Category, Choice)>,
    /// For each fused sum, the index of the operand that is the fused product.
    fused_operands: BTreeMap<IrValue, usize>,
}

impl Selection {
    pub fn predict(code: &Code, target: FloatTarget) -> Self {
        let mut selection = Self { choices: BTreeMap::new(), fused_operands: BTreeMap::new() };
        for (value, definition) in code.values.iter() {
            match get_category(definition) {
                Some(Category::Product) if target.has_fused_multiply_add => {
                    selection.choices.entry(value).or_insert((Category::Product, Choice::Unfused));
                }
                Some(Category::Sum) if target.has_fused_multiply_add => selection.predict_sum(code, value, target),
                Some(Category::MinMax) if target.has_positional_min_max => {
                    let tie_operand = usize::from(is_never_nan(code, definition.operands[1], value, 0));
                    selection.choices.insert(value, (Category::MinMax, Choice::TieOperand(tie_operand)));
                }
                _ => {}
            }
        }
        selection
    }

    fn predict_sum(&mut self, code: &Code, sum: IrValue, target: FloatTarget) {
        let operands = &code[sum].operands;
        let is_addition = matches!(code[sum].kind, ValueKind::Apply(Op::Binary(Binary::FAdd, _), _));
        let is_local_product = |value: IrValue| {
            get_category(&code[value]) == Some(Category::Product) && code[value].block == code[sum].block
        };
        let has_one_use = |value: IrValue| code[value].users.len() == 1;
        // `visitFADD` turns `a + b * -2` into `a - (b + b)` before it tries to fuse.
        let becomes_subtraction =
            |product: IrValue| is_addition && get_float_constant(&code[code[product].operands[1]]) == Some(-2.0);
        let is_fusible = |value: IrValue| is_local_product(value) && has_one_use(value) && !becomes_subtraction(value);
        let is_negated_product = |&value: &IrValue| {
            matches!(code[value].kind, ValueKind::Apply(Op::FNeg(_), _))
                && is_local_product(code[value].operands[0])
                && has_one_use(code[value].operands[0])
        };
        // An addition whose first operand is cheaper when negated becomes a subtraction with swapped operands.
        let may_swap =
            is_addition && operands.iter().all(|&value| is_fusible(value)) && has_negated_factor(code, operands[0], 0);
        let is_shared_product = |&value: &IrValue| is_local_product(value) && !has_one_use(value);
        // In `a * b + 0 + 2` the sign of a zero cannot matter, so `visitFADD` drops the zero and fuses with the 2.
        let has_constant = |value: IrValue, is_zero: bool| {
            let mut constants = code[value].operands.iter().filter_map(|&operand| get_float_constant(&code[operand]));
            constants.any(|constant| (constant == 0.0) == is_zero)
        };
        let may_drop_zero = has_constant(sum, false)
            && operands.iter().any(|value| self.fused_operands.contains_key(value) && has_constant(*value, true));
        let choice = if may_swap
            || may_drop_zero
            || operands.iter().any(is_negated_product)
            || target.fuses_aggressively && operands.iter().any(is_shared_product)
        {
            Choice::Unknown
        } else if let Some(index) = operands.iter().position(|&value| is_fusible(value)) {
            self.fused_operands.insert(sum, index);
            self.choices.insert(operands[index], (Category::Product, Choice::Fused));
            Choice::Fused
        } else {
            Choice::Unfused
        };
        self.choices.insert(sum, (Category::Sum, choice));
    }

    /// Makes the choices explicit in `code`. A fused sum becomes `llvm.fma`, every other product and sum loses
    /// `contract`, and the first operand of `minnum` and `maxnum` is the one that is returned for equal operands.
    pub fn rewrite(&self, code: &mut Code) {
        for (&value, &(_, choice)) in &self.choices {
            let definition = &mut code.values[value];
            if let ValueKind::Apply(Op::Binary(_, flags), _) = &mut definition.kind {
                *flags = flags.without(FastMath::CONTRACT);
            }
            if choice == Choice::TieOperand(1) {
                definition.operands.swap(0, 1);
            }
        }
        let mut sums_by_product = BTreeMap::new();
        for (&sum, &index) in &self.fused_operands {
            sums_by_product.insert(code[sum].operands[index], sum);
            fuse_product(code, sum, index);
        }
        if !sums_by_product.is_empty() {
            // A product's slot may now negate the addend, so it moves to just before its sum.
            reorder_values(code, |value| sums_by_product.get(&value).map_or((value, 1), |&sum| (sum, 0)));
        }
    }
}

/// Returns `None` for an operation whose result is fixed, or whose fast-math flags permit any of its results.
pub(super) fn get_category(definition: &Definition) -> Option<Category> {
    let only_contracts = |flags: &FastMath| flags.allows(FastMath::CONTRACT) && !flags.allows(FastMath::REASSOCIATE);
    let ValueKind::Apply(op, _) = &definition.kind else { return None };
    match op {
        Op::Binary(Binary::FMul, flags) if only_contracts(flags) => Some(Category::Product),
        Op::Binary(Binary::FAdd | Binary::FSub, flags) if only_contracts(flags) => Some(Category::Sum),
        _ if op.depends_on_zero_order() => Some(Category::MinMax),
        _ => None,
    }
}

/// Returns the value of a floating-point constant, or of the first lane of a constant vector.
pub(super) fn get_float_constant(definition: &Definition) -> Option<f64> {
    // SAFETY: the value is valid, and its class is checked before each query.
    unsafe {
        let raw = (LLVMIsConstant(definition.raw) != 0).then_some(definition.raw)?;
        let lane = if LLVMIsAConstantFP(raw).is_null() { LLVMGetAggregateElement(raw, 0) } else { raw };
        (!lane.is_null() && !LLVMIsAConstantFP(lane).is_null()).then(|| LLVMConstRealGetDouble(lane, &mut 0))
    }
}

fn has_negated_factor(code: &Code, value: IrValue, depth: usize) -> bool {
    match &code[value].kind {
        ValueKind::Apply(Op::FNeg(_), _) => true,
        ValueKind::Apply(Op::Binary(Binary::FMul | Binary::FDiv, _) | Op::Cast(Cast::FpExt | Cast::FpTrunc), _) => {
            let is_negated = |&factor: &IrValue| {
                code[factor].block == code[value].block && has_negated_factor(code, factor, depth + 1)
            };
            depth < MAX_DEPTH && code[value].operands.iter().any(is_negated)
        }
        _ => false,
    }
}

/// `SelectionDAG::isKnownNeverNaN` for `value`, in the block of `user`.
fn is_never_nan(code: &Code, value: IrValue, user: IrValue, depth: usize) -> bool {
    if let Some(constant) = get_float_constant(&code[value]) {
        return !constant.is_nan();
    }
    let ValueKind::Apply(op, _) = &code[value].kind else { return false };
    let check_operand = |index: usize| is_never_nan(code, code[value].operands[index], user, depth + 1);
    depth < MAX_DEPTH
        && code[value].block == code[user].block
        && match op {
            Op::Cast(Cast::SiToFp | Cast::UiToFp) => true,
            Op::Cast(Cast::FpExt | Cast::FpTrunc) | Op::FNeg(_) => check_operand(0),
            Op::Select(_) => check_operand(1) && check_operand(2),
            Op::Intrinsic(name, _) => match name.as_str() {
                "fabs" | "copysign" | "floor" | "ceil" | "trunc" | "rint" | "nearbyint" | "round" | "roundeven"
                | "exp" | "exp2" | "exp10" => check_operand(0),
                "minnum" | "maxnum" | "minimumnum" | "maximumnum" => check_operand(0) || check_operand(1),
                "minimum" | "maximum" => check_operand(0) && check_operand(1),
                _ => false,
            },
            _ => false,
        }
}

/// Turns `sum` into `llvm.fma`. The slot of the product, its operand `index`, holds the negation that a subtraction
/// needs, or else nothing.
fn fuse_product(code: &mut Code, sum: IrValue, index: usize) {
    let ValueKind::Apply(Op::Binary(binary, flags), _) = code[sum].kind else { return };
    let (product, addend) = (code[sum].operands[index], code[sum].operands[1 - index]);
    let mut operands = vec![code[product].operands[0], code[product].operands[1], addend];
    let slot = &mut code.values[product];
    (slot.kind, slot.operands) = if binary == Binary::FSub {
        let negated = std::mem::replace(&mut operands[if index == 0 { 2 } else { 0 }], product);
        (ValueKind::Apply(Op::FNeg(flags), PoisonFlags::default()), vec![negated])
    } else {
        (ValueKind::Hint, Vec::new())
    };
    let fused = &mut code.values[sum];
    (fused.kind, fused.operands) =
        (ValueKind::Apply(Op::Intrinsic("fma".into(), flags), PoisonFlags::default()), operands);
}

/// Renumbers the values in the order of `get_key`, which must keep each in its block, and recomputes their users.
fn reorder_values(code: &mut Code, get_key: impl Fn(IrValue) -> (IrValue, u8)) {
    let mut values: Vec<_> = std::mem::take(&mut code.values).into_iter().collect();
    values.sort_by_key(|&(value, _)| get_key(value));
    let new_ids: BTreeMap<_, _> = values.iter().map(|&(value, _)| value).zip((0..).map(IrValue)).collect();
    for (_, definition) in values {
        let operands = definition.operands.iter().map(|operand| new_ids[operand]).collect();
        code.values.push(Definition { operands, users: Vec::new(), ..definition });
    }
    for user in code.values.keys() {
        for operand in code[user].operands.clone() {
            code.values[operand].users.push(user);
        }
    }
}
