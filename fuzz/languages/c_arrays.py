"""The array forms of C."""

from .arrays import Array, Parameter, emit_extent_checks, flatten_subscripts


class VariableLength(Array):
    """A pointer to rows of variable length, as in C99. The other forms derive from this one."""

    @property
    def declarator(self) -> str:
        return f"*{'__restrict ' if self.is_restrict else ''}{self.name}"

    @property
    def declaration(self) -> str:
        return f"{self.storage_type} ({self.declarator}){''.join(f'[{pitch}]' for pitch in self.pitches)}"

    def list_parameters(self) -> list[Parameter]:
        pitches = [
            Parameter(name, f"{self.pitch_type} {name}", f"({self.pitch_type}){name}") for name in self.own_pitches
        ]
        return [*pitches, Parameter(self.name, self.declaration, self.name)]

    def format_access(self, subscripts: list[str]) -> str:
        return self.name + "".join(f"[{subscript}]" for subscript in subscripts) + self.field

    def emit_allocation(self) -> list[str]:
        return [f"void *{self.name} = {self.format_allocation(self.length)};"]

    def emit_creation(self) -> list[str]:
        return self.emit_pitches(may_be_short=False) + self.emit_allocation()


class Fixed(VariableLength):
    @property
    def pitches(self) -> list[str]:
        return ["FIXED_EXTENT"] * (self.rank - 1)

    @property
    def own_pitches(self) -> list[str]:
        return []

    def emit_creation(self) -> list[str]:
        return emit_extent_checks(self.extents[1:], "FIXED_EXTENT") + self.emit_allocation()


class Global(VariableLength):
    """Applies only to the arrays A and B, with rank two."""

    @property
    def symbol(self) -> str:
        return f"global{'AB'.index(self.name)}_{self.element}"

    def list_parameters(self) -> list[Parameter]:
        return []

    def format_access(self, subscripts: list[str]) -> str:
        return self.symbol + super().format_access(subscripts).removeprefix(self.name)

    def emit_creation(self) -> list[str]:
        registration = f"register_global({self.content}, {self.symbol}, sizeof {self.symbol});"
        return [*emit_extent_checks(self.extents, "FIXED_EXTENT"), registration]


class Local(VariableLength):
    """A stack array of rank one or two."""

    @property
    def extent(self) -> str:
        return "LOCAL_LENGTH" if self.rank == 1 else "LOCAL_EXTENT"

    def list_parameters(self) -> list[Parameter]:
        return []

    def emit_definition(self) -> list[str]:
        return [f"{self.storage_type} {self.name}{f'[{self.extent}]' * self.rank} = {{0}};"]

    def emit_initialization(self, value: str) -> list[str]:
        element = self.format_access([f"index / {self.extent}", f"index % {self.extent}"][-self.rank :])
        length = " * ".join([self.extent] * self.rank)
        return [f"for (int index = 0; index < {length}; index++) {element} = {value} + index % 5;"]

    def emit_creation(self) -> list[str]:
        return emit_extent_checks(self.extents, self.extent)


class Flat(VariableLength):
    @property
    def declaration(self) -> str:
        return f"{self.storage_type} {self.declarator}"

    def format_index(self, subscripts: list[str]) -> str:
        return flatten_subscripts(subscripts, self.pitches)

    def format_access(self, subscripts: list[str]) -> str:
        return f"{self.name}[{self.format_index(subscripts)}]{self.field}"

    def emit_creation(self) -> list[str]:
        return self.emit_pitches(may_be_short=True) + self.emit_allocation()


class Square(Flat):
    """Every pitch is the size `n`, even if rows then overlap."""

    @property
    def pitches(self) -> list[str]:
        return ["n"] * (self.rank - 1)

    @property
    def own_pitches(self) -> list[str]:
        return []

    def emit_creation(self) -> list[str]:
        return ["require((long)n >= 0 && n < 1000);", *self.emit_allocation()]


class ColumnMajor(Flat):
    @property
    def extents(self) -> list[str]:
        return super().extents[::-1]

    def format_index(self, subscripts: list[str]) -> str:
        return super().format_index(subscripts[::-1])


class Truncated(Flat):
    """The flat index is truncated to a narrow unsigned type, which can only decrease it."""

    def format_index(self, subscripts: list[str]) -> str:
        return f"({'uchar' if self.rank > 1 else 'unsigned short'})({super().format_index(subscripts)})"


