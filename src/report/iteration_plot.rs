//! Plots two-dimensional slices of the iteration domain of a region's deepest statement: an overview for the cache
//! tiles, and a detail for the register tiles and the dependences.

use std::collections::BTreeSet;

use itertools::Itertools;

use super::SourceNames;
use super::format::IterationPlot;
use crate::analysis::{Analyses, Dependence};
use crate::base::refusal::Result;
use crate::isl::{Dim, Map, Set};
use crate::plan::{LoopKind, Plan, ScheduleNode, StatementNode};
use crate::scop::{AffineExpr, Atom, Condition, StatementId};

/// Each parameter takes the first of these values for which the statement's domain is not empty.
const EXAMPLE_VALUES: [i64; 4] = [960, 48, 1, 0];
/// The maximum number of grid points along each axis.
const OVERVIEW_GRID_SIZE: i64 = 40;
const DETAIL_GRID_SIZE: i64 = 12;
const MAX_SLICES: usize = 3;

struct DomainSampler<'a> {
    analyses: &'a Analyses<'a>,
    names: &'a SourceNames<'a>,
    statement: StatementId,
    /// The example values of the parameters, in the order of the parameter space.
    parameters: Vec<i64>,
    /// The statement's instances for these parameters.
    domain: Set,
    /// The statement's leaves in the plan, each with its coordinates in the tile loops.
    leaves: Vec<(&'a StatementNode, Vec<&'a AffineExpr>)>,
    /// For each dependence from a statement of the same depth, the sink instances and the last source of each.
    sources: Vec<(Condition, Vec<AffineExpr>)>,
}

pub fn build_plots(analyses: &Analyses, names: &SourceNames, plan: Option<&Plan>) -> Result<Vec<IterationPlot>> {
    let get_size = |&id: &StatementId| (analyses.statements[id].depth(), analyses.statements[id].body.values.len());
    let Some(statement) = analyses.statements.keys().max_by_key(get_size) else { return Ok(Vec::new()) };
    let Some(sampler) = DomainSampler::new(analyses, names, statement, plan)? else { return Ok(Vec::new()) };
    let mut plots = Vec::new();
    let axis_pairs = (0..analyses.statements[statement].depth()).array_combinations().collect_vec();
    for &[vertical, horizontal] in &axis_pairs[axis_pairs.len().saturating_sub(MAX_SLICES)..] {
        plots.extend(sampler.plot_slice([vertical, horizontal])?);
    }
    plots.sort_by_key(|plot| plot.step == [1, 1]);
    Ok(plots)
}

fn collect_tile_coordinates<'p>(
    node: &'p ScheduleNode,
    statement: StatementId,
    kinds: &[LoopKind],
) -> Vec<(&'p StatementNode, Vec<&'p AffineExpr>)> {
    let ScheduleNode::Statement(leaf) = node else {
        let kinds = kinds.iter().copied().chain(node.loop_kind()).collect_vec();
        return node.children().iter().flat_map(|child| collect_tile_coordinates(child, statement, &kinds)).collect();
    };
    let coordinates =
        leaf.schedule.iter().zip(kinds).filter(|(_, kind)| matches!(kind, LoopKind::Serial | LoopKind::Parallel));
    let coordinates = coordinates
        .map(|(coordinate, _)| coordinate)
        .filter(|coordinate| get_tile_size(coordinate).is_some())
        .collect();
    (leaf.statement == statement).then_some((leaf, coordinates)).into_iter().collect()
}

/// Returns the number of consecutive iterations for which `coordinate` is constant, if that is more than one.
fn get_tile_size(coordinate: &AffineExpr) -> Option<i64> {
    let sizes = coordinate.terms().filter_map(|(atom, _)| match atom {
        Atom::Floor(_, size) => Some(*size),
        Atom::Parameter(_) => None,
        _ => Some(1),
    });
    sizes.min().filter(|&size| size > 1)
}

