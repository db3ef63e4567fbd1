//! Builds one static library that holds a copy of the C++ shim for each LLVM version.
//!
//! LLVM's C++ ABI changes with each major version, so the copies must not share any code, not even inline functions.
//! Every symbol that a copy defines gets a suffix such as `.llvm22`. Each `polyloom_*` function becomes a trampoline
//! that jumps to the copy for `polyloom_host_llvm_major`, which `src/llvm/host/version.rs` sets at load time.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::SystemTime;
use std::{fs, thread};

use crate::llvm::{CONFIG_HEADER, Installation};
use crate::{
    Architecture, assemble_source, get_architecture, get_output_path, list_directory, run_command, write_output,
};

/// The copy of the shim for one LLVM version.
struct Shim {
    major: u32,
    object: PathBuf,
    /// The `polyloom_*` functions, without their suffix.
    entry_points: BTreeSet<String>,
}

pub fn build_shims(installations: &[Installation]) {
    let shims: Vec<_> = thread::scope(|scope| {
        let builds: Vec<_> = installations.iter().map(|llvm| scope.spawn(|| build_shim(llvm))).collect();
        builds.into_iter().map(|build| build.join().expect("the shim compiles")).collect()
    });
    let entry_points: BTreeSet<_> = shims.iter().flat_map(|shim| &shim.entry_points).collect();
    let trampolines: String = entry_points.into_iter().map(|name| format_trampoline(name, &shims)).collect();
    let objects = shims.into_iter().map(|shim| shim.object).chain([assemble_source("trampolines.s", &trampolines)]);
    cc::Build::new().cpp(true).objects(objects).compile("polyloom_shim");
}

fn build_shim(llvm: &Installation) -> Shim {
    let major = llvm.major;
    let object = get_output_path(&format!("shim-{major}.o"));
    // The final link would merge COMDAT groups of equal name across versions, so they are resolved here.
    run_command(
        Command::new("ld").args(["-r", "--force-group-allocation", "-o"]).arg(&object).args(compile_sources(llvm)),
    );

    let defined = list_symbols(&object, "--defined-only");
    let renames = defined.iter().map(|name| format!("--redefine-sym {name}={name}.llvm{major}\n"));
    // A host lacks some symbols of the other versions, and must still load the plugin.
    let imports = list_symbols(&object, "--undefined-only");
    let weakenings =
        imports.iter().filter(|name| name.contains("llvm")).map(|name| format!("--weaken-symbol {name}\n"));
    let arguments = write_output(&format!("shim-{major}.arguments"), &renames.chain(weakenings).collect::<String>());
    run_command(Command::new("objcopy").arg(format!("@{}", arguments.display())).arg(&object));

    Shim { major, object, entry_points: defined.into_iter().filter(|name| name.starts_with("polyloom_")).collect() }
}

/// Returns an object file for each source in `plugin/`. Only sources whose objects are out of date are compiled,
/// because LLVM's headers take seconds to parse.
fn compile_sources(llvm: &Installation) -> Vec<PathBuf> {
    let object_directory = get_output_path(&format!("llvm-{}", llvm.version));
    let mut build = cc::Build::new();
    build.cpp(true).std("c++17").debug(false).out_dir(&object_directory).flag("-isystem").flag(&llvm.include_directory);
    // rustc's LLVM has no RTTI, and lacks the symbols that only builds with assertions use.
    build.flags(["-fno-rtti", "-fno-exceptions", "-fvisibility=hidden", "-fvisibility-inlines-hidden"]);
    build.define("NDEBUG", None).define("LLVM_DISABLE_ABI_BREAKING_CHECKS_ENFORCING", "1");

    let mut common_inputs = list_shim_files("h").collect::<Vec<_>>();
    common_inputs.extend(["build/shim.rs".into(), llvm.include_directory.join(CONFIG_HEADER)]);
    let compile_source = |source: PathBuf| {
        let object = object_directory.join(source.file_name().expect("a file")).with_extension("o");
        if common_inputs.iter().chain([&source]).any(|input| get_mtime(input) >= get_mtime(&object)) {
            let compiled = build.clone().file(&source).compile_intermediates();
            fs::rename(&compiled[0], &object).expect("OUT_DIR is writable");
        }
        object
    };
    list_shim_files("cpp").map(compile_source).collect()
}

fn list_shim_files(extension: &str) -> impl Iterator<Item = PathBuf> {
    list_directory(Path::new("plugin")).into_iter().filter(move |file| file.extension() == Some(extension.as_ref()))
}

fn get_mtime(file: &Path) -> Option<SystemTime> {
    fs::metadata(file).and_then(|metadata| metadata.modified()).ok()
}

/// Returns the external symbols of `object` that the `nm` option `filter` selects.
fn list_symbols(object: &Path, filter: &str) -> Vec<String> {
    let listing = run_command(Command::new("nm").args(["--portability", "--extern-only", filter]).arg(object));
    listing.lines().filter_map(|line| line.split(' ').next()).map(String::from).collect()
}

/// Returns the assembly of the function `name`. It preserves all argument registers, and traps if no shim matches.
fn format_trampoline(name: &str, shims: &[Shim]) -> String {
    let architecture = get_architecture();
    let (load_version, trap) = match architecture {
        Architecture::X86_64 => ("mov polyloom_host_llvm_major@GOTPCREL(%rip), %r11\nmov (%r11), %r11d", "ud2"),
        Architecture::AArch64 => (
            "adrp x16, :got:polyloom_host_llvm_major\nldr x16, [x16, :got_lo12:polyloom_host_llvm_major]\nldr w16, [x16]",
            "brk #1",
        ),
    };
    let format_branch = |Shim { major, .. }: &Shim| match architecture {
        Architecture::X86_64 => format!("cmp ${major}, %r11d\nje {name}.llvm{major}\n"),
        Architecture::AArch64 => format!("cmp w16, #{major}\nb.ne 1f\nb {name}.llvm{major}\n1:\n"),
    };
    let branches: String = shims.iter().map(format_branch).collect();
    format!(
        ".section .text.{name},\"ax\"\n.balign 4\n.globl {name}\n.hidden {name}\n.type {name},%function\n\
         {name}:\n{load_version}\n{branches}{trap}\n"
    )
}
