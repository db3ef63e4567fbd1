"""Recognizes loops that Fortran's array syntax can express."""

import ast
from dataclasses import dataclass

from ..nests import LoopRange, collect_names, get_subscripts, list_accesses, parse_loop_range, split_offset


@dataclass
class ArrayStatement:
    """`target = value` over `ranges`, where `mask` holds. With `reduction`, `target = reduction(target, value)`.

    An array assignment evaluates `value` before it stores, so its result may differ from the loop's. It accesses the
    same elements, and all builds compute the same result.
    """

    ranges: dict[str, LoopRange]
    target: ast.expr
    value: ast.expr
    mask: ast.expr | None = None
    reduction: str | None = None  # "+", "min" or "max"


def list_section_variables(access: ast.Subscript, variables: set[str]) -> list[str]:
    """Returns the base expression of each subscript of `access` that uses one of `variables`."""
    subscripts = [subscript for subscript in get_subscripts(access) if collect_names(subscript) & variables]
    return [ast.unparse(split_offset(subscript)[0]) for subscript in subscripts]


def is_conformable(nodes: list[ast.expr], variables: set[str]) -> bool:
    """Returns true if `nodes` use `variables` only as subscripts plus constants, all of them and in one order."""
    sections = [found for access in list_accesses(*nodes) if (found := list_section_variables(access, variables))]
    use_count = sum(isinstance(child, ast.Name) and child.id in variables for node in nodes for child in ast.walk(node))
    is_consistent = all(section == sections[0] and sorted(section) == sorted(variables) for section in sections)
    return is_consistent and use_count == len(sections) * len(variables)


def match_statement(statement: ast.stmt, ranges: dict[str, LoopRange]) -> ArrayStatement | None:
    def is_section(node: ast.expr) -> bool:
        return bool(collect_names(node) & ranges.keys())

    match statement:
        case ast.If(mask, [assignment], []) if is_section(mask):
            masked = match_statement(assignment, ranges)
            if masked and not masked.reduction and not masked.mask:
                return ArrayStatement(ranges, masked.target, masked.value, mask)
        case ast.Assign([target], value) if is_section(target):
            return ArrayStatement(ranges, target, value)
        case ast.AugAssign(target, operator, value) if is_section(target):
            return ArrayStatement(ranges, target, ast.BinOp(target, operator, value))
        case ast.AugAssign(target, ast.Add(), value) if is_section(value):
            return ArrayStatement(ranges, target, value, reduction="+")
        case ast.Assign([target], ast.Call(ast.Name("min" | "max" as function), [accumulator, value])):
            if ast.unparse(accumulator) == ast.unparse(target) and is_section(value):
                return ArrayStatement(ranges, target, value, reduction=function)
    return None


def match_array_statement(loop: ast.For) -> ArrayStatement | None:
    """Returns the array statement for `loop`, if it is a perfect rectangular nest around one conformable statement."""
    ranges: dict[str, LoopRange] = {}
    statement: ast.stmt = loop
    while isinstance(statement, ast.For):
        if len(statement.body) != 1 or collect_names(statement.iter) & ranges.keys():
            return None
        bounds = parse_loop_range(statement)
        ranges[bounds.variable], statement = bounds, statement.body[0]
    found = match_statement(statement, ranges)
    if found and is_conformable([found.target, found.value, *filter(None, [found.mask])], set(ranges)):
        return found
    return None
