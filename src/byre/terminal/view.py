"""The visible screen, as screen rules see it."""

from collections.abc import Callable

from msgspec import Struct

Colour = int | tuple[int, int, int] | None  # A palette index, red-green-blue, or the default.


class Span(Struct, frozen=True):
    """Neighbouring cells of one style."""

    text: str
    foreground: Colour = None
    background: Colour = None
    bold: bool = False
    faint: bool = False
    inverse: bool = False
    italic: bool = False


class View(Struct, frozen=True):
    """Valid until the emulator is next fed or resized."""

    lines: list[str]  # One per row, without trailing blanks.
    cols: int
    cursor: tuple[int, int]  # Column and row, from 0.
    cursor_visible: bool
    title: str
    spans: Callable[[int], list[Span]]  # One row with its styles. Costly: ask only for rows that matter.
