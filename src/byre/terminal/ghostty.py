"""libghostty-vt, through its raw binding.

Rows are numbered from the top of the visible screen; negative ones are scrollback.
"""

import weakref
from collections.abc import Callable, Iterator
from functools import lru_cache
from itertools import groupby
from typing import Any

from byre import __version__
from byre.terminal.binding import check, ffi, lib, sized
from byre.terminal.cells import PLAIN, Row, Stretch, Style
from byre.terminal.colours import Colours
from byre.terminal.view import Colour

# A program that asks for the mouse in pixels gets it in cells. At this scale it still finds the right cell.
_CELL_PIXELS = (1, 1)
_BYTES_PER_CELL, _PAGE_BYTES = 9, 1024 * 1024
_MAX_UNFINISHED_BYTES = 64 * 1024
_NAME = ffi.new("uint8_t[]", f"byre {__version__}".encode())

# A cell is 64 bits, laid out as `ghostty_type_json` says. Unpacking them here saves four calls a cell.
_TAG, _CONTENT_SHIFT, _CONTENT, _STYLE_SHIFT, _STYLE, _WIDE_SHIFT = 3, 2, 0xFFFFFF, 26, 0xFFFF, 42
_GRAPHEME, _PALETTE_BACKGROUND = 1, 2
_WIDE, _WIDE_TAIL = 1, 2
_MOST_CELLS_AT_ONCE = 100_000  # The library copies the whole screen before it gives a row, at 30 ns a cell.
_KNOWN_CELLS = 2048  # A screen repeats few cells, and looking one up is far quicker than unpacking it.

_write = lib.ghostty_terminal_vt_write
# cffi cannot pass a union by value. pyghostty declares a struct of the same layout to stand for the point.
_grid_ref = ffi.cast(
    "GhosttyResult(*)(GhosttyTerminal, GhosttyPointS, GhosttyGridRef*)", ffi.addressof(lib, "ghostty_terminal_grid_ref")
)


class _Answers:
    """What the library's callbacks read and write. Apart from the terminal, so that no cycle delays freeing it."""

    def __init__(self, size: tuple[int, int]) -> None:
        self.size = size
        self.dark = True
        self.replies: list[bytes] = []


def _on_reply(_terminal: Any, answers: Any, data: Any, length: int) -> None:
    ffi.from_handle(answers).replies.append(ffi.buffer(data, length)[:])


def _on_unknown(_terminal: Any, answers: Any, sequence: Any) -> None:
    osc = sequence.value.osc
    if sequence.tag == lib.GHOSTTY_TERMINAL_UNKNOWN_SEQUENCE_OSC and _bytes(osc.content) == b"7501;?":
        terminator = b"\x07" if osc.terminator == lib.GHOSTTY_OSC_TERMINATOR_BEL else b"\x1b\\"
        ffi.from_handle(answers).replies.append(b"\x1b]7501;?" + terminator)


def _on_size(_terminal: Any, answers: Any, size: Any) -> bool:
    size.columns, size.rows = ffi.from_handle(answers).size
    size.cell_width, size.cell_height = _CELL_PIXELS
    return True


def _on_scheme(_terminal: Any, answers: Any, scheme: Any) -> bool:
    scheme[0] = lib.GHOSTTY_COLOR_SCHEME_DARK if ffi.from_handle(answers).dark else lib.GHOSTTY_COLOR_SCHEME_LIGHT
    return True


_CALLBACKS = {
    "WRITE_PTY": ffi.callback("GhosttyTerminalWritePtyFn", _on_reply),
    "UNKNOWN_SEQUENCE": ffi.callback("GhosttyTerminalUnknownSequenceFn", _on_unknown),
    "SIZE": ffi.callback("GhosttyTerminalSizeFn", _on_size),
    "COLOR_SCHEME": ffi.callback("GhosttyTerminalColorSchemeFn", _on_scheme),
    "XTVERSION": ffi.callback("GhosttyTerminalXtversionFn", lambda _terminal, _answers: (_NAME, len(_NAME) - 1)),
}


