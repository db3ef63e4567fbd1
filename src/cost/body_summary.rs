//! Summarizes the operations, accesses and recurrences of one loop body along the axes of a candidate schedule.

use std::collections::{BTreeMap, HashMap};

use itertools::Itertools;

use super::access_group::AccessGroup;
use super::axes::{Axis, AxisSet, ScheduleDim, build_axes};
use super::linear::{Vector, dot, get_coefficients};
use super::op_cost::OpCost;
use super::problem::Problem;
use super::table;
use crate::base::Scalar;
use crate::scop::{Access, AffineExpr, ArrayId, Condition, Node, StatementId, Storage, Subscript};

/// The index of the contiguous subscript of each temporary whose layout has been chosen.
pub type Layouts = BTreeMap<ArrayId, usize>;

/// Recurrences with a longer dependence distance are assumed not to limit throughput.
const MAX_RECURRENCE_DISTANCE: i64 = 4;

pub struct BodySummary {
    /// Statements that have the same loops and the same domain.
    pub statements: Vec<StatementId>,
    pub instance_count: f64,
    /// One entry for each given schedule dimension, then one for each unscheduled loop of the body.
    /// An entry is `None` if the outer dimensions determine the value of its dimension.
    pub axes: Vec<Option<Axis>>,
    /// The widest type that the body stores.
    pub element: Scalar,
    pub(super) operations: Vec<Operation>,
    pub access_groups: Vec<AccessGroup>,
    /// The axes along which every access predicate varies. `None` if no access is predicated.
    pub(super) predicate_axes: Option<AxisSet>,
}

/// A value of the body, after value numbering across its statements.
pub(super) struct Operation {
    pub ty: Scalar,
    pub varying_axes: AxisSet,
    pub cost: OpCost,
    /// Indices into [`BodySummary::operations`].
    pub operands: Vec<usize>,
    /// For a load, its index into [`BodySummary::access_groups`].
    pub access_group: Option<usize>,
}

/// A load or a store, as a candidate endpoint of a recurrence.
struct MemoryOperation {
    /// The index of the loaded or stored value in [`BodySummary::operations`].
    operation: usize,
    access_group: usize,
    /// The constant terms of the subscripts.
    offsets: Vector,
}

impl BodySummary {
    /// Summarizes `statements` along `dims`. Returns `None` if `dims` are not unimodular.
    pub fn new(
        problem: &Problem,
        statements: &[StatementId],
        dims: &[&ScheduleDim],
        layouts: &Layouts,
    ) -> Option<Self> {
        let domain = &problem.domains[statements[0]];
        let writes = statements.iter().flat_map(|&id| problem.analyses.statements[id].writes());
        let elements = writes.map(|write| problem.analyses.arrays[write.array].element);
        let mut summary = Self {
            statements: statements.to_vec(),
            instance_count: domain.instance_count,
            axes: build_axes(statements[0], domain, dims)?,
            element: elements.max_by_key(|element| element.bytes())?,
            operations: Vec::new(),
            access_groups: Vec::new(),
            predicate_axes: None,
        };
        summary.add_statements(problem, layouts);
        Some(summary)
    }

    /// Returns the number of distinct values in the body, including loads and constants.
    pub fn count_operations(&self) -> usize {
        self.operations.len()
    }

    pub fn get_nominal_extent(&self, axis: usize) -> f64 {
        self.axes[axis].as_ref().map_or(1.0, |axis| axis.extent.nominal)
    }

    pub fn get_recurrence_latency(&self, axis: usize) -> f64 {
        self.axes[axis].as_ref().map_or(0.0, |axis| axis.recurrence_latency)
    }

    pub fn list_written_groups(&self) -> impl Iterator<Item = &AccessGroup> {
        self.access_groups.iter().filter(|group| group.is_written())
    }

    /// Returns, for each axis, the change of `expr` when that axis is incremented.
    fn compute_slopes(&self, expr: &AffineExpr) -> Vector {
        let compute_slope = |axis: &Axis| {
            let depth = axis.step.len();
            let is_irregular = (0..depth).any(|iterator| axis.step[iterator] != 0 && expr.slope(iterator).is_none());
            if is_irregular { table::IRREGULAR_SLOPE } else { dot(&get_coefficients(expr, depth), &axis.step) }
        };
        self.axes.iter().map(|axis| axis.as_ref().map_or(0, compute_slope)).collect()
    }

    fn find_varying_axes(&self, expr: &AffineExpr) -> AxisSet {
        AxisSet::from_slopes(&[self.compute_slopes(expr)])
    }

