//! Structural equality of values in two statement bodies, for passes that look for clones of a statement.

use crate::scop::{Body, Node, ValueId};

/// Bodies are compared as trees, so this bounds the work on one that shares its values.
pub const MAX_COMPARED_NODES: usize = 400;

/// A caller's decision on a pair of nodes of the same type.
pub enum NodeMatch<'b> {
    /// The subtrees are equal (`true`) or different (`false`).
    Decided(bool),
    /// The right node stands for this value, which is compared instead.
    Substitute(&'b Body, ValueId),
    /// Operations are compared by opcode and operands, and other nodes by `==`.
    Structural,
}

/// Returns true if `left_root` and `right_root` compute the same expression tree. `match_nodes` is called in preorder
/// with the id of each left value and the corresponding right node. Trees beyond [`MAX_COMPARED_NODES`] are unequal.
pub fn match_trees<'b>(
    (left_body, left_root): (&Body, ValueId),
    (right_body, right_root): (&'b Body, ValueId),
    mut match_nodes: impl FnMut(ValueId, &Node) -> NodeMatch<'b>,
) -> bool {
    let mut pending = vec![(left_root, right_body, right_root)];
    for _ in 0..MAX_COMPARED_NODES {
        let Some((left_id, right_body, right_id)) = pending.pop() else { break };
        let (left, right) = (&left_body.values[left_id], &right_body.values[right_id]);
        if left.ty != right.ty {
            return false;
        }
        match (match_nodes(left_id, &right.node), &left.node, &right.node) {
            (NodeMatch::Decided(true), ..) => {}
            (NodeMatch::Substitute(body, id), ..) => pending.push((left_id, body, id)),
            (NodeMatch::Structural, Node::Apply(left_op, left), Node::Apply(right_op, right))
                if left_op == right_op =>
            {
                pending.extend(left.iter().zip(right).rev().map(|(&left, &right)| (left, right_body, right)));
            }
            (NodeMatch::Structural, left, right) if left == right => {}
            _ => return false,
        }
    }
    pending.is_empty()
}