class Terminal:
    def __init__(self, handle: Any, scrollback: int) -> None:
        self._handle = handle
        self._free = weakref.finalize(self, lib.ghostty_terminal_free, handle)
        self._mode = ffi.new("GhosttyTerminalModeConfig*")
        self._answers = _Answers((self._get("COLS", "uint16_t"), self._get("ROWS", "uint16_t")))
        self._userdata = ffi.new_handle(self._answers)
        self.scrollback = scrollback
        self._set("USERDATA", self._userdata)
        for option, callback in _CALLBACKS.items():
            self._set(option, callback)
        self._limit_scrollback(*self.size)
        self._set("KITTY_IMAGE_STORAGE_LIMIT", ffi.new("uint64_t*", 0))
        self._set("GLYPH_PROTOCOL", ffi.new("bool*", False))
        self._set("APC_MAX_BYTES", ffi.new("size_t*", _MAX_UNFINISHED_BYTES))
        self._set("CONTINUATION_MAX_BYTES", ffi.new("size_t*", _MAX_UNFINISHED_BYTES))
        self._set("UNKNOWN_MAX_BYTES", ffi.new("size_t*", 64))

    @classmethod
    def blank(cls, cols: int, rows: int, scrollback: int) -> "Terminal":
        handle = ffi.new("GhosttyTerminal*")
        check(lib.ghostty_terminal_new(ffi.NULL, handle, cols, rows), "terminal_new")
        return cls(handle[0], scrollback)

    @classmethod
    def decode(cls, snapshot: bytes, scrollback: int, history: bool = True) -> "Terminal | None":
        """None if the snapshot is damaged. Without `history`, only the screens are sure to be decoded."""
        decoder, handle = ffi.new("GhosttySnapshotDecoder*"), ffi.new("GhosttyTerminal*")
        if lib.ghostty_snapshot_decoder_new_buf(ffi.NULL, decoder, snapshot, len(snapshot)):
            return None
        option = lib.ghostty_snapshot_decoder_set
        option(decoder[0], lib.GHOSTTY_SNAPSHOT_DECODER_OPT_RETAIN_CONTINUATION, ffi.new("bool*", True))
        limit = ffi.new("size_t*", _MAX_UNFINISHED_BYTES)
        option(decoder[0], lib.GHOSTTY_SNAPSHOT_DECODER_OPT_MAX_CONTINUATION_BYTES, limit)
        decode = lib.ghostty_snapshot_decoder_decode if history else lib.ghostty_snapshot_decoder_ready
        failed = decode(decoder[0], handle)
        lib.ghostty_snapshot_decoder_free(decoder[0])
        return None if failed else cls(handle[0], scrollback)

    def encode(self) -> bytes | None:
        """None when the library cannot, as after a resize that split a wide character."""
        return _allocated(lambda *out: lib.ghostty_snapshot_encode_alloc(self._handle, ffi.NULL, *out))

    def close(self) -> None:
        self._free()
        self._handle = None  # A later call raises TypeError instead of touching freed memory.

    def write(self, data: bytes) -> bytes:
        """Returns the replies to the queries in `data`."""
        _write(self._handle, data, len(data))
        return self._take_replies() if self._answers.replies else b""

    def resize(self, cols: int, rows: int) -> bytes:
        self._limit_scrollback(*map(max, self.size, (cols, rows)))
        check(lib.ghostty_terminal_resize(self._handle, cols, rows, *_CELL_PIXELS), "resize")
        self._limit_scrollback(cols, rows)
        self._answers.size = (cols, rows)
        return self._take_replies()

    def set_colours(self, colours: Colours) -> None:
        self._answers.dark = colours.dark
        for option, rgb in zip(("COLOR_FOREGROUND", "COLOR_BACKGROUND"), colours.defaults(), strict=True):
            self._set(option, ffi.new("GhosttyColorRgb*", rgb))
        palette = ffi.new("GhosttyColorRgb[256]")
        lib.ghostty_color_palette_default(palette)
        for index in colours.palette.keys() & range(256):
            palette[index] = colours.palette[index]
        self._set("COLOR_PALETTE", palette)

    def compress(self) -> None:
        result = ffi.new("GhosttyTerminalCompressionResult*")
        lib.ghostty_terminal_compress(self._handle, lib.GHOSTTY_TERMINAL_COMPRESSION_MODE_FULL, result)

    @property
    def size(self) -> tuple[int, int]:
        return self._answers.size

    @property
    def cursor(self) -> tuple[int, int]:
        return self._get("CURSOR_X", "uint16_t"), self._get("CURSOR_Y", "uint16_t")

    @property
    def wrap_pending(self) -> bool:
        return bool(self._get("CURSOR_PENDING_WRAP", "bool"))

    @property
    def alternate(self) -> bool:
        return bool(self._get("ACTIVE_SCREEN", "GhosttyTerminalScreen"))

    @property
    def history_rows(self) -> int:
        return int(self._get("SCROLLBACK_ROWS", "size_t"))

    @property
    def pen(self) -> Style:
        style = sized("GhosttyStyle")
        check(lib.ghostty_terminal_get(self._handle, lib.GHOSTTY_TERMINAL_DATA_CURSOR_STYLE, style), "pen")
        return _style(style)

    def mode(self, number: int, ansi: bool = False) -> bool:
        self._mode.mode = number | ansi << 15
        check(lib.ghostty_terminal_get(self._handle, lib.GHOSTTY_TERMINAL_DATA_MODE, self._mode), "mode")
        return bool(self._mode.value)

    def lines(self, first: int, last: int, styled: bool = False) -> str:
        """Rows `first` to `last` without trailing blank ones: plain row by row, or styled with wrapped rows joined."""
        options = sized("GhosttyFormatterTerminalOptions")
        options.emit = lib.GHOSTTY_FORMATTER_FORMAT_VT if styled else lib.GHOSTTY_FORMATTER_FORMAT_PLAIN
        options.unwrap, options.trim = styled, not styled
        return self._format(options, self._ref(0, first), self._ref(self.size[0] - 1, last))

    def state(self) -> str:
        """Sequences for tab stops, margins and character sets, mixed with others: the library has no getters."""
        options = sized("GhosttyFormatterTerminalOptions")
        options.emit = lib.GHOSTTY_FORMATTER_FORMAT_VT
        options.extra.tabstops = options.extra.scrolling_region = options.extra.screen.charsets = True
        return self._format(options, self._ref(0, 0), self._ref(0, 0))

    def row(self, y: int, cols: int) -> Row:
        """The first `cols` cells of one row, at one call into the library for each."""
        ref, cell, cells = self._ref(0, y), ffi.new("GhosttyCell*"), []
        for x in range(min(cols, self.size[0])):
            ref.x = x
            lib.ghostty_grid_ref_cell(ref, cell)
            cells.append(cell[0])
        return _row(ref, cells)

    def screen(self, cols: int, rows: range) -> Iterator[Row]:
        """The first `cols` cells of visible rows, at a few calls for each row."""
        if self.size[0] * self.size[1] > _MOST_CELLS_AT_ONCE:
            yield from (self.row(y, cols) for y in rows)
            return
        state, cursor = ffi.new("GhosttyRenderState*"), ffi.new("GhosttyRenderStateRowIterator*")
        cells = ffi.new("GhosttyCellsView*")
        try:
            check(lib.ghostty_render_state_new(ffi.NULL, state), "render_state_new")
            check(lib.ghostty_render_state_row_iterator_new(ffi.NULL, cursor), "row_iterator_new")
            check(lib.ghostty_render_state_update(state[0], self._handle), "render_state_update")
            check(lib.ghostty_render_state_get(state[0], lib.GHOSTTY_RENDER_STATE_DATA_ROW_ITERATOR, cursor), "rows")
            for y in range(rows.stop):
                if lib.ghostty_render_state_row_iterator_next(cursor[0]) and y in rows:
                    lib.ghostty_render_state_row_get(cursor[0], lib.GHOSTTY_RENDER_STATE_ROW_DATA_CELLS_RAW, cells)
                    yield _row(self._ref(0, y), ffi.unpack(cells.ptr, min(cells.len, cols)))
        finally:
            lib.ghostty_render_state_row_iterator_free(cursor[0])
            lib.ghostty_render_state_free(state[0])

    def encode_key(self, key: str, text: str, unshifted: str, *, shift: bool, control: bool, alt: bool) -> bytes:
        """One press, under the terminal's modes. `key` is the library's name; `text` is what it would type."""
        encoder, event = ffi.new("GhosttyKeyEncoder*"), ffi.new("GhosttyKeyEvent*")
        typed, out, length = ffi.new("char[]", text.encode()), ffi.new("char[128]"), ffi.new("size_t*")
        try:
            check(lib.ghostty_key_encoder_new(ffi.NULL, encoder), "key_encoder_new")
            check(lib.ghostty_key_event_new(ffi.NULL, event), "key_event_new")
            lib.ghostty_key_encoder_setopt_from_terminal(encoder[0], self._handle)
            as_alt = ffi.new("GhosttyOptionAsAlt*", lib.GHOSTTY_OPTION_AS_ALT_TRUE)
            lib.ghostty_key_encoder_setopt(encoder[0], lib.GHOSTTY_KEY_ENCODER_OPT_MACOS_OPTION_AS_ALT, as_alt)
            lib.ghostty_key_event_set_action(event[0], lib.GHOSTTY_KEY_ACTION_PRESS)
            lib.ghostty_key_event_set_key(event[0], getattr(lib, f"GHOSTTY_KEY_{key}"))
            lib.ghostty_key_event_set_mods(event[0], shift | control << 1 | alt << 2)
            lib.ghostty_key_event_set_consumed_mods(event[0], shift and text != unshifted)
            lib.ghostty_key_event_set_utf8(event[0], typed, len(typed) - 1)
            lib.ghostty_key_event_set_unshifted_codepoint(event[0], ord(unshifted or "\0"))
            check(lib.ghostty_key_encoder_encode(encoder[0], event[0], out, len(out), length), "key_encoder_encode")
            return bytes(ffi.buffer(out, length[0]))
        finally:
            lib.ghostty_key_event_free(event[0])
            lib.ghostty_key_encoder_free(encoder[0])

    def _limit_scrollback(self, cols: int, rows: int) -> None:
        """In bytes, where the library reuses its oldest page. At a limit in lines it scrolls four times slower."""
        limit = (self.scrollback + rows) * (cols + 1) * _BYTES_PER_CELL + _PAGE_BYTES if self.scrollback else 0
        self._set("SCROLLBACK_MAX_BYTES", ffi.new("size_t*", limit))

    def _take_replies(self) -> bytes:
        replies = b"".join(self._answers.replies)
        self._answers.replies.clear()
        return replies

    def _set(self, option: str, value: Any) -> None:
        check(lib.ghostty_terminal_set(self._handle, getattr(lib, f"GHOSTTY_TERMINAL_OPT_{option}"), value), option)

    def _get(self, name: str, ctype: str) -> Any:
        out = ffi.new(f"{ctype}*")
        check(lib.ghostty_terminal_get(self._handle, getattr(lib, f"GHOSTTY_TERMINAL_DATA_{name}"), out), name)
        return out[0]

    def _ref(self, x: int, y: int) -> Any:
        tag, y = (lib.GHOSTTY_POINT_TAG_ACTIVE, y) if y >= 0 else (lib.GHOSTTY_POINT_TAG_SCREEN, self.history_rows + y)
        ref = ffi.new("GhosttyGridRef*", (ffi.sizeof("GhosttyGridRef"),))
        check(_grid_ref(self._handle, ffi.new("GhosttyPointS*", (tag, (x, y)))[0], ref), "grid_ref")
        return ref

    def _format(self, options: Any, start: Any, end: Any) -> str:
        selection = ffi.new("GhosttySelection*", (ffi.sizeof("GhosttySelection"), start[0], end[0]))
        options.selection = selection
        formatter = ffi.new("GhosttyFormatter*")
        check(lib.ghostty_formatter_terminal_new(ffi.NULL, formatter, self._handle, options[0]), "formatter_new")
        formatted = _allocated(lambda *out: lib.ghostty_formatter_format_alloc(formatter[0], ffi.NULL, *out))
        lib.ghostty_formatter_free(formatter[0])
        return (formatted or b"").decode(errors="replace")


