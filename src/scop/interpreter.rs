//! Runs statement instances, and a whole scop in its original order.

use std::collections::BTreeMap;

use super::{
    Access, AffineExpr, ArrayId, Atom, Condition, Invariant, InvariantId, Node, ParameterSpace, Scop, Source,
    StatementId, Storage, Subscript, ValueId,
};
use crate::base::machine::ExecutionResult;
use crate::base::machine::arithmetic::{apply, truncate};
use crate::base::machine::memory::{AddressSpace, State};
use crate::base::{PrimaryMap, Scalar};

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Instance {
    pub statement: StatementId,
    pub point: Vec<i64>,
}

/// A pending write: computed, but not yet performed.
struct Write {
    array: ArrayId,
    subscripts: Vec<i64>,
    bits: u128,
}

/// Enumerating a domain fails beyond this many points, which bounds the interpreter's time and memory.
const MAX_POINT_COUNT: usize = 200_000;

pub struct Machine<'a, M> {
    pub scop: &'a Scop,
    state: &'a mut State<M>,
    invariants: PrimaryMap<InvariantId, u128>,
    /// The initialized elements of each temporary that is currently allocated.
    pub temporaries: BTreeMap<ArrayId, BTreeMap<Vec<i64>, u128>>,
}

pub fn run_scop(scop: &Scop, state: &mut State<impl AddressSpace>) -> ExecutionResult<()> {
    let mut machine = Machine::new(scop, state)?;
    machine.temporaries = scop.arrays.keys().map(|array| (array, BTreeMap::new())).collect();
    let mut instances = machine.list_instances()?;
    instances.sort_by(|left, right| {
        let shared = scop.shared_depth(left.statement, right.statement);
        (&left.point[..shared], left.statement).cmp(&(&right.point[..shared], right.statement))
    });
    instances.iter().try_for_each(|instance| machine.run_in_lockstep([instance]))
}

impl<'a, M: AddressSpace> Machine<'a, M> {
    /// Computes the invariants.
    pub fn new(scop: &'a Scop, state: &'a mut State<M>) -> ExecutionResult<Self> {
        let mut machine = Self { scop, state, invariants: PrimaryMap::default(), temporaries: BTreeMap::new() };
        for (id, invariant) in scop.invariants.iter() {
            let bits = machine.evaluate_invariant(id, invariant).map_err(|error| format!("{id}: {error}"))?;
            machine.invariants.push(truncate(invariant.ty, bits));
        }
        Ok(machine)
    }

    fn evaluate_invariant(
        &mut self,
        id: InvariantId,
        Invariant { ty, source, .. }: &Invariant,
    ) -> ExecutionResult<u128> {
        match source {
            Source::LiveIn(index) => Ok(self.state.live_ins[*index]),
            Source::LiveOut(index) => Ok(self.state.live_outs[*index]),
            Source::Constant(bits) => Ok(*bits),
            Source::Affine(expr) => Ok(self.evaluate_expr(expr, &[]) as u128),
            Source::Apply { condition, .. } | Source::Load { condition, .. }
                if !self.evaluate_condition(condition, &[]) =>
            {
                Ok(0)
            }
            Source::Apply { op, operands, .. } => {
                let with_type = |&operand: &InvariantId| (self.scop.invariants[operand].ty, self.invariants[operand]);
                apply(op, *ty, &operands.iter().map(with_type).collect::<Vec<_>>(), &mut self.state.effects)
            }
            Source::Load { address, .. } => {
                self.state.memory.load_invariant(self.invariants[*address] as u64, *ty, id.0 as usize)
            }
        }
    }

    pub fn evaluate_expr(&self, expr: &AffineExpr, point: &[i64]) -> i64 {
        self.evaluate_i128(expr, point) as i64
    }

