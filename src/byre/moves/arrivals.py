"""This machine as the one that a session comes to.

All that can fail is done while the session still belongs to the other machine. Landing then only makes its record.
"""

import asyncio
import os
import re
import time
from collections import defaultdict
from contextlib import suppress
from itertools import chain, islice
from pathlib import Path

import msgspec
from msgspec import Struct, field, structs

from byre.api.moves import Unpack
from byre.api.origin import Origin
from byre.core.callers import Tell
from byre.core.registry import Registry
from byre.core.session import Session
from byre.git import branch_names, carrying
from byre.git.choosing import Task
from byre.git.program import some
from byre.git.repository import HEADS, branches, current_branch, locate
from byre.lifecycle.supervisor import Reason, Supervisor
from byre.model.ending import Stop
from byre.model.errors import ByreError
from byre.model.names import clean_name, one_line
from byre.model.records import LaunchSpec
from byre.model.workspace import WorkspaceRecord, is_within
from byre.moves import handover, parcel, transcripts
from byre.moves.entry import Admitted, Entry
from byre.runs.run import blank_run
from byre.store.journal import Journal
from byre.system.clock import clock
from byre.system.paths import Home
from byre.system.tasks import TaskGroup
from byre.turns import earlier
from byre.turns.turns import Turns
from byre.undo import carrying as undo
from byre.undo.checkpoints import Checkpoints
from byre.workspaces.git_access import git_for, in_own_thread

_KEY = "arrival "
_KEPT_FOR = 14 * 86400.0


class Arrival(Struct, omit_defaults=True):
    at: float
    repository: str
    branch: str  # With these two its worktree is found.
    is_trusted: bool
    spec: LaunchSpec | None = None  # Once it is ready to land.
    has_landed: bool = False
    notes: list[str] = []


