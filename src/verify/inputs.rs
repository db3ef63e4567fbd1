//! Generates the inputs of a scop: runs it, and gives each element a random value when it is first accessed.

use std::collections::BTreeMap;

use fastrand::Rng;
use itertools::Itertools;

use crate::base::machine::ExecutionResult;
use crate::base::machine::arithmetic::{encode_float, truncate};
use crate::base::machine::memory::{
    AddressSpace, Memory, PAGE_BYTES, Permission, State, find_region, get_region_address,
};
use crate::base::{Op, Scalar};
use crate::scop::interpreter::{Machine, run_scop};
use crate::scop::{AffineExpr, ArrayId, Atom, InvariantId, Scop, Source, Storage, Subscript};

/// The minimum and the maximum that a data-dependent subscript is expected to take.
const DATA_SUBSCRIPT_RANGE: [i64; 2] = [0, 15];
const MAX_REGION_BYTES: u64 = 1 << 26;

struct InputGenerator {
    rng: Rng,
    chosen: BTreeMap<InvariantId, i64>,
    region_count: usize,
    elements: BTreeMap<u64, Element>,
}

struct Element {
    ty: Scalar,
    initial: u128,
    written: Option<u128>,
}

/// Returns a state on which `scop` can run. `given` holds values of its live-ins and invariant loads, by name or by id.
/// Strides that are not given separate the rows, and all other values are random.
pub fn generate_inputs(scop: &Scop, given: &[(&str, i64)], seed: u64) -> ExecutionResult<State> {
    let find_given_value = |(id, name): (InvariantId, &str)| {
        given.iter().find(|(key, _)| *key == name || *key == id.to_string()).map(|&(_, value)| (id, value))
    };
    let names = scop.invariants.iter().map(|(id, invariant)| (id, &*invariant.name));
    let mut chosen: BTreeMap<_, _> = names.filter_map(find_given_value).collect();
    let mut strides = choose_strides(scop, &mut InputGenerator::create_state(scop, chosen.clone(), seed), seed)?;
    strides.append(&mut chosen);
    let mut state = InputGenerator::create_state(scop, strides, seed);
    run_scop(scop, &mut state)?;
    build_memory(scop, state)
}

/// Returns how many conjuncts of the assumptions on parameters are false if the inputs of `scop` have `values`.
pub fn count_violated_assumptions(scop: &Scop, values: &BTreeMap<InvariantId, i64>, seed: u64) -> usize {
    let mut state = InputGenerator::create_state(scop, values.clone(), seed);
    let Ok(machine) = Machine::new(scop, &mut state) else { return usize::MAX };
    scop.build_context().conjuncts().iter().filter(|conjunct| !machine.evaluate_condition(conjunct, &[])).count()
}

/// Returns the inputs that determine the parametric strides of the arrays of `scop`.
pub fn find_stride_inputs(scop: &Scop) -> Vec<InvariantId> {
    let strides = scop.arrays.values().flat_map(|array| get_strides(&array.storage));
    strides.filter_map(|stride| Some(split_stride(scop, stride)?.0)).collect()
}

fn get_strides(storage: &Storage) -> &[AffineExpr] {
    if let Storage::Strided { strides, .. } | Storage::PointerTable { strides, .. } = storage { strides } else { &[] }
}

/// Returns the parameter of `stride`, without the casts around it, and its coefficient.
fn split_stride(scop: &Scop, stride: &AffineExpr) -> Option<(InvariantId, i64)> {
    let (&Atom::Parameter(mut parameter), coefficient) = stride.terms().next()? else { return None };
    while let Source::Apply { op: Op::Cast(_), operands, .. } = &scop.invariants[parameter].source {
        parameter = operands[0];
    }
    Some((parameter, coefficient))
}

/// Returns values for the parameters in strides that separate the rows, sometimes with padding between them.
fn choose_strides(
    scop: &Scop,
    state: &mut State<InputGenerator>,
    seed: u64,
) -> ExecutionResult<BTreeMap<InvariantId, i64>> {
    let (machine, mut rng) = (Machine::new(scop, state)?, Rng::with_seed(seed));
    let mut spans: BTreeMap<(ArrayId, usize), [i64; 2]> = BTreeMap::new();
    for instance in machine.list_instances()? {
        for access in scop.statements[instance.statement].accesses() {
            for (from_last, subscript) in access.subscripts.iter().rev().enumerate() {
                let [min, max] = match subscript {
                    Subscript::Affine(index) => [machine.evaluate_expr(index, &instance.point); 2],
                    Subscript::Data(_) => DATA_SUBSCRIPT_RANGE,
                };
                let span = spans.entry((access.array, from_last)).or_insert([min, max]);
                *span = [span[0].min(min), span[1].max(max)];
            }
        }
    }
    let mut values = BTreeMap::new();
    for (id, array) in scop.arrays.iter() {
        let mut min_bytes = array.element.bytes();
        for (from_last, stride) in get_strides(&array.storage).iter().rev().enumerate() {
            let bytes = match split_stride(scop, stride) {
                Some((parameter, coefficient)) => {
                    let value = values.entry(parameter).or_insert(0);
                    *value = (*value).max((min_bytes + coefficient - 1) / coefficient + rng.i64(0..3));
                    *value * coefficient
                }
                _ => stride.constant(),
            };
            min_bytes = bytes
                .saturating_mul(spans.get(&(id, from_last)).map_or(1, |[min, max]| max - min + 1))
                .clamp(0, MAX_REGION_BYTES as i64);
        }
    }
    Ok(values)
}

