"""Starting a session."""

from collections.abc import Awaitable, Callable
from typing import Any

from textual.widget import Widget

from byre.dashboard.board import Board
from byre.dashboard.dialogs.dialog import MessageField, field
from byre.dashboard.dialogs.form import HERE, Choice, Form, folder_field, folder_on
from byre.dashboard.lines import hint, legend
from byre.dashboard.welcome import installed
from byre.model.errors import ByreError


class Start(Form):
    def __init__(self, board: Board, submit: Callable[[dict[str, Any]], Awaitable[object]]) -> None:
        arrows = legend("←→", "choose or complete")
        super().__init__("New session", hint("enter", "start"), hint("tab", "next field"), arrows)
        self._submit = submit
        selected, found = board.selected, installed(board)
        agents = sorted((agent["name"] for agent in board.agents), key=lambda name: name not in found)
        self._agent = Choice(agents, selected["agent"] if selected else None)
        self._host = Choice([HERE, *board.hosts], selected["host"] if selected else None)
        self._folder = folder_field(board)
        self._place = Choice(["the folder itself", "a new worktree"])
        self._mode = Choice(["terminal", "headless"])
        self._sandbox = Choice(["as configured", "yes", "no"])
        self._session_name = field(placeholder="optional")
        self._prompt = MessageField()
        self._pull_request = field(placeholder="optional: a pull request to work on")
        rows: dict[str, Widget] = {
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
        self.lay_out(rows)

    def submit(self) -> None:
        self.attempt(lambda: self._submit(self._params()), "Starting…")

    def _params(self) -> dict[str, Any]:
        host = self._host.value if self._host.index else None
        number = self._pull_request.value.strip().lstrip("#!")
        if number and not number.isdecimal():
            raise ByreError("invalid", "give the pull request as its number")
        return {
            "agent": self._agent.value,
            "host": host,
            "cwd": folder_on(host, self._folder.value),
            "headless": self._mode.index == 1,
            "name": self._session_name.value.strip() or None,
            "prompt": self._prompt.text if self._prompt.text.strip() else None,
            "worktree": self._place.index == 1 or bool(number),
            "pull_request": int(number) if number else None,
            # An older host refuses a field that it does not know.
            **({"sandbox": self._sandbox.value == "yes"} if self._sandbox.index else {}),
        }
