//! Statements: a body of values, and the stores that follow it.

use itertools::Itertools;

use super::{Access, AffineExpr, ArrayId, Atom, Body, Condition, LoopId, Node, Value, ValueId, affine_expr};
use crate::base::{Op, Scalar, SourceLocation, Target};

/// Each instance computes `body`, which holds all reads, and then performs `stores`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Statement {
    pub location: SourceLocation,
    /// The enclosing loops, outermost first. Each iterator has a step of 1.
    pub loops: Vec<LoopId>,
    /// The values of the iterators for which the statement runs. It is bounded wherever the assumptions hold.
    pub domain: Condition,
    pub body: Body,
    /// In program order: if two stores write one element, the later value remains. Never empty.
    pub stores: Vec<Store>,
    /// Instances of all such statements keep their order, because they may leave different values in `errno`.
    pub is_errno_ordered: bool,
    pub role: StatementRole,
}

/// Why a statement exists. It informs the scheduler's heuristics, and has no effect on what the statement computes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum StatementRole {
    #[default]
    General,
    /// Computes a term into a temporary, from which a serial reduction over the whole nest reads it.
    ReductionTerm,
}

/// Writes `value` to the element that `access` selects.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Store {
    pub access: Access,
    pub value: ValueId,
}

/// Identifies an access within its statement. The derived order is the execution order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum AccessId {
    /// The read that defines this value of the body.
    Read(ValueId),
    /// The store with this index in [`Statement::stores`].
    Write(usize),
}

#[derive(Clone, Copy)]
pub enum BulkOperation<'s> {
    /// A copy from this read of another array.
    Copy(&'s Access),
    /// A fill with this byte.
    Fill(u8),
}

impl BulkOperation<'_> {
    /// Whether the new code for `target` may call a library function that performs this operation.
    pub fn is_callable(self, target: &Target) -> bool {
        match self {
            Self::Copy(_) => target.library_calls.memcpy || target.library_calls.memmove,
            Self::Fill(_) => target.library_calls.memset,
        }
    }
}

impl AccessId {
    pub fn is_write(self) -> bool {
        matches!(self, Self::Write(_))
    }

    pub fn as_read(self) -> Option<ValueId> {
        match self {
            Self::Read(value) => Some(value),
            Self::Write(_) => None,
        }
    }

    /// Returns `"read"` or `"write"`.
    pub fn kind_name(self) -> &'static str {
        if self.is_write() { "write" } else { "read" }
    }
}

impl Store {
    /// Returns the values that it uses: data-dependent subscripts, the predicate and the stored value.
    pub fn operands(&self) -> impl Iterator<Item = ValueId> {
        self.access.operands().chain([self.value])
    }

    /// Returns a copy whose operands are mapped by `get_new_id`.
    pub fn renumbered(&self, get_new_id: &dyn Fn(ValueId) -> ValueId) -> Self {
        let mut access = self.access.clone();
        access.renumber(get_new_id);
        Self { access, value: get_new_id(self.value) }
    }
}

impl Statement {
    /// Returns the statement `destination = source`. Neither access may have a predicate or a data-dependent subscript.
    pub fn new_copy(
        location: SourceLocation,
        loops: Vec<LoopId>,
        domain: Condition,
        element: Scalar,
        source: Access,
        destination: Access,
    ) -> Self {
        let mut body = Body::default();
        let value = body.push(element, Node::Read(source));
        Self {
            location,
            loops,
            domain,
            body,
            stores: vec![Store { access: destination, value }],
            is_errno_ordered: false,
            role: StatementRole::General,
        }
    }

    pub fn depth(&self) -> usize {
        self.loops.len()
    }

    /// Returns the store if there is exactly one. A pass that needs exactly one skips the other statements.
    pub fn single_store(&self) -> Option<&Store> {
        self.stores.iter().exactly_one().ok()
    }

    /// Returns the accesses of the stores, in program order.
    pub fn writes(&self) -> impl Iterator<Item = &Access> + Clone {
        self.stores.iter().map(|store| &store.access)
    }

    pub fn writes_to(&self, array: ArrayId) -> impl Iterator<Item = &Access> + Clone {
        self.writes().filter(move |write| write.array == array)
    }

    pub fn writes_array(&self, array: ArrayId) -> bool {
        self.writes_to(array).next().is_some()
    }

    pub fn reads_array(&self, array: ArrayId) -> bool {
        self.body.reads().any(|(_, read)| read.array == array)
    }

