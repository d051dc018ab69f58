"""This machine as the one that a session leaves.

The session is stopped and packed, and can take itself back until it is released. It is removed once it has landed.
"""

import asyncio
import os
import tempfile
from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

from msgspec import Struct, field, structs

from byre.agents import secrets
from byre.api.moves import Outline, Pack, Packed
from byre.api.origin import Origin
from byre.core.callers import Tell, origin_of
from byre.core.registry import Registry
from byre.core.session import Changed, Session
from byre.core.signals import Signals
from byre.git import carrying, snapshot, worktrees
from byre.git.program import Git, some
from byre.git.repository import current_branch, first_commit, locate
from byre.lifecycle.forgetting import Forgetter
from byre.lifecycle.supervisor import Reason, Supervisor
from byre.model.errors import ByreError
from byre.model.records import Leaving
from byre.model.workspace import WorkspaceRecord, short_name
from byre.moves import parcel, restrictions, transcripts
from byre.moves.agents import require_movable, until_between_turns
from byre.runs.runs import Runs
from byre.system.paths import Home
from byre.system.tasks import TaskGroup
from byre.turns.conversation import Conversation
from byre.turns.earlier import passages_in
from byre.turns.turns import Turns
from byre.undo import carrying as undo
from byre.undo.checkpoints import Checkpoints
from byre.workspaces.cleanup import WorktreeCleanup
from byre.workspaces.git_access import git_for, in_own_thread

_Result = TypeVar("_Result")
_RELEASED_WITHIN = 1800.0  # After this, the machine that was moving it is taken to be gone.


