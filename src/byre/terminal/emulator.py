"""The terminal that a program runs in. It takes `Filtered.parsed`, never raw output: see `sequences`."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from copy import deepcopy

from msgspec import Struct

from byre.terminal.binding import LIBRARY
from byre.terminal.cells import Row
from byre.terminal.colours import Colours
from byre.terminal.drawing import Drawing
from byre.terminal.ghostty import Terminal
from byre.terminal.redraw import redraw
from byre.terminal.routes import REPORT_MODES, SUPPORTED_MODES
from byre.terminal.settings import Settings
from byre.terminal.text import Text, leading_text
from byre.terminal.view import Span, View

# Columns and rows. Scrollback is counted in rows, so rewrapping it to a very narrow screen destroys most of it.
MIN_SIZE = (20, 4)
MAX_SIZE = (1000, 1000)

# How much scrollback the repaint beside a good snapshot holds. It is read only by another library version.
_SPARE_HISTORY_ROWS = 1000
_SLICE_NANOSECONDS, _NANOSECONDS_PER_BYTE = 45_000_000, 8000
_TEXT_SLICES = 16  # Text is at least this many times cheaper, given that side margins are filtered out.
_ESC = 0x1B
_MODE_REPLY = re.compile(rb"\x1b\[\?(\d+);\d\$y")


def clamp_size(cols: int, rows: int) -> tuple[int, int]:
    return min(max(cols, MIN_SIZE[0]), MAX_SIZE[0]), min(max(rows, MIN_SIZE[1]), MAX_SIZE[1])


class ScreenSnapshot(Struct, frozen=True):
    library: str
    size: tuple[int, int]
    snapshot: bytes | None  # Known to decode under `library`.
    repaint: bytes
    settings: Settings
    colours: Colours


class Emulator:
    """`terminal` and `settings` are for this package's other modules."""

    def __init__(self, cols: int, rows: int, scrollback: int) -> None:
        self.terminal = Terminal.blank(*clamp_size(cols, rows), scrollback)
        self.settings = Settings()
        self._colours = Colours()
        self.terminal.set_colours(self._colours)

    @classmethod
    def restore(cls, saved: ScreenSnapshot, scrollback: int) -> "Emulator":
        emulator = cls(*saved.size, scrollback)
        snapshot = saved.snapshot if saved.library == LIBRARY else None
        if decoded := snapshot and Terminal.decode(snapshot, scrollback):
            emulator.terminal.close()
            emulator.terminal = decoded
        else:
            emulator.terminal.write(saved.repaint)
        emulator.settings = deepcopy(saved.settings)
        emulator.set_colours(saved.colours)
        return emulator

    def feed(self, parsed: bytes) -> bytes:
        """Returns the replies to the queries in `parsed`, in order."""
        if (_ESC in parsed and type(parsed) is not Text) or self.settings.unfinished:
            self.settings.follow(parsed)
        replies = self.terminal.write(parsed)
        return _MODE_REPLY.sub(_deny_unsupported, replies) if replies else replies

    @property
    def slice_bytes(self) -> int:
        """How much to feed at once, so that the costliest output holds the caller for tens of milliseconds."""
        cols, rows = self.size
        # A few bytes can fill or scroll the whole screen, so their cost grows with its area.
        return _SLICE_NANOSECONDS // (_NANOSECONDS_PER_BYTE + cols * rows * 5 // 4)

    def first_slice(self, output: bytes) -> bytes:
        most = self.slice_bytes
        text = leading_text(output, most * _TEXT_SLICES)
        return text if len(text) > most else output[:most]

    @property
    def size(self) -> tuple[int, int]:
        return self.terminal.size

    def resize(self, cols: int, rows: int) -> bytes:
        """Returns the size report, if the program has asked for them."""
        size = clamp_size(cols, rows)
        return b"" if size == self.size else self.terminal.resize(*size)

    def set_colours(self, colours: Colours) -> bytes:
        """Returns the colour-scheme report, if the program has asked for them and the colours are new."""
        changed, self._colours = colours != self._colours, colours
        self.terminal.set_colours(colours)
        return b"\x1b[?997;%dn" % (1 if colours.dark else 2) if changed and self.terminal.mode(2031) else b""

    @property
    def title(self) -> str:
        return self.settings.title

    @property
    def in_frame(self) -> bool:
        """The program is in the middle of drawing, and has asked that the screen not be shown yet."""
        return self.terminal.mode(2026)

    @property
    def bracketed_paste(self) -> bool:
        return self.terminal.mode(2004)

    def view(self) -> View:
        cols, rows = self.size
        lines = self._lines(0, rows - 1)
        lines += [""] * (rows - len(lines))
        return View(lines, cols, self.terminal.cursor, self.terminal.mode(25), self.title, self._spans)

    def text(self, lines: int | None = None) -> str:
        """The screen, or the last `lines` rows with scrollback. Blank rows at the end do not count."""
        found = self._lines(0, self.size[1] - 1)
        if lines is None:
            return "\n".join(found)
        history, wanted = min(self.terminal.history_rows, self.terminal.scrollback), lines
        while len(found) < lines and history:
            found = self._lines(-min(wanted, history), self.size[1] - 1)
            if wanted >= history:
                break
            wanted *= 2
        return "\n".join(found[max(len(found) - lines, 0) :])

    def rows_without_gaps(self, cols: int) -> Drawing[list[Row]]:
        """The rows with text, and one blank row of each gap: a full-screen agent leaves many above its prompt."""
        screen, written = [], []
        for row in self.terminal.screen(cols, range(self.size[1])):
            screen.append(row)
            written.append(any(stretch.text.strip() for stretch in row.stretches))
            yield
        return [row for y, row in enumerate(screen) if any(written[y : y + 2])]

    def recall_alternate(self) -> None:
        """Show the alternate screen again after a program has left it, if it still has text."""
        if not self.terminal.alternate:
            self.feed(b"\x1b[?47h")
            if not self.text():
                self.feed(b"\x1b[?47l")

    def compress(self) -> None:
        """Packs the scrollback. Reading it unpacks it again."""
        self.terminal.compress()

    def close(self) -> None:
        self.terminal.close()

    def snapshot(self) -> Drawing[ScreenSnapshot]:
        terminal = self.terminal
        snapshot = terminal.encode()
        yield
        with _decoded(snapshot, terminal.scrollback, history=True) as copy:
            history = _SPARE_HISTORY_ROWS if copy else terminal.scrollback
            drawn = yield from redraw(terminal, copy, self.settings, history)
        drawn += b"".join(b"\x1b[?%dh" % mode for mode in (*REPORT_MODES, 2026) if terminal.mode(mode))
        drawn += self.settings.unfinished
        settings = deepcopy(self.settings)
        return ScreenSnapshot(LIBRARY, self.size, snapshot if copy else None, drawn, settings, self._colours)

    @contextmanager
    def copy(self, history: bool) -> Iterator[Terminal | None]:
        """A terminal in the same state that may be changed freely, or None if the library cannot make one."""
        with _decoded(self.terminal.encode(), self.terminal.scrollback, history) as copy:
            yield copy

    def _lines(self, first: int, last: int) -> list[str]:
        text = self.terminal.lines(first, last).rstrip(" \n")
        return [line.rstrip(" ") for line in text.split("\n")] if text else []

    def _spans(self, y: int) -> list[Span]:
        cols, rows = self.size
        spans: list[Span] = []
        previous = None
        for _, width, text, style in self.terminal.row(range(rows)[y], cols).stretches:
            look = (style.foreground, style.background, style.bold, style.faint, style.inverse, style.italic)
            before = spans.pop().text if look == previous else ""
            spans.append(Span(before + (text or " " * width), *look))
            previous = look
        return spans


def _deny_unsupported(reply: re.Match[bytes]) -> bytes:
    """The library knows modes that the filter keeps from it, and must not offer them."""
    return reply[0] if int(reply[1]) in SUPPORTED_MODES else b"\x1b[?%s;0$y" % reply[1]


@contextmanager
def _decoded(snapshot: bytes | None, scrollback: int, history: bool) -> Iterator[Terminal | None]:
    terminal = Terminal.decode(snapshot, scrollback, history) if snapshot else None
    try:
        yield terminal
    finally:
        if terminal:
            terminal.close()
