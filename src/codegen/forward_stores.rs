//! Eliminates redundant loads and stores in straight-line code. Each element is loaded once, and a stored value is
//! forwarded to later loads. A store is deferred until another access may alias it, so that overwritten stores
//! disappear and the stores of a whole tile can be transposed.

use super::access_kinds::{is_transposable, select_access_kind};
use super::element::ElementRef;
use super::emitter::Emitter;
use super::iterators::{LANE_DIM, UNROLL_DIM, UnrollIndex};
use super::memory::MemoryEmitter;
use super::memory::transpose::{emit_transposed_load, emit_transposed_store};
use crate::base::refusal::Result;
use crate::kernel::{Builder, Expression, Register, Variable};
use crate::scop::ArrayId;

/// The elements whose values are in registers at the insertion point.
#[derive(Clone)]
pub struct AvailableValues<'m> {
    memory: &'m MemoryEmitter<'m>,
    entries: Vec<Entry>,
    /// The unroll factor if all copies are active and are emitted in this block, which permits transposition. Else 0.
    full_unroll_factor: i64,
    /// The elements that the current iteration has written so far.
    written: Vec<ElementRef>,
    carried: Option<CarriedValues>,
}

#[derive(Clone, PartialEq)]
struct Entry {
    element: ElementRef,
    value: Register,
    /// The lanes in which `value` is valid.
    mask: Option<Register>,
    /// If the store of `value` is still deferred, its element as a function of the unroll index.
    deferred_store: Option<ElementRef>,
    /// The packed buffer from which `value` was loaded. It holds only the lanes that its own readers need.
    packed_buffer: Option<ArrayId>,
}

/// The values that one iteration of a loop passes to the next in variables (predictive commoning).
#[derive(Clone)]
pub struct CarriedValues {
    /// The dimension of the loop.
    pub dim: usize,
    /// The elements that each iteration is certain to read.
    pub must_read: Vec<ElementRef>,
    /// The elements that each iteration is certain to write.
    pub must_write: Vec<ElementRef>,
    /// Each variable, with the element whose value it must hold at the start of an iteration.
    pub variables: Vec<(ElementRef, Variable)>,
}

impl Entry {
    fn new_unmasked(element: ElementRef, value: Register) -> Self {
        Self { element, value, mask: None, deferred_store: None, packed_buffer: None }
    }
}

impl<'m> AvailableValues<'m> {
    pub fn new(memory: &'m MemoryEmitter<'m>) -> Self {
        Self::for_tile(memory, 0, None)
    }

    /// Returns the state for a block that contains all unrolled copies of a tile.
    pub fn for_tile(memory: &'m MemoryEmitter<'m>, full_unroll_factor: i64, carried: Option<CarriedValues>) -> Self {
        Self { memory, entries: Vec::new(), full_unroll_factor, written: Vec::new(), carried }
    }

    /// Returns the state for the code inside a branch. No store may be deferred.
    pub fn enter_branch(&self) -> Self {
        Self { full_unroll_factor: 0, carried: None, ..self.clone() }
    }

    /// Keeps only the values that are also available in `branch`, the state at the end of a branch.
    pub fn leave_branch(&mut self, branch: Self) {
        self.entries.retain(|entry| branch.entries.contains(entry));
        self.written = branch.written;
    }

    /// Drops the values of the elements for which `is_stale` holds. None of them may have a deferred store.
    pub fn invalidate(&mut self, is_stale: impl Fn(&ElementRef) -> bool) {
        debug_assert!(self.entries.iter().all(|entry| entry.deferred_store.is_none() || !is_stale(&entry.element)));
        self.entries.retain(|entry| !is_stale(&entry.element));
    }

    /// Ends the block: assigns the carried variables for the next iteration, and emits all deferred stores. Returns the
    /// carried values, with the variables that the block has added.
    pub fn finish(mut self, emitter: &mut Emitter) -> Result<Option<CarriedValues>> {
        let carried = self.carried.take();
        if let Some(carried) = &carried {
            for (element, variable) in &carried.variables {
                let next = element.advance(carried.dim, 1);
                let value = self.read_element(emitter, &next, &next, None, None)?;
                emitter.builder.assign(*variable, value);
            }
        }
        self.flush_all_stores(emitter)?;
        Ok(carried)
    }

