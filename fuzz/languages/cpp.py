"""Writes a nest as a C++ kernel: the C kernel, with standard containers, classes and exceptions."""

from . import c_arrays
from .arrays import Array, Parameter
from .c import CWriter, format_declarations
from .expressions import CExpressions
from .writer import emit_braced


def declare_reference(array: Array, container_type: str) -> str:
    return f"{'' if array.is_writable else 'const '}{container_type} &{array.name}"


class Vector(c_arrays.Flat):
    is_checked = False

    @property
    def declaration(self) -> str:
        return declare_reference(self, f"std::vector<{self.storage_type}>")

    def format_access(self, subscripts: list[str]) -> str:
        index = self.format_index(subscripts)
        return f"{self.name}.at({index})" if self.is_checked else f"{self.name}[{index}]"

    def emit_allocation(self) -> list[str]:
        return [f"void *{self.name} = {self.format_vectors([self.length], self.is_checked)};"]


class CheckedVector(Vector):
    is_checked = True


class NestedVector(Array):
    is_checked = False

    def list_parameters(self) -> list[Parameter]:
        container_type = "std::vector<" * self.rank + self.storage_type + ">" * self.rank
        return [Parameter(self.name, declare_reference(self, container_type), self.name)]

    def format_access(self, subscripts: list[str]) -> str:
        return self.name + "".join(f".at({index})" if self.is_checked else f"[{index}]" for index in subscripts)

    def emit_creation(self) -> list[str]:
        return [f"void *{self.name} = {self.format_vectors(self.extents, self.is_checked)};"]


class CheckedNestedVector(NestedVector):
    is_checked = True


class Tensor(Array):
    """The class `Tensor` of `prelude.hpp`."""

    is_checked = False

    def list_parameters(self) -> list[Parameter]:
        return [Parameter(self.name, declare_reference(self, f"Tensor<{self.storage_type}>"), self.name)]

    def format_access(self, subscripts: list[str]) -> str:
        return f"{self.name}{'.at' * self.is_checked}({', '.join(subscripts)})"

    def emit_creation(self) -> list[str]:
        fields = f"{{{', '.join(self.pitches) or 0}}}, *{self.format_vectors([self.length], self.is_checked)}"
        descriptor = f"create_descriptor(&(struct tensor){{{fields}}}, sizeof(struct tensor), {self.access_mode})"
        return [*self.emit_pitches(may_be_short=True), f"void *{self.name} = {descriptor};"]


class CheckedTensor(Tensor):
    is_checked = True


class CppExpressions(CExpressions):
    def format_value_extremum(self, function: str, left: str, right: str) -> str:
        return f"std::{function}<{self.element}>({left}, {right})"


class CppWriter(CWriter):
    allows_dangling_pointers = False
    expressions_class = CppExpressions
    error_paths = ["throw KernelError{__COUNTER__ - first_error_code}"] * 3 + ["return -1"]
    array_forms: list[type[Array]] = [
        *[Vector, Vector, Vector, CheckedVector, CheckedVector],
        *[NestedVector, NestedVector, NestedVector, CheckedNestedVector, CheckedNestedVector],
        *[Tensor, Tensor, Tensor, CheckedTensor, CheckedTensor],
        *[c_arrays.Flat, c_arrays.Flat, c_arrays.Fixed, c_arrays.View, c_arrays.BoundsChecked],
    ]

    def format_swap(self, left: str, right: str) -> str:
        return f"std::swap({left}, {right});"

    def emit_nest_body(self) -> list[str]:
        # Each `throw` has its own code, which must not depend on the other programs in the translation unit.
        return ["constexpr long first_error_code = __COUNTER__;", *super().emit_nest_body()]

    def emit_kernel(self) -> list[str]:
        parameters = self.list_entry_parameters()
        call = f"return kernel_nest({', '.join(parameter.name for parameter in parameters)});"
        body = emit_braced("try", [call]) + emit_braced("catch (...)", ["return record_exception();"])
        entry = emit_braced(f'extern "C" long kernel({format_declarations(parameters)})', body)
        return [*self.emit_function("[[gnu::noinline]] ", "kernel_nest"), "", *entry]
