"""The compiler and linker commands of each language."""

import os
import re
import signal
import subprocess
from enum import StrEnum
from functools import cache
from pathlib import Path

from .configuration import Configuration, Language

HARNESS_DIRECTORY = Path(__file__).resolve().parent / "harness"
LLVM_TOOLS = Path(os.environ.get("LLVM_SYS_221_PREFIX", "/usr/lib/llvm-22")) / "bin"
COMPILERS = {Language.C: "clang", Language.CPP: "clang++", Language.FORTRAN: "flang"}
PRELUDES = {
    Language.C: '#include "kernel.h"',
    Language.CPP: '#include "prelude.hpp"',
    Language.FORTRAN: "",
    Language.RUST: f'include!("{HARNESS_DIRECTORY / "prelude.rs"}");',
}
WALL_CLOCK_FACTOR = 30  # The wall-clock timeout, which detects deadlocks, is this multiple of the CPU time limit.


class Build(StrEnum):
    UNOPTIMIZED = "unoptimized"
    PLAIN = "plain"
    TRANSFORMED = "transformed"


class BuildError(Exception):
    """A compiler or the linker failed or exceeded its time limit."""


def run_tool(
    description: str, command: list[str], directory: Path, cpu_seconds: int = 60, options: tuple[str, ...] = ()
) -> str:
    """Runs `command` with the plugin options `options` and returns its diagnostics. Raises `BuildError` on failure."""
    environment = os.environ | {"POLYLOOM_OPTIONS": ";".join(options), "POLYLOOM_OPENMP": "1", "RUSTC_BOOTSTRAP": "1"}
    limited = ["prlimit", f"--cpu={cpu_seconds}:{cpu_seconds + 1}", "--core=0", *command]
    try:
        process = subprocess.run(
            limited,
            cwd=directory,
            env=environment,
            text=True,
            capture_output=True,
            timeout=cpu_seconds * WALL_CLOCK_FACTOR,
        )
    except subprocess.TimeoutExpired:
        raise BuildError(f"{description} hangs: no exit after {cpu_seconds * WALL_CLOCK_FACTOR} s") from None
    # A driver that runs the front end in a child process reports the signal as text.
    if process.returncode in (-signal.SIGXCPU, -signal.SIGKILL) or "CPU time limit exceeded" in process.stderr:
        raise BuildError(f"{description} hangs: no exit after {cpu_seconds} s of CPU time")
    if process.returncode:
        lines = [line for line in process.stderr.splitlines() if line and not re.search(r"remark: |^note: ", line)]
        raise BuildError(f"{description} exits with status {process.returncode}: {' '.join(lines[:6])}")
    return process.stderr


@cache
def query_rustc(item: str) -> Path:
    return Path(subprocess.check_output(["rustc", "--print", item], text=True).strip())


def get_compile_command(configuration: Configuration, build: Build, source: str, plugin: Path | None) -> list[str]:
    """Returns the command that compiles the file `source` to an object file with the same stem."""
    language, flags = configuration.language, list(configuration.flags)
    plugin = plugin if build is Build.TRANSFORMED else None
    if build is Build.UNOPTIMIZED:
        flags = [flags[0][:-1] + "0", *(flag for flag in flags[1:] if flag not in ("-g", "-Cdebuginfo=1"))]
    if language is Language.RUST:
        flags += ["--edition=2024", "--crate-type=cdylib", "--emit=obj", "--cap-lints=allow"]
        flags += ["-Ccodegen-units=1", "-Cdebug-assertions=off"]
        flags += [f"-Zllvm-plugins={plugin}", "-Cremark=polyloom", "-Zverify-llvm-ir"] if plugin else []
        return [str(query_rustc("sysroot") / "bin/rustc"), *flags, source]
    flags += [f"-fpass-plugin={plugin}", "-Rpass=polyloom", "-Rpass-missed=polyloom"] if plugin else []
    if language.uses_clang:
        flags += [f"-I{HARNESS_DIRECTORY}", "-fno-crash-diagnostics", "-fno-caret-diagnostics"]
        flags += ["-fverify-intermediate-code"] if plugin else []
    return [str(LLVM_TOOLS / COMPILERS[language]), *flags, "-w", "-c", source]


def get_c_command(*arguments: str) -> list[str]:
    """Returns the command that compiles a driver or the harness."""
    return [str(LLVM_TOOLS / "clang"), f"-I{HARNESS_DIRECTORY}", "-c", *arguments]


def get_link_command(configuration: Configuration, objects: list[str], executable: str) -> list[str]:
    language = configuration.language
    flags = ["-fuse-ld=lld"] + ["-Wl,--wrap=_FortranAStopStatement"] * (language is Language.FORTRAN)
    flags += ["-fopenmp"] * ("threads" in configuration.options)
    if language is Language.RUST:
        directory = query_rustc("target-libdir")
        flags += [*map(str, directory.glob("libstd-*.so")), f"-Wl,-rpath,{directory}"]
    return [str(LLVM_TOOLS / COMPILERS.get(language, "clang")), *objects, *flags, "-lm", "-o", executable]
