//! Runs the pipeline on each function of a module, from lifting to remarks.

mod remarks;

use std::path::PathBuf;

use itertools::Itertools;

use crate::analysis::Analyses;
use crate::base::panic::catch_panic;
use crate::base::platform::Extension;
use crate::base::refusal::Result;
use crate::base::{Options, Refusal, SourceLocation, Target};
use crate::canonicalize::Rewriter;
use crate::emit::{self, OutlinedKernel, Version};
use crate::jscop::{Exchange, Imported};
use crate::lift::{self, Candidate};
use crate::llvm::RegionInterface;
use crate::llvm::host::{Function, Module, trace_phase};
use crate::plan::Plan;
use crate::report::Outcomes;
use crate::scop::Scop;
use crate::verify::{CheckLevel, PlanError, Verified};
use crate::{canonicalize, codegen, isl, schedule, transform, verify};

/// Optimizes the loop nests of `module`, and returns true if it changed.
pub fn optimize_module(module: Module, options: &Options) -> bool {
    let threads = options.threads && module.has_openmp();
    if options.threads && !threads {
        module.emit_warning(
            "the option 'threads' needs the OpenMP runtime, so loops stay serial; compile and link with -fopenmp",
        );
    }
    // A link-time run continues the count of the compile-time run.
    let max_nests =
        options.limit.map_or(usize::MAX, |limit| limit.saturating_sub(emit::count_transformed_nests(module)));
    let options = &Options { threads, ..options.clone() };
    let mut driver = Driver { options, remaining_nests: max_nests, exchange: None, outcomes: Outcomes::default() };
    list_candidate_functions(module).for_each(|function| driver.optimize_function(function));
    if let Some(directory) = &options.report
        && let Err(error) = driver.outcomes.write_report(directory)
    {
        module.emit_error(&format!("cannot write a report to {}: {error}", directory.display()));
    }
    driver.remaining_nests < max_nests
}

/// Prints the scop of each nest, or the reason why it cannot be lifted.
pub fn print_scops(module: Module, options: &Options) {
    let options = &Options { force: true, ..options.clone() };
    for function in list_candidate_functions(module) {
        let view = function.get_view();
        for Candidate { location, outcome, .. } in run_lifting(function, || lift::lift_function(&view, options)) {
            match outcome {
                Ok((scop, _)) => eprintln!("{}", isl::with_session(|| Analyses::new(&scop).to_string())),
                Err(refusal) => eprintln!("no scop in {} at line {}: {refusal}", function.name(), location.line),
            }
        }
    }
}

fn list_candidate_functions(module: Module) -> impl Iterator<Item = Function> {
    module
        .list_functions()
        .into_iter()
        .filter(|&function| function.is_optimized_for_speed() && !emit::is_generated(function))
}

struct Driver<'a> {
    options: &'a Options,
    /// The number of nests that the option `limit` still allows to be transformed.
    remaining_nests: usize,
    /// The current function's JSCoP files.
    exchange: Option<Exchange>,
    outcomes: Outcomes,
}

/// The generated code for one region, and the data for its remark and report.
struct Optimized {
    outlined: OutlinedKernel,
    /// The variant that `plan` schedules.
    scop: Scop,
    /// The plan of the widest version.
    plan: Plan,
    extensions: Vec<Extension>,
    imported: Option<PathBuf>,
}

/// The variant and the verified plan from which the kernel of one version was generated.
struct Derivation<'v> {
    variant: &'v Rewriter,
    verified: Verified<'v>,
}

