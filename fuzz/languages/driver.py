"""Writes the C driver of a kernel, which measures the arrays, creates them, and calls each build of the kernel."""

import ast

from ..nests import SIZES, get_array_name, get_subscripts, list_accesses
from .arrays import get_content
from .writer import RESULT_COUNT, Writer, emit_braced

MAX_RANK = 4
MAX_GATHER_INDEX = "7"  # A subscript that depends on data is masked with this value.
MAX_VALUES = {"int": "-1u >> 1", "short": "32767", "schar": "127"}


def emit_access_records(writer: Writer, node: ast.AST, last_offset: str = "") -> list[str]:
    """Records each access in `node`, with `last_offset` appended to its last subscript."""
    expressions, lines = writer.driver_expressions, []
    for access in list_accesses(node):
        indices = [
            expressions.format_index(subscript) if expressions.is_index(subscript) else MAX_GATHER_INDEX
            for subscript in get_subscripts(access)
        ]
        arguments = ", ".join(indices) + last_offset + ", 0" * (MAX_RANK - len(indices))
        lines.append(f"record_access(&{writer.get_owner(get_array_name(access))}_shape, {arguments});")
    return list(dict.fromkeys(lines))


def emit_measurement(writer: Writer, body: list[ast.stmt], is_unconditional: bool = True) -> list[str]:
    """Follows the control flow of `body` and takes both sides of each branch on data, where not `is_unconditional`."""
    expressions, lines = writer.driver_expressions, []
    for statement in body:
        match statement:
            case ast.For():
                header, prologue = writer.format_driver_loop(statement)
                lines += emit_braced(
                    header, ["count_iteration();", *prologue, *emit_measurement(writer, statement.body)]
                )
            case ast.If(condition, [ast.Raise()], []) if ast.unparse(condition) == "divisor == 0":
                # The kernel may bypass this exit on data and run later nests, so only the enclosing block is skipped.
                rest = emit_measurement(writer, body[body.index(statement) + 1 :], is_unconditional)
                return lines + emit_braced("if (divisor != 0)", rest)
            case ast.If(condition, then, otherwise) if expressions.is_index(condition):
                header = f"if ({expressions.format_condition(condition)})"
                lines += emit_braced(header, emit_measurement(writer, then, is_unconditional))
                lines += emit_braced("else", emit_measurement(writer, otherwise, is_unconditional)) if otherwise else []
            case ast.If(condition, then, otherwise):
                lines += emit_access_records(writer, condition)
                lines += emit_measurement(writer, then, False) + emit_measurement(writer, otherwise, False)
            case ast.Break():  # A `continue` on data may bypass it.
                lines += ["break;"] * (is_unconditional and not writer.info.has_continue)
            case ast.Continue():
                lines += ["continue;"] * is_unconditional
            case ast.AugAssign(ast.Name("q")):
                lines.append(f"{ast.unparse(statement)};")
            case ast.Expr(ast.Call(ast.Name("clear" | "move"), [*accesses, count])):
                size = expressions.format_index(count)
                records = [
                    line for access in accesses for line in emit_access_records(writer, access, f" + {size} - 1")
                ]
                lines += emit_braced(f"if ({size} > 0)", records)
            case _:
                lines += emit_access_records(writer, statement)
    return lines


def emit_inputs(writer: Writer) -> list[str]:
    element = writer.driver_expressions.element
    if writer.driver_expressions.is_floating_point:
        values = "alpha = 0.31, beta = 0.73, limit = DRAW_LIMIT(-1e30, 1.3, 1e30)"
    else:
        values = f"alpha = 3, beta = 5, limit = DRAW_LIMIT(0, 100, {MAX_VALUES.get(element, '-1ul >> 1')})"
    results = f"create_array({get_content(element)}, {RESULT_COUNT}, sizeof alpha, NO_ALIAS, READ_WRITE)"
    return [f"{element} {values};", f"void *results = {results};"]


def emit_driver(writer: Writer) -> list[str]:
    """Returns the body of the driver function."""
    names, lines = writer.info.names, [f"begin_trial({writer.choices.seed});"]
    lines += ["allow_dangling_pointers();"] * writer.allows_dangling_pointers
    for size in SIZES:
        lines.append(f"{writer.get_index_type(size)} {size} = {writer.constant_sizes.get(size, 'draw_size()')};")
    lines += [f"{writer.get_index_type('divisor')} divisor = draw_divisor();"] * ("divisor" in names)
    lines += [f"{writer.get_index_type('q')} q = 0;"] * ("q" in names)
    lines.append(f"ulong origin = {writer.origin_expression};")
    lines += [f"struct shape {name}_shape = {{0}};" for name, array in writer.arrays.items() if array.owner == name]
    lines += emit_measurement(writer, writer.nest.body) + writer.emit_driver_setup()
    lines += [line for array in writer.arrays.values() for line in array.emit_creation()] + emit_inputs(writer)
    arguments = [parameter.argument for parameter in writer.list_entry_parameters()]
    signature = f"typedef long signature({', '.join(f'typeof({argument})' for argument in arguments)});"
    return [*lines, signature, f"COMPARE({', '.join(arguments)});"]
