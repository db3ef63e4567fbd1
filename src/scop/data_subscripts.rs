//! Data-dependent subscripts: their affine part, and how the guard can bound the remainder.

use itertools::Itertools;

use super::{Access, AffineExpr, Body, COEFFICIENT_LIMIT, Node, Scop, Statement, StatementId, Storage, ValueId};
use crate::base::op::{Binary, Cast};
use crate::base::{Op, Refusal, SourceLocation};

/// The largest coefficient of an iterator in a read whose bounding box the guard scans.
const MAX_SCANNED_STRIDE: i64 = 16;

/// A subscript of the form `affine + coefficient * data`.
pub struct DataSubscript {
    pub affine: AffineExpr,
    pub coefficient: i64,
    pub data: ValueId,
}

/// The range of [`DataSubscript::data`].
pub enum DataRange<'s> {
    /// The inclusive range of a narrow integer type.
    Between(i64, i64),
    /// The values that this read yields, extended to 64 bits by this cast.
    IndexArray(&'s Access, Cast),
}

impl Body {
    pub fn split_data_subscript(&self, subscript: ValueId) -> DataSubscript {
        let unsplit = DataSubscript { affine: AffineExpr::default(), coefficient: 1, data: subscript };
        let Node::Apply(Op::Binary(binary, _), operands) = &self.values[subscript].node else { return unsplit };
        let other = match &self.values[operands[1]].node {
            Node::Affine(expr) => expr.clone(),
            Node::Constant(bits) if (*bits as i64).unsigned_abs() <= COEFFICIENT_LIMIT as u64 => (*bits as i64).into(),
            _ => return unsplit,
        };
        let inner = self.split_data_subscript(operands[0]);
        match (binary, other.as_constant()) {
            (Binary::Add, _) => DataSubscript { affine: inner.affine + other, ..inner },
            (Binary::Mul, Some(coefficient)) if inner.data == operands[0] => DataSubscript { coefficient, ..inner },
            _ => unsplit,
        }
    }

    /// Returns the range of the type from which `data` is extended, if that type has at most `max_bits` bits.
    pub fn find_narrow_range(&self, data: ValueId, max_bits: u32) -> Option<DataRange<'_>> {
        let (source, cast) = self.strip_extension(data);
        let value_count = 1 << Some(self.values[source].ty.bits()).filter(|&bits| bits <= max_bits)?;
        let min = if cast == Cast::SExt { -value_count / 2 } else { 0 };
        Some(DataRange::Between(min, min + value_count - 1))
    }

    fn strip_extension(&self, value: ValueId) -> (ValueId, Cast) {
        match &self.values[value].node {
            Node::Apply(Op::Cast(cast @ (Cast::ZExt | Cast::SExt)), operands) => (operands[0], *cast),
            _ => (value, Cast::SExt),
        }
    }
}

impl Scop {
    pub fn find_data_range<'s>(&self, statement: &'s Statement, data: ValueId) -> Option<DataRange<'s>> {
        let body = &statement.body;
        let (source, cast) = body.strip_extension(data);
        let as_index_array = || match &body.values[source].node {
            Node::Read(read) if self.can_scan_range(statement, read) => Some(DataRange::IndexArray(read, cast)),
            _ => None,
        };
        body.find_narrow_range(data, 8).or_else(as_index_array).or_else(|| body.find_narrow_range(data, 16))
    }

    /// Returns each read of an index array whose minimum and maximum the guard must find, with its statement and the
    /// cast that extends its values.
    pub fn list_index_arrays(&self) -> Vec<(StatementId, &Access, Cast)> {
        let list_in_statement =
            |(id, statement)| self.list_statement_index_arrays(statement).map(move |(read, cast)| (id, read, cast));
        self.statements.iter().flat_map(list_in_statement).collect()
    }

    fn list_statement_index_arrays<'s>(&'s self, statement: &'s Statement) -> impl Iterator<Item = (&'s Access, Cast)> {
        let accesses = statement.accesses().filter(|access| self.needs_span(access.array));
        let data =
            accesses.flat_map(Access::data_subscripts).map(|value| statement.body.split_data_subscript(value).data);
        data.unique().filter_map(|data| match self.find_data_range(statement, data)? {
            DataRange::IndexArray(read, cast) => Some((read, cast)),
            DataRange::Between(..) => None,
        })
    }

    /// Returns true if the guard may load the whole bounding box of `read`, and would see the same values as the nest.
    fn can_scan_range(&self, statement: &Statement, read: &Access) -> bool {
        let Some(subscripts) = read.affine_subscripts().filter(|_| read.predicate.is_none()) else { return false };
        let find_subscripts_using = |depth: usize| subscripts.iter().positions(move |expr| expr.uses_iterator(depth));
        let is_box = subscripts.len() <= 1 || {
            let is_rectangular_bound = |bound: &super::Condition| {
                (0..statement.depth()).filter(|&depth| bound.uses_iterator(depth)).count() <= 1
            };
            (0..statement.depth()).all(|depth| find_subscripts_using(depth).count() <= 1)
                && statement.domain.conjuncts().iter().all(is_rectangular_bound)
        };
        let is_dense = |expr: &AffineExpr| {
            expr.is_affine() && (0..expr.depth()).all(|depth| expr.coefficient(depth).abs() <= MAX_SCANNED_STRIDE)
        };
        matches!(self.arrays[read.array].storage, Storage::Strided { .. })
            && !self.is_written(read.array)
            && subscripts.iter().all(is_dense)
            && is_box
    }
}

pub fn refuse_unbounded_subscript(location: &SourceLocation) -> Refusal {
    let reason = "a subscript depends on data, so no check can rule out an overlap with what the nest writes; declare \
                  the arrays 'restrict'";
    Refusal::unsupported(reason, location)
}