impl Driver<'_> {
    fn optimize_function(&mut self, function: Function) {
        // A link-time run finds different regions, and must not overwrite the files of the compile-time run.
        self.exchange =
            Exchange::new(&function.name(), self.options).filter(|_| function.add_marker("polyloom-exchanged"));
        let kernels = self.generate_kernels(function);
        match self.exchange.take().map(Exchange::finish).transpose() {
            Ok(warnings) => warnings.iter().flatten().for_each(|warning| function.module().emit_warning(warning)),
            Err(error) => function.module().emit_error(&error.to_string()),
        }
        let changed = !kernels.is_empty();
        if changed {
            trace_phase("splice", &function.name(), || emit::splice(function, kernels));
        }
        function.invalidate(changed);
    }

    /// Generates code for each profitable nest, and emits a remark for every nest. `function` does not change.
    fn generate_kernels(&mut self, function: Function) -> Vec<OutlinedKernel> {
        let (view, options) = (function.get_view(), self.options);
        let mut pending = run_lifting(function, || lift::lift_function(&view, options));
        pending.reverse();
        let mut kernels = Vec::new();
        while let Some(Candidate { location, outcome, parts }) = pending.pop() {
            let scop = outcome.as_ref().ok().map(|(scop, _)| scop);
            let (nest_count, lifted) =
                (scop.map_or(0, count_outermost_loops), options.report.as_ref().and(scop).cloned());
            let may_skip_nests = scop.is_some_and(has_conditional_nest);
            let region = parts.loops().iter().join("-");
            let outcome = outcome.and_then(|(scop, interface)| {
                catch_panic(|| {
                    isl::with_session(|| self.optimize_region(function, (&location, &region), scop, interface))
                })
            });
            // Consecutive nests may be profitable separately, and the inner nests of a refused nest may be supported.
            let should_retry_parts = match &outcome {
                Ok(_) | Err(Refusal::Bug(_)) => false,
                Err(Refusal::Unprofitable(_)) => nest_count > 1 || may_skip_nests,
                Err(_) => nest_count > 0 && self.remaining_nests > 0 && list_targets(function, options).is_ok(),
            };
            let part_candidates = if should_retry_parts {
                run_lifting(function, || lift::lift_parts(&view, options, &parts))
            } else {
                Vec::new()
            };
            // The reason why a single nest is unsupported is reported even if its inner nests are retried.
            let parts_replace_remark = nest_count > 1 || matches!(outcome, Err(Refusal::Unprofitable(_)));
            if part_candidates.is_empty() || !parts_replace_remark {
                let remark = remarks::emit_remark(function, &location, &outcome);
                if options.report.is_some() {
                    self.outcomes.record_outcome(
                        &view.list_loop_frames(parts.loops()[0]),
                        &location,
                        remark,
                        remarks::build_report_model(&outcome, lifted.as_ref()),
                    );
                }
            }
            pending.extend(part_candidates.into_iter().rev());
            kernels.extend(outcome.ok().map(|optimized| optimized.outlined));
        }
        kernels
    }

    fn optimize_region(
        &mut self,
        function: Function,
        (location, region): (&SourceLocation, &str),
        scop: Scop,
        interface: RegionInterface,
    ) -> Result<Optimized> {
        let (options, name) = (self.options, &function.name());
        let targets = list_targets(function, options)?;
        if self.remaining_nests == 0 {
            return Err(Refusal::unsupported("the option 'limit' allows no more nests", location));
        }
        targets.iter().try_for_each(|(_, target)| schedule::check_limits(&scop, target))?;
        let lifted = options.validate.then(|| scop.clone());
        let canonical = trace_phase("canonicalize", name, || canonicalize::canonicalize(scop))?;
        let variants = trace_phase("transform", name, || transform::transform(canonical, &targets[0].1))?;
        let imported = exchange_jscop(self.exchange.as_mut(), function, variants.get_full(), region)?;
        let build_version = |extension, target: Target| {
            let options = &Options { threads: options.threads && target.is_hosted, ..options.clone() };
            let (variant, scop, plan) = match &imported {
                Some(imported) => (variants.get_full(), &imported.scop, imported.plan.clone()),
                None => {
                    let scheduled = trace_phase("schedule", name, || schedule::schedule(&variants, &target, options))?;
                    (scheduled.variant, &***scheduled.variant, scheduled.plan)
                }
            };
            let verified =
                trace_phase("verify", name, || verify::verify(scop, plan)).map_err(PlanError::into_refusal)?;
            let kernel = trace_phase("lower", name, || codegen::lower(&verified, &target))?.split_vectors();
            if let Some(lifted) = &lifted {
                trace_phase("validate", name, || validate_version(lifted, &verified, &target))?;
            }
            Ok((Version { extension, target, kernel }, Derivation { variant, verified }))
        };
        let (versions, derivations) = build_versions(targets, build_version)?;
        let check_level = if options.validate { CheckLevel::Complete } else { CheckLevel::Quick };
        // Only the rewrites that new code depends on are checked, and each variant once.
        for derivation in derivations.iter().unique_by(|derivation| std::ptr::from_ref(derivation.variant)) {
            trace_phase("check rewrites", name, || {
                verify::check_history(derivation.variant.history(), derivation.variant, check_level)
            })?;
        }
        let widest = &derivations.last().ok_or_else(|| Refusal::bug("no target"))?.verified;
        let (scop, plan) = (widest.scop().clone(), widest.plan().clone());
        let outlined = trace_phase("emit", name, || emit::emit(function, interface, location, &versions, options))?;
        self.remaining_nests -= 1;
        let extensions = versions.iter().filter_map(|version| version.extension).collect();
        Ok(Optimized { outlined, scop, plan, extensions, imported: imported.map(|imported| imported.file) })
    }
}

