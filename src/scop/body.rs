//! The computation of one statement instance: a dataflow graph in topological order.

use std::collections::{BTreeMap, BTreeSet};

use super::{AffineExpr, ArrayId, Atom, Condition, InvariantId};
use crate::base::{Op, PrimaryMap, Scalar};
use crate::define_id;

define_id!(ValueId, "v");
define_id!(
    /// An instruction of the original region that accesses memory.
    InstructionId,
    "I"
);

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Body {
    /// All values are computed unconditionally: branches on data have become selects and predicates.
    pub values: PrimaryMap<ValueId, Value>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Value {
    pub ty: Scalar,
    pub node: Node,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Node {
    /// The bits of a constant, zero-extended.
    Constant(u128),
    Invariant(InvariantId),
    /// An `i64`.
    Affine(AffineExpr),
    /// An `i1`.
    Condition(Condition),
    Read(Access),
    Apply(Op, Vec<ValueId>),
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Access {
    pub array: ArrayId,
    pub subscripts: Vec<Subscript>,
    /// An `i1`. If it is false, memory is not accessed, and a read yields an arbitrary value that is not poison.
    pub predicate: Option<ValueId>,
    /// `None` for an access that stands for a PHI or another register.
    pub instruction: Option<InstructionId>,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Subscript {
    Affine(AffineExpr),
    /// An `i64` that depends on data. Dependence analysis assumes that it may have any value.
    Data(ValueId),
}

impl Body {
    pub fn push(&mut self, ty: Scalar, node: Node) -> ValueId {
        self.values.push(Value { ty, node })
    }

    pub fn reads(&self) -> impl Iterator<Item = (ValueId, &Access)> {
        self.values.iter().filter_map(|(id, value)| match &value.node {
            Node::Read(access) => Some((id, access)),
            _ => None,
        })
    }

    pub fn reads_mut(&mut self) -> impl Iterator<Item = &mut Access> {
        self.values.values_mut().filter_map(|value| match &mut value.node {
            Node::Read(access) => Some(access),
            _ => None,
        })
    }

    pub fn operations(&self) -> impl Iterator<Item = &Op> + Clone {
        self.values.values().filter_map(|value| value.node.as_operation())
    }

    /// Returns the calls that may set `errno`. They must run even if nothing uses their results.
    pub fn find_errno_calls(&self) -> impl Iterator<Item = ValueId> {
        self.values.keys().filter(|&id| self.values[id].node.as_operation().is_some_and(Op::sets_errno))
    }

    pub fn sets_errno(&self) -> bool {
        self.operations().any(Op::sets_errno)
    }

    /// Applies [`Node::visit_atoms`] to each value.
    pub fn visit_atoms(&self, visitor: &mut dyn FnMut(&Atom)) {
        self.values.values().for_each(|value| value.node.visit_atoms(visitor));
    }

    /// Returns true if an affine expression, a condition or a subscript uses the iterator at `depth`.
    pub fn uses_iterator(&self, depth: usize) -> bool {
        let mut found = false;
        self.visit_atoms(&mut |atom| found |= *atom == Atom::Iterator(depth));
        found
    }

    /// Returns the backward slice of `roots`, and the new id of each value in it.
    pub fn extract_slice(&self, roots: &[ValueId]) -> (Self, BTreeMap<ValueId, ValueId>) {
        let mut required = BTreeSet::from_iter(roots.iter().copied());
        for (id, value) in self.values.iter().rev() {
            required.extend(if required.contains(&id) { value.node.operands() } else { Vec::new() });
        }
        let (mut slice, mut new_ids) = (Self::default(), BTreeMap::new());
        for id in required {
            let mut value = self.values[id].clone();
            value.node.renumber(&|old| new_ids[&old]);
            new_ids.insert(id, slice.values.push(value));
        }
        (slice, new_ids)
    }

    /// Returns true if `value` does not depend on any [`Node::Condition`].
    pub fn depends_only_on_data(&self, value: ValueId) -> bool {
        !self.extract_slice(&[value]).0.values.values().any(|value| matches!(value.node, Node::Condition(_)))
    }

    /// Applies [`AffineExpr::rewrite`] to all affine expressions, conditions and subscripts.
    pub fn rewrite(&self, map_atom: &dyn Fn(&Atom) -> AffineExpr) -> Self {
        let rewrite_node = |node: &Node| match node {
            Node::Affine(expr) => Node::Affine(expr.rewrite(map_atom)),
            Node::Condition(condition) => Node::Condition(condition.rewrite(map_atom)),
            Node::Read(access) => Node::Read(access.rewrite(map_atom)),
            Node::Constant(_) | Node::Invariant(_) | Node::Apply(..) => node.clone(),
        };
        Self {
            values: self.values.values().map(|value| Value { ty: value.ty, node: rewrite_node(&value.node) }).collect(),
        }
    }
}

impl Node {
    /// Applies [`AffineExpr::visit`] to the affine expression, the condition or the affine subscripts of this node.
    pub fn visit_atoms(&self, visitor: &mut dyn FnMut(&Atom)) {
        match self {
            Self::Affine(expr) => expr.visit_atoms(visitor),
            Self::Condition(condition) => condition.visit_atoms(visitor),
            Self::Read(access) => access.visit_atoms(visitor),
            Self::Constant(_) | Self::Invariant(_) | Self::Apply(..) => {}
        }
    }

    fn as_operation(&self) -> Option<&Op> {
        if let Self::Apply(op, _) = self { Some(op) } else { None }
    }

    pub fn renumber(&mut self, get_new_id: &dyn Fn(ValueId) -> ValueId) {
        match self {
            Self::Apply(_, operands) => operands.iter_mut().for_each(|operand| *operand = get_new_id(*operand)),
            Self::Read(access) => access.renumber(get_new_id),
            Self::Constant(_) | Self::Invariant(_) | Self::Affine(_) | Self::Condition(_) => {}
        }
    }

    pub fn operands(&self) -> Vec<ValueId> {
        match self {
            Self::Apply(_, operands) => operands.clone(),
            Self::Read(access) => access.operands().collect(),
            Self::Constant(_) | Self::Invariant(_) | Self::Affine(_) | Self::Condition(_) => Vec::new(),
        }
    }
}

impl Access {
    /// Returns an unconditional access that belongs to no instruction.
    pub fn new(array: ArrayId, subscripts: impl IntoIterator<Item = AffineExpr>) -> Self {
        let subscripts = subscripts.into_iter().map(Subscript::Affine).collect();
        Self { array, subscripts, predicate: None, instruction: None }
    }

    /// Returns the subscripts, or `None` if one depends on data.
    pub fn affine_subscripts(&self) -> Option<Vec<AffineExpr>> {
        self.subscripts.iter().map(|subscript| subscript.as_affine().cloned()).collect()
    }

    /// Returns true if, as a write, it overwrites a known element in every instance: it has no predicate and no
    /// data-dependent subscript. Any other write is a may-write, which neither initializes nor kills an element.
    pub fn is_must_write(&self) -> bool {
        self.operands().next().is_none()
    }

    /// Returns true if the access is known to reach the same element in each iteration of the loop at `depth`.
    pub fn is_invariant_in(&self, depth: usize) -> bool {
        self.subscripts.iter().all(|subscript| subscript.as_affine().is_some_and(|expr| !expr.uses_iterator(depth)))
    }

    /// Applies [`AffineExpr::visit`] to its affine subscripts.
    pub fn visit_atoms(&self, visitor: &mut dyn FnMut(&Atom)) {
        self.subscripts.iter().filter_map(Subscript::as_affine).for_each(|expr| expr.visit_atoms(visitor));
    }

    /// Returns the values that the access uses: its data-dependent subscripts and its predicate.
    pub fn operands(&self) -> impl Iterator<Item = ValueId> {
        self.data_subscripts().chain(self.predicate)
    }

    pub fn data_subscripts(&self) -> impl Iterator<Item = ValueId> {
        self.subscripts.iter().filter_map(|subscript| match subscript {
            Subscript::Data(value) => Some(*value),
            Subscript::Affine(_) => None,
        })
    }

    pub fn renumber(&mut self, get_new_id: &dyn Fn(ValueId) -> ValueId) {
        self.predicate = self.predicate.map(get_new_id);
        for subscript in &mut self.subscripts {
            if let Subscript::Data(value) = subscript {
                *value = get_new_id(*value);
            }
        }
    }

    /// Applies [`AffineExpr::rewrite`] to its subscripts.
    pub fn rewrite(&self, map_atom: &dyn Fn(&Atom) -> AffineExpr) -> Self {
        let rewrite_subscript = |subscript: &Subscript| match subscript {
            Subscript::Affine(expr) => Subscript::Affine(expr.rewrite(map_atom)),
            Subscript::Data(_) => subscript.clone(),
        };
        Self { subscripts: self.subscripts.iter().map(rewrite_subscript).collect(), ..*self }
    }
}

impl Subscript {
    pub fn as_affine(&self) -> Option<&AffineExpr> {
        match self {
            Self::Affine(expr) => Some(expr),
            Self::Data(_) => None,
        }
    }
}
