"""Translates a nest's expressions. Integer data wraps and no division of data traps, so any array content is valid."""

import ast
from abc import ABC, abstractmethod
from collections.abc import Mapping

from ..nests import CASTS, SIZES, TABLE_COLUMNS, collect_names, contains_node, get_subscripts
from .arrays import Array

OPERATORS: dict[type[ast.AST], str] = {
    **{ast.Add: "+", ast.Sub: "-", ast.Mult: "*", ast.Div: "/", ast.FloorDiv: "/", ast.Mod: "%", ast.BitAnd: "&"},
    **{ast.Lt: "<", ast.LtE: "<=", ast.Gt: ">", ast.GtE: ">=", ast.Eq: "==", ast.NotEq: "!="},
    **{ast.BitOr: "|", ast.BitXor: "^", ast.RShift: ">>"},
    **{ast.And: "&&", ast.Or: "||"},
}


class Expressions(ABC):
    """An index is an integer expression of a subscript or a loop bound. A value has the C type `element`."""

    operators = OPERATORS
    field_separator = "."
    commutes_extrema = False  # The operand order of `min` and `max` matters for NaNs and zeros.

    def __init__(self, element: str, arrays: Mapping[str, Array], iterators: set[str]) -> None:
        self.element, self.arrays = element, arrays
        self.index_names = {*iterators, *SIZES, *CASTS, "min", "max", "q", "origin", "divisor"}

    @abstractmethod
    def format_index_cast(self, cast: str, operand: str) -> str: ...

    @abstractmethod
    def format_select(self, condition: str, if_true: str, if_false: str) -> str: ...

    @abstractmethod
    def format_index_extremum(self, function: str, left: str, right: str) -> str: ...

    @abstractmethod
    def convert_to_value(self, operand: str) -> str: ...

    @abstractmethod
    def format_arithmetic(self, left: str, operator: str, right: str) -> str: ...

    @abstractmethod
    def format_call(self, function: str, operands: list[str]) -> str: ...

    def format_index_leaf(self, node: ast.expr) -> str:
        """Formats a variable, a constant or an element of an integer array as an index."""
        return self.format_lvalue(node)

    def format_index_operation(self, left: str, operator: str, right: str) -> str:
        return f"({left} {operator} {right})"

    def format_access(self, array: str, subscripts: list[ast.expr]) -> str:
        return self.arrays[array].format_access([self.format_index(subscript) for subscript in subscripts])

    @property
    def is_floating_point(self) -> bool:
        return self.element in ("double", "float", "complex_double")

    def is_index(self, node: ast.expr) -> bool:
        """Returns true if `node` reads no array or scalar value and has no `/`, whose divisor may be zero."""
        return collect_names(node) <= self.index_names and not contains_node(node, ast.Div)

    def format_index(self, node: ast.expr) -> str:
        match node:
            case ast.BinOp(left, operator, right):
                operands = self.format_index(left), self.format_index(right)
                return self.format_index_operation(operands[0], self.operators[type(operator)], operands[1])
            case ast.Call(ast.Name(function), [left, right]):
                return self.format_index_extremum(function, self.format_index(left), self.format_index(right))
            case ast.Call(ast.Name(cast), [operand]):
                return self.format_index_cast(cast, self.format_index(operand))
            case ast.IfExp(condition, left, right):
                return self.format_select(self.format_condition(condition), *map(self.format_index, (left, right)))
        return self.format_index_leaf(node)

    def format_lvalue(self, node: ast.expr) -> str:
        match node:
            case ast.Subscript(ast.Name(array)):
                return self.format_access(array, get_subscripts(node))
            case ast.Attribute(access, field):
                return f"{self.format_lvalue(access)}{self.field_separator}{field}"
        return ast.unparse(node)

    def format_condition(self, node: ast.expr) -> str:
        match node:
            case ast.BoolOp(operator, operands):
                separator = f" {self.operators[type(operator)]} "
                return separator.join(f"({self.format_condition(operand)})" for operand in operands)
            case ast.Compare(left, [operator], [right]):
                is_integer = self.is_index(node) or collect_names(node) & TABLE_COLUMNS.keys()
                format_operand = self.format_index if is_integer else self.format_value
                return f"{format_operand(left)} {self.operators[type(operator)]} {format_operand(right)}"
        raise ValueError(f"not a condition: {ast.unparse(node)}")

    def format_value(self, node: ast.expr) -> str:
        match node:
            case _ if self.is_index(node):
                return self.convert_to_value(self.format_index(node))
            case ast.BinOp(left, operator, right):
                return self.format_arithmetic(
                    self.format_value(left), OPERATORS[type(operator)], self.format_value(right)
                )
            case ast.IfExp(condition, left, right):
                return self.format_select(self.format_condition(condition), *map(self.format_value, (left, right)))
            case ast.Call(ast.Name("quotient"), [left, right]):
                dividend, divisor, zero = map(self.format_value, (left, right, ast.Constant(0)))
                return self.convert_to_value(self.format_select(f"{divisor} > {zero}", f"{dividend} / {divisor}", zero))
            case ast.Call(ast.Name(function), operands):
                values = [self.format_value(operand) for operand in operands]
                return self.format_call(function, values[::-1] if self.commutes_extrema else values)
            case ast.Subscript(ast.Name(array)) | ast.Attribute(ast.Subscript(ast.Name(array))):
                if self.arrays[array].element == self.element:
                    return self.format_lvalue(node)
            case ast.Name(name) if name != "arg":
                return name
        return self.convert_to_value(self.format_lvalue(node))


