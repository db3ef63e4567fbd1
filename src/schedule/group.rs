//! A set of statements that are scheduled together, with the dependences that their outer loops do not carry.

use std::collections::BTreeMap;

use itertools::Itertools;
use petgraph::graphmap::DiGraphMap;

use crate::analysis::shift_to_sink;
use crate::base::refusal::Result;
use crate::cost::linear::{Basis, get_coefficients};
use crate::cost::{Problem, ScheduleDim};
use crate::isl::Set;
use crate::scop::{AffineExpr, ArrayId, Condition, StatementId};

/// Two statements that must be in the same component.
pub type FusionConstraint = (StatementId, StatementId);

/// An edge of the dependence graph.
#[derive(Clone)]
pub struct Edge {
    pub source: StatementId,
    pub sink: StatementId,
    /// The array that causes the dependence, if it is a temporary.
    pub temporary: Option<ArrayId>,
    /// Whether both instances update a reorderable reduction: they may be swapped, but not executed concurrently.
    pub is_reduction: bool,
    /// `{ [source, sink] }`: the dependent pairs of instances. Never empty.
    pub pairs: Set,
}

#[derive(Clone)]
pub struct StatementGroup<'a> {
    pub problem: &'a Problem<'a>,
    /// In source order.
    pub statements: Vec<StatementId>,
    pub edges: Vec<Edge>,
    /// The dimensions of the enclosing serial point loops.
    pub outer_dims: Vec<ScheduleDim>,
}

impl Edge {
    /// Returns `dim(sink) - dim(source)` as a function on `self.pairs`.
    pub fn get_distance(&self, problem: &Problem, dim: &ScheduleDim) -> AffineExpr {
        shift_to_sink(&dim[&self.sink], problem.get_depth(self.source)) - dim[&self.source].clone()
    }

    /// Returns true if the dependence is on a temporary that has at least one subscript.
    pub fn is_on_temporary_array(&self, problem: &Problem) -> bool {
        self.temporary.is_some_and(|array| problem.analyses.rank(array) > 0)
    }

    /// Returns the pairs that satisfy `condition`.
    pub fn filter_pairs(&self, problem: &Problem, condition: &Condition) -> Set {
        let dimension_count = problem.get_depth(self.source) + problem.get_depth(self.sink);
        self.pairs.clone().intersect(problem.analyses.get_parameter_space().build_set(dimension_count, condition))
    }

    fn has_pair(&self, problem: &Problem, condition: &Condition) -> Result<bool> {
        condition.as_constant().map_or_else(|| Ok(!self.filter_pairs(problem, condition).is_empty()?), Ok)
    }

    pub fn has_negative_distance(&self, problem: &Problem, dim: &ScheduleDim) -> Result<bool> {
        self.has_pair(problem, &self.get_distance(problem, dim).at_most(-1))
    }

    /// Returns true if `dim` schedules a sink before its source, and the two may not be swapped.
    pub fn is_violated_by(&self, problem: &Problem, dim: &ScheduleDim) -> Result<bool> {
        Ok(!self.is_reduction && self.has_negative_distance(problem, dim)?)
    }

    /// Returns true if some pair has a nonzero distance along `dim`.
    pub fn is_carried_by(&self, problem: &Problem, dim: &ScheduleDim) -> Result<bool> {
        self.has_pair(problem, &!self.get_distance(problem, dim).equals(0))
    }
}

impl<'a> StatementGroup<'a> {
    /// Returns the group of all statements of `problem`, with all dependences.
    pub fn from_problem(problem: &'a Problem<'a>) -> Result<Self> {
        let analyses = problem.analyses;
        let mut relations = BTreeMap::<_, Vec<Set>>::new();
        for dependence in analyses.get_dependences()? {
            let temporary = dependence.array.filter(|&array| analyses.arrays[array].is_temporary());
            let sets =
                relations.entry((dependence.source, dependence.sink, temporary, dependence.is_reduction)).or_default();
            let pairs = dependence.relation.clone().into_pairs();
            if !sets.iter().any(|existing| existing.plain_is_equal(&pairs) == Ok(true)) {
                sets.push(pairs);
            }
        }
        let edges = relations.into_iter().filter_map(|((source, sink, temporary, is_reduction), sets)| {
            Some(Edge { source, sink, temporary, is_reduction, pairs: sets.into_iter().reduce(Set::union)?.coalesce() })
        });
        Ok(Self { edges: edges.collect(), ..Self::without_dependences(problem) })
    }

    /// Returns the group of all statements of `problem`, for queries that need no dependence analysis.
    pub fn without_dependences(problem: &'a Problem<'a>) -> Self {
        let statements = problem.analyses.statements.keys().collect();
        Self { problem, statements, edges: Vec::new(), outer_dims: Vec::new() }
    }

    pub fn find_hottest(&self) -> StatementId {
        self.problem.find_hottest(&self.statements)
    }

    /// Returns the subgraph that `statements` induce.
    pub fn restrict_to(&self, statements: Vec<StatementId>) -> Self {
        let is_internal = |edge: &&Edge| statements.contains(&edge.source) && statements.contains(&edge.sink);
        let edges = self.edges.iter().filter(is_internal).cloned().collect();
        Self { problem: self.problem, statements, edges, outer_dims: self.outer_dims.clone() }
    }

