//! The reports that `polyloom explain` shows: each nest's outcome and model, in the source's names.

pub mod format;
mod guard;
mod iteration_plot;
mod pseudocode;
mod source_names;

pub use format::Model;
pub use source_names::SourceNames;

use std::hash::{BuildHasher, BuildHasherDefault};
use std::path::Path;
use std::{env, fs, io};

use itertools::Itertools;

use self::format::{Location, Nest, Report};
use crate::analysis::{Analyses, Dependence};
use crate::base::refusal::Result;
use crate::base::{Phase, SourceLocation};
use crate::isl::{self, Dim};
use crate::llvm::Frame;
use crate::plan::Plan;
use crate::scop::Scop;

/// The budget for the dependences, and again for the plots. A report omits the part that exceeds it.
const MAX_ISL_OPERATIONS: u64 = 300_000;

/// The outcomes of one module's nests.
#[derive(Default)]
pub struct Outcomes(Vec<Nest>);

impl Outcomes {
    /// Records the outcome of the nest at `location`. `message` is its remark, which points at `cause`.
    pub fn record_outcome(
        &mut self,
        frames: &[Frame],
        location: &SourceLocation,
        (optimized, cause, message): (bool, SourceLocation, String),
        model: Option<Model>,
    ) {
        let cause = ((&cause.file, cause.line) != (&location.file, location.line)).then(|| Location::from(&cause));
        // The loop may have been inlined from another function.
        let defining_frame =
            frames.iter().find(|frame| frame.line == location.line && frame.file.ends_with(&location.file));
        let Some(defining_frame) = defining_frame.or(frames.last()) else { return };
        let mut nest = Nest {
            location: location.into(),
            function: defining_frame.names[0].clone(),
            optimized,
            message,
            cause,
            model,
        };
        // `location.file` is relative to the compilation directory, and only the frame has the full path.
        for nested in nest.locations_mut().filter(|nested| nested.file == location.file) {
            nested.file = defining_frame.file.to_string_lossy().into();
        }
        self.0.push(nest);
    }

    /// Writes the report to `directory`. The file name is a hash of the contents, so that all compilers of a build can
    /// share the directory.
    pub fn write_report(self, directory: &Path) -> io::Result<()> {
        let text = serde_json::to_string(&Report { directory: env::current_dir()?, nests: self.0 })?;
        let digest = BuildHasherDefault::<fnv::FnvHasher>::default().hash_one(&text);
        fs::create_dir_all(directory)?;
        fs::write(directory.join(format!("{digest:016x}.json")), text)
    }
}

impl From<&SourceLocation> for Location {
    fn from(location: &SourceLocation) -> Self {
        Self { file: location.file.clone(), line: location.line, column: location.column }
    }
}

/// Describes `scop` and its `plan`, which is `None` if the nest was not optimized.
pub fn build_model(scop: &Scop, plan: Option<&Plan>) -> Model {
    let names = SourceNames::new(scop);
    let describe_statement = |id| {
        let (location, text) = (Location::from(&scop.statements[id].location), names.format_statement(id));
        format::Statement { name: format!("{id}"), location, text }
    };
    let analyses = Analyses::new(scop);
    let dependences = isl::with_budget(Phase::Scheduling, MAX_ISL_OPERATIONS, || {
        analyses
            .get_dependences()?
            .into_iter()
            .map(|dependence| describe_dependence(scop, &names, dependence))
            .collect::<Result<Vec<_>>>()
    });
    let plots = isl::with_budget(Phase::Scheduling, MAX_ISL_OPERATIONS, || {
        iteration_plot::build_plots(&analyses, &names, plan)
    });
    let outermost = scop.statements.values().filter_map(|statement| statement.loops.first());
    Model {
        nests: outermost.map(|&id| Location::from(&scop.loops[id].location)).dedup().collect(),
        statements: scop.statements.keys().map(describe_statement).collect(),
        dependences: dependences.unwrap_or_default().into_iter().dedup().collect(),
        guard: plan.map(|plan| guard::describe_checks(scop, &names, plan)).unwrap_or_default(),
        loops_before: pseudocode::format_original(scop, &names),
        loops_after: plan.map(|plan| pseudocode::format_plan(&names, plan)),
        plots: plots.unwrap_or_default(),
    }
}

fn describe_dependence(scop: &Scop, names: &SourceNames, dependence: &Dependence) -> Result<format::Dependence> {
    let Dependence { source, sink, kind, array, .. } = *dependence;
    let shared_depth = scop.shared_depth(source, sink);
    let count_inner_loops = |statement| scop.statements[statement].depth() - shared_depth;
    let relation = dependence.relation.clone().project_out(Dim::In, shared_depth, count_inner_loops(source));
    let distances = relation.project_out(Dim::Out, shared_depth, count_inner_loops(sink)).deltas();
    let format_distance = |depth| {
        let range = match distances.compute_constant_bounds(depth)? {
            (Some(min), Some(max)) if min == max => min.to_string(),
            (Some(min), Some(max)) => format!("{min} to {max}"),
            (Some(min), None) => format!("{min} or more"),
            (None, Some(max)) => format!("{max} or less"),
            (None, None) => "any".into(),
        };
        Ok(format!("{}: {range}", names.get_iterator_name(sink, depth)))
    };
    let distance = (0..shared_depth).map(format_distance).collect::<Result<Vec<_>>>()?.join(", ");
    Ok(format::Dependence {
        source: source.to_string(),
        sink: sink.to_string(),
        kind: kind.to_string(),
        array: array.map_or("errno", |array| names.get_array_name(array)).into(),
        distance: if shared_depth == 0 { "no shared loop".into() } else { distance },
    })
}

#[cfg(test)]
mod tests;
