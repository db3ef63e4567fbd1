//! The arguments and the environment that load the plugin into rustc, and the dependencies that cargo must track.

use std::ffi::OsString;
use std::fs::File;
use std::os::fd::IntoRawFd;
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::{self, Command, ExitCode};
use std::{env, fs, io};

use anyhow::{Context, Result};
use itertools::Itertools;

use super::compiler::{self, Compiler};
use super::launch::{Invocation, PluginConfig};
use super::plugin;
use crate::base::options;

const BOOTSTRAP_VARIABLE: &str = "RUSTC_BOOTSTRAP";

/// Returns the values of the option `name` in each spelling: `-Cvalue`, `-C value`, `--emit=value` and `--emit value`.
fn list_option_values<'a>(flags: &'a [String], name: &'a str) -> impl DoubleEndedIterator<Item = &'a str> {
    flags.iter().enumerate().filter_map(move |(index, flag)| match flag.strip_prefix(name)? {
        "" => flags.get(index + 1).map(String::as_str),
        value => Some(value.trim_start_matches('=')),
    })
}

fn find_codegen_option<'a>(flags: &'a [String], name: &str) -> Option<&'a str> {
    let settings = list_option_values(flags, "-C").chain(list_option_values(flags, "--codegen"));
    let mut settings = settings.map(|setting| setting.split_once('=').unwrap_or((setting, "")));
    settings.rfind(|(key, _)| key.replace('_', "-") == name).map(|(_, value)| value)
}

/// Returns whether `flags` has the short option `letter`, alone or in a group such as `-gO`.
fn has_switch(flags: &[String], letter: char) -> bool {
    let mut groups = flags.iter().filter_map(|flag| flag.strip_prefix('-'));
    groups.any(|group| group.contains(letter) && group.chars().all(|other| "OVghv".contains(other)))
}

/// Returns the kinds of output that `--emit` requests, such as `link`, without their paths.
fn list_output_kinds(flags: &[String]) -> impl Iterator<Item = &str> {
    list_option_values(flags, "--emit").flat_map(|list| list.split(',')).filter_map(|output| output.split('=').next())
}

/// Returns false for debug builds, `cargo check`, feature probes and queries, which run without the plugin.
pub(super) fn generates_optimized_code(flags: &[String]) -> bool {
    let optimizes = has_switch(flags, 'O') || matches!(find_codegen_option(flags, "opt-level"), Some("1" | "2" | "3"));
    let skips_codegen = list_output_kinds(flags).next().is_some()
        && list_output_kinds(flags).all(|kind| ["dep-info", "metadata"].contains(&kind));
    // rustc compiles nothing after any other `--print` request.
    let is_query = list_option_values(flags, "--print")
        .any(|request| !["link-args", "native-static-libs"].iter().any(|name| request.starts_with(name)))
        || has_switch(flags, 'V')
        || flags.iter().any(|flag| flag == "--version");
    optimizes && !skips_codegen && !is_query
}

/// Returns whether `compiler` accepts unstable flags and features for this crate without the launcher.
fn allows_unstable_features(compiler: &Compiler, flags: &[String]) -> bool {
    let crate_name = list_option_values(flags, "--crate-name").next();
    match env::var(BOOTSTRAP_VARIABLE).unwrap_or_default().as_str() {
        "1" => true,
        "-1" => false,
        crate_names => compiler.is_nightly || crate_names.split(',').any(|name| Some(name) == crate_name),
    }
}

/// Returns whether `flags` are an error on a stable `compiler`, which loading the plugin would hide.
pub(super) fn rejects_flags(compiler: &Compiler, flags: &[String]) -> bool {
    list_option_values(flags, "-Z").next().is_some() && !allows_unstable_features(compiler, flags)
}

/// Returns sccache if it is cargo's workspace wrapper. cargo applies that only to the members of the workspace, so the
/// launcher applies it to their dependencies.
pub(super) fn find_workspace_cache(flags: &[String]) -> Option<OsString> {
    let variables = ["RUSTC_WORKSPACE_WRAPPER", "CARGO_BUILD_RUSTC_WORKSPACE_WRAPPER"];
    let wrapper = variables.into_iter().find_map(env::var_os)?;
    (compiler::get_file_name(&wrapper) == "sccache" && get_dep_info_path(flags).is_some()).then_some(wrapper)
}

