"""Who is sandboxed, and all that byre does for a folder that a sandbox has had."""

import asyncio
import logging
import math
import os
import shutil
import time
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from msgspec import Struct, structs

from byre.agents.catalog import Agent
from byre.agents.configuration import Configuration
from byre.agents.trust import root_of
from byre.api.origin import Origin
from byre.config.repository import own_settings
from byre.core.events import Events
from byre.core.registry import Registry
from byre.core.session import Changed, ConversationChanged, EnterPressed, Removed, Session
from byre.git.hooks import hooks_of, with_hooks_of
from byre.git.program import Git
from byre.model.errors import ByreError
from byre.model.records import Boundary, LaunchSpec
from byre.model.turn import Turn
from byre.model.workspace import WorkspaceRecord, is_within
from byre.sandbox import git_sync, proof
from byre.sandbox.confining import Confiner, Job
from byre.sandbox.git_hooks import confine_hooks
from byre.sandbox.warden import company
from byre.store.journal import Journal
from byre.system.paths import Home
from byre.system.sandboxes import marked_around, place_of
from byre.system.tasks import TaskGroup
from byre.workspaces.git_access import git_for, in_own_thread, view_of
from byre.workspaces.running import Invocation
from byre.workspaces.workspaces import Workspaces

log = logging.getLogger(__name__)

_WATCH_EVERY = 0.5
_SWEEP_EVERY = 3600.0
_CLAIMED_WITHIN = 600.0  # A place is made a little before its session is.


