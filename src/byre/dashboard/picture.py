"""A session's screen, fitted to a pane that is narrower. The session itself is never resized for it."""

import re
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


def fitted(rows: list[Row], width: int) -> list[Text]:
    return [line for row in rows for line in _fit(_text(row), width)]


def _fit(line: Text, width: int) -> list[Text]:
    """Rules and padding are cut, and gaps closed. Only words make a row wrap."""
    if line.cell_len <= width:
        return [line]
    cut = line.copy()
    cut.truncate(width)
    if not any(map(str.isalnum, line.plain[len(cut) :])):
        return [cut]
    line.rstrip()
    gap = max(_GAP.finditer(line.plain), key=lambda found: len(found[0]), default=None)
    if gap and len(gap[0]) > (excess := line.cell_len - width):
        return [line[: gap.end() - excess] + line[gap.end() :]]
    indent = min(len(line) - len(line.plain.lstrip()), width // 2)
    return [line[:indent] + part for part in wrapped([line[indent:]], width - indent)]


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
