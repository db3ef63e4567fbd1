"""Writes a nest as a Fortran module. Its data is real or complex, because integer overflow is invalid in Fortran."""

import ast
import copy
from collections.abc import Mapping

from ..choices import Choices
from ..nests import INPUTS, INTEGER_ARRAYS, LoopRange, expand_library_calls, parse_loop_range, split_offset
from . import fortran_arrays as forms
from .arrays import Parameter
from .expressions import OPERATORS, Expressions
from .fortran_arrays import TYPE_NAMES
from .fortran_sections import ArrayStatement, match_array_statement
from .writer import RESULT_COUNT, UniformIndexWriter, indent_lines

ARRAY_FORMS = [
    *[forms.ExplicitShape, forms.AssumedShape] * 4,
    *[forms.Allocatable] * 3,
    *[forms.AssumedSize, forms.ContiguousAssumedShape, forms.Pointer],
]
INTRINSICS = {"%": "mod", "&": "iand", "|": "ior", "^": "ieor", ">>": "shifta"}
EVENT_INTERFACE = [
    "interface",
    "  subroutine record_event(code) bind(c)",
    "    integer(8), value :: code",
    "  end subroutine",
    "end interface",
]


def emit_construct(header: str, body: list[str], footer: str) -> list[str]:
    return [header, *indent_lines(body), footer]


def add_offset(text: str, offset: int) -> str:
    return f"{text} {'+' if offset > 0 else '-'} {abs(offset)}" if offset else text


class FortranExpressions(Expressions):
    operators = OPERATORS | {ast.NotEq: "/=", ast.And: ".and.", ast.Or: ".or."}
    field_separator = "%"

    def __init__(self, writer: "FortranWriter") -> None:
        super().__init__(writer.element, writer.arrays, writer.info.iterators)
        self.writer = writer
        self.kind_suffix = "_8" * (writer.index_type == "long")
        self.section_ranges: dict[str, LoopRange] = {}  # the loops that the current array statement replaces

    def format_index_leaf(self, node: ast.expr) -> str:
        text = self.format_lvalue(node)
        if isinstance(node, ast.Subscript):
            return f"int({text}, kind(n))"
        if text in self.writer.info.iterators and self.writer.base:
            return f"({text} - 1)"
        return text + self.kind_suffix * isinstance(node, ast.Constant)

    def format_shifted_index(self, node: ast.expr, shift: int) -> str:
        """Formats `node + shift` with its constants folded, as a programmer would write it."""
        base, offset = split_offset(node)
        match base:
            case ast.Constant(int(constant)):
                return str(constant + offset + shift)
            case ast.Name(name) if name in self.section_ranges:
                return self.format_range(self.section_ranges[name], offset + shift, ":")
            case ast.Name(name) if name in self.writer.info.iterators:
                return add_offset(name, offset + shift - self.writer.base)
        return add_offset(self.format_index(base), offset + shift)

    def format_range(self, bounds: LoopRange, shift: int, separator: str) -> str:
        limits = [self.format_shifted_index(bounds.first, shift), self.format_shifted_index(bounds.end, shift - 1)]
        limits, step = (limits[::-1], -bounds.step) if bounds.is_reversed else (limits, bounds.step)
        return separator.join(limits + [str(step)] * (step != 1))

    def format_access(self, array: str, subscripts: list[ast.expr]) -> str:
        form = self.writer.arrays[array]
        return form.format_access([self.format_shifted_index(subscript, form.lower_bound) for subscript in subscripts])

    def format_index_operation(self, left: str, operator: str, right: str) -> str:
        return f"{INTRINSICS[operator]}({left}, {right})" if operator in INTRINSICS else f"({left} {operator} {right})"

    def format_index_cast(self, cast: str, operand: str) -> str:
        bit_count = 8 if cast in ("uchar", "schar") else 32
        if bit_count == 32 and not self.kind_suffix:
            return operand
        if cast in ("uchar", "unsigned"):
            return f"iand({operand}, {2**bit_count - 1}{self.kind_suffix})"
        shift = (64 if self.kind_suffix else 32) - bit_count
        return f"shifta(shiftl({operand}, {shift}), {shift})"

    def format_select(self, condition: str, if_true: str, if_false: str) -> str:
        return f"merge({if_true}, {if_false}, {condition})"

    def format_index_extremum(self, function: str, left: str, right: str) -> str:
        return f"{function}({left}, {right})"

    def convert_to_value(self, operand: str) -> str:
        return f"{'cmplx' if self.element == 'complex_double' else 'real'}({operand}, kind=kind(alpha))"

    def format_arithmetic(self, left: str, operator: str, right: str) -> str:
        return f"{left} {operator} {right}"

    def format_call(self, function: str, operands: list[str]) -> str:
        return f"{function}({', '.join(operands)})"

    def format_value(self, node: ast.expr) -> str:
        is_operation = isinstance(node, ast.BinOp) and not self.is_index(node)
        return f"({self.format_unparenthesized(node)})" if is_operation else super().format_value(node)

    def format_unparenthesized(self, node: ast.expr) -> str:
        """Formats the value `node` without redundant parentheses, which would forbid contraction in Fortran."""
        if not isinstance(node, ast.BinOp) or self.is_index(node):
            return self.format_value(node)

        def get_precedence(operand: ast.expr) -> int:
            return int(isinstance(operand.op, ast.Mult | ast.Div)) if isinstance(operand, ast.BinOp) else 2

        precedence = get_precedence(node)
        format_left = self.format_unparenthesized if get_precedence(node.left) >= precedence else self.format_value
        format_right = self.format_unparenthesized if get_precedence(node.right) > precedence else self.format_value
        return self.format_arithmetic(format_left(node.left), OPERATORS[type(node.op)], format_right(node.right))


