"""What a viewer is sent when it joins, when it leaves, and when it watches at another size."""

from collections.abc import Iterable
from itertools import chain

from byre.terminal.cells import Row, draw_row
from byre.terminal.drawing import Drawing
from byre.terminal.emulator import Emulator
from byre.terminal.ghostty import Terminal
from byre.terminal.redraw import default_tab_stops, has_own_tab_stops, redraw
from byre.terminal.reset import DEFAULT_MODES, NO_MARGINS, PRIMARY_SCREEN
from byre.terminal.routes import SWITCHES


def repaint(emulator: Emulator, history: bool = True) -> Drawing[bytes]:
    """Brings a terminal of the emulator's size, in its default modes, to the emulator's state.

    With `history`, drawing starts at the cursor, and so scrolls what the user had into their scrollback.
    Without, the visible screen is drawn over in place.
    """
    terminal = emulator.terminal
    cols, rows = terminal.size
    if history:
        # A row's worth of spaces wraps only if the cursor is in the middle of a line, which is thus kept.
        start = " " * cols + "\r\x1b[K\x1b[J"
    else:
        # Row by row, because some terminals save a cleared screen to their scrollback.
        start = "".join(f"\x1b[{y + 1}H\x1b[2K" for y in range(rows)) + "\x1b[H"
    with emulator.copy(history=history and terminal.alternate) as copy:
        drawn = yield from redraw(terminal, copy, emulator.settings, terminal.scrollback if history else 0)
    return b"\x1b[0m" + start.encode() + drawn


def leave(emulator: Emulator) -> bytes:
    """Undoes what the program did to a viewer's terminal, and ends on a fresh line under its output.

    It assumes little about that terminal, which may have been left behind at any earlier point.
    """
    terminal, settings = emulator.terminal, emulator.settings
    parts = [PRIMARY_SCREEN]
    if not terminal.alternate and settings.keyboards[1] != [0]:
        parts += b"\x1b[?1049h", PRIMARY_SCREEN
    parts += (b"\x1b[?%d%c" % (mode, b"lh"[on]) for mode, on in SWITCHES.items() if mode in settings.modes)
    for key in settings.colours:
        parts.append(b"\x1b]%s\x1b\\" % (f"10{key}" if key.startswith("4;") else f"1{key}").encode())
    if settings.progress is not None:
        parts.append(b"\x1b]9;4;0\x1b\\")
    if settings.pointer is not None:
        parts.append(b"\x1b]22;\x1b\\")
    parts.append(NO_MARGINS)
    if has_own_tab_stops(terminal):
        parts.append(default_tab_stops(terminal.size[0]).encode())
    used = _rows_in_use(emulator)
    parts += DEFAULT_MODES, b"\x1b[%dH\r\n" % used if used else b"\x1b[H"
    return b"".join(parts)


def frame(emulator: Emulator, cols: int, rows: int) -> Drawing[bytes]:
    """The visible screen for a terminal of another size: its top left, or lower if the cursor is."""
    terminal = emulator.terminal
    x, y = terminal.cursor
    top = max(0, y + 1 - rows)
    shown = range(top, min(top + rows, terminal.size[1]))
    body = yield from _from_the_top(chain(terminal.screen(cols, shown), [Row([], False)] * (rows - len(shown))))
    return f"\x1b[0m{body}\x1b[{y - top + 1};{min(x + 1, cols)}H".encode(errors="replace")


def thumbnail(emulator: Emulator, cols: int, rows: int) -> Drawing[bytes]:
    """For a tile: the last rows that have text."""
    kept = (yield from emulator.rows_without_gaps(cols))[-rows:]
    body = yield from _from_the_top(kept)
    rest = f"\x1b[{len(kept) + 1}H\x1b[J" if len(kept) < rows else ""
    return f"\x1b[0m{body}{rest}".encode(errors="replace")


def _from_the_top(rows: Iterable[Row]) -> Drawing[str]:
    parts = []
    for number, row in enumerate(rows, 1):
        parts.append(f"\x1b[{number}H\x1b[2K{draw_row(row)}")
        yield
    return "".join(parts)


def _rows_in_use(emulator: Emulator) -> int:
    """On the primary screen."""
    if not emulator.terminal.alternate:
        return _rows_above_fresh_line(emulator.terminal)
    with emulator.copy(history=False) as copy:
        if copy is None:
            return emulator.size[1]
        copy.write(b"\x1b[?1049l")
        return _rows_above_fresh_line(copy)


def _rows_above_fresh_line(terminal: Terminal) -> int:
    text = terminal.lines(0, terminal.size[1] - 1).rstrip()
    return max(text.count("\n") + 1 if text else 0, terminal.cursor[1])
