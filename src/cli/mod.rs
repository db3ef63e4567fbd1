//! The `polyloom` command: runs compilers with the plugin, and shows what it did. It needs no LLVM to start.

mod clang;
mod compare;
mod compiler;
mod explain;
mod job;
mod launch;
mod plugin;
mod response_file;
mod rustc;

use std::ffi::OsString;
use std::io::Write;
use std::process::ExitCode;

use clap::{Parser, Subcommand};
use itertools::Itertools;

use crate::base::options;

const EXAMPLES: &str = "\
Examples:
  polyloom clang-22 -O3 -c kernel.c                Compile with the plugin; also clang++, flang and rustc
  make CC=\"polyloom clang-22\"
  cmake -B build -DCMAKE_C_COMPILER=clang-22 -DCMAKE_C_COMPILER_LAUNCHER=polyloom
  RUSTC_WRAPPER=polyloom cargo build --release
  polyloom explain kernel.c -- -march=native       Say what becomes of each loop nest, and why
  polyloom explain -p build --format html -o loops.html
  polyloom try program.c -- -march=native          Build both ways, compare the output and the times";

/// A polyhedral loop optimizer for clang, flang and rustc: the same bits, sooner
#[derive(Parser)]
#[command(
    name = "polyloom",
    version = concat!(env!("CARGO_PKG_VERSION"), " (LLVM ", env!("POLYLOOM_LLVM_VERSIONS"), ")"),
    override_usage = "polyloom <COMPILER> [ARGUMENTS]...\n       polyloom <COMMAND>",
    after_help = format!("{EXAMPLES}\n\n{}", format_options_help()),
    arg_required_else_help = true
)]
struct Arguments {
    #[command(subcommand)]
    subcommand: Action,
}

#[derive(Subcommand)]
enum Action {
    /// Say, for each loop nest, what was done and what is checked at run time, or why not and what would help
    Explain(explain::Arguments),
    /// Build a program with and without polyloom, run both, and compare their output and their times
    Try(compare::Arguments),
    /// Print the plugin's path, for -fpass-plugin=
    Path {
        /// Fail unless the plugin supports this compiler, such as `clang-22` or `rustc +stable`
        #[arg(value_name = "COMPILER", trailing_var_arg = true)]
        compiler: Vec<OsString>,
    },
    #[command(external_subcommand)]
    Launch(Vec<OsString>),
}

fn format_options_help() -> String {
    let mut lines = options::OPTION_SPECS.iter().map(|spec| format!("  {:15} {}", spec.to_string(), spec.help));
    format!("Options of the optimizer, as in {}='force;tile=64':\n{}", options::OPTIONS_VARIABLE, lines.join("\n"))
}

/// Writes `text` to standard output. A closed pipe, as after `head`, is not an error.
fn print_output(text: &str) -> std::io::Result<()> {
    match std::io::stdout().write_all(text.as_bytes()) {
        Err(error) if error.kind() == std::io::ErrorKind::BrokenPipe => Ok(()),
        result => result,
    }
}

fn run(subcommand: Action) -> anyhow::Result<ExitCode> {
    match subcommand {
        Action::Explain(arguments) => explain::run(&arguments),
        Action::Try(arguments) => compare::run(&arguments),
        Action::Launch(command_line) => launch::run(&command_line),
        Action::Path { compiler } => {
            if !compiler.is_empty() {
                launch::Invocation::parse(&compiler)?.identify_compiler()?.check_llvm_version()?;
            }
            print_output(&format!("{}\n", plugin::Plugin::locate()?.path.display()))?;
            Ok(ExitCode::SUCCESS)
        }
    }
}

pub fn main() -> ExitCode {
    launch::check_parent_process().and_then(|()| run(Arguments::parse().subcommand)).unwrap_or_else(|error| {
        eprintln!("polyloom: error: {error:#}");
        ExitCode::from(2)
    })
}