class FortranWriter(UniformIndexWriter):
    arrays: Mapping[str, forms.ExplicitShape]
    origin_expression = "draw_origin() % 65536"  # Larger values could overflow.

    def __init__(self, nest: ast.Module, choices: Choices) -> None:
        expand_library_calls(nest)
        super().__init__(nest, choices)
        self.index_type = choices.choose_option("index type", ["int", "int", "int", "long"])
        self.base = choices.choose_option("base", [1, 1, 1, 0])  # the first value of induction variables
        self.element = choices.choose_option("element", ["double"] * 3 + ["float"])
        needs_ordering = self.info.names & {"min", "max", "abs", "quotient"} or any(
            isinstance(node, ast.Compare) and ast.unparse(node) != "divisor == 0" for node in ast.walk(nest)
        )
        if not needs_ordering and not self.info.struct_arrays and choices.choose_flag("complex", 8):
            self.element = "complex_double"
        self.arrays = {name: self.create_array(name) for name in sorted(self.info.ranks)}
        self.driver_expressions = self.create_driver_expressions(self.element)
        self.expressions = FortranExpressions(self)

    def create_array(self, name: str) -> forms.ExplicitShape:
        info, owner = self.info, self.get_owner(name)
        form = self.choices.choose_shared("form", owner, ARRAY_FORMS)
        if owner in map(self.get_owner, info.swapped) and not issubclass(form, forms.Pointer):
            form = self.choices.choose_option("swappable form", [forms.Pointer, forms.Allocatable])
        elif name in INTEGER_ARRAYS:
            form = forms.ExplicitShape
        elif name == "T" and name not in info.owners and self.choices.choose_flag("automatic array", 2):
            form = forms.Automatic
        element = "int" if name in INTEGER_ARRAYS else self.element
        array = form(name, owner, element, info.ranks[name], self.is_writable(name), name in info.struct_arrays, True)
        array.lower_bound = self.base if form.allows_zero_base else 1
        return array

    def choose_array_statement(self, loop: ast.For) -> ArrayStatement | None:
        uses_array_syntax = self.choices.choose_shared("array syntax", ast.unparse(loop.target), [False, True])
        return match_array_statement(loop) if uses_array_syntax else None

    def get_min_trip_count(self, loop: ast.For) -> int:
        """An array statement evaluates its scalar operands even if its sections are empty."""
        loops = (node for node in ast.walk(self.nest) if isinstance(node, ast.For) and loop in ast.walk(node))
        return int(any(map(self.choose_array_statement, loops)))

    def emit_array_statement(self, statement: ArrayStatement) -> list[str]:
        expressions = self.expressions
        expressions.section_ranges = statement.ranges
        target, value = expressions.format_lvalue(statement.target), expressions.format_unparenthesized(statement.value)
        mask = f"where ({expressions.format_condition(statement.mask)}) " if statement.mask else ""
        expressions.section_ranges = {}
        if statement.reduction == "+":
            value = f"{target} + sum({value})"
        elif statement.reduction:
            value = f"{statement.reduction}({target}, {statement.reduction}val({value}))"
        return [f"{mask}{target} = {value}"]

    def emit_block(self, body: list[ast.stmt]) -> list[str]:
        return [line for statement in body for line in self.emit_statement(statement)]

    def emit_statement(self, statement: ast.stmt) -> list[str]:
        expressions = self.expressions
        match statement:
            case ast.For() if array_statement := self.choose_array_statement(statement):
                return self.emit_array_statement(array_statement)
            case ast.For():
                bounds = parse_loop_range(statement)
                header = f"do {bounds.variable} = {expressions.format_range(bounds, self.base, ', ')}"
                return emit_construct(header, self.emit_block(statement.body), "end do")
            case ast.If(condition, then, otherwise):
                lines = [f"if ({expressions.format_condition(condition)}) then", *indent_lines(self.emit_block(then))]
                return lines + (["else", *indent_lines(self.emit_block(otherwise))] if otherwise else []) + ["end if"]
            case ast.Assign([ast.Tuple([ast.Name(left), ast.Name(right)])]):
                array = self.arrays[left]
                assert isinstance(array, forms.Pointer)
                body = [array.temporary_declaration, *array.emit_swap(self.arrays[right].variable)]
                return emit_construct("block", body, "end block")
            case ast.AugAssign(ast.Name("q"), _, increment):
                return [f"q = q + {expressions.format_index(increment)}"]
            case ast.Assign([ast.Name("arg")], value):
                return [f"arg = {expressions.format_index(value)}"]
            case ast.Assign([target], value):
                return [f"{expressions.format_lvalue(target)} = {expressions.format_unparenthesized(value)}"]
            case ast.AugAssign(target, operator, value):
                return self.emit_statement(ast.Assign([target], ast.BinOp(target, operator, value), lineno=0))
            case ast.Expr():
                return ["call record_event(1_8)"]
            case ast.Return() if self.choices.choose_flag("errors rejoin", 4):
                return ["call record_event(7_8)"]
            case ast.Return() | ast.Raise():
                return self.choices.choose_option("error path", [["status = -1", "return"], ["error stop 3"]])
        return ["exit" if isinstance(statement, ast.Break) else "cycle"]

    def list_integer_inputs(self) -> list[str]:
        shapes = [name for array in self.arrays.values() for name in array.list_shape_variables()]
        return [*self.list_index_inputs(), "origin", *shapes]

    def list_dummy_arrays(self) -> dict[str, forms.ExplicitShape]:
        return {name: array for name, array in self.arrays.items() if not isinstance(array, forms.Automatic)}

    def list_entry_arrays(self) -> dict[str, forms.ExplicitShape]:
        arrays = self.list_dummy_arrays()
        if self.pipeline and self.pipeline.uses_aliases:
            for name in (self.pipeline.output, self.pipeline.input):
                alias = arrays[f"{name}_alias"] = copy.copy(arrays[name])
                alias.name = f"{name}_alias"
        return arrays

    def list_entry_parameters(self) -> list[Parameter]:
        index_type, element = TYPE_NAMES[self.index_type], TYPE_NAMES[self.element]
        parameters = [
            Parameter(name, f"{index_type}, value :: {name}", f"({self.index_type}){name}")
            for name in self.list_integer_inputs()
        ]
        parameters += [Parameter(name, f"{element}, value :: {name}", name) for name in INPUTS]
        parameters.append(Parameter("results", f"{element} :: results({RESULT_COUNT})", "results"))
        return parameters + [
            parameter for array in self.list_entry_arrays().values() for parameter in array.list_parameters()
        ]

    def choose_scalar_source(self) -> str | None:
        """Returns the array whose first element the second call of a pipeline passes by reference as `alpha`."""
        if not self.pipeline or self.pipeline.input in self.info.written or self.info.swapped:
            return None
        return self.pipeline.input if self.choices.choose_flag("element as alpha", 2) else None

    def emit_driver_setup(self) -> list[str]:
        source = self.choose_scalar_source()
        return [f"record_access(&{self.get_owner(source)}_shape, 0, 0, 0, 0);"] if source else []

    def emit_nest_subroutine(self) -> list[str]:
        index_type, element, info = TYPE_NAMES[self.index_type], TYPE_NAMES[self.element], self.info
        integers = self.list_integer_inputs()
        variables = sorted(info.iterators | info.names & {"q", "arg"})
        reals = [name for name in info.scalars if name != "arg"]
        lines = [f"{index_type}, parameter :: {size} = {value}" for size, value in self.constant_sizes.items()]
        lines += [f"{index_type}, intent(in) :: {', '.join(integers)}", f"{element}, intent(in) :: {', '.join(INPUTS)}"]
        lines += [f"{element}, intent(inout) :: results({RESULT_COUNT})", "integer(8), intent(inout) :: status"]
        lines += [array.declaration for array in self.arrays.values()]
        lines += [f"{index_type} :: {name}" for name in variables] + [f"{element} :: {name}" for name in reals]
        lines += [f"{name} = 0" for name in variables if name in ("q", "arg")] + [f"{name} = beta" for name in reals]
        lines += [f"{array.variable} = beta" for array in self.arrays.values() if isinstance(array, forms.Automatic)]
        lines += self.emit_block(self.nest.body)
        lines += [f"results({index + 1}) = {name}" for index, name in enumerate(self.choose_results())]
        arrays = [array.variable for array in self.list_dummy_arrays().values()]
        header = f"subroutine kernel_nest({', '.join([*integers, *INPUTS, 'results', *arrays, 'status'])})"
        return emit_construct(header, lines, "end subroutine")

    def emit_call(self, call_index: int) -> list[str]:
        def get_actual_array(name: str) -> forms.ExplicitShape:
            return self.list_entry_arrays()[self.pipeline.get_argument(name, call_index) if self.pipeline else name]

        inputs = list(INPUTS)
        if call_index == 1 and (source := self.choose_scalar_source()):
            inputs[0] = get_actual_array(source).format_access(["1"] * self.info.ranks[source])
        arrays = [get_actual_array(name).format_actual_argument() for name in self.list_dummy_arrays()]
        arguments = ", ".join([*self.list_integer_inputs(), *inputs, "results", *arrays, "status"])
        return [f"!dir$ {'forceinline' if self.pipeline else 'noinline'}", f"call kernel_nest({arguments})"]

    def emit_entry(self) -> list[str]:
        parameters, arrays = self.list_entry_parameters(), self.list_entry_arrays().values()
        lines = [parameter.declaration for parameter in parameters] + ["integer(8) :: status"]
        lines += [line for array in arrays for line in array.emit_entry_declarations()]
        lines += [line for array in arrays for line in array.emit_entry_prologue()] + ["status = 0"]
        for call_index in range(self.pipeline.call_count if self.pipeline else 1):
            lines += self.emit_call(call_index)
        lines += [line for array in arrays for line in array.emit_entry_epilogue()]
        header = f"function kernel({', '.join(parameter.name for parameter in parameters)}) result(status) bind(c)"
        return emit_construct(header, lines, "end function")

    def emit_kernel(self) -> list[str]:
        declarations = ["use iso_c_binding, only: c_ptr, c_f_pointer", "implicit none", *EVENT_INTERFACE]
        if self.info.struct_arrays:
            declarations += emit_construct(
                "type, bind(c) :: triple", [f"{TYPE_NAMES[self.element]} :: x, y, z"], "end type"
            )
        procedures = indent_lines(self.emit_nest_subroutine() + self.emit_entry())
        return ["module kernel_module", *indent_lines(declarations), "contains", *procedures, "end module"]