    fn evaluate_i128(&self, expr: &AffineExpr, point: &[i64]) -> i128 {
        let mut sum = i128::from(expr.constant());
        for (atom, coefficient) in expr.terms() {
            let value = match atom {
                Atom::Iterator(depth) => point[*depth].into(),
                Atom::Parameter(parameter) => (self.invariants[*parameter] as i64).into(),
                Atom::Floor(dividend, divisor) => self.evaluate_i128(dividend, point).div_euclid((*divisor).into()),
                Atom::Min(left, right) => self.evaluate_i128(left, point).min(self.evaluate_i128(right, point)),
                Atom::Max(left, right) => self.evaluate_i128(left, point).max(self.evaluate_i128(right, point)),
                Atom::Select(condition, left, right) => {
                    self.evaluate_i128(if self.evaluate_condition(condition, point) { left } else { right }, point)
                }
            };
            sum += value * i128::from(coefficient);
        }
        sum
    }

    pub fn evaluate_condition(&self, condition: &Condition, point: &[i64]) -> bool {
        match condition {
            Condition::AtLeastZero(expr) => self.evaluate_i128(expr, point) >= 0,
            Condition::Zero(expr) => self.evaluate_i128(expr, point) == 0,
            Condition::All(parts) => parts.iter().all(|part| self.evaluate_condition(part, point)),
            Condition::Any(parts) => parts.iter().any(|part| self.evaluate_condition(part, point)),
        }
    }

    /// Returns all statement instances, sorted by statement and then by point.
    pub fn list_instances(&self) -> ExecutionResult<Vec<Instance>> {
        if !self.evaluate_condition(&self.scop.build_context(), &[]) {
            return Err(format!("the parameters violate the assumption {}", self.scop.build_context()));
        }
        let mut instances = Vec::new();
        for (statement, definition) in self.scop.statements.iter() {
            let points = self
                .enumerate_points(definition.depth(), &definition.domain)
                .map_err(|error| format!("{statement}: {error}"))?;
            instances.extend(points.into_iter().map(|point| Instance { statement, point }));
        }
        Ok(instances)
    }

    /// Enumerates `domain`. isl supplies only the bounding box; each point is tested against `domain` itself.
    fn enumerate_points(&self, depth: usize, domain: &Condition) -> ExecutionResult<Vec<Vec<i64>>> {
        let domain = domain.rewrite(&|atom| match atom {
            Atom::Parameter(parameter) => (self.invariants[*parameter] as i64).into(),
            _ => atom.clone().into(),
        });
        let set = ParameterSpace::new([]).build_set(depth, &domain);
        if set.is_empty().map_err(|error| error.to_string())? {
            return Ok(Vec::new());
        }
        let mut points = vec![Vec::new()];
        for level in 0..depth {
            let Ok((Some(min), Some(max))) = set.compute_constant_bounds(level) else {
                return Err(format!("{domain} is unbounded"));
            };
            let is_decided = |part: &&Condition| {
                part.uses_iterator(level) && !(level + 1..depth).any(|inner| part.uses_iterator(inner))
            };
            let decided = Condition::all(domain.conjuncts().iter().filter(is_decided).cloned());
            let extended = points.iter().flat_map(|outer| (min..=max).map(move |value| [outer, &[value][..]].concat()));
            let too_large = || format!("{domain} has more than {MAX_POINT_COUNT} points");
            if max.abs_diff(min) > MAX_POINT_COUNT as u64 {
                return Err(too_large());
            }
            points =
                extended.filter(|point| self.evaluate_condition(&decided, point)).take(MAX_POINT_COUNT + 1).collect();
            if points.len() > MAX_POINT_COUNT {
                return Err(too_large());
            }
        }
        Ok(points)
    }