def _allocated(call: Callable[[Any, Any], int]) -> bytes | None:
    pointer, length = ffi.new("uint8_t**"), ffi.new("size_t*")
    if call(pointer, length):
        return None
    data = bytes(ffi.buffer(pointer[0], length[0])) if length[0] else b""
    lib.ghostty_free(ffi.NULL, pointer[0], length[0])
    return data


def _bytes(string: Any) -> bytes:
    return bytes(ffi.buffer(string.ptr, string.len)) if string.len else b""


def _row(ref: Any, cells: list[int]) -> Row:
    raw, wrapped = ffi.new("GhosttyRow*"), ffi.new("bool*")
    lib.ghostty_grid_ref_row(ref, raw)
    lib.ghostty_row_get(raw[0], lib.GHOSTTY_ROW_DATA_WRAP, wrapped)
    if cells and cells[-1] >> _WIDE_SHIFT & 3 == _WIDE:  # Cropped in half.
        cells.pop()
    while cells and not cells[-1]:
        cells.pop()
    stretches = []
    styles = {0: PLAIN}
    x = 0
    for (written, key), group in groupby(cells, _stretch_key):
        members = list(group)
        if key not in styles:
            ref.x = x
            styles[key] = _cell_style(ref, members[0])
        if written:
            stretches.append(Stretch(x, len(members), _text(ref, x, members), styles[key]))
        else:
            stretches.append(Stretch(x, len(members), "", Style(background=styles[key].background)))
        x += len(members)
    return Row(stretches, wrapped[0])


