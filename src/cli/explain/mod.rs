//! `polyloom explain`: compiles with the plugin's reports turned on, and shows them.

mod database;
mod dot;
mod html;
mod text;

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::sync::Mutex;
use std::{env, fs, thread};

use anyhow::{Context, Result, ensure};
use indicatif::{ProgressBar, ProgressStyle};
use itertools::Itertools;

pub use text::{format_count, format_summary};

use crate::cli::job::{Job, Language};
use crate::cli::launch;
use crate::report::format::{Nest, Report};

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  polyloom explain kernel.c -- -march=native -Iinclude
  polyloom explain -p build --format html -o loops.html
  polyloom explain kernel.c --format dot | dot -Tsvg > dependences.svg
  POLYLOOM_OPTIONS=report=$PWD/reports make CC='polyloom clang-22' && polyloom explain --reports reports")]
pub struct Arguments {
    /// C, C++, Fortran or Rust sources. With -p, the files or directories of the project to select
    #[arg(value_name = "FILE", required_unless_present_any = ["project", "reports"])]
    files: Vec<PathBuf>,
    /// Take the files and their flags from this directory's compile_commands.json
    #[arg(short, long, value_name = "BUILD_DIR")]
    project: Option<PathBuf>,
    /// Show the reports that a build with the option report=DIR wrote
    #[arg(long, value_name = "DIR", conflicts_with_all = ["files", "project", "compiler", "flags"])]
    reports: Option<PathBuf>,
    /// The compiler [default: by the file's extension, or the project's]
    #[arg(long)]
    compiler: Option<OsString>,
    /// The output format
    #[arg(long, value_enum, default_value_t = Format::Text, ignore_case = true)]
    format: Format,
    /// Write to this file, not to standard output
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Flags for the compiler, after the default -O3 or the project's
    #[arg(last = true)]
    flags: Vec<OsString>,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    /// One entry for each nest
    Text,
    /// Everything, for tools
    Json,
    /// Regions, statements and dependences, for Graphviz
    Dot,
    /// One page with the source, the loops before and after, and the iteration spaces
    Html,
}

