"""All workspaces: finding them, naming them, and giving every session one."""

import asyncio
import os
import secrets
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import NamedTuple

from byre.agents.program import require_folder
from byre.core.events import Events
from byre.core.registry import Registry
from byre.core.session import Changed, Session
from byre.core.signals import Signals
from byre.git.branch_names import numbered
from byre.git.program import legible
from byre.model.errors import ByreError, no_such
from byre.model.names import LONGEST_NAME, clean_name, one_line
from byre.model.workspace import WorkspaceRecord, is_within
from byre.store.journal import Journal
from byre.system.repository import branch_of, top_of
from byre.workspaces.ports import free_block


class Location(NamedTuple):
    """A folder's real path, and the checkout that it is in."""

    path: str
    top: str  # The top of its checkout. Outside a repository, the folder itself.


class Workspaces:
    def __init__(self, registry: Registry, journal: Journal, events: Events, signals: Signals) -> None:
        self._signals = signals
        self._registry = registry
        self._journal = journal
        self._events = events
        self._records: dict[str, WorkspaceRecord] = journal.load("workspaces", WorkspaceRecord)
        self._shown = {record.id: record.describe() for record in self}
        self._locks: defaultdict[str, asyncio.Lock] = defaultdict(asyncio.Lock)
        self._placed: dict[str, str] = {}  # The folder for which each session's workspace was chosen.
        for session in registry:
            if record := self._records.get(session.record.workspace or ""):
                self._placed[session.id] = session.record.spec.cwd
                session.load_workspace(record)
            elif session.state != "ended":
                self._follow(session)
        for record in self:
            if record.port is None:
                self.save(record)

    def __iter__(self) -> Iterator[WorkspaceRecord]:
        return (record for record in self.all_records() if record.is_listed)

    def all_records(self) -> list[WorkspaceRecord]:
        """Including worktrees that were removed."""
        return list(self._records.values())

    def lock(self, record: WorkspaceRecord) -> asyncio.Lock:
        """Held while its folder is being prepared, merged or removed, and until a new session in it is on record."""
        return self._locks[record.id]

    def lock_of(self, session: Session) -> asyncio.Lock:
        return self._locks[session.record.workspace or ""]

    def members(self, record: WorkspaceRecord) -> list[Session]:
        return [session for session in self._registry if session.workspace is record]

    def occupants(self, record: WorkspaceRecord) -> list[Session]:
        """The sessions that have not ended and are anywhere inside its folder."""
        return [session for session in self._registry if session.state != "ended" and _is_inside(session, record.path)]

    def working_in(self, folder: str) -> list[Session]:
        """The sessions whose folder is inside `folder`, including ended ones."""
        return [session for session in self._registry if is_within(session.shown.cwd, folder)]

    def writers(self, record: WorkspaceRecord) -> list[Session]:
        """The sessions that could change its work. A user's folder may contain other checkouts, which do not count."""
        inside = self.occupants(record) if record.worktree else self.members(record)
        return [session for session in inside if not session.record.service]

    @contextmanager
    def hold(self, record: WorkspaceRecord, why: str) -> Iterator[Callable[[], bool]]:
        """Hold its sessions' queues. Typing cannot be held, so this yields a test of whether any was used since."""
        sessions, worked = self.writers(record), set()

        def input_marks() -> list[tuple[str, float]]:
            return [(session.record.run.id, session.record.run.evidence.typed_at) for session in sessions]

        def on_changed(signal: Changed) -> None:
            if signal.session.is_working and signal.session in sessions:
                worked.add(signal.session)

        before = input_marks()
        with self._signals.listening(Changed, on_changed), ExitStack() as holds:
            for session in sessions:
                holds.enter_context(session.hold(why))
            yield lambda: bool(worked) or input_marks() != before

    async def find(self, reference: str) -> WorkspaceRecord:
        found = [record for record in self if reference == record.id] or [
            record for record in self if record.name == clean_name(reference[:LONGEST_NAME])
        ]
        if not found and os.path.isabs(reference) and "\0" not in reference:
            path = (await self.locate(reference)).path
            found = [record for record in self if record.path in (path, reference)]
        if not found:
            raise no_such("workspace", reference, "workspace ls")
        return found[0]

    async def locate(self, folder: str) -> Location:
        known = [record.path for record in self]

        def resolve() -> Location:
            path = _known_spelling(os.path.realpath(folder), known)
            return Location(legible(path), legible(_known_spelling(top_of(path) or path, known)))

        return await asyncio.to_thread(resolve)

    def at(self, path: str) -> WorkspaceRecord | None:
        return next((record for record in self if record.path == path), None)

    def ensure_for(self, location: Location) -> WorkspaceRecord:
        """The nearest enclosing workspace within the folder's checkout, made if there is none."""
        enclosing = [
            record for record in self if is_within(location.path, record.path) and is_within(record.path, location.top)
        ]
        if enclosing:
            return max(enclosing, key=lambda record: len(record.path))
        return self.save(self.new_record(location.top))

    async def of(self, session: Session) -> WorkspaceRecord:
        return session.workspace or self.ensure_for(await self.locate(session.shown.cwd))

    def new_record(self, path: str, name: str = "") -> WorkspaceRecord:
        return WorkspaceRecord(secrets.token_hex(4), name or self._default_name(path), path)

    async def add(self, folder: str, name: str | None) -> WorkspaceRecord:
        name = clean_name(name or "")
        path = (await self.existing(folder)).path
        record = self.at(path) or self.new_record(path)
        return self.rename(record, name) if name else self.save(record)

    async def existing(self, folder: str) -> Location:
        if "\0" in folder:
            raise ByreError("invalid", "a folder's name cannot hold a NUL character")
        await asyncio.to_thread(require_folder, folder, "create it, or name another")
        return await self.locate(folder)

    def rename(self, record: WorkspaceRecord, text: str) -> WorkspaceRecord:
        name = clean_name(text) or self._default_name(record.path, record)
        if holder := next((other for other in self if other.name == name and other is not record), None):
            raise ByreError("conflict", f"the name {name!r} belongs to the workspace at {holder.path}; choose another")
        record.name = name
        return self.save(record)

    def save(self, record: WorkspaceRecord, *, durable: bool = True) -> WorkspaceRecord:
        """Store the record, and announce whatever is now different about it and about its sessions."""
        self._records[record.id] = record
        if record.is_listed and (record.port is None or record.id not in self._shown):
            self._give_ports(record)
        self._journal.put("workspaces", record.id, record, durable=durable)
        before = self._shown.pop(record.id, None)
        if record.is_listed:
            if before is None and any(other.name == record.name and other is not record for other in self):
                record.name = self._default_name(record.path, record)
            shown = self._shown[record.id] = record.describe()
            if shown != before:
                self._events.emit("workspace.changed" if before else "workspace.created", None, shown)
        elif before:
            self._events.emit("workspace.removed", None, before)
        for session in self.members(record):
            session.set_workspace(record)
        return record

    def _give_ports(self, record: WorkspaceRecord) -> None:
        """A worktree that comes back keeps its block, unless another has been given that meanwhile."""
        if record.port is None or any(other.port == record.port and other is not record for other in self):
            record.port = self.spare_ports(record.path)

    def spare_ports(self, folder: str) -> int | None:
        in_use = {record.port for record in self}
        return free_block(folder, {record.port for record in self._records.values()}) or free_block(folder, in_use)

    def drop(self, record: WorkspaceRecord) -> None:
        self._records.pop(record.id, None)
        self._journal.delete("workspaces", record.id)
        if before := self._shown.pop(record.id, None):
            self._events.emit("workspace.removed", None, before)
        for session in self.members(record):
            self._placed.pop(session.id, None)
            session.set_workspace(None)

    def _default_name(self, path: str, owner: WorkspaceRecord | None = None) -> str:
        taken = {record.name for record in self if record is not owner}
        stem = one_line(os.path.basename(path), LONGEST_NAME - 10) or "/"
        return next(name for name in numbered(stem) if name not in taken)

    def on_changed(self, signal: Changed) -> None:
        self._follow(signal.session)

    def _follow(self, session: Session) -> None:
        """Assign a workspace to a session that was found outside byre, or has moved to another folder."""
        cwd = session.record.spec.cwd
        if session.workspace:
            self._placed.setdefault(session.id, cwd)
        if self._placed.get(session.id) != cwd and session.state != "ended":
            self._placed[session.id] = cwd
            session.tasks.spawn(self.place(session))

    async def place(self, session: Session) -> None:
        """Give the session the workspace that its folder is in, and that folder's branch."""
        cwd = self._placed[session.id] = session.record.spec.cwd
        location, branch = await self.locate(cwd), await asyncio.to_thread(branch_of, cwd)
        if session.record.spec.cwd == cwd and not session.is_removed:
            session.set_workspace(self.ensure_for(location))
            session.set_branch(branch)


def _is_inside(session: Session, folder: str) -> bool:
    workspace = session.workspace
    return is_within(session.shown.cwd, folder) or bool(workspace and is_within(workspace.path, folder))


def _known_spelling(path: str, known: list[str]) -> str:
    """The known path of the same folder, on file systems that ignore case or Unicode normalisation."""

    def folded(text: str) -> str:
        return unicodedata.normalize("NFC", text).casefold()

    for other in () if path in known else known:
        with suppress(OSError):
            if folded(other) == folded(path) and os.path.samefile(other, path):
                return other
    return path
