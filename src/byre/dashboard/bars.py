"""The line of totals at the top, and the notices above the keys."""

from collections import Counter

from rich.text import Text
from textual.timer import Timer

from byre.dashboard import task_facts
from byre.dashboard.board import Board
from byre.dashboard.facts import failure_text, sentence
from byre.dashboard.lines import Draw, Lines, clickable, hint, hints, label, prose, spread
from byre.dashboard.palette import Palette
from byre.local import wording

_NOTICE_LASTS = 6.0


def state_counts(board: Board) -> Counter[str]:
    """Sessions whose state may be stale are left out."""
    return Counter(wording.display_state(session) for session in board.present if not board.is_stale(session))


def totals(board: Board, palette: Palette, width: int) -> list[Text]:
    counts, parts = state_counts(board), [Text(" byre ", "bold reverse")]
    for display_state, (sign, word, style) in wording.STATES.items():
        if count := counts[display_state]:
            word = "need you" if display_state == "blocked" and count > 1 else word
            part = Text(f"{sign} {count} {word}", palette.style(style) or "dim")
            key = {"blocked": "tab", "unread": "tab", "lost": "R"}.get(display_state)
            parts.append(clickable(part, press=key) if key else part)
    away = [name for name in board.hosts if board.host_is_away(name)]
    if board.away or not board.loaded:
        aside = Text("✗ reconnecting…", "bold red") if board.away else Text("connecting…", "dim")
    else:
        aside = label(f"✗ {away[0] if len(away) == 1 else f'{len(away)} hosts'} away" if away else "", "red")
    if not aside:
        room = width - hints(*parts).cell_len - 2
        aside = clickable(task_facts.totals(board, palette, room), press="w")
    return [spread(hints(*parts), aside, width)]


def lasting_problems(board: Board, palette: Palette) -> list[Text]:
    """Problems that last until the user acts."""
    notes = [label(f"✗ {sentence(board.away)}", "red")] if board.away else []
    notes += [label(f"▲ {sentence(problem)}", palette.amber) for problem in board.problems]
    if board.words or board.only_attention:
        which = " that want you" * board.only_attention + f" that match “{board.words}”" * bool(board.words)
        shown = label(f"{len(board.listed)} of {len(board.present)} sessions: those{which}", "cyan")
        notes.append(hints(shown, hint("escape", "show all")))
    return notes


class Notice(Lines):
    """A message goes after a while, a failure at the next key. Both replace a horizontal line, so nothing moves."""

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
            self._timer = None if lasting else self.set_timer(_NOTICE_LASTS, self.clear)

    def offer(self, news: str, key: str, does: str) -> None:
        """It lasts, and a click anywhere on it presses the key."""
        self.clear()
        self.say(clickable(hints(label(news), hint(key, does)), press=key))

    def warn(self, failure: str) -> None:
        self.clear()
        self.say(failure_text(failure))
