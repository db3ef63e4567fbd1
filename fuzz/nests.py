"""Queries on loop nests, which are Python syntax trees in the language described in `families.nests`."""

import ast
from collections.abc import Iterator
from dataclasses import dataclass, field

SIZES = ("n", "m", "p")
INPUTS = ("alpha", "beta", "limit")
CASTS = ("uchar", "schar", "unsigned", "int")
TABLE_COLUMNS = {"Total": "TOTALS", "Count": "COUNTS", "End": "END_MARKERS"}  # array name to `enum content`
INTEGER_ARRAYS = ("K", *TABLE_COLUMNS)
LABEL_ARRAY = "Label"


def parse_expression(text: str) -> ast.expr:
    return ast.parse(text, mode="eval").body


def parse_statements(text: str) -> list[ast.stmt]:
    return ast.parse(text).body


def get_subscripts(access: ast.Subscript) -> list[ast.expr]:
    return access.slice.elts if isinstance(access.slice, ast.Tuple) else [access.slice]


def get_array_name(access: ast.expr) -> str:
    return ast.unparse(access).partition("[")[0]


def list_accesses(*nodes: ast.AST) -> list[ast.Subscript]:
    return [child for node in nodes for child in ast.walk(node) if isinstance(child, ast.Subscript)]


def collect_names(*nodes: ast.AST) -> set[str]:
    return {child.id for node in nodes for child in ast.walk(node) if isinstance(child, ast.Name)}


def contains_node(node: ast.AST, *node_types: type[ast.AST]) -> bool:
    return any(isinstance(child, node_types) for child in ast.walk(node))


def iterate_blocks(
    body: list[ast.stmt], iterators: tuple[str, ...] = ()
) -> Iterator[tuple[list[ast.stmt], tuple[str, ...]]]:
    """Yields each statement list in `body`, with the induction variables of the loops that enclose it."""
    yield body, iterators
    for statement in body:
        if isinstance(statement, ast.For):
            yield from iterate_blocks(statement.body, (*iterators, ast.unparse(statement.target)))
        elif isinstance(statement, ast.If):
            yield from iterate_blocks(statement.body, iterators)
            yield from iterate_blocks(statement.orelse, iterators)


def split_offset(node: ast.expr) -> tuple[ast.expr, int]:
    """Splits `node` into a base expression and a constant addend."""
    match node:
        case ast.BinOp(left, ast.Add() | ast.Sub() as operator, ast.Constant(int(constant))):
            base, offset = split_offset(left)
            return base, offset + (constant if isinstance(operator, ast.Add) else -constant)
    return node, 0


def expand_library_calls(nest: ast.Module) -> None:
    """Replaces each `clear` and `move` in `nest` with a loop."""
    for body, _ in list(iterate_blocks(nest.body)):
        for index, statement in enumerate(body):
            match statement:
                case ast.Expr(ast.Call(ast.Name("clear" | "move"), [*accesses, count])):
                    target, source, *_ = [f"{ast.unparse(access)[:-1]} + w]" for access in accesses] + ["0"]
                    body[index] = parse_statements(f"for w in range({ast.unparse(count)}): {target} = {source}")[0]


@dataclass
class LoopRange:
    """The iterations of a loop: from `first` up to `end`, or if `is_reversed` from `end - 1` down to `first`."""

    variable: str
    first: ast.expr
    end: ast.expr
    step: int
    is_reversed: bool


def parse_loop_range(loop: ast.For) -> LoopRange:
    call = loop.iter
    assert isinstance(call, ast.Call)
    is_reversed = ast.unparse(call.func) == "reversed"
    call = call.args[0] if is_reversed else call
    assert isinstance(call, ast.Call)
    first, end, *step = call.args if len(call.args) > 1 else [ast.Constant(0), *call.args]
    return LoopRange(ast.unparse(loop.target), first, end, int(ast.unparse(step[0])) if step else 1, is_reversed)


@dataclass
class NestInfo:
    """The arrays and variables of a nest, and how it uses them."""

    names: set[str]
    has_continue: bool
    ranks: dict[str, int] = field(default_factory=dict)
    iterators: set[str] = field(default_factory=set)
    written: set[str] = field(default_factory=set)
    struct_arrays: set[str] = field(default_factory=set)
    contiguous: set[str] = field(default_factory=set)  # the operands of `clear` and `move`
    swapped: set[str] = field(default_factory=set)
    rebound: set[str] = field(default_factory=set)  # the operands of `bind`
    owners: dict[str, str] = field(default_factory=dict)  # for arrays that share one shape, the first by name

    @property
    def scalars(self) -> list[str]:
        return sorted(self.names & {"s", "u", "arg"})

    def share_shape(self, names: list[str]) -> None:
        """Gives the arrays `names`, and those that already share a shape with one of them, the same owner."""
        old_owners = {self.owners.get(name, name) for name in names}
        members = names + [name for name, owner in self.owners.items() if owner in old_owners]
        self.owners |= dict.fromkeys(members, min(old_owners))


def analyze_nest(nest: ast.Module) -> NestInfo:
    """Raises `ValueError` if `nest` swaps or binds an array that it does not access."""
    info = NestInfo(collect_names(nest), contains_node(nest, ast.Continue))
    for node in ast.walk(nest):
        match node:
            case ast.Subscript(ast.Name(array)):
                info.ranks[array] = len(get_subscripts(node))
            case ast.Attribute(ast.Subscript(ast.Name(array))):
                info.struct_arrays.add(array)
            case ast.For(ast.Name(iterator)):
                info.iterators.add(iterator)
            case ast.Assign([ast.Tuple(pair)]):
                names = [ast.unparse(name) for name in pair]
                info.share_shape(names)
                info.swapped.update(names)
                info.written.update(names)
            case ast.Assign([target]) | ast.AugAssign(target):
                info.written.add(get_array_name(target))
            case ast.Expr(ast.Call(ast.Name("bind"), [ast.Name(array)])):
                info.rebound.add(array)
            case ast.Expr(ast.Call(ast.Name("clear" | "move"), [*accesses, _])):
                info.contiguous.update(map(get_array_name, accesses))
                info.written.add(get_array_name(accesses[0]))
    if unused := (info.swapped | info.rebound) - info.ranks.keys():
        raise ValueError(f"the nest swaps or binds {sorted(unused)} without accessing them")
    return info
