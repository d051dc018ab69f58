"""Starting a session as a client asks for one: with its worktree and its first prompt, or on first use."""

import asyncio

from msgspec import structs

from byre.api.parameters import New, Send
from byre.git.choosing import Task
from byre.model.errors import ByreError
from byre.model.names import clean_name
from byre.model.turn import Turn
from byre.sessions.launch import Launcher
from byre.sessions.planning import login_origin
from byre.sessions.registry import Entry, Registry
from byre.sessions.setup import Tell
from byre.sessions.supervisor import Supervisor
from byre.sessions.tasks import spawn
from byre.sessions.turns import Turns, check_message
from byre.sessions.worktrees import Worktrees


class Starting:
    def __init__(
        self, registry: Registry, launcher: Launcher, supervisor: Supervisor, turns: Turns, worktrees: Worktrees
    ) -> None:
        self._registry = registry
        self._launcher = launcher
        self._supervisor = supervisor
        self._turns = turns
        self._worktrees = worktrees
        self._creating: dict[str, asyncio.Task[tuple[Entry, list[str]]]] = {}

    async def new(self, new: New, caller: int, tell: Tell) -> tuple[Entry, list[str]]:
        """The session, and what the user should know about how it was started. `caller` is a pid."""
        if new.prompt is not None:
            check_message(new.prompt)
        entry, notes = await self._create(new, new.prompt or new.task or "", caller, tell)
        # The daemon may have died before the keeper had begun, in which case this call is a retry.
        await self._supervisor.revive(entry, new.origin, only_if=lambda entry: entry.record.never_began)
        if new.prompt is not None and entry.record.state != "error":
            if not (entry.is_running or await self._turns.sent_before(entry, "first prompt")):
                raise ByreError("conflict", f"the prompt was not sent: {entry.name!r} is {entry.record.state}")
            await self._turns.send(entry, new.prompt, "first prompt")
        return entry, notes

    async def send(self, send: Send, caller: int, tell: Tell) -> Turn:
        entry = await self._find_or_create(send, caller, tell) if send.create else self._registry.find(send.session)
        if not entry.is_running:
            earlier = await self._turns.sent_before(entry, send.key)
            if earlier and not (earlier.phase == "queued" and entry.record.recipe.mode == "headless"):
                return earlier
            await self._supervisor.revive_for_turn(entry, send.origin, tell)
        return await self._turns.send(entry, send.text, send.key, deny_requests=send.on_request == "deny")

    async def _find_or_create(self, send: Send, caller: int, tell: Tell) -> Entry:
        assert send.create
        if not (name := clean_name(send.session)):
            raise ByreError("invalid", "a session that is created on first use needs a name")
        if name not in self._creating:
            if entry := self._registry.named(name):
                return entry
            new = structs.replace(send.create, name=name, headless=True, origin=send.create.origin or send.origin)
            self._creating[name] = spawn(self._create(new, "", caller, tell))
            self._creating[name].add_done_callback(lambda _: self._creating.pop(name))
        entry, notes = await self._creating[name]
        for note in notes:
            tell("warning", note)
        return entry

    async def _create(self, new: New, prompt: str, caller: int, tell: Tell) -> tuple[Entry, list[str]]:
        parent = self._registry.containing(caller)
        wants_worktree = new.worktree or new.branch is not None or new.base is not None
        if not wants_worktree or await self._launcher.created_before(new.key):
            entry = await self._launcher.create(new, parent)
            return entry, list(entry.record.run.notes)
        origin = new.origin
        if origin and origin.inherit and parent and parent.env:
            origin = structs.replace(origin, env=parent.env)
        origin = await login_origin(origin)
        new = structs.replace(new, origin=origin)
        folder = await self._launcher.vet(new, parent)
        about = new.agent or (new.args or [""])[0].rpartition("/")[2]
        task = Task(about, clean_name(new.name or ""), prompt, new.branch, new.base, new.key)
        async with self._worktrees.provide(task, folder, origin, tell) as provided:
            entry = await self._launcher.create(structs.replace(new, cwd=provided.cwd), parent)
            return entry, [*provided.notes, *entry.record.run.notes]