class Arrivals(Struct):
    home: Home
    registry: Registry
    journal: Journal
    entry: Entry
    supervisor: Supervisor
    turns: Turns
    checkpoints: Checkpoints
    tasks: TaskGroup
    _known: dict[str, Arrival] = {}
    _environments: dict[str, dict[str, str]] = {}
    _locks: defaultdict[str, asyncio.Lock] = field(default_factory=lambda: defaultdict(asyncio.Lock))

    def start(self) -> None:
        for key, body in self.journal.meta.items():
            if key.startswith(_KEY):
                self._known[key.removeprefix(_KEY)] = msgspec.convert(body, Arrival)
        self.tasks.spawn(self._tidy())

    async def _tidy(self) -> None:
        """One that is ready waits for its mover, however long: the other machine may have given it up."""
        for move, arrival in list(self._known.items()):
            if arrival.spec is None or (arrival.has_landed and time.time() - arrival.at > _KEPT_FOR):
                with suppress(ByreError):
                    await self.abort(move, None)

    def path(self, move: str) -> str:
        return f"{self.home.moves}/{move}.in"

    async def _save(self, move: str, arrival: Arrival) -> None:
        self._known[move] = arrival
        self.journal.put("meta", _KEY + move, arrival, durable=True)
        if not await self.journal.committed(durable=True):
            raise ByreError("failed", f"byre {self.journal.failure}; free some space")

    def _worktree(self, arrival: Arrival) -> WorkspaceRecord | None:
        trees = ((each, tree) for each in self.supervisor.workspaces.all_records() if (tree := each.worktree))
        wanted = (arrival.repository, arrival.branch)
        return next(
            (each for each, tree in trees if (tree.repository, tree.branch) == wanted and not tree.discarded), None
        )

    # Preparing.

    async def unpack(self, wanted: Unpack, origin: Origin, tell: Tell) -> None:
        async with self._locks[move := wanted.key]:
            if arrival := self._known.get(move):
                if arrival.spec:
                    return
                raise ByreError("failed", "its worktree was left half made; try again")
            if await in_own_thread(parcel.seal, path := self.path(move)) != wanted.digest:
                raise ByreError("failed", "the session came damaged; try again")
            manifest = await in_own_thread(_checked_manifest, path)
            outline, is_trusted = manifest.outline, wanted.vouched is None
            admitted = await self.entry.admit(outline, wanted.cwd, wanted.vouched, origin)
            agent, spec, git = admitted.agent, admitted.spec, admitted.git
            if transcript := manifest.transcript:
                transcripts.require_plain(agent.adapter, transcript.conversation, transcript.folder, transcript.names)
                await self.entry.require_no_holder(agent, spec.store, transcript.conversation)
                await asyncio.to_thread(
                    transcripts.require_writable, Path(spec.store or "", agent.adapter.transcript_dir)
                )
            await in_own_thread(_take_commits, path, admitted, is_trusted=is_trusted)
            task, repository = await in_own_thread(self._task_for, move, manifest, admitted, is_trusted)
            await self._save(move, arrival := Arrival(time.time(), repository, task.branch or "", is_trusted))
            async with self.supervisor.worktrees.provide(task, git.folder, origin, tell) as provided:
                if spec.sandbox:
                    await asyncio.to_thread(self.entry.planner.sandboxes.confiner.mark, provided.path)
                    spec.sandbox = structs.replace(spec.sandbox, folder=provided.path)
                await in_own_thread(carrying.lay_out, git.at(provided.path), manifest.work)
                inner = os.path.realpath(f"{provided.path}/{outline.subfolder}")
                spec.cwd = inner if is_within(inner, provided.path) and os.path.isdir(inner) else provided.path
            notes = [note for note in provided.notes if not note.startswith("uncommitted changes stay")]
            renamed = [f"its branch is {task.branch} there"] * (task.branch != outline.branch)
            self._environments[move] = admitted.env
            await self._save(move, structs.replace(arrival, spec=spec, notes=[*admitted.notes, *notes, *renamed]))

    def _task_for(self, move: str, manifest: parcel.Manifest, admitted: Admitted, is_trusted: bool) -> tuple[Task, str]:
        """The set-up runs outside any sandbox, so it must not see the work of a host or of a sandbox."""
        outline, git, known = manifest.outline, admitted.git, admitted.commits[0]
        repository, taken = locate(git)[1], branches(git)
        trees = (each.worktree for each in self.supervisor.workspaces.all_records())
        taken |= {tree.branch for tree in trees if tree and tree.repository == repository and not tree.discarded}
        is_base = outline.branch == outline.base and outline.branch in taken
        stem = branch_names.slug(outline.name) or "moved"
        names = (
            branch_names.candidates(stem, taken)
            if is_base or not outline.branch
            else branch_names.numbered(outline.branch)
        )
        branch = next(name for name in chain(islice(names, 100), [move]) if not branch_names.colliding(name, taken))
        base = next(
            (name for name in (outline.base, current_branch(git)) if name and git.commit_of(HEADS + name)), known
        )
        begins_at = manifest.work.files if is_trusted and not outline.sandbox else known
        return Task(outline.agent, "", "", branch, base, move, begins_at=begins_at), repository

    async def abort(self, move: str, origin: Origin | None) -> None:
        async with self._locks[move]:
            cleanup, arrival = self.supervisor.worktrees.cleanup, self._known.get(move)
            record = self._worktree(arrival) if arrival and not arrival.has_landed else None
            if record and not cleanup.workspaces.members(record):
                await cleanup.remove(record, origin, close=False, ignored=False, discard=True)
                await cleanup.trash.empty(record)
                cleanup.workspaces.drop(record)
            Path(self.path(move)).unlink(missing_ok=True)
            self._environments.pop(move, None)
            if self._known.pop(move, None):
                self.journal.delete("meta", _KEY + move)

    # Landing.

    async def land(self, move: str, origin: Origin | None) -> tuple[Session | None, list[str]]:
        """With notes for the user. None if it has landed before, and is gone since."""
        async with self._locks[move]:
            if (arrival := self._known.get(move)) is None or arrival.spec is None:
                raise ByreError("not_found", "nothing of this move is here")
            if not arrival.has_landed:
                async with self.checkpoints.using():
                    await self._make_session(move, arrival, arrival.spec, origin)
            Path(self.path(move)).unlink(missing_ok=True)
            session = next((each for each in self.registry if each.record.key == move), None)
            try:
                if session and session.state == "asleep":
                    await self.supervisor.start(session, Reason(origin))
            except ByreError as error:
                return session, [*arrival.notes, f"it sleeps, since it could not be started: {error}"]
            return session, [*arrival.notes, *(session.record.run.notes if session else ())]

    async def _make_session(self, move: str, arrival: Arrival, spec: LaunchSpec, origin: Origin | None) -> None:
        if (workspace := self._worktree(arrival)) is None or not workspace.is_listed:
            raise ByreError("not_found", "the worktree that was made for it has been removed")
        adapter = self.entry.configuration.catalog.running(spec.agent, spec.like).adapter
        record = self.registry.new_record(spec, structs.replace(blank_run(clock.now()), released=True))
        git, notes = await git_for(self.home, workspace.path, origin), list[str]()

        def store() -> tuple[parcel.Manifest, str | None]:
            with parcel.opened(self.path(move)) as opened:
                manifest, message = opened.manifest, None
                if manifest.earlier:
                    spec.earlier = earlier.keep(
                        self.home.handovers, manifest.earlier, clock.wall(), one_line(manifest.title)
                    )
                if transcript := manifest.transcript:
                    place = Path(spec.store or "")
                    folder = adapter.transcript_folder(place, spec.cwd) or place / transcript.folder
                    path, notes[:] = transcripts.copy(adapter, transcript.conversation, opened.files, place, folder)
                    if transcript.is_own:
                        record.conversation, record.transcript = transcript.conversation, str(path)
                        record.first_prompt, record.usage = one_line(manifest.first_prompt), manifest.usage
                    else:
                        record.forked_from = transcript.conversation
                elif spec.earlier:
                    files = handover.state_of_files(git, workspace.worktree.base if workspace.worktree else None)
                    message = handover.compose(spec.agent, manifest.earlier, files, spec.earlier.record, "wait")
                if manifest.turns:
                    contents = chain(opened.contents, (git.run("cat-file", "blob", name) for name in manifest.blobs))
                    where, names = (
                        {"top": workspace.path, "workspace": workspace.id},
                        (manifest.outline.branch, arrival.branch),
                    )
                    undo.adopt(self.checkpoints.store, record.id, manifest.turns, contents, where, names)
                return manifest, message

        manifest, message = await in_own_thread(store)
        names = branch_names.numbered(clean_name(manifest.outline.name))
        record.name = next(name for name in names if not self.registry.named(name))
        record.key, record.colour, record.moved = move, manifest.colour, True
        record.run.stop, record.state = Stop("asleep", ""), "asleep"
        record.untold = [*manifest.untold[-1:], f"This session has moved to another machine, and works in {spec.cwd}."]
        # From here to the commit nothing is awaited, so the session, its queue and this record are stored together.
        session = self.registry.add(record, workspace)
        session.set_env(self._environments.pop(move, None))
        if message and spec.earlier:
            notes.append(f"this is a handover: {spec.agent} begins a new conversation, from {spec.earlier.record}")
            if arrival.is_trusted or spec.sandbox:
                self.turns.go_on(session, message)
            else:
                session.tell_agent(f"Read what was said so far in {spec.earlier.record}.")
        for queued in manifest.queue:
            self.turns.take_in(session, queued.id, queued.text, deny_requests=queued.deny_requests)
        arrival.has_landed, arrival.notes = True, [*arrival.notes, *notes]
        await self._save(move, arrival)
        self.supervisor.worktrees.cleanup.changes.refresh_soon(workspace)