class CExpressions(Expressions):
    size_prefix = ""  # the access path of the struct that holds the sizes
    uses_fmax = False

    def format_index_leaf(self, node: ast.expr) -> str:
        text = self.format_lvalue(node)
        return self.size_prefix + text if text in SIZES else text

    def format_index_cast(self, cast: str, operand: str) -> str:
        return f"({cast}){operand}"

    def format_select(self, condition: str, if_true: str, if_false: str) -> str:
        return f"({condition} ? {if_true} : {if_false})"

    def format_index_extremum(self, function: str, left: str, right: str) -> str:
        return self.format_select(f"{left} {'<' if function == 'min' else '>'} {right}", left, right)

    def format_value_extremum(self, function: str, left: str, right: str) -> str:
        return self.format_index_extremum(function, left, right)

    def convert_to_value(self, operand: str) -> str:
        return f"({self.element}){operand}"

    def format_arithmetic(self, left: str, operator: str, right: str) -> str:
        if self.is_floating_point:
            return f"({left} {operator} {right})"
        if operator == "/":
            return f"({self.element})({left} / ({right} & 15 | 1))"
        wrapping_type = "ulong" if self.element == "long" else "unsigned"
        return f"({self.element})(({wrapping_type}){left} {operator} ({wrapping_type}){right})"

    def format_call(self, function: str, operands: list[str]) -> str:
        if function in ("min", "max") and not (self.is_floating_point and self.uses_fmax):
            return self.format_value_extremum(function, *operands)
        if not self.is_floating_point:
            return f"({self.element})({operands[0]} >> 1)"
        prefix, suffix = "f" * (function in ("abs", "min", "max")), "f" * (self.element == "float")
        return f"__builtin_{prefix}{function}{suffix}({', '.join(operands)})"


class UniformIndexExpressions(CExpressions):
    """C expressions that evaluate every index operation in `index_type`, as the Fortran and Rust kernels do."""

    index_type = "long"

    def format_index_leaf(self, node: ast.expr) -> str:
        return f"({self.index_type}){super().format_index_leaf(node)}"

    def format_index_cast(self, cast: str, operand: str) -> str:
        return f"({self.index_type})({cast}){operand}"
