"""Reads what an attached terminal sends: keys for the program, commands after the prefix, and answers to byre.

No query of the program's ever reaches a viewer, so every answer in here is to one of byre's own, and is taken out.
Any split of the input gives the same result, provided that `flush` is not called in between.
"""

import re

from msgspec import Struct

from byre.terminal.colours import Colours, Rgb

_PASTE_START, _PASTE_END = b"\x1b[200~", b"\x1b[201~"
_TOKEN = re.compile(
    rb"\x1b\[M[\x20-\xff]{3}|\x1b\[(?!M)[0-?]{0,64}[ -/]{0,4}[@-~]|\x1b\]\d[ -~]{0,64}(?:\x07|\x1b\\)|\x1bO[@-~]"
)
_UNFINISHED = re.compile(rb"\x1b(?:O|\[M[\x20-\xff]{0,2}|\[[0-?]{0,64}[ -/]{0,4}|\](?:\d[ -~]{0,64}\x1b?)?)?\Z")
_KITTY_KEY = re.compile(rb"\x1b\[(\d+)(?::\d*(?::(\d*))?)?(?:;(\d*)(?::(\d+))?(?:;[\d:]*)?)?u")
_OTHER_KEY = re.compile(rb"\x1b\[27;(\d+);(\d+)~")
_COLOUR = re.compile(rb"\x1b\](10|11|4;\d{1,3});rgba?:([0-9a-fA-F]{1,4})/([0-9a-fA-F]{1,4})/([0-9a-fA-F]{1,4})")
_ATTRIBUTES = re.compile(rb"\x1b\[\?[\d;]*c")
_SGR_MOUSE = re.compile(rb"\x1b\[<(\d+);")
_SHIFT, _CTRL, _LOCKS = 1, 4, 64 | 128
_MODIFIER_KEYS = range(57441, 57455)
_MOTION = 32
_ESCAPE = 0x1B


class Typed(Struct, frozen=True):
    data: bytes
    deliberate: bool = True  # False for focus, mouse movement and the release of a key.


class Command(Struct, frozen=True):
    key: str


class _Key(Struct):
    character: str = ""
    ctrl: bool = False
    deliberate: bool = True


