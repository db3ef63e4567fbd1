"""Summarizes a run and checks that it exercised the transformed code."""

import re
from collections import Counter

from .configuration import Language
from .program import Program
from .runner import Result
from .shrink import classify_failure

Outcome = tuple[Program, Result]

# Without `force`, the cost model and the size test also reject nests, so the floor is this fraction of `--need-fast`.
UNFORCED_FLOOR_FACTOR = 0.2
# A floor applies once this many programs are expected to run the fast path, since smaller samples vary too much.
MIN_EXPECTED_COUNT = 5


def print_missed_remarks(outcomes: list[Outcome]) -> None:
    remarks = (remark for _, result in outcomes for remark in set(result.missed_remarks))
    for remark, count in Counter(re.sub(r"'[^']*'", "'...'", remark) for remark in remarks).most_common(12):
        print(f"{count:6} {remark}")


def print_failure_kinds(outcomes: list[Outcome]) -> None:
    kinds = Counter(classify_failure(result.failure) for _, result in outcomes if result.failure)
    for kind, count in kinds.most_common():
        print(f"{count:6} {kind}")


def check_coverage(outcomes: list[Outcome], min_fast_share: float) -> bool:
    """Prints a line for each language, with and without `force`. Returns false if a fast-path share is too low."""
    is_sufficient = True
    for language in Language:
        for is_forced in (True, False):
            group = [
                (program.configuration, result)
                for program, result in outcomes
                if (program.configuration.language, program.configuration.is_forced) == (language, is_forced)
            ]
            profiled = [result for configuration, result in group if configuration.is_profiled and result.trial_count]
            if not group:
                continue
            line = f"{language.display_name} {'with' if is_forced else 'without'} force: {len(group)} programs"
            if profiled:
                transformed_share = sum(result.is_transformed for result in profiled) / len(profiled)
                fast_share = sum(result.ran_fast_path for result in profiled) / len(profiled)
                line += f"; of {len(profiled)} profiled, {transformed_share:.0%} transformed"
                line += f", {fast_share:.0%} ran the fast path"
                floor = min_fast_share * (1 if is_forced else UNFORCED_FLOOR_FACTOR)
                if len(profiled) * floor >= MIN_EXPECTED_COUNT and fast_share < floor:
                    line += f", which is below the floor of {floor:.0%}"
                    is_sufficient = False
            print(line)
    return is_sufficient
