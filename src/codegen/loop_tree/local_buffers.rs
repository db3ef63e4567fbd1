//! Sizes each local buffer as the bounding box of its accesses, redirects them, and builds the loops that pack it.

use std::collections::BTreeMap;

use itertools::Itertools;

use super::{Leaf, LoopTree};
use crate::analysis::ValueRange;
use crate::base::refusal::Result;
use crate::base::{Refusal, SourceLocation, Target};
use crate::codegen::iterators::{LANE_DIM, TileShape, UNROLL_DIM};
use crate::codegen::layout::{Buffer, Layout};
use crate::isl::{Dim, Set};
use crate::plan::{BufferKind, LocalBuffer};
use crate::scop::{Access, AffineExpr, Array, ArrayId, Condition, Statement, Storage, Subscript, ValueId};

/// Adds the buffer for `request` to `layout`, and returns `body` rewritten to use it. `depth` dimensions enclose `body`.
pub fn create_buffer(
    layout: &mut Layout,
    target: &Target,
    request: &LocalBuffer,
    mut body: LoopTree,
    depth: usize,
    is_per_thread: bool,
) -> Result<LoopTree> {
    let uses_buffer = |leaf: &Leaf, read: Option<ValueId>, access: &Access| match &request.kind {
        BufferKind::Private => access.array == request.array,
        BufferKind::Pack(reads) => leaf.id.zip(read).is_some_and(|read| reads.contains(&read)),
    };
    let (leaves, space, rank) = (body.list_leaves(), &layout.space, request.layout.len());
    let uses = leaves.iter().flat_map(|&leaf| {
        let accesses =
            leaf.statement.indexed_accesses().filter(move |(id, access)| uses_buffer(leaf, id.as_read(), access));
        accesses.unique_by(|(_, access)| &access.subscripts).map(move |(_, access)| (leaf, access))
    });
    let uses: Vec<_> = uses.collect();
    // The buffer also covers the inactive lanes, so that loads need no mask.
    let padded_footprints = uses.iter().map(|(leaf, access)| {
        let tile = space.build_set(leaf.dim_count, &leaf.shape.to_condition());
        let all_lanes = leaf.domain.clone().eliminate(Dim::Out, LANE_DIM, 1).intersect(tile);
        leaf.compute_footprint(space, &all_lanes, access, depth).remove_divs()
    });
    let Some(padded_footprint) = padded_footprints.reduce(Set::union) else { return Ok(body) };
    let bounds = (0..rank).map(|subscript| compute_origin_and_extent(&padded_footprint, depth, subscript, rank));
    let (origins, extents) = bounds.collect::<Result<Vec<_>>>()?.into_iter().unzip();
    let mut buffer =
        Buffer { origins, extents, subscript_order: request.layout.clone(), source: None, depth, is_per_thread };

    if request.kind == BufferKind::Private {
        translate_accesses(&mut body, request.array, &buffer)?;
        layout.buffers.insert(request.array, buffer);
        return Ok(body);
    }

    let footprints = uses.iter().map(|(leaf, access)| leaf.compute_footprint(space, &leaf.domain, access, depth));
    let footprint = footprints.reduce(Set::union).unwrap_or(padded_footprint).coalesce();
    let mut is_written = false;
    for leaf in &leaves {
        for write in leaf.statement.writes_to(request.array) {
            is_written |= !leaf.compute_footprint(space, &leaf.domain, write, depth).is_disjoint(&footprint)?;
        }
    }
    let storage = Storage::Temporary { rank };
    let packed_buffer = layout.scop.arrays.push(Array { storage, ..layout.scop.arrays[request.array].clone() });
    buffer.source = Some(request.array);
    let packing = build_packing_loops(layout, target, &mut buffer, packed_buffer, &footprint, uses[0].0)?;
    layout.buffers.insert(packed_buffer, buffer);
    for leaf in body.list_leaves_mut() {
        let reads = leaf.statement.body.reads().filter(|(id, read)| uses_buffer(leaf, Some(*id), read));
        leaf.packed_reads.extend(reads.map(|(id, _)| (id, packed_buffer)).collect_vec());
    }
    let body = if is_written { LoopTree::WriteThrough { packed_buffer, body: Box::new(body) } } else { body };
    Ok(LoopTree::Sequence(vec![packing, body]))
}

/// Makes the subscripts of all accesses to `array` in `body` relative to the origins of `buffer`.
fn translate_accesses(body: &mut LoopTree, array: ArrayId, buffer: &Buffer) -> Result<()> {
    let accesses = body.list_leaves_mut().into_iter().flat_map(|leaf| leaf.statement.accesses_mut());
    for access in accesses.filter(|access| access.array == array) {
        let subscripts = access.affine_subscripts().ok_or_else(|| {
            Refusal::unsupported("a subscript of a local array depends on data", &SourceLocation::default())
        })?;
        access.subscripts = buffer.translate_subscripts(&subscripts).into_iter().map(Subscript::Affine).collect();
    }
    Ok(())
}

