//! Finds the headers of each supported LLVM version. `build/fetch-llvm-headers` searches the same directories.

use std::path::PathBuf;
use std::process::Command;
use std::{env, fs};

const SUPPORTED_MAJORS: [u32; 2] = [22, 23];

pub struct Installation {
    pub major: u32,
    /// The full version, such as `22.1.8`.
    pub version: String,
    pub include_directory: PathBuf,
}

/// Returns one installation for each supported version that has one, oldest first. Warns about the other versions.
pub fn find_installations() -> Vec<Installation> {
    SUPPORTED_MAJORS.into_iter().filter_map(find_installation).collect()
}

fn find_installation(major: u32) -> Option<Installation> {
    let prefix_variable = format!("LLVM_SYS_{major}1_PREFIX");
    println!("cargo::rerun-if-env-changed={prefix_variable}");
    let cache_prefix = get_cache_home().join(format!("polyloom/llvm-{major}"));
    let prefixes = (env::var_os(&prefix_variable).map(PathBuf::from).into_iter())
        .chain([format!("llvm-config-{major}"), "llvm-config".into()].into_iter().filter_map(query_prefix))
        .chain([cache_prefix.clone()]);
    let installation = prefixes.filter_map(|prefix| read_installation(prefix.join("include"), major)).next();
    // While this file is missing, cargo repeats the search in every build.
    let watched = installation.as_ref().map_or(cache_prefix.join("include"), |llvm| llvm.include_directory.clone());
    println!("cargo::rerun-if-changed={}", watched.join(CONFIG_HEADER).display());
    if installation.is_none() {
        println!(
            "cargo::warning=the plugin will not support LLVM {major}, whose headers were not found; \
             run `make install` in a checkout, install llvm-{major}-dev, or set {prefix_variable}"
        );
    }
    installation
}

pub const CONFIG_HEADER: &str = "llvm/Config/llvm-config.h";

fn get_cache_home() -> PathBuf {
    let configured = env::var_os("XDG_CACHE_HOME").map(PathBuf::from).filter(|directory| directory.is_absolute());
    configured.unwrap_or_else(|| env::home_dir().unwrap_or_else(|| "/".into()).join(".cache"))
}

fn query_prefix(llvm_config: String) -> Option<PathBuf> {
    let output = Command::new(llvm_config).arg("--prefix").output().ok()?;
    Some(str::from_utf8(&output.stdout).ok()?.trim().into())
}

/// Returns `None` unless `include_directory` holds the C++ headers of LLVM `major`.
fn read_installation(include_directory: PathBuf, major: u32) -> Option<Installation> {
    let config = fs::read_to_string(include_directory.join(CONFIG_HEADER)).ok()?;
    let version = config.lines().find_map(|line| line.strip_prefix("#define LLVM_VERSION_STRING "))?.trim_matches('"');
    (version.starts_with(&format!("{major}.")) && include_directory.join("llvm/Plugins/PassPlugin.h").exists())
        .then(|| Installation { major, version: version.into(), include_directory })
}
