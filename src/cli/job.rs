//! The compiler commands that `explain` and `try` construct for a source file.

use std::ffi::{OsStr, OsString};
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, bail, ensure};

use crate::llvm::host::list_llvm_versions;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Language {
    C,
    Cpp,
    Fortran,
    Rust,
}

/// A compiler's command line that names its source, but not its output.
pub struct Job {
    pub source: PathBuf,
    pub language: Language,
    pub directory: PathBuf,
    pub command_line: Vec<OsString>,
}

impl Language {
    pub fn from_path(source: &Path) -> Option<Self> {
        let extension = source.extension()?.to_str()?;
        Some(match extension.to_ascii_lowercase().as_str() {
            "c" if extension == "C" => Self::Cpp,
            "c" | "i" | "ll" | "bc" => Self::C,
            "cc" | "cpp" | "cxx" | "c++" | "ii" => Self::Cpp,
            "f" | "for" | "f77" | "f90" | "f95" | "f03" | "f08" => Self::Fortran,
            "rs" => Self::Rust,
            _ => return None,
        })
    }

    pub fn find_compiler(self) -> OsString {
        let name = match self {
            Self::C => "clang",
            Self::Cpp => "clang++",
            Self::Fortran => "flang",
            Self::Rust => return "rustc".into(),
        };
        let candidates: Vec<_> =
            list_llvm_versions().map(|major| format!("{name}-{major}")).chain([name.into()]).collect();
        candidates.iter().find(|candidate| which::which(candidate).is_ok()).unwrap_or(&candidates[0]).into()
    }
}

impl Job {
    /// Returns a job that compiles `source` at the highest optimization level, unless `flags` override it.
    pub fn from_file(source: &Path, compiler: Option<&OsStr>, flags: &[OsString]) -> Result<Self> {
        let metadata = fs::metadata(source).with_context(|| format!("cannot read {}", source.display()))?;
        ensure!(metadata.is_file(), "{} is not a file", source.display());
        let Some(language) = Language::from_path(source) else {
            bail!(
                "{} does not have the extension of a C, C++, Fortran or Rust file (.c, .cpp, .f90, .rs)",
                source.display()
            );
        };
        let command_line = vec![compiler.map_or_else(|| language.find_compiler(), OsStr::to_owned)];
        let mut job = Self { source: source.into(), language, directory: ".".into(), command_line };
        let path =
            if source.to_string_lossy().starts_with(['-', '@']) { Path::new(".").join(source) } else { source.into() };
        job.command_line.extend([if language == Language::Rust { "-Copt-level=3" } else { "-O3" }.into(), path.into()]);
        job.command_line.extend_from_slice(flags);
        if language == Language::Rust {
            job.add_default_flag("--edition", "--edition=2021");
            // The default crate name is the file stem, which may not be an identifier.
            job.add_default_flag("--crate-name", "--crate-name=program");
        }
        Ok(job)
    }

    /// Adds `flag` unless an argument starts with `prefix`.
    pub fn add_default_flag(&mut self, prefix: &str, flag: impl Into<OsString>) {
        if !self.command_line.iter().any(|argument| argument.to_string_lossy().starts_with(prefix)) {
            self.command_line.push(flag.into());
        }
    }

    /// Returns the command line with all output files in `directory`, and the main one called `name`.
    pub fn redirect_output(&self, directory: &Path, name: &str) -> Vec<OsString> {
        let mut command_line = self.command_line.clone();
        if self.language == Language::Fortran {
            // flang accepts one module directory, which it also searches, so the user's becomes an include directory.
            for argument in &mut command_line {
                let flag = argument.to_str().unwrap_or_default();
                if let Some(module_directory) = flag.strip_prefix("-module-dir").or(flag.strip_prefix("-J")) {
                    *argument = format!("-I{module_directory}").into();
                }
            }
            command_line.extend(["-module-dir".into(), directory.into()]);
        }
        command_line.extend(["-o".into(), directory.join(name).into()]);
        command_line
    }

    /// Runs `command` in the job's directory. Its standard error is shown only if it fails.
    pub fn compile(&self, mut command: Command) -> Result<()> {
        let program = command.get_program().display().to_string();
        let output = command.current_dir(&self.directory).stdin(Stdio::null()).output();
        let output = output.with_context(|| format!("cannot run {program} in {}", self.directory.display()))?;
        let messages = String::from_utf8_lossy(&output.stderr);
        ensure!(output.status.success(), "{program} failed on {}:\n{}", self.source.display(), messages.trim_end());
        Ok(())
    }
}