    /// Returns the last of the writes that vary along the most loops. For heuristics only, never for legality.
    pub fn primary_write(&self) -> &Access {
        let count_varying_loops =
            |write: &&Access| (0..self.depth()).filter(|&depth| !write.is_invariant_in(depth)).count();
        self.writes().max_by_key(count_varying_loops).expect("a statement has a store")
    }

    /// Returns true if every write is invariant in the loop at `depth`.
    pub fn writes_are_invariant_in(&self, depth: usize) -> bool {
        self.writes().all(|write| write.is_invariant_in(depth))
    }

    /// Returns the reads, then the writes.
    pub fn accesses(&self) -> impl Iterator<Item = &Access> {
        self.indexed_accesses().map(|(_, access)| access)
    }

    /// Returns [`Self::accesses`] with their ids.
    pub fn indexed_accesses(&self) -> impl Iterator<Item = (AccessId, &Access)> {
        let reads = self.body.reads().map(|(value, read)| (AccessId::Read(value), read));
        reads.chain(self.writes().enumerate().map(|(index, write)| (AccessId::Write(index), write)))
    }

    /// Returns the accesses in the order of [`Self::accesses`].
    pub fn accesses_mut(&mut self) -> impl Iterator<Item = &mut Access> {
        self.body.reads_mut().chain(self.stores.iter_mut().map(|store| &mut store.access))
    }

    /// Returns true if the body has a multiply-add, and a write is invariant in the innermost loop.
    pub fn may_be_fused_sum(&self) -> bool {
        let is_multiply_add =
            |value: &Value| matches!(&value.node, Node::Apply(Op::Intrinsic(name, ..), _) if name == "fmuladd");
        self.depth().checked_sub(1).is_some_and(|inner| self.writes().any(|write| write.is_invariant_in(inner)))
            && self.body.values.values().any(is_multiply_add)
    }

    /// Returns true if there are two loops or more, and every write is invariant in all of them.
    pub fn reduces_whole_nest(&self) -> bool {
        self.depth() > 1 && (0..self.depth()).all(|depth| self.writes_are_invariant_in(depth))
    }

    /// See [`AffineExpr::with_iterator`].
    pub fn with_iterator(&self, depth: usize, value: &AffineExpr) -> Self {
        self.rewrite(&affine_expr::replace_iterator(depth, value))
    }

    /// Returns the lower and the upper bounds of the loop at `depth`, in terms of the loops outside it.
    pub fn list_loop_bounds(&self, depth: usize) -> (Vec<AffineExpr>, Vec<AffineExpr>) {
        let is_outer = |part: &&Condition| (depth + 1..self.depth()).all(|inner| !part.uses_iterator(inner));
        Condition::all(self.domain.conjuncts().iter().filter(is_outer).cloned()).list_iterator_bounds(depth)
    }

    /// Returns the `memcpy` or `memset` that a loop over this statement could be, if any.
    pub fn as_bulk_operation(&self) -> Option<BulkOperation<'_>> {
        let Store { access: write, value } = self.single_store()?;
        let stored = &self.body.values[*value];
        let is_eligible = write.is_must_write() && !self.sets_errno() && stored.ty.bits().is_multiple_of(8);
        match &stored.node {
            Node::Read(read) if is_eligible && read.array != write.array && read.predicate.is_none() => {
                Some(BulkOperation::Copy(read))
            }
            Node::Constant(bits) if is_eligible => {
                let mut bytes = bits.to_le_bytes().into_iter().take(stored.ty.bytes() as usize);
                bytes.all_equal_value().ok().map(BulkOperation::Fill)
            }
            _ => None,
        }
    }

    /// Returns true if its only effect is to store an element's value back to that element.
    pub fn is_self_copy(&self) -> bool {
        let Some(Store { access: write, value }) = self.single_store() else { return false };
        matches!(&self.body.values[*value].node, Node::Read(read)
            if (read.array, &read.subscripts) == (write.array, &write.subscripts) && read.predicate.is_none())
            && !self.sets_errno()
    }

    pub fn sets_errno(&self) -> bool {
        self.body.sets_errno()
    }

    /// Applies [`AffineExpr::rewrite`] to its domain, its subscripts and its body.
    pub fn rewrite(&self, map_atom: &dyn Fn(&Atom) -> AffineExpr) -> Self {
        let (domain, body) = (self.domain.rewrite(map_atom), self.body.rewrite(map_atom));
        let stores =
            self.stores.iter().map(|store| Store { access: store.access.rewrite(map_atom), ..*store }).collect();
        Self { domain, body, stores, location: self.location.clone(), loops: self.loops.clone(), ..*self }
    }
}
