"""The base class of array forms: how a kernel receives and subscripts an array, and how the driver creates it."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

from ..nests import TABLE_COLUMNS


@dataclass(frozen=True)
class Parameter:
    name: str
    declaration: str  # in the kernel's language
    argument: str  # the C expression that the driver passes


def get_content(element: str) -> str:
    """Returns the `enum content` of the harness for the C type `element`."""
    return {"double": "DOUBLES", "complex_double": "DOUBLES", "float": "FLOATS"}.get(element, "BYTES")


def flatten_subscripts(subscripts: list[str], pitches: list[str]) -> str:
    index = subscripts[0]
    for subscript, pitch in zip(subscripts[1:], pitches, strict=True):
        index = f"({index}) * {pitch} + ({subscript})"
    return index


def emit_extent_checks(extents: list[str], limit: str) -> list[str]:
    return [f"require({extent} <= {limit});" for extent in extents]


@dataclass
class Array(ABC):
    name: str
    owner: str  # the array whose shape and pitches this one has: itself, unless the two are interchangeable
    element: str  # a C type
    rank: int
    is_writable: bool
    has_fields: bool
    is_restrict: bool = False
    pitch_type: str = "long"
    field: str = ""  # a field that every access selects, where the nest names none

    @abstractmethod
    def list_parameters(self) -> list[Parameter]: ...

    @abstractmethod
    def format_access(self, subscripts: list[str]) -> str: ...

    @abstractmethod
    def emit_creation(self) -> list[str]:
        """Returns the driver's statements that define the arguments of `list_parameters`."""

    @property
    def storage_type(self) -> str:
        if self.field == ".y":
            return f"struct packed_{self.element}"
        return f"struct triple_{self.element}" if self.field or self.has_fields else self.element

    @property
    def content(self) -> str:
        return TABLE_COLUMNS.get(self.name) or get_content(self.element)

    @property
    def access_mode(self) -> str:
        return "READ_WRITE" if self.is_writable else "READ_ONLY"

    @property
    def aliasing(self) -> str:
        return "NO_ALIAS" if self.is_restrict or self.name in TABLE_COLUMNS else "MAY_ALIAS"

    @property
    def extents(self) -> list[str]:
        return [f"{self.owner}_shape.extent[{dimension}]" for dimension in range(self.rank)]

    @property
    def pitches(self) -> list[str]:
        return [f"{self.owner}_pitch{dimension}" for dimension in range(1, self.rank)]

    @property
    def own_pitches(self) -> list[str]:
        """The pitches that are passed with this array and not with another that has the same shape."""
        return self.pitches if self.owner == self.name else []

    @property
    def length(self) -> str:
        """The driver's expression for the number of elements up to the last that is accessed."""
        last_index = flatten_subscripts([f"{extent} - 1" for extent in self.extents], self.pitches)
        return f"({self.extents[0]} ? {last_index} + 1 : 0)"

    def emit_pitches(self, may_be_short: bool) -> list[str]:
        pairs = zip(self.own_pitches, self.extents[1:], strict=False)
        return [f"long {pitch} = draw_pitch({extent}, {may_be_short:d});" for pitch, extent in pairs]

    def format_allocation(self, length: str) -> str:
        element_bytes = f"sizeof({self.storage_type})"
        return f"create_array({self.content}, {length}, {element_bytes}, {self.aliasing}, {self.access_mode})"

    def format_vectors(self, extents: list[str], is_checked: bool, storage_type: str = "") -> str:
        """Returns the driver's expression for a pointer to vectors that are nested as deep as `extents` is long."""
        shape = f"(long[]){{{', '.join(extents)}}}, {len(extents)}, sizeof({storage_type or self.storage_type})"
        return f"create_vectors({self.content}, {shape}, {self.aliasing}, {self.access_mode}, {is_checked:d})"
