"""Restores the sessions that a crash or a reboot has lost."""

import asyncio
import os
import shlex
from collections.abc import Awaitable, Mapping

from msgspec import Struct, field

from byre.agents.configuration import Configuration
from byre.api.origin import Origin
from byre.api.parameters import Restore
from byre.api.results import Restoration
from byre.core.callers import Tell, login_origin
from byre.core.registry import Registry
from byre.core.session import Session
from byre.lifecycle.admission import Admission
from byre.lifecycle.planning import Plan, Planner
from byre.lifecycle.sleep import Sleep
from byre.lifecycle.supervisor import Reason, Supervisor
from byre.lifecycle.transcript_copies import TranscriptCopies
from byre.model.ending import Stop
from byre.model.errors import ByreError
from byre.system.tasks import TaskGroup
from byre.turns.turns import CONTINUE, Turns


def is_restorable(session: Session) -> bool:
    """Whether it is lost, or was lost and then failed to start again."""
    run = session.record.run
    return run.stop is not None and (run.stop.state == "lost" or (run.stop.state == "error" and run.again))


def _restored_asleep(plans: Mapping[Session, Plan], room: int, go_on: bool) -> list[Session]:
    """The sessions beyond `max_awake`. Those with work to do stay awake first, then the most recently used."""
    agents = [session for session, plan in plans.items() if plan.can_sleep]
    busy = [session for session in agents if session.queued or (go_on and session.record.mid_turn)]
    rest = sorted((session for session in agents if session not in busy), key=lambda session: -session.record.used_at)
    return rest[max(0, room - len(busy)) :]


class Restorer(Struct):
    registry: Registry
    configuration: Configuration
    supervisor: Supervisor
    planner: Planner
    admission: Admission
    copies: TranscriptCopies
    sleep: Sleep
    turns: Turns
    tasks: TaskGroup
    _restoring: asyncio.Lock = field(default_factory=asyncio.Lock)

    async def restore(self, wanted: Restore, tell: Tell) -> list[Restoration]:
        """Returns once each process runs. One session's failure does not affect the others."""
        self.configuration.require_sound()
        origin = await login_origin(wanted.origin)
        async with self._restoring:
            sessions = [session for session in self.registry if is_restorable(session) and not session.lock.locked()]
            plans = {
                session: self.tasks.spawn(self._plan(session, origin, wanted.dry_run, tell)) for session in sessions
            }
            room = max(0, self.sleep.room)
            sleeping = []
            if len(sessions) > room:  # Otherwise each session starts as soon as its own plan is ready.
                ready = {session: made for session, plan in plans.items() if isinstance(made := await plan, Plan)}
                sleeping = _restored_asleep(ready, room, wanted.go_on)
            return await asyncio.gather(
                *(self._restore_one(session, plan, session in sleeping, wanted) for session, plan in plans.items())
            )

    async def _plan(self, session: Session, origin: Origin, dry_run: bool, tell: Tell) -> Plan | Restoration:
        if why := self._why_manual(session):
            way_out = f"`byre resume {shlex.quote(session.name)}` runs it"
            return Restoration(session.shown, "skipped", why, way_out=way_out)
        try:
            if dry_run and (gone := await self._missing_part(session)):
                return Restoration(session.shown, "resumed", f"its {gone} would be put back", session.record.mid_turn)
            plan = await (
                self.planner.again(session, origin) if dry_run else self.supervisor.plan(session, Reason(origin, tell))
            )
        except ByreError as error:
            return Restoration(session.shown, "failed", error.cause, session.record.mid_turn, error.way_out)
        try:
            self.admission.require_sole_writer(plan, session)
        except ByreError as error:
            self.planner.discard(plan)
            return Restoration(session.shown, "skipped", error.cause, session.record.mid_turn, error.way_out)
        return plan

    async def _missing_part(self, session: Session) -> str | None:
        record = session.workspace
        if record and record.worktree and not await asyncio.to_thread(os.path.isdir, record.path):
            return "worktree"
        return "transcript" if await self.copies.is_the_only_one(session.record) else None

    def _why_manual(self, session: Session) -> str | None:
        record = session.record
        agent = self.configuration.catalog.running(record.spec.agent, record.spec.like)
        if record.service or (record.guest_spec and record.conversation):
            return None
        if (
            record.resume
            and not (agent.adapter.resumes and (record.conversation or agent.adapter.reader))
            and not self.configuration.catalog.is_program_of(agent, record.resume.argv)
        ):
            return f"it asks to be resumed with `{shlex.join(record.resume.argv)}`"
        if record.run.plain and not (agent.is_shell and not record.spec.args):
            return "a command is not run again unasked"
        return None

    async def _restore_one(
        self, session: Session, planning: Awaitable[Plan | Restoration], asleep: bool, wanted: Restore
    ) -> Restoration:
        if isinstance(plan := await planning, Restoration):
            return plan
        record, mid_turn = session.record, session.record.mid_turn
        async with session.lock:
            if not is_restorable(session) or session.is_removed:
                self.planner.discard(plan)
                return Restoration(session.shown, "skipped", "somebody else has dealt with it")
            if wanted.dry_run or asleep:
                self.planner.discard(plan)
                if not wanted.dry_run:
                    session.set_stop(Stop("asleep", ""), env=plan.env)
                return Restoration(
                    session.shown, "asleep" if asleep else plan.kind, "; ".join(plan.run.notes), mid_turn
                )
            lost_run = record.run.id
            try:
                await self.supervisor.launch(session, plan)
            except ByreError as error:
                return Restoration(session.shown, "failed", error.cause, mid_turn, error.way_out)
        if not session.is_running:
            return Restoration(session.shown, "failed", session.shown.reason, mid_turn)
        if mid_turn and wanted.go_on and plan.kind == "resumed" and not record.task:  # An attempt goes on by itself.
            try:
                await self.turns.send(session, CONTINUE, f"continue {lost_run}", first=True)
            except ByreError as error:
                return Restoration(session.shown, plan.kind, f"it could not be told to go on: {error.cause}", mid_turn)
        return Restoration(session.shown, plan.kind, "; ".join(plan.run.notes), mid_turn)
