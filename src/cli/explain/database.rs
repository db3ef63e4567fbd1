//! Reads `compile_commands.json`.

use std::ffi::{OsStr, OsString};
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use serde::Deserialize;

use crate::cli::compiler::{self, CACHES};
use crate::cli::job::{Job, Language};

#[derive(Deserialize)]
struct Entry {
    directory: PathBuf,
    file: PathBuf,
    arguments: Option<Vec<String>>,
    command: Option<String>,
}

/// Flags that write files into the build directory: those without a value, and those with one.
const OUTPUT_SWITCHES: [&str; 7] = ["-c", "-MD", "-MMD", "-MP", "-MG", "-save-temps", "--"];
const OUTPUT_OPTIONS: [&str; 6] = ["-o", "-MF", "-MT", "-MQ", "-MJ", "--serialize-diagnostics"];

/// Returns a job for each source of `project` below one of `selected_paths`, or for all if that is empty.
pub fn read_jobs(
    project: &Path,
    selected_paths: &[PathBuf],
    compiler: Option<&OsStr>,
    flags: &[OsString],
) -> Result<Vec<Job>> {
    let file = if project.is_file() { project.into() } else { project.join("compile_commands.json") };
    let text = fs::read_to_string(&file).with_context(|| {
        format!("cannot read {} (CMake writes it with -DCMAKE_EXPORT_COMPILE_COMMANDS=ON)", file.display())
    })?;
    let entries: Vec<Entry> = serde_json::from_str(text.trim_start_matches('\u{feff}'))
        .with_context(|| format!("{} is not a compilation database", file.display()))?;
    let resolve = |path: &PathBuf| fs::canonicalize(path).with_context(|| format!("cannot read {}", path.display()));
    let selected_paths = selected_paths.iter().map(resolve).collect::<Result<Vec<_>>>()?;
    let mut jobs = Vec::new();
    for entry in entries {
        let directory = file.with_file_name("").join(".").join(&entry.directory);
        let source = resolve(&directory.join(&entry.file));
        let is_selected = selected_paths.is_empty()
            || source.is_ok_and(|source| selected_paths.iter().any(|path| source.starts_with(path)));
        let Some(language) = Language::from_path(&entry.file).filter(|_| is_selected) else { continue };
        let command_line = entry.arguments.or_else(|| shlex::split(&entry.command?));
        let mut command_line = remove_launchers_and_outputs(command_line.unwrap_or_default());
        ensure!(!command_line.is_empty(), "{} has no valid command for {}", file.display(), entry.file.display());
        if let Some(compiler) = compiler {
            command_line[0] = compiler.to_owned();
        }
        command_line.extend_from_slice(flags);
        jobs.push(Job { source: entry.file, language, directory, command_line });
    }
    ensure!(!jobs.is_empty(), "{} lists no such C, C++, Fortran or Rust file", file.display());
    Ok(jobs)
}

/// Returns `command_line` without leading launchers and without the flags that name output files.
fn remove_launchers_and_outputs(command_line: Vec<String>) -> Vec<OsString> {
    let is_launcher = |argument: &String| {
        CACHES.iter().chain(&["polyloom"]).any(|name| *name == compiler::get_file_name(argument.as_ref()))
    };
    let (mut command_line, mut kept) = (command_line.into_iter().skip_while(is_launcher), Vec::new());
    while let Some(argument) = command_line.next() {
        if OUTPUT_OPTIONS.contains(&argument.as_str()) {
            command_line.next();
        } else if !OUTPUT_SWITCHES.contains(&argument.as_str())
            && !["-MF", "-MJ", "-MT", "-MQ", "-Wp,-M"].iter().any(|prefix| argument.starts_with(prefix))
        {
            kept.push(argument.into());
        }
    }
    kept
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn launchers_and_output_flags_are_removed() {
        let line = "/bin/polyloom ccache clang-22 -DN=3 -MD -MT a.o -MF a.d -MJa.json -Wp,-MMD,b.d -o a.o -c -- a.c";
        assert_eq!(remove_launchers_and_outputs(shlex::split(line).unwrap()), ["clang-22", "-DN=3", "a.c"]);
    }
}
