"""What the keys do to tasks. Results and refusals are shown in the dialog that asked, which covers the notices."""

from collections.abc import Awaitable, Callable
from functools import partial
from typing import Any

from rich.text import Text

from byre.client import channel
from byre.client.async_channel import ask
from byre.dashboard.board import Session, Task, root_of
from byre.dashboard.dialogs.add_task import AddTask
from byre.dashboard.dialogs.attempts import Attempts
from byre.dashboard.dialogs.tasks import TaskList
from byre.dashboard.facts import sentence
from byre.dashboard.lines import label
from byre.dashboard.task_facts import called
from byre.dashboard.work_actions import WorkActions, summary_of
from byre.local import wording
from byre.model.errors import ByreError

View = TaskList | Attempts


class TaskActions(WorkActions):
    async def tasks(self) -> None:
        if not self.board.loaded:
            raise ByreError("unavailable", "the daemon has not answered yet")
        view = TaskList(self.board, self.palette, self.updated)
        view.acts = {
            "enter": partial(self._compare, view),
            "c": partial(self._add_task, view),
            "x": partial(self._cancel_task, view),
            "r": partial(self._retry_task, view),
        }
        await self.app.push_screen(view)

    def _task_in(self, view: View) -> Task:
        if (task := view.selected) is None:
            raise ByreError("invalid", "there is no task yet; c adds one")
        return task

    async def _ask_tasks(self, verb: str, trust: tuple[str | None, str | None] | None = None, **params: Any) -> Any:
        """`trust` is the folder and the host of a repository whose commands it may have to run."""
        call: Callable[[], Awaitable[Any]] = partial(ask, f"tasks.{verb}", **params, origin=channel.origin())
        try:
            return await call()
        except ByreError as error:
            if error.code != "forbidden" or trust is None:
                raise
        await self._offer_trust(*trust)
        return await call()

    async def _add_task(self, view: TaskList) -> None:
        async def add(params: dict[str, Any]) -> Task:
            host = None if params["host"] == "any" else params["host"]
            task: Task = await self._ask_tasks("add", (params["cwd"], host), **params)
            self.board.tasks.setdefault(task["id"], task)  # Its event may still be on its way.
            view.select(task["id"])
            when = f" It starts at {wording.clock(task['at'])}." if task["at"] else ""
            view.tell(f"Added {called(task)}.{when}", *_notes(task))
            return task

        await self.app.push_screen(AddTask(self.board, add))

    async def _cancel_task(self, view: View) -> None:
        if (task := self._task_in(view))["state"] in ("merged", "cancelled"):
            raise ByreError("conflict", f"the task {called(task)} is {task['state']} already")

        async def cancel() -> None:
            view.tell(f"Cancelled {called(task)}.", *_notes(await self._ask_tasks("cancel", task=task["id"])))

        result = "It adds no more tasks." if task["every"] else "Its agents are stopped, and their work is kept."
        lines = [label(task["title"], "dim"), Text(result)]
        await self._confirm(f"Cancel the task {called(task)}?", lines, {"y": ("yes, cancel it", cancel)})

    async def _retry_task(self, view: View) -> None:
        task = self._task_in(view)

        async def retry() -> None:
            view.tell(f"Queued {called(task)} again.", *_notes(await self._ask_tasks("retry", task=task["id"])))

        view.quietly(retry)

    async def _compare(self, tasks: TaskList) -> None:
        view = Attempts(self._task_in(tasks), self.board, self.palette, self.updated)
        view.acts = {
            "enter": partial(self._open_attempt, view),
            "d": partial(self._show_attempt, view),
            "m": partial(self._pick, view, pull_request=False),
            "p": partial(self._pick, view, pull_request=True),
            "x": partial(self._cancel_task, view),
            "r": partial(self._retry_task, view),
        }
        await self.app.push_screen(view)

    def _session_in(self, view: Attempts) -> Session:
        if (session := self.board.sessions.get(view.chosen["session"] or "")) is None:
            raise ByreError(
                "invalid", f"this attempt {'is forgotten' if view.chosen['session'] else 'has not started'}"
            )
        if session["closed"] and not session["unmerged"]:
            raise ByreError("conflict", f"the session {session['name']} is closed; history can resume it")
        return session

    async def _open_attempt(self, view: Attempts) -> None:
        self.show(session := self._session_in(view))
        self.notice.tell(f"This is {session['name']}. Enter attaches, and w returns to the tasks.")
        while len(self.app.screen_stack) > 1:
            self.app.pop_screen()

    async def _show_attempt(self, view: Attempts) -> None:
        session = self._session_in(view)

        async def show() -> None:
            if not (await self._diff(session))["files"]:
                view.tell(f"{session['name']} has changed nothing.")
            elif view.is_current:
                self.lend("diff", session["id"], paged=True)

        view.quietly(show)

    async def _pick(self, view: Attempts, *, pull_request: bool) -> None:
        task, attempt, session = view.selected, view.chosen, self._session_in(view)
        if attempt["state"] not in ("ready", "failed"):
            raise ByreError("conflict", f"this attempt is {attempt['state']}, so it cannot be picked")

        async def pick(reviewed: str) -> None:
            params = {"session": session["id"], "pull_request": pull_request, "reviewed": reviewed}
            picked = await self._ask_tasks("pick", (root_of(session), session["host"]), task=task["id"], **params)
            view.tell(*_notes(picked))

        async def offer() -> None:
            diff = await self._work_of(session)
            lines = [Text("▲ This attempt has failed.", f"bold {self.palette.amber}")] * (attempt["state"] == "failed")
            if others := len(task["attempts"]) - 1:
                discarded = wording.counted(others, "other attempt")
                lines.append(Text(f"This discards {discarded}. For 14 days, history brings one back."))
            heading = f"Push {diff['branch']} for a pull request" if pull_request else f"Merge {session['name']}"
            choice = "push it" if pull_request else "merge", partial(pick, diff["range"])
            if view.is_current:
                await self._confirm(f"{heading} into {diff['base']}?", [*lines, *summary_of(diff)], {"y": choice})

        view.quietly(offer)


def _notes(task: Task) -> list[str]:
    """A note that ends in an address gets no full stop, which a terminal would take for part of it."""
    return [sentence(note) + "." * ("://" not in note) for note in task["notes"]]
