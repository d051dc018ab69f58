"""Starting a session. What is typed stays on the board as a draft until the daemon has it."""

from collections.abc import Awaitable, Callable
from typing import Any

from textual.widget import Widget

from byre.client.channel import new_key
from byre.dashboard.board import Board, Session
from byre.dashboard.dialogs.dialog import MessageField, field
from byre.dashboard.dialogs.form import HERE, Choice, Form, folder_field, folder_on
from byre.dashboard.lines import hint, legend
from byre.dashboard.welcome import installed
from byre.model.errors import ByreError


class Start(Form):
    def __init__(self, board: Board, submit: Callable[[dict[str, Any]], Awaitable[Session]]) -> None:
        arrows = legend("←→", "choose or complete")
        super().__init__("New session", hint("enter", "start"), hint("tab", "next field"), arrows)
        self._board = board
        self._submit = submit
        draft, selected, found = board.start_draft, board.selected, installed(board)
        self._key = draft.get("key") or new_key()
        self._sent: dict[str, Any] | None = draft.get("sent")  # What was first asked for with that key.
        agents = sorted((agent["name"] for agent in board.agents), key=lambda name: name not in found)
        self._agent = Choice(agents, draft.get("agent", selected and selected["agent"]))
        self._host = Choice([HERE, *board.hosts], draft.get("host", selected and selected["host"]))
        self._folder = folder_field(board)
        self._folder.value = draft.get("folder", self._folder.value)
        self._place = Choice(["the folder itself", "a new worktree"], draft.get("place"))
        self._mode = Choice(["terminal", "headless"], draft.get("mode"))
        self._sandbox = Choice(["as configured", "yes", "no"], draft.get("sandbox"))
        self._session_name = field(draft.get("name", ""), "optional")
        self._prompt = MessageField(draft.get("prompt", ""))
        self._pull_request = field(draft.get("pull_request", ""), "optional: a pull request to work on")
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

    def _keep(self) -> None:
        """With no message there is little to lose, and the next form follows the selected session again."""
        draft = {
            "key": self._key,
            "sent": self._sent,
            "agent": self._agent.value,
            "host": self._host.value,
            "folder": self._folder.value,
            "place": self._place.value,
            "mode": self._mode.value,
            "sandbox": self._sandbox.value,
            "name": self._session_name.value,
            "prompt": self._prompt.text,
            "pull_request": self._pull_request.value,
        }
        self._board.start_draft = draft if self._prompt.text.strip() else {}

    def cancel(self) -> None:
        if not self._busy:  # Otherwise it is kept already, and dropped once it has started.
            self._keep()
        self.dismiss()

    def submit(self) -> None:
        self.attempt(self._send, "Starting…")

    async def _send(self) -> None:
        params, earlier = self._params(), self._sent
        self._sent = earlier or params
        self._keep()
        try:
            session = await self._submit(params | {"key": self._key})
        except ByreError as error:
            if error.code == "conflict":  # The key may lead to a session that has ended.
                self._begin_anew()
            raise
        if self._board.start_draft.get("key") == self._key:
            self._board.start_draft = {}
        if session.get("repeated") and earlier != params:
            self._begin_anew()
            raise ByreError(
                "conflict", f"{session['name']} had been started before your last changes. Enter starts this one too"
            )

    def _begin_anew(self) -> None:
        self._key, self._sent = new_key(), None
        self._keep()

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
