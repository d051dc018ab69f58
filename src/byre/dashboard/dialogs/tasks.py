"""The list of tasks by state, and what it shares with the comparison of one task's attempts."""

from collections.abc import Awaitable, Callable, Mapping
from functools import partial
from itertools import groupby

from rich.text import Text
from textual import events
from textual.signal import Signal

from byre.dashboard import task_facts
from byre.dashboard.board import Board, Task
from byre.dashboard.dialogs.dialog import Dialog
from byre.dashboard.facts import age, sentence
from byre.dashboard.lines import Line, Lines, clickable, dotted, hint, label, prose, spread, wrapped
from byre.dashboard.palette import Palette
from byre.dashboard.repeats import REPEATED, TOO_SOON
from byre.dashboard.task_facts import called
from byre.local import wording
from byre.model.errors import ByreError, cause_of

_LONGEST_NAME = 24
_GUARDED = ("x", "r", "m", "p")
_STEPS = {"down": 1, "j": 1, "up": -1, "k": -1, "pagedown": 10, "pageup": -10}


class TaskDialog(Dialog):
    """It follows the board, and stays open while its keys act."""

    DEFAULT_CLASSES = "covering"

    def __init__(self, heading: str, board: Board, palette: Palette, updated: Signal[None]) -> None:
        super().__init__(heading)
        self.board = board
        self.palette = palette
        self.acts: Mapping[str, Callable[[], Awaitable[object]]] = {}  # By key.
        self._updated = updated
        self._text = Lines(id="text")
        self.parts = [self._text]

    def on_mount(self) -> None:
        self._updated.subscribe(self, lambda _: self.update())
        self.update()

    def update(self) -> None:
        raise NotImplementedError

    def move(self, key: str) -> None:
        raise NotImplementedError

    def tell(self, *news: str) -> None:
        self._status.say(prose(" ".join(news)))

    async def take_key(self, event: events.Key) -> None:
        """Before the next key is read, so that what is typed right after `c` is a prompt, not commands."""
        self._status.say()
        try:
            if event.key in ("escape", "ctrl+c", "q"):
                self.cancel()
            elif event.key not in self.acts:
                self.move(event.key)
            elif event in REPEATED and event.key in _GUARDED:
                self.complain(TOO_SOON)
            else:
                await self.acts[event.key]()
        except ByreError as error:
            self.complain(cause_of(error))


def task_offers(task: Task | None) -> list[Text]:
    state = task["state"] if task else "merged"
    can_cancel, can_retry = state not in ("merged", "cancelled"), state in ("failed", "cancelled")
    return [hint("x", "cancel")] * can_cancel + [hint("r", "retry")] * can_retry


class TaskList(TaskDialog):
    def __init__(self, board: Board, palette: Palette, updated: Signal[None]) -> None:
        super().__init__("Tasks", board, palette, updated)
        self._listed: list[Task] = []
        self._revealed: object = None

    @property
    def selected(self) -> Task | None:
        return self.board.tasks.get(self.board.chosen_task or "")

    def select(self, task: str) -> None:
        self.board.chosen_task = task
        self.update()

    def update(self) -> None:
        order = list(task_facts.STATES)
        self._listed = sorted(self.board.tasks.values(), key=lambda task: (order.index(task["state"]), task["created"]))
        if self.selected is None and self._listed:
            self.board.chosen_task = self._listed[0]["id"]
        self._text.show(self._rows)
        compare = [hint("enter", "compare and pick")] * bool(self._listed)
        self.offer(*compare, hint("c", "add"), *task_offers(self.selected), hint("escape", "close"))
        self._reveal_selected()

    def on_resize(self) -> None:
        self.call_after_refresh(self._reveal_selected)

    def _reveal_selected(self) -> None:
        if (task := self.selected) in self._listed:
            index = self._listed.index(task)
            row = index + 2 * len({each["state"] for each in self._listed[: index + 1]}) - 1
            if self._text.size.height and self._revealed != (row, self._text.size):
                self._revealed = row, self._text.size
                self._text.reveal(row - 1, row)

    def move(self, key: str) -> None:
        if task := self.selected:
            self.update()
            last = len(self._listed) - 1
            step = (_STEPS | {"g": -last, "home": -last, "G": last, "end": last}).get(key, 0)
            self.select(self._listed[min(max(self._listed.index(task) + step, 0), last)]["id"])

    def on_click(self, event: events.Click) -> None:
        if task := event.style.meta.get("task"):
            again = event.chain == 2 and task == self.board.chosen_task
            self.select(task)
            if again:
                self.app.post_message(events.Key("enter", None))

    def _rows(self, width: int) -> list[Line]:
        rows: list[Line] = [label(f"✗ {sentence(self.board.away)}", "red")] if self.board.away else []
        if not self._listed:
            what = "A task is a prompt that is done while you are away, in a worktree of its own, and checked."
            return rows or [*wrapped([Text("No tasks yet", "bold"), Text(what, "dim")], width)]
        names = min(max(Text(called(task)).cell_len for task in self._listed), _LONGEST_NAME)
        for state, group in groupby(self._listed, lambda task: task["state"]):
            tasks = list(group)
            rows += [Text()] * bool(rows) + [task_facts.state(state, self.palette, f"{len(tasks)} ")]
            rows += [partial(self._row, task, names, width) for task in tasks]
        return rows

    def _row(self, task: Task, names: int, width: int) -> Text:
        chosen, attempts = task["id"] == self.board.chosen_task, task["attempts"]
        name = spread(label(called(task), "bold" * chosen), Text(), names)
        stale = Text("? as last known" * self.board.is_stale(task), "dim")
        agents = label(",".join(attempt["agent"] for attempt in attempts), "dim")
        about = dotted([stale, agents, label(task_facts.about(task)), label(task["title"], "dim")])
        left = Text.assemble(("❯ " if chosen else "  ", "bold"), name, (f" {age(task['since']):>4}  ", "dim"), about)
        line = spread(left, wording.changes(attempts[0]["changes"]), width)
        line.style = self.palette.selected if chosen else ""
        return clickable(line, task=task["id"])
