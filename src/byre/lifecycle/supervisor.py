"""Starts every run: a new session's, a fork's, and those after a restart, a sleep, a switch or a crash.

The steps are always the same: the workspace, the transcript, the plan (environment and command), admission, and the
keeper. All that could refuse a run is asked before the last one is stopped.
"""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from contextlib import asynccontextmanager

from msgspec import Struct, structs

from byre.api.origin import Origin
from byre.api.parameters import New
from byre.core.callers import Tell, ignore_progress, login_origin
from byre.core.registry import Registry
from byre.core.session import Session
from byre.git.choosing import Task
from byre.lifecycle.admission import Admission
from byre.lifecycle.planning import Plan, Planner
from byre.lifecycle.transcript_copies import TranscriptCopies
from byre.model.errors import ByreError
from byre.model.names import clean_name
from byre.model.records import Boundary
from byre.model.words import Mode
from byre.runs.runs import Runs
from byre.workspaces.workspaces import Workspaces
from byre.workspaces.worktrees import Worktrees

_RELEASED_WITHIN = 120.0
_AWAITS_RELEASE = "waiting for the agent's shared server to let go of the conversation, which takes about a minute"


class Reason(Struct, frozen=True):
    """Who wants a session's next run, and how."""

    origin: Origin | None = None
    tell: Tell = ignore_progress
    given: Mapping[str, str] = {}  # Variables.
    mode: Mode | None = None
    replaces: bool = False  # Otherwise a session that is running is left as it is.
    only_if: Callable[[Session], bool] = lambda session: True  # Asked again under the session's lock.

    def holds_for(self, session: Session) -> bool:
        return not session.is_removed and (self.replaces or not session.is_running) and self.only_if(session)


class Assignment(Struct, frozen=True):
    """What is particular to a task's attempt."""

    task: str | None = None
    begins_at: str | None = None
    check: str | None = None
    within: Boundary | None = None  # The sandbox that added the task. Its session may be gone by now.
    laid_over: str | None = None  # In place of `begins_at`, for work that nobody has reviewed.


_NO_TASK = Assignment()


