//! Emits a loop whose iterations form several intervals, without stepping through the gaps between them. A gap can be
//! far longer than the work: an epilogue may be scheduled after a bound such as `INT_MAX` that the loop never reaches.

use super::emitter::{Emitter, IterationRange};
use super::loop_bounds::Interval;
use crate::base::op::{Binary, Compare};
use crate::base::refusal::Result;
use crate::kernel::Instruction;

/// Emits a `While` loop over segments, which are ranges of consecutive iterations. The segments ascend, and together
/// cover each iteration of `intervals` once. `emit_segment` emits the code that runs one segment.
pub fn emit_segments(
    emitter: &mut Emitter,
    intervals: &[Interval],
    emit_segment: impl FnOnce(&mut Emitter, IterationRange) -> Result<()>,
) -> Result<()> {
    let [min_index, max_index, one] = [i64::MIN, i64::MAX, 1].map(|constant| emitter.builder.index(constant));
    let emit_bounds = |interval: &Interval| {
        let exists = emitter.emit_condition(&interval.condition);
        let range = emitter.emit_range(&interval.first, &interval.last);
        IterationRange { first: emitter.builder.select(exists, range.first, max_index), ..range }
    };
    let ranges: Vec<_> = intervals.iter().map(emit_bounds).collect();
    let builder = &mut *emitter.builder;
    let cursor = builder.create_variable(min_index);

    let block = builder.open_block();
    let position = builder.read_variable(cursor);
    let mut start = max_index;
    for &IterationRange { first, last } in &ranges {
        let first_remaining = builder.binary(Binary::SMax, first, position);
        let has_remaining = builder.compare(Compare::Sle, first_remaining, last);
        let candidate = builder.select(has_remaining, first_remaining, max_index);
        start = builder.binary(Binary::SMin, start, candidate);
    }
    let mut next = start;
    for &IterationRange { first, last } in &ranges {
        let is_reached = builder.compare(Compare::Sle, first, next);
        let past_last = builder.binary(Binary::Add, last, one);
        let extended = builder.binary(Binary::SMax, next, past_last);
        next = builder.select(is_reached, extended, next);
    }
    builder.assign(cursor, next);
    let segment = IterationRange { first: start, last: builder.binary(Binary::Sub, next, one) };
    let has_segment = builder.compare(Compare::Ne, start, max_index);
    let test = builder.close_block(block);

    let body = emitter.build_block(|emitter| emit_segment(emitter, segment))?;
    emitter.builder.push(Instruction::While { test, condition: has_segment, body });
    Ok(())
}

#[cfg(test)]
mod tests {
    use itertools::Itertools;

    use super::*;
    use crate::base::machine::memory::State;
    use crate::kernel::interpreter::{KernelOutcome, run_kernel};
    use crate::kernel::{Builder, Expression, InstructionList, LoopMode, MemoryOperand, Type};
    use crate::runtime_checks::Bindings;

    /// Runs the segment loop over `intervals`, each given as `(exists, first, last)`. Returns the executed iterations.
    /// The output buffer has room for `capacity` of them, and the interpreter rejects a store beyond it.
    fn trace_iterations(intervals: &[(bool, i64, i64)], capacity: usize) -> Vec<i64> {
        let intervals = intervals
            .iter()
            .map(|&(exists, first, last)| Interval { condition: exists.into(), first: first.into(), last: last.into() })
            .collect_vec();
        let mut builder = Builder::default();
        let body = builder.build_block(|builder| {
            let output = builder.define(Type::POINTER, Expression::LiveIn(0));
            let (cursor, element_bytes) = (builder.create_variable(output), builder.index(8));
            let append_iteration = |emitter: &mut Emitter| {
                let (iteration, address) = (emitter.get_innermost_iterator(), emitter.builder.read_variable(cursor));
                emitter.builder.store(MemoryOperand::unmasked(address), iteration);
                let next = emitter.builder.offset(address, element_bytes);
                emitter.builder.assign(cursor, next);
                Ok(())
            };
            emit_segments(&mut Emitter::new(builder, Bindings::default()), &intervals, |emitter, range| {
                emitter.emit_loop(range, LoopMode::Serial, append_iteration)
            })
            .unwrap();
        });
        let (mut state, output_bytes) = (<State>::default(), 8 * capacity as u64);
        let output = state.memory.allocate(output_bytes, 0x55);
        state.live_ins = vec![output.into()];
        assert_eq!(run_kernel(&builder.finish(InstructionList::new(), body), &mut state, None), Ok(KernelOutcome::Ran));
        let bytes = state.memory.read(output, output_bytes).unwrap();
        bytes.as_chunks().0.iter().map(|&chunk| i64::from_le_bytes(chunk)).collect()
    }

    /// Checks that exactly the `expected` iterations run, in that order, for each permutation of `intervals`.
    #[track_caller]
    fn check(intervals: &[(bool, i64, i64)], expected: &[i64]) {
        for permutation in intervals.iter().copied().permutations(intervals.len()) {
            assert_eq!(trace_iterations(&permutation, expected.len()), expected, "{permutation:?}");
        }
    }

    #[test]
    fn empty_and_absent_intervals_are_skipped() {
        check(&[(true, 5, 4), (true, 9, -9), (false, 0, 20), (true, 2, 3)], &[2, 3]);
        check(&[(true, 5, 4), (false, 0, 20)], &[]);
    }

    #[test]
    fn overlapping_intervals_run_each_iteration_once() {
        check(&[(true, -2, 2), (true, 1, 4), (true, 0, 1), (true, 1, 4)], &[-2, -1, 0, 1, 2, 3, 4]);
    }

    #[test]
    fn adjacent_intervals_run_each_iteration_once() {
        check(&[(true, 0, 1), (true, 2, 2), (true, 3, 4), (true, 6, 6)], &[0, 1, 2, 3, 4, 6]);
    }

    #[test]
    fn gaps_between_distant_intervals_are_skipped() {
        const FAR: i64 = 1 << 40;
        check(&[(true, -FAR, -FAR), (true, 0, 1), (true, FAR, FAR + 1)], &[-FAR, 0, 1, FAR, FAR + 1]);
    }
}
