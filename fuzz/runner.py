"""Builds and runs programs in batches, which share the start-up time of the compilers and the linker."""

import bisect
import re
import subprocess
import tempfile
from dataclasses import dataclass, field
from pathlib import Path

from .configuration import Configuration, Language
from .program import Source
from .toolchain import (
    HARNESS_DIRECTORY,
    PRELUDES,
    Build,
    BuildError,
    get_c_command,
    get_compile_command,
    get_link_command,
    run_tool,
)

COMPILE_TIMEOUT_SECONDS = 20  # CPU time for one program. A batch has one more second for each further program.
HARNESS_FILES = ("harness", "buffers", "scratch")
REFERENCES = (Build.UNOPTIMIZED, Build.PLAIN)
# `llvm.minnum` and `llvm.maxnum` may return either of two zeros, depending on the optimization level.
MINNUM_PATTERN = re.compile(r"__builtin_f(min|max)|alpha: f\d+.*\.(min|max)\(", re.S)


@dataclass
class Result:
    failure: str | None = None
    trial_count: int = 0
    is_transformed: bool = False
    ran_fast_path: bool = False  # known only with the option `profile`
    missed_remarks: list[str] = field(default_factory=list)

    def parse_output(self, output: str) -> None:
        """Updates the result from the harness's `output` for this program."""
        counters = re.findall(r"^polyloom: .* calls=(\d+) .* fast=(\d+)", output, re.M)
        self.is_transformed |= any(int(calls) for calls, _ in counters)
        self.ran_fast_path = any(int(fast_calls) for _, fast_calls in counters)
        completion = re.search(r"^completed (\d+) trials", output, re.M)
        self.trial_count = int(completion[1]) if completion else 0
        failures = re.findall(r"^failure: (.*)", output, re.M)
        if completion:
            self.failure = failures[0] if failures else None
        else:
            self.failure = failures[-1] if failures else f"the program exits early: {output.strip()}"


