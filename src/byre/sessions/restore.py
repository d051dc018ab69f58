"""Bringing sessions back, and letting them go."""

import asyncio
import os
import shlex
from collections.abc import Awaitable, Mapping

from byre.agents.configuration import Configuration
from byre.api.origin import Origin
from byre.api.parameters import Restore
from byre.api.results import Restoration
from byre.model.ending import Stop
from byre.model.errors import ByreError
from byre.sessions.launch import Launcher
from byre.sessions.planning import Plan, Planner, login_origin
from byre.sessions.registry import Entry, Registry
from byre.sessions.setup import Tell
from byre.sessions.sleep import counts_as_awake
from byre.sessions.supervisor import Supervisor
from byre.sessions.tasks import spawn
from byre.sessions.transcript_copies import TranscriptCopies
from byre.sessions.turns import CONTINUE, Turns
from byre.store.checkpoints import Checkpoints

MOST_ENDED = 1000


def is_restorable(entry: Entry) -> bool:
    """Lost, or found lost and then failed to start again."""
    run = entry.record.run
    return run.stop is not None and (run.stop.state == "lost" or (run.stop.state == "error" and run.again))


def _has_unmerged_work(entry: Entry) -> bool:
    record = entry.workspace
    return bool(record and record.worktree and (record.is_listed or record.changes))


def _past_the_cap(plans: Mapping[Entry, Plan], room: int, go_on: bool) -> list[Entry]:
    """Those that have something to do come back awake, and then those that were used last."""
    agents = [entry for entry, plan in plans.items() if plan.can_sleep]
    busy = [entry for entry in agents if entry.queued or (go_on and entry.record.mid_turn)]
    rest = sorted((entry for entry in agents if entry not in busy), key=lambda entry: -entry.record.used_at)
    return rest[max(0, room - len(busy)) :]


class Restorer:
    def __init__(
        self,
        registry: Registry,
        configuration: Configuration,
        checkpoints: Checkpoints,
        planner: Planner,
        launcher: Launcher,
        supervisor: Supervisor,
        copies: TranscriptCopies,
        turns: Turns,
    ) -> None:
        self._registry = registry
        self._configuration = configuration
        self._checkpoints = checkpoints
        self._planner = planner
        self._launcher = launcher
        self._supervisor = supervisor
        self._copies = copies
        self._turns = turns
        self._restoring = asyncio.Lock()
        registry.on_start.append(self._forget_oldest)

    async def restore(self, wanted: Restore, tell: Tell) -> list[Restoration]:
        """Returns once each process runs. One session's trouble is its own."""
        self._configuration.require_sound()
        origin = await login_origin(wanted.origin)
        async with self._restoring:
            entries = [entry for entry in self._registry if is_restorable(entry) and not entry.lock.locked()]
            plans = {entry: spawn(self._plan(entry, origin, wanted.dry_run, tell)) for entry in entries}
            room = max(0, self._configuration.settings.max_awake - sum(map(counts_as_awake, self._registry)))
            sleeping = []
            if len(entries) > room:  # Otherwise none need wait for the plans of the rest.
                ready = {entry: made for entry, plan in plans.items() if isinstance(made := await plan, Plan)}
                sleeping = _past_the_cap(ready, room, wanted.go_on)
            return await asyncio.gather(
                *(self._bring_back(entry, plan, entry in sleeping, wanted) for entry, plan in plans.items())
            )

    async def _plan(self, entry: Entry, origin: Origin, dry_run: bool, tell: Tell) -> Plan | Restoration:
        if why := self._needs_asking(entry):
            return Restoration(entry.shown, "skipped", why)
        try:
            if dry_run and (gone := await self._to_put_back(entry)):
                return Restoration(entry.shown, "resumed", f"its {gone} would be put back", entry.record.mid_turn)
            plan = await (self._planner.again(entry, origin) if dry_run else self._supervisor.plan(entry, origin, tell))
        except ByreError as error:
            return Restoration(entry.shown, "failed", str(error), entry.record.mid_turn)
        try:
            self._launcher.require_sole_writer(plan, entry)
        except ByreError as error:
            self._planner.discard(plan)
            return Restoration(entry.shown, "skipped", str(error), entry.record.mid_turn)
        return plan

    async def _to_put_back(self, entry: Entry) -> str | None:
        record = entry.workspace
        if record and record.worktree and not await asyncio.to_thread(os.path.isdir, record.path):
            return "worktree"
        return "transcript" if await self._copies.is_the_only_one(entry.record) else None

    def _needs_asking(self, entry: Entry) -> str | None:
        record, name = entry.record, shlex.quote(entry.name)
        agent = self._configuration.catalog.running(record.recipe.agent, record.recipe.like)
        if record.guest_recipe and record.conversation:
            return None
        if (
            record.resume
            and not agent.adapter.resumes
            and not self._configuration.catalog.is_program_of(agent, record.resume.argv)
        ):
            return f"it asks to be resumed with `{shlex.join(record.resume.argv)}`; `byre resume {name}` runs that"
        if record.run.plain and not (agent.is_shell and not record.recipe.args):
            return f"a command is not run again unasked; `byre resume {name}` runs it"
        return None

    async def _bring_back(
        self, entry: Entry, planning: Awaitable[Plan | Restoration], asleep: bool, wanted: Restore
    ) -> Restoration:
        if isinstance(plan := await planning, Restoration):
            return plan
        record, mid_turn = entry.record, entry.record.mid_turn
        async with entry.lock:
            if not is_restorable(entry) or self._registry.get(entry.id) is None:
                self._planner.discard(plan)
                return Restoration(entry.shown, "skipped", "somebody else has dealt with it")
            if wanted.dry_run or asleep:
                self._planner.discard(plan)
                if not wanted.dry_run:
                    record.run.stop, entry.env = Stop("asleep", ""), plan.env
                    self._registry.changed(entry)
                return Restoration(entry.shown, "asleep" if asleep else plan.kind, "; ".join(plan.run.notes), mid_turn)
            lost_run = record.run.id
            try:
                await self._supervisor.start(entry, plan)
            except ByreError as error:
                return Restoration(entry.shown, "failed", str(error), mid_turn)
        if not entry.is_running:
            return Restoration(entry.shown, "failed", entry.shown.reason, mid_turn)
        if mid_turn and wanted.go_on and plan.kind == "resumed":
            try:
                await self._turns.send(entry, CONTINUE, f"continue {lost_run}", first=True)
            except ByreError as error:
                return Restoration(entry.shown, plan.kind, f"it could not be told to go on: {error}", mid_turn)
        return Restoration(entry.shown, plan.kind, "; ".join(plan.run.notes), mid_turn)

    async def forget(self, entry: Entry) -> None:
        """The conversation stays where the agent keeps it."""
        async with entry.lock:
            if entry.is_running:
                raise ByreError("conflict", f"{entry.name!r} is running; `byre close` ends it")
            if self._registry.get(entry.id):
                self._turns.abandon(entry, "the session was forgotten")
                if entry.run:
                    entry.run.release()
                self._drop(entry)

    def _forget_oldest(self, _: Entry) -> None:
        ended = [entry for entry in self._registry if entry.record.state == "ended" and entry.run is None]
        for entry in sorted(ended, key=lambda entry: entry.record.since)[:-MOST_ENDED]:
            if not (entry.lock.locked() or _has_unmerged_work(entry)):
                self._drop(entry)

    def _drop(self, entry: Entry) -> None:
        self._registry.remove(entry)
        self._checkpoints.remove(entry.id)
        spawn(self._copies.drop(entry.id))