class Strided(Flat):
    """Has a stride for each subscript, as in a tensor library or a Fortran descriptor."""

    @property
    def pitches(self) -> list[str]:
        return [f"{self.owner}_stride{dimension}" for dimension in range(self.rank)]

    @property
    def length(self) -> str:
        return f"({self.extents[0]} ? {self.format_index([f'{extent} - 1' for extent in self.extents])} + 1 : 0)"

    def format_index(self, subscripts: list[str]) -> str:
        pairs = zip(subscripts, self.pitches, strict=True)
        return " + ".join(f"(long)({subscript}) * (int){stride}" for subscript, stride in pairs)

    def emit_creation(self) -> list[str]:
        strides = self.pitches
        lines = [f"long {strides[-1]} = draw_below(4) ? 1 : 2;"]
        for dimension in reversed(range(1, self.rank)):
            stride = f"draw_pitch({self.extents[dimension]}, 1) * {strides[dimension]}"
            lines.append(f"long {strides[dimension - 1]} = {stride};")
        last_row = f"({self.storage_type} *){self.name} + ({self.extents[0]} - 1) * {strides[0]}"
        reversal = (
            f"if (is_injected(UNUSUAL_STRIDE) && {self.extents[0]}) {self.name} = {last_row}, {strides[0]} *= -1;"
        )
        return [*lines, *self.emit_allocation(), reversal]


class BoundsChecked(Flat):
    def list_parameters(self) -> list[Parameter]:
        length = f"{self.name}_length"
        return [*super().list_parameters(), Parameter(length, f"ulong {length}", length)]

    def format_access(self, subscripts: list[str]) -> str:
        check = f"if (index >= {self.name}_length) ON_ERROR;"
        return f"{self.name}[({{ ulong index = {self.format_index(subscripts)}; {check} index; }})]{self.field}"

    def emit_creation(self) -> list[str]:
        return [*super().emit_creation(), f"ulong {self.name}_length = draw_checked_length({self.length});"]


class RowPointers(VariableLength):
    def list_parameters(self) -> list[Parameter]:
        return [Parameter(self.name, f"{self.storage_type} {'*' * self.rank}{self.name}", self.name)]

    def emit_creation(self) -> list[str]:
        shape = f"{self.owner}_shape.extent, {self.rank}, sizeof({self.storage_type})"
        return [f"void *{self.name} = create_row_pointers({self.content}, {shape}, {self.access_mode});"]


class View(Flat):
    """A pointer to a struct that holds the data pointer and the pitches. It is null if no element is accessed."""

    @property
    def view_type(self) -> str:
        return f"struct view_{self.element}"

    @property
    def view_pointer(self) -> str:
        return self.name

    def list_parameters(self) -> list[Parameter]:
        return [Parameter(self.name, f"{self.view_type} *{self.name}", f"{self.name}_view")]

    def format_access(self, subscripts: list[str]) -> str:
        pitches = [f"{self.view_pointer}->pitch[{dimension}]" for dimension in range(self.rank - 1)]
        return f"{self.view_pointer}->data[{flatten_subscripts(subscripts, pitches)}]"

    def emit_creation(self) -> list[str]:
        view = f"&({self.view_type}){{{{{', '.join(self.pitches) or 0}}}, {self.name}}}"
        descriptor = f"create_descriptor({view}, sizeof({self.view_type}), READ_ONLY)"
        return [*super().emit_creation(), f"void *{self.name}_view = {self.extents[0]} ? {descriptor} : 0;"]


class NestedView(View):
    """A pointer to a struct that holds a pointer to the view."""

    @property
    def view_pointer(self) -> str:
        return f"{self.name}->views[2]"

    def list_parameters(self) -> list[Parameter]:
        return [Parameter(self.name, f"struct view_table_{self.element} *{self.name}", f"{self.name}_table")]

    def emit_creation(self) -> list[str]:
        table_type = f"struct view_table_{self.element}"
        table = f"&({table_type}){{.views[2] = {self.name}_view}}, sizeof({table_type})"
        return [*super().emit_creation(), f"void *{self.name}_table = create_descriptor({table}, READ_ONLY);"]


class ReboundView(View):
    """A pointer to one of `n` view pointers, which are null until the kernel executes `emit_binding`."""

    @property
    def view_pointer(self) -> str:
        return f"(*{self.name})"

    def list_parameters(self) -> list[Parameter]:
        slots, view = f"{self.name}_slots", f"{self.name}_view"
        return [
            Parameter(self.name, f"{self.view_type} **{self.name}", f"{slots} + n / 2"),
            Parameter(slots, f"{self.view_type} **{slots}", slots),
            Parameter(view, f"{self.view_type} *{view}", view),
        ]

    def emit_binding(self, slot_count: str) -> list[str]:
        return [f"for (long slot = 0; slot < {slot_count}; slot++) {self.name}_slots[slot] = {self.name}_view;"]

    def emit_creation(self) -> list[str]:
        slots = f"void **{self.name}_slots = create_array(POINTERS, n, sizeof(void *), NO_ALIAS, READ_WRITE);"
        return [*super().emit_creation(), "require(n > 0 && n < 1000);", slots]


class Workspace(Flat):
    """Occupies the memory of `dead_array`, which has another element type."""

    dead_array = ""

    def emit_allocation(self) -> list[str]:
        return [f"void *{self.name} = reuse_array({self.dead_array or 0}, {self.length}, sizeof({self.element}));"]
