"""The language, compiler flags and plugin options that the programs of a batch share."""

from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path
from random import Random
from typing import TypeVar

Item = TypeVar("Item")

CPU_FEATURES = set(Path("/proc/cpuinfo").read_text().split())


class Language(StrEnum):
    """The value is the suffix of a source file."""

    C = "c"
    CPP = "cpp"
    FORTRAN = "f90"
    RUST = "rs"

    @property
    def display_name(self) -> str:
        return {"c": "C", "cpp": "C++", "f90": "Fortran", "rs": "Rust"}[self]

    @property
    def comment_prefix(self) -> str:
        return "!" if self is Language.FORTRAN else "//"

    @property
    def uses_clang(self) -> bool:
        return self in (Language.C, Language.CPP)


# The cycles are indexed by the batch number. Their lengths are coprime, so every combination occurs.
LANGUAGE_CYCLE = [Language.C, Language.CPP, Language.C, Language.FORTRAN, Language.C, Language.RUST]
FORCE_CYCLE = [True, True, False, True, True, True, False]
GENERIC_TARGET_CYCLE = [True, False, False, False, True]
PROFILE_CYCLE = [True] * 10 + [False]
VALIDATE_CYCLE = [False, True, False, False] * 3 + [False]

CLANG_FLAGS = ["-g", "-fPIC", "-fwrapv", "-fno-strict-aliasing", "-fno-math-errno", "-ffp-contract=off"]
OPTIONAL_FLAGS = {
    Language.C: CLANG_FLAGS,
    Language.CPP: CLANG_FLAGS,
    Language.FORTRAN: ["-g", "-fPIC", "-fstack-arrays"],
    Language.RUST: ["-Cdebuginfo=1", "-Coverflow-checks=on"],
}


@dataclass(frozen=True)
class Configuration:
    language: Language
    flags: tuple[str, ...]  # the optimization level, the target, then optional flags
    options: tuple[str, ...]

    @property
    def is_forced(self) -> bool:
        return "force" in self.options

    @property
    def is_profiled(self) -> bool:
        return "profile" in self.options

    def adapt_to_host(self) -> "Configuration":
        """Replaces an AVX-512 target with the host's processor if the host lacks AVX-512."""
        if "avx512f" in CPU_FEATURES:
            return self
        return Configuration(
            self.language, tuple(flag.replace("x86-64-v4", "native") for flag in self.flags), self.options
        )


def get_cyclic(cycle: list[Item], index: int) -> Item:
    return cycle[index % len(cycle)]


def draw_target(random: Random, language: Language, is_generic: bool) -> list[str]:
    """Returns the flags for a target that the host can run."""
    if is_generic or "avx2" not in CPU_FEATURES:
        targets = [["x86-64"]] * 6 + [["x86-64", "-mno-avx512f"]]
    else:
        targets = [["x86-64-v3"]] * 5 + [["native"]]
        targets += [["x86-64-v4", "-mprefer-vector-width=512"]] * 3 * ("avx512f" in CPU_FEATURES)
    processor, *clang_flags = random.choice(targets)
    flag = f"-Ctarget-cpu={processor}" if language is Language.RUST else f"-march={processor}"
    return [flag, *clang_flags] if language.uses_clang else [flag]


def draw_configuration(batch_index: int, language: Language | None) -> Configuration:
    """Returns the configuration of batch number `batch_index`, for `language` if given."""
    random = Random(f"batch {batch_index}")
    language = language or get_cyclic(LANGUAGE_CYCLE, batch_index)
    level = random.choice("22331" if language.uses_clang else "23")
    flags = [f"-Copt-level={level}" if language is Language.RUST else f"-O{level}"]
    flags += draw_target(random, language, get_cyclic(GENERIC_TARGET_CYCLE, batch_index))
    flags += [flag for flag in OPTIONAL_FLAGS[language] if random.random() < 0.12]
    options = ["profile"] * get_cyclic(PROFILE_CYCLE, batch_index)
    options += ["validate"] * get_cyclic(VALIDATE_CYCLE, batch_index)
    if get_cyclic(FORCE_CYCLE, batch_index):
        tiles = random.choice(["", "l1=1K l2=4K", "l1=2K l2=16K", *(f"tile={size}" for size in (1, 2, 3, 5, 8))])
        options += ["force", *tiles.split()]
        # Dispatch compiles each nest once for each instruction set.
        options += ["no-dispatch"] * (flags[1].endswith("=x86-64") and random.random() < 0.65)
        options += ["threads"] * (language.uses_clang and random.random() < 0.1)
    return Configuration(language, tuple(flags), tuple(options))
