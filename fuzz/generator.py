"""Generates loop nests: one from `families.nests`, a mutant of one, or a fully random one."""

import ast
import copy
from pathlib import Path
from random import Random

from .nests import (
    INTEGER_ARRAYS,
    SIZES,
    get_subscripts,
    iterate_blocks,
    list_accesses,
    parse_expression,
    parse_statements,
)

FAMILIES = {
    node.name: ast.Module(node.body, [])
    for node in ast.parse(Path(__file__).with_name("families.nests").read_text()).body
    if isinstance(node, ast.FunctionDef)
}
RANKS = {"P": 2, "Q": 2, "R": 2, "U": 1, "V": 1, "H": 3}


class NestGenerator:
    """Generates random loops and statements that access `arrays`."""

    def __init__(self, random: Random, arrays: list[tuple[str, int, str]]) -> None:
        self.random = random
        self.arrays = arrays  # name, rank and field

    def generate_subscript(self, iterators: tuple[str, ...]) -> str:
        i, j = self.random.choices(iterators, k=2)
        common = [i] * 24 + [f"{i} + 1"] * 5 + [f"{i} + 2"] * 2
        rare = ["0", f"2 * {i}", f"{i} // 2", f"{i} + {j}", f"{i} % 3", f"90 - {i}", "n"]
        return self.random.choice(
            [*common, *rare, self.generate_wrapping_index(i, j), self.generate_wrapping_index(i, j)]
        )

    def generate_wrapping_index(self, i: str, j: str) -> str:
        """Returns an index whose value depends on the width and the signedness of its type."""
        constant = self.random.choice([1, 2, 3, 5, 7, 30, 60, 100, 250])
        return self.random.choice(
            [
                f"uchar({i} + {constant})",
                f"uchar({i} * {constant} - {j})",
                f"schar({i} + {constant}) + 128",
                f"uchar(origin + {i})",
                f"unsigned(origin + {i}) % 64",
                f"unsigned({i} - {constant}) >> 26",
                f"min(unsigned({i} - {constant}), 20)",
                f"({i} - {constant}) // 4 + 70",
                f"({i} - {constant}) % 4 + 3",
                f"(({i} - {constant}) >> 1) + 130",
                f"({i} + {constant}) & {self.random.choice([1, 6, 7, 254])}",
                f"{i} | 1",
                f"{i} ^ 1",
                f"max({i}, {j}) - min({i}, {j})",
                f"({i} if {i} < {constant} else {j})",
                f"{i} * {j} % 5",
            ]
        )

    def generate_access(self, iterators: tuple[str, ...]) -> str:
        array, rank, field = self.random.choice(self.arrays)
        if rank <= len(iterators) and self.random.random() < 0.8:
            subscripts = [self.generate_subscript((i,)) for i in self.random.sample(iterators, rank)]
        else:
            subscripts = [self.generate_subscript(iterators) for _ in range(rank)]
        return f"{array}[{', '.join(subscripts)}]{field}"

    def generate_value(self, iterators: tuple[str, ...], depth: int = 2) -> str:
        if depth == 0 or self.random.random() < 0.3:
            rare = ["alpha", "s", "s", self.random.choice(iterators), f"L[K[{iterators[-1]}] & 7]"]
            return self.generate_access(iterators) if self.random.random() < 0.8 else self.random.choice(rare)
        a, b = self.generate_value(iterators, depth - 1), self.generate_value(iterators, depth - 1)
        common = [f"({a} + {b})", f"({a} - {b})", f"({a} * {b})", f"({a} * {b})"] * 3
        rare = [
            f"min({a}, {b})",
            f"({a} / {b})",
            f"sqrt({a})",
            f"abs({a})",
            f"({a} if {self.generate_condition(iterators)} else {b})",
        ]
        return self.random.choice(common + rare)

    def generate_condition(self, iterators: tuple[str, ...]) -> str:
        i, j = self.random.choices(iterators, k=2)
        size, relation = self.random.choice(SIZES), self.random.choice(["<", "<=", ">", "==", "!="])
        return self.random.choice(
            [
                f"{i} {relation} {self.generate_subscript(iterators)}",
                f"{i} + {j} {relation} {size}",
                f"{i} - 1 {relation} {size} - {j}",
                f"{i} > 0 and {j} < {size} - 1",
                f"{i} == 0 or {j} == {size} - 1",
                f"({i} - {j} + 1) % 3 == 1",
                f"({i} - 5) // 2 < {j}",
                f"{i} & 1 == 0",
                f"{size} > 4",
                f"({self.generate_wrapping_index(i, j)}) {relation} {size}",
                f"unsigned({i} - 2) < {size}",
                f"int(origin + {i}) {relation} int(origin + {size})",
                f"{self.generate_access(iterators)} > 0",
                f"{self.generate_access(iterators)} < {self.generate_access(iterators)}",
            ]
        )

    def generate_statement(self, iterators: tuple[str, ...]) -> ast.stmt:
        target = "s" if self.random.random() < 0.2 else self.generate_access(iterators)
        text = f"{target} {self.random.choice(['=', '+=', '+=', '-='])} {self.generate_value(iterators)}"
        return ast.parse(
            f"if {self.generate_condition(iterators)}: {text}" if self.random.random() < 0.15 else text
        ).body[0]

    def generate_range(self, iterators: tuple[str, ...]) -> ast.expr:
        size = self.random.choice(SIZES)
        choices = [size] * 8 + [f"1, {size}", f"{size} - 1", f"0, {size}, 2", f"1, {size}, 3", "5", f"{size} // 2"]
        for i in iterators[-2:]:
            choices += [i, f"{i} + 1", f"{i}, {size}", f"{i} + 1, {size}", f"min({i} + 2, {size})"]
            choices.append(
                self.random.choice(
                    [f"{i} // 2, {size}", f"{size} - {i}", f"{i} % 2, {size}, 2", self.generate_wrapping_index(i, i)]
                )
            )
        text = f"range({self.random.choice(choices)})"
        return parse_expression(f"reversed({text})" if self.random.random() < 0.1 else text)

    def generate_loop(self, iterators: tuple[str, ...]) -> ast.stmt:
        inner = (*iterators, "ijkh"[len(iterators)])
        nesting_probability = [0.95, 0.5, 0.05, 0][len(iterators)]
        count = self.random.choice([1, 1, 1, 2, 2, 3][: 6 - len(iterators) // 2])
        body = [
            self.generate_loop(inner) if self.random.random() < nesting_probability else self.generate_statement(inner)
            for _ in range(count)
        ]
        return ast.For(ast.Name(inner[-1]), self.generate_range(iterators), body, [], lineno=0)

    def mutate_nest(self, nest: ast.Module) -> None:
        body, iterators = self.random.choice([block for block in iterate_blocks(nest.body) if all(block)])
        position = self.random.randrange(len(body))
        statement, kind = body[position], self.random.randrange(8)
        accesses = list_accesses(statement)
        if kind == 0:
            body.insert(self.random.randint(0, len(body)), self.generate_statement(iterators))
        elif kind == 1:
            body[position] = ast.If(parse_expression(self.generate_condition(iterators)), [statement], [])
        elif kind == 2:
            condition = self.random.choice(
                [f"{self.generate_access(iterators)} > limit", self.generate_condition(iterators)]
            )
            body.insert(
                position, ast.parse(f"if {condition}: {self.random.choice(['return', 'break', 'continue'])}").body[0]
            )
        elif kind == 3 and isinstance(statement, ast.For):
            statement.iter = self.generate_range(iterators)
        elif kind == 4 and len(body) > 1:
            body.append(body.pop(position))
        elif kind == 5 and accesses:
            get_subscripts(self.random.choice(accesses)).reverse()
        elif kind == 6 and accesses:
            access = self.random.choice(accesses)
            same_rank = [
                array for array, rank, field in self.arrays if rank == len(get_subscripts(access)) and not field
            ]
            if ast.unparse(access.value) in same_rank:
                access.value = ast.Name(self.random.choice(same_rank))
        elif accesses:
            access = self.random.choice(accesses)
            shifted = [f"({ast.unparse(index)}) + {self.random.randrange(2)}" for index in get_subscripts(access)]
            if "K[" not in ast.unparse(access):
                access.slice = parse_expression(", ".join(index.removesuffix(" + 0") for index in shifted))


def list_arrays(nest: ast.Module) -> list[tuple[str, int, str]]:
    fields = {id(node.value): f".{node.attr}" for node in ast.walk(nest) if isinstance(node, ast.Attribute)}
    found = {
        (ast.unparse(access.value), len(get_subscripts(access)), fields.get(id(access), ""))
        for access in list_accesses(nest)
    }
    return sorted(array for array in found if array[0] not in INTEGER_ARRAYS)


def generate_nest(random: Random, family: str | None) -> tuple[str, ast.Module]:
    """Returns the name of a family, which is `family` if given, and a nest derived from it."""
    family = family or ("random" if random.random() < 0.25 else random.choice(list(FAMILIES)))
    if family == "random":
        generator = NestGenerator(random, [(array, RANKS[array], "") for array in random.sample(list(RANKS), 3)])
        return family, ast.Module([generator.generate_loop(()) for _ in range(random.choice([1, 1, 1, 2]))], [])
    nest = copy.deepcopy(FAMILIES[family])
    second_nest = copy.deepcopy(random.choice(list(FAMILIES.values())))
    if random.random() < 0.12 and "." not in ast.unparse(nest) + ast.unparse(second_nest):
        nest.body += parse_statements("report()") * random.randrange(2) + second_nest.body
    if random.random() < 0.08:
        body = nest.body + parse_statements("report()") * random.randrange(2)
        nest.body = [ast.For(ast.Name("r"), parse_expression("range(min(p, 3))"), body, [], lineno=0)]
    generator = NestGenerator(random, list_arrays(nest))
    for _ in range(random.choice([0, 0, 0, 1, 1, 2, 3])):
        generator.mutate_nest(nest)
    if random.random() < 0.15:  # With a single size, LLVM merges loop guards and the problem is square.
        for node in ast.walk(nest):
            if isinstance(node, ast.Name) and node.id in SIZES:
                node.id = "n"
    return family, nest
