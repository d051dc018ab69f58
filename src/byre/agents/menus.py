"""The options of a dialog, as its screen rule finds them."""

import re
from collections import Counter
from typing import Literal

from msgspec import Struct, structs

from byre.agents.screen_format import Choices, Pattern
from byre.terminal.view import View

Role = Literal["approve", "always", "deny"]

_EDGES = re.compile(r"[\u2500-\u257f█]")


class Option(Struct, frozen=True):
    label: str  # Its first row.
    more: str  # The rows below that: its description, or the rest of a long label.
    key: str  # Empty if it must be moved to.
    row: int
    selected: bool


class Menu(Struct, frozen=True):
    options: tuple[Option, ...]
    choices: Choices

    def find(self, role: Role) -> Option | None:
        """None unless exactly one option has this role."""
        found = [option for option in self.options if self._match(role, option)]
        return found[0] if len(found) == 1 else None

    def _match(self, role: Role, option: Option) -> re.Match[str] | None:
        pattern: Pattern | None = getattr(self.choices, role)
        return pattern.search(f"{option.label} {option.more}".strip()) if pattern else None

    @property
    def grants(self) -> str:
        """What its lasting option allows, in the agent's words."""
        option = self.find("always")
        match = option and self._match("always", option)
        return match["grants"] if match else ""

    @property
    def own_words(self) -> Option | None:
        """It is known by its place, since typing replaces its label."""
        return self.options[-1] if self.choices.own_words else None

    @property
    def answers(self) -> tuple[Option, ...]:
        return self.options[:-1] if self.choices.own_words else self.options

    @property
    def selected(self) -> Option | None:
        marked = [option for option in self.options if option.selected]
        return marked[0] if len(marked) == 1 else None


def without_edges(line: str) -> str:
    return _EDGES.sub(" ", line).rstrip()


def within_shade(view: View, row: int) -> View:
    """Cut off where the background in the middle of this row ends."""
    backgrounds = [span.background for span in view.spans(row) for _ in span.text]
    middle = len(backgrounds) // 2
    edge = next(
        (column for column in range(middle, len(backgrounds)) if backgrounds[column] != backgrounds[middle]), None
    )
    return structs.replace(view, lines=[line[:edge].rstrip() for line in view.lines])


def read_menu(view: View, rows: range, choices: Choices) -> Menu | None:
    """Patterns are given each row with its box and scroll bar blanked."""
    options: list[Option] = []
    colours, is_continued = [], False
    for row in rows:
        line = without_edges(view.lines[row])
        found = list(choices.option.finditer(line))
        if is_continued and line and not found:
            options[-1] = structs.replace(options[-1], more=f"{options[-1].more} {line.strip()}".strip())
        is_continued = bool(found) or (is_continued and bool(line))
        for match in found:
            parts = match.groupdict("")
            options.append(Option(parts["label"].strip(), "", parts.get("key", ""), row, bool(parts.get("selected"))))
            colours.append(_background(view, row, match.start("label")) if choices.highlighted else None)
    if choices.highlighted:
        counts = Counter(colours)
        options = [structs.replace(o, selected=counts[c] == 1) for o, c in zip(options, colours, strict=True)]
    options = [option for option in options if not (choices.skip and choices.skip.search(option.label))]
    keys = [option.key for option in options if option.key]
    return Menu(tuple(options), choices) if len(options) > 1 and len(keys) == len(set(keys)) else None


def _background(view: View, row: int, column: int) -> object:
    spans = [span for span in view.spans(row) for _ in span.text]
    return (spans[column].background, spans[column].inverse) if column < len(spans) else None
