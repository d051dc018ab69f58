"""Splits a program's output into what viewers get, what the emulator gets, and what it reports.

- Only whole sequences and whole characters come out, so a viewer can join, and a snapshot be taken,
  after any `feed`; and any split of a stream gives the same result.
- A sequence that is cancelled, malformed or too long is dropped whole. Were its start let through, it
  could join with the text after a cut and form a sequence that nobody has examined.
"""

import re

from msgspec import Struct

from byre.model.reports import FullReset, Mark, PromptMark
from byre.terminal.reports import parse_resume, parse_status
from byre.terminal.routes import NOWHERE, Route, route_csi, route_dcs, route_escape, route_osc
from byre.terminal.text import Text

MAX_CSI_BYTES = 256
MAX_STRING_BYTES = 8 * 1024 * 1024  # Room for a clipboard write of 6 MiB.

_ESC, _ENQ, _C1_LEAD = 0x1B, 0x05, 0xC2

# An escape other than the common ones that go everywhere unchanged. The pattern starts with a literal
# because only then does `re` skip text in a tight loop.
_NOTABLE = re.compile(rb"\x1b(?!\[(?:[0-9;:]{0,64}+[mHKA-GJPX@dfr]|\?(?:25|2026)[hl]|[0-9]{0,3}+[LMST])|[78M]|\([0B])")
# Every part is optional, so that this matches at any escape; a missing `end` means unfinished or cancelled.
_SEQUENCE = re.compile(
    rb"""\x1b(?:
        (?P<csi>\[[\x00-\x17\x19\x1c-\x3f\x7f]*+)(?P<csi_end>[@-~])?
      | (?P<osc>\][^\x07\x18\x1a\x1b]*+)(?P<osc_end>\x07|\x1b\\|(?=\x1b[^\\]))?
      | (?P<string>[PX^_][^\x18\x1a\x1b]*+)(?P<string_end>\x1b\\|(?=\x1b[^\\]))?
      | (?P<escape>[ -/]*+)(?P<escape_end>[0-~])?
    )""",
    re.VERBOSE,
)
_STRING_STARTS = (b"\x1b]", b"\x1bP", b"\x1bX", b"\x1b^", b"\x1b_")
_OSC_NUMBER = re.compile(rb"\]([0-9]{1,5})(?:;|\Z)")
_TITLE_POP = re.compile(rb"\x1b\[23[;t]")
_UNFINISHED_CHARACTER = re.compile(rb"(?:[\xc2-\xf4]|[\xe0-\xf4][\x80-\xbf]|[\xf0-\xf4][\x80-\xbf]{2})\Z")
# A C1 control, which some terminals obey and the emulator does not, or a lead byte that a cut could make into one.
_C1 = re.compile(rb"\xc2(?:[\x80-\x9f]|(?![\xa0-\xbf]))")
# Where this is not found, a filter that holds nothing lets the output through unchanged.
NEEDS_FILTERING = b"|".join([b"\\x05", _NOTABLE.pattern, _C1.pattern, _UNFINISHED_CHARACTER.pattern])
_CONTROLS = bytes([*range(0x20), 0x7F]).replace(b"\x1b", b"")
_NOT_EXECUTED = bytes(set(range(256)) - set(b"\a\b\t\n\v\f\r\x0e\x0f"))


class Filtered(Struct, gc=False):
    shown: bytes  # For viewers.
    parsed: bytes  # For the emulator.
    marks: list[Mark]  # In stream order.
    retitled: bool = False  # `Emulator.title` may differ once `parsed` is fed.