    /// Runs `instances` like vector lanes: all reads precede all writes.
    pub fn run_in_lockstep<'i>(&mut self, instances: impl IntoIterator<Item = &'i Instance>) -> ExecutionResult<()> {
        let with_instance = |instance: &Instance, error| format!("{}{:?} {error}", instance.statement, instance.point);
        let mut writes = Vec::new();
        for instance in instances {
            writes.extend(
                self.evaluate_instance(instance)
                    .map_err(|error| with_instance(instance, error))?
                    .into_iter()
                    .map(|write| (instance, write)),
            );
        }
        writes
            .into_iter()
            .try_for_each(|(instance, write)| self.write(write).map_err(|error| with_instance(instance, error)))
    }

    fn evaluate_instance(&mut self, Instance { statement, point }: &Instance) -> ExecutionResult<Vec<Write>> {
        let statement = &self.scop.statements[*statement];
        let mut values = PrimaryMap::default();
        for value in statement.body.values.values() {
            let bits = match &value.node {
                Node::Constant(bits) => *bits,
                Node::Invariant(invariant) => self.invariants[*invariant],
                Node::Affine(expr) => truncate(Scalar::INDEX, self.evaluate_expr(expr, point) as u128),
                Node::Condition(condition) => self.evaluate_condition(condition, point).into(),
                Node::Read(access) => match self.evaluate_subscripts(access, point, &values) {
                    Some(subscripts) => self.read(access.array, &subscripts)?,
                    None => 0,
                },
                Node::Apply(op, operands) => {
                    let with_type = |&operand: &ValueId| (statement.body.values[operand].ty, values[operand]);
                    apply(op, value.ty, &operands.iter().map(with_type).collect::<Vec<_>>(), &mut self.state.effects)?
                }
            };
            values.push(bits);
        }
        let writes = statement.stores.iter().filter_map(|store| {
            let subscripts = self.evaluate_subscripts(&store.access, point, &values)?;
            Some(Write { array: store.access.array, subscripts, bits: values[store.value] })
        });
        Ok(writes.collect())
    }

    /// Evaluates the subscripts of `access`, or returns `None` if its predicate is false.
    fn evaluate_subscripts(
        &self,
        access: &Access,
        point: &[i64],
        values: &PrimaryMap<ValueId, u128>,
    ) -> Option<Vec<i64>> {
        let subscripts = access.subscripts.iter().map(|subscript| match subscript {
            Subscript::Affine(expr) => self.evaluate_expr(expr, point),
            Subscript::Data(value) => values[*value] as i64,
        });
        access.predicate.is_none_or(|predicate| values[predicate] == 1).then(|| subscripts.collect())
    }

    /// Returns the address of an element, or `None` if `array` is a temporary.
    fn compute_address(&mut self, array: ArrayId, subscripts: &[i64]) -> ExecutionResult<Option<u64>> {
        let (start, strides) = match &self.scop.arrays[array].storage {
            Storage::Temporary { .. } => return Ok(None),
            Storage::Strided { base, strides } => (self.invariants[*base] as i64, strides),
            Storage::PointerTable { table, offset, strides } => {
                let row = self.read(*table, &subscripts[..subscripts.len() - strides.len()])?;
                (row as i64 + self.evaluate_expr(offset, &[]), strides)
            }
        };
        let steps = subscripts.iter().rev().zip(strides.iter().rev());
        Ok(Some(
            steps.fold(start, |address, (subscript, stride)| address + subscript * self.evaluate_expr(stride, &[]))
                as u64,
        ))
    }

    fn get_temporary(&mut self, array: ArrayId) -> ExecutionResult<&mut BTreeMap<Vec<i64>, u128>> {
        self.temporaries
            .get_mut(&array)
            .ok_or_else(|| format!("accesses {array} outside the scope of its private buffer"))
    }

    fn read(&mut self, array: ArrayId, subscripts: &[i64]) -> ExecutionResult<u128> {
        match self.compute_address(array, subscripts)? {
            Some(address) => self.state.memory.load(address, self.scop.arrays[array].element),
            None => (self.get_temporary(array)?.get(subscripts).copied())
                .ok_or_else(|| format!("reads {array}{subscripts:?}, which holds no value")),
        }
    }

    fn write(&mut self, Write { array, subscripts, bits }: Write) -> ExecutionResult<()> {
        match self.compute_address(array, &subscripts)? {
            Some(address) => self.state.memory.store(address, self.scop.arrays[array].element, bits),
            None => self.get_temporary(array).map(|elements| _ = elements.insert(subscripts, bits)),
        }
    }
}