pub fn run(arguments: &Arguments) -> Result<ExitCode> {
    let (nests, failures) = match &arguments.reports {
        Some(directory) => {
            ensure!(directory.is_dir(), "there is no directory {}", directory.display());
            (read_reports(directory)?, 0)
        }
        None => {
            let jobs = build_jobs(arguments)?;
            let (nests, mut failures) = compile_all(&jobs);
            if failures.len() == jobs.len() {
                return Err(failures.swap_remove(0));
            }
            failures.iter().for_each(|error| eprintln!("polyloom: error: {error:#}"));
            (merge_nests(nests), failures.len())
        }
    };
    let rendered = match arguments.format {
        Format::Text => text::render(&nests),
        Format::Json => format!("{:#}\n", serde_json::to_value(Report { directory: env::current_dir()?, nests })?),
        Format::Dot => dot::render(&nests),
        Format::Html => html::render(&nests)?,
    };
    match &arguments.output {
        Some(file) => fs::write(file, rendered).with_context(|| format!("cannot write {}", file.display()))?,
        None => crate::cli::print_output(&rendered)?,
    }
    Ok(if failures == 0 { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

fn build_jobs(arguments: &Arguments) -> Result<Vec<Job>> {
    let (compiler, flags) = (arguments.compiler.as_deref(), &arguments.flags);
    match &arguments.project {
        Some(directory) => database::read_jobs(directory, &arguments.files, compiler, flags),
        None => arguments.files.iter().map(|file| Job::from_file(file, compiler, flags)).collect(),
    }
}

/// Runs `jobs` with one worker thread for each processor. A job that fails does not stop the others.
fn compile_all(jobs: &[Job]) -> (Vec<Nest>, Vec<anyhow::Error>) {
    let style = ProgressStyle::with_template("{bar:30} {pos}/{len} {wide_msg}").expect("a valid template");
    let progress =
        if jobs.len() > 1 { ProgressBar::new(jobs.len() as u64).with_style(style) } else { ProgressBar::hidden() };
    let queue = Mutex::new(jobs.iter().enumerate());
    let run_worker = || {
        let dequeued = std::iter::from_fn(|| queue.lock().ok()?.next());
        let compile_one = |(index, job): (usize, &Job)| {
            progress.set_message(job.source.display().to_string());
            let result = compile_job(job);
            progress.inc(1);
            (index, result)
        };
        dequeued.map(compile_one).collect_vec()
    };
    let results: BTreeMap<_, _> = thread::scope(|scope| {
        let workers = (0..thread::available_parallelism().map_or(1, usize::from)).map(|_| scope.spawn(run_worker));
        workers.collect_vec().into_iter().flat_map(|worker| worker.join().expect("workers do not panic")).collect()
    });
    progress.finish_and_clear();
    results.into_values().flatten_ok().partition_result()
}

/// Compiles `job` to bitcode and returns its nests. Debug information is enabled for the source's names.
fn compile_job(job: &Job) -> Result<Vec<Nest>> {
    let directory = tempfile::tempdir()?;
    let mut command_line = job.redirect_output(directory.path(), "output");
    command_line.push("-g".into());
    if job.language == Language::Rust {
        let is_program = String::from_utf8_lossy(&fs::read(job.directory.join(&job.source))?).contains("fn main(");
        let has_type = command_line.iter().any(|argument| argument.to_string_lossy().starts_with("--crate-type"));
        // In a library, rustc would otherwise defer small functions to the crates that use them.
        let library = ["--crate-type=lib", "-Zcross-crate-inline-threshold=never"];
        command_line
            .extend(library.into_iter().filter(|_| !is_program && !has_type).chain(["--emit=llvm-bc"]).map(Into::into));
    } else {
        command_line.extend(["-c", "-emit-llvm", "-w"].map(Into::into));
    }
    let reports = directory.path().join("reports");
    job.compile(launch::build_reporting_command(&command_line, &reports)?)?;
    let advice = "polyloom works at -O2 and -O3, not at -O0, -Os or -Oz; use a release build, or add `-- -O3`";
    ensure!(reports.is_dir(), "{} was not analyzed: {advice}", job.source.display());
    read_reports(&reports)
}

/// Returns the nests of all reports in `directory`, with file names relative to the current directory.
pub fn read_reports(directory: &Path) -> Result<Vec<Nest>> {
    let current_directory = env::current_dir()?;
    let mut nests = Vec::new();
    for entry in fs::read_dir(directory).into_iter().flatten() {
        let file = entry?.path();
        if file.extension().is_none_or(|extension| extension != "json") {
            continue;
        }
        let report = serde_json::from_slice(&fs::read(&file)?);
        let mut report: Report = report.with_context(|| format!("{} is not a polyloom report", file.display()))?;
        for location in
            report.nests.iter_mut().flat_map(Nest::locations_mut).filter(|location| !location.file.is_empty())
        {
            let path = report.directory.join(&location.file);
            let path = fs::canonicalize(&path).unwrap_or(path);
            location.file = path.strip_prefix(&current_directory).unwrap_or(&path).to_string_lossy().into_owned();
        }
        nests.append(&mut report.nests);
    }
    Ok(merge_nests(nests))
}

/// Sorts `nests` in source order, and merges the copies from inlining or headers that have the same outcome.
fn merge_nests(mut nests: Vec<Nest>) -> Vec<Nest> {
    let get_key = |nest: &Nest| {
        let function = (nest.location.line == 0).then(|| nest.function.clone());
        (nest.location.clone(), function, !nest.optimized, nest.message.clone())
    };
    nests.sort();
    nests.sort_by_cached_key(get_key);
    nests.dedup_by_key(|nest| get_key(nest));
    // The compiler also clones a loop without its inner loops, for the case that those have no iterations.
    let has_details = |nest: &Nest| nest.model.is_some() || nest.cause.is_some();
    let explained: BTreeSet<_> =
        nests.iter().filter(|nest| has_details(nest)).map(|nest| nest.location.clone()).collect();
    nests.retain(|nest| has_details(nest) || nest.location.line == 0 || !explained.contains(&nest.location));
    // The inner loops of a nest often fail for the same reason as the nest.
    let get_reason = |nest: &Nest| {
        let cause = nest.cause.as_ref().unwrap_or(&nest.location);
        (!nest.optimized && cause.line != 0).then(|| (cause.file.clone(), cause.line, nest.message.clone()))
    };
    nests.dedup_by(|inner, outer| outer.cause.is_some() && get_reason(inner) == get_reason(outer));
    nests
}

/// Returns the lines of each file that `nests` refer to. An unreadable file has no lines.
fn read_sources(nests: &[Nest]) -> BTreeMap<&str, Vec<String>> {
    let files =
        nests.iter().flat_map(|nest| nest.cause.iter().chain([&nest.location])).map(|location| location.file.as_str());
    let read_lines = |file: &str| {
        let bytes = Path::new(file).is_file().then(|| fs::read(file).ok()).flatten().unwrap_or_default();
        String::from_utf8_lossy(&bytes).trim_start_matches('\u{feff}').lines().map(String::from).collect()
    };
    files.unique().map(|file| (file, read_lines(file))).collect()
}
