//! Accesses all unrolled copies of an element at once, if the copies are adjacent in memory and the lanes are not.
//! Each lane takes one contiguous access, and shuffles transpose the tile.

use super::MemoryEmitter;
use crate::codegen::access_kinds::compute_stride;
use crate::codegen::element::ElementRef;
use crate::codegen::emitter::Emitter;
use crate::codegen::iterators::UNROLL_DIM;
use crate::codegen::layout::Layout;
use crate::kernel::{Builder, Expression, Register, Type};

/// Returns the value of `element` in each of `unroll_factor` copies.
pub fn emit_transposed_load(
    emitter: &mut Emitter,
    memory: &MemoryEmitter,
    element: &ElementRef,
    unroll_factor: i64,
) -> Vec<Register> {
    let (lowest, is_reversed) = find_lowest_copy(memory.layout, element, unroll_factor);
    let piece_type = Type::vector(element.get_type(memory.layout).scalar, unroll_factor as usize);
    let vectors = (0..unroll_factor).map(|first_lane| {
        let pieces = (first_lane..element.lane_count).step_by(unroll_factor as usize).map(|lane| {
            let source = memory.emit_lane_operand(emitter, &lowest, lane, None);
            emitter.builder.load(piece_type, source)
        });
        let pieces = pieces.collect();
        concatenate_vectors(emitter.builder, pieces)
    });
    let vectors = vectors.collect();
    let mut vectors = transpose_squares(emitter.builder, vectors);
    if is_reversed {
        vectors.reverse();
    }
    vectors
}

/// Stores `values`, one for each unrolled copy, to `element`. Updates no write-through buffer.
pub fn emit_transposed_store(emitter: &mut Emitter, memory: &MemoryEmitter, element: &ElementRef, values: &[Register]) {
    let (unroll_factor, lane_count) = (values.len(), element.lane_count as usize);
    let (lowest, is_reversed) = find_lowest_copy(memory.layout, element, unroll_factor as i64);
    let mut vectors: Vec<_> = values.iter().map(|&value| emitter.builder.broadcast(value, lane_count)).collect();
    if is_reversed {
        vectors.reverse();
    }
    let vectors = transpose_squares(emitter.builder, vectors);
    let piece_type = Type::vector(element.get_type(memory.layout).scalar, unroll_factor);
    for lane in 0..lane_count {
        let (vector, start) = (vectors[lane % unroll_factor], (lane - lane % unroll_factor) as u32);
        let indices = (start..start + unroll_factor as u32).collect();
        let piece = emitter.builder.define(piece_type, Expression::Shuffle(vector, vector, indices));
        let destination = memory.emit_lane_operand(emitter, &lowest, lane as i64, None);
        emitter.builder.store(destination, piece);
    }
}

/// Returns the unrolled copy of `element` that has the lowest address, and whether that is the last copy.
fn find_lowest_copy(layout: &Layout, element: &ElementRef, unroll_factor: i64) -> (ElementRef, bool) {
    let is_reversed = compute_stride(layout, element, UNROLL_DIM) == Some(-1);
    (element.with_iterator(UNROLL_DIM, &if is_reversed { unroll_factor - 1 } else { 0 }.into()), is_reversed)
}

fn concatenate_vectors(builder: &mut Builder, mut pieces: Vec<Register>) -> Register {
    let piece_type = builder.type_of(pieces[0]);
    let total_lanes = piece_type.lanes * pieces.len();
    pieces.resize(pieces.len().next_power_of_two(), pieces[0]);
    while pieces.len() > 1 {
        let lanes = (2 * builder.type_of(pieces[0]).lanes).min(total_lanes);
        let concatenate_pair = |pair: &[Register]| {
            let indices = (0..lanes as u32).collect();
            builder.define(Type { lanes, ..piece_type }, Expression::Shuffle(pair[0], pair[1], indices))
        };
        pieces = pieces.chunks(2).map(concatenate_pair).collect();
    }
    pieces[0]
}

/// Transposes each square of `vectors.len()` lanes, by swapping its off-diagonal blocks of size 1, 2, 4 and so on.
fn transpose_squares(builder: &mut Builder, mut vectors: Vec<Register>) -> Vec<Register> {
    let ty = builder.type_of(vectors[0]);
    let lane_count = ty.lanes as u32;
    for block_size in (0..vectors.len().ilog2()).map(|level| 1 << level) {
        for upper in (0..vectors.len()).filter(|&index| index as u32 & block_size == 0) {
            let lower = upper + block_size as usize;
            let (first, second) = (vectors[upper], vectors[lower]);
            let mut interleave = |first_shift: u32, second_shift: u32| {
                let indices = (0..lane_count).map(|lane| {
                    if lane & block_size == 0 { lane + first_shift } else { lane_count + lane - second_shift }
                });
                builder.define(ty, Expression::Shuffle(first, second, indices.collect()))
            };
            (vectors[upper], vectors[lower]) = (interleave(0, block_size), interleave(block_size, 0));
        }
    }
    vectors
}
