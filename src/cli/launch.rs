//! Turns a compiler's command line into one that loads the plugin.

use std::ffi::{OsStr, OsString};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::os::unix::process::{CommandExt, parent_id};
use std::path::Path;
use std::process::{Command, ExitCode};
use std::{env, fs};

use anyhow::{Context, Result, ensure};

use super::compiler::{self, CACHES, Compiler, Family};
use super::plugin::Plugin;
use super::{clang, response_file, rustc};
use crate::base::options::{self, Options};

/// A parsed command line: `[CACHE]... COMPILER [ARGUMENT]...`.
pub struct Invocation<'a> {
    /// ccache or sccache.
    caches: Vec<OsString>,
    pub(super) program: &'a OsStr,
    pub(super) arguments: &'a [OsString],
    /// `arguments`, with response files expanded.
    pub(super) expanded_arguments: Vec<OsString>,
    /// `expanded_arguments` as text. The conversion is lossy, so these are inspected but never passed on.
    pub(super) flags: Vec<String>,
}

/// What a compiler needs in order to run the plugin.
pub(super) struct PluginConfig {
    pub plugin: Plugin,
    pub options: Options,
    /// Goes on the command line and represents the inputs that a compiler cache cannot see there.
    pub cache_key: String,
}

/// Fails if the parent process is a compiler cache.
pub fn check_parent_process() -> Result<()> {
    let parent = fs::read_to_string(format!("/proc/{}/comm", parent_id())).unwrap_or_default();
    let cache = parent.trim();
    ensure!(
        !CACHES.contains(&cache),
        "{cache} cannot see the options from there, and would reuse stale objects; write `polyloom {cache} COMPILER`"
    );
    Ok(())
}

pub fn run(command_line: &[OsString]) -> Result<ExitCode> {
    let invocation = Invocation::parse(command_line)?;
    let describe_failure = || format!("cannot run {}", command_line[0].display());
    if compiler::is_rustc(invocation.program) && !rustc::generates_optimized_code(&invocation.flags) {
        return Err(invocation.build_plain_command(invocation.arguments).exec()).with_context(describe_failure);
    }
    let compiler = invocation.identify_compiler()?;
    let mut command = if let Err(mismatch) = compiler.check_llvm_version() {
        eprintln!("polyloom: warning: compiling without the plugin: {mismatch}");
        invocation.build_plain_command(&clang::remove_plugin_options(&invocation))
    } else if compiler.family == Family::Rustc && rustc::rejects_flags(&compiler, &invocation.flags) {
        invocation.build_plain_command(invocation.arguments)
    } else {
        invocation.build_plugin_command(&compiler, None)?
    };
    match compiler.family {
        Family::Rustc => rustc::run_compiler(&mut command, &invocation.flags),
        Family::Clang | Family::Flang => Err(command.exec()),
    }
    .with_context(describe_failure)
}

/// Returns the command that runs `command_line` unchanged.
pub fn build_command(command_line: &[OsString]) -> Command {
    let mut command = Command::new(&command_line[0]);
    command.args(&command_line[1..]);
    command
}

/// Returns the command that runs `command_line` with the plugin, which writes its reports to `report_directory`. Fails if the
/// compiler cannot load the plugin.
pub fn build_reporting_command(command_line: &[OsString], report_directory: &Path) -> Result<Command> {
    let invocation = Invocation::parse(command_line)?;
    let compiler = invocation.identify_compiler()?;
    compiler.check_llvm_version()?;
    invocation.build_plugin_command(&compiler, Some(report_directory))
}

impl<'a> Invocation<'a> {
    pub fn parse(command_line: &'a [OsString]) -> Result<Self> {
        let cache_count =
            command_line.iter().take_while(|word| CACHES.contains(&compiler::get_file_name(word))).count();
        let (program, arguments) =
            command_line[cache_count..].split_first().context("a compiler must follow the cache")?;
        let is_rustc = compiler::is_rustc(program);
        let expand = if is_rustc { response_file::expand_for_rustc } else { response_file::expand_for_clang };
        let expanded_arguments = expand(arguments);
        let flags: Vec<_> = expanded_arguments.iter().map(|argument| argument.to_string_lossy().into_owned()).collect();
        let caches = match &command_line[..cache_count] {
            [] if is_rustc => rustc::find_workspace_cache(&flags).into_iter().collect(),
            caches => caches.to_vec(),
        };
        Ok(Self { caches, program, arguments, expanded_arguments, flags })
    }

    pub fn identify_compiler(&self) -> Result<Compiler> {
        Compiler::identify(self.program, self.arguments)
    }

    fn build_plain_command(&self, arguments: &[OsString]) -> Command {
        build_command(&[&self.caches[..], &[self.program.to_owned()], arguments].concat())
    }

    fn build_plugin_command(&self, compiler: &Compiler, report_directory: Option<&Path>) -> Result<Command> {
        let (plugin, mut options) = (Plugin::locate()?, self.parse_options()?);
        options.report = report_directory.map(Path::to_owned).or(options.report);
        // A cache does not track the files that these options read and write.
        let is_cacheable = [&options.import, &options.export, &options.report].into_iter().all(Option::is_none);
        let mut command = if is_cacheable { self.build_plain_command(&[]) } else { Command::new(self.program) };
        if !is_cacheable {
            command.env("CCACHE_DISABLE", "1");
        }
        let mut option_list = env::var_os(options::OPTIONS_VARIABLE).unwrap_or_default();
        let mut hasher = DefaultHasher::new();
        (&plugin.build_id, &option_list).hash(&mut hasher);
        if let Some(directory) = report_directory {
            option_list.push(prefix_path(";report=", directory));
            command.env(options::OPTIONS_VARIABLE, option_list);
        }
        let config = PluginConfig { plugin, options, cache_key: format!("{:016x}", hasher.finish()) };
        match compiler.family {
            Family::Rustc => rustc::add_arguments(&mut command, self, compiler, &config)?,
            family => clang::add_arguments(&mut command, self, family, &config),
        }
        Ok(command)
    }

    fn parse_options(&self) -> Result<Options> {
        let mut options = Options::from_environment().context(options::OPTIONS_VARIABLE)?;
        for option in self.flags.iter().filter_map(|flag| clang::parse_plugin_option(flag)) {
            // The plugin reports invalid options. Here, the flag may also be the name of a file.
            options.apply(option).ok();
        }
        Ok(options)
    }
}

pub(super) fn prefix_path(prefix: &str, path: &Path) -> OsString {
    [OsStr::new(prefix), path.as_os_str()].join(OsStr::new(""))
}