class Batch:
    """The files of one build of `sources`. In program N, the prefix `kernel` of each symbol becomes `<build>_N`."""

    def __init__(self, runner: "Runner", sources: list[Source], configuration: Configuration, directory: Path) -> None:
        self.runner, self.sources, self.configuration, self.directory = runner, sources, configuration, directory
        self.results = [Result() for _ in sources]
        self.objects = [str(runner.directory / f"{name}.o") for name in HARNESS_FILES]

    def compile_drivers(self) -> None:
        """The kernels are weak symbols, so a reference that was not compiled is null."""
        lines, entries = ['#include "harness.h"'], []
        for index, source in enumerate(self.sources):
            builds = [f"{build}_{index}" for build in Build]
            lines += [f"__attribute__((weak)) void {name}(void);" for name in builds]
            lines += [f"static void run_driver_{index}(void) {{", source.driver, "}"]
            entries.append(f"{{run_driver_{index}, {', '.join(builds)}}}")
        lines.append(f"const struct program programs[] = {{{', '.join(entries)}}};")
        (self.directory / "drivers.c").write_text("\n".join(lines))
        has_errno = self.configuration.language.uses_clang and "-fno-math-errno" not in self.configuration.flags
        command = get_c_command("-w", "-fwrapv", "-fmath-errno" if has_errno else "-fno-math-errno", "drivers.c")
        run_tool("the compilation of the driver", command, self.directory)
        self.objects.append("drivers.o")

    def compile_kernels(self, build: Build, indices: list[int]) -> None:
        if not indices:
            return
        language, stem = self.configuration.language, f"{build}_kernels{len(self.objects)}"
        text, first_lines = PRELUDES[language] + "\n", []
        for index in indices:
            first_lines.append(text.count("\n") + 1)
            text += re.sub(r"\bkernel", f"{build}_{index}", self.sources[index].kernel) + "\n"
        (self.directory / f"{stem}.{language}").write_text(text)
        command = get_compile_command(self.configuration, build, f"{stem}.{language}", self.runner.plugin)
        timeout = COMPILE_TIMEOUT_SECONDS + len(indices) - 1
        diagnostics = run_tool(f"the {build} compilation", command, self.directory, timeout, self.configuration.options)
        # References come first, so they supply the template instantiations that the builds have in common.
        self.objects.insert(len(self.objects) if build is Build.TRANSFORMED else 0, f"{stem}.o")
        if internal_error := re.search(r"internal error.*", diagnostics):
            raise BuildError(f"remark: {internal_error[0]}")
        remark_pattern = rf"\b{stem}\.{language}:(\d+):\d+.*?: ((?:optimized|loop left as it is).*?)(?: \[-R.*)?$"
        for line, remark in re.findall(remark_pattern, diagnostics, re.M):
            result = self.results[indices[bisect.bisect(first_lines, int(line)) - 1]]
            if remark.startswith("optimized"):
                result.is_transformed = True
            else:
                result.missed_remarks.append(remark)

    def needs_large_sizes(self, index: int) -> bool:
        """Returns true if program `index` may have a size test. Remarks from rustc do not identify the program."""
        may_be_transformed = self.results[index].is_transformed or self.configuration.language is Language.RUST
        return may_be_transformed and not self.configuration.is_forced

    def link_and_run(self, indices: list[int]) -> None:
        run_tool("the link", get_link_command(self.configuration, self.objects, "batch"), self.directory)
        arguments = [word for index in indices for word in ["--large"] * self.needs_large_sizes(index) + [str(index)]]
        output = subprocess.check_output(
            [self.directory / "batch", *arguments],
            stderr=subprocess.STDOUT,
            text=True,
            errors="replace",
            env={"OMP_NUM_THREADS": "3", "KMP_BLOCKTIME": "0"},
        )
        for index, section in zip(indices, re.split(r"^== program \d+\n", output, flags=re.M)[1:], strict=True):
            self.results[index].parse_output(section)

    def choose_first_references(self, source: Source) -> list[Build]:
        """Returns only the unoptimized build, which is cheap, if it predicts the plain build's results."""
        if self.configuration.language is Language.FORTRAN:  # flang contracts only when it optimizes.
            return [Build.PLAIN]
        return [Build.UNOPTIMIZED, *[Build.PLAIN] * bool(MINNUM_PATTERN.search(source.kernel))]

    def run_programs(self) -> list[Result]:
        """Runs all programs, then runs those that failed again with both references."""
        indices = list(range(len(self.sources)))
        first_references = [self.choose_first_references(source) for source in self.sources]
        self.compile_drivers()
        for build in REFERENCES:
            self.compile_kernels(build, [index for index in indices if build in first_references[index]])
        self.compile_kernels(Build.TRANSFORMED, indices)
        self.link_and_run(indices)
        suspects = [index for index in indices if self.results[index].failure and len(first_references[index]) == 1]
        if suspects:
            for build in REFERENCES:
                self.compile_kernels(build, [index for index in suspects if build not in first_references[index]])
            self.link_and_run(suspects)
        return self.results


class Runner:
    def __init__(self, plugin: Path | None, directory: Path) -> None:
        self.plugin, self.directory = plugin, directory
        sources = [str(HARNESS_DIRECTORY / f"{name}.c") for name in HARNESS_FILES]
        run_tool(
            "the compilation of the harness", get_c_command("-O1", "-Wall", "-Wextra", "-Werror", *sources), directory
        )

    def run_programs(self, sources: list[Source], configuration: Configuration) -> list[Result]:
        """If the batch does not build, bisects it to find the programs that are the cause."""
        try:
            with tempfile.TemporaryDirectory(dir=self.directory) as directory:
                return Batch(self, sources, configuration, Path(directory)).run_programs()
        except BuildError as error:
            if len(sources) == 1:
                return [Result(failure=str(error))]
        halves = sources[: len(sources) // 2], sources[len(sources) // 2 :]
        return [result for half in halves for result in self.run_programs(half, configuration)]
