"""The operations on tasks that span machines. A task lives where it runs, so it needs no link once added."""

import asyncio
import secrets
import time
from collections import defaultdict
from datetime import UTC, datetime
from typing import Any

import msgspec
from msgspec import Struct, structs

from byre.api import tasks as t
from byre.daemon.dispatch import Caller
from byre.daemon.hosts.remote import Remote
from byre.daemon.hosts.router import Router
from byre.git.repository import first_commit
from byre.model.errors import ByreError
from byre.model.task import Task
from byre.system.paths import Home
from byre.system.tasks import TaskGroup
from byre.tasks.board import listed
from byre.tasks.scheduler import Scheduler
from byre.workspaces.git_access import git_for, in_own_thread

Share = tuple[str | None, str, list[int]]  # A host, its checkout, and the tasks that it gets.
_CHOICES, _MOST_CHOICES = "task hosts", 100


class TaskRouter(Struct):
    home: Home
    router: Router
    scheduler: Scheduler
    _choices: dict[str, list[Share]] | None = None  # By the keys of the latest calls.

    async def tasks_list(self, params: t.ListTasks, caller: Caller) -> list[Task]:
        own: Any = await self.router.own["tasks.list"](params, caller)
        self.router.warn(caller)
        mirrored = [task for remote in self.router.roster for task in remote.mirror.tasks.values()]
        return [*own, *listed(mirrored, params.all, time.time())]

    async def tasks_wait(self, params: t.WaitTasks, caller: Caller) -> list[Task]:
        group, by_host = TaskGroup(), self.router.by_host(params.tasks) or {None: []}
        calls = (
            self.router.on(remote, structs.replace(params, tasks=there), "tasks.wait", caller)
            for remote, there in by_host.items()
        )
        try:
            return [task for tasks in await asyncio.gather(*map(group.spawn, calls)) for task in tasks]
        finally:
            group.cancel()

    async def tasks_add(self, params: t.AddTask, caller: Caller) -> Any:
        ((remote, there, _),) = await self._placed(params, 1, caller)
        return await self.router.on(remote, there, "tasks.add", caller)

    async def tasks_add_list(self, params: t.AddTasks, caller: Caller) -> list[Task]:
        added, key = [], params.key or secrets.token_hex(16)
        for remote, there, numbers in await self._placed(params, len(params.prompts), caller):
            part = structs.replace(there, prompts=[params.prompts[number] for number in numbers], key=key)
            added += await self.router.on(remote, part, "tasks.add_list", caller)
        return added

    async def _placed(
        self, options: t.TaskOptions, count: int, caller: Caller
    ) -> list[tuple[Remote | None, Any, list[int]]]:
        """For each machine that gets some of the tasks: the options as it knows them, and which it gets."""
        roster, is_any = self.router.roster, options.host == t.ANY_HOST
        wanted = None if options.host is None or is_any else roster.named(options.host)
        candidates: list[Remote | None] = [*(each for each in roster if each.is_up), None] if is_any else [wanted]
        here = options.like or (options.cwd if options.host is None or is_any else None)
        if options.after is not None:
            remote, after = roster.split(options.after)
            if remote and wanted not in (None, remote):
                raise ByreError("invalid", f"{options.after!r} is on {remote.name}, and not on {options.host}")
            candidates, options = [remote or wanted], structs.replace(options, after=after)
        if candidates == [None]:
            return [(None, structs.replace(options, cwd=here), list(range(count)))]
        rooms = (
            await self._rooms(candidates, here, options, caller)
            if here and not (wanted and options.cwd)
            else {candidates[0]: t.Room(options.cwd or "~", 0)}
        )
        free, shares = {remote: room.free for remote, room in rooms.items()}, defaultdict(list)
        for number in range(count):  # A host that has room comes before this machine.
            best = max(free, key=lambda remote: (remote is not None and free[remote] > 0, free[remote]))
            free[best] -= 1
            shares[best].append(number)
        chosen = [(remote.name if remote else None, rooms[remote].path, numbers) for remote, numbers in shares.items()]
        options = structs.replace(self._in_any_zone(options), like=None)
        return [
            (None if host is None else roster.named(host), structs.replace(options, cwd=path), numbers)
            for host, path, numbers in (await self._as_first_chosen(options.key, chosen) if is_any else chosen)
        ]

    async def _as_first_chosen(self, key: str | None, chosen: list[Share]) -> list[Share]:
        """A key makes a call safe to repeat only on the same machine, so the first choice stands."""
        if key is None:
            return chosen
        journal = self.scheduler.journal
        if self._choices is None:
            self._choices = msgspec.convert(journal.meta.get(_CHOICES, {}), dict[str, list[Share]])
        chosen = self._choices.setdefault(key, chosen)
        self._choices = dict(list(self._choices.items())[-_MOST_CHOICES:])
        journal.put("meta", _CHOICES, self._choices)
        await journal.committed()
        return chosen

    async def _rooms(
        self, candidates: list[Remote | None], here: str, options: t.TaskOptions, caller: Caller
    ) -> dict[Remote | None, t.Room]:
        git = await git_for(self.home, here, options.origin)
        question = t.AskRoom(first_commit=await in_own_thread(first_commit, git), agents=options.agents)

        async def ask(remote: Remote | None) -> t.Room | None:
            try:
                return (
                    await self.router.on(remote, question, "tasks.room", caller)
                    if remote
                    else t.Room(here, self.scheduler.room)
                )
            except ByreError:
                if len(candidates) == 1:
                    raise
                return None

        answers = zip(candidates, await asyncio.gather(*map(ask, candidates)), strict=True)
        return {remote: room for remote, room in answers if room}

    def _in_any_zone(self, options: t.TaskOptions) -> t.TaskOptions:
        if options.at is None:
            return options
        from byre.tasks import times

        zone = (options.origin.env or {}).get("TZ") if options.origin else None
        return structs.replace(
            options, at=datetime.fromtimestamp(times.moment(options.at, time.time(), zone), UTC).isoformat()
        )
