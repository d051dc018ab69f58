"""The line of totals at the top, and the notices above the keys."""

from collections import Counter

from rich.text import Text
from textual.timer import Timer

from byre.dashboard.board import Board
from byre.dashboard.facts import sentence
from byre.dashboard.lines import Draw, Lines, clickable, hint, hints, label, prose, spread
from byre.dashboard.palette import Palette
from byre.local import wording

_NEWS_LASTS = 6.0


def standings(board: Board) -> Counter[str]:
    """Sessions whose state may be stale are left out."""
    return Counter(wording.standing(session) for session in board.present if not board.is_stale(session))


def totals(board: Board, palette: Palette, width: int) -> list[Text]:
    counts, parts = standings(board), [Text(" byre ", "bold reverse")]
    for standing, (sign, word, style) in wording.STATES.items():
        if count := counts[standing]:
            word = {"unread": "unread", "blocked": "needs you" if count == 1 else "need you"}.get(standing, word)
            part = Text(f"{sign} {count} {word}", palette.style(style) or "dim")
            key = {"blocked": "tab", "unread": "tab", "lost": "R"}.get(standing)
            parts.append(clickable(part, press=key) if key else part)
    away = [name for name in board.hosts if board.host_is_away(name)]
    if board.away or not board.loaded:
        trouble = Text("✗ reconnecting…", "bold red") if board.away else Text("connecting…", "dim")
    else:
        trouble = label(f"✗ {away[0] if len(away) == 1 else f'{len(away)} hosts'} away" if away else "", "red")
    return [spread(hints(*parts), trouble, width)]


def lasting_problems(board: Board, palette: Palette) -> list[Text]:
    """Problems that last until the user acts."""
    notes = [label(f"✗ {sentence(board.away)}", "red")] if board.away else []
    notes += [label(f"▲ {sentence(problem)}", palette.amber) for problem in board.problems]
    if board.words or board.only_wanting:
        which = " that want you" * board.only_wanting + f" that match “{board.words}”" * bool(board.words)
        shown = label(f"{len(board.listed)} of {len(board.present)} sessions: those{which}", "cyan")
        notes.append(hints(shown, hint("escape", "show all")))
    return notes


class Notice(Lines):
    """News goes after a while. A failure stays until the next key. Both take the place of a rule, so nothing moves."""

    def __init__(self, palette: Palette) -> None:
        self._rule: Draw = lambda width: [Text("─" * width, palette.rule.removeprefix("ansi_"))]
        super().__init__(self._rule, id="notice")
        self._timer: Timer | None = None

    def clear(self) -> None:
        if self._timer:
            self._timer.stop()
        self.show(self._rule)

    def tell(self, news: str, *, lasting: bool = False) -> None:
        self.clear()
        if news:
            self.say(prose(news))
            self._timer = None if lasting else self.set_timer(_NEWS_LASTS, self.clear)

    def warn(self, failure: str) -> None:
        self.clear()
        self.say(prose(f"✗ {sentence(failure)}", "red"))