class AttachKeys:
    def __init__(self, prefix: str, commands: str) -> None:
        self.prefix = prefix  # The key that is pressed with Ctrl.
        self.commands = commands
        self.colours = Colours()
        self._held = b""
        self._pasting = False
        self._armed = b""  # The prefix as the terminal spelt it, while its command is awaited.
        self._swallowing = ""  # The command key, whose release the program must not see.
        self._control = 0 if prefix == " " else ord(prefix.upper()) & 0x1F
        self._special = re.compile(b"[\x1b%s]" % re.escape(bytes([self._control])))

    @property
    def is_waiting(self) -> bool:
        """Part of a sequence is held. Call `flush` if no more comes soon: it may be the Escape key."""
        return bool(self._held) and not self._pasting

    def passes(self, data: bytes) -> bool:
        """These are plain keys, which need not be fed."""
        return not (self._held or self._armed or self._pasting or _ESCAPE in data or self._control in data)

    def feed(self, data: bytes) -> list[Typed | Command]:
        return [Typed(data)] if self.passes(data) else self._read(self._held + data, final=False)

    def flush(self) -> list[Typed | Command]:
        return self._read(self._held, final=True)

    def _read(self, data: bytes, *, final: bool) -> list[Typed | Command]:
        found: list[Typed | Command] = []
        position, self._held = 0, b""
        while position < len(data):
            if self._pasting:
                position = self._read_paste(data, position, found)
                continue
            if data[position] != _ESCAPE:
                special = self._special.search(data, position)
                end = position + 1 if self._armed else max(position + 1, special.start() if special else len(data))
            elif token := _TOKEN.match(data, position):
                end = token.end()
            elif not final and _UNFINISHED.match(data, position):
                self._held = data[position:]
                break
            else:
                end = position + 1
            self._take(data[position:end], found)
            position = end
        return _joined(found)

    def _read_paste(self, data: bytes, position: int, found: list[Typed | Command]) -> int:
        if (end := data.find(_PASTE_END, position)) >= 0:
            self._pasting = False
            found.append(Typed(data[position : end + len(_PASTE_END)]))
            return end + len(_PASTE_END)
        escape = data.rfind(b"\x1b", max(position, len(data) - len(_PASTE_END)))
        if escape >= 0 and _PASTE_END.startswith(data[escape:]):
            self._held = data[escape:]
        found.append(Typed(data[position : len(data) - len(self._held)]))
        return len(data)

    def _take(self, token: bytes, found: list[Typed | Command]) -> None:
        if _COLOUR.match(token) or _ATTRIBUTES.match(token):
            self.colours = colours_in(token, self.colours) or self.colours
            return
        key = self._decode(token)
        is_prefix = key.ctrl and key.character == self.prefix
        if not key.deliberate:
            if not (self._armed or is_prefix or (key.character and key.character == self._swallowing)):
                found.append(Typed(token, deliberate=False))
            return
        armed, self._armed, self._swallowing = self._armed, b"", ""
        self._pasting = token == _PASTE_START
        if is_prefix and not armed:
            self._armed = token
        elif armed and not is_prefix and key.character and key.character in self.commands:
            self._swallowing = key.character
            found.append(Command(key.character))
        else:
            # The prefix twice is the prefix once. Before any other key, it was meant for the program too.
            found.append(Typed(token if is_prefix else armed + token))

    def _decode(self, token: bytes) -> _Key:
        if len(token) == 1:
            if token[0] == self._control:
                return _Key(self.prefix, ctrl=True)
            return _Key(chr(token[0] | 0x60), ctrl=True) if 0 < token[0] <= 26 else _Key(chr(token[0]))
        if kitty := _KITTY_KEY.fullmatch(token):
            code, base, modifiers, event = (int(part or 0) for part in kitty.groups())
            key = _modified(base if code > 0x7F and base else code, modifiers)
            key.deliberate = event != 3 and code not in _MODIFIER_KEYS
            return key
        if other := _OTHER_KEY.fullmatch(token):
            return _modified(int(other[2]), int(other[1]))
        return _Key(deliberate=is_deliberate(token))


def is_deliberate(token: bytes) -> bool:
    """False for what a terminal sends though no key or button was pressed: focus, and mouse movement."""
    mouse = _SGR_MOUSE.match(token[:16])
    return not (mouse and int(mouse[1]) & _MOTION) and token not in (b"\x1b[I", b"\x1b[O")


def _modified(code: int, modifiers: int) -> _Key:
    held = max(0, modifiers - 1) & ~_LOCKS
    if code > 0x7F or held & ~(_SHIFT | _CTRL):
        return _Key()
    character = {"/": "?"}.get(chr(code), chr(code).upper()) if held == _SHIFT else chr(code)
    return _Key(character, ctrl=bool(held & _CTRL))


def _joined(found: list[Typed | Command]) -> list[Typed | Command]:
    """Bytes that were read together are written together: that is how a program tells Alt-x from Escape, x."""
    joined: list[Typed | Command] = []
    for item in found:
        last = joined[-1] if joined else None
        if isinstance(item, Typed) and isinstance(last, Typed):
            joined[-1] = Typed(last.data + item.data, last.deliberate or item.deliberate)
        elif isinstance(item, Command) or item.data:
            joined.append(item)
    return joined


def colours_in(answers: bytes, known: Colours | None = None) -> Colours | None:
    """The colours that these answers name, over those already known. None if they name none."""
    named: dict[bytes, Rgb] = {}
    for slot, *channels in _COLOUR.findall(answers):
        red, green, blue = (round(int(part, 16) * 255 / (16 ** len(part) - 1)) for part in channels)
        named[slot] = (red, green, blue)
    if not named:
        return None
    known = known or Colours()
    palette = {int(slot[2:]): rgb for slot, rgb in named.items() if slot.startswith(b"4;") and int(slot[2:]) < 256}
    return Colours(named.get(b"10", known.foreground), named.get(b"11", known.background), known.palette | palette)