    /// Computes the operations, access groups, predicate axes and recurrences of `self.statements`.
    fn add_statements(&mut self, problem: &Problem, layouts: &Layouts) {
        let (mut value_numbers, mut loads, mut stores) = (HashMap::new(), Vec::new(), Vec::new());
        // A read of an element that an earlier statement has stored is forwarded in a register.
        let mut stored_values = HashMap::new();
        for id in self.statements.clone() {
            let statement = &problem.analyses.statements[id];
            // For each value of `statement`, its index in `self.operations`.
            let mut numbers: Vec<usize> = Vec::new();
            for (value_id, value) in statement.body.values.iter() {
                if let Node::Read(read) = &value.node
                    && let Some(subscripts) = read.affine_subscripts()
                    && let Some(&stored) = stored_values.get(&(read.array, subscripts))
                {
                    numbers.push(stored);
                    continue;
                }
                let operands = value.node.operands().iter().map(|operand| numbers[operand.0 as usize]).collect_vec();
                let operand_axes = operands.iter().map(|&operand| self.operations[operand].varying_axes);
                let mut varying_axes = operand_axes.fold(AxisSet::default(), AxisSet::union);
                let (mut load, mut key) = (None, value.node.clone());
                match &mut key {
                    Node::Read(access) => {
                        let data_subscripts = access.data_subscripts().map(|value| {
                            let subscript = statement.body.split_data_subscript(value);
                            (subscript.affine, self.operations[numbers[subscript.data.0 as usize]].varying_axes)
                        });
                        let (index, offsets) =
                            self.add_access(problem, access, &data_subscripts.collect_vec(), layouts);
                        let group = &mut self.access_groups[index];
                        group.read_offsets.push(offsets.clone());
                        group.reads.push((id, value_id));
                        (load, varying_axes, access.instruction) = (Some((index, offsets)), group.varying_axes, None);
                    }
                    Node::Affine(expr) => varying_axes = self.find_varying_axes(expr),
                    Node::Condition(condition) => condition.visit_atoms(&mut |atom| {
                        varying_axes = varying_axes.union(self.find_varying_axes(&atom.clone().into()));
                    }),
                    Node::Apply(_, statement_operands) => statement_operands.clear(),
                    Node::Constant(_) | Node::Invariant(_) => {}
                }
                let operation = *value_numbers.entry((key, operands.clone())).or_insert(self.operations.len());
                if operation == self.operations.len() {
                    let (cost, access_group) = (OpCost::from_value(value), load.as_ref().map(|(index, _)| *index));
                    self.operations.push(Operation { ty: value.ty, varying_axes, cost, operands, access_group });
                }
                loads.extend(load.map(|(access_group, offsets)| MemoryOperation { operation, access_group, offsets }));
                numbers.push(operation);
            }
            for predicate in statement.accesses().filter_map(|access| access.predicate) {
                let varying_axes = self.operations[numbers[predicate.0 as usize]].varying_axes;
                self.predicate_axes = Some(self.predicate_axes.unwrap_or(AxisSet::ALL).intersection(varying_axes));
            }
            for store in &statement.stores {
                let (write, operation) = (&store.access, numbers[store.value.0 as usize]);
                if let Some(subscripts) = write.affine_subscripts().filter(|_| write.predicate.is_none()) {
                    stored_values.insert((write.array, subscripts), operation);
                }
                if !self.is_register_temporary(problem, write) {
                    let (access_group, offsets) = self.add_access(problem, write, &[], layouts);
                    self.access_groups[access_group].write_offsets.push(offsets.clone());
                    stores.push(MemoryOperation { operation, access_group, offsets });
                }
            }
        }
        self.record_recurrences(&loads, &stores);
    }

    /// Returns true if `write` is to a temporary that is live only within one iteration of this body.
    fn is_register_temporary(&self, problem: &Problem, write: &Access) -> bool {
        let statements = problem.analyses.statements.iter();
        let accesses = statements.flat_map(|(id, statement)| statement.accesses().map(move |access| (id, access)));
        problem.analyses.arrays[write.array].is_temporary()
            && self.access_groups.iter().all(|group| group.array != write.array)
            && accesses.filter(|(_, access)| access.array == write.array).all(|(id, access)| {
                self.statements.contains(&id) && access.subscripts == write.subscripts && write.predicate.is_none()
            })
    }

    /// Sets the recurrence latency of each axis along which a store feeds a load that the stored value depends on.
    fn record_recurrences(&mut self, loads: &[MemoryOperation], stores: &[MemoryOperation]) {
        let pairs = loads.iter().cartesian_product(stores);
        for (load, store) in pairs.filter(|(load, store)| load.access_group == store.access_group) {
            let Some(latency) = self.compute_path_latency(load.operation, store.operation) else { continue };
            let slopes = &self.access_groups[load.access_group].slopes;
            for (index, axis) in self.axes.iter_mut().enumerate() {
                let Some(axis) = axis else { continue };
                let is_dependence_distance = |&distance: &i64| {
                    (0..slopes.len()).all(|subscript| {
                        load.offsets[subscript] + distance * slopes[subscript][index] == store.offsets[subscript]
                    })
                };
                if let Some(distance) = (1..=MAX_RECURRENCE_DISTANCE).find(is_dependence_distance) {
                    axis.recurrence_latency = axis.recurrence_latency.max(latency.max(1.0) / distance as f64);
                }
            }
        }
    }