/// Bounds one `subscript` of `footprint`, which has `depth` outer dimensions and `rank` subscripts. The extent is
/// constant if a tile bounds the subscript. Otherwise it covers the subscript's range over all outer iterations.
fn compute_origin_and_extent(
    footprint: &Set,
    depth: usize,
    subscript: usize,
    rank: usize,
) -> Result<(AffineExpr, AffineExpr)> {
    let values = footprint.clone().project_out(Dim::Out, depth + subscript + 1, rank - subscript - 1);
    let values = values.project_out(Dim::Out, depth, subscript).remove_divs();
    let (lower, upper) = Condition::from_set(&values.clone().simple_hull().into())?.list_iterator_bounds(depth);
    let constant_spans = lower
        .iter()
        .cartesian_product(&upper)
        .filter_map(|(lower, upper)| Some(((upper.clone() - lower.clone()).as_constant()?, lower)));
    if let Some((span, origin)) = constant_spans.min() {
        return Ok((origin.clone(), (span.max(0) + 1).into()));
    }
    let range = ValueRange::from_set(values.project_out(Dim::Out, 0, depth))?;
    let origin = range.lower.iter().cloned().reduce(AffineExpr::max_with);
    origin
        .zip(range.get_extent())
        .ok_or_else(|| Refusal::unsupported("the size of a temporary is unknown", &SourceLocation::default()))
}

/// Builds the loops that copy `footprint` into `packed_buffer`, and rounds the extents of `buffer` up to whole tiles.
/// They are vectorized along the buffer's contiguous subscript. If the source array has another contiguous subscript,
/// they are unrolled along that one, so that the tile can be transposed in registers. `reader` provides the location.
fn build_packing_loops(
    layout: &Layout,
    target: &Target,
    buffer: &mut Buffer,
    packed_buffer: ArrayId,
    footprint: &Set,
    reader: &Leaf,
) -> Result<LoopTree> {
    let (rank, element_type) = (buffer.subscript_order.len(), layout.scop.arrays[packed_buffer].element);
    let register_lanes = (target.vector_bytes / element_type.bytes()).max(1);
    let vectorized = buffer.subscript_order.last().copied();
    let unrolled = rank.checked_sub(1).filter(|&last| Some(last) != vectorized && buffer.extents[last] != 1.into());
    let lane_count = match vectorized.and_then(|subscript| buffer.extents[subscript].as_constant()) {
        Some(extent) if unrolled.is_none() && extent <= 4 * register_lanes => extent,
        _ => register_lanes.min(16),
    };
    let shape = TileShape { unroll_factor: unrolled.map_or(1, |_| lane_count.min(8)), lane_count };

    let mut buffer_subscripts = vec![AffineExpr::default(); rank];
    let mut dim_count = buffer.depth;
    for subscript in buffer.subscript_order.iter().copied().sorted_by_key(|&subscript| Some(subscript) == unrolled) {
        let (tile_offset, tile_size) = if Some(subscript) == vectorized {
            (AffineExpr::iterator(LANE_DIM), shape.lane_count)
        } else if Some(subscript) == unrolled {
            (AffineExpr::iterator(UNROLL_DIM), shape.unroll_factor)
        } else {
            (AffineExpr::default(), 1)
        };
        buffer.extents[subscript] = buffer.extents[subscript].clone().ceiling(tile_size) * tile_size;
        let mut expr = if tile_size > 1 { tile_offset } else { AffineExpr::default() };
        if buffer.extents[subscript] != tile_size.into() {
            expr = expr + AffineExpr::iterator(dim_count) * tile_size;
            dim_count += 1;
        }
        buffer_subscripts[subscript] = expr;
    }
    let source_subscripts =
        buffer_subscripts.iter().zip(&buffer.origins).map(|(expr, origin)| expr.clone() + origin.clone()).collect_vec();
    let coordinates =
        (0..buffer.depth).map(AffineExpr::iterator).chain(source_subscripts.iter().cloned()).collect_vec();
    let is_copied = Condition::from_set(footprint)?.substitute(&coordinates).and(shape.to_condition());

    let source = Access::new(buffer.source.unwrap_or(packed_buffer), source_subscripts);
    let destination = Access::new(packed_buffer, buffer_subscripts);
    let (location, loops) = (reader.statement.location.clone(), reader.statement.loops.clone());
    let leaf = Leaf {
        id: None,
        statement: Statement::new_copy(location, loops, Condition::TRUE, element_type, source, destination),
        jam_group: 0,
        shape,
        domain: layout.space.build_set(dim_count, &is_copied),
        dim_count,
        packed_reads: BTreeMap::new(),
        is_hot: true,
    };
    let wrap_in_loop = |body, _| LoopTree::Loop { is_parallel: false, body: Box::new(body) };
    Ok((buffer.depth..dim_count).fold(LoopTree::Tile(vec![leaf]), wrap_in_loop))
}
