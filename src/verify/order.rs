//! Checks that the source of each dependence still runs before its sink, so that each read sees the same write.

use itertools::Itertools;

use super::structure::Leaf;
use super::{PlanError, Violation};
use crate::analysis::{Analyses, Dependence, shift_to_sink};
use crate::base::refusal::Result;
use crate::isl::Set;
use crate::plan::{LoopKind, ScheduleNode};
use crate::scop::{AffineExpr, Atom, Condition, ParameterSpace};

pub fn check_order(analyses: &Analyses, leaves: &[Leaf]) -> Result<(), PlanError> {
    let mut checked: Vec<&Dependence> = Vec::new();
    for dependence in analyses.get_dependences()? {
        let get_key =
            |dependence: &Dependence| (dependence.source, dependence.sink, dependence.array, dependence.is_reduction);
        // An update in place has flow, anti and output dependences that are all the same relation.
        let is_duplicate = |other: &&Dependence| {
            get_key(other) == get_key(dependence) && other.relation.plain_is_equal(&dependence.relation) == Ok(true)
        };
        if checked.iter().rev().take(6).any(is_duplicate) {
            continue;
        }
        let list_leaves = |statement| leaves.iter().filter(move |leaf| leaf.node.statement == statement);
        for (source, sink) in list_leaves(dependence.source).cartesian_product(list_leaves(dependence.sink)) {
            if let Some(misordered) = find_misordered_pairs(analyses, dependence, source, sink)? {
                let (_, mut source_instance) = misordered.find_sample_point()?.unwrap_or_default();
                let sink_instance = source_instance.split_off(analyses.statements[dependence.source].depth());
                let Dependence { kind, array, source, sink, .. } = *dependence;
                return Err(PlanError::DependenceViolation(Violation {
                    kind,
                    array,
                    source,
                    source_instance,
                    sink,
                    sink_instance,
                }));
            }
        }
        checked.push(dependence);
    }
    Ok(())
}

/// Descends the paths of `source` and `sink`, and returns the first set of pairs of `dependence` found to be
/// misordered.
fn find_misordered_pairs(
    analyses: &Analyses,
    dependence: &Dependence,
    source: &Leaf,
    sink: &Leaf,
) -> Result<Option<Set>> {
    let depth = analyses.statements[dependence.source].depth();
    let mut unordered = UnorderedPairs {
        universe: analyses.get_parameter_space(),
        dimension_count: depth + analyses.statements[dependence.sink].depth(),
        pairs: dependence.relation.clone().into_pairs(),
        tile_equalities: Vec::new(),
    };
    unordered.restrict(&source.node.filter.clone().and(sink.node.filter.shift_iterators(0, depth)));
    // A private buffer is live for one iteration of the loops around it, so those loops must not carry the dependence.
    let mut is_outside_private_buffer = dependence.array.is_some_and(|array| analyses.arrays[array].is_temporary());
    let mut coordinates = source.node.schedule.iter().zip(&sink.node.schedule);
    for (&(node, source_child), &(_, sink_child)) in source.path.iter().zip(&sink.path) {
        if source_child != sink_child {
            return if source_child < sink_child || dependence.is_reduction {
                Ok(None)
            } else {
                unordered.find_remaining()
            };
        }
        is_outside_private_buffer &= node.private_array() != dependence.array;
        let ScheduleNode::Loop(kind, ..) = node else { continue };
        let Some((from, to)) = coordinates.next() else { break };
        let distance = shift_to_sink(to, depth) - from.clone();
        let forbids_any_distance =
            is_outside_private_buffer || matches!(kind, LoopKind::Parallel | LoopKind::Vector(_));
        let illegal_signs = [(-1, forbids_any_distance || !dependence.is_reduction), (1, forbids_any_distance)];
        for (sign, _) in illegal_signs.into_iter().filter(|(_, is_illegal)| *is_illegal) {
            if let Some(misordered) = unordered.find_positive_distance(distance.clone() * sign)? {
                return Ok(Some(misordered));
            }
        }
        unordered.restrict_to_zero_distance(distance);
        if unordered.pairs.is_empty()? {
            return Ok(None);
        }
    }
    unordered.find_remaining()
}

/// The dependent pairs that no outer loop carries. Integer divisions make isl slow, so the equalities between tile
/// indices are stored separately, and applied only if a test is inconclusive without them.
struct UnorderedPairs<'u> {
    universe: &'u ParameterSpace,
    dimension_count: usize,
    pairs: Set,
    /// Expressions that equal zero on all pairs.
    tile_equalities: Vec<AffineExpr>,
}

impl UnorderedPairs<'_> {
    fn intersect_condition(&self, condition: &Condition) -> Set {
        self.pairs.clone().intersect(self.universe.build_set(self.dimension_count, condition))
    }

    fn restrict(&mut self, condition: &Condition) {
        if !condition.is_true() {
            self.pairs = self.intersect_condition(condition);
        }
    }

    /// Returns an expression that equals `distance` on the pairs, with tile indices eliminated by `tile_equalities`.
    fn cancel_tile_indices(&self, distance: AffineExpr) -> AffineExpr {
        self.tile_equalities.iter().fold(distance, |distance, equality| {
            let pivot =
                equality.terms().find(|(atom, coefficient)| matches!(atom, Atom::Floor(..)) && coefficient.abs() == 1);
            let factor =
                pivot.and_then(|(pivot, sign)| Some(distance.terms().find(|(atom, _)| *atom == pivot)?.1 * sign));
            distance - equality.clone() * factor.unwrap_or(0)
        })
    }

    fn restrict_to_zero_distance(&mut self, distance: AffineExpr) {
        let distance = self.cancel_tile_indices(distance);
        if distance.is_affine() { self.restrict(&distance.equals(0)) } else { self.tile_equalities.push(distance) }
    }

    fn find_positive_distance(&self, distance: AffineExpr) -> Result<Option<Set>> {
        let distance = self.cancel_tile_indices(distance);
        let necessary = match (
            distance.terms().sorted_by_key(|(_, coefficient)| *coefficient).collect_tuple(),
            distance.constant(),
        ) {
            // A greater tile index implies a greater dividend.
            (Some(((Atom::Floor(source_dividend, size), -1), (Atom::Floor(sink_dividend, sink_size), 1))), 0)
                if size == sink_size =>
            {
                (**sink_dividend).clone().at_least((**source_dividend).clone() + 1)
            }
            _ => distance.clone().at_least(1),
        };
        if self.intersect_condition(&necessary).is_empty()? {
            Ok(None)
        } else {
            self.find_exact_pairs(distance.at_least(1))
        }
    }

    fn find_remaining(&self) -> Result<Option<Set>> {
        self.find_exact_pairs(Condition::TRUE)
    }

    fn find_exact_pairs(&self, condition: Condition) -> Result<Option<Set>> {
        let equalities = self.tile_equalities.iter().map(|equality| equality.clone().equals(0));
        let pairs = self.intersect_condition(&Condition::all(equalities.chain([condition])));
        Ok((!pairs.is_empty()?).then_some(pairs))
    }
}