    /// Returns the latency of the critical path from operation `source` to operation `sink`, if there is a path.
    fn compute_path_latency(&self, source: usize, sink: usize) -> Option<f64> {
        let mut latencies: Vec<Option<f64>> = vec![None; self.operations.len()];
        latencies[source] = Some(0.0);
        for (index, operation) in self.operations.iter().enumerate().skip(source + 1) {
            let operand_latency = operation.operands.iter().filter_map(|&operand| latencies[operand]).reduce(f64::max);
            latencies[index] = operand_latency.map(|latency| latency + operation.cost.latency);
        }
        latencies[sink]
    }

    /// Finds or creates the group of `access`. Returns its index and the constant terms of the subscripts of `access`.
    /// `data_subscripts` has, for each data-dependent subscript, its affine part and the axes along which its data
    /// varies.
    fn add_access(
        &mut self,
        problem: &Problem,
        access: &Access,
        data_subscripts: &[(AffineExpr, AxisSet)],
        layouts: &Layouts,
    ) -> (usize, Vector) {
        let mut interior_conditions = Vec::new();
        let get_interior = |subscript: &Subscript| {
            Some(subscript.as_affine()?.simplify_for_interior(&|_| true, &mut interior_conditions))
        };
        let subscripts = access.subscripts.iter().map(get_interior).collect_vec();
        let offsets = subscripts.iter().map(|expr| expr.as_ref().map_or(0, AffineExpr::constant)).collect();
        let linear_subscripts =
            subscripts.into_iter().map(|expr| expr.map(|expr| expr.clone() - expr.constant())).collect_vec();
        let is_non_convex = matches!(problem.analyses.statements[self.statements[0]].domain, Condition::Any(_));
        let is_predicated = access.predicate.is_some();
        let is_irregular =
            is_predicated || !interior_conditions.is_empty() || (is_non_convex && linear_subscripts.len() > 1);
        let boundaries = Condition::all(interior_conditions).list_inequalities();
        let clamped_axes =
            AxisSet::from_slopes(&boundaries.iter().map(|bound| self.compute_slopes(bound)).collect_vec());
        let is_match =
            |group: &AccessGroup| group.array == access.array && group.linear_subscripts == linear_subscripts;
        if let Some(index) = self.access_groups.iter().position(is_match).filter(|_| data_subscripts.is_empty()) {
            let group = &mut self.access_groups[index];
            group.is_irregular |= is_irregular;
            group.is_predicated |= is_predicated;
            group.clamped_axes = group.clamped_axes.union(clamped_axes);
            return (index, offsets);
        }
        let mut data_slopes = data_subscripts.iter().map(|(affine, data_axes)| {
            let slopes = self.compute_slopes(affine).into_iter().enumerate();
            slopes.map(|(axis, slope)| if data_axes.contains(axis) { table::IRREGULAR_SLOPE } else { slope }).collect()
        });
        let slopes = linear_subscripts
            .iter()
            .filter_map(|expr| expr.as_ref().map(|expr| self.compute_slopes(expr)).or_else(|| data_slopes.next()))
            .collect_vec();
        let array = &problem.analyses.arrays[access.array];
        let element_bytes = array.element.bytes();
        let inner_stride = match &array.storage {
            Storage::Strided { strides, .. } | Storage::PointerTable { strides, .. } => {
                let stride = strides.last().and_then(AffineExpr::as_constant).unwrap_or(table::UNKNOWN_STRIDE_BYTES);
                Some((linear_subscripts.len().saturating_sub(1), stride))
            }
            Storage::Temporary { .. } => layouts.get(&access.array).map(|&subscript| (subscript, element_bytes)),
        };
        self.access_groups.push(AccessGroup {
            array: access.array,
            element_bytes,
            is_temporary: array.is_temporary(),
            varying_axes: AxisSet::from_slopes(&slopes),
            slopes,
            inner_stride,
            is_interleaved: false,
            gathered_axes: data_subscripts.iter().fold(AxisSet::default(), |union, (_, axes)| union.union(*axes)),
            is_irregular: is_irregular || access.affine_subscripts().is_none(),
            is_predicated,
            clamped_axes,
            read_offsets: Vec::new(),
            write_offsets: Vec::new(),
            reads: Vec::new(),
            linear_subscripts,
        });
        (self.access_groups.len() - 1, offsets)
    }
}
