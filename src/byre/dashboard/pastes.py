"""Keeps a paste whole. Textual 8 turns what follows an escape inside one into keys, which here would be commands."""

import re
from collections.abc import Iterable

from textual._xterm_parser import XTermParser
from textual.drivers import linux_driver
from textual.message import Message

_START, _END = "\x1b[200~", "\x1b[201~"
_CONTROLS = re.compile(r"\x1b\[[0-?]*[ -/]*[@-~]|[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f]")


class PasteParser(XTermParser):
    _before = ""  # The end of the last read, which may hold part of a start.
    _paste: str | None = None

    def feed(self, data: str) -> Iterable[Message]:
        while data:
            if self._paste is None:
                seen, start, rest = (self._before + data).partition(_START)
                yield from super().feed(data[: len(data) - len(rest)])
                self._before, self._paste = ("", "") if start else (seen[-len(_START) :], None)
            else:
                self._paste, end, rest = (self._paste + data).partition(_END)
                if end:
                    text, self._paste = _CONTROLS.sub("", self._paste), None
                    yield from super().feed(text + _END)
            data = rest


def keep_pastes_whole() -> None:
    linux_driver.XTermParser = PasteParser  # type: ignore[attr-defined]