class Sandboxes(Struct):
    home: Home
    registry: Registry
    journal: Journal
    events: Events
    configuration: Configuration
    workspaces: Workspaces
    tasks: TaskGroup
    _watched: set[Session] = set()

    @property
    def confiner(self) -> Confiner:
        return Confiner(self.home, self.configuration.settings, self.configuration.catalog)

    # Who is sandboxed.

    async def choose(
        self, spec: LaunchSpec, agent: Agent, env: Mapping[str, str], wanted: bool | None, given: Mapping[str, str]
    ) -> Boundary | None:
        def decide() -> Boundary | None:
            if not (self._is_the_default(agent, spec.cwd) if wanted is None else wanted):
                return None
            proof.require_sandbox(env, self.home.sandboxes)
            name, like = (None, None) if agent.is_plain else (agent.name, agent.adapter.like)
            return Boundary(self.confiner.folder_for(spec.cwd, env), name, like, (*given, *agent.adapter.env))

        return await asyncio.to_thread(decide)

    def _is_the_default(self, agent: Agent, cwd: str) -> bool:
        record = self.workspaces.at(marked_around(self.home.sandboxes, cwd) or "")
        settings = self.configuration.settings
        is_asked_for = settings.repositories and own_settings(root_of(cwd), settings).sandbox
        return bool(agent.adapter.sandbox or is_asked_for or (record and record.worktree))

    async def had_sandbox(self, conversation: str | None) -> bool:
        """Even if its session has been forgotten."""
        return bool(conversation and await self.journal.get("meta", f"sandboxed {conversation}", bool))

    def on_conversation_changed(self, signal: ConversationChanged) -> None:
        if (record := signal.session.record).spec.sandbox and record.conversation:
            self.journal.put("meta", f"sandboxed {record.conversation}", True)

    def around(self, session: Session | None, record: WorkspaceRecord | None) -> Boundary | None:
        """For what byre runs on a session's files. They may be a sandbox's even if the session is not."""
        if session and (own := session.record.spec.sandbox):
            return structs.replace(own, given=(*own.given, *session.record.spec.given))
        if record is None or (folder := marked_around(self.home.sandboxes, record.path)) is None:
            return None
        is_in_use = any(not each.shown.closed for each in self._sessions_in(folder))
        return Boundary(folder) if record.worktree or is_in_use else None

    def _sessions_in(self, folder: str) -> list[Session]:
        return [each for each in self.registry if (own := each.record.spec.sandbox) and own.folder == folder]

    # What runs on its files.

    async def confined(
        self, invocation: Invocation, session: Session | None, record: WorkspaceRecord | None, *, is_apart: bool = False
    ) -> Invocation:
        """With `is_apart`, it runs in a checkout that was made for it."""
        if (boundary := self.around(session, record)) is None:
            return invocation
        env = {**invocation.env, **self._asker(boundary, session)}
        job = Job(cwd=invocation.cwd, env=env, checkout=invocation.cwd if is_apart else None)
        confined = await in_own_thread(self.confiner.confine, boundary, job)
        return invocation._replace(env=env | confined.env, prefix=confined.prefix)

    def _asker(self, boundary: Boundary, session: Session | None) -> dict[str, str]:
        """The session in whose name it calls byre."""
        asker = session if session and session.record.spec.sandbox else None
        asker = asker or next((each for each in self._sessions_in(boundary.folder) if not each.record.owner), None)
        return {"BYRE_SESSION": asker.id if asker else ""}

    async def with_hooks(self, git: Git, root: str, session: Session, record: WorkspaceRecord) -> Git:
        if (boundary := self.around(session, record) or self.around(None, self.workspaces.at(root))) is None:
            return await in_own_thread(with_hooks_of, git, root)
        told = self._asker(boundary, session) | record.variables | self.home.variables
        place, hooks = await in_own_thread(lambda: (self.confiner.mark(boundary.folder), hooks_of(git, root)))
        return (await in_own_thread(confine_hooks, git, hooks, boundary, place)).given(**told)

    # Its commits.

    async def sync(self, session: Session, turn: Turn | None = None) -> None:
        if (boundary := session.record.spec.sandbox) and (
            view := await asyncio.to_thread(view_of, self.home, boundary.folder)
        ):
            git = await git_for(self.home, view.top, _origin(session), syncs=False)
            for note in await in_own_thread(git_sync.sync, git, view):
                self.events.emit("warning", session.id, {"message": f"{session.name}: {note}"})
                session.tell_agent(f"In git, {note}.")

    async def _try_to_sync(self, session: Session) -> None:
        try:
            await self.sync(session)
        except ByreError as error:
            log.warning("%s: %s", session.id, error)

    def on_enter(self, signal: EnterPressed) -> None:
        if signal.session.record.spec.sandbox:
            signal.session.tasks.spawn(self._try_to_sync(signal.session))

    def on_changed(self, signal: Changed) -> None:
        if (session := signal.session).record.spec.sandbox and session not in self._watched and _may_commit(session):
            self._watched.add(session)
            session.tasks.spawn(self._watch(session))

    async def _watch(self, session: Session) -> None:
        """A turn may last for hours, and the user should not wait for its end to see a commit."""
        try:
            folder, last = (session.record.spec.sandbox or Boundary("")).folder, None
            tree = session.workspace.worktree if session.workspace else None
            while view := await asyncio.to_thread(view_of, self.home, folder):
                await asyncio.sleep(_WATCH_EVERY)
                is_last = not _may_commit(session)
                if last != (last := await asyncio.to_thread(git_sync.stamp, view, tree.base if tree else None)):
                    await self._try_to_sync(session)
                if is_last and not _may_commit(session):
                    break
        finally:
            self._watched.discard(session)

    # Its end.

    async def rescue(self, folder: str, origin: Origin | None, *, insists: bool = False) -> list[str]:
        """Bring out whatever only its own repository holds. Returns notes for the user.

        One that cannot be read is set aside, if its checkout is gone or the caller `insists`.
        """
        try:
            if view := await asyncio.to_thread(view_of, self.home, folder):
                git = await git_for(self.home, folder, origin, syncs=False)
                return await in_own_thread(git_sync.rescue, git, view)
        except ByreError:
            if not insists:
                raise
        return await asyncio.to_thread(self._set_aside, folder)

    def _set_aside(self, folder: str) -> list[str]:
        if not os.path.exists(f"{(place := place_of(self.home.sandboxes, folder))}/synced"):
            return []
        aside = f"{self.home.sandboxes}/unread/{os.path.basename(folder)}-{time.strftime('%Y%m%d-%H%M%S')}"
        try:
            os.makedirs(os.path.dirname(aside), exist_ok=True)
            os.rename(f"{place}/git", aside)
            os.unlink(f"{place}/synced")
        except OSError as error:
            raise ByreError("failed", f"cannot set {place}/git aside: {error.strerror}") from None
        return [f"its sandbox's own git folder could not be searched for stashes and branches, and is kept as {aside}"]

    async def empty(self, folder: str, *, unmark: bool = False) -> None:
        def delete() -> None:
            place = place_of(self.home.sandboxes, folder)
            if os.path.isdir(place) and company.leave(place, folder):
                for path in sorted(Path(place).iterdir(), key=lambda path: path.name != "synced"):
                    if path.name != "folder":
                        _remove(path)
                if unmark:
                    shutil.rmtree(place, ignore_errors=True)

        await in_own_thread(delete)

    def on_removed(self, signal: Removed) -> None:
        if boundary := signal.session.record.spec.sandbox:
            self.tasks.spawn(self._release(boundary.folder, _origin(signal.session)))

    async def _release(self, folder: str, origin: Origin) -> None:
        """One of byre's worktrees stays a sandbox's for as long as it can come back."""
        trees = (record for record in self.workspaces.all_records() if record.worktree and record.path == folder)
        if self._sessions_in(folder) or any(record.is_listed or record.changes for record in trees):
            return
        try:
            for note in await self.rescue(folder, origin):
                self.events.emit("warning", None, {"message": f"{folder}: {note}"})
        except ByreError as error:
            log.warning("the sandbox of %s is kept: %s", folder, error)
        else:
            if not self._sessions_in(folder):
                await self.empty(folder, unmark=True)

    def folders(self, older_than: float = -math.inf) -> list[str]:
        """Those that are marked as a sandbox's. It blocks."""
        marks = Path(self.home.sandboxes).glob("*/folder")
        return [os.fsdecode(mark.read_bytes()) for mark in marks if time.time() - mark.stat().st_mtime > older_than]

    async def sweep_periodically(self) -> None:
        for session in self.registry:
            self.on_changed(Changed(session))
        while True:
            with suppress(OSError):
                for folder in await asyncio.to_thread(self.folders, _CLAIMED_WITHIN) if not self.journal.damage else ():
                    await self._release(folder, Origin(dict(os.environ)))
            await asyncio.sleep(_SWEEP_EVERY)


def require_inside(boundary: Boundary, cwd: str) -> None:
    if not is_within(os.path.realpath(cwd), boundary.folder):
        raise ByreError("forbidden", f"{cwd} is outside the sandbox, which is {boundary.folder}")


def _origin(session: Session) -> Origin:
    return Origin(session.env or dict(os.environ), umask=session.record.spec.umask)


def _may_commit(session: Session) -> bool:
    return session.is_running and not session.record.service and session.state not in ("idle", "error")


def _remove(path: Path) -> None:
    if not path.is_dir() or path.is_symlink():
        return path.unlink(missing_ok=True)
    for parent, folders, _ in os.walk(path):  # Go leaves its cache read-only.
        for inner in (Path(parent, name) for name in folders):
            with suppress(OSError):
                if not inner.is_symlink():
                    inner.chmod(0o700)
    return shutil.rmtree(path, ignore_errors=True)
