"""The operations on tasks."""

import asyncio

from msgspec import Struct, structs

from byre.api import tasks as t
from byre.api.origin import Origin
from byre.core.callers import login_origin
from byre.core.registry import Registry
from byre.core.signals import Signals
from byre.daemon.dispatch import Caller
from byre.daemon.guard_rail import GuardRail
from byre.model.errors import ByreError
from byre.model.task import UNFINISHED, Task, TaskDetails, TaskRecord
from byre.model.workspace import short_name
from byre.tasks.adding import Adder, agents_for, fresh
from byre.tasks.board import Board, listed
from byre.tasks.results import Results
from byre.tasks.scheduler import Scheduled, Scheduler
from byre.workspaces.clones import find_clone


class TaskHandlers(Struct):
    registry: Registry
    signals: Signals
    guard: GuardRail
    board: Board
    adder: Adder
    scheduler: Scheduler
    results: Results

    def _details(self, task: TaskRecord, notes: list[str]) -> TaskDetails:
        return TaskDetails(
            **structs.asdict(self.board.shown[task.id]),
            prompt=task.prompt,
            check=task.check,
            base=short_name(task.base),
            sandbox=task.sandbox,
            timeout=task.timeout,
            max_cost=task.max_cost,
            notes=tuple(notes),
        )

    async def _add(
        self, options: t.TaskOptions, prompts: list[str], caller: Caller
    ) -> tuple[list[TaskRecord], list[str]]:
        tasks, notes = await self.adder.add(options, prompts, self.registry.containing(caller.pid))
        for task in tasks if caller.agent else ():
            task.parent = caller.agent
            self.board.save(task)
        return tasks, notes

    async def tasks_add(self, params: t.AddTask, caller: Caller) -> TaskDetails:
        tasks, notes = await self._add(params, [params.prompt], caller)
        return self._details(tasks[0], notes)

    async def tasks_add_list(self, params: t.AddTasks, caller: Caller) -> list[Task]:
        tasks, notes = await self._add(params, params.prompts, caller)
        for note in notes:
            caller.notify("warning", note)
        return [self.board.shown[task.id] for task in tasks]

    async def tasks_list(self, params: t.ListTasks, caller: Caller) -> list[Task]:
        self._offer(params.origin, caller)
        return listed(list(self.board.shown.values()), params.all, self.board.clock.wall())

    def _offer(self, origin: Origin | None, caller: Caller) -> None:
        """An agent's variables could lead another's task anywhere."""
        self.scheduler.obey_settings()
        if origin and origin.env and not self.guard.agent_behind(caller):
            self.scheduler.offer(origin.env)

    async def tasks_show(self, params: t.OneTask, caller: Caller) -> TaskDetails:
        self._offer(params.origin, caller)
        await self.results.review.changes.settle()
        return self._details(self.board.find(params.task), [])

    async def tasks_wait(self, params: t.WaitTasks, caller: Caller) -> list[Task]:
        self._offer(params.origin, caller)
        named = list(map(self.board.find, params.tasks))
        tasks = named or [task for task in self.board if not task.every and (task.state in UNFINISHED or not task.told)]

        def is_over() -> bool:
            drained = not named and self.scheduler.is_drained and all(task.state != "blocked" for task in tasks)
            return drained or all(task.state not in UNFINISHED for task in tasks)

        try:
            async with asyncio.timeout(params.timeout):
                await self.signals.until(Scheduled, is_over)
        except TimeoutError:
            late = [self.board.shown[task.id] for task in tasks if task.state in UNFINISHED]
            told = ", ".join(
                f"{task.name} is {task.state}" + f" ({task.reason})" * bool(task.reason) for task in late[:5]
            )
            raise ByreError("timeout", f"timed out: {told}" + f" and {len(late) - 5} more" * (len(late) > 5)) from None
        return [shown for task in tasks if (shown := self.board.shown.get(task.id))]

    async def tasks_cancel(self, params: t.OneTask, caller: Caller) -> TaskDetails:
        if (task := self.board.find(params.task)).state == "merged":
            raise ByreError("conflict", f"{task.name!r} is merged already")
        return self._details(task, await self.scheduler.cancel(task, task.attempts, "", params.origin, discard=False))

    async def tasks_retry(self, params: t.OneTask, caller: Caller) -> TaskDetails:
        self.guard.require_person(caller, "retry a task")
        self._offer(params.origin, caller)
        if (task := self.board.find(params.task)).state not in ("failed", "cancelled"):
            raise ByreError("conflict", f"{task.name!r} is {task.state}; only a failed or cancelled task is retried")
        earlier, task.picked = task.attempts, None
        notes = await self.results.close(earlier, params.origin, discard=False)
        if task.attempts is earlier:
            task.attempts = list(map(fresh, earlier))
            for source, attempt in zip(earlier, task.attempts, strict=True):
                self.scheduler.environments.pass_on(source, attempt)
            self.board.save(task, durable=True)
        return self._details(task, notes)

    async def tasks_pick(self, params: t.Pick, caller: Caller) -> TaskDetails:
        self.guard.require_person(caller, "pick an attempt")
        notes = await self.results.pick(task := self.board.find(params.task), params, caller.notify)
        return self._details(task, notes + await self.scheduler.drop_others(task, params.origin))

    async def tasks_room(self, params: t.AskRoom, caller: Caller) -> t.Room:
        origin = await login_origin()
        await asyncio.to_thread(agents_for, self.adder.configuration, params.agents, "/", origin.env or {})
        path = await find_clone(self.adder.home, self.adder.commands.workspaces, params.first_commit, origin)
        return t.Room(path, self.scheduler.room)
