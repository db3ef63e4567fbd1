//! Decides whether each read has an earlier must-write to its element.

use crate::isl::{Map, Set};
use crate::scop::{Access, AffineExpr, Condition, ParameterSpace, Statement, Subscript};

/// A statement list in textual order, which need not be part of a scop yet.
pub struct StatementList<'a> {
    pub universe: &'a ParameterSpace,
    pub statements: &'a [Statement],
    /// Returns `{ [i] }`, the instances of the statement with the given index.
    pub get_domain: &'a dyn Fn(usize) -> Set,
}

impl StatementList<'_> {
    /// Returns the instances of the statement at `reader_index` in which no must-write to the element of `read` has run
    /// earlier in the same iteration of the outermost `scope_depth` loops. A read with a data-dependent subscript never
    /// counts as initialized.
    pub fn find_uninitialized_reads(&self, reader_index: usize, read: &Access, scope_depth: usize) -> Set {
        let mut uninitialized = (self.get_domain)(reader_index);
        if read.affine_subscripts().is_none() {
            return uninitialized;
        }
        let map_elements = |statement: &Statement, access: &Access| {
            self.universe.build_map(statement.depth(), access.subscripts.iter().map(Subscript::as_affine))
        };
        let read_elements = map_elements(&self.statements[reader_index], read).reverse();
        for (writer_index, writer) in self.statements.iter().enumerate() {
            for write in writer.writes_to(read.array).filter(|write| write.is_must_write()) {
                let same_element = map_elements(writer, write).apply_range(read_elements.clone());
                let earlier = self.build_precedence(writer_index, reader_index, scope_depth);
                let pairs = same_element.intersect(earlier).intersect_domain((self.get_domain)(writer_index));
                uninitialized = uninitialized.subtract(pairs.range());
            }
        }
        uninitialized
    }

    /// Returns `{ first[i] -> second[j] }`, where the first instance runs before the second, and both run in the same
    /// iteration of the outermost `scope_depth` loops. The domains are not applied.
    pub fn build_precedence(&self, first_index: usize, second_index: usize, scope_depth: usize) -> Map {
        let (first, second) = (&self.statements[first_index], &self.statements[second_index]);
        let shared_depth = first.loops.iter().zip(&second.loops).take_while(|(left, right)| left == right).count();
        let distance = |depth| AffineExpr::iterator(first.depth() + depth) - AffineExpr::iterator(depth);
        let equal_up_to = |end: usize| Condition::all((0..end).map(|depth| distance(depth).equals(0)));
        let carried = (scope_depth..shared_depth).map(|depth| equal_up_to(depth).and(distance(depth).at_least(1)));
        let textual = (first_index < second_index && scope_depth <= shared_depth).then(|| equal_up_to(shared_depth));
        let pairs = self.universe.build_set(first.depth() + second.depth(), &Condition::any(carried.chain(textual)));
        Map::from_pairs(pairs, first.depth())
    }
}
