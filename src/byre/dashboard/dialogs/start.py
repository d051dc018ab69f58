"""Starting a session."""

import asyncio
import os
from collections.abc import Awaitable, Callable, Sequence
from typing import Any

from rich.text import Text
from textual import events
from textual.containers import Horizontal
from textual.suggester import Suggester
from textual.widget import Widget

from byre.dashboard.board import Board, Session, root_of
from byre.dashboard.dialogs.dialog import Dialog, MessageField, field
from byre.dashboard.lines import Lines, clickable, hint, label, legend
from byre.dashboard.welcome import installed
from byre.local import wording
from byre.model.errors import ByreError

_HERE = "this machine"


class Choice(Lines, can_focus=True):
    """One of a few words, by arrows, space, a first letter or a click."""

    def __init__(self, options: Sequence[str], value: str | None = None) -> None:
        super().__init__(self._options_in)
        self._options = options
        self.index = options.index(value) if value in options else 0

    @property
    def value(self) -> str:
        return self._options[self.index]

    def _options_in(self, width: int) -> list[Text]:
        words = [
            clickable(label(f"● {option}", "bold") if index == self.index else label(f"○ {option}", "dim"), pick=index)
            for index, option in enumerate(self._options)
        ]
        lines = [Text()]
        for word in words:
            lines += [Text()] * (lines[-1].cell_len + word.cell_len > width)
            lines[-1] += word + "  "
        return lines

    def _pick(self, index: int) -> None:
        self.index = index % len(self._options)
        self.show(self._options_in)

    def on_key(self, event: events.Key) -> None:
        onwards = [(self.index + step) % len(self._options) for step in range(1, len(self._options) + 1)]
        if event.key in ("left", "right", "space"):
            self._pick(self.index + (-1 if event.key == "left" else 1))
        elif named := [index for index in onwards if self._options[index][:1] == event.key]:
            self._pick(named[0])

    def on_click(self, event: events.Click) -> None:
        self._pick(event.style.meta.get("pick", self.index))


class _Folders(Suggester):
    """Those in use first, then those on disk."""

    def __init__(self, known: list[str]) -> None:
        super().__init__(use_cache=False, case_sensitive=True)
        self._known = known

    async def get_suggestion(self, value: str) -> str | None:
        def on_disk() -> list[str]:
            parent, start = os.path.split(value)
            try:
                with os.scandir(os.path.expanduser(parent) or ".") as entries:
                    names = [entry.name for entry in entries if entry.name.startswith(start) and entry.is_dir()]
            except (OSError, ValueError):
                return []
            return [os.path.join(parent, name) for name in sorted(names) if start and name.isprintable()]

        found = [folder for folder in self._known if folder.startswith(value)] or await asyncio.to_thread(on_disk)
        return found[0] if found else None


class Start(Dialog):
    DEFAULT_CLASSES = "covering"

    def __init__(self, board: Board, submit: Callable[[dict[str, Any]], Awaitable[object]]) -> None:
        arrows = legend("←→", "choose or complete")
        super().__init__("New session", hint("enter", "start"), hint("tab", "next field"), arrows)
        self._submit = submit
        selected, found = board.selected, installed(board)
        agents = sorted((agent["name"] for agent in board.agents), key=lambda name: name not in found)
        self._agent = Choice(agents, selected["agent"] if selected else None)
        self._host = Choice([_HERE, *board.hosts], selected["host"] if selected else None)
        self._folder = field(_folder_of(selected) if selected else wording.place(_current_folder(), 4096))
        self._folder.suggester = _Folders([_folder_of(session) for session in board.present])
        self._place = Choice(["the folder itself", "a new worktree"])
        self._mode = Choice(["terminal", "headless"])
        self._sandbox = Choice(["as configured", "yes", "no"])
        self._session_name = field(placeholder="optional")
        self._prompt = MessageField()
        self._pull_request = field(placeholder="optional: a pull request to work on")
        self._rows: dict[str, Widget] = {
            "Agent": self._agent,
            **({"Host": self._host} if board.hosts else {}),
            "Folder": self._folder,
            "Work in": self._place,
            "Mode": self._mode,
            "Name": self._session_name,
            "Message": self._prompt,
            "PR": self._pull_request,
            "Sandbox": self._sandbox,  # Last, since a name typed into it by mistake could choose "no".
        }
        self._captions = {caption: Lines() for caption in self._rows}
        self.parts = [
            Horizontal(self._captions[caption].add_class("caption"), widget, classes="row")
            for caption, widget in self._rows.items()
        ]

    def on_descendant_focus(self) -> None:
        for caption, widget in self._rows.items():
            focused = widget is self.focused
            self._captions[caption].say(Text(f"❯ {caption}", "bold") if focused else Text(f"  {caption}", "dim"))

    def press(self, key: str) -> bool:
        if key in ("up", "down") and self.focused is not self._prompt:
            (self.focus_next if key == "down" else self.focus_previous)()
        elif key == "enter":
            self.attempt(lambda: self._submit(self._params()), "Starting…")
        else:
            return False
        return True

    def _params(self) -> dict[str, Any]:
        host, folder = self._host.value if self._host.index else None, self._folder.value.strip()
        number = self._pull_request.value.strip().lstrip("#!")
        if number and not number.isdecimal():
            raise ByreError("invalid", "give the pull request as its number")
        return {
            "agent": self._agent.value,
            "host": host,
            "cwd": folder or None if host else os.path.realpath(os.path.expanduser(folder or ".")),
            "headless": self._mode.index == 1,
            "name": self._session_name.value.strip() or None,
            "prompt": self._prompt.text if self._prompt.text.strip() else None,
            "worktree": self._place.index == 1 or bool(number),
            "pull_request": int(number) if number else None,
            # An older host refuses a field that it does not know.
            **({"sandbox": self._sandbox.value == "yes"} if self._sandbox.index else {}),
        }


def _folder_of(session: Session) -> str:
    return root_of(session) if session["host"] else wording.place(root_of(session), 4096)


def _current_folder() -> str:
    try:
        return os.getcwd()
    except FileNotFoundError:
        return os.path.expanduser("~")
