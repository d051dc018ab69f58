"""What a program has set on its terminal that the emulator library does not keep or expose."""

import re

from msgspec import Struct, field

from byre.terminal.reports import CONTROL_CHARACTERS
from byre.terminal.routes import (
    MAX_SETTING_BYTES,
    MOUSE_ENCODINGS,
    MOUSE_MODES,
    REPORT_MODES,
    SCREEN_MODES,
    SWITCHES,
    colour_settings,
    numbers,
)

KEYBOARD_DEPTH = 8
_TITLE_DEPTH = 10

_SETTING = re.compile(
    rb"\x1b(?:\[(?:[?<=>][0-9;]{0,256}+[hlmnu]|[0-9;]{0,8}+(?:t| q))|c|\][0-9]{1,3}+(?:;[^\x07\x1b]*+)?(?:\x07|\x1b\\))"
)
_UNFINISHED = re.compile(rb"\x1b(?:\[[ -?]*+|\][^\x07\x1b]*+\x1b?)?")


class Settings(Struct):
    title: str = ""
    titles: list[str] = []  # The title stack.
    alternate: bool = False
    # The kitty keyboard flags of the primary and the alternate screen: stacks, never empty.
    keyboards: tuple[list[int], list[int]] = field(default_factory=lambda: ([0], [0]))
    modify_other_keys: int = 0
    # A terminal obeys only the mouse mode and the encoding that were set last; the library reports all.
    mouse_mode: int = 0
    mouse_encoding: int = 0
    cursor_shape: int = 0
    # The next four remember what was ever touched: a viewer's own defaults for the rest are left alone.
    modes: set[int] = set()
    colours: dict[str, bytes] = {}  # By "4;INDEX", "10", "11" or "12". Empty once reset.
    progress: bytes | None = None
    pointer: bytes | None = None
    unfinished: bytes = b""  # The start of a sequence at which the last slice was cut.

    def follow(self, parsed: bytes) -> None:
        data = self.unfinished + parsed
        end = 0
        for match in _SETTING.finditer(data):
            self._apply(match[0])
            end = match.end()
        start = max(end, len(data) - 2 * MAX_SETTING_BYTES)
        last = data.rfind(b"\x1b", start)
        # A final escape may be the first half of an OSC's terminator.
        for escape in (data.rfind(b"\x1b", start, last) if last == len(data) - 1 else -1, last):
            if escape >= 0 and _UNFINISHED.fullmatch(data, escape):
                self.unfinished = data[escape:]
                return
        self.unfinished = b""

    def _apply(self, sequence: bytes) -> None:
        if sequence == b"\x1bc":
            self._reset()
        elif sequence.startswith(b"\x1b]"):
            number, _, body = sequence[2:].removesuffix(b"\x07").removesuffix(b"\x1b\\").partition(b";")
            self._apply_osc(int(number), body)
        else:
            values = numbers(sequence[2:-1].strip(b"?<=> "))
            name = sequence[2:].translate(None, b"0123456789;")
            if name in (b"?h", b"?l"):
                for mode in values:
                    self._set_mode(mode, name == b"?h")
            else:
                self._apply_csi(name, values[0], values[1] if len(values) > 1 else 0)

    def _reset(self) -> None:
        self.title, self.alternate, self.keyboards = "", False, ([0], [0])
        self.modify_other_keys = self.mouse_mode = self.mouse_encoding = self.cursor_shape = 0

    def _set_mode(self, mode: int, on: bool) -> None:
        if mode in SWITCHES or mode in REPORT_MODES:
            self.modes.add(mode)
        elif mode in SCREEN_MODES:
            self.alternate = on
        elif mode in MOUSE_MODES:
            self.mouse_mode = mode if on else 0
        elif mode in MOUSE_ENCODINGS:
            self.mouse_encoding = mode if on else 0

    def _apply_csi(self, name: bytes, first: int, second: int) -> None:
        keyboard = self.keyboards[self.alternate]
        match name:
            case b">u" if first < 32:
                keyboard.append(first)
                del keyboard[:-KEYBOARD_DEPTH]
            case b"<u":
                keyboard[:] = keyboard[: -max(first, 1)] or [0]
            case b"=u" if first < 32:
                keyboard[-1] = {2: keyboard[-1] | first, 3: keyboard[-1] & ~first}.get(second, first)
            case b">m" | b">n" if first in (0, 4):
                self.modify_other_keys = min(second, 3) if name == b">m" else 0
            case b" q" if first <= 6:
                self.cursor_shape = first
            case b"t" if first == 22 and second != 1:
                self.titles = [*self.titles, self.title][-_TITLE_DEPTH:]
            case b"t" if first == 23 and second != 1 and self.titles:
                self.title = self.titles.pop()

    def _apply_osc(self, number: int, body: bytes) -> None:
        match number:
            case 0 | 2:
                self.title = CONTROL_CHARACTERS.sub("", body.decode(errors="ignore"))
            case 4 | 10 | 11 | 12:
                self.colours.update((key.decode(), value) for key, value in colour_settings(number, body))
            case 104:
                indexes = body.decode(errors="ignore").split(";")
                for key in self.colours:
                    if key.startswith("4;") and (not body or key[2:] in indexes):
                        self.colours[key] = b""
            case 110 | 111 | 112 if str(number - 100) in self.colours:
                self.colours[str(number - 100)] = b""
            case 9 if body.startswith(b"4;"):
                self.progress = body
            case 22:
                self.pointer = body