/// Adds the arguments of `invocation` to `command`, and those that load the plugin.
pub(super) fn add_arguments(
    command: &mut Command,
    invocation: &Invocation,
    compiler: &Compiler,
    config: &PluginConfig,
) -> Result<()> {
    let Invocation { arguments, flags, .. } = invocation;
    // The user's arguments come first, because rustup and clippy-driver interpret the first one.
    let option_count = arguments.iter().take_while(|argument| *argument != "--").count();
    command.args(&arguments[..option_count]);

    // rustc splits the path of a plugin at spaces and commas, so the dynamic loader gets the directory.
    command.env("LD_LIBRARY_PATH", extend_library_path(config.plugin.path.parent().context("no plugin directory")?)?);
    command.args([format!("-Zllvm-plugins={}", plugin::FILE_NAME), format!("--cfg=polyloom_{}", config.cache_key)]);
    if !allows_unstable_features(compiler, flags) {
        // The variable unlocks `-Z` flags, if possible only for this crate.
        command.env(BOOTSTRAP_VARIABLE, list_option_values(flags, "--crate-name").next().unwrap_or("1"));
        // These reject `#![feature]` again, for an unstable feature and for one that has been stabilized.
        command.args(["-Zallow-features=", "--deny=stable_features"]);
    }
    let has_debug_info =
        has_switch(flags, 'g') || !matches!(find_codegen_option(flags, "debuginfo"), None | Some("0" | "none"));
    if config.options.needs_lines() && !has_debug_info {
        command.arg("-Cdebuginfo=line-tables-only");
    }
    if config.options.threads {
        command.arg("-ldylib:+verbatim=libomp.so.5").env("POLYLOOM_OPENMP", "1");
    }
    command.args(&arguments[option_count..]);
    Ok(())
}

/// Returns `LD_LIBRARY_PATH` with `directory` prepended. The variable has no escapes for its special characters, so a
/// `directory` with one is named by a file descriptor, which stays open until this process exits.
fn extend_library_path(directory: &Path) -> io::Result<OsString> {
    let mut library_path = OsString::from(directory);
    if directory.to_string_lossy().contains([':', ';', '$']) {
        library_path = format!("/proc/{}/fd/{}", process::id(), File::open(directory)?.into_raw_fd()).into();
    }
    if let Some(inherited) = env::var_os("LD_LIBRARY_PATH").filter(|inherited| !inherited.is_empty()) {
        library_path.extend([":".into(), inherited]);
    }
    Ok(library_path)
}

/// Returns the file in which rustc lists the inputs of the crate for cargo.
fn get_dep_info_path(flags: &[String]) -> Option<PathBuf> {
    list_output_kinds(flags).find(|kind| *kind == "dep-info")?;
    let directory = list_option_values(flags, "--out-dir").next()?;
    let crate_name = list_option_values(flags, "--crate-name").next()?;
    let suffix = find_codegen_option(flags, "extra-filename").unwrap_or_default();
    Some(Path::new(directory).join(format!("{crate_name}{suffix}.d")))
}

/// Runs `command` as a child process, and returns its exit status.
pub(super) fn run_compiler(command: &mut Command, flags: &[String]) -> io::Result<ExitCode> {
    let status = command.status()?;
    if let Some(path) = get_dep_info_path(flags) {
        extend_dep_info(&path)?;
    }
    Ok(ExitCode::from(status.code().or(status.signal().map(|signal| 128 + signal)).unwrap_or(1) as u8))
}

/// Adds the command and its options to the inputs in the file at `path`, so that cargo rebuilds when they change.
fn extend_dep_info(path: &Path) -> io::Result<()> {
    let dep_info = fs::read_to_string(path).unwrap_or_default();
    let Some((first_rule, rest)) = dep_info.split_once('\n') else { return Ok(()) };
    let executable = env::current_exe()?.to_string_lossy().replace(' ', "\\ ");
    // cargo compares each variable with its own environment, so the launcher's value would force a rebuild every time.
    let restore_variable = |line: &str| match line.strip_prefix("# env-dep:").and_then(|rest| rest.split('=').next()) {
        Some(name @ (BOOTSTRAP_VARIABLE | "LD_LIBRARY_PATH")) => format_env_dependency(name),
        _ => line.to_owned(),
    };
    let rest = rest.lines().map(restore_variable).join("\n");
    fs::write(
        path,
        format!("{first_rule} {executable}\n{rest}\n{}\n", format_env_dependency(options::OPTIONS_VARIABLE)),
    )
}

fn format_env_dependency(name: &str) -> String {
    let escape_value = |value: String| value.replace('\\', "\\\\").replace('\n', "\\n").replace('\r', "\\r");
    [format!("# env-dep:{name}")].into_iter().chain(env::var(name).map(escape_value)).join("=")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn split_flags(line: &str) -> Vec<String> {
        line.split(' ').map(String::from).collect()
    }

    #[test]
    fn only_optimized_code_generation_needs_the_plugin() {
        for (line, expected) in [
            ("-O", true),
            ("-gO", true),
            ("-Copt-level=3 --emit=dep-info,metadata,link", true),
            ("-C opt-level=0 -C opt_level=2", true),
            ("--codegen=opt-level=2 --print native-static-libs", true),
            ("-Copt-level=3 -Copt-level=s", false),
            ("-C debuginfo=2 -oOut", false),
            ("-O -vV", false),
            ("-O --print=cfg", false),
            ("-O --emit=dep-info,metadata=a.rmeta", false),
        ] {
            assert_eq!(generates_optimized_code(&split_flags(line)), expected, "{line}");
        }
    }

    #[test]
    fn the_dep_info_path_is_the_one_that_cargo_reads() {
        let flags = split_flags("--crate-name blur --emit=dep-info,link -C extra-filename=-12ab --out-dir out");
        assert_eq!(get_dep_info_path(&flags), Some("out/blur-12ab.d".into()));
        assert_eq!(get_dep_info_path(&split_flags("--crate-name blur --out-dir out")), None);
    }
}