impl<'a> DomainSampler<'a> {
    fn new(
        analyses: &'a Analyses,
        names: &'a SourceNames,
        statement: StatementId,
        plan: Option<&'a Plan>,
    ) -> Result<Option<Self>> {
        let mut domain = analyses.get_domain(statement).clone();
        for index in 0..analyses.get_parameter_space().parameters().len() {
            for value in EXAMPLE_VALUES {
                let fixed = domain.clone().fix(Dim::Param, index, value);
                if !fixed.is_empty()? {
                    domain = fixed;
                    break;
                }
            }
        }
        let Some((parameters, _)) = domain.find_sample_point()? else { return Ok(None) };
        let domain = (0..).zip(&parameters).fold(domain, |set, (index, &value)| set.fix(Dim::Param, index, value));
        let depth = analyses.statements[statement].depth();
        let is_drawn = |dependence: &&Dependence| {
            dependence.sink == statement && analyses.statements[dependence.source].depth() == depth
        };
        let mut sources = Vec::new();
        for dependence in analyses.get_dependences()?.into_iter().filter(is_drawn) {
            // Each access and each loop that carries the dependence has a piece of its own.
            for piece in dependence.relation.clone().intersect_range(domain.clone()).into_pairs().list_basic_sets()? {
                let latest = Map::from_pairs(piece.into(), depth).reverse().lexmax();
                let sinks = Condition::from_set(&latest.clone().domain())?;
                sources.push((
                    sinks,
                    latest.into_functions()?.iter().map(AffineExpr::from_pw_aff).collect::<Result<_>>()?,
                ));
            }
        }
        let sources = sources.into_iter().unique().collect();
        let leaves = plan.map(|plan| collect_tile_coordinates(&plan.root, statement, &[])).unwrap_or_default();
        Ok(Some(Self { analyses, names, statement, parameters, domain, leaves, sources }))
    }

    /// Returns the substitution that maps the iterators to `point` and the parameters to their example values.
    fn bind_instance(&self, point: &[i64]) -> impl Fn(&Atom) -> AffineExpr {
        move |atom| match atom {
            Atom::Iterator(depth) => point[*depth].into(),
            Atom::Parameter(id) => {
                let index = self.analyses.get_parameter_space().parameters().binary_search(id);
                index.map_or(0, |index| self.parameters[index]).into()
            }
            _ => unreachable!("only leaves are rewritten"),
        }
    }

    /// Plots the slice along the iterators `axes`. The other iterators are fixed at the midpoints of their ranges.
    fn plot_slice(&self, axes: [usize; 2]) -> Result<Vec<IterationPlot>> {
        let mut slice = self.domain.clone();
        for depth in (0..self.analyses.statements[self.statement].depth()).filter(|depth| !axes.contains(depth)) {
            let (Some(min), Some(max)) = slice.compute_constant_bounds(depth)? else { return Ok(Vec::new()) };
            slice = slice.fix(Dim::Out, depth, min.midpoint(max));
        }
        let Some((_, first)) = slice.clone().lexmin().find_sample_point()? else { return Ok(Vec::new()) };
        let (mut corner, mut extents) = (first.clone(), [0; 2]);
        for (depth, extent) in axes.into_iter().zip(&mut extents) {
            let (Some(min), Some(max)) = slice.compute_constant_bounds(depth)? else { return Ok(Vec::new()) };
            (corner[depth], *extent) = (min, max.saturating_sub(min).saturating_add(1));
        }
        let mut detail = self.sample_grid(axes, &first, [1, 1], extents.map(|extent| extent.min(DETAIL_GRID_SIZE)));
        detail.arrows = self.find_arrows(axes, &first, &detail.tiles);
        let step = extents.map(|extent| (extent - 1) / OVERVIEW_GRID_SIZE + 1);
        let overview = (step != [1, 1])
            .then(|| self.sample_grid(axes, &corner, step, [0, 1].map(|axis| (extents[axis] - 1) / step[axis] + 1)));
        let shows_tiles = |overview: &IterationPlot| overview.tiles.iter().flatten().any(|tile| *tile > Some(0));
        Ok(overview.filter(shows_tiles).into_iter().chain([detail]).collect())
    }

