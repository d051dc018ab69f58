"""The screen as styled text, for a client that draws it among other things."""

from byre.api.preview import Span
from byre.terminal.cells import Stretch
from byre.terminal.drawing import Drawing
from byre.terminal.emulator import Emulator

_EFFECTS = ("bold", "faint", "italic", "underline", "inverse", "invisible", "strikethrough")


def written_rows(emulator: Emulator) -> Drawing[list[list[Span]]]:
    rows = []
    for row in (yield from emulator.rows_without_gaps(emulator.size[0])):
        rows.append(list(map(_span, row.stretches)))
        yield
    return rows


def _span(stretch: Stretch) -> Span:
    style = stretch.style
    effects = tuple(effect for effect in _EFFECTS if getattr(style, effect))
    return Span(stretch.text or " " * stretch.width, style.foreground, style.background, effects)
