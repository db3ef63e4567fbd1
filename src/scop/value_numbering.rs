//! Builds bodies with value numbering.

use std::collections::HashMap;

use super::{Access, Body, Node, Value, ValueId};
use crate::base::{PrimaryMap, Scalar};

/// A body under construction, in which equal computations get one [`ValueId`].
#[derive(Default)]
pub struct BodyBuilder {
    pub body: Body,
    ids: HashMap<Value, ValueId>,
}

impl BodyBuilder {
    /// Adds `node` unless the body has it. Reads that differ only in their instruction are equal.
    pub fn push(&mut self, ty: Scalar, node: Node) -> ValueId {
        let key = match &node {
            Node::Read(access) => Node::Read(Access { instruction: None, ..access.clone() }),
            _ => node.clone(),
        };
        *self.ids.entry(Value { ty, node: key }).or_insert_with(|| self.body.push(ty, node))
    }

    /// Adds all values of `body` and returns their new ids. A read for which `forward_read` returns an id is
    /// replaced by that value.
    pub fn append(
        &mut self,
        body: &Body,
        forward_read: impl Fn(&Access) -> Option<ValueId>,
    ) -> PrimaryMap<ValueId, ValueId> {
        let mut new_ids = PrimaryMap::<ValueId, ValueId>::default();
        for value in body.values.values() {
            let mut node = value.node.clone();
            node.renumber(&|old| new_ids[old]);
            let forwarded = if let Node::Read(read) = &node { forward_read(read) } else { None };
            new_ids.push(forwarded.unwrap_or_else(|| self.push(value.ty, node)));
        }
        new_ids
    }
}
