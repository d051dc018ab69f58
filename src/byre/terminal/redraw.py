"""The bytes that bring a terminal in its default modes to the emulator's state.

The library's own formatter is fast but loses blank rows and backgrounds, so it draws only the scrollback.
The order matters: content is drawn before the margins, character sets and modes that would distort it.
"""

import re
from itertools import chain

from byre.terminal.cells import PLAIN, draw_rows, pen
from byre.terminal.drawing import Drawing
from byre.terminal.ghostty import Terminal
from byre.terminal.routes import SWITCHES
from byre.terminal.settings import Settings

ASCII_CHARSETS = "\x1b(B\x1b)B\x1b*B\x1b+B\x0f"

_TAB_STOP = re.compile(r"\x1b\[(\d+)G\x1bH")
_MARGINS = re.compile(r"\x1b\[(\d+);\d+r")
_CHARSET = re.compile(r"\x1b[()*+].|\x1b[no|}~]|\x0e")
_MAX_JOINED_ROWS = 100
_CELLS_A_STEP = 150_000  # Of scrollback.


def redraw(live: Terminal, copy: Terminal | None, settings: Settings, history: int) -> Drawing[bytes]:
    """Draws `history` rows of scrollback and the screens, downwards from the start of an erased row.

    The hidden primary screen and the saved cursors can be read only by switching to them, which is done
    to `copy`. Without a copy they are left out.
    """
    primary_keyboard, alternate_keyboard = map(_keyboard, settings.keyboards)
    if live.alternate:
        alternate = (yield from _content(live, 0)) + _saved_cursor(copy) + "\x1b7" + _plain()
        if copy:
            copy.write(b"\x1b[?47l")
        primary = (yield from _content(copy, history)) if copy else "\n" * (live.size[1] - 1)
        parts = [primary, primary_keyboard, _saved_cursor(copy), "\x1b[?1049h", _plain(), "\x1b[H\x1b[2J"]
        parts += alternate, alternate_keyboard
    else:
        parts = [(yield from _content(live, history)), primary_keyboard]
        if alternate_keyboard:
            parts += "\x1b[?1049h", alternate_keyboard, "\x1b[?1049l"
        parts += _saved_cursor(copy), "\x1b7", _plain()
    parts += _tab_stops(live), _cursor(live), _modes(live, settings)
    return "".join(parts).encode(errors="replace") + _decorations(settings)


def default_tab_stops(cols: int) -> str:
    return _set_tab_stops(list(range(9, cols + 1, 8)))


def has_own_tab_stops(terminal: Terminal) -> bool:
    return bool(_tab_stops(terminal))


def _plain() -> str:
    return "\x1b[?6l" + pen(PLAIN) + ASCII_CHARSETS


def _content(terminal: Terminal, history: int) -> Drawing[str]:
    cols, rows = terminal.size
    oldest = -min(history, terminal.history_rows)
    top = _after_a_line(terminal, 0, oldest)
    top = max(oldest, -_MAX_JOINED_ROWS) if top is None else top
    parts, first, step = [], oldest, _CELLS_A_STEP // cols
    for end in [*range(oldest + step, top, step), top]:
        yield
        after = top if end == top else _after_a_line(terminal, end, first)
        if after is not None and after > first:
            parts.append(terminal.lines(first, after - 1, styled=True) + pen(PLAIN) + "\r\n")
            first = after
    joined = (terminal.row(y, cols) for y in range(top, 0))
    return "".join([*parts, (yield from draw_rows(chain(joined, terminal.screen(cols, range(rows))), cols))])


def _after_a_line(terminal: Terminal, end: int, oldest: int) -> int | None:
    """The nearest row up to `end` that follows the end of a line with text. Only there may the formatter stop."""
    for y in range(end, max(oldest, end - _MAX_JOINED_ROWS), -1):
        row = terminal.row(y - 1, terminal.size[0])
        if not row.wrapped and any(stretch.text for stretch in row.stretches):
            return y
    return None


def _saved_cursor(copy: Terminal | None) -> str:
    if copy is None:
        return "\x1b[H"
    copy.write(b"\x1b[r\x1b8")
    return _cursor(copy)


def _cursor(terminal: Terminal) -> str:
    """The margins, position, pen and character sets, from a plain pen and no margins."""
    state = terminal.state()
    margins = _MARGINS.search(state)
    parts = [margins[0] if margins else "", "\x1b[?6h" if terminal.mode(6) else ""]
    top = int(margins[1]) - 1 if margins and terminal.mode(6) else 0
    x, y = terminal.cursor
    text = ""
    if terminal.wrap_pending and (stretches := terminal.row(y, x + 1).stretches):
        # No sequence puts the cursor past the margin: the row's end has to be printed again.
        last = stretches[-1]
        if last.text and last.column + last.width == x + 1:
            x, text = last.column, pen(last.style) + last.text
    parts += f"\x1b[{max(y - top, 0) + 1};{x + 1}H", text, pen(terminal.pen), *_CHARSET.findall(state)
    return "".join(parts)


def _tab_stops(terminal: Terminal) -> str:
    stops = _set_tab_stops([int(column) for column in _TAB_STOP.findall(terminal.state())])
    return "" if stops == default_tab_stops(terminal.size[0]) else stops


def _set_tab_stops(columns: list[int]) -> str:
    return "\x1b[3g" + "".join(f"\x1b[{column}G\x1bH" for column in columns)


def _keyboard(stack: list[int]) -> str:
    return (f"\x1b[={stack[0]}u" if stack[0] else "") + "".join(f"\x1b[>{flags}u" for flags in stack[1:])


def _modes(terminal: Terminal, settings: Settings) -> str:
    # The cursor's shape comes first because it also decides whether the cursor blinks, which is mode 12.
    parts = [f"\x1b[{settings.cursor_shape} q"] if settings.cursor_shape else []
    parts += (f"\x1b[?{mode}{'h' if terminal.mode(mode) else 'l'}" for mode in SWITCHES if mode in settings.modes)
    if terminal.mode(66):
        parts.append("\x1b=")
    parts += (f"\x1b[{mode}h" for mode in (4, 20) if terminal.mode(mode, ansi=True))
    parts += (f"\x1b[?{mode}h" for mode in (settings.mouse_mode, settings.mouse_encoding) if mode)
    if settings.modify_other_keys:
        parts.append(f"\x1b[>4;{settings.modify_other_keys}m")
    return "".join(parts)


def _decorations(settings: Settings) -> bytes:
    values = [*settings.colours.items(), ("9", settings.progress), ("22", settings.pointer)]
    return b"".join(b"\x1b]%s;%s\x1b\\" % (key.encode(), value) for key, value in values if value)
