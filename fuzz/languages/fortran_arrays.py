"""The array forms of Fortran. The first Fortran subscript is the nest's last, so the memory layout is that of C."""

from .arrays import Array, Parameter

TYPE_NAMES = {
    "double": "real(8)",
    "float": "real(4)",
    "complex_double": "complex(8)",
    "int": "integer(4)",
    "long": "integer(8)",
}


class ExplicitShape(Array):
    """The other forms derive from this one. The entry point holds each array as a contiguous pointer."""

    lower_bound = 1
    allows_zero_base = True

    @property
    def variable(self) -> str:
        """Fortran ignores case, so the name `K` would clash with `k`."""
        return f"array_{self.name.lower()}"

    @property
    def type_name(self) -> str:
        return "type(triple)" if self.has_fields else TYPE_NAMES[self.element]

    @property
    def dimensions(self) -> list[str]:
        """The variables that hold the allocated extents, in Fortran's order."""
        return [f"{self.owner}_extent{dimension + 1}" for dimension in range(self.rank)]

    @property
    def deferred_shape(self) -> str:
        return ", ".join(":" * self.rank)

    @property
    def intent(self) -> str:
        return f"intent({'inout' if self.is_writable else 'in'})"

    @property
    def bounds(self) -> list[str]:
        return [extent if self.lower_bound else f"0:{extent} - 1" for extent in self.dimensions]

    @property
    def declaration(self) -> str:
        return f"{self.type_name}, {self.intent} :: {self.variable}({', '.join(self.bounds)})"

    def list_shape_variables(self) -> list[str]:
        return self.dimensions if self.owner == self.name else []

    def list_parameters(self) -> list[Parameter]:
        address = f"{self.variable}_address"
        return [Parameter(address, f"type(c_ptr), value :: {address}", self.name.removesuffix("_alias"))]

    def format_access(self, subscripts: list[str]) -> str:
        return f"{self.variable}({', '.join(subscripts[::-1])})"

    def emit_dimensions(self) -> list[str]:
        extents = [f"draw_pitch({extent}, 0)" for extent in self.extents[:0:-1]] + self.extents[:1]
        return [f"long {name} = {extent};" for name, extent in zip(self.dimensions, extents, strict=True)]

    def emit_creation(self) -> list[str]:
        allocation = f"void *{self.name} = {self.format_allocation(' * '.join(self.dimensions))};"
        return [*(self.emit_dimensions() if self.owner == self.name else []), allocation]

    def emit_entry_declarations(self) -> list[str]:
        return [f"{self.type_name}, pointer, contiguous :: {self.variable}({self.deferred_shape})"]

    def emit_entry_prologue(self) -> list[str]:
        return [f"call c_f_pointer({self.variable}_address, {self.variable}, [{', '.join(self.dimensions)}])"]

    def emit_entry_epilogue(self) -> list[str]:
        return []

    def format_actual_argument(self) -> str:
        return self.variable


class AssumedSize(ExplicitShape):
    @property
    def bounds(self) -> list[str]:
        return [*super().bounds[:-1], f"{self.lower_bound}:*"]


class AssumedShape(ExplicitShape):
    """The actual argument is a section whose first stride is 1, or 2 under UNUSUAL_STRIDE."""

    @property
    def bounds(self) -> list[str]:
        return [":" if self.lower_bound else "0:"] * self.rank

    def list_shape_variables(self) -> list[str]:
        return [*self.dimensions, f"{self.owner}_stride"] if self.owner == self.name else []

    def emit_dimensions(self) -> list[str]:
        stride = f"long {self.owner}_stride = is_injected(UNUSUAL_STRIDE) ? 1 + draw_below(2) : 1;"
        return [*super().emit_dimensions(), stride, f"{self.dimensions[0]} *= {self.owner}_stride;"]

    def format_actual_argument(self) -> str:
        return f"{self.variable}(::{self.owner}_stride{', :' * (self.rank - 1)})"


class ContiguousAssumedShape(ExplicitShape):
    @property
    def declaration(self) -> str:
        shape = ", ".join([f"{self.lower_bound}:"] * self.rank)
        return f"{self.type_name}, contiguous, {self.intent} :: {self.variable}({shape})"


class Automatic(ExplicitShape):
    """A local array of the subroutine that contains the nest."""

    @property
    def declaration(self) -> str:
        return f"{self.type_name} :: {self.variable}({', '.join(self.bounds)})"

    def emit_creation(self) -> list[str]:
        return [*self.emit_dimensions(), f"require({' * '.join(self.dimensions)} < 50000);"]


class Pointer(ExplicitShape):
    allows_zero_base = False

    @property
    def aliasing(self) -> str:
        return "MAY_ALIAS"

    @property
    def temporary_declaration(self) -> str:
        """Declares the temporary of `emit_swap`."""
        return f"{self.type_name}, pointer :: previous({self.deferred_shape})"

    @property
    def declaration(self) -> str:
        return self.temporary_declaration.replace("previous", self.variable)

    def emit_entry_declarations(self) -> list[str]:
        return [self.declaration]

    def emit_swap(self, other: str) -> list[str]:
        return [f"previous => {self.variable}", f"{self.variable} => {other}", f"{other} => previous"]


class Allocatable(Pointer):
    """The entry point passes an allocatable copy of the harness's array."""

    @property
    def temporary_declaration(self) -> str:
        return f"{self.type_name}, allocatable :: previous({self.deferred_shape})"

    def emit_entry_declarations(self) -> list[str]:
        copy = self.temporary_declaration.replace("previous", self.format_actual_argument())
        return [*ExplicitShape.emit_entry_declarations(self), copy]

    def emit_entry_prologue(self) -> list[str]:
        return [*super().emit_entry_prologue(), f"allocate({self.format_actual_argument()}, source={self.variable})"]

    def emit_entry_epilogue(self) -> list[str]:
        return [f"{self.variable} = {self.format_actual_argument()}"] * self.is_writable

    def format_actual_argument(self) -> str:
        return f"{self.variable}_copy"

    def emit_swap(self, other: str) -> list[str]:
        moves = [(self.variable, "previous"), (other, self.variable), ("previous", other)]
        return [f"call move_alloc({source}, {target})" for source, target in moves]
