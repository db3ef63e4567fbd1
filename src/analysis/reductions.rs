//! Recognizes reductions: stores that accumulate a value into the element that they write.

use itertools::Itertools;

use crate::base::Op;
use crate::base::op::{Binary, FastMath};
use crate::scop::{Access, Node, Statement, Store, ValueId};

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub enum ReductionOp {
    Add,
    Mul,
    Min,
    Max,
    UnsignedMin,
    UnsignedMax,
    And,
    Or,
    Xor,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Reduction {
    pub op: ReductionOp,
    /// The read of the element's old value.
    pub accumulator: ValueId,
    /// True for integers, and for floating point only where the input's flags allow it.
    pub is_reorderable: bool,
}

impl Reduction {
    /// Returns the reduction that the store at `store_index` performs. The element's old value must reach that store
    /// along one path of one operation and have no other use, and no other store may have the same subscripts.
    pub fn find(statement: &Statement, store_index: usize) -> Option<Self> {
        let (body, store) = (&statement.body, &statement.stores[store_index]);
        let is_same_element =
            |access: &Access| (access.array, &access.subscripts) == (store.access.array, &store.access.subscripts);
        let (accumulator, _) = body.reads().filter(|(_, read)| is_same_element(read)).exactly_one().ok()?;
        statement.writes().filter(|write| is_same_element(write)).exactly_one().ok()?;
        let (mut value, mut operations) = (accumulator, Vec::new());
        loop {
            let uses = body.values.iter().flat_map(|(user, definition)| {
                definition
                    .node
                    .operands()
                    .into_iter()
                    .positions(move |operand| operand == value)
                    .map(move |operand_index| (user, operand_index))
            });
            let store_uses = statement.stores.iter().flat_map(Store::operands).filter(|&operand| operand == value);
            match (uses.at_most_one().ok()?, store_uses.count()) {
                (None, 1) if value == store.value => break,
                (Some((user, operand_index)), 0) => {
                    let Node::Apply(op, _) = &body.values[user].node else { return None };
                    operations.push(classify_operation(op, operand_index)?);
                    value = user;
                }
                _ => return None,
            }
        }
        let op = operations.iter().map(|(op, _)| *op).all_equal_value().ok()?;
        let is_exact = !body.values[accumulator].ty.is_float();
        let reorderable = is_exact || operations.iter().all(|(_, flags)| flags.allows(FastMath::REASSOCIATE));
        Some(Self { op, accumulator, is_reorderable: reorderable })
    }
}

/// Returns the reduction operator that `op` applies if the accumulator is its operand at `operand_index`.
fn classify_operation(op: &Op, operand_index: usize) -> Option<(ReductionOp, FastMath)> {
    Some(match op {
        Op::Binary(binary, flags) => {
            let op = match (binary, operand_index) {
                (Binary::Add | Binary::FAdd, _) | (Binary::Sub | Binary::FSub, 0) => ReductionOp::Add,
                (Binary::Mul | Binary::FMul, _) => ReductionOp::Mul,
                (Binary::SMin, _) => ReductionOp::Min,
                (Binary::SMax, _) => ReductionOp::Max,
                (Binary::UMin, _) => ReductionOp::UnsignedMin,
                (Binary::UMax, _) => ReductionOp::UnsignedMax,
                (Binary::And, _) => ReductionOp::And,
                (Binary::Or, _) => ReductionOp::Or,
                (Binary::Xor, _) => ReductionOp::Xor,
                _ => return None,
            };
            (op, *flags)
        }
        Op::Intrinsic(name, flags) => match (name.as_str(), operand_index) {
            ("fmuladd" | "fma", 2) => (ReductionOp::Add, *flags),
            ("minnum" | "minimum" | "minimumnum", _) => (ReductionOp::Min, *flags),
            ("maxnum" | "maximum" | "maximumnum", _) => (ReductionOp::Max, *flags),
            _ => return None,
        },
        _ => return None,
    })
}