/// Compares `lifted` with the kernel for `verified`, lowered without the size test, which small inputs would fail.
fn validate_version(lifted: &Scop, verified: &Verified, target: &Target) -> Result<()> {
    let kernel = codegen::lower(&verified.without_size_test(), target)?.split_vectors();
    let run_count = verify::validate_kernel(lifted, verified.scop(), &kernel)?;
    tracing::info!("validated the kernel on {run_count} inputs");
    Ok(())
}

fn list_targets(function: Function, options: &Options) -> Result<Vec<(Option<Extension>, Target)>> {
    function.get_platform()?.list_versions(options)
}

/// Builds a version for each of `targets`. Only the first must succeed: a processor whose version is missing runs the
/// next narrower one.
fn build_versions<'v>(
    targets: Vec<(Option<Extension>, Target)>,
    build_version: impl Fn(Option<Extension>, Target) -> Result<(Version, Derivation<'v>)>,
) -> Result<(Vec<Version>, Vec<Derivation<'v>>)> {
    let (mut versions, mut derivations) = (Vec::new(), Vec::new());
    for (extension, target) in targets {
        match build_version(extension, target) {
            Ok((version, derivation)) => {
                versions.push(version);
                derivations.push(derivation);
            }
            Err(refusal) if versions.is_empty() || matches!(refusal, Refusal::Bug(_)) => return Err(refusal),
            Err(refusal) => tracing::debug!(?extension, %refusal),
        }
    }
    Ok((versions, derivations))
}

/// Exports `scop`, and imports its JSCoP file if there is one. An invalid file fails the compilation.
fn exchange_jscop(
    files: Option<&mut Exchange>,
    function: Function,
    scop: &Scop,
    region: &str,
) -> Result<Option<Imported>> {
    let Some(files) = files else { return Ok(None) };
    let imported =
        files.exchange_region(scop, region).inspect_err(|error| function.module().emit_error(&error.to_string()));
    let imported = imported.map_err(|_| Refusal::Unprofitable("its JSCoP file has an error".into()))?;
    imported.iter().flat_map(|imported| &imported.warning).for_each(|warning| function.module().emit_warning(warning));
    Ok(imported)
}

/// Runs `search` as the lifting phase. If it panics, emits a remark and returns no candidates.
fn run_lifting(function: Function, search: impl FnOnce() -> Vec<Candidate>) -> Vec<Candidate> {
    let candidates = catch_panic(|| Ok(trace_phase("lift", &function.name(), search)));
    candidates.unwrap_or_else(|bug| {
        remarks::emit_remark(function, &SourceLocation::default(), &Err(bug));
        Vec::new()
    })
}

fn count_outermost_loops(scop: &Scop) -> usize {
    scop.statements.values().filter_map(|statement| statement.loops.first()).unique().count()
}

/// Returns true if a data-dependent branch may guard a whole inner nest, which would need no predicates if lifted
/// separately.
fn has_conditional_nest(scop: &Scop) -> bool {
    scop.statements
        .values()
        .any(|statement| statement.depth() > 2 && statement.accesses().any(|access| access.predicate.is_some()))
}