    /// Returns the value of `tile_element` in the copy `unroll_index`. A load reads from `packed_buffer`, if given.
    pub fn read(
        &mut self,
        emitter: &mut Emitter,
        tile_element: &ElementRef,
        unroll_index: UnrollIndex,
        packed_buffer: Option<ArrayId>,
        mask: Option<Register>,
    ) -> Result<Register> {
        let element = tile_element.with_iterator(UNROLL_DIM, &unroll_index.to_expr());
        self.read_element(emitter, &element, tile_element, packed_buffer, mask)
    }

    /// `tile_element` is `element` as a function of the unroll index.
    fn read_element(
        &mut self,
        emitter: &mut Emitter,
        element: &ElementRef,
        tile_element: &ElementRef,
        packed_buffer: Option<ArrayId>,
        mask: Option<Register>,
    ) -> Result<Register> {
        if let Some(value) = self.reuse_value(emitter.builder, element, packed_buffer, mask) {
            return Ok(value);
        }
        let (memory, layout) = (self.memory, self.memory.layout);
        let is_load_expensive = select_access_kind(layout, element).is_scattered()
            || element.lane_count > 1 && memory.target.prefers_shuffles_to_loads();
        if mask.is_none() && packed_buffer.is_none() && is_load_expensive {
            for shift in [-1, 1] {
                let neighbor = element.advance(LANE_DIM, -shift);
                if let Some(vector) = self.reuse_value(emitter.builder, &neighbor, None, None) {
                    return self.shift_lanes(emitter, element, vector, shift);
                }
            }
        }
        self.flush_stores(emitter, |deferred| deferred.may_alias(element))?;
        let source = tile_element.redirect_to(layout, packed_buffer);
        if mask.is_none() && is_transposable(layout, &source, self.full_unroll_factor) {
            let values = emit_transposed_load(emitter, memory, &source, self.full_unroll_factor);
            for (unroll_index, value) in (0..self.full_unroll_factor).zip(values) {
                let loaded = tile_element.with_iterator(UNROLL_DIM, &unroll_index.into());
                let is_stale =
                    self.entries.iter().any(|entry| entry.deferred_store.is_some() && entry.element.may_alias(&loaded));
                if !is_stale && self.find_value(&loaded, packed_buffer, None).is_none() {
                    self.entries.push(Entry { packed_buffer, ..Entry::new_unmasked(loaded, value) });
                }
            }
            return self.read_element(emitter, element, tile_element, packed_buffer, mask);
        }
        let value = memory.emit_load(emitter, &element.redirect_to(layout, packed_buffer), mask);
        self.entries.push(Entry { element: element.clone(), value, mask, deferred_store: None, packed_buffer });
        Ok(value)
    }

    fn find_value(
        &self,
        element: &ElementRef,
        packed_buffer: Option<ArrayId>,
        mask: Option<Register>,
    ) -> Option<Register> {
        let entry = self.entries.iter().find(|entry| {
            entry.element == *element
                && (entry.mask.is_none() || entry.mask == mask)
                && (entry.packed_buffer.is_none() || entry.packed_buffer == packed_buffer)
        });
        entry.map(|entry| entry.value)
    }

    /// Returns the value of `element` without a load, if it is available or can be carried from the previous iteration.
    fn reuse_value(
        &mut self,
        builder: &mut Builder,
        element: &ElementRef,
        packed_buffer: Option<ArrayId>,
        mask: Option<Register>,
    ) -> Option<Register> {
        self.find_value(element, packed_buffer, mask).or_else(|| {
            let value = self.carry_value(builder, element)?;
            self.entries.push(Entry::new_unmasked(element.clone(), value));
            Some(value)
        })
    }

