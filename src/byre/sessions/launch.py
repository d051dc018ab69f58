"""Starting runs: a session's first, and its later ones. No conversation ever gets a second writer."""

import asyncio
import os
from collections.abc import Awaitable, Callable

import msgspec

from byre.agents import secrets
from byre.api.origin import Origin
from byre.api.parameters import New
from byre.model.errors import ByreError
from byre.model.names import clean_name
from byre.model.records import SessionRecord
from byre.model.words import Mode
from byre.sessions import spawn
from byre.sessions.headless_run import HeadlessRun
from byre.sessions.observed_run import ObservedRun
from byre.sessions.planning import Plan, Planner
from byre.sessions.registry import Entry
from byre.sessions.run import Run, Surroundings
from byre.sessions.terminal_run import TerminalRun
from byre.sessions.workspaces import Workspaces
from byre.system import processes
from byre.system.clock import clock
from byre.system.repository import branch_of

DEEPEST_NESTING = 4
_RUNS: dict[Mode, type[Run]] = {"terminal": TerminalRun, "headless": HeadlessRun, "observed": ObservedRun}


def open_run(entry: Entry, around: Surroundings) -> Run:
    entry.run = _RUNS[entry.record.recipe.mode](entry, around)
    return entry.run


class Launcher:
    def __init__(self, around: Surroundings, planner: Planner, workspaces: Workspaces) -> None:
        self._around = around
        self._registry = around.registry
        self._planner = planner
        self._workspaces = workspaces

    async def vet(self, new: New, parent: Entry | None) -> str:
        """Refuse whatever `create` would, with nothing started. Returns the folder."""
        self._check_room(clean_name(new.name or ""), parent)
        self._planner.discard(plan := await self._planner.first(new, parent))
        return plan.recipe.cwd

    async def create(self, new: New, parent: Entry | None) -> Entry:
        return await self._create(lambda: self._planner.first(new, parent), new.name, new.key, parent)

    async def fork(self, source: Entry, name: str | None, key: str | None, origin: Origin | None) -> Entry:
        record = source.record
        return await self._create(
            lambda: self._planner.again(source, origin, fork=True),
            name,
            key,
            source,
            forked_from=record.conversation if record.first_prompt else record.forked_from or record.conversation,
        )

    async def _create(
        self,
        make_plan: Callable[[], Awaitable[Plan]],
        name: str | None,
        key: str | None,
        parent: Entry | None,
        forked_from: str | None = None,
    ) -> Entry:
        if twin := await self.created_before(key):
            return twin
        name = clean_name(name or "")
        self._check_room(name, None if forked_from else parent)
        plan = await make_plan()
        spot = await self._workspaces.locate(plan.recipe.cwd)
        try:
            if twin := await self.created_before(key):
                self._planner.discard(plan)
                return twin
            self._check_room(name, None)
            self.require_sole_writer(plan, None)
        except ByreError:
            self._planner.discard(plan)
            raise
        record = self._registry.new_record(plan.recipe, plan.run)
        record.name, record.key, record.conversation, record.forked_from = name, key, plan.conversation, forked_from
        record.spoken = plan.kind == "resumed" and not forked_from
        record.parent = None if parent is None else parent.record.parent if forked_from else parent.id
        entry = self._registry.add(record, self._workspaces.around(spot))
        async with entry.lock:
            await self._start(entry, plan)
        return entry

    async def start_again(self, entry: Entry, plan: Plan) -> None:
        """The caller holds the entry's lock, and its last run has stopped."""
        record = entry.record
        left = await entry.run.family() if entry.run else []
        record.orphans = [*filter(processes.is_alive, record.orphans), *left]
        try:
            self.require_room()
            self.require_sole_writer(plan, entry)
        except ByreError:
            self._planner.discard(plan)
            raise
        if entry.run:
            entry.run.release()
        if record.state == "ended" and self._registry.named(entry.name):
            record.name = ""
        if plan.recipe.agent != record.recipe.agent:
            record.name = entry.name  # The default name would follow the agent.
        if plan.conversation is None:
            if record.moved and plan.kind == "resumed":  # It goes on in a copy.
                record.forked_from = record.conversation or record.forked_from
            record.forget_conversation()
        elif plan.transcript:
            record.transcript = str(plan.transcript)
        record.moved = False
        plan.run.evidence.rhythm.started = plan.run.bookmark.since = clock.now()
        plan.run.jobs = [] if record.run.intent == "close" else record.run.jobs
        record.recipe, record.run, record.guest_recipe = plan.recipe, plan.run, None
        record.attention.owed, record.usage = False, record.usage.counts()
        await self._start(entry, plan)

    async def created_before(self, key: str | None) -> Entry | None:
        twin = next((entry for entry in self._registry if entry.record.key == key), None) if key else None
        if twin:
            async with twin.lock:
                pass
        return twin

    def _check_room(self, name: str, parent: Entry | None) -> None:
        self.require_room()
        if name:
            self._registry.require_free(name)
        if sum(entry.holds_agent for entry in self._registry.lineage(parent)) >= DEEPEST_NESTING:
            raise ByreError(
                "forbidden", f"agents may be nested only {DEEPEST_NESTING} deep; start this one from outside"
            )

    def require_room(self) -> None:
        most = self._around.configuration.settings.max_sessions
        if sum(entry.is_running and not entry.is_observed for entry in self._registry) >= most:
            raise ByreError(
                "conflict", f"{most} sessions are running; close some, or raise max_sessions in config.toml"
            )

    def require_sole_writer(self, plan: Plan, owner: Entry | None) -> None:
        if other := self._registry.writer_of(plan.conversation, plan.recipe.store, besides=owner):
            way = "it runs outside byre: focus or adopt that" if other.is_observed else "attach to that"
            raise ByreError("conflict", f"that conversation is open in session {other.name!r}; {way}")
        if plan.contested:
            raise ByreError("conflict", f"conversation {plan.conversation} is open outside byre; quit that agent first")

    async def _start(self, entry: Entry, plan: Plan) -> None:
        record: SessionRecord = entry.record
        recipe, folder = plan.recipe, self._around.home.run(plan.run.id)
        run = open_run(entry, self._around)
        entry.env, record.used_at = plan.env, clock.now()
        self._registry.changed(entry, durable=True)
        own = {"BYRE_SESSION": entry.id, "PWD": recipe.cwd, "TERM": "xterm-256color"}
        if "BYRE_HOME" in os.environ:
            own["BYRE_HOME"] = self._around.home.state
        if recipe.mode == "terminal":
            own |= {"TERM_PROGRAM": "byre", "OSC7577_TOKEN": plan.run.token}
        hidden = secrets.among(plan.env)
        spec = {
            "argv": plan.command.argv,
            "cwd": recipe.cwd,
            "env": {name: value for name, value in plan.env.items() if name not in hidden},
            "secrets": hidden,  # Held for the next run, and not shown to the program.
            "added": plan.command.env | own,
            "size": recipe.size if recipe.mode == "terminal" else None,
            "umask": recipe.umask,
            "open_files": spawn.OPEN_FILES,
            "record": msgspec.json.encode(record).decode(),  # To find the session again without the database.
        }
        try:
            with spawn.listen(folder) as listener:
                # The record first: a keeper that no record names would run unseen.
                await self._around.journal.committed()
                await asyncio.to_thread(spawn.start_keeper, folder, listener, spec)
        except (ByreError, OSError) as error:
            plan.run.intent, plan.run.failure = "fail", str(error)
        record.branch = await asyncio.to_thread(branch_of, recipe.cwd)
        await run.connect()
        if plan.run.process is None or run.failed_to_start:
            await run.exited.wait()
        for listener_of_starts in self._registry.on_start:
            listener_of_starts(entry)