class Departures(Struct):
    home: Home
    registry: Registry
    signals: Signals
    runs: Runs
    supervisor: Supervisor
    turns: Turns
    checkpoints: Checkpoints
    cleanup: WorktreeCleanup
    forgetter: Forgetter
    tasks: TaskGroup
    _locks: defaultdict[str, asyncio.Lock] = field(default_factory=lambda: defaultdict(asyncio.Lock))
    _packed: dict[str, Packed | None] = {}  # None: it has been called off.

    def start(self) -> None:
        for session in self.registry:
            if session.record.leaving:
                self.tasks.spawn(self.abort(session.record.leaving.move, even_released=False))

    def path(self, move: str) -> str:
        return f"{self.home.moves}/{move}.out"

    def _leaving(self, move: str) -> tuple[Session, Leaving] | None:
        found = ((each, leaving) for each in self.registry if (leaving := each.record.leaving))
        return next((pair for pair in found if pair[1].move == move), None)

    async def _in_scratch(self, session: Session, origin: Origin | None, work: Callable[[Git], _Result]) -> _Result:
        """`work` gets a git at the top of its checkout, which writes nothing there."""
        git = await git_for(self.home, session.record.spec.cwd, origin_of(session, origin))

        def run() -> _Result:
            top, repository = locate(git)
            with tempfile.TemporaryDirectory(dir=git.temporary) as scratch:
                return work(snapshot.in_scratch(git.at(top), repository, scratch))

        return await in_own_thread(run)

    async def outline(self, session: Session, origin: Origin | None) -> Outline:
        require_movable(session)
        describe = self._describer(session)

        def check(git: Git) -> Outline:
            carrying.work_in(git)  # It refuses what could not travel.
            return describe(git)

        return await self._in_scratch(session, origin, check)

    def _describer(self, session: Session) -> Callable[[Git], Outline]:
        """Refuses a session that cannot leave. What it returns blocks."""
        record, agent = session.record, self.runs.agent_of(session)
        spec, tree = record.spec, session.workspace.worktree if session.workspace else None
        if record.unapproved:
            raise ByreError("conflict", "its queued messages wait for your approval; settle that request first")
        if record.task:
            raise ByreError("unsupported", f"{session.name!r} is an attempt at a task, which stays on its machine")
        if not agent.adapter.resumes:
            raise ByreError("unsupported", f"{agent.name} cannot resume a conversation, so it cannot be moved")
        if secrets.needed_by(args := restrictions.own_args(spec, agent)):
            raise ByreError("unsupported", "its arguments hold a secret, and no secret goes to another machine")

        def describe(git: Git) -> Outline:
            branch = current_branch(git)
            return Outline(
                name=session.name,
                agent=agent.name,
                kind=agent.adapter.name,
                mode="headless" if spec.mode == "headless" else "terminal",
                args=args,
                model=None if spec.model == agent.adapter.model else spec.model,
                system_prompt=None if spec.system_prompt == agent.adapter.system_prompt else spec.system_prompt,
                permission_mode=spec.permission_mode,
                asks=restrictions.asks(spec, agent),
                sandbox=spec.sandbox is not None,
                size=spec.size,
                conversation=record.conversation,
                first_commit=first_commit(git),
                commits=carrying.landmarks(git, tree.base if tree else None),
                branch=branch,
                base=short_name(tree.base) if tree else branch,
                subfolder=os.path.relpath(os.path.realpath(spec.cwd), git.folder),
            )

        return describe

    def _queue_of(self, session: Session) -> list[parcel.Message]:
        queue = self.turns.queue(session)
        return [parcel.Message(each.turn.id, queue.messages[each.turn.id], each.deny_requests) for each in queue.queued]

    # Packing.

    async def pack(self, wanted: Pack, tell: Tell) -> Packed:
        session = self.registry.find(wanted.session)
        with session.hold(f"it is moving to {wanted.to}"):
            if not (wanted.force or session.is_between_turns):
                await until_between_turns(session, self.signals, tell)
                await self.outline(session, wanted.origin)
            return await self.tasks.finish(self._stop_and_pack(session, wanted))

    async def _stop_and_pack(self, session: Session, wanted: Pack) -> Packed:
        async with self._locks[move := wanted.key]:
            if move in self._packed:
                if packed := self._packed[move]:
                    return packed
                raise ByreError("conflict", "the move was called off")
            async with session.lock:
                require_movable(session)
                session.set_leaving(leaving := Leaving(move, wanted.to, session.is_running))
                if session.is_running:
                    await self.runs.stop(session, "sleep")
            self.tasks.later(_RELEASED_WITHIN, lambda: self.tasks.spawn(self.abort(move, even_released=False)))
            await self.signals.until(Changed, lambda: not (session.turn or session.is_removed))
            await session.checkpointed(None)
            async with self.checkpoints.using():
                manifest, size, digest = await self._write(session, wanted)
            session.set_leaving(structs.replace(leaving, files=manifest.work.files))
            packed = self._packed[move] = Packed(size, digest, [each.id for each in manifest.queue])
            return packed

    async def _write(self, session: Session, wanted: Pack) -> tuple[parcel.Manifest, int, str]:
        record, agent = session.record, self.runs.agent_of(session)
        describe = self._describer(session)
        await self.supervisor.copies.put_back(record)
        if found := await asyncio.to_thread(transcripts.find, agent.adapter, record):
            earlier = await asyncio.to_thread(passages_in, record.spec.earlier) if record.spec.earlier else []
        else:
            earlier = await Conversation(session, agent, self.turns).whole()
            if not earlier and (record.first_prompt or record.spoken):
                raise ByreError("unsupported", f"byre cannot read this conversation of {agent.name} to carry it")
        queue, store = self._queue_of(session), self.checkpoints.store

        def write(git: Git) -> tuple[parcel.Manifest, int, str]:
            work, files = carrying.work_in(git), transcripts.files_of(found[1]) if found else {}
            manifest = parcel.Manifest(
                outline=describe(git),
                work=work,
                title=session.shown.title,
                first_prompt=record.first_prompt,
                colour=record.colour,
                usage=record.usage.counts(),
                untold=record.untold,
                queue=queue,
                earlier=earlier,
                turns=undo.turns_of(store, git, session.id, work.files),
            )
            if found:
                folder = str(found[1].parent.relative_to(record.spec.store or ""))
                manifest.transcript = parcel.Transcript(found[0], found[0] == record.conversation, folder, list(files))
            contents = undo.contents(store, git, manifest.turns, [work.files, work.head, *wanted.commits[:1]])
            pack = carrying.pack(git, work, wanted.commits)
            return manifest, *parcel.write(self.path(wanted.key), manifest, pack, files, contents)

        return await self._in_scratch(session, wanted.origin, write)

    # The outcome.

    async def release(self, move: str, origin: Origin | None) -> bool:
        async with self._locks[move]:
            if (found := self._leaving(move)) is None:
                return False
            session, leaving = found
            if not leaving.is_released:
                is_closed = session.shown.closed and leaving.was_running
                if is_closed or not await self._is_unchanged(session, leaving, origin):
                    return False
                session.set_leaving(structs.replace(leaving, is_released=True))
            if not await self.runs.journal.committed(durable=True):
                raise ByreError("failed", f"byre {self.runs.journal.failure}; free some space")
            return True

    async def _is_unchanged(self, session: Session, leaving: Leaving, origin: Origin | None) -> bool:
        """A checkout of the user's own is left as it is, so whatever changes there is no loss."""
        if not (session.workspace and session.workspace.worktree):
            return bool(leaving.files)
        with suppress(ByreError):
            return (await self._in_scratch(session, origin, carrying.work_in)).files == leaving.files
        return False

    async def abort(self, move: str, origin: Origin | None = None, *, even_released: bool = True) -> None:
        async with self._locks[move]:
            found = self._leaving(move)
            if found and found[1].is_released and not even_released:
                return
            self._packed[move] = None
            Path(self.path(move)).unlink(missing_ok=True)
            if found:
                session, leaving = found
                session.set_leaving(None)
                with suppress(ByreError):  # It then sleeps until it is used.
                    if leaving.was_running and not session.shown.closed:
                        await self.supervisor.start(session, Reason(origin))

    async def leave(self, move: str, origin: Origin | None) -> list[str]:
        """Returns notes for the user."""
        async with self._locks[move]:
            notes = []
            if (found := self._leaving(move)) and found[1].is_released:
                session, leaving = found
                origin, queue = origin_of(session, origin), self.turns.queue(session)
                for record in list(queue.queued):
                    queue.end(record, "interrupted", error=f"it has moved to {leaving.to} with its session")
                services = [each for each in self.registry.owned_by(session) if each.record.service]
                notes += ["its services were stopped"] * any(each.is_running for each in services)
                notes += [f"its own {', '.join(given)} did not travel"] if (given := session.record.spec.given) else []
                await self.cleanup.close_all([session, *services])
                with suppress(ByreError):
                    notes += await self._clear_folder(session, leaving, origin)
                await self.forgetter.forget(session)
            Path(self.path(move)).unlink(missing_ok=True)
            return notes

    async def _clear_folder(self, session: Session, leaving: Leaving, origin: Origin) -> list[str]:
        """Its worktree goes to the trash, unless that has something which did not travel."""
        secret = await self._in_scratch(session, origin, carrying.secrets_in)
        notes = [f"{some(secret, 5)} looks secret, and did not travel"] * bool(secret)
        if not ((record := session.workspace) and record.worktree):
            return [*notes, f"the checkout that it left, {session.shown.cwd}, is as it was"]
        if secret or not await self._is_unchanged(session, leaving, origin):
            return [*notes, f"kept the worktree {record.path}, which has files that did not travel"]
        if why := await self._why_keep(record, origin):
            return [f"kept the worktree {record.path}: {why}"]
        await self.cleanup.remove(record, origin, close=False, ignored=False, discard=True)
        return []

    async def _why_keep(self, record: WorkspaceRecord, origin: Origin) -> str | None:
        tree = record.worktree
        assert tree
        if self.cleanup.workspaces.occupants(record):
            return "another session is in it"
        disposable = (await self.cleanup.setups.commands.preparation(tree.root)).disposable
        git = await git_for(self.home, record.path, origin)
        losses = await in_own_thread(worktrees.reasons_to_keep, git, record.path, tree, disposable)
        return next((loss.reason for loss in losses if not loss.is_uncommitted), None)
