"""Every key, declared once. The footer, the help and the dispatch all come from here."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import zip_longest

from rich.text import Text

from byre.dashboard.board import Board, Session, is_outside, is_running, needs_attention
from byre.dashboard.lines import hint, hints, spread

Offered = Callable[[Board], object]


@dataclass(frozen=True)
class Key:
    names: str  # Textual's, with spaces between.
    action: str
    shown: str
    help: str
    footer: str = ""
    offered: Offered = lambda board: True  # In the footer. The key itself always works, or says why not.


def _selected(test: Callable[[Session], object] = lambda session: True) -> Offered:
    return lambda board: board.selected and not board.is_stale(board.selected) and test(board.selected)


def _any(test: Callable[[Session], object]) -> Offered:
    return lambda board: any(test(session) for session in board.listed if not board.is_stale(session))


_own = _selected(lambda session: not is_outside(session))
_takes_messages = _selected(lambda session: is_running(session) or session["state"] == "asleep")
_working = _selected(lambda session: session["state"] == "working")
_idle = _selected(lambda session: session["state"] == "idle" and session["conversation"] and not is_outside(session))
_movable = _selected(lambda session: session["conversation"] and not is_outside(session))
_in_git = _selected(lambda session: session["branch"])
_lost = _any(lambda session: session["state"] == "lost")

GROUPS = {
    "Go": [
        Key("down j", "down", "↓ j", "next session"),
        Key("up k", "up", "↑ k", "previous session"),
        Key("home g", "first", "g", "first session"),
        Key("end G", "last", "G", "last session"),
        Key("tab", "next_needing_attention", "tab", "next that wants you", "next for you", _any(needs_attention)),
        Key("shift+tab", "previous_needing_attention", "⇧tab", "previous that wants you"),
        Key("exclamation_mark", "only_attention", "!", "only those that want you"),
        Key("slash", "filter", "/", "filter the list", "filter", lambda board: len(board.sessions) > 1),
        Key("escape", "show_all", "esc", "show all again"),
    ],
    "Look": [
        Key("enter", "attach", "enter", "attach; Ctrl-\\ d returns", "attach", _own),
        Key("v", "toggle_preview", "v", "screen or conversation"),
        Key("f", "enlarge", "f", "hide or show the list"),
        Key("pageup", "page_up", "pgup", "scroll the preview up"),
        Key("pagedown", "page_down", "pgdn", "scroll the preview down"),
        Key("h", "history", "h", "search history", "history"),
        Key("U", "accounts", "U", "each account's quota"),
        Key("question_mark", "help", "?", "this help"),
        Key("q ctrl+c", "quit", "q", "quit; agents run on"),
    ],
    "Talk": [
        Key("y", "approve", "y", "approve the request"),
        Key("Y", "approve_always", "Y", "approve, and add its rule"),
        Key("T", "approve_for_repository", "T", "allow it in this repository"),
        Key("n", "deny", "n", "deny it, and say why"),
        Key("a", "answer", "a", "answer the question"),
        Key("1 2 3 4 5 6 7 8 9", "choose", "1-9", "choose that answer"),
        Key("s", "send", "s", "send a message", "send", _takes_messages),
        Key("u", "take_back", "u", "take back a queued message"),
        Key("i", "interrupt", "i", "interrupt the turn", "interrupt", _working),
    ],
    "Work": [
        Key("w", "tasks", "w", "tasks: add, compare, pick", "tasks"),
        Key("d", "diff", "d", "show the diff", "diff", _in_git),
        Key("t", "turns", "t", "turns: show, undo, redo", "turns", _in_git),
        Key("e", "shell", "e", "a shell in its folder"),
        Key("S", "serve", "S", "start or stop its services"),
        Key("C", "check", "C", "run the check"),
        Key("F", "send_back", "F", "send it what has failed"),
        Key("m", "merge", "m", "merge", "merge", _selected(lambda session: session["base"])),
        Key("p", "publish", "p", "open or update a pull request"),
    ],
    "Keep": [
        Key("c", "start", "c", "start an agent", "new"),
        Key("r", "rename", "r", "rename", "rename", _selected()),
        Key("b", "fork", "b", "fork: go on in a copy"),
        Key("M", "move", "M", "move: account, agent, host", "move", _movable),
        Key("z", "sleep", "z", "put to sleep", "sleep", _idle),
        Key("x", "close", "x", "close, or discard", "close", _own),
        Key("A", "adopt", "A", "adopt from another terminal", "adopt", _selected(is_outside)),
        Key("R", "restore", "R", "restore all that were lost", "restore", _lost),
        Key("ctrl+z", "suspend", "^Z", "suspend the dashboard"),
    ],
}
KEYS = {name: key for keys in GROUPS.values() for key in keys for name in key.names.split()}
# These cannot be undone, or open a dialog that a key typed ahead would confirm.
GUARDED = {"approve", "approve_always", "choose", "deny", "answer", "take_back", "interrupt", "sleep", "close", "adopt"}
GUARDED |= {"approve_for_repository", "turns", "serve", "send_back", "merge", "publish", "move"}
_FOOTER = [
    "enter",
    "tab",
    "R",
    "A",
    "s",
    "c",
    "w",
    "i",
    "d",
    "x",
    "m",
    "t",
    "r",
    "M",
    "z",
    "h",
    "slash",
]  # The last are dropped first.


def footer(board: Board, width: int) -> list[Text]:
    always = hints(hint("question_mark", "help"), hint("q", "quit"))
    offers = [hint(name, KEYS[name].footer) for name in _FOOTER if KEYS[name].offered(board)]
    while offers and hints(*offers, always).cell_len > width:
        offers.pop()
    return [spread(hints(*offers), always, width)]


def manual(width: int) -> list[Text]:
    column = 36
    blocks = [
        [Text(title, "bold dim"), *(Text.assemble((f"{key.shown:7}", "bold"), key.help) for key in keys)]
        for title, keys in GROUPS.items()
    ]
    columns, lines = 2 if width >= 2 * column else 1, []
    for first in range(0, len(blocks), columns):
        for cells in zip_longest(*blocks[first : first + columns], fillvalue=Text()):
            lines.append(Text("").join(spread(cell, Text(), column) for cell in cells))
        lines.append(Text())
    return lines[:-1]
