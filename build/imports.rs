//! Makes every import of LLVM's C API weak, so that the plugin loads into a process that lacks some or all of it.
//!
//! Stable Rust cannot declare a weak import, and the dynamic loader rejects a library whose strong imports are
//! unresolved before the plugin can report the host's version. So the linker redirects each call to a stub that can.

use std::collections::BTreeSet;

use crate::llvm::Installation;
use crate::{Architecture, assemble_source, get_architecture, list_directory, write_output};

pub fn weaken_c_api(installations: &[Installation]) {
    let jump = match get_architecture() {
        Architecture::X86_64 => "jmp",
        Architecture::AArch64 => "b",
    };
    let names: BTreeSet<_> = installations.iter().flat_map(list_c_api).collect();
    // With a section for each stub, the linker discards the unused ones.
    let format_stub = |name| {
        format!(
            ".section .text.{name},\"ax\"\n.balign 4\n.weak __real_{name}\n.globl __wrap_{name}\n\
             __wrap_{name}: {jump} __real_{name}\n"
        )
    };
    let stubs = assemble_source("stubs.s", &names.iter().map(format_stub).collect::<String>());
    let wraps: Vec<_> = names.iter().map(|name| format!("-Wl,--wrap={name}")).collect();
    let arguments = write_output("stubs.arguments", &wraps.join("\n"));
    println!("cargo::rustc-link-arg={}", stubs.display());
    println!("cargo::rustc-link-arg=@{}", arguments.display());
}

/// Returns the names of the functions of the C API of `llvm`. Macros declare some, so the headers are preprocessed.
fn list_c_api(llvm: &Installation) -> Vec<String> {
    let headers =
        ["llvm-c", "llvm-c/Transforms"].map(|name| list_directory(&llvm.include_directory.join(name))).concat();
    let includes =
        headers.iter().filter(|path| path.is_file()).map(|path| format!("#include \"{}\"\n", path.display()));
    let source = write_output("c-api.c", &includes.collect::<String>());
    let declarations = cc::Build::new().include(&llvm.include_directory).file(source).expand();
    let declarations = String::from_utf8_lossy(&declarations);
    let names = declarations.split('(').filter_map(|before| before.rsplit([' ', '*', '\n']).next());
    // The shim tests its own weak import of a target's initializer for null, which a stub would defeat.
    let is_imported =
        |name: &&str| name.starts_with("LLVM") && !name.ends_with(')') && !name.starts_with("LLVMInitialize");
    names.filter(is_imported).map(String::from).collect()
}
