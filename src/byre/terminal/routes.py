"""Where each whole escape sequence goes: to viewers, to the emulator, to both or to neither.

Viewers get only what is listed here. So a query of a kind that byre has never heard of cannot come
back from their terminal as typing, and `leave` knows every mode that may have to be undone.
"""

import re
from functools import lru_cache

# What viewers get, and what the emulator gets.
Route = tuple[bytes, bytes]
NOWHERE: Route = (b"", b"")

# The widest terminal: no program needs more to fill a row, and the emulator pays for each repeat.
MAX_REPEAT = 1000
MAX_SETTING_BYTES = 8192
MAX_TITLE_BYTES = 1024

SCREEN_MODES = frozenset({47, 1047, 1049})
MOUSE_MODES = frozenset({9, 1000, 1002, 1003})
MOUSE_ENCODINGS = frozenset({1005, 1006, 1015})
# Private modes that are simply on or off, with their state in a fresh terminal.
SWITCHES = dict.fromkeys((1, 4, 5, 12, 45, 66, 67, 1004, 1007, 1039, 1045, 2004), False)
SWITCHES |= dict.fromkeys((7, 25, 1035, 1036), True)
# These ask for reports (colour scheme, visibility, size), which the daemon alone sends.
REPORT_MODES = frozenset({2031, 2033, 2048})
_SHOWN_MODES = SCREEN_MODES | MOUSE_MODES | MOUSE_ENCODINGS | SWITCHES.keys() | {6, 1048, 2026}
# Left out on purpose: 3 would resize the emulator behind the PTY's back; 69 (side margins) and 2027 (grapheme
# widths) cannot be promised of every viewer; 1016 (the mouse in pixels) needs the viewer's font size.
SUPPORTED_MODES = _SHOWN_MODES | REPORT_MODES

_CSI = re.compile(rb"\x1b\[([<=>?]?)([0-9;:]*)([ -/]*[@-~])")
_SHOWN_CSI = {
    *(bytes([final]) for final in b"@ABCDEFGHIJKLMPSTXZ`abdefgjkmrsu"),
    *(b"?J", b"?K", b"?W", b">u", b"<u", b"=u", b" q", b'"q'),
}
_QUERIES = {b"c", b">c", b"=c", b"n", b"?n", b"$p", b"?$p", b">q", b"?u", b"t"}
_REPEATED = frozenset(b"bILMSTZ")
# The emulator ignores DECSTR, and terminals disagree about it. Spelt out, it does the same everywhere.
_SOFT_RESET = b"\x1b[0m\x1b(B\x1b)B\x1b*B\x1b+B\x0f\x1b7\x1b[r\x1b8\x1b[4l\x1b[?1l\x1b>\x1b[?7;25h"

_SHOWN_ESCAPE = re.compile(rb"\x1b(?:[6789=>DEHMNOcno|}~]|[()*+][ -~]|#8)")
_EMULATED_DCS = re.compile(rb"[$+]q[ -~]{0,1024}")
_UNSAFE_IN_STRING = re.compile(rb"\xc2[\x80-\x9f]")
_C0 = bytes(range(0x20))
_NOTIFICATION_REPLY = re.compile(rb"(?:^|:)(?:p=(?:\?|alive)|c=1|a=(?:[^:]*,)?report)")
_ITERM_NOTICES = (b"SetUserVar=", b"SetMark", b"CurrentDir=", b"RemoteHost=", b"RequestAttention=", b"Copy=")


def route_escape(sequence: bytes) -> Route:
    if sequence == b"\x1bZ":
        return b"", sequence
    return (sequence, sequence) if _SHOWN_ESCAPE.fullmatch(sequence) else NOWHERE


