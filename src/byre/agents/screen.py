"""Screen rules: what an agent's screen says about its state. docs/definitions.md describes the format."""

import re
import tomllib
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from byre.agents.menus import Menu, read_menu, within_shade
from byre.agents.screen_format import Conditions, Pattern, Region, Rule, Rulebook
from byre.config.toml_file import read_toml
from byre.model.reports import Sighting
from byre.terminal.view import Colour, View

_LONGEST_REASON = 200


# Read now, since the installed package may be replaced while the daemon runs. Each is parsed when it is first needed.
_PACKAGED = {path.parent.name: path.read_text("utf-8") for path in Path(__file__).parent.glob("*/screen.toml")}


class ShownDialog(NamedTuple):
    rule: Rule
    rows: range
    view: View  # Without what lies beside it.
    menu: Menu | None
    is_whole: bool = True  # Otherwise its options may be yet to be drawn.


def load_rules(name: str, like: str | None, overrides: Path) -> "ScreenRules | None":
    """The packaged rules of `like` or `name` under the user's own from `overrides`; None if there are none."""
    own = [path for agent in dict.fromkeys((like, name)) if agent and (path := overrides / f"{agent}.toml").exists()]
    rules = ScreenRules(like or name, own)
    return rules if (rules.book.rules or rules.book.draft if own else (like or name) in _PACKAGED) else None


class ScreenRules:
    def __init__(self, agent: str, overrides: list[Path]) -> None:
        self._agent = agent
        self._overrides = overrides

    @cached_property
    def book(self) -> Rulebook:
        book = Rulebook()
        own = tomllib.loads(_PACKAGED.get(self._agent, ""))
        if base := own.pop("extends", None):
            book.overlay(tomllib.loads(_PACKAGED[base]), Path(base, "screen.toml"))
        book.overlay(own, Path(self._agent, "screen.toml"))
        for path in self._overrides:
            book.overlay(read_toml(path), path)
        return book

    @cached_property
    def _rules(self) -> list[Rule]:
        return sorted(self.book.rules.values(), key=lambda rule: -rule.priority)

    @property
    def knows_input(self) -> bool:
        """Whether `draft` can ever find an input region."""
        return self.book.draft is not None

    def judge(self, view: View) -> Sighting | None:
        """The verdict of the first rule that holds, by priority. None for a screen that is not recognised."""
        rule, reason = self._first(_Screen(view, self.book))
        if rule is None or rule.activity == "unknown":
            return None
        return Sighting(rule.activity, rule.id, reason, rule.block, rule.blank)

    def dialog(self, view: View) -> ShownDialog | None:
        """The dialog that blocks the agent. None if the screen shows none."""
        rule, _ = self._first(screen := _Screen(view, self.book))
        if rule is None or rule.activity != "blocked":
            return None
        rows = screen.rows(rule.shows)
        if not rows:  # What is partly off the screen could not be shown to whoever answers it.
            return ShownDialog(rule, range(len(view.lines)), view, None)
        is_whole = not rule.choices or screen.rows(rule.choices.region) is not None
        view = within_shade(view, rows.start) if rule.choices and rule.choices.shaded else view
        return ShownDialog(rule, rows, view, _menu(view, screen, rule, rows), is_whole)

    def _first(self, screen: "_Screen") -> tuple[Rule | None, str]:
        holding = ((rule, reason) for rule in self._rules if (reason := screen.apply(rule)) is not None)
        return next(holding, (None, ""))

    def draft(self, view: View) -> str | None:
        """The person's unsent text, a line for each row. None if no input region is recognised."""
        draft = self.book.draft
        rows = _Screen(view, self.book).rows(draft.region) if draft else None
        if draft is None or rows is None:
            return None
        columns = slice(draft.margin, None)
        if draft.box:
            if not (edge := next(filter(None, map(draft.box.search, view.lines[rows.stop :])), None)):
                return None
            columns = slice(edge.start() + draft.margin, edge.end())
        text = "\n".join(view.lines[row][columns].rstrip(" \u200b") for row in rows).strip()
        if not text or any(pattern.search(text) for pattern in draft.placeholder):
            return ""
        if draft.suggestion and view.cursor == (columns.start, rows.start):
            letters = [span for span in view.spans(rows.start) for _ in span.text][columns.start + 1 :][:1]
            if all(span.italic if draft.suggestion == "italic" else span.foreground is not None for span in letters):
                return ""
        return text if any(_has_typed_text(view, row, columns) for row in rows) else ""


def _menu(view: View, screen: "_Screen", rule: Rule, rows: range) -> Menu | None:
    if not (choices := rule.choices) or not (options := screen.rows(choices.region)) or options.stop > len(view.lines):
        return None
    text = "\n".join(view.lines[rows.start : max(rows.stop, options.stop)])
    if any(pattern.search(text) for pattern in choices.unless) or not (menu := read_menu(view, options, choices)):
        return None
    is_reachable = menu.selected is not None or all(option.key for option in menu.options)
    return menu if is_reachable and (rule.block == "question" or menu.find("approve")) else None


