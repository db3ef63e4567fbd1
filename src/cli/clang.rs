//! The arguments that load the plugin into clang, clang-cl and flang, and into the linker that they run.

use std::ffi::OsString;
use std::process::{Command, Stdio};

use super::compiler::{self, Family};
use super::launch::{Invocation, PluginConfig, prefix_path};

/// Selects the syntax of the command line.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Mode {
    ClangDriver,
    FlangDriver,
    /// clang-cl, which takes frontend flags only after `-Xclang`.
    MsvcDriver,
    /// `-cc1` or `-fc1`, which must be the first argument.
    Frontend,
    /// Another integrated tool, such as the assembler `-cc1as`, which runs no passes.
    OtherTool,
}

fn detect_mode(invocation: &Invocation, family: Family) -> Mode {
    // clang takes its default mode from its name, which may have a target prefix and a version suffix.
    let is_named_cl = compiler::get_file_name(invocation.program).split(['-', '.']).any(|part| part == "cl");
    let driver_mode = invocation.flags.iter().rev().find_map(|flag| flag.strip_prefix("--driver-mode="));
    match (invocation.flags.first().map_or("", String::as_str), driver_mode) {
        ("-cc1" | "-fc1", _) => Mode::Frontend,
        (first, _) if first.starts_with("-cc1") => Mode::OtherTool,
        (_, Some("cl" | "dxc")) => Mode::MsvcDriver,
        (_, None) if is_named_cl => Mode::MsvcDriver,
        _ if family == Family::Flang || driver_mode == Some("flang") => Mode::FlangDriver,
        _ => Mode::ClangDriver,
    }
}

/// Adds the arguments of `invocation` to `command`. The plugin's come as early as they can, so that the user's
/// override them and `--` keeps its meaning.
pub(super) fn add_arguments(command: &mut Command, invocation: &Invocation, family: Family, config: &PluginConfig) {
    let mode = detect_mode(invocation, family);
    let mut flags = vec![prefix_path("-fpass-plugin=", &config.plugin.path)];
    if config.options.needs_lines() {
        // Requesting remarks, even of no pass, makes the compiler track lines without emitting debug information.
        flags.push("-Rpass-analysis=polyloom-lines".into());
    }
    match mode {
        Mode::OtherTool => flags.clear(),
        Mode::Frontend => {}
        Mode::MsvcDriver => {
            flags.extend(["-plugin-arg-polyloom".into(), config.cache_key.clone().into()]);
            flags = flags.into_iter().flat_map(|flag| ["-Xclang".into(), flag]).collect();
        }
        Mode::ClangDriver | Mode::FlangDriver => {
            let linker_flag = prefix_path("--load-pass-plugin=", &config.plugin.path);
            if may_link_bitcode(&invocation.flags) && probe_linker(invocation, &linker_flag) == Some(true) {
                flags.extend(["-Xlinker".into(), linker_flag]);
            }
        }
    }
    if mode == Mode::ClangDriver {
        // No frontend plugin has that name, so only a compiler cache reads the argument.
        flags.push(format!("-fplugin-arg-polyloom-{}", config.cache_key).into());
    }
    if matches!(mode, Mode::ClangDriver | Mode::MsvcDriver) {
        flags.insert(0, "--start-no-unused-arguments".into());
        flags.push("--end-no-unused-arguments".into());
    }
    let (leading, trailing) = invocation.arguments.split_at(usize::from(mode == Mode::Frontend));
    command.args(leading).args(flags).args(trailing);
}

/// Returns false for the commands that need no `probe_linker`, and for those with a response file that is a pipe,
/// which the probe would consume.
fn may_link_bitcode(flags: &[String]) -> bool {
    let lto_flag = flags.iter().rfind(|flag| flag.starts_with("-flto") || *flag == "-fno-lto");
    lto_flag.is_some_and(|flag| flag.starts_with("-flto"))
        && !flags
            .iter()
            .any(|flag| ["-c", "-S", "-E", "-fsyntax-only"].contains(&flag.as_str()) || flag.starts_with('@'))
}

