//! `polyloom try`: builds a program both ways, runs both, and compares their output and their times.

use std::ffi::OsString;
use std::fs::File;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode, Output, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use itertools::Itertools;

use crate::cli::explain;
use crate::cli::job::{Job, Language};
use crate::cli::launch;

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  polyloom try program.c -- -march=native
  polyloom try solver.f90 --args '2000 100' --ignore Elapsed

Exits with 0 if the output is the same, 1 if it differs, and 2 if the program cannot be built or run.")]
pub struct Arguments {
    /// A whole program in C, C++, Fortran or Rust
    file: PathBuf,
    /// The compiler [default: by the file's extension]
    #[arg(long)]
    compiler: Option<OsString>,
    /// The program's arguments, quoted as for a shell
    #[arg(long, allow_hyphen_values = true, default_value = "", hide_default_value = true)]
    args: String,
    /// A file for the program's standard input
    #[arg(long, value_name = "FILE")]
    input: Option<PathBuf>,
    /// Do not compare lines that contain this text. Words that vary between plain runs, such as times, are always ignored
    #[arg(long, value_name = "TEXT", value_parser = clap::builder::NonEmptyStringValueParser::new())]
    ignore: Vec<String>,
    /// How often to run each build; its shortest time counts
    #[arg(long, default_value_t = 3, value_parser = clap::value_parser!(u32).range(1..))]
    runs: u32,
    /// Flags for the compiler, after the default -O3
    #[arg(last = true)]
    flags: Vec<OsString>,
}

struct Run {
    output: Output,
    time: Duration,
}

/// The result of comparing one output stream of the optimized program with that of the plain program.
#[derive(Debug, PartialEq, Eq)]
enum StreamComparison {
    /// Equal except for `varying_word_count` words, which also differ between plain runs.
    Same {
        varying_word_count: usize,
    },
    Differs {
        line: usize,
        plain: String,
        optimized: String,
    },
}