    /// Returns the group inside serial loops over `dims`. It keeps the dependences whose distance along `dims` is zero.
    pub fn equate_outer_dims<'d>(&self, dims: impl IntoIterator<Item = &'d ScheduleDim>) -> Result<Self> {
        let dims: Vec<_> = dims.into_iter().collect();
        let mut edges = Vec::new();
        for edge in &self.edges {
            let same_iteration = Condition::all(dims.iter().map(|dim| edge.get_distance(self.problem, dim).equals(0)));
            let pairs = edge.filter_pairs(self.problem, &same_iteration);
            if !pairs.is_empty()? {
                edges.push(Edge { pairs, ..*edge });
            }
        }
        let outer_dims = self.outer_dims.iter().chain(dims).cloned().collect();
        Ok(Self { problem: self.problem, statements: self.statements.clone(), edges, outer_dims })
    }

    /// Returns true if `dim` carries no dependence.
    pub fn is_parallel(&self, dim: &ScheduleDim) -> Result<bool> {
        let is_carried = self.edges.iter().map(|edge| edge.is_carried_by(self.problem, dim));
        is_carried.process_results(|mut is_carried| !is_carried.contains(&true))
    }

    /// Returns a basis for the span of the domain equalities of `statement`, `self.outer_dims` and `extra_dims`.
    pub fn get_scheduled_basis<'d>(
        &self,
        statement: StatementId,
        extra_dims: impl IntoIterator<Item = &'d ScheduleDim>,
    ) -> Basis {
        let mut basis = self.problem.domains[statement].equalities.clone();
        let depth = self.problem.get_depth(statement);
        let mut insert = |dim: &ScheduleDim| _ = basis.insert(get_coefficients(&dim[&statement], depth));
        self.outer_dims.iter().for_each(&mut insert);
        extra_dims.into_iter().for_each(insert);
        basis
    }

    /// Returns the loop depth of `statement` minus the rank of its domain equalities, `self.outer_dims` and
    /// `extra_dims`.
    pub fn count_unscheduled_dims<'d>(
        &self,
        statement: StatementId,
        extra_dims: impl IntoIterator<Item = &'d ScheduleDim>,
    ) -> usize {
        self.problem.get_depth(statement) - self.get_scheduled_basis(statement, extra_dims).rank()
    }

    /// Returns true if `dim` is linearly independent of the dimensions that are already scheduled for `statement`.
    pub fn is_independent_dim(&self, statement: StatementId, dim: &ScheduleDim) -> bool {
        self.count_unscheduled_dims(statement, [dim]) < self.count_unscheduled_dims(statement, [])
    }

    /// Returns the strongly connected components in topological order, with ties broken by source order.
    /// Each of `constraints` counts as an edge in both directions. Reduction edges are ignored.
    pub fn compute_sccs(&self, constraints: &[FusionConstraint]) -> Vec<Vec<StatementId>> {
        let mut graph = DiGraphMap::<StatementId, ()>::new();
        self.statements.iter().for_each(|&statement| _ = graph.add_node(statement));
        graph.extend(self.edges.iter().filter(|edge| !edge.is_reduction).map(|edge| (edge.source, edge.sink)));
        graph.extend(constraints.iter().flat_map(|&(first, second)| [(first, second), (second, first)]));
        let sccs = petgraph::algo::kosaraju_scc(&graph).into_iter().map(|scc| scc.into_iter().sorted().collect());
        let mut pending: Vec<Vec<_>> = sccs.sorted().collect();
        let mut ordered: Vec<Vec<StatementId>> = Vec::new();
        while let Some(ready_index) = pending.iter().position(|scc| {
            let mut sources = scc.iter().flat_map(|&sink| graph.neighbors_directed(sink, petgraph::Incoming));
            sources.all(|source| scc.contains(&source) || ordered.iter().any(|earlier| earlier.contains(&source)))
        }) {
            ordered.push(pending.remove(ready_index));
        }
        ordered
    }

    /// Returns constraints that fuse the statements of a loop that communicate through a temporary array.
    /// Distributing them would require storage for the whole temporary.
    pub fn list_temporary_constraints(&self) -> Vec<FusionConstraint> {
        let shares_loop = |edge: &Edge| self.problem.analyses.shared_depth(edge.source, edge.sink) > 0;
        let edges = self.edges.iter().filter(|edge| shares_loop(edge) && edge.is_on_temporary_array(self.problem));
        edges.map(|edge| (edge.source, edge.sink)).collect()
    }

    /// Returns constraints that fuse the statements of each loop body, which may share loads and arithmetic.
    pub fn list_body_constraints(&self, extra_dims: &[&ScheduleDim]) -> Vec<FusionConstraint> {
        self.partition_into_bodies(extra_dims).iter().flat_map(|body| body.iter().copied().tuple_windows()).collect()
    }

    /// Partitions the statements into loop bodies. The statements of a body have the same loops and domain, have no
    /// other loop between them, and differ only by a loop-invariant offset in `self.outer_dims` and `extra_dims`.
    pub fn partition_into_bodies(&self, extra_dims: &[&ScheduleDim]) -> Vec<Vec<StatementId>> {
        let statements = &self.problem.analyses.statements;
        let is_same_body = |first: StatementId, last: StatementId| {
            let mut between = statements.keys().filter(|id| (first..=last).contains(id));
            let has_invariant_offset = |dim: &ScheduleDim| (dim[&first].clone() - dim[&last].clone()).depth() == 0;
            statements[first].domain == statements[last].domain
                && self.outer_dims.iter().chain(extra_dims.iter().copied()).all(has_invariant_offset)
                && between.all(|id| statements[id].loops == statements[first].loops)
        };
        let mut bodies: Vec<Vec<StatementId>> = Vec::new();
        for &id in &self.statements {
            match bodies.iter_mut().find(|body| is_same_body(body[0], id)) {
                Some(body) => body.push(id),
                None => bodies.push(vec![id]),
            }
        }
        bodies
    }
}
