//! Identifies a compiler: its family, its LLVM version, and so whether it can load the plugin.

use std::ffi::{OsStr, OsString};
use std::fs::{self, File};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::Read;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, bail, ensure};
use strum::Display;

use super::plugin;
use crate::llvm::host::{LLVM_VERSIONS, is_llvm_supported, list_llvm_versions};

/// Compiler caches, which may precede the compiler on the command line.
pub const CACHES: [&str; 2] = ["ccache", "sccache"];

#[derive(Clone, Copy, Debug, PartialEq, Eq, Display)]
#[strum(serialize_all = "lowercase")]
pub enum Family {
    Clang,
    Flang,
    Rustc,
}

#[derive(Debug)]
pub struct Compiler {
    name: String,
    pub family: Family,
    /// `None` for a rustc with another code generator.
    llvm_version: Option<String>,
    /// Whether it is a rustc that accepts unstable features by default.
    pub is_nightly: bool,
}

pub fn get_file_name(program: &OsStr) -> &str {
    Path::new(program).file_name().and_then(OsStr::to_str).unwrap_or_default()
}

pub fn is_rustc(program: &OsStr) -> bool {
    get_file_name(program).starts_with("rustc") || get_file_name(program) == "clippy-driver"
}

/// Returns whether the plugin supports the LLVM whose full version is `version`, such as `22.1.8`.
pub fn is_version_supported(version: &str) -> bool {
    version.split('.').next().and_then(|major| major.parse().ok()).is_some_and(is_llvm_supported)
}

impl Compiler {
    /// Identifies the compiler that runs for `program` with `arguments`. Fails unless it is clang, flang or rustc.
    pub fn identify(program: &OsStr, arguments: &[OsString]) -> Result<Self> {
        let path = which::which(program).ok().with_context(|| {
            let program = program.display();
            format!("'{program}' is neither a compiler that can be found nor a command; see `polyloom --help`")
        })?;
        let name = get_file_name(program);
        let cache_file = get_cache_file(&path);
        let cached_banner = cache_file.as_ref().and_then(|file| fs::read_to_string(file).ok());
        // A concurrent launcher may have written only a part of the file.
        let cached_banner = cached_banner.filter(|banner| banner.ends_with('\n'));
        if let Some(compiler) = cached_banner.and_then(|banner| Self::parse_banner(name, &banner).ok()) {
            return Ok(compiler);
        }
        let banner = query_banner(&path, arguments)?;
        if let Some(file) = cache_file {
            // If the cache is not writable, the next launch repeats the query.
            file.parent().map(fs::create_dir_all);
            fs::write(file, &banner).ok();
        }
        Self::parse_banner(name, &banner)
    }

    fn parse_banner(name: &str, banner: &str) -> Result<Self> {
        let find_word_after = |marker| banner.split_once(marker)?.1.split_whitespace().next();
        let name = name.to_owned();
        if let Some(release) = find_word_after("\nrelease: ") {
            let llvm_version = find_word_after("\nLLVM version: ").map(String::from);
            let is_nightly = release.ends_with("-nightly") || release.ends_with("-dev");
            return Ok(Self { name, family: Family::Rustc, llvm_version, is_nightly });
        }
        let markers = [
            (Family::Clang, "clang version "),
            (Family::Flang, "flang version "),
            (Family::Flang, "flang-new version "),
        ];
        match markers.into_iter().find_map(|(family, marker)| Some((family, find_word_after(marker)?))) {
            Some((family, version)) => Ok(Self { name, family, llvm_version: Some(version.into()), is_nightly: false }),
            None => {
                let title = banner.lines().next().unwrap_or("an unknown compiler");
                let major = list_llvm_versions().next().unwrap_or_default();
                bail!(
                    "'{name}' is {title}, but the plugin is for LLVM {LLVM_VERSIONS}; \
                     use clang-{major}, clang++-{major} or flang-{major}"
                )
            }
        }
    }