    fn sample_grid(&self, axes: [usize; 2], corner: &[i64], step: [i64; 2], grid_size: [i64; 2]) -> IterationPlot {
        let get_tile_coordinates = |row: i64, column: i64| {
            let point = translate_point(corner, axes, [row * step[0], column * step[1]]);
            let bind = self.bind_instance(&point);
            self.analyses.statements[self.statement].domain.rewrite(&bind).is_true().then(|| {
                let leaf = self.leaves.iter().find(|(leaf, _)| leaf.filter.rewrite(&bind).is_true());
                // A tile that spans fewer than two grid points cannot be resolved.
                let is_visible = |coordinate: &&&AffineExpr| {
                    (0..2).all(|axis| {
                        !coordinate.uses_iterator(axes[axis]) || get_tile_size(coordinate) >= Some(2 * step[axis])
                    })
                };
                leaf.iter()
                    .flat_map(|(_, coordinates)| coordinates)
                    .filter(is_visible)
                    .map(|coordinate| coordinate.rewrite(&bind).constant())
                    .collect_vec()
            })
        };
        let keys = (0..grid_size[0])
            .map(|row| (0..grid_size[1]).map(|column| get_tile_coordinates(row, column)).collect_vec())
            .collect_vec();
        let order: BTreeSet<_> = keys.iter().flatten().flatten().collect();
        let order = order.into_iter().collect_vec();
        let get_tile_index = |key: &Option<Vec<i64>>| order.binary_search(&key.as_ref()?).ok();
        IterationPlot {
            caption: self.format_caption(axes, corner, step == [1, 1]),
            axes: axes.map(|depth| self.names.get_iterator_name(self.statement, depth)),
            origin: axes.map(|depth| corner[depth]),
            step,
            tiles: keys.iter().map(|row| row.iter().map(get_tile_index).collect()).collect(),
            arrows: Vec::new(),
        }
    }

    fn find_arrows(&self, axes: [usize; 2], corner: &[i64], tiles: &[Vec<Option<usize>>]) -> Vec<[usize; 4]> {
        let grid_points = tiles
            .iter()
            .enumerate()
            .flat_map(|(row, tiles)| tiles.iter().positions(Option::is_some).map(move |column| [row, column]));
        let arrows = grid_points.cartesian_product(&self.sources).filter_map(|(sink, (sinks, source))| {
            let point = translate_point(corner, axes, sink.map(|offset| offset as i64));
            let bind = self.bind_instance(&point);
            let get_source_offset =
                |depth: usize| usize::try_from(source[depth].rewrite(&bind).constant() - corner[depth]).ok();
            let from = [get_source_offset(axes[0])?, get_source_offset(axes[1])?];
            let is_inside = from[0] < tiles.len() && from[1] < tiles[0].len();
            (sinks.rewrite(&bind).is_true() && is_inside && from != sink)
                .then_some([from[0], from[1], sink[0], sink[1]])
        });
        arrows.sorted().dedup().collect()
    }

    fn format_caption(&self, axes: [usize; 2], point: &[i64], is_detail: bool) -> String {
        let parameters =
            self.analyses.get_parameter_space().parameters().iter().map(|&id| self.names.format_invariant(id));
        let fixed_iterators = (0..point.len()).filter(|depth| !axes.contains(depth));
        let fixed_iterators =
            fixed_iterators.map(|depth| (self.names.get_iterator_name(self.statement, depth), &point[depth]));
        let values =
            fixed_iterators.chain(parameters.zip(&self.parameters)).map(|(name, value)| format!(", {name} = {value}"));
        format!("{} of {}{}", if is_detail { "A corner" } else { "All" }, self.statement, values.format(""))
    }
}

fn translate_point(point: &[i64], axes: [usize; 2], offsets: [i64; 2]) -> Vec<i64> {
    let mut point = point.to_vec();
    axes.into_iter().zip(offsets).for_each(|(depth, distance)| point[depth] += distance);
    point
}
