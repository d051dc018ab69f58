"""One task, with its attempts side by side."""

from contextlib import suppress
from functools import partial
from itertools import zip_longest
from typing import Any

from rich.text import Text
from textual import events
from textual.signal import Signal

from byre.client import channel
from byre.client.async_channel import ask
from byre.dashboard import task_facts
from byre.dashboard.background import background
from byre.dashboard.board import Board, Task
from byre.dashboard.dialogs.tasks import TaskDialog, task_offers
from byre.dashboard.facts import age
from byre.dashboard.lines import clickable, dotted, hint, label, legend, prose, spread, wrapped
from byre.dashboard.palette import Palette
from byre.dashboard.task_facts import Attempt
from byre.local import wording
from byre.model.errors import ByreError

_CAPTION, _NARROWEST, _GAP = 9, 21, 2
_MOST_FILES = 30
_REPLY_LINES = 7
_PROMPT_LINES = 3  # The rest of a longer one comes below the attempts.
_CHECKS = {None: Text(), "passed": Text("✓ passed", "green"), "failed": Text("✗ failed", "bold red")}


class Attempts(TaskDialog):
    def __init__(self, task: Task, board: Board, palette: Palette, updated: Signal[None]) -> None:
        super().__init__(f"Task {task_facts.called(task)}", board, palette, updated)
        self._last = task
        self._chosen: Attempt = task["attempts"][0]
        self._details: dict[str, Any] = {}
        self._files: dict[str, list[dict[str, Any]]] = {}  # By session.
        self._read_for: object = None

    @property
    def selected(self) -> Task:
        self._last = self.board.tasks.get(self._last["id"], self._last)
        return self._last

    @property
    def _index(self) -> int:
        """The choice stays with its attempt when they are ranked anew."""
        attempts = self.selected["attempts"]
        same = [index for index, each in enumerate(attempts) if each is self._chosen]
        for keys in (("agent", "session"), ("agent",)):
            same += [index for index, each in enumerate(attempts) if all(each[k] == self._chosen[k] for k in keys)]
        return same[0] if same else 0

    @property
    def chosen(self) -> Attempt:
        attempt: Attempt = self.selected["attempts"][self._index]
        return attempt

    def update(self) -> None:
        task, attempt = self.selected, self.chosen
        self._text.show(self._draw)
        offers = [legend("←→", label(attempt["agent"]).plain)] * (len(task["attempts"]) > 1)
        offers += [hint("enter", "open"), hint("d", "diff")] * bool(self._has_work(attempt))
        if attempt["session"] and attempt["state"] in ("ready", "failed") and task["state"] != "merged":
            offers += [hint("m", "merge"), hint("p", "PR")]
        self.offer(*offers, *task_offers(task), hint("escape", "back"))
        work = [(each["session"], each["state"], each["changes"]) for each in task["attempts"]]
        if self._read_for != (work, self.board.is_stale(task)):
            self._read_for = work, self.board.is_stale(task)
            background(self, partial(self._read, task), replacing="read")

    def _has_work(self, attempt: Attempt) -> bool:
        session = self.board.sessions.get(attempt["session"] or "")
        return bool(session and (session["unmerged"] or not session["closed"]))

    async def _read(self, task: Task) -> None:
        """What cannot be read is left out here. The keys that need it say why."""
        with suppress(ByreError, OSError):
            self._details = self._details or await ask("tasks.show", task=task["id"])
            self._text.show(self._draw)
        for attempt in filter(self._has_work, task["attempts"]):
            with suppress(ByreError, OSError):
                diff = await ask("sessions.diff", session=attempt["session"], format="none", origin=channel.origin())
                self._files[attempt["session"]] = diff["files"]
                self._text.show(self._draw)

    def _choose(self, index: int) -> None:
        attempts = self.selected["attempts"]
        self._chosen = attempts[min(max(index, 0), len(attempts) - 1)]
        self.update()

    def move(self, key: str) -> None:
        if step := {"left": -1, "h": -1, "right": 1, "l": 1}.get(key):
            self._choose(self._index + step)
        elif key in ("pageup", "pagedown", "space"):
            self._text.page(-1 if key == "pageup" else 1)
        else:
            self._text.slide({"down": 1, "j": 1, "up": -1, "k": -1}.get(key, 0))

    def on_click(self, event: events.Click) -> None:
        if (index := event.style.meta.get("attempt")) is not None:
            self._choose(index)

    def _draw(self, width: int) -> list[Text]:
        task, details = self.selected, self._details
        state = task_facts.state(task["state"], self.palette) + Text(f" for {age(task['since'])}", "not bold dim")
        facts = [
            "as last known" * self.board.is_stale(task),
            task["cwd"] if task["host"] else wording.place(task["cwd"]),
            task["after"] and f"after {task['after']}",
            task["every"] and f"every {task['every']}",
            details.get("check") and f"check: {details['check']}",
        ]
        prompt = wrapped([prose((details.get("prompt") or task["title"]).strip()[:20_000])], width)
        heading = wrapped([dotted([state, *(label(fact, "dim") for fact in facts)])], width)[:2]
        lines = [*heading, *prompt[:_PROMPT_LINES], Text(), *self._table(width)]
        return lines + [Text(), Text("The whole prompt", "dim"), *prompt] * (len(prompt) > _PROMPT_LINES)

    def _table(self, width: int) -> list[Text]:
        attempts, chosen = self.selected["attempts"], self._index
        abreast = min(len(attempts), max(1, (width - _CAPTION) // _NARROWEST))
        first, room = max(0, chosen - abreast + 1), (width - _CAPTION) // abreast - _GAP
        columns = {
            index: self._cells(attempts[index], index == chosen, room) for index in range(first, first + abreast)
        }
        lines = []
        for caption in columns[chosen]:
            cells = [wrapped(filter(None, column[caption]), room) for column in columns.values()]
            for number, row in enumerate(zip_longest(*cells, fillvalue=Text())):
                line = Text.assemble((f"{caption * (not number):{_CAPTION}}", "dim"))
                for index, cell in zip(columns, row, strict=True):
                    padded = spread(Text.assemble(" ", cell), Text(), room + _GAP)
                    padded.style = self.palette.selected if index == chosen and len(attempts) > 1 else ""
                    line += clickable(padded, attempt=index)
                lines.append(line)
        if abreast < len(attempts):
            lines.insert(0, Text(f"Attempts {first + 1} to {first + abreast} of {len(attempts)}", "dim"))
        return lines

    def _cells(self, attempt: Attempt, is_chosen: bool, room: int) -> dict[str, list[Text]]:
        files = self._files.get(attempt["session"] or "", [])
        reply = wrapped([label(attempt["reply"])], room)
        if len(reply) > _REPLY_LINES:
            reply = [*reply[: _REPLY_LINES - 1], spread(reply[_REPLY_LINES - 1], Text("…"), room)]
        return {
            "agent": [label("❯ " * is_chosen + attempt["agent"], "bold")],
            "state": [task_facts.state(attempt["state"], self.palette)],
            "check": [_CHECKS[attempt["check"]]],
            "changes": [task_facts.size(attempt)],
            "time": [Text(task_facts.time_taken(attempt))],
            "cost": [Text("" if attempt["cost_usd"] is None else f"${attempt['cost_usd']:.2f}")],
            "reason": [label(attempt["reason"])],
            "reply": reply,
            "files": [
                *(_file(file, room) for file in files[:_MOST_FILES]),
                Text(f"and {len(files) - _MOST_FILES} more" * (len(files) > _MOST_FILES), "dim"),
            ],
        }


def _file(file: dict[str, Any], room: int) -> Text:
    """The end of a path says more than its start."""
    counts = wording.changes(file | {"files": file["added"] + file["removed"]})
    path, left = label(file["path"]).plain, max(2, room - counts.cell_len - 1)
    return Text.assemble(path if len(path) <= left else "…" + path[1 - left :], " ", counts)