pub fn run(arguments: &Arguments) -> Result<ExitCode> {
    let directory = tempfile::tempdir()?;
    let mut job = Job::from_file(&arguments.file, arguments.compiler.as_deref(), &arguments.flags)?;
    if job.language == Language::C {
        job.command_line.push("-lm".into());
    }
    let reports = directory.path().join("reports");
    job.compile(launch::build_reporting_command(&job.redirect_output(directory.path(), "optimized"), &reports)?)?;
    job.compile(launch::build_command(&job.redirect_output(directory.path(), "plain")))?;
    crate::cli::print_output(&explain::format_summary(&explain::read_reports(&reports)?))?;

    let (mut plain, mut optimized) = (Vec::new(), Vec::new());
    // The runs alternate, so that other load on the machine affects both builds equally.
    for _ in 0..arguments.runs {
        plain.push(run_program(&directory.path().join("plain"), arguments)?);
        let Output { status, stderr, .. } = &plain[0].output;
        let messages = String::from_utf8_lossy(stderr);
        ensure!(status.success(), "the program fails even without polyloom ({status})\n{}", messages.trim_end());
        optimized.push(run_program(&directory.path().join("optimized"), arguments)?);
    }
    let [plain_time, optimized_time] =
        [&plain, &optimized].map(|runs| runs.iter().map(|run| run.time).min().unwrap_or_default());
    let (plain_time, optimized_time) = (plain_time.as_secs_f64(), optimized_time.as_secs_f64());
    let (is_same, outcome) = compare_runs(&plain, &optimized, &arguments.ignore);
    let ratio = plain_time / optimized_time;
    crate::cli::print_output(&format!(
        "plain     {plain_time:.4} s\npolyloom  {optimized_time:.4} s, {ratio:.2}x as fast\n{outcome}\n"
    ))?;
    Ok(if is_same { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

fn run_program(program: &Path, arguments: &Arguments) -> Result<Run> {
    let input = match &arguments.input {
        Some(file) => File::open(file).with_context(|| format!("cannot read {}", file.display()))?.into(),
        None => Stdio::null(),
    };
    let mut command = Command::new(program);
    command.arg0(arguments.file.with_extension("")).stdin(input);
    command.args(shlex::split(&arguments.args).context("a quote in --args is not closed")?);
    let start = Instant::now();
    let output = command.output().context("cannot run the program")?;
    Ok(Run { output, time: start.elapsed() })
}

/// Returns whether all runs have the same output, and a message that describes the result.
fn compare_runs(plain: &[Run], optimized: &[Run], ignore: &[String]) -> (bool, String) {
    if let Some(run) = optimized.iter().find(|run| !run.output.status.success()) {
        return (false, format!("DIFFERENT: with polyloom the program fails ({})", run.output.status));
    }
    let mut ignored_word_count = 0;
    for (stream, is_error) in [("standard output", false), ("standard error", true)] {
        let [plain, optimized] = [plain, optimized].map(|runs| {
            runs.iter().map(|run| if is_error { &*run.output.stderr } else { &*run.output.stdout }).collect_vec()
        });
        match compare_streams(&plain, &optimized, ignore) {
            StreamComparison::Same { varying_word_count } => ignored_word_count += varying_word_count,
            StreamComparison::Differs { line, plain, optimized } => {
                let lines = format!("  plain:    {plain}\n  polyloom: {optimized}");
                let advice = "If that line holds a time, leave it out with --ignore.";
                return (false, format!("DIFFERENT {stream}, at line {line}:\n{lines}\n{advice}"));
            }
        }
    }
    let outcome = match ignored_word_count {
        0 if plain[0].output.stdout.is_empty() && plain[0].output.stderr.is_empty() => {
            "no output to compare: the program prints nothing".into()
        }
        0 => "same output".into(),
        _ => format!(
            "same output, but for {} in which plain runs differ too",
            explain::format_count(ignored_word_count, "word")
        ),
    };
    (true, outcome)
}

fn compare_streams(plain: &[&[u8]], optimized: &[&[u8]], ignore: &[String]) -> StreamComparison {
    let split_lines = |text| <[u8]>::split(text, |&byte| byte == b'\n').collect_vec();
    let split_words = |line| <[u8]>::split(line, u8::is_ascii_whitespace).filter(|word| !word.is_empty()).collect_vec();
    let format_line =
        |line: Option<&&[u8]>| line.map_or("(no line)".into(), |line| String::from_utf8_lossy(line).into_owned());
    let [plain, optimized] = [plain, optimized].map(|runs| runs.iter().copied().map(split_lines).collect_vec());
    let mut varying_word_count = 0;
    for line_index in 0..plain.iter().chain(&optimized).map(Vec::len).max().unwrap_or(0) {
        let expected = plain[0].get(line_index);
        let mut differing_lines =
            optimized.iter().map(|run| run.get(line_index)).filter(|line| *line != expected).peekable();
        let is_ignored = |line| ignore.iter().any(|text| format_line(line).contains(text));
        if differing_lines.peek().is_none() || is_ignored(expected) {
            continue;
        }
        let plain_words =
            plain.iter().map(|run| split_words(run.get(line_index).copied().unwrap_or_default())).collect_vec();
        let is_varying = |word: usize| !plain_words.iter().map(|run_words| run_words.get(word)).all_equal();
        let varying_count = (0..plain_words[0].len()).filter(|&word| is_varying(word)).count();
        let matches_plain = |line: Vec<&[u8]>| {
            line.len() == plain_words[0].len()
                && (0..line.len()).all(|word| is_varying(word) || line[word] == plain_words[0][word])
        };
        if let Some(line) = differing_lines
            .find(|line| varying_count == 0 || !line.is_some_and(|line| matches_plain(split_words(line))))
        {
            return StreamComparison::Differs {
                line: line_index + 1,
                plain: format_line(expected),
                optimized: format_line(line),
            };
        }
        varying_word_count += varying_count;
    }
    StreamComparison::Same { varying_word_count }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn compare_texts(plain: &[&str], optimized: &[&str], ignore: &[String]) -> StreamComparison {
        let [plain, optimized] = [plain, optimized].map(|runs| runs.iter().map(|run| run.as_bytes()).collect_vec());
        compare_streams(&plain, &optimized, ignore)
    }

    fn build_difference(line: usize, plain: &str, optimized: &str) -> StreamComparison {
        StreamComparison::Differs { line, plain: plain.into(), optimized: optimized.into() }
    }

    #[test]
    fn only_the_varying_words_of_a_line_are_ignored() {
        let plain = ["n 3\nsum 7 in 1.2 s\n", "n 3\nsum 7 in 1.3 s\n"];
        assert_eq!(
            compare_texts(&plain, &["n 3\nsum 7 in  0.1 s\n"], &[]),
            StreamComparison::Same { varying_word_count: 1 }
        );
        assert_eq!(
            compare_texts(&plain, &["n 3\nsum 8 in 0.1 s\n"], &[]),
            build_difference(2, "sum 7 in 1.2 s", "sum 8 in 0.1 s")
        );
    }

    #[test]
    fn any_optimized_run_that_differs_is_found() {
        assert_eq!(compare_texts(&["a", "a"], &["a", "b"], &[]), build_difference(1, "a", "b"));
        assert_eq!(compare_texts(&["a"], &["a\nb"], &[]), build_difference(2, "(no line)", "b"));
        assert_eq!(compare_texts(&["a b"], &["a  b"], &[]), build_difference(1, "a b", "a  b"));
    }

    #[test]
    fn lines_with_the_ignore_text_are_skipped() {
        assert_eq!(
            compare_texts(&["took 2 s"], &["took 0 s"], &["took".into()]),
            StreamComparison::Same { varying_word_count: 0 }
        );
    }
}