class SequenceFilter:
    def __init__(self, resume_token: str = "", pending: bytes = b"") -> None:
        self._token = resume_token
        self._held = bytearray(pending)

    @property
    def pending(self) -> bytes:
        """The filter's whole state: a filter made with it carries on where this one is."""
        return bytes(self._held)

    @property
    def is_midway(self) -> bool:
        return bool(self._held)

    def feed(self, data: bytes) -> Filtered:
        if self._held:
            if self._string_continues(data):
                self._held += data
                self._shorten_held()
                return Filtered(b"", b"", [])
            data = bytes(self._held) + data
            self._held.clear()
        whole = _ENQ not in data and (data.isascii() or _is_whole_text(data))
        if whole and (type(data) is Text or not _NOTABLE.search(data)):
            return Filtered(data, data, [])
        return self._split(data)

    def _string_continues(self, data: bytes) -> bool:
        """Looking at the new bytes alone keeps a long string linear."""
        held = self._held
        if not held.startswith(_STRING_STARTS) or held[-1] == _ESC:
            return False
        return not any(end in data for end in (b"\x1b\x18\x1a\x07" if held[1] == ord("]") else b"\x1b\x18\x1a"))

    def _shorten_held(self) -> None:
        """Replace a sequence that is already too long by a short one that will be dropped likewise."""
        held = self._held
        if not held.startswith(_STRING_STARTS):
            del held[MAX_CSI_BYTES + 2 :]
        elif len(held) > MAX_STRING_BYTES + 2:
            held[2:] = b"\0\x1b" if held[-1] == _ESC else b"\0"

    def _split(self, data: bytes) -> Filtered:
        result = Filtered(b"", b"", [])
        routes: list[Route] = []
        position = 0
        while notable := _NOTABLE.search(data, position):
            text = _clean(data[position : notable.start()])
            routes.append((text, text))
            match = _SEQUENCE.match(data, notable.start())
            assert match is not None and match.lastgroup is not None
            position = match.end()
            if match.lastgroup.endswith("_end"):
                routes.append(self._route(match, result))
            elif position == len(data) or (match.lastgroup in ("osc", "string") and data[position] == _ESC):
                self._held += data[match.start() :]
                self._shorten_held()
                position = len(data)
        text = data[position:]
        if unfinished := _UNFINISHED_CHARACTER.search(text, max(len(text) - 3, 0)):
            self._held += unfinished[0]
            text = text[: unfinished.start()]
        text = _clean(text)
        result.shown = b"".join([shown for shown, _ in routes]) + text
        result.parsed = b"".join([parsed for _, parsed in routes]) + text
        return result

    def _route(self, match: re.Match[bytes], result: Filtered) -> Route:
        if match.lastgroup == "osc_end":
            return self._route_osc(match["osc"], match["osc_end"] or b"\x1b\\", result)
        if match.lastgroup == "string_end":
            return route_dcs(match["string"][1:]) if match["string"].startswith(b"P") else NOWHERE
        sequence = match[0]
        if len(sequence) > MAX_CSI_BYTES:
            return NOWHERE
        if match.lastgroup == "escape_end":
            if sequence == b"\x1bc":
                result.marks.append(FullReset())
                result.retitled = True
            return route_escape(sequence)
        # A terminal obeys a control character in the middle of a CSI at once, and carries on with the CSI.
        executed = sequence.translate(None, _NOT_EXECUTED)
        shown, parsed = route_csi(sequence.translate(None, _CONTROLS))
        if _TITLE_POP.match(parsed) and parsed.endswith(b"t"):
            result.retitled = True
        return executed + shown, executed + parsed

    def _route_osc(self, content: bytes, terminator: bytes, result: Filtered) -> Route:
        head = _OSC_NUMBER.match(content)
        if head is None or len(content) > MAX_STRING_BYTES:
            return NOWHERE
        number, body = int(head[1]), content[head.end() :]
        mark: Mark | None = None
        if number in (0, 2):
            result.retitled = True
        elif number == 7501:
            mark = parse_status(body)
        elif number == 7577:
            mark = parse_resume(body, self._token)
        elif number == 133 and body.partition(b";")[0] == b"A":
            mark = PromptMark()
        if mark is not None:
            result.marks.append(mark)
        return route_osc(number, body, terminator)


def _is_whole_text(data: bytes) -> bool:
    if data[-1] >= 0x80 and _UNFINISHED_CHARACTER.search(data, max(len(data) - 3, 0)):
        return False
    return _C1_LEAD not in data or not _C1.search(data)


def _clean(text: bytes) -> bytes:
    if _C1_LEAD in text:
        text = _C1.sub(b"", text)
    return text.replace(b"\x05", b"")