def _checked_manifest(path: str) -> parcel.Manifest:
    with parcel.opened(path) as opened:
        manifest = opened.manifest
        if opened.archive.testzip() or not all(re.fullmatch("[0-9a-f]{16}", each.id) for each in manifest.queue):
            raise ByreError("failed", "the session came damaged; try again")
    undo.require_plain(manifest.turns)
    manifest.outline = structs.replace(
        manifest.outline, queued=[parcel.digest_of(each.text) for each in manifest.queue]
    )
    return manifest


def _take_commits(path: str, admitted: Admitted, *, is_trusted: bool) -> None:
    git = admitted.git
    with parcel.opened(path) as opened:
        carrying.unpack(git, work := opened.manifest.work, opened.pack)
        for name in opened.manifest.blobs:
            git.run("cat-file", "-e", name)
    if is_trusted or admitted.spec.sandbox:
        return
    patterns = [
        f":(glob,icase)**/{name}{inside}" for name in admitted.agent.adapter.project_files for inside in ("", "/**")
    ]
    compared = ("diff-tree", "-r", "-z", "--name-only", admitted.commits[0], work.files, "--", *patterns)
    if patterns and (changed := git.fields(*compared)):
        raise ByreError(
            "forbidden",
            f"it has changed {some(changed, 5)}, which {admitted.agent.name} would run here unseen. "
            "Take that back there, or review it and fetch its commit with git",
        )