@lru_cache(maxsize=512)
def route_csi(sequence: bytes) -> Route:
    match = _CSI.fullmatch(sequence)
    if match is None:
        return NOWHERE
    prefix, parameters, ending = match.groups()
    name = prefix + ending
    if name in _QUERIES:
        return b"", sequence
    if name in (b"?h", b"?l", b"?s", b"?r"):
        modes = numbers(parameters)
        shown = [mode for mode in modes if mode in _SHOWN_MODES]
        parsed = [mode for mode in modes if mode in SUPPORTED_MODES]
        return _with_numbers(prefix, shown, ending), _with_numbers(prefix, parsed, ending)
    if name in (b"h", b"l"):
        sequence = _with_numbers(b"", [mode for mode in numbers(parameters) if mode in (4, 20)], ending)
    elif name == b"!p":
        sequence = _SOFT_RESET
    elif name in (b">m", b">n"):
        # Of xterm's key options, only modifyOtherKeys (4) is tracked and undone.
        if numbers(parameters)[0] not in (0, 4):
            return NOWHERE
    elif name not in _SHOWN_CSI:
        return NOWHERE
    elif name[0] in _REPEATED and max(numbers(parameters)) > MAX_REPEAT:
        sequence = _with_numbers(b"", [MAX_REPEAT], ending)
    return sequence, sequence


def route_dcs(body: bytes) -> Route:
    """DECRQSS and XTGETTCAP are answered. The rest are images and other things that no repaint could restore."""
    return (b"", b"\x1bP" + body + b"\x1b\\") if _EMULATED_DCS.fullmatch(body) else NOWHERE


def route_osc(number: int, body: bytes, terminator: bytes) -> Route:
    # Terminals skip C0 controls in a string, and some end it at a C1 control: either could disguise a query.
    body = body.translate(None, _C0)
    if number in (0, 2):
        return b"", _osc(number, body[:MAX_TITLE_BYTES], terminator)
    if _UNSAFE_IN_STRING.search(body) or (number not in (52, 1337) and len(body) > MAX_SETTING_BYTES):
        return NOWHERE
    sequence = _osc(number, body, terminator)
    match number:
        case 4 | 10 | 11 | 12:
            settings = (b"\x1b]%s;%s%s" % (key, value, terminator) for key, value in colour_settings(number, body))
            return b"".join(settings), sequence
        case 104 | 110 | 111 | 112:
            return sequence, sequence
        case 9 if body.startswith(b"4;"):
            return sequence, sequence
        case 22 if not body.startswith(b"?"):
            return sequence, sequence
        case 7501 if body == b"?":
            return b"", sequence
        case 7 | 8 | 9 | 133 | 633 | 777:
            # Links (8) are kept from the emulator because a resize after them can crash it.
            return sequence, b""
        case 52 if b"?" not in body:
            return sequence, b""
        case 99 if not _NOTIFICATION_REPLY.search(body.partition(b";")[0]):
            return sequence, b""
        case 1337 if body.startswith(_ITERM_NOTICES):
            return sequence, b""
    return NOWHERE


def colour_settings(number: int, body: bytes) -> list[tuple[bytes, bytes]]:
    """The colours that an OSC 4, 10, 11 or 12 sets, without those that it asks for: `(b"4;1", b"#ff0000")`."""
    words = body.split(b";")
    if number == 4:
        indexed = zip(words[::2], words[1::2], strict=False)
        pairs = [(b"4;%d" % int(index), value) for index, value in indexed if _is_palette_index(index)]
    else:
        pairs = [(b"%d" % key, value) for key, value in zip(range(number, 13), words, strict=False)]
    return [(key, value) for key, value in pairs if 0 < len(value) <= 64 and b"?" not in value]


def numbers(parameters: bytes) -> list[int]:
    """At least one number; a missing one is 0."""
    return [int(word.partition(b":")[0] or 0) for word in parameters.split(b";")]


def _is_palette_index(word: bytes) -> bool:
    return word.isdigit() and len(word) <= 3 and int(word) < 256


def _with_numbers(prefix: bytes, values: list[int], ending: bytes) -> bytes:
    return b"\x1b[" + prefix + b";".join(b"%d" % value for value in values) + ending if values else b""


def _osc(number: int, body: bytes, terminator: bytes) -> bytes:
    separator = b"" if not body and number in (104, 110, 111, 112) else b";"
    return b"\x1b]%d%s%s%s" % (number, separator, body, terminator)
