"""A generated program, its source code, and its file format, which is a lit test."""

import ast
import re
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from random import Random

from .choices import Choices
from .configuration import Configuration, Language, draw_configuration
from .generator import generate_nest
from .hazards import insert_hazards
from .languages.c import CWriter
from .languages.cpp import CppWriter
from .languages.driver import emit_driver
from .languages.fortran import FortranWriter
from .languages.rust import RustWriter
from .languages.writer import Writer
from .nests import analyze_nest

BATCH_SIZE = 20  # This many consecutive seeds share a configuration.
WRITERS: dict[Language, type[Writer]] = {
    Language.C: CWriter,
    Language.CPP: CppWriter,
    Language.FORTRAN: FortranWriter,
    Language.RUST: RustWriter,
}


@dataclass(frozen=True)
class Source:
    kernel: str
    driver: str  # the body of a C function


@dataclass(frozen=True)
class Program:
    seed: int
    family: str
    nest: str
    configuration: Configuration
    default_choices: frozenset[str] = frozenset()

    def render_source(self, choices: Choices | None = None) -> Source:
        writer = WRITERS[self.configuration.language](
            ast.parse(self.nest), choices or Choices(self.seed, self.default_choices)
        )
        return Source("\n".join(writer.emit_kernel()), "\n".join(emit_driver(writer)))

    def list_non_default_choices(self) -> list[str]:
        choices = Choices(self.seed, self.default_choices)
        self.render_source(choices)
        return choices.non_defaults


def generate_program(seed: int, family: str | None, language: Language | None) -> Program:
    random, configuration = Random(seed), draw_configuration(seed // BATCH_SIZE, language)
    while True:
        with suppress(ValueError):  # A mutation can remove the last access to a swapped array.
            family_name, nest = generate_nest(random, family)
            insert_hazards(nest, random, has_raw_pointers=configuration.language.uses_clang)
            analyze_nest(nest)
            return Program(seed, family_name, ast.unparse(nest), configuration)


def format_test(source: Source, configuration: Configuration) -> str:
    """Returns a lit test that passes if all builds of `source` agree. The driver is in comments."""
    comment = configuration.language.comment_prefix
    header = [
        "RUN: %fuzz --replay %s",
        f"flags: {' '.join(configuration.flags)}",
        f"options: {';'.join(configuration.options)}",
    ]
    lines = [*(f"{comment} {line}".rstrip() for line in header), "", source.kernel, ""]
    return "\n".join([*lines, *(f"{comment} driver: {line}" for line in source.driver.splitlines()), ""])


def read_test(path: Path) -> tuple[Source, Configuration]:
    """Parses the output of `format_test`. Raises `ValueError` if `path` has another format."""
    language, text = Language(path.suffix.removeprefix(".")), path.read_text()
    field_pattern = re.compile(rf"^{language.comment_prefix} (flags|options|driver): ?(.*)", re.M)
    fields: dict[str, list[str]] = {"flags": [], "options": [], "driver": []}
    for name, value in field_pattern.findall(text):
        fields[name].append(value)
    if missing := [name for name, values in fields.items() if not values]:
        raise ValueError(f"{path} has no '{missing[0]}:' comment")
    options = tuple(filter(None, fields["options"][0].split(";")))
    source = Source(field_pattern.sub("", text), "\n".join(fields["driver"]))
    return source, Configuration(language, tuple(fields["flags"][0].split()), options)