class Supervisor(Struct):
    registry: Registry
    runs: Runs
    planner: Planner
    admission: Admission
    workspaces: Workspaces
    worktrees: Worktrees
    copies: TranscriptCopies

    async def start(self, session: Session, reason: Reason) -> None:
        """However many callers race for a stopped session, one run starts."""
        async with session.lock:  # It may be falling asleep.
            if not reason.holds_for(session):
                return
        async with self.prepared(session, reason), session.lock:
            if not reason.holds_for(session):
                return
            if reason.replaces and self.runs.of(session):
                # This plan cannot be kept: on its way out the agent may write its transcript, or withdraw its
                # resume command.
                self.planner.discard(await self._plan(session, reason))
                await self.runs.stop(session, "restart")
            if reason.replaces and session.is_observed:
                await self._until_released(session, reason.tell)
            try:
                await self.launch(session, await self._plan(session, reason))
            except ByreError:
                session.abandon_restart()
                raise
        _tell_notes(session, reason.tell)

    async def vet(self, session: Session, reason: Reason) -> None:
        """Refuse whatever `start` would, with nothing stopped or started."""
        self.planner.discard(await self.plan(session, reason))

    async def plan(self, session: Session, reason: Reason) -> Plan:
        """The first half of `start`, for a caller that compares plans. It must launch or discard each."""
        async with self.prepared(session, reason):
            return await self._plan(session, reason)

    async def launch(self, session: Session, plan: Plan) -> None:
        """The second half. The caller holds the session's lock, and its last run has stopped."""
        left = await last.processes() if (last := self.runs.of(session)) else []
        with self.planner.discarding_if_refused(plan):
            session.require_here()
            self.admission.require_room()
            self.admission.require_sole_writer(plan, session)
        if last:
            last.release()
        self.registry.reopen(session)
        transcript = str(plan.transcript) if plan.transcript else None
        session.carry_over(plan.conversation, transcript, left, resumed=plan.kind == "resumed")
        await self._begin(session, plan)

    async def _begin(self, session: Session, plan: Plan) -> None:
        session.begin_run(plan.spec, plan.run, plan.env)
        await self.runs.launch(session, plan.command)

    @asynccontextmanager
    async def prepared(self, session: Session, reason: Reason) -> AsyncIterator[None]:
        """With its folder and its transcript in place. The session's lock is taken inside this, never around it."""
        async with self.worktrees.ensure_present(
            session, reason.origin, reason.tell, lambda: reason.holds_for(session)
        ):
            await self.copies.put_back(session.record)
            yield

    async def _plan(self, session: Session, reason: Reason) -> Plan:
        return await self.planner.again(session, reason.origin, reason.given, reason.mode)

    async def _until_released(self, session: Session, tell: Tell) -> None:
        """A shared server keeps a conversation open for a while after its last terminal has left."""
        deadline = session.clock.now() + _RELEASED_WITHIN
        while session.clock.now() < deadline and await self.planner.is_open(session.record):
            if session.record.run.intent == "restart" and not session.record.run.awaited:
                session.intend("restart", _AWAITS_RELEASE)
                tell("progress", f"{session.name}: {_AWAITS_RELEASE}")
            await asyncio.sleep(0.5)

    # New sessions.

    async def create(
        self, new: New, prompt: str, parent: Session | None, tell: Tell, assignment: Assignment = _NO_TASK
    ) -> tuple[Session, list[str]]:
        """The session, and what the user should know about how it was started. `prompt` names a worktree."""
        if new.pull_request and (new.branch is not None or new.base is not None):
            raise ByreError("invalid", "a pull request has its own branch and base", "leave out --branch and --base")
        within = assignment.within or (parent.record.spec.sandbox if parent else None)
        if not (
            new.worktree or new.branch is not None or new.base is not None or new.pull_request
        ) or await self._created_by(new.key):
            session = await self._create(lambda: self.planner.first(new, parent, within), new.name, new.key, parent)
            return session, list(session.record.run.notes)
        origin = new.origin
        if origin and origin.inherit and parent and parent.env:
            origin = structs.replace(origin, env=parent.env)
        origin = await login_origin(origin)
        new, name = structs.replace(new, origin=origin), clean_name(new.name or "")
        # No worktree is made for a session that would be refused.
        self.admission.require_place(name, parent)
        self.planner.discard(trial := await self.planner.first(new, parent, within, trial=True))
        task = Task(
            new.agent or (new.args or [""])[0].rpartition("/")[2],
            name,
            prompt,
            new.branch,
            new.base,
            new.key,
            new.pull_request,
            assignment.begins_at,
            assignment.check,
            assignment.laid_over,
            from_sandbox=within is not None,
        )
        async with self.worktrees.provide(task, trial.spec.cwd, origin, tell) as provided:
            inside = structs.replace(new, cwd=provided.cwd)
            within = within and structs.replace(within, folder=provided.path, began_in=())
            session = await self._create(
                lambda: self.planner.first(inside, parent, within), name, new.key, parent, task=assignment.task
            )
            return session, [*provided.notes, *session.record.run.notes]

    async def accompany(self, owner: Session, new: New, service: str | None) -> Session:
        """A service runs what the agent wrote, and so acts for it. A shell is the person's."""
        parent, within = owner if service else None, self.planner.sandboxes.around(owner, owner.workspace)
        new = structs.replace(new, sandbox=within is not None)
        return await self._create(
            lambda: self.planner.first(new, None, within), new.name, None, parent, owned=(owner.id, service)
        )

    async def fork(
        self, source: Session, name: str | None, key: str | None, origin: Origin | None, tell: Tell
    ) -> Session:
        record = source.record
        async with self.prepared(source, Reason(origin, tell)):
            forked_from = record.conversation if record.first_prompt else record.forked_from or record.conversation
            session = await self._create(
                lambda: self.planner.again(source, origin, fork=True), name, key, source, forked_from, fork_of=source.id
            )
        _tell_notes(session, tell)
        return session

    async def fork_as(
        self,
        source: Session,
        make_plan: Callable[[], Awaitable[Plan]],
        name: str | None,
        key: str | None,
        forked_from: str | None,
    ) -> Session:
        """A fork with a plan of its own. Without `forked_from` its conversation is a new one."""
        parent = source if forked_from else self.registry.get(source.record.parent or "")
        return await self._create(make_plan, name, key, parent, forked_from, fork_of=source.id)

    async def _create(
        self,
        make_plan: Callable[[], Awaitable[Plan]],
        name: str | None,
        key: str | None,
        parent: Session | None,
        forked_from: str | None = None,
        owned: tuple[str | None, str | None] = (None, None),
        task: str | None = None,
        fork_of: str | None = None,
    ) -> Session:
        if earlier := await self._created_by(key):
            return earlier
        name = clean_name(name or "")
        self.admission.require_place(name, None if forked_from else parent)
        plan = await make_plan()
        spot = await self.workspaces.locate(plan.spec.cwd)
        if earlier := await self._created_by(key):
            self.planner.discard(plan)
            return earlier
        with self.planner.discarding_if_refused(plan):
            self.admission.require_place(name, None)
            self.admission.require_sole_writer(plan, None)
        record = structs.replace(
            self.registry.new_record(plan.spec, plan.run),
            name=name,
            key=key,
            conversation=plan.conversation,
            forked_from=forked_from,
            fork_of=fork_of,
            owner=owned[0],
            service=owned[1],
            task=task,
            spoken=plan.kind == "resumed" and not forked_from,
            parent=None if parent is None else parent.record.parent if forked_from else parent.id,
        )
        session = self.registry.add(record, self.workspaces.ensure_for(spot))
        async with session.lock:
            await self._begin(session, plan)
        return session

    async def _created_by(self, key: str | None) -> Session | None:
        """The session that an earlier try of the same call has made, once that has started."""
        earlier = next((session for session in self.registry if session.record.key == key), None) if key else None
        if earlier:
            async with earlier.lock:
                pass
        return earlier


def _tell_notes(session: Session, tell: Tell) -> None:
    for note in session.record.run.notes:
        tell("warning", f"{session.name}: {note}")