@lru_cache(maxsize=_KNOWN_CELLS)
def _stretch_key(cell: int) -> tuple[bool, int]:
    """Whether the cell holds text, and a number that its row's cells of the same style share."""
    if cell & _PALETTE_BACKGROUND:
        return False, -(cell & (1 << _STYLE_SHIFT) - 1)
    written = bool(cell >> _CONTENT_SHIFT & _CONTENT) or cell >> _WIDE_SHIFT & 3 == _WIDE_TAIL
    return written, cell >> _STYLE_SHIFT & _STYLE


@lru_cache(maxsize=_KNOWN_CELLS)
def _character(cell: int) -> str:
    """NUL for a cell with several code points, which the library keeps elsewhere."""
    if cell & _TAG == _GRAPHEME:
        return "\0"
    return chr(point) if (point := cell >> _CONTENT_SHIFT & _CONTENT) else ""


def _text(ref: Any, x: int, cells: list[int]) -> str:
    if "\0" not in (text := "".join(map(_character, cells))):
        return text
    return "".join(_grapheme(ref, at) if one == "\0" else one for at, one in enumerate(map(_character, cells), x))


def _grapheme(ref: Any, x: int) -> str:
    ref.x, length = x, ffi.new("size_t*")
    lib.ghostty_grid_ref_graphemes(ref, ffi.NULL, 0, length)
    points = ffi.new("uint32_t[]", length[0])
    lib.ghostty_grid_ref_graphemes(ref, points, len(points), length)
    return "".join(map(chr, points))


def _cell_style(ref: Any, cell: int) -> Style:
    if cell & _PALETTE_BACKGROUND:
        red, green, blue = (cell >> _CONTENT_SHIFT & _CONTENT).to_bytes(3, "little")
        return Style(background=red if cell & _TAG == _PALETTE_BACKGROUND else (red, green, blue))
    style = ffi.new("GhosttyStyle*", (ffi.sizeof("GhosttyStyle"),))
    lib.ghostty_grid_ref_style(ref, style)
    return _style(style)


def _style(style: Any) -> Style:
    colours = _colour(style.fg_color), _colour(style.bg_color), _colour(style.underline_color)
    return Style(*colours, *(getattr(style, name) for name in Style._fields[3:]))


def _colour(colour: Any) -> Colour:
    if colour.tag == lib.GHOSTTY_STYLE_COLOR_RGB:
        return colour.value.rgb.r, colour.value.rgb.g, colour.value.rgb.b
    return colour.value.palette if colour.tag == lib.GHOSTTY_STYLE_COLOR_PALETTE else None
