"""Reading a dialog from a screen, and telling one dialog from the next."""

import hashlib
import re
from textwrap import dedent

from msgspec import Struct

from byre.agents.menus import Menu, without_edges
from byre.agents.screen import ScreenRules, ShownDialog
from byre.agents.screen_format import Rule
from byre.agents.shapes import headline
from byre.model.facts import Question, RequestOpened
from byre.model.words import Block
from byre.terminal.view import View

_LAST_ROWS = 20  # Shown of a screen on which no rule finds the dialog.
# Pointers, spinners and borders change while the dialog stays the same.
_ORNAMENTS = re.compile(r"^\s*> |[^\w\s!-~]")
_DURATION = re.compile(r"\b[\d.]+(?:ms|s|m|h)\b")


class Dialog(Struct, frozen=True):
    text: str  # With a menu, what comes before that.
    fingerprint: str
    recognised: bool  # Otherwise it may not have been drawn yet.
    rule: Rule | None = None
    menu: Menu | None = None  # Only if byre can answer it.

    @property
    def is_about_trust(self) -> bool:
        return bool(self.rule and self.rule.trust)

    def request(self, reason: str, block: Block | None) -> RequestOpened:
        """`reason` and `block` are those of the session's state."""
        reason = self.rule.reason if self.rule and self.is_about_trust else reason
        if not (self.menu and self.rule):
            return RequestOpened("", "question" if block == "question" else "approval", reason, self.text)
        pattern = self.menu.choices.subject
        subject = " ".join(found["subject"].split()) if pattern and (found := pattern.search(self.text)) else ""
        if self.menu.find("approve"):
            return RequestOpened("", "approval", headline(subject or reason), self.text, grants=self.menu.grants)
        asked = subject or " ".join(self.text.rpartition("\n\n")[2].split()) or reason
        labels = tuple(option.label for option in self.menu.answers)
        descriptions = tuple(option.more for option in self.menu.answers)
        question = Question(asked, labels, free_text=self.menu.own_words is not None, descriptions=descriptions)
        return RequestOpened("", "question", headline(asked), self.text, (question,))


def read_dialog(view: View, rules: ScreenRules | None, reason: str, *, by_screen: bool) -> Dialog:
    """`reason` is why the session is blocked. Where the screen does not show that, it alone tells dialogs apart."""
    found = rules.dialog(view) if rules else None
    if found and found.menu:
        return _with_menu(found, found.menu)
    rows = found.rows if found else range(len(view.lines)) if by_screen and not rules else None
    lines = view.lines if rows is None else view.lines[rows.start : rows.stop]
    shown = [bare for line in lines if (bare := without_edges(line))]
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
    fingerprint = _digest(words if rules else [reason, *words])
    return Dialog(dedent("\n".join(shown)), fingerprint, not found or found.is_whole, found.rule if found else None)


def _with_menu(found: ShownDialog, menu: Menu) -> Dialog:
    """Moving among the options, or typing an answer of one's own, leaves it the same dialog."""
    rows, hint = map(without_edges, found.view.lines[found.rows.start : menu.options[0].row]), menu.choices.hint
    above = "\n".join(row for row in rows if not (hint and hint.search(row)))
    text = re.sub(r"\n{3,}", "\n\n", dedent(above).strip("\n"))
    answers = [] if menu.find("approve") else [option.label + option.more for option in menu.answers]
    labels = ["".join(label.split()) for label in (menu.grants, *answers)]
    return Dialog(text, _digest(["".join(text.split()), *labels]), True, found.rule, menu)


def _digest(words: list[str]) -> str:
    return hashlib.sha256(" ".join(words).encode(errors="replace")).hexdigest()[:16]
