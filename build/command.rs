//! Links the command as an executable shared library, like `libc.so.6`, so that it is also the plugin.
//!
//! `cargo install` keeps only executables, and a build script cannot know where cargo puts `libpolyloom.so`.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::Path;
use std::process::Command;
use std::{env, fs};

use crate::llvm::Installation;
use crate::{assemble_source, get_output_path, list_directory, run_command, write_output};

pub fn link_as_shared_library() {
    // The build ID distinguishes one plugin from another, for the command and so for compiler caches.
    println!("cargo::rustc-link-arg=-Wl,--build-id");

    // A shared library gets no `.interp` section, which names the dynamic loader. The build script's own is copied.
    let interpreter = get_output_path("interp");
    let build_script = env::current_exe().expect("the build script has a path");
    run_command(
        Command::new("objcopy").args(["-Obinary", "--only-section=.interp"]).arg(build_script).arg(&interpreter),
    );
    let bytes = fs::read(interpreter).expect("objcopy wrote the section");
    let directives: String = bytes.iter().map(|byte| format!(".byte {byte}\n")).collect();
    let interpreter = assemble_source("interp.s", &format!(".section .interp,\"aR\"\n{directives}"));

    let exports = write_output("exports.map", "{ global: llvmGetPassPluginInfo; local: *; };");
    let flags =
        ["-shared", "-l:Scrt1.o", "-Wl,--entry=_start", "-Wl,--undefined=llvmGetPassPluginInfo"].map(String::from);
    let files =
        [interpreter.display().to_string(), "-Xlinker".into(), format!("--version-script={}", exports.display())];
    for argument in flags.into_iter().chain(files) {
        println!("cargo::rustc-link-arg-bins={argument}");
    }
}

/// Sets `POLYLOOM_SOURCE_DIGEST`, by which the command recognizes a `libpolyloom.so` that is equivalent to itself.
pub fn export_source_digest(installations: &[Installation]) {
    let mut hasher = DefaultHasher::new();
    installations.iter().for_each(|llvm| llvm.version.hash(&mut hasher));
    for input in ["src", "plugin", "build", "Cargo.lock"] {
        println!("cargo::rerun-if-changed={input}");
        hash_tree(Path::new(input), &mut hasher);
    }
    println!("cargo::rustc-env=POLYLOOM_SOURCE_DIGEST={:016x}", hasher.finish());
}

fn hash_tree(path: &Path, hasher: &mut DefaultHasher) {
    if path.is_dir() {
        list_directory(path).iter().for_each(|entry| hash_tree(entry, hasher));
    } else {
        (path, fs::read(path).ok()).hash(hasher);
    }
}
