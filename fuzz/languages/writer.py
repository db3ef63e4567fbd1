"""The decisions about a kernel that are common to all languages."""

import ast
from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass

from ..choices import Choices
from ..nests import INTEGER_ARRAYS, LABEL_ARRAY, SIZES, analyze_nest, parse_loop_range
from .arrays import Array, Parameter
from .expressions import CExpressions, UniformIndexExpressions

ELEMENT_TYPES = ["double"] * 7 + ["float"] * 4 + ["int", "int", "long", "unsigned", "short", "schar", "uchar"]
RESULT_COUNT = 5


def indent_lines(lines: list[str]) -> list[str]:
    return [f"  {line}" for line in lines]


def emit_braced(header: str, body: list[str]) -> list[str]:
    return [f"{header} {{", *indent_lines(body), "}"]


@dataclass
class Pipeline:
    """The nest is a function that is inlined `call_count` times. Odd calls exchange the arrays `output` and `input`."""

    output: str
    input: str
    call_count: int
    uses_aliases: bool  # Odd calls get both arrays through separate parameters, so the data flow is not visible.

    def get_argument(self, name: str, call_index: int) -> str:
        """Returns the caller's variable that call number `call_index` passes for the parameter `name`."""
        if call_index % 2 == 0 or name not in (self.output, self.input):
            return name
        return (self.input if name == self.output else self.output) + "_alias" * self.uses_aliases

    def format_calls(self, parameters: list[Parameter]) -> list[str]:
        """Returns the calls of `kernel_stage`, which has `parameters`, in the syntax of C and Rust."""
        return [
            f"kernel_stage({', '.join(self.get_argument(parameter.name, index) for parameter in parameters)})"
            for index in range(self.call_count)
        ]


class Writer(ABC):
    """Renders one nest. The entry point is `kernel`, and every other global symbol starts with `kernel_`."""

    arrays: Mapping[str, Array]
    driver_expressions: CExpressions
    allows_dangling_pointers = False
    origin_expression = "draw_origin()"

    def __init__(self, nest: ast.Module, choices: Choices) -> None:
        self.nest, self.choices, self.info = nest, choices, analyze_nest(nest)
        self.pipeline = self.choose_pipeline()
        if self.pipeline:
            self.info.share_shape([self.pipeline.output, self.pipeline.input])
        self.constant_sizes = {
            size: choices.choose_option(f"value of {size}", [8, 3, 4, 5, 16, 17, 24, 33])
            for size in SIZES
            if choices.choose_shared("constant", size, [False] * 7 + [True], 3)
        }

    @abstractmethod
    def emit_kernel(self) -> list[str]: ...

    @abstractmethod
    def list_entry_parameters(self) -> list[Parameter]: ...

    @abstractmethod
    def get_index_type(self, name: str) -> str:
        """Returns the C type of the size or induction variable `name`."""

    @abstractmethod
    def format_driver_loop(self, loop: ast.For) -> tuple[str, list[str]]:
        """Returns a C loop header and the first statements of its body, for at least the iterations of `loop`."""

    def emit_driver_setup(self) -> list[str]:
        """Returns the driver's statements that follow the measurement of the arrays."""
        return []

    def choose_pipeline(self) -> Pipeline | None:
        info = self.info
        names = sorted(info.ranks.keys() - {*INTEGER_ARRAYS, *info.struct_arrays, *info.rebound})
        pairs = [
            (a, b) for a in names for b in names if a != b and a in info.written and info.ranks[a] == info.ranks[b]
        ]
        if not pairs or LABEL_ARRAY in names or not self.choices.choose_flag("pipeline", 6):
            return None
        output, input_array = self.choices.choose_option("pipeline arrays", pairs)
        call_count = self.choices.choose_option("pipeline calls", [2, 2, 2, 3])
        return Pipeline(output, input_array, call_count, self.choices.choose_flag("pipeline aliases", 2))

    def get_owner(self, array: str) -> str:
        return self.info.owners.get(array, array)

    def is_writable(self, array: str) -> bool:
        return array in self.info.written or array in self.info.owners

    def list_index_inputs(self) -> list[str]:
        """Returns the integer parameters, other than `origin` and the array shapes."""
        return [size for size in SIZES if size not in self.constant_sizes] + sorted(self.info.names & {"divisor"})

    def choose_results(self) -> list[str]:
        """Returns the scalars that are live after the nest."""
        text = ast.unparse(self.nest)
        is_total_reduction = "s +=" in text and "s =" not in text
        results = [
            name for name in self.info.scalars if is_total_reduction or self.choices.choose_flag(f"{name} is live", 4)
        ]
        return results + ["q"] * ("q" in self.info.names and self.choices.choose_flag("q is live", 2))


class UniformIndexWriter(Writer):
    """For languages without implicit conversions: all sizes and induction variables have the C type `index_type`."""

    index_type: str

    def create_driver_expressions(self, element: str) -> CExpressions:
        expressions = UniformIndexExpressions(element, self.arrays, self.info.iterators)
        expressions.index_type = self.index_type
        return expressions

    def get_index_type(self, name: str) -> str:
        return self.index_type

    def get_min_trip_count(self, loop: ast.For) -> int:
        """Returns 1 if the kernel may evaluate operands of the body of `loop` even if its range is empty, else 0."""
        return 0

    def format_driver_loop(self, loop: ast.For) -> tuple[str, list[str]]:
        bounds = parse_loop_range(loop)
        first, end = map(self.driver_expressions.format_index, (bounds.first, bounds.end))
        offset = f"{bounds.variable}_offset"
        count = f"({first} < {end} ? (ulong)({end} - {first}) : {self.get_min_trip_count(loop)})"
        value = f"{end} - 1 - {offset}" if bounds.is_reversed else f"{first} + {offset}"
        header = f"for (ulong {offset} = 0; {offset} < {count}; {offset} += {bounds.step})"
        return header, [f"{self.index_type} {bounds.variable} = {value};"]