    /// Builds `element`, whose lane `i` is lane `i + shift` of `vector`. Reads only the one lane that `vector` lacks.
    fn shift_lanes(
        &mut self,
        emitter: &mut Emitter,
        element: &ElementRef,
        vector: Register,
        shift: i64,
    ) -> Result<Register> {
        let lane_count = element.lane_count;
        let missing = element.extract_lane(if shift < 0 { 0 } else { lane_count - 1 });
        let missing = self.read_element(emitter, &missing, &missing, None, None)?;
        let missing = emitter.builder.broadcast(missing, lane_count as usize);
        let indices = (shift..lane_count + shift).map(|source| {
            (if (0..lane_count).contains(&source) { source } else { lane_count + source - lane_count * shift }) as u32
        });
        let ty = element.get_type(self.memory.layout);
        let value = emitter.builder.define(ty, Expression::Shuffle(vector, missing, indices.collect()));
        self.entries.push(Entry::new_unmasked(element.clone(), value));
        Ok(value)
    }

    /// Creates a carried variable for `element` and returns its value, if the previous iteration has that value.
    fn carry_value(&mut self, builder: &mut Builder, element: &ElementRef) -> Option<Register> {
        let (carried, layout) = (self.carried.as_mut()?, self.memory.layout);
        let next = element.advance(carried.dim, 1);
        // Reloading a value that was only read is cheaper than occupying a register, unless it takes a gather.
        let is_profitable = carried.must_write.contains(&next)
            || select_access_kind(layout, element).is_scattered() && carried.must_read.contains(&next);
        if next == *element
            || !is_profitable
            || !carried.must_read.contains(element)
            || self.written.iter().any(|written| written.may_alias(element))
        {
            return None;
        }
        let variable = builder.declare_variable(element.get_type(layout));
        carried.variables.push((element.clone(), variable));
        Some(builder.read_variable(variable))
    }

    /// Records a deferred store of `value` to `tile_element` in the copy `unroll_index`.
    pub fn write(
        &mut self,
        emitter: &mut Emitter,
        tile_element: ElementRef,
        unroll_index: UnrollIndex,
        value: Register,
        mask: Option<Register>,
    ) -> Result<()> {
        let element = tile_element.with_iterator(UNROLL_DIM, &unroll_index.to_expr());
        self.entries.retain(|entry| entry.element != element || mask.is_some() && entry.mask != mask);
        self.flush_stores(emitter, |deferred| deferred.may_alias(&element))?;
        self.invalidate(|other| other.may_alias(&element));
        self.written.push(element.clone());
        let value = emitter.builder.broadcast(value, element.lane_count as usize);
        self.entries.push(Entry { element, value, mask, deferred_store: Some(tile_element), packed_buffer: None });
        Ok(())
    }

    pub fn flush_all_stores(&mut self, emitter: &mut Emitter) -> Result<()> {
        self.flush_stores(emitter, |_| true)
    }

    /// Emits the deferred stores to the elements for which `must_flush` holds. Deferred stores never alias each other,
    /// so their order does not matter.
    pub fn flush_stores(&mut self, emitter: &mut Emitter, must_flush: impl Fn(&ElementRef) -> bool) -> Result<()> {
        for index in 0..self.entries.len() {
            let entry = &self.entries[index];
            let Some(tile_element) = entry.deferred_store.as_ref().filter(|_| must_flush(&entry.element)) else {
                continue;
            };
            if let Some(tile) = self.find_transposable_stores(tile_element) {
                let values: Vec<_> = tile.iter().map(|&index| self.entries[index].value).collect();
                emit_transposed_store(emitter, self.memory, tile_element, &values);
                tile.iter().for_each(|&index| self.entries[index].deferred_store = None);
            } else {
                self.memory.emit_store(emitter, &entry.element, entry.value, entry.mask)?;
                self.entries[index].deferred_store = None;
            }
        }
        Ok(())
    }

    /// Returns the index of the deferred store to `tile_element` of each unrolled copy, if all of them exist, are
    /// unmasked, and can be emitted as one transposed store.
    fn find_transposable_stores(&self, tile_element: &ElementRef) -> Option<Vec<usize>> {
        let has_write_through = self.memory.find_write_through_buffers(tile_element.array).next().is_some();
        if has_write_through || !is_transposable(self.memory.layout, tile_element, self.full_unroll_factor) {
            return None;
        }
        let find_store = |unroll_index: i64| {
            let element = tile_element.with_iterator(UNROLL_DIM, &unroll_index.into());
            self.entries
                .iter()
                .position(|entry| entry.deferred_store.is_some() && entry.mask.is_none() && entry.element == element)
        };
        (0..self.full_unroll_factor).map(find_store).collect()
    }
}
