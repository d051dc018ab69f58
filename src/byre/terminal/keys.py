"""Keys and pastes, encoded as the program has asked its terminal to encode them."""

import re
from collections.abc import Sequence

from byre.terminal.emulator import Emulator

# tmux's names, which it matches in any case, and the emulator library's.
_NAMED = {
    **{name.lower(): name for name in ("ENTER", "ESCAPE", "TAB", "SPACE", "HOME", "END", "INSERT", "DELETE")},
    **{name.lower(): f"ARROW_{name}" for name in ("UP", "DOWN", "LEFT", "RIGHT")},
    **{f"f{number}": f"F{number}" for number in range(1, 13)},
    **dict.fromkeys(("pageup", "pgup", "ppage"), "PAGE_UP"),
    **dict.fromkeys(("pagedown", "pgdn", "npage"), "PAGE_DOWN"),
    "bspace": "BACKSPACE",
    "btab": "TAB",
    "dc": "DELETE",
    "ic": "INSERT",
}
_CHORD = re.compile(r"((?:[CMScms]-)*)(.+)", re.DOTALL)
# The library spells some of these as CSI u even to a program that has not asked for it.
_CONTROL_BYTES = {"i": b"\t", "m": b"\r", "[": b"\x1b", "@": b"\0", "-": b"\x1f", "?": b"\x7f"}

_UNSAFE_IN_PASTE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def encode_keys(emulator: Emulator, words: Sequence[str]) -> list[bytes]:
    """One item for each word: a key by tmux's name, such as `Enter` or `C-c`, or else the word as text."""
    return [_encode_key(emulator, word) or word.encode(errors="replace") for word in words]


def encode_new_line(emulator: Emulator, *, plain: bool) -> bytes:
    """Shift+Enter, for a viewer that cannot spell it. A shell has no such key; every agent takes Ctrl-J for it."""
    settings = emulator.settings
    if settings.keyboards[settings.alternate][-1] or settings.modify_other_keys:
        return encode_keys(emulator, ["S-Enter"])[0]
    return b"\r" if plain else b"\n"


def encode_paste(emulator: Emulator, text: str) -> bytes:
    """Control characters other than tab and newline are removed, so the text cannot end its own paste."""
    lines = text.replace("\r\n", "\n").replace("\r", "\n")
    data = _UNSAFE_IN_PASTE.sub("", lines).encode(errors="replace")
    return b"\x1b[200~" + data + b"\x1b[201~" if emulator.bracketed_paste else data.replace(b"\n", b"\r")


def _encode_key(emulator: Emulator, word: str) -> bytes | None:
    chord = _CHORD.fullmatch(word)
    if chord is None:
        return None
    prefixes, name = chord[1].upper(), chord[2]
    shift, control, alt = "S" in prefixes or name.lower() == "btab", "C" in prefixes, "M" in prefixes
    if key := _NAMED.get(name.lower()):
        text = unshifted = " " if key == "SPACE" else ""
    elif prefixes and len(name) == 1 and name.isprintable():
        unshifted = name.lower()[0]
        shift = shift or (name != unshifted and not control)  # As in tmux, C-C is C-c but M-C is not M-c.
        text = name.upper() if shift else unshifted
        key = name.upper() if name.isascii() and name.isalpha() else "UNIDENTIFIED"
        settings = emulator.settings
        extended = settings.keyboards[settings.alternate][-1] or settings.modify_other_keys >= 2
        if control and not extended and unshifted in _CONTROL_BYTES:
            return b"\x1b" * alt + _CONTROL_BYTES[unshifted]
    else:
        return None
    return emulator.terminal.encode_key(key, text, unshifted, shift=shift, control=control, alt=alt)