class _Screen:
    """One view, and the regions found in it so far."""

    def __init__(self, view: View, book: Rulebook) -> None:
        self._view = view
        self._regions = book.regions
        # The title is one more row, below the screen.
        self._lines = [*view.lines, view.title]
        height = len(view.lines)
        self._found: dict[str, range | None] = {"screen": range(height), "title": range(height, height + 1)}

    def rows(self, name: str) -> range | None:
        if name not in self._found:
            self._found[name] = self._find(self._regions[name])
        return self._found[name]

    def apply(self, rule: Rule) -> str | None:
        """The rule's reason, which may be empty, if it holds."""
        rows = self.rows(rule.region)
        matches = None if rows is None else self._test(rule, rows)
        if rows is None or matches is None or (rule.alarm and not self._ends_in_alarm(matches[0], rows)):
            return None
        quoted = next(filter(None, (match.groupdict().get("reason") for match in matches)), "")
        return " ".join(quoted.split())[:_LONGEST_REASON] or rule.reason

    def _find(self, region: Region) -> range | None:
        rows = self.rows(region.within)
        if rows is None:
            return None
        top, bottom = rows.start, rows.stop
        if region.above:
            if (other := self.rows(region.above)) is None:
                return None
            bottom = min(bottom, other.start)
        if region.below:
            if (other := self.rows(region.below)) is None:
                return None
            top = max(top, other.stop)
        narrowed = self._narrow(region, top, bottom)
        if narrowed is None or (region.holds_cursor and self._view.cursor[1] not in narrowed):
            return None
        return None if self._test(region, narrowed) is None else narrowed

    def _narrow(self, region: Region, top: int, bottom: int) -> range | None:
        if region.before:
            if (row := self._last(region.before, top, bottom)) is None:
                return None
            bottom = row
        if region.after:
            if (row := self._last(region.after, top, bottom)) is None:
                return None
            top = row + 1
        if region.start:
            if (row := self._last(region.start, top, bottom)) is None:
                return None
            top = row
        if until := region.until:
            bottom = next((row for row in range(top + 1, bottom) if until.search(self._lines[row])), bottom)
        if region.last:
            filled = [row for row in range(top, bottom) if self._lines[row]][-region.last :]
            return range(filled[0], filled[-1] + 1) if filled else range(top, top)
        return range(top, bottom)

    def _last(self, pattern: Pattern, top: int, bottom: int) -> int | None:
        return next((row for row in reversed(range(top, bottom)) if pattern.search(self._lines[row])), None)

    def _test(self, conditions: Conditions, rows: range) -> list[re.Match[str]] | None:
        """One match for each pattern in `match`, if all the conditions hold."""
        if conditions.cursor_visible not in (None, self._view.cursor_visible):
            return None
        if any(self.rows(name) is None for name in conditions.present):
            return None
        if any(self.rows(name) is not None for name in conditions.absent):
            return None
        text = "\n".join(self._lines[rows.start : rows.stop])
        matches = []
        for pattern in conditions.match:
            if not (match := pattern.search(text)):
                return None
            matches.append(match)
        return None if any(pattern.search(text) for pattern in conditions.unless) else matches

    def _ends_in_alarm(self, match: re.Match[str], rows: range) -> bool:
        before = match.string[: match.end()].rstrip()[:-1]
        row, offset = rows.start + before.count("\n"), len(before.rpartition("\n")[2])
        for span in self._view.spans(row) if row < len(self._view.lines) else ():
            if offset < len(span.text):
                return _is_alarm(span.foreground)
            offset -= len(span.text)
        return False


def _has_typed_text(view: View, row: int, columns: slice) -> bool:
    """A placeholder is faint, but for the first character where the agent paints its own cursor over that."""
    cells = [(char, span) for span in view.spans(row) for char in span.text][columns]
    styles = [span for char, span in cells if not char.isspace()]
    if len(styles) > 1 and styles[0].inverse:
        del styles[0]
    return any(not span.faint for span in styles)


def _is_alarm(colour: Colour) -> bool:
    """Red, orange or yellow: what themes give to errors and warnings, and never to a reply's prose."""
    if isinstance(colour, int):
        if not 16 <= colour < 232:
            return colour in (1, 3, 9, 11)
        levels = (0, 95, 135, 175, 215, 255)  # Of the palette's 6 × 6 × 6 cube.
        colour = (levels[(colour - 16) // 36], levels[(colour - 16) // 6 % 6], levels[(colour - 16) % 6])
    if colour is None:
        return False
    red, green, blue = colour
    return red >= green and red - blue >= 40 and red - min(green, blue) >= 60
