"""The array forms of Rust. The entry point holds each array in a `Vec` over the harness's memory."""

from .arrays import Array, Parameter, emit_extent_checks, flatten_subscripts

TYPE_NAMES = {
    **{"double": "f64", "float": "f32", "long": "i64", "int": "i32", "unsigned": "u32", "ulong": "usize"},
    **{"short": "i16", "schar": "i8", "uchar": "u8"},
}
FIXED_EXTENT = 96


class Slice(Array):
    """A flat slice with pitches. The other forms derive from this one.

    In `format_element` and `format_iterator`, `base` is the array with its first `depth` subscripts already applied.
    """

    supports_iterators = True

    @property
    def item_type(self) -> str:
        return f"Triple<{TYPE_NAMES[self.element]}>" if self.has_fields else TYPE_NAMES[self.element]

    @property
    def container_type(self) -> str:
        return f"[{self.item_type}]"

    @property
    def iterator_suffix(self) -> str:
        return "_mut" * self.is_writable

    def list_pitch_parameters(self) -> list[Parameter]:
        return [Parameter(pitch, f"{pitch}: usize", f"(ulong){pitch}") for pitch in self.own_pitches]

    def list_parameters(self) -> list[Parameter]:
        """The parameters of the function that contains the nest."""
        declaration = f"mut {self.name}: &'a {'mut ' * self.is_writable}{self.container_type}"
        return [*self.list_pitch_parameters(), Parameter(self.name, declaration, self.name)]

    def format_conversion(self) -> str:
        """Returns the expression that converts the entry point's `RawVector` to an owner of `container_type`."""
        return f"{self.name}.to_vec::<{self.item_type}>()"

    def format_access(self, subscripts: list[str]) -> str:
        return self.format_element(self.name, 0, subscripts)

    def format_element(self, base: str, depth: int, subscripts: list[str]) -> str:
        return f"{base}[{flatten_subscripts(subscripts, self.pitches[depth:])}]"

    def format_iterator(self, base: str, depth: int, prefix: list[str]) -> str:
        """Returns an iterator along the dimension that follows the subscripts `prefix` of `base`."""
        inner_pitches = self.pitches[depth + len(prefix) :]
        if prefix:
            base += f"[{flatten_subscripts(prefix + ['0'] * (len(inner_pitches) + 1), self.pitches[depth:])}..]"
        if inner_pitches:
            return f"{base}.chunks{self.iterator_suffix}({' * '.join(inner_pitches)})"
        return f"{base}.iter{self.iterator_suffix}()"

    def emit_creation(self) -> list[str]:
        return [
            *self.emit_pitches(may_be_short=True),
            f"void *{self.name} = {self.format_vectors([self.length], True)};",
        ]


class FlatVector(Slice):
    @property
    def container_type(self) -> str:
        return f"Vec<{self.item_type}>"


class Matrix(Slice):
    """The struct `Matrix` of `prelude.rs`, for rank two."""

    supports_iterators = False

    @property
    def container_type(self) -> str:
        return f"Matrix<{self.item_type}>"

    def format_conversion(self) -> str:
        return f"Matrix {{ column_count: {self.pitches[0]}, values: {super().format_conversion()} }}"

    def format_element(self, base: str, depth: int, subscripts: list[str]) -> str:
        return f"{base}[({', '.join(subscripts)})]"


class NestedVector(Slice):
    @property
    def container_type(self) -> str:
        return "Vec<" * self.rank + self.item_type + ">" * self.rank

    @property
    def own_pitches(self) -> list[str]:
        return []

    def format_conversion(self) -> str:
        outer_rank = self.rank - 1
        return self.name + ".map_rows(|row| row" * outer_rank + f".to_vec::<{self.item_type}>()" + ")" * outer_rank

    def format_element(self, base: str, depth: int, subscripts: list[str]) -> str:
        return base + "".join(f"[{subscript}]" for subscript in subscripts)

    def format_iterator(self, base: str, depth: int, prefix: list[str]) -> str:
        return f"{self.format_element(base, depth, prefix)}.iter{self.iterator_suffix}()"

    def emit_creation(self) -> list[str]:
        return [f"void *{self.name} = {self.format_vectors(self.extents, True)};"]


class FixedRows(NestedVector):
    """A slice of arrays, for rank two."""

    @property
    def container_type(self) -> str:
        return f"[[{self.item_type}; {FIXED_EXTENT}]]"

    def format_conversion(self) -> str:
        return f"{self.name}.to_vec::<[{self.item_type}; {FIXED_EXTENT}]>()"

    def emit_creation(self) -> list[str]:
        vector = self.format_vectors(self.extents[:1], True, f"{self.storage_type}[{FIXED_EXTENT}]")
        return [*emit_extent_checks(self.extents[1:], str(FIXED_EXTENT)), f"void *{self.name} = {vector};"]


class LocalVector(Slice):
    """A `Vec` of rank one that the function with the nest allocates."""

    def list_parameters(self) -> list[Parameter]:
        return [Parameter(f"{self.name}_length", f"{self.name}_length: usize", f"(ulong){self.length}")]

    def emit_creation(self) -> list[str]:
        return []