    /// Fails, with the remedy, if the plugin does not support this compiler's LLVM.
    pub fn check_llvm_version(&self) -> Result<()> {
        if self.llvm_version.as_deref().is_some_and(is_version_supported) {
            return Ok(());
        }
        let Self { name, family, .. } = self;
        let version = self.llvm_version.as_ref().map_or("no LLVM".into(), |version| format!("LLVM {version}"));
        let replacement = match family {
            Family::Rustc => "a Rust release whose `rustc -vV` shows such a version".into(),
            _ => format!("{family}-{}", list_llvm_versions().next().unwrap_or_default()),
        };
        bail!(
            "'{name}' has {version}, but the plugin is for LLVM {LLVM_VERSIONS}; \
             use {replacement}, or install a Polyloom that was built for this compiler's LLVM"
        )
    }
}

/// Returns the version text of the compiler at `path`. A leading `+TOOLCHAIN` in `arguments` is passed on to rustup.
fn query_banner(path: &Path, arguments: &[OsString]) -> Result<String> {
    let mut command = Command::new(path);
    if is_rustc(path.as_os_str()) {
        command.args(arguments.first().filter(|first| first.as_encoded_bytes().starts_with(b"+"))).arg("-vV");
    } else {
        command.arg("--version");
    }
    let output = command.stdin(Stdio::null()).output().with_context(|| format!("cannot run {}", path.display()))?;
    let errors = String::from_utf8_lossy(&output.stderr);
    ensure!(output.status.success(), "cannot get the version of {}: {}", path.display(), errors.trim_end());
    Ok(String::from_utf8_lossy(&output.stdout).into_owned())
}

/// Returns the file that caches the banner of the compiler at `path`, whose query takes longer than the rest of a
/// launch. Only the binaries of clang and flang have one: rustup's proxies, ccache's links and scripts select a
/// compiler by the directory, the environment or their configuration.
fn get_cache_file(path: &Path) -> Option<PathBuf> {
    let binary = fs::canonicalize(path).ok()?;
    let (mut file, mut magic) = (File::open(&binary).ok()?, [0; 4]);
    file.read_exact(&mut magic).ok()?;
    if magic != elf::abi::ELFMAGIC
        || !["clang", "flang"].iter().any(|name| get_file_name(binary.as_ref()).starts_with(name))
    {
        return None;
    }
    let (metadata, mut hasher) = (file.metadata().ok()?, DefaultHasher::new());
    (path, &binary, metadata.len(), metadata.modified().ok()?).hash(&mut hasher);
    Some(plugin::get_cache_directory().join(format!("compilers/{:016x}.version", hasher.finish())))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_release_of_a_supported_llvm_is_accepted() {
        for major in list_llvm_versions() {
            for (banner, family) in [
                (format!("Ubuntu clang version {major}.1.0 (++2026)\nTarget: x"), Family::Clang),
                (format!("flang version {major}.0.0git\n"), Family::Flang),
                (format!("rustc 1.100.1\nrelease: 1.100.1\nLLVM version: {major}.1.2\n"), Family::Rustc),
            ] {
                let compiler = Compiler::parse_banner("cc", &banner).unwrap();
                assert_eq!((compiler.family, compiler.is_nightly), (family, false));
                compiler.check_llvm_version().unwrap();
            }
        }
    }

    #[test]
    fn an_unsupported_llvm_is_reported_with_both_versions_and_the_remedy() {
        for (banner, version, remedy) in [
            ("Debian clang version 14.0.6\n", "LLVM 14.0.6", "use clang-2"),
            ("clang version 220.1.0\n", "LLVM 220.1.0", "use clang-2"),
            ("flang-new version 19.1.4\n", "LLVM 19.1.4", "use flang-2"),
            ("rustc 1.90.0\nrelease: 1.90.0\nLLVM version: 20.1.8\n", "LLVM 20.1.8", "use a Rust release"),
            ("rustc 1.90.0\nrelease: 1.90.0\nCranelift version: 0.1\n", "no LLVM", "use a Rust release"),
        ] {
            let message = Compiler::parse_banner("cc", banner).unwrap().check_llvm_version().unwrap_err().to_string();
            assert!([version, LLVM_VERSIONS, remedy].iter().all(|part| message.contains(part)), "{message}");
            assert_eq!(message.lines().count(), 1);
        }
    }

    #[test]
    fn gcc_is_an_error() {
        let error = Compiler::parse_banner("cc", "gcc (Debian 12.2.0-14) 12.2.0\nCopyright\n").unwrap_err();
        assert!(error.to_string().starts_with("'cc' is gcc (Debian 12.2.0-14) 12.2.0, but"), "{error}");
    }
}
