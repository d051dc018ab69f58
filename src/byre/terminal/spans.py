"""The screen as styled text, for a client that draws it among other things."""

from byre.api.preview import Span
from byre.terminal.cells import Stretch
from byre.terminal.emulator import Emulator

_EFFECTS = ("bold", "faint", "italic", "underline", "inverse", "invisible", "strikethrough")


def written_rows(emulator: Emulator) -> list[list[Span]]:
    """Without the gap that a full-screen agent leaves above its prompt."""
    cols, rows = emulator.size
    screen = list(emulator.terminal.screen(cols, range(rows)))
    written = [any(stretch.text.strip() for stretch in row.stretches) for row in screen]
    return [list(map(_span, row.stretches)) for y, row in enumerate(screen) if any(written[y : y + 2])]


def _span(stretch: Stretch) -> Span:
    style = stretch.style
    effects = tuple(effect for effect in _EFFECTS if getattr(style, effect))
    return Span(stretch.text or " " * stretch.width, style.foreground, style.background, effects)
