"""Recognises a question that any program may ask at the cursor, and that a message must not be typed into."""

import re

from byre.model.reports import Sighting
from byre.model.words import Block
from byre.terminal.view import View

_END = r"[\s:?>›»]*\Z"
_RULES: dict[Block, re.Pattern[str]] = {
    "permission": re.compile(
        r"(?:[\[(]\s*y(?:es)?\s*(?:[/,|]|or)?\s*no?(?:\s*[/,|]\s*[\w?\[\]]+)*\s*[\])]|\by/n|\(y\)es/\(n\)o[^\[]{0,60})"
        rf"[\s:?]*(?:[\[(][\w :=]{{1,16}}[\])])?{_END}"
        r"|\b(?:remove|overwrite|replace|delete|proceed|are you sure)\b[^?]{0,200}\?\s*\Z",
        re.IGNORECASE,
    ),
    "auth": re.compile(r"\b(?:password|passphrase)\b[^:]{0,200}:\s*\Z", re.IGNORECASE),
}
_CHOICE = re.compile(r"\W{0,4}[❯›▶●>] (?:\d[.)] )?(?:yes|no|allow|deny|approve)\b", re.IGNORECASE)
_MENU_ROWS = 6


def confirmation(view: View) -> Sighting | None:
    """For a program that has no screen rules."""
    column, row = view.cursor
    # A question may be too long for one row, or be printed with a line end before its answer is read.
    above, own = view.lines[row - 1] if row else "", view.lines[row]
    wrapped = len(above) >= view.cols - 1
    asked = (above * wrapped + own if own else above * (wrapped or column == 0))[-400:]
    if column >= len(own) - 1:
        for block, pattern in _RULES.items():
            if pattern.search(asked):
                return Sighting("blocked", "confirmation", asked.strip(), block)
    if not view.cursor_visible and any(map(_CHOICE.match, view.lines[max(0, row - _MENU_ROWS) : row + _MENU_ROWS])):
        return Sighting("blocked", "confirmation", block="dialog")
    return None
