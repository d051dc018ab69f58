"""Rows of cells, and the bytes that draw them."""

from collections.abc import Iterable
from functools import lru_cache
from typing import NamedTuple

from byre.terminal.drawing import Drawing
from byre.terminal.view import Colour


class Style(NamedTuple):
    foreground: Colour = None
    background: Colour = None
    underline_colour: Colour = None
    underline: int = 0  # The n of SGR 4:n.
    bold: bool = False
    faint: bool = False
    italic: bool = False
    blink: bool = False
    inverse: bool = False
    invisible: bool = False
    strikethrough: bool = False
    overline: bool = False


PLAIN = Style()
_FLAG_CODES = (1, 2, 3, 5, 7, 8, 9, 53)  # In the order of Style's flags.


class Stretch(NamedTuple):
    """Neighbouring cells of one style. Without text they are erased, which differs from holding spaces."""

    column: int
    width: int
    text: str
    style: Style


class Row(NamedTuple):
    stretches: list[Stretch]  # From column 0 without a gap; plain erased cells at the end are left out.
    wrapped: bool  # Its line continues on the next row.


@lru_cache(maxsize=1024)
def pen(style: Style) -> str:
    """The SGR sequence that selects exactly this style."""
    codes = ["0", *(str(code) for code, on in zip(_FLAG_CODES, style[4:], strict=True) if on)]
    if style.underline:
        codes.append("4" if style.underline == 1 else f"4:{style.underline}")
    for base, colour in ((30, style.foreground), (40, style.background), (50, style.underline_colour)):
        if isinstance(colour, tuple):
            codes.append("{};2;{};{};{}".format(base + 8, *colour))
        elif colour is not None and (colour >= 16 or base == 50):
            codes.append(f"{base + 8};5;{colour}")
        elif colour is not None:
            codes.append(str(base + colour if colour < 8 else base + 52 + colour))
    return f"\x1b[{';'.join(codes)}m"


def draw_row(row: Row) -> str:
    """From the first column of an erased row. The pen is plain before and after."""
    parts = []
    current = PLAIN
    for column, width, text, style in row.stretches:
        if style != current and (text or style != PLAIN):
            parts.append(pen(style))
            current = style
        if text:
            parts.append(text)
        else:
            erase = "" if style == PLAIN else f"\x1b[{width}X"
            parts.append(f"{erase}\x1b[{column + width + 1}G")
    if current != PLAIN:
        parts.append(pen(PLAIN))
    return "".join(parts)


def draw_rows(rows: Iterable[Row], cols: int) -> Drawing[str]:
    """Downwards from the cursor's row, scrolling as needed, so that the terminal knows which lines wrap."""
    parts: list[str] = []
    advance = ""
    for row in rows:
        yield
        parts += (advance, draw_row(row))
        last = row.stretches[-1] if row.stretches else None
        edge = last if last and last.column + last.width == cols else None
        # Only printing past the margin marks a wrap. A wide blank does so and leaves the last cell empty.
        if not row.wrapped:
            advance = "\r\n"
        elif edge and edge.text:
            advance = " \r\x1b[X"
        else:
            advance = f"\x1b[{cols}G{pen(edge.style if edge else PLAIN)}\u3000{pen(PLAIN)}\r\x1b[{cols}X"
    return "".join(parts)