impl InputGenerator {
    fn create_state(scop: &Scop, chosen: BTreeMap<InvariantId, i64>, seed: u64) -> State<Self> {
        let memory = Self { rng: Rng::with_seed(seed), chosen, region_count: 0, elements: BTreeMap::new() };
        let mut state = State { memory, live_ins: Vec::new(), live_outs: Vec::new(), effects: Default::default() };
        for (id, invariant) in scop.invariants.iter() {
            let (list, index) = match invariant.source {
                Source::LiveIn(index) => (&mut state.live_ins, index),
                Source::LiveOut(index) => (&mut state.live_outs, index),
                _ => continue,
            };
            list.resize(list.len().max(index + 1), 0);
            list[index] = state.memory.generate_invariant(id, invariant.ty);
        }
        state
    }

    /// Floating-point values have a full mantissa, so that a reordered sum has other bits.
    fn generate_value(&mut self, ty: Scalar) -> u128 {
        match ty {
            Scalar::Int(_) => truncate(ty, self.rng.i128(-1000..1000) as u128),
            Scalar::Float | Scalar::Double => {
                encode_float(ty, (0.5 + self.rng.f64()) * if self.rng.u8(..4) == 0 { -1.0 } else { 1.0 })
            }
            Scalar::Pointer(_) => {
                self.region_count += 1;
                get_region_address(self.region_count - 1).into()
            }
        }
    }

    fn generate_invariant(&mut self, id: InvariantId, ty: Scalar) -> u128 {
        let random = if matches!(ty, Scalar::Int(_)) { self.rng.u128(1..10) } else { self.generate_value(ty) };
        match self.chosen.get(&id) {
            Some(&value) if ty.is_float() => encode_float(ty, value as f64),
            chosen => truncate(ty, chosen.map_or(random, |&value| value as u128)),
        }
    }

    fn get_element(
        &mut self,
        address: u64,
        ty: Scalar,
        generate: impl FnOnce(&mut Self) -> u128,
    ) -> ExecutionResult<&mut Element> {
        if find_region(address).is_none_or(|region| region >= self.region_count) {
            return Err(format!("accesses the invalid address {address:#x}"));
        }
        if !self.elements.contains_key(&address) {
            let initial = generate(self);
            self.elements.insert(address, Element { ty, initial, written: None });
        }
        Ok(self.elements.get_mut(&address).expect("just inserted"))
    }
}

impl AddressSpace for InputGenerator {
    fn load(&mut self, address: u64, ty: Scalar) -> ExecutionResult<u128> {
        self.get_element(address, ty, |generator| generator.generate_value(ty))
            .map(|element| element.written.unwrap_or(element.initial))
    }

    fn store(&mut self, address: u64, ty: Scalar, bits: u128) -> ExecutionResult<()> {
        self.get_element(address, ty, |generator| generator.generate_value(ty))
            .map(|element| element.written = Some(bits))
    }

    fn load_invariant(&mut self, address: u64, ty: Scalar, index: usize) -> ExecutionResult<u128> {
        self.get_element(address, ty, |generator| generator.generate_invariant(InvariantId(index as u32), ty))
            .map(|element| element.initial)
    }
}

/// Aligns the start or the end of each region to a page, and grants only the permissions that the original needs.
fn build_memory(
    scop: &Scop,
    State { memory: mut generator, mut live_ins, live_outs, .. }: State<InputGenerator>,
) -> ExecutionResult<State> {
    let mut memory = Memory::default();
    let mut shifts = Vec::new();
    for region in 0..generator.region_count {
        let elements =
            generator.elements.range(get_region_address(region) - (1 << 31)..get_region_address(region) + (1 << 31));
        let bounds = elements.flat_map(|(&address, element)| [address, address + element.ty.bytes() as u64]).minmax();
        let (start, end) = bounds.into_option().unwrap_or((get_region_address(region), get_region_address(region)));
        if end - start > MAX_REGION_BYTES {
            return Err(format!("an array spans {} bytes", end - start));
        }
        let edge = if generator.rng.u8(..3) == 0 { start } else { end };
        let shift = edge.next_multiple_of(PAGE_BYTES) - edge;
        memory.add_region(
            (start + shift) / PAGE_BYTES * PAGE_BYTES..(end + shift).next_multiple_of(PAGE_BYTES),
            generator.rng.u8(..),
        );
        shifts.push(shift);
    }
    let relocate = |pointer: u128| pointer + find_region(pointer as u64).map_or(0, |region| u128::from(shifts[region]));
    let span = |address: u64, element: &Element| {
        let start = relocate(address.into()) as u64;
        start..start + element.ty.bytes() as u64
    };
    let pages = generator
        .elements
        .iter()
        .flat_map(|(&address, element)| [span(address, element).start, span(address, element).end - 1]);
    for page in pages.map(|address| address / PAGE_BYTES * PAGE_BYTES).dedup() {
        memory.set_permission(page..page + PAGE_BYTES, Permission::Read);
    }
    for (&address, element) in &generator.elements {
        let bytes = span(address, element);
        memory.set_permission(bytes.clone(), Permission::Write);
        memory.store(
            bytes.start,
            element.ty,
            if element.ty.is_pointer() { relocate(element.initial) } else { element.initial },
        )?;
        memory.set_permission(bytes, if element.written.is_some() { Permission::Write } else { Permission::Read });
    }
    let pointers = scop.invariants.values().filter_map(|invariant| match invariant.source {
        Source::LiveIn(index) if invariant.ty.is_pointer() => Some(index),
        _ => None,
    });
    pointers.unique().for_each(|index| live_ins[index] = relocate(live_ins[index]));
    Ok(State {
        memory,
        live_ins,
        live_outs: live_outs.into_iter().map(relocate).collect(),
        effects: Default::default(),
    })
}
