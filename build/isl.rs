//! Makes sure that the linked isl was configured with `build/isl.site`.
//!
//! `.cargo/config.toml` passes that file to the build script of isl-rs, but an installation from git or a registry
//! ignores it. The isl of isl-rs is then slow and tied to the build machine's processor, so a second one replaces it.

use std::path::Path;
use std::process::Command;
use std::{env, fs};

use crate::{get_output_path, get_variable, run_command, write_output};

pub fn link_configured_isl() {
    println!("cargo::rerun-if-env-changed=CONFIG_SITE");
    let site = fs::read_to_string("build/isl.site").expect("the package holds build/isl.site");
    if env::var_os("CONFIG_SITE").and_then(|path| fs::read_to_string(path).ok()).as_ref() == Some(&site) {
        return;
    }
    let library_directory = get_output_path("isl-library");
    let library = library_directory.join("libpolyloom_isl.a");
    if !library.exists() {
        build_isl(&site, &library_directory);
        fs::rename(library_directory.join("libisl.a"), library).expect("isl installs libisl.a into libdir");
    }
    // This library precedes that of isl-rs in the link and defines all of its symbols, so no member of that is used.
    println!("cargo::rustc-link-search=native={}", library_directory.display());
    println!("cargo::rustc-link-lib=static:+whole-archive=polyloom_isl");
}

/// Runs the build script of isl-rs again, with the settings of `site`, and has it install into `library_directory`.
fn build_isl(site: &str, library_directory: &Path) {
    let site = write_output("isl.site", &format!("{site}libdir='{}'\n", library_directory.display()));
    let build_directory = get_output_path("isl-build");
    let mut cargo = Command::new(get_variable("CARGO"));
    cargo.args(["check", "--locked", "--package=isl-rs", "--target", &get_variable("TARGET"), "--target-dir"]);
    run_command(cargo.arg(&build_directory).env("CARGO_BUILD_BUILD_DIR", &build_directory).env("CONFIG_SITE", site));
    fs::remove_dir_all(build_directory).expect("OUT_DIR is writable");
}
