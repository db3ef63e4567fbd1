"""The random decisions that turn a nest into source code. Each has a name, so the shrinker can reset it alone."""

import zlib
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TypeVar

Option = TypeVar("Option")


@dataclass
class Choices:
    seed: int
    defaults: frozenset[str] = frozenset()  # the decisions that are forced to their first option
    non_defaults: list[str] = field(default_factory=list)  # the decisions so far that took another option

    def choose_option(self, name: str, options: Sequence[Option]) -> Option:
        """Returns one of `options`, as a function of `seed` and `name`."""
        hash_value = zlib.crc32(f"{self.seed} {name}".encode()) * 0x9E3779B97F4A7C15 >> 40
        chosen = options[0 if name in self.defaults else hash_value % len(options)]
        if chosen != options[0] and name not in self.non_defaults:
            self.non_defaults.append(name)
        return chosen

    def choose_flag(self, name: str, one_in: int) -> bool:
        """Returns true with probability 1 / `one_in`."""
        return self.choose_option(name, [False] * (one_in - 1) + [True])

    def choose_shared(self, kind: str, name: str, options: Sequence[Option], override_one_in: int = 4) -> Option:
        """Returns the program-wide decision `kind`, or with probability 1 / `override_one_in` one for `name` alone."""
        is_overridden = self.choose_flag(f"override {kind} of {name}", override_one_in)
        return self.choose_option(f"{kind} of {name}" if is_overridden else kind, options)
