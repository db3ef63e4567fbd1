"""Writes a nest as a C kernel."""

import ast
import re
from dataclasses import replace

from ..choices import Choices
from ..nests import (
    INPUTS,
    INTEGER_ARRAYS,
    LABEL_ARRAY,
    SIZES,
    TABLE_COLUMNS,
    collect_names,
    iterate_blocks,
    parse_loop_range,
)
from . import c_arrays as forms
from .arrays import Array, Parameter
from .expressions import OPERATORS, CExpressions
from .writer import ELEMENT_TYPES, Writer, emit_braced

INDEX_TYPES = ["int"] * 6 + ["long", "long", "ulong", "ulong", "unsigned"]
NARROWER_TYPES = {
    "double": "float",
    "float": "uchar",
    "long": "int",
    "int": "schar",
    "unsigned": "uchar",
    "short": "uchar",
}
LOOP_STYLES = ["<"] * 16 + ["<=", "<=", "!=", "one-based", "pointer", "wrapping"]


class CWriter(Writer):
    allows_dangling_pointers = True
    expressions_class = CExpressions
    error_paths = ["return -1", "abort_kernel()", "abort_kernel()", "goto done"]
    array_forms: list[type[Array]] = [
        *[forms.VariableLength] * 5,
        *[forms.Flat] * 5,
        *[forms.RowPointers] * 3,
        *[forms.Fixed, forms.Square, forms.View, forms.BoundsChecked] * 2,
        *[forms.Global, forms.ColumnMajor, forms.Strided, forms.NestedView],
    ]

    def __init__(self, nest: ast.Module, choices: Choices) -> None:
        super().__init__(nest, choices)
        self.element = choices.choose_option("element", ELEMENT_TYPES)
        self.has_size_struct = choices.choose_flag("sizes in a struct", 8)
        # The driver creates arrays in this order, and the label array needs the address of another.
        names = sorted(self.info.ranks, key=lambda name: (name == LABEL_ARRAY, name))
        self.arrays = {name: self.create_array(name) for name in names}
        if isinstance(workspace := self.arrays.get(LABEL_ARRAY), forms.Workspace):
            workspace.dead_array = self.choose_dead_array()
        self.driver_expressions = CExpressions(self.element, self.arrays, self.info.iterators)
        self.expressions = self.expressions_class(self.element, self.arrays, self.info.iterators)
        self.expressions.size_prefix = "sizes->" * self.has_size_struct
        self.expressions.uses_fmax = choices.choose_flag("fmax", 4)
        self.expressions.commutes_extrema = choices.choose_flag("commute min and max", 2)

    def get_index_type(self, name: str) -> str:
        if name in SIZES and self.has_size_struct:
            return "int"
        if name in self.info.iterators and self.choices.choose_flag(f"narrow {name}", 60):
            return self.choices.choose_option(f"narrow type of {name}", ["short", "uchar", "schar"])
        return self.choices.choose_shared("index type", name, INDEX_TYPES, 10)

    def choose_form(self, name: str) -> type[Array]:
        info, choices, owner = self.info, self.choices, self.get_owner(name)
        if name in info.rebound:
            return forms.ReboundView
        if name == LABEL_ARRAY:
            return forms.Workspace
        if name in TABLE_COLUMNS:
            return forms.Flat
        rank, has_fields = info.ranks[name], name in info.struct_arrays
        may_be_local = rank <= 2 and not has_fields and name not in info.owners
        if may_be_local and choices.choose_flag(f"local {name}", 2 if name == "T" else 16):
            return forms.Local
        is_truncated = choices.choose_flag(f"truncated {owner}", 100)
        form = forms.Truncated if is_truncated else choices.choose_shared("form", owner, self.array_forms)
        is_unsuitable = (
            (form is forms.Global and (name not in ("A", "B") or rank != 2 or has_fields))
            or (form in (forms.Global, forms.Strided, forms.BoundsChecked) and name in info.owners)
            or (form in (forms.ColumnMajor, forms.Strided, forms.Truncated) and self.is_contiguous(name))
            or (issubclass(form, forms.View) and has_fields)
        )
        return forms.Flat if is_unsuitable else form

    def is_contiguous(self, name: str) -> bool:
        """Returns true if `name`, or an array that is interchangeable with it, is an operand of a library call."""
        return self.get_owner(name) in map(self.get_owner, self.info.contiguous)

    def create_array(self, name: str) -> Array:
        info, choices, owner, form = self.info, self.choices, self.get_owner(name), self.choose_form(name)
        array = form(name, owner, self.element, info.ranks[name], self.is_writable(name), name in info.struct_arrays)
        array.pitch_type = self.get_index_type("pitch")
        is_swapped = owner in map(self.get_owner, info.swapped)
        array.is_restrict = not is_swapped and name != LABEL_ARRAY and choices.choose_flag("restrict", 5)
        has_free_layout = not self.is_contiguous(name) and not array.has_fields and name not in TABLE_COLUMNS
        if name in INTEGER_ARRAYS:
            array.element = "int"
        elif name == LABEL_ARRAY:
            array.element = "short" if self.element in ("int", "unsigned") else "int"
        elif has_free_layout and not array.is_writable and choices.choose_flag("narrow inputs", 8):
            array.element = NARROWER_TYPES.get(self.element, self.element)
        if has_free_layout and form in (forms.VariableLength, forms.Flat, forms.RowPointers):
            array.field = choices.choose_option(f"field of {owner}", [""] * 28 + [".z", ".y"])
        return array

    def choose_dead_array(self) -> str:
        """Returns an array whose memory the label array may reuse, or an empty string."""
        live = collect_names(self.nest.body[-1]) | self.info.owners.keys() | set(TABLE_COLUMNS)
        direct_forms = (forms.VariableLength, forms.Flat, forms.Fixed, forms.Square, forms.ColumnMajor)
        dead = [
            name
            for name, array in self.arrays.items()
            if name not in live and type(array) in direct_forms and not array.is_restrict
        ]
        return self.choices.choose_option("dead array", dead or [""])

    def format_loop(self, loop: ast.For, expressions: CExpressions) -> tuple[str, list[str]]:
        """Returns the header of `loop` and the first statements of its body."""
        bounds = parse_loop_range(loop)
        name, step = bounds.variable, bounds.step
        first, end = expressions.format_index(bounds.first), expressions.format_index(bounds.end)
        index_type = self.get_index_type(name)
        style = self.choices.choose_shared("loop style", name, LOOP_STYLES)
        if bounds.is_reversed and index_type in ("int", "long") and style != "<=":
            return f"for ({index_type} {name} = {end} - 1; {name} >= {first}; {name} -= {step})", []
        if bounds.is_reversed:
            return f"for ({index_type} {name} = {end}; {name}-- > {first};)", []
        if style == "one-based":
            counter = f"{name}_1"
            header = f"for ({index_type} {counter} = {first} + 1; {counter} <= {end}; {counter} += {step})"
            return header, [f"{index_type} {name} = {counter} - 1;"]
        if style == "wrapping":
            counter = f"{name}_biased"
            counter_type = self.choices.choose_option("wrapping type", ["unsigned", "ulong", "uchar"])
            relation = self.choices.choose_option("wrapping relation", ["<", "!="]) if step == 1 else "<"
            condition = f"{counter} {relation} ({counter_type})(origin + {end})"
            header = f"for ({counter_type} {counter} = origin + {first}; {condition}; {counter} += {step})"
            return header, [f"{index_type} {name} = ({counter_type})({counter} - origin);"]
        if style == "pointer" and first == "0" and ast.unparse(bounds.end) in SIZES:
            pointer, base = f"{name}_pointer", "(pointer_range + 1)"
            header = f"for (const int *{pointer} = {base}; {pointer} < {base} + (int){end}; {pointer} += {step})"
            return header, [f"{index_type} {name} = {pointer} - {base};"]
        conditions = {"<=": f"{name} <= {end} - 1", "!=": f"{name} != {end}"} if step == 1 else {}
        return f"for ({index_type} {name} = {first}; {conditions.get(style, f'{name} < {end}')}; {name} += {step})", []

    def format_driver_loop(self, loop: ast.For) -> tuple[str, list[str]]:
        return self.format_loop(loop, self.driver_expressions)

    def emit_driver_setup(self) -> list[str]:
        return ["struct sizes sizes = {n, m, p};"] * self.has_size_struct

    def list_local_arrays(self, body: list[ast.stmt]) -> list[forms.Local]:
        """Returns the arrays that are defined at the start of the block `body`."""
        arrays = self.arrays.values()
        return [array for array in arrays if isinstance(array, forms.Local) and self.choose_scope(array.name) is body]

    def choose_scope(self, array: str) -> list[ast.stmt]:
        """Returns the function body, or the innermost block within one loop that contains every use of `array`."""

        def count_uses(body: list[ast.stmt]) -> int:
            return ast.unparse(ast.Module(body, [])).count(f"{array}[")

        if not self.choices.choose_flag(f"inner scope of {array}", 2):
            return self.nest.body
        blocks = [body for body, iterators in iterate_blocks(self.nest.body) if len(iterators) < 2]
        return [body for body in blocks if count_uses(body) == count_uses(self.nest.body)][-1]

    def emit_block(self, body: list[ast.stmt]) -> list[str]:
        lines = []
        for array in self.list_local_arrays(body):
            lines += array.emit_definition()
            lines += array.emit_initialization("alpha") if self.choices.choose_flag(f"fill {array.name}", 2) else []
        return lines + [line for statement in body for line in self.emit_statement(statement)]

    def format_swap(self, left: str, right: str) -> str:
        return f"{{ void *previous = {left}; {left} = {right}; {right} = previous; }}"

    def emit_statement(self, statement: ast.stmt) -> list[str]:
        expressions = self.expressions
        match statement:
            case ast.For():
                header, prologue = self.format_loop(statement, expressions)
                return emit_braced(header, prologue + self.emit_block(statement.body))
            case ast.If(condition, then, otherwise):
                lines = emit_braced(f"if ({expressions.format_condition(condition)})", self.emit_block(then))
                return lines + (emit_braced("else", self.emit_block(otherwise)) if otherwise else [])
            case ast.Assign([ast.Tuple([ast.Name(left), ast.Name(right)])]):
                return [self.format_swap(left, right)]
            case ast.AugAssign(ast.Name("q")):
                pass
            case ast.Assign([ast.Name("arg")], value):
                return [f"arg = {expressions.format_index(value)};"]
            case ast.Assign([target], value):
                return [f"{expressions.format_lvalue(target)} = {expressions.format_value(value)};"]
            case ast.AugAssign(target, operator, value) if expressions.is_floating_point:
                assignment = f"{OPERATORS[type(operator)]}="
                return [f"{expressions.format_lvalue(target)} {assignment} {expressions.format_value(value)};"]
            case ast.AugAssign(target, operator, value):
                return self.emit_statement(ast.Assign([target], ast.BinOp(target, operator, value), lineno=0))
            case ast.Expr(ast.Call(ast.Name("report"))):
                return ["record_event(1);"]
            case ast.Expr(ast.Call(ast.Name("bind"), [ast.Name(name)])):
                array = self.arrays[name]
                assert isinstance(array, forms.ReboundView)
                return array.emit_binding(expressions.format_index(ast.Name("n")))
            case ast.Expr(ast.Call(ast.Name(function), [*accesses, count])):
                addresses = ", ".join(f"&{expressions.format_lvalue(access)}" for access in accesses)
                call = f"memmove({addresses}" if function == "move" else f"memset({addresses}, 0"
                size = expressions.format_index(count)
                return [f"if ({size} > 0) __builtin_{call}, {size} * sizeof({self.element}));"]
            case ast.Return() if self.choices.choose_flag("errors rejoin", 4):
                return ["record_event(7);"]
            case ast.Return() | ast.Raise():
                return ["ON_ERROR;"]
        return [f"{ast.unparse(statement)};"]

    def list_nest_parameters(self) -> list[Parameter]:
        declarations = {name: f"{self.get_index_type(name)} {name}" for name in self.list_index_inputs()}
        declarations |= {"origin": "ulong origin"} | {name: f"{self.element} {name}" for name in INPUTS}
        declarations["results"] = f"{self.element} *results"
        parameters = [Parameter(name, declaration, name) for name, declaration in declarations.items()]
        parameters += [Parameter("sizes", "struct sizes *sizes", "&sizes")] * self.has_size_struct
        return parameters + [parameter for array in self.arrays.values() for parameter in array.list_parameters()]

    def list_entry_parameters(self) -> list[Parameter]:
        parameters = self.list_nest_parameters()
        if not self.pipeline or not self.pipeline.uses_aliases:
            return parameters
        parameters = [replace(entry, declaration=entry.declaration.replace("__restrict ", "")) for entry in parameters]
        return parameters + [
            Parameter(
                f"{entry.name}_alias", re.sub(rf"\b{entry.name}\b", r"\g<0>_alias", entry.declaration), entry.argument
            )
            for entry in parameters
            if entry.name in (self.pipeline.output, self.pipeline.input)
        ]

    def emit_nest_body(self) -> list[str]:
        lines = [f"const {self.get_index_type(size)} {size} = {value};" for size, value in self.constant_sizes.items()]
        lines += ["int arg = 0;" if name == "arg" else f"{self.element} {name} = beta;" for name in self.info.scalars]
        lines += [f"{self.get_index_type('q')} q = 0;"] * ("q" in self.info.names)
        lines += self.emit_block(self.nest.body)
        local_elements = [
            array.format_access(["1"] * array.rank)
            for array in self.list_local_arrays(self.nest.body)
            if self.choices.choose_flag(f"{array.name} is live", 2)
        ]
        results = self.choose_results() + local_elements[:1]
        lines += ["done:", *(f"results[{index}] = {value};" for index, value in enumerate(results)), "return 0;"]
        error_path = self.choices.choose_option("error path", self.error_paths)
        return [line.replace("ON_ERROR", error_path) for line in lines]

    def emit_function(self, specifiers: str, name: str) -> list[str]:
        """Returns a function `name` that takes the entry parameters and executes the nest or the pipeline."""
        header = f"{specifiers}long {name}({format_declarations(self.list_entry_parameters())})"
        if not self.pipeline:
            return emit_braced(header, self.emit_nest_body())
        parameters = self.list_nest_parameters()
        stage_header = (
            f"static inline __attribute__((always_inline)) long kernel_stage({format_declarations(parameters)})"
        )
        calls = [f"status += {call};" for call in self.pipeline.format_calls(parameters)]
        caller = emit_braced(header, ["long status = 0;", *calls, "return status;"])
        return [*emit_braced(stage_header, self.emit_nest_body()), "", *caller]

    def emit_kernel(self) -> list[str]:
        return self.emit_function("", "kernel")


def format_declarations(parameters: list[Parameter]) -> str:
    return ", ".join(parameter.declaration for parameter in parameters)
