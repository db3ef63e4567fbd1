"""Writes a nest as a safe Rust function, with ranges, iterators and panicking bounds checks."""

import ast
from collections.abc import Mapping
from dataclasses import replace

from ..choices import Choices
from ..nests import (
    INPUTS,
    INTEGER_ARRAYS,
    SIZES,
    LoopRange,
    collect_names,
    contains_node,
    expand_library_calls,
    get_array_name,
    get_subscripts,
    list_accesses,
    parse_loop_range,
    split_offset,
)
from . import rust_arrays as forms
from .arrays import Parameter
from .c import format_declarations
from .expressions import OPERATORS, Expressions
from .rust_arrays import TYPE_NAMES
from .writer import ELEMENT_TYPES, RESULT_COUNT, UniformIndexWriter, emit_braced, indent_lines

ARRAY_FORMS = [*[forms.Slice] * 5, *[forms.NestedVector] * 3, forms.FlatVector, forms.Matrix, forms.FixedRows]
LOOP_STYLES = ["range"] * 5 + ["iterators"] * 3 + ["inclusive", "for_each"]
ERROR_PATHS = ["return -1;", 'panic!("invalid input");']


class RustExpressions(Expressions):
    def __init__(self, writer: "RustWriter") -> None:
        super().__init__(writer.element, writer.arrays, writer.info.iterators)
        self.writer, self.index_type = writer, TYPE_NAMES[writer.index_type]
        self.uses_float_methods = writer.choices.choose_option("float min and max", [True, True, False])
        # For an array that an enclosing loop iterates over: the item's variable, and how many subscripts it applies.
        self.items: dict[str, tuple[str, int]] = {}

    def convert_to_usize(self, index: str) -> str:
        return index if self.index_type == "usize" else f"({index} as usize)"

    def format_subscripts(self, subscripts: list[ast.expr]) -> list[str]:
        return [self.convert_to_usize(self.format_index(subscript)) for subscript in subscripts]

    def format_access(self, array: str, subscripts: list[ast.expr]) -> str:
        base, depth = self.items.get(array, (array, 0))
        if depth == len(subscripts):
            return f"(*{base})"
        return self.writer.arrays[array].format_element(base, depth, self.format_subscripts(subscripts[depth:]))

    def format_index_leaf(self, node: ast.expr) -> str:
        text = self.format_lvalue(node)
        if isinstance(node, ast.Subscript):
            return f"({text} as {self.index_type})"
        return text + self.index_type * isinstance(node, ast.Constant)

    def format_index_cast(self, cast: str, operand: str) -> str:
        return f"({operand} as {TYPE_NAMES[cast]} as {self.index_type})"

    def format_select(self, condition: str, if_true: str, if_false: str) -> str:
        return f"(if {condition} {{ {if_true} }} else {{ {if_false} }})"

    def format_index_extremum(self, function: str, left: str, right: str) -> str:
        return f"{left}.{function}({right})"

    def convert_to_value(self, operand: str) -> str:
        return f"({operand} as {TYPE_NAMES[self.element]})"

    def format_arithmetic(self, left: str, operator: str, right: str) -> str:
        if self.is_floating_point:
            return f"({left} {operator} {right})"
        if operator == "/":
            return f"({left} / ({right} & 15 | 1))"
        return f"{left}.wrapping_{ {'+': 'add', '-': 'sub', '*': 'mul'}[operator] }({right})"

    def format_call(self, function: str, operands: list[str]) -> str:
        match operands:
            case [left, right] if self.is_floating_point and not self.uses_float_methods:
                return self.format_select(f"{left} {'<' if function == 'min' else '>'} {right}", left, right)
            case [left, right]:
                return f"{left}.{function}({right})"
        method = "ln" if function == "log" else function
        return f"{operands[0]}.{method}()" if self.is_floating_point else f"({operands[0]} >> 1)"


