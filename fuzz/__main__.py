"""Generates C, C++, Fortran and Rust programs, builds each with and without the plugin, and compares their behavior.

A program is a function of its seed. A failing program is shrunk and saved as a lit test.
"""

import argparse
import os
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from .configuration import Language
from .generator import FAMILIES
from .program import BATCH_SIZE, format_test, generate_program, read_test
from .runner import Runner
from .shrink import classify_failure, shrink_program
from .summary import Outcome, check_coverage, print_failure_kinds, print_missed_remarks


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python3 -m fuzz", description=__doc__)
    parser.add_argument("--plugin", default="target/release/libpolyloom.so", help="'' tests the fuzzer alone")
    parser.add_argument("--seed", type=int, default=0, help="the seed of the first program")
    parser.add_argument("--count", type=int, default=1000, help="the number of programs")
    parser.add_argument("--jobs", type=int, default=len(os.sched_getaffinity(0)), help="the number of parallel batches")
    parser.add_argument("--language", type=Language, choices=list(Language), help="write only this language")
    parser.add_argument("--family", choices=["random", *FAMILIES], metavar="NAME", help="a nest of fuzz/families.nests")
    parser.add_argument("--shrink", type=int, default=3, metavar="N", help="shrink the first N kinds of failure")
    parser.add_argument("--failures", type=Path, default=Path("target/fuzz"), help="the directory for failing programs")
    parser.add_argument(
        "--need-fast", type=float, default=0.5, help="the share of each language that must run the fast path"
    )
    parser.add_argument("--verbose", action="store_true", help="list the programs whose fast path did not run")
    parser.add_argument("--show", action="store_true", help="print the first program and exit")
    parser.add_argument("--replay", type=Path, metavar="FILE", help="run one saved program")
    arguments = parser.parse_args()
    arguments.plugin = Path(arguments.plugin).resolve() if arguments.plugin else None
    if arguments.plugin and not arguments.plugin.exists() and not arguments.show:
        parser.error(f"no plugin at {arguments.plugin}: run `cargo build --release`")
    if arguments.count < 1 or arguments.jobs < 1 or arguments.seed < 0:
        parser.error("--count and --jobs must be positive, and --seed must not be negative")
    return arguments


def replay_test(runner: Runner, path: Path) -> int:
    try:
        source, configuration = read_test(path)
    except (OSError, ValueError) as error:
        sys.exit(f"cannot replay {path}: {error}")
    result = runner.run_programs([source], configuration.adapt_to_host())[0]
    fast_path = "ran" if result.ran_fast_path else "did not run" if configuration.is_profiled else "was not profiled"
    print(result.failure or f"agrees in {result.trial_count} trials; the fast path {fast_path}")
    return 1 if result.failure or not result.trial_count else 0


def save_failures(runner: Runner, outcomes: list[Outcome], arguments: argparse.Namespace) -> None:
    arguments.failures.mkdir(parents=True, exist_ok=True)
    shrunk_kinds: set[str] = set()
    for program, result in outcomes:
        if not result.failure:
            continue
        kind = classify_failure(result.failure)
        if len(shrunk_kinds) < arguments.shrink and kind not in shrunk_kinds:
            shrunk_kinds.add(kind)
            program, failure = shrink_program(runner, program, result.failure)
            print(f"seed {program.seed}, shrunk: {failure}\n{program.nest}", flush=True)
        path = arguments.failures / f"{program.seed}.{program.configuration.language}"
        path.write_text(format_test(program.render_source(), program.configuration))
    print(f"The failing programs are in {arguments.failures}. Move each to test/fuzz once its cause is fixed.")


def print_outcome(outcome: Outcome, is_verbose: bool) -> None:
    program, result = outcome
    is_covered = result.ran_fast_path if program.configuration.is_profiled else result.is_transformed
    if result.failure or (is_verbose and not is_covered):
        missed_reason = (
            "the guard always fails" if result.is_transformed else next(iter(result.missed_remarks), "no remark")
        )
        description = f"{program.configuration.language.display_name}, {program.family}, {result.trial_count} trials"
        print(f"seed {program.seed} ({description}): {result.failure or missed_reason}", flush=True)


def run_batches(runner: Runner, arguments: argparse.Namespace) -> list[Outcome]:
    end_seed = arguments.seed + arguments.count

    def run_batch(batch_seed: int) -> list[Outcome]:
        seeds = range(max(batch_seed, arguments.seed), min(batch_seed + BATCH_SIZE, end_seed))
        programs = [generate_program(seed, arguments.family, arguments.language) for seed in seeds]
        results = runner.run_programs([program.render_source() for program in programs], programs[0].configuration)
        return list(zip(programs, results, strict=True))

    outcomes = []
    batch_seeds = range(arguments.seed // BATCH_SIZE * BATCH_SIZE, end_seed, BATCH_SIZE)
    with ThreadPoolExecutor(arguments.jobs) as pool:
        for outcome in (outcome for batch in pool.map(run_batch, batch_seeds) for outcome in batch):
            outcomes.append(outcome)
            print_outcome(outcome, arguments.verbose)
            if len(outcomes) % 1000 == 0:
                print(f"{len(outcomes)} programs so far", flush=True)
    return outcomes


def run_fuzzer(runner: Runner, arguments: argparse.Namespace) -> int:
    start_time = time.monotonic()
    outcomes = run_batches(runner, arguments)
    seconds = time.monotonic() - start_time
    failure_count = sum(bool(result.failure) for _, result in outcomes)
    if failure_count:
        print_failure_kinds(outcomes)
        save_failures(runner, outcomes, arguments)
    if arguments.verbose:
        print_missed_remarks(outcomes)
    has_coverage = check_coverage(outcomes, arguments.need_fast if arguments.plugin else 0)
    print(
        f"{len(outcomes)} programs from seed {arguments.seed}, {failure_count} failed;",
        f"{sum(result.trial_count for _, result in outcomes)} calls compared;",
        f"{len(outcomes) / seconds:.1f} programs a second",
    )
    return 1 if failure_count or not has_coverage else 0


def main() -> int:
    arguments = parse_arguments()
    if arguments.show:
        program = generate_program(arguments.seed, arguments.family, arguments.language)
        print(format_test(program.render_source(), program.configuration), end="")
        return 0
    with tempfile.TemporaryDirectory(prefix="polyloom-fuzz-") as directory:
        runner = Runner(arguments.plugin, Path(directory))
        return replay_test(runner, arguments.replay) if arguments.replay else run_fuzzer(runner, arguments)


sys.exit(main())
