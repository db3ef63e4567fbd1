"""Inserts code before and between nests that makes it unsafe to evaluate a run-time guard early or to fuse loops."""

import ast
from random import Random

from .nests import (
    INTEGER_ARRAYS,
    LABEL_ARRAY,
    SIZES,
    analyze_nest,
    collect_names,
    iterate_blocks,
    parse_expression,
    parse_statements,
)


def list_value_arrays(nest: ast.Module) -> dict[str, int]:
    """Returns the rank of each array of `nest` whose elements are scalars of the program's element type."""
    info = analyze_nest(nest)
    return {name: rank for name, rank in info.ranks.items() if name not in (*INTEGER_ARRAYS, *info.struct_arrays)}


def list_outer_loops(nest: ast.Module) -> list[ast.For]:
    return [statement for statement in nest.body if isinstance(statement, ast.For)]


def insert_error_exit(nest: ast.Module, random: Random) -> None:
    """Inserts an exit that depends on an array element before, between or after the nests."""
    if arrays := list_value_arrays(nest):
        name = random.choice(list(arrays))
        error_exit = f"if {name}[{', '.join('0' * arrays[name])}] > limit: {random.choice(['return', 'raise'])}"
        nest.body.insert(random.randint(0, len(nest.body)), parse_statements(error_exit)[0])


def insert_table_check(nest: ast.Module, random: Random) -> None:
    """Makes an outer loop divide by `Count[i]`, which is zero only after the row at which `End[i]` exits the kernel."""
    ranges_from_zero = [f"range({size})" for size in SIZES]
    if loops := [loop for loop in list_outer_loops(nest) if ast.unparse(loop.iter) in ranges_from_zero]:
        loop = random.choice(loops)
        i = ast.unparse(loop.target)
        loop.body[:0] = parse_statements(f"if Total[{i}] // Count[{i}] > 1000: raise\nif End[{i}] != 0: raise")


def insert_divided_bound(nest: ast.Module, random: Random) -> None:
    """Divides a loop bound by the input `divisor`, after an exit that is taken if `divisor` is zero."""
    candidates = [
        (body, index, loop.iter)
        for body, _ in iterate_blocks(nest.body)
        for index, loop in enumerate(body)
        if isinstance(loop, ast.For) and isinstance(loop.iter, ast.Call) and ast.unparse(loop.iter.args[0]) in SIZES
    ]
    if candidates:
        body, index, call = random.choice(candidates)
        call.args[0] = parse_expression(f"{ast.unparse(call.args[0])} // divisor")
        body.insert(random.randint(0, index), parse_statements("if divisor == 0: raise")[0])


def insert_pointer_swap(nest: ast.Module, random: Random) -> None:
    """Swaps two arrays of equal rank before or between the nests, possibly under a condition."""
    arrays = list_value_arrays(nest)
    if pairs := [(a, b) for a in arrays for b in arrays if a < b and arrays[a] == arrays[b]]:
        a, b = random.choice(pairs)
        swap = f"{random.choice(['', '', 'if n > m: '])}{a}, {b} = {b}, {a}"
        nest.body.insert(random.randrange(len(nest.body)), parse_statements(swap)[0])


def insert_pointer_binding(nest: ast.Module, random: Random) -> None:
    """Inserts `bind(A)` before the first use of an array: a loop that sets the pointer through which A is accessed."""
    if arrays := sorted(list_value_arrays(nest).keys() - analyze_nest(nest).swapped):
        name = random.choice(arrays)
        first_use = next(index for index, statement in enumerate(nest.body) if name in collect_names(statement))
        nest.body.insert(first_use, parse_statements(f"bind({name})")[0])


def append_label_nest(nest: ast.Module, random: Random) -> None:
    """Appends a nest that fills `Label`, an array of another type that may reuse the memory of a dead array.

    It has the loops of a store in the last nest, and reads the stored elements, so that the two nests can be fused.
    """
    last_nest, candidates = nest.body[-1], []
    for store in ast.walk(last_nest):
        match store:
            case ast.Assign([ast.Subscript() as target]) | ast.AugAssign(ast.Subscript() as target):
                names = collect_names(target.slice)
                enclosing = [
                    loop for loop in ast.walk(last_nest) if isinstance(loop, ast.For) and store in ast.walk(loop)
                ]
                loops = [loop for loop in enclosing if ast.unparse(loop.target) in names]
                variables = {ast.unparse(loop.target) for loop in loops}
                used = names | collect_names(*(loop.iter for loop in loops))
                if loops and used <= {*variables, *SIZES, "range", "reversed"}:
                    candidates.append((target, loops))
    if candidates:
        target, loops = random.choice(candidates)
        lines = [f"for {ast.unparse(loop.target)} in {ast.unparse(loop.iter)}:" for loop in loops]
        lines.append(f"{LABEL_ARRAY}[{ast.unparse(target.slice)}] = 1 if {ast.unparse(target)} > beta else 0")
        nest.body += parse_statements("\n".join(" " * depth + line for depth, line in enumerate(lines)))


def insert_hazards(nest: ast.Module, random: Random, has_raw_pointers: bool) -> None:
    """Applies each insertion with a small probability. Those that need C's pointers require `has_raw_pointers`."""
    insertions = [insert_error_exit, insert_divided_bound, insert_table_check, insert_pointer_swap]
    insertions += [insert_pointer_binding, append_label_nest] if has_raw_pointers else []
    for insert in insertions:
        if random.random() < 0.07:
            insert(nest, random)
