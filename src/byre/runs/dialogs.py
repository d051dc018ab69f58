"""Reading a dialog from a screen, and telling one dialog from the next."""

import hashlib
import re
from textwrap import dedent

from msgspec import Struct

from byre.agents.screen import ScreenRules
from byre.terminal.view import View

_LAST_ROWS = 20  # Shown of a screen on which no rule finds the dialog.
# Pointers, spinners and borders change while the dialog stays the same.
_ORNAMENTS = re.compile(r"^\s*> |[^\w\s!-~]")
_DURATION = re.compile(r"\b[\d.]+(?:ms|s|m|h)\b")
_BORDERS = re.compile(r"[\u2500-\u257f]")


class Dialog(Struct, frozen=True):
    text: str
    fingerprint: str
    recognised: bool  # Otherwise it may not have been drawn yet.


def read_dialog(view: View, rules: ScreenRules | None, reason: str, *, by_screen: bool) -> Dialog:
    """`reason` is why the session is blocked. Where the screen does not show that, it alone tells dialogs apart."""
    rows = rules.dialog(view) if rules else range(len(view.lines)) if by_screen else None
    lines = view.lines if rows is None else view.lines[rows.start : rows.stop]
    shown = [bare for line in lines if (bare := _BORDERS.sub(" ", line).rstrip())]
    if rows is None:
        return Dialog(dedent("\n".join(shown[-_LAST_ROWS:])), _digest([reason]), recognised=rules is None)
    if not rules:
        shown = shown[-_LAST_ROWS:]
    # What a person types into a dialog changes the cursor's row and, in a menu that it filters, those below.
    if view.cursor_visible and view.cursor[1] in rows[1:]:
        lines = view.lines[rows.start : view.cursor[1]]
    # The reason for an agent's dialog may come from its report or from a rule, whichever is first.
    if rules and len(rows) == len(view.lines):  # That is more than the dialog, and a timer may be ticking in it.
        lines = [_DURATION.sub("", line) for line in lines]
    words = [word for line in lines for word in _ORNAMENTS.sub(" ", line).split()]
    return Dialog(dedent("\n".join(shown)), _digest(words if rules else [reason, *words]), recognised=True)


def _digest(words: list[str]) -> str:
    return hashlib.sha256(" ".join(words).encode(errors="replace")).hexdigest()[:16]