/// Returns whether the linker that the driver will run is an lld of a supported LLVM that accepts `linker_flag`. Its
/// WebAssembly, MinGW and COFF ports do not. Without the flag, loops are still optimized when each file is compiled.
fn probe_linker(invocation: &Invocation, linker_flag: &OsString) -> Option<bool> {
    let jobs =
        Command::new(invocation.program).arg("-###").args(invocation.arguments).stdin(Stdio::null()).output().ok()?;
    let jobs = String::from_utf8_lossy(&jobs.stderr);
    let link_job = shlex::split(jobs.lines().rfind(|line| line.starts_with(" \""))?)?;
    // The emulation selects the port of `ld.lld`.
    let emulation = link_job.array_windows().find(|[flag, _]| flag == "-m").into_iter().flatten();
    let mut linker = Command::new(link_job.first()?);
    let output = linker.args(emulation).arg(linker_flag).arg("--version").stdin(Stdio::null()).output().ok()?;
    let (_, version) = str::from_utf8(&output.stdout).ok()?.split_once("LLD ")?;
    Some(output.status.success() && output.stderr.is_empty() && compiler::is_version_supported(version))
}

/// Returns `tile=8` for `-polyloom-tile=8` and for `-mllvm=-polyloom-tile=8`.
pub(super) fn parse_plugin_option(flag: &str) -> Option<&str> {
    flag.strip_prefix("-mllvm=").unwrap_or(flag).strip_prefix('-')?.trim_start_matches('-').strip_prefix("polyloom-")
}

/// Returns the arguments of `invocation` without its `-mllvm -polyloom-*` flags, which LLVM rejects without the plugin.
pub(super) fn remove_plugin_options(invocation: &Invocation) -> Vec<OsString> {
    let flags: Vec<_> = invocation.flags.iter().map(String::as_str).collect();
    let (mut kept, mut index) = (Vec::new(), 0);
    while index < flags.len() {
        index += match flags[index..] {
            ["-Xclang" | "-Xflang", "-mllvm", "-Xclang" | "-Xflang", flag, ..]
                if parse_plugin_option(flag).is_some() =>
            {
                4
            }
            ["-mllvm", flag, ..] if parse_plugin_option(flag).is_some() => 2,
            [flag, ..] if parse_plugin_option(flag).is_some() => 1,
            _ => {
                kept.push(invocation.expanded_arguments[index].clone());
                1
            }
        };
    }
    // Response files stay unexpanded where possible, because the length of a command line is limited.
    if kept.len() == flags.len() { invocation.arguments.to_vec() } else { kept }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn split_words(line: &str) -> Vec<OsString> {
        line.split(' ').map(Into::into).collect()
    }

    #[test]
    fn the_mode_depends_on_the_first_argument_the_driver_mode_and_the_name() {
        for (line, expected) in [
            ("/opt/cl/clang-22 -c a.c -cc1", Mode::ClangDriver),
            ("clang-cl -cc1 a.c", Mode::Frontend),
            ("clang -cc1as a.s", Mode::OtherTool),
            ("sccache clang-cl-22 /c a.c", Mode::MsvcDriver),
            ("clang --driver-mode=cl /c a.c", Mode::MsvcDriver),
            ("clang-cl --driver-mode=g++ a.cpp", Mode::ClangDriver),
            ("clang --driver-mode=flang a.f90", Mode::FlangDriver),
        ] {
            assert_eq!(detect_mode(&Invocation::parse(&split_words(line)).unwrap(), Family::Clang), expected, "{line}");
        }
    }

    #[test]
    fn only_the_options_of_the_plugin_are_removed() {
        let words = split_words(
            "clang -mllvm -polyloom-force -mllvm -other -mllvm=--polyloom-tile=8 \
             -Xclang -mllvm -Xclang -polyloom-threads polyloom-test.c",
        );
        assert_eq!(remove_plugin_options(&Invocation::parse(&words).unwrap()), ["-mllvm", "-other", "polyloom-test.c"]);
    }
}