class RustWriter(UniformIndexWriter):
    arrays: Mapping[str, forms.Slice]

    def __init__(self, nest: ast.Module, choices: Choices) -> None:
        expand_library_calls(nest)
        super().__init__(nest, choices)
        if self.pipeline:
            self.pipeline.uses_aliases = False  # Mutable references cannot alias.
        self.index_type = choices.choose_option("index type", ["ulong"] * 7 + ["int", "int", "long", "unsigned"])
        self.element = choices.choose_option("element", ELEMENT_TYPES)
        self.arrays = {name: self.create_array(name) for name in sorted(self.info.ranks)}
        self.driver_expressions = self.create_driver_expressions(self.element)
        self.expressions = RustExpressions(self)

    def create_array(self, name: str) -> forms.Slice:
        info, owner, rank = self.info, self.get_owner(name), self.info.ranks[name]
        form = self.choices.choose_shared("form", owner, ARRAY_FORMS)
        if name == "T" and rank == 1 and name not in info.owners and self.choices.choose_flag("local vector", 2):
            form = forms.LocalVector
        elif form in (forms.Matrix, forms.FixedRows) and rank != 2:
            form = forms.Slice
        element = "int" if name in INTEGER_ARRAYS else self.element
        return form(name, owner, element, rank, self.is_writable(name), name in info.struct_arrays, is_restrict=True)

    def emit_driver_setup(self) -> list[str]:
        # An inclusive range up to an unsigned -1 has iterations that the driver's half-open range lacks.
        return [f"require({' && '.join(f'(int){size} >= 0' for size in SIZES)});"]

    def find_iterable_prefix(self, loop: ast.For, array: str) -> list[ast.expr] | None:
        """Returns the loop-invariant subscripts before the induction variable, if all accesses share them."""
        accesses = [get_subscripts(access) for access in list_accesses(loop) if get_array_name(access) == array]
        texts = [[ast.unparse(subscript) for subscript in subscripts] for subscripts in accesses]
        variable = ast.unparse(loop.target)
        if variable not in texts[0] or not self.arrays[array].supports_iterators:
            return None
        dimension = texts[0].index(variable)
        prefix = accesses[0][:dimension]
        variant = {"q"} | {ast.unparse(inner.target) for inner in ast.walk(loop) if isinstance(inner, ast.For)}
        is_invariant = all(map(self.expressions.is_index, prefix)) and not collect_names(*prefix) & variant
        is_shared = all(text[: dimension + 1] == texts[0][: dimension + 1] for text in texts)
        is_swapped = any(isinstance(node, ast.Assign) and isinstance(node.value, ast.Tuple) for node in ast.walk(loop))
        return prefix if is_invariant and is_shared and not is_swapped else None

    def bind_iterators(self, loop: ast.For, bounds: LoopRange) -> tuple[str, str] | None:
        """Returns a pattern and the zipped iterators of the arrays that `loop` traverses, and registers their items."""
        expressions, pattern, iterator = self.expressions, "", ""
        for name in sorted({get_array_name(access) for access in list_accesses(loop)}):
            base, depth = expressions.items.get(name, (name, 0))
            prefix = self.find_iterable_prefix(loop, name)
            if prefix is not None and len(prefix) >= depth:
                item = f"{name}_{bounds.variable}"
                items = self.arrays[name].format_iterator(base, depth, expressions.format_subscripts(prefix[depth:]))
                pattern, iterator = (f"({pattern}, {item})", f"{iterator}.zip({items})") if pattern else (item, items)
                expressions.items[name] = item, len(prefix) + 1
        if not pattern:
            return None
        first, end = expressions.format_index(bounds.first), expressions.format_index(bounds.end)
        skip = f".skip({first})" * (ast.unparse(bounds.first) != "0")
        return f"({bounds.variable}, {pattern})", f"{iterator}.enumerate().take({end}){skip}"

    def format_range(self, bounds: LoopRange, is_inclusive: bool) -> tuple[str, str, list[str]]:
        """Returns the pattern, the range, and the first statements of the loop body."""
        name = bounds.variable
        first, end = self.expressions.format_index(bounds.first), self.expressions.format_index(bounds.end)
        last, offset = split_offset(bounds.end)
        if isinstance(last, ast.Name) and offset == 1:
            return name, f"({first}..={last.id})", []
        if is_inclusive and isinstance(bounds.first, ast.Constant):
            return f"{name}_1", f"({first} + 1..={end})", [f"let {name} = {name}_1 - 1;"]
        return name, f"({first}..{end})", []

    def emit_loop(self, loop: ast.For) -> list[str]:
        bounds, outer_items = parse_loop_range(loop), dict(self.expressions.items)
        style = self.choices.choose_shared("loop style", bounds.variable, LOOP_STYLES)
        pattern, iterator, prologue = self.format_range(bounds, style == "inclusive")
        if style == "iterators" and self.index_type == "ulong" and (zipped := self.bind_iterators(loop, bounds)):
            pattern, iterator, prologue = *zipped, []
        iterator += ".rev()" * bounds.is_reversed + f".step_by({bounds.step})" * (bounds.step > 1)
        has_jump = contains_node(loop, ast.Break, ast.Continue, ast.Return, ast.Raise)
        match loop.body:
            case [ast.AugAssign(ast.Name("s" | "u" as total), ast.Add(), value)] if (
                style == "iterators" and self.expressions.is_floating_point
            ):
                terms = f"{iterator}.map(|{pattern}| {self.expressions.format_value(value)})"
                lines = [f"{total} += {terms}.sum::<{TYPE_NAMES[self.element]}>();"]
            case body if style == "for_each" and not has_jump:
                lines = [f"{iterator}.for_each(|{pattern}| {{", *indent_lines(self.emit_block(body)), "});"]
            case body:
                lines = emit_braced(f"for {pattern} in {iterator}", prologue + self.emit_block(body))
        self.expressions.items = outer_items
        return lines

    def emit_block(self, body: list[ast.stmt]) -> list[str]:
        return [line for statement in body for line in self.emit_statement(statement)]

    def emit_statement(self, statement: ast.stmt) -> list[str]:
        expressions = self.expressions
        match statement:
            case ast.For():
                return self.emit_loop(statement)
            case ast.If(condition, then, otherwise):
                lines = emit_braced(f"if {expressions.format_condition(condition)}", self.emit_block(then))
                return lines + (emit_braced("else", self.emit_block(otherwise)) if otherwise else [])
            case ast.Assign([ast.Tuple([ast.Name(left), ast.Name(right)])]):
                borrow = "&mut " * self.arrays[left].container_type.startswith("[")  # Slices are unsized.
                return [f"std::mem::swap({borrow}{left}, {borrow}{right});"]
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
            case ast.Expr():
                return ["record_event(1);"]
            case ast.Return() if self.choices.choose_flag("errors rejoin", 4):
                return ["record_event(7);"]
            case ast.Return() | ast.Raise():
                return [self.choices.choose_option("error path", ERROR_PATHS)]
        return [f"{ast.unparse(statement)};"]

    def list_nest_parameters(self) -> list[Parameter]:
        element = TYPE_NAMES[self.element]
        parameters = [
            Parameter(name, f"{name}: {TYPE_NAMES[self.index_type]}", f"({self.index_type}){name}")
            for name in [*self.list_index_inputs(), "origin"]
        ]
        parameters += [Parameter(name, f"{name}: {element}", name) for name in INPUTS]
        parameters.append(Parameter("results", f"results: &mut [{element}; {RESULT_COUNT}]", "results"))
        return parameters + [parameter for array in self.arrays.values() for parameter in array.list_parameters()]

    def list_entry_parameters(self) -> list[Parameter]:
        return [
            replace(parameter, declaration=f"{parameter.name}: &RawVector")
            if parameter.name in self.arrays
            else parameter
            for parameter in self.list_nest_parameters()
        ]

    def emit_nest_body(self) -> list[str]:
        index_type = TYPE_NAMES[self.index_type]
        lines = [f"let {size}: {index_type} = {value};" for size, value in self.constant_sizes.items()]
        lines += [f"let mut {name} = beta;" for name in self.info.scalars if name != "arg"]
        lines += [f"let mut {name}: {index_type} = 0;" for name in ("arg", "q") if name in self.info.names]
        local_vectors = [name for name, array in self.arrays.items() if isinstance(array, forms.LocalVector)]
        lines += [f"let mut {name} = vec![beta; {name}_length];" for name in local_vectors]
        lines += self.emit_block(self.nest.body)
        for index, name in enumerate(self.choose_results()):
            lines.append(f"results[{index}] = {self.expressions.convert_to_value(name)};")
        return [*lines, "0"]

    def emit_entry(self) -> list[str]:
        lines, arguments = [], []
        for parameter in self.list_nest_parameters():
            if array := self.arrays.get(parameter.name):
                lines.append(f"let mut {array.name} = ManuallyDrop::new(unsafe {{ {array.format_conversion()} }});")
            arguments.append(f"&mut {parameter.name}" if array else parameter.name)
        lines.append(f"record_panic(&mut || kernel_nest({', '.join(arguments)}))")
        header = f'unsafe extern "C" fn kernel({format_declarations(self.list_entry_parameters())}) -> i64'
        return ["#[unsafe(no_mangle)]", *emit_braced(header, lines)]

    def emit_kernel(self) -> list[str]:
        parameters, lines, body = self.list_nest_parameters(), [], self.emit_nest_body()
        signature = f"<'a>({format_declarations(parameters)}) -> i64"
        if self.pipeline:
            lines = ["#[inline(always)]", *emit_braced(f"fn kernel_stage{signature}", body), ""]
            body = [" + ".join(self.pipeline.format_calls(parameters))]
        return [*lines, "#[inline(never)]", *emit_braced(f"fn kernel_nest{signature}", body), "", *self.emit_entry()]
