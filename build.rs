//! Compiles the C++ shim once for each supported LLVM whose headers are installed. LLVM itself is not linked: the
//! compiler that loads the plugin provides its symbols, and its version selects the shim.

#[path = "build/command.rs"]
mod command;
#[path = "build/imports.rs"]
mod imports;
#[path = "build/isl.rs"]
mod isl;
#[path = "build/llvm.rs"]
mod llvm;
#[path = "build/shim.rs"]
mod shim;

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

fn main() {
    let installations = llvm::find_installations();
    if installations.is_empty() {
        println!("cargo::error=no LLVM headers were found; install llvm-22-dev, or run build/fetch-llvm-headers");
        return;
    }
    let majors: Vec<_> = installations.iter().map(|llvm| llvm.major.to_string()).collect();
    println!("cargo::rustc-env=POLYLOOM_LLVM_VERSIONS={}", majors.join(", "));
    command::export_source_digest(&installations);
    // Clippy links nothing.
    if !cfg!(clippy) {
        shim::build_shims(&installations);
        imports::weaken_c_api(&installations);
        isl::link_configured_isl();
        command::link_as_shared_library();
    }
}

fn get_variable(name: &str) -> String {
    env::var(name).unwrap_or_else(|_| panic!("cargo sets {name}"))
}

fn get_output_path(name: &str) -> PathBuf {
    Path::new(&get_variable("OUT_DIR")).join(name)
}

/// Writes `contents` to the file `name` in `OUT_DIR`, and returns its path.
fn write_output(name: &str, contents: &str) -> PathBuf {
    let path = get_output_path(name);
    fs::write(&path, contents).expect("OUT_DIR is writable");
    path
}

/// Assembles `source` to an object file that needs no executable stack, and returns the path of the object.
fn assemble_source(name: &str, source: &str) -> PathBuf {
    let path = write_output(name, &format!("{source}.section .note.GNU-stack,\"\",%progbits\n"));
    cc::Build::new().debug(false).file(path).compile_intermediates().remove(0)
}

/// Returns the standard output of `command`. Panics if it fails.
fn run_command(command: &mut Command) -> String {
    let output = command.output().unwrap_or_else(|error| panic!("cannot run {command:?}: {error}"));
    assert!(output.status.success(), "{command:?} failed: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8_lossy(&output.stdout).into_owned()
}

/// Returns the sorted paths of the entries of `directory`.
fn list_directory(directory: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(directory).unwrap_or_else(|error| panic!("cannot list {directory:?}: {error}"));
    let mut paths: Vec<_> = entries.flatten().map(|entry| entry.path()).collect();
    paths.sort();
    paths
}

#[derive(Clone, Copy)]
enum Architecture {
    X86_64,
    AArch64,
}

fn get_architecture() -> Architecture {
    match get_variable("CARGO_CFG_TARGET_ARCH").as_str() {
        "x86_64" => Architecture::X86_64,
        "aarch64" => Architecture::AArch64,
        other => panic!("Polyloom runs on x86_64 and aarch64, not on {other}"),
    }
}
