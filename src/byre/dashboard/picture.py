"""A session's screen, fitted to a pane that is narrower. The session itself is never resized for it."""

import re
from collections import deque
from functools import lru_cache
from typing import Any

from rich.color import Color
from rich.style import Style
from rich.text import Text

from byre.dashboard.lines import wrapped
from byre.model.printable import printable

Row = list[dict[str, Any]]
_Colour = int | tuple[int, ...] | None

_EFFECTS = {
    "bold": "bold",
    "faint": "dim",
    "italic": "italic",
    "underline": "underline",
    "inverse": "reverse",
    "invisible": "conceal",
    "strikethrough": "strike",
}
_GAP = re.compile(" {4,}")
_LEAD = re.compile(r"\s*(?:(?:\d+\.|[^\w\s])\s+){0,2}")  # The indent, with any bullet or number.
_MARGIN = 4  # Agents wrap their text a little before the edge.


def fitted(rows: list[Row], cols: int, width: int) -> list[Text]:
    lines, fitting = deque(map(_text, rows)), []
    while lines:
        line = lines.popleft()
        if (short := _shortened(line, width)) is not None:
            fitting.append(short)
            continue
        line.rstrip()
        lead = _LEAD.match(line.plain)
        indent, last = min(lead.end() if lead else 0, width // 2), line
        words = line[indent:]
        while lines and _continues(last, lines[0], indent, cols):
            last = lines.popleft()
            last.rstrip()
            words += Text(" ") + last[indent:]
        first, *rest = wrapped([words], width - indent)
        fitting += [line[:indent] + first, *(Text(" " * indent) + part for part in rest)]
    return fitting


def _shortened(line: Text, width: int) -> Text | None:
    """Rules and padding are cut, and gaps closed. None if words would be lost."""
    cut = line.copy()
    cut.truncate(width)
    if not any(map(str.isalnum, line.plain[len(cut) :])):
        return cut
    line.rstrip()
    gap = max(_GAP.finditer(line.plain), key=lambda found: len(found[0]), default=None)
    if gap and len(gap[0]) > (excess := line.cell_len - width):
        return line[: gap.end() - excess] + line[gap.end() :]
    return None


def _continues(line: Text, below: Text, indent: int, cols: int) -> bool:
    """Whether the agent broke the line there only because the next word did not fit."""
    words = below.plain.split()
    aligned = indent > 0 and len(below) - len(below.plain.lstrip()) == indent
    return bool(words and aligned and line.cell_len + len(words[0]) >= cols - _MARGIN)


def _text(row: Row) -> Text:
    text = Text()
    for span in row:
        colours = (span.get("foreground"), span.get("background"))
        style = _style(*(tuple(c) if isinstance(c, list) else c for c in colours), tuple(span.get("effects", ())))
        text.append(printable(span["text"]), style)
    return text


@lru_cache(maxsize=1024)
def _style(foreground: _Colour, background: _Colour, effects: tuple[str, ...]) -> Style:
    named = " ".join(_EFFECTS[effect] for effect in effects if effect in _EFFECTS)
    return Style.from_color(_colour(foreground), _colour(background)) + Style.parse(named or "none")


def _colour(colour: _Colour) -> Color | None:
    if colour is None:
        return None
    return Color.from_ansi(colour) if isinstance(colour, int) else Color.from_rgb(*colour)
