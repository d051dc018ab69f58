"""Choosing where a session carries on, and waiting for it to get there."""

from collections.abc import Awaitable, Callable
from functools import partial

from rich.text import Text
from textual import events

from byre.dashboard.accounts import Destination
from byre.dashboard.dialogs.dialog import Dialog, field
from byre.dashboard.facts import sentence
from byre.dashboard.lines import Lines, clickable, hint, label, legend, prose, spread
from byre.dashboard.palette import Palette

_KINDS = {"agent": "Account or agent", "host": "Machine"}
_MEANINGS = {
    "agent": "Another account of the same agent keeps this conversation (Claude Code, Codex, Pi, OMP). Anything else "
    "is a handover: a new conversation, which starts from an excerpt of this one.",
    "host": "The same conversation goes on in a new worktree there, with its commits and uncommitted work. Ignored "
    "files and secrets stay here.",
}


class Move(Dialog):
    DEFAULT_CLASSES = "covering"

    def __init__(
        self,
        name: str,
        palette: Palette,
        destinations: list[Destination],
        move: Callable[[Destination, str, Callable[[str], None]], Awaitable[object]],
        call_off: Callable[[], None],
    ) -> None:
        super().__init__(f"Move {name}")
        self._palette, self._move, self._call_off = palette, move, call_off
        self._kind, self._cursor = "agent", 0
        self._tabs, self._list, self._meaning = Lines(id="kinds"), Lines(id="destinations"), Lines(id="meaning")
        self._folder = field(placeholder="its checkout there, if byre does not know one yet")
        self.parts = [self._tabs, self._list, self._folder, self._meaning]
        self._destinations = destinations

    @property
    def _listed(self) -> list[Destination]:
        return [each for each in self._destinations if each.kind == self._kind]

    @property
    def _has_machines(self) -> bool:
        return any(each.kind == "host" for each in self._destinations)

    def on_mount(self) -> None:
        self._show_kind("agent")

    def relist(self, destinations: list[Destination]) -> None:
        """Only the remarks change, since a row must not move from under a key."""
        fresh = {(each.kind, each.value): each for each in destinations}
        self._destinations = list(({(each.kind, each.value): each for each in self._destinations} | fresh).values())
        self._list.show(self._draw)

    def _show_kind(self, kind: str) -> None:
        self._kind = kind
        self._folder.display = kind == "host"
        self.set_focus(self._folder if kind == "host" else None)
        tabs = [
            clickable(Text(f" {title} ", "bold reverse" if each == kind else "dim"), kind=each)
            for each, title in _KINDS.items()
        ]
        self._tabs.display = self._has_machines
        self._tabs.say(Text(" ").join(tabs))
        self._meaning.say(Text(_MEANINGS[kind], "dim"))
        self._offer_choice()
        self._point_at(0)

    def _offer_choice(self) -> None:
        other = hint("tab", "machines" if self._kind == "agent" else "agents") if self._has_machines else Text()
        self.offer(legend("↑↓", "choose"), other, hint("enter", "move"), hint("escape", "cancel"))

    def _draw(self, width: int) -> list[Text]:
        lines, column = [], max((label(each.name).cell_len for each in self._listed), default=0) + 2
        for index, each in enumerate(self._listed):
            name, chosen = label(each.name, "bold"), index == self._cursor
            row = Text.assemble("❯ " if chosen else "  ", name, " " * (column - name.cell_len), each.remark)
            line = spread(row, Text(), width)
            line.style = self._palette.selected if chosen else ""
            lines.append(clickable(line, destination=index))
        return lines

    def _point_at(self, index: int) -> None:
        self._cursor = index % len(self._listed)
        self._status.say()
        self._list.show(self._draw)
        self._list.reveal(self._cursor, self._cursor)

    def on_click(self, event: events.Click) -> None:
        if self._busy:
            return
        if (index := event.style.meta.get("destination")) is not None:
            self._point_at(index)
        elif kind := event.style.meta.get("kind"):
            self._show_kind(kind)

    def focus_next(self, selector: object = "*") -> None:
        """Tab is bound to this before any dialog sees it."""
        if self._busy and self.is_current:  # The turn that it waits for may need an answer first.
            self.dismiss()
        elif self._has_machines and not self._busy:
            self._show_kind("host" if self._kind == "agent" else "agent")

    focus_previous = focus_next

    def commits(self, key: str) -> bool:
        return key == "enter"

    def press(self, key: str) -> bool:
        listed = self._listed
        if key in ("up", "down"):
            self._point_at(self._cursor + (1 if key == "down" else -1))
        elif key == "enter":
            folder = self._folder.value if self._kind == "host" else ""
            self.offer(hint("tab", "leave it waiting"), hint("escape", "call it off"))
            self.attempt(partial(self._move, listed[self._cursor], folder, self._tell), "Moving…")
        elif self._kind == "agent":
            onwards = [(self._cursor + step) % len(listed) for step in range(1, len(listed) + 1)]
            if named := [index for index in onwards if listed[index].name[:1] == key]:
                self._point_at(named[0])
        else:
            return False
        return True

    def _tell(self, progress: str) -> None:
        if self.is_current:
            self._status.say(prose(f"{sentence(progress)}…", "cyan"))

    def complain(self, failure: str) -> None:
        super().complain(failure)
        self._offer_choice()

    def cancel(self) -> None:
        if self._busy:
            self._call_off()
        self.dismiss()
