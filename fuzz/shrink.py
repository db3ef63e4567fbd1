"""Searches for a smaller program that fails in the same way."""

import ast
import re
from collections.abc import Iterator
from dataclasses import replace

from .nests import iterate_blocks
from .program import Program
from .runner import Runner

RETAINED_OPTIONS = ("force", "no-dispatch", "profile")


def remove_statements(nest: str) -> Iterator[str]:
    """Yields `nest` without one statement, or with one loop or branch replaced by its body."""
    blocks = enumerate(iterate_blocks(ast.parse(nest).body))
    for block_index, position in [(index, position) for index, (body, _) in blocks for position in range(len(body))]:
        for keeps_body in (False, True):
            tree = ast.parse(nest)
            body = list(iterate_blocks(tree.body))[block_index][0]
            statement = body.pop(position)
            if keeps_body and isinstance(statement, ast.If | ast.For):
                body[position:position] = statement.body
                if isinstance(statement, ast.For):
                    iterator = ast.unparse(statement.target)
                    for node in (node for inner in statement.body for node in ast.walk(inner)):
                        if isinstance(node, ast.Name) and node.id == iterator:
                            node.id = "0"
            elif keeps_body:
                continue
            if body:
                yield ast.unparse(tree)


def remove_operations(nest: str) -> Iterator[str]:
    """Yields `nest` with one operation replaced by one of its operands."""
    for node in ast.walk(ast.parse(nest)):
        match node:
            case ast.BinOp(left, ast.Add() | ast.Sub() | ast.Mult() | ast.Div(), right) | ast.IfExp(_, left, right):
                operands = [left, right]
            case ast.Call(ast.Name("min" | "max" | "sqrt" | "abs" | "reversed"), operands) | ast.BoolOp(_, operands):
                pass
            case _:
                continue
        for operand in operands:
            lines = nest.splitlines()
            line = lines[node.lineno - 1]
            lines[node.lineno - 1] = f"{line[: node.col_offset]}({ast.unparse(operand)}){line[node.end_col_offset :]}"
            yield ast.unparse(ast.parse("\n".join(lines)))


def generate_candidates(program: Program) -> Iterator[Program]:
    configuration = program.configuration
    yield from (replace(program, nest=nest) for nest in remove_statements(program.nest))
    for name in program.list_non_default_choices():
        yield replace(program, default_choices=program.default_choices | {name})
    for removed in (*configuration.flags[2:], *configuration.options):
        if removed not in RETAINED_OPTIONS:
            flags = tuple(flag for flag in configuration.flags if flag != removed)
            options = tuple(option for option in configuration.options if option != removed)
            yield replace(program, configuration=replace(configuration, flags=flags, options=options))
    yield from (replace(program, nest=nest) for nest in remove_operations(program.nest))


def classify_failure(failure: str) -> str:
    """Returns `failure` without the numbers and inputs that vary between failures of one kind."""
    return re.sub(r"-?\d+", "N", failure.partition(", with sizes")[0])[:100]


def shrink_program(runner: Runner, program: Program, failure: str) -> tuple[Program, str]:
    """Accepts candidates greedily. After a success it continues at the same index, since earlier candidates failed."""
    index = 0
    while index < len(candidates := list(generate_candidates(program))):
        candidate = candidates[index]
        try:
            source = candidate.render_source()
        except ValueError:  # The candidate is not a valid nest.
            new_failure = None
        else:
            new_failure = runner.run_programs([source], candidate.configuration)[0].failure
        if new_failure and classify_failure(new_failure) == classify_failure(failure):
            program, failure = candidate, new_failure
        else:
            index += 1
    return program, failure
