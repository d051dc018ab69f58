"""Adding a task. What is typed stays on the board as a draft until the daemon has it."""

from collections.abc import Awaitable, Callable
from typing import Any

from textual.suggester import SuggestFromList
from textual.widget import Widget

from byre.client.channel import new_key
from byre.dashboard.board import Board, Task
from byre.dashboard.dialogs.dialog import MessageField, field
from byre.dashboard.dialogs.form import HERE, Choice, Form, Ticks, folder_field, folder_on
from byre.dashboard.lines import hint, legend
from byre.dashboard.task_facts import called
from byre.dashboard.welcome import installed
from byre.model.errors import ByreError

_ANY = "any with room"
_PLACEHOLDERS = {
    "name": "optional",
    "check": "optional: a command, in place of the repository's",
    "after": "optional: a task whose result it starts from",
    "at": "optional: 02:00, tomorrow 9am, in 2h",
    "every": "optional: 6h, daily, 0 2 * * 1-5",
}


class AddTask(Form):
    def __init__(self, board: Board, add: Callable[[dict[str, Any]], Awaitable[Task]]) -> None:
        offers = hint("enter", "add"), hint("tab", "next field"), legend("space", "tick"), hint("ctrl+j", "new line")
        super().__init__("New task", *offers)
        self._board = board
        self._add = add
        draft, selected, found = board.task_draft, board.selected, installed(board)
        self._key = draft.get("key") or new_key()
        agents = [agent["name"] for agent in board.agents if not agent["plain"]]
        agents.sort(key=lambda name: name not in found)
        usual = [selected["agent"]] if selected and selected["agent"] in agents else agents[:1]
        self._prompt = MessageField(draft.get("prompt", ""))
        self._agents = Ticks(agents, draft.get("agents", usual))
        self._host = Choice([HERE, *board.hosts, _ANY], draft.get("host", selected and selected["host"]))
        self._folder = folder_field(board)
        self._folder.value = draft.get("folder", self._folder.value)
        self._lines = {name: field(draft.get(name, ""), empty) for name, empty in _PLACEHOLDERS.items()}
        self._lines["after"].suggester = SuggestFromList(self._earlier())
        self._sandbox = Choice(["if possible", "yes", "no"], draft.get("sandbox"))
        rows: dict[str, Widget] = {
            "Prompt": self._prompt,
            "Agents": self._agents,
            **({"Host": self._host} if board.hosts else {}),
            "Folder": self._folder,
            **{name.title(): line for name, line in self._lines.items()},
            "Sandbox": self._sandbox,
        }
        self.lay_out(rows)

    def _earlier(self) -> list[str]:
        tasks = reversed(self._board.tasks.values())
        return [called(task) for task in tasks if not task["every"] and task["state"] != "cancelled"]

    def _keep(self) -> dict[str, Any]:
        self._board.task_draft = {
            "key": self._key,
            "prompt": self._prompt.text,
            "agents": self._agents.values,
            "host": self._host.value,
            "folder": self._folder.value,
            "sandbox": self._sandbox.value,
            **{name: line.value for name, line in self._lines.items()},
        }
        return self._board.task_draft

    def cancel(self) -> None:
        if not self._busy:  # Otherwise it is kept already, and dropped once it has been added.
            self._keep()
        self.dismiss()

    def submit(self) -> None:
        self.attempt(self._send, "Adding…")

    async def _send(self) -> None:
        draft, params = self._keep(), self._params()
        task = await self._add(params)
        self._key = new_key()
        if _is_as_asked(task, params):
            if self._board.task_draft.get("key") == draft["key"]:
                self._board.task_draft = {"agents": draft["agents"]}
            return
        self._keep()
        raise ByreError(
            "conflict", f"the task {called(task)} had been added before your last changes. Enter adds this one too"
        )

    def _params(self) -> dict[str, Any]:
        if not self._prompt.text.strip():
            raise ByreError("invalid", "write a prompt first")
        if not self._agents.values:
            raise ByreError("invalid", "tick at least one agent, with space")
        host = {HERE: None, _ANY: "any"}.get(self._host.value, self._host.value)
        return {
            "prompt": self._prompt.text,
            "agents": self._agents.values,
            "host": host,
            "cwd": folder_on(None if host == "any" else host, self._folder.value),
            **{name: line.value.strip() or None for name, line in self._lines.items()},
            "sandbox": self._sandbox.value == "yes" if self._sandbox.index else None,
            "key": self._key,
        }


def _is_as_asked(task: Task, params: dict[str, Any]) -> bool:
    """After a lost answer the same key gives the task as it was first sent, whatever has been edited since."""
    return (
        all(task[name] == params[name] for name in ("prompt", "check"))
        and all(bool(task[name]) == bool(params[name]) for name in ("after", "every"))
        and bool(task["at"]) == bool(params["at"] or params["every"])
        and sorted(attempt["agent"] for attempt in task["attempts"]) == sorted(params["agents"])
    )
