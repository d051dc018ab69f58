"""Keeps the transcript of each session that has not ended, for agents that delete old ones.

A copy is a hard link where it can be, which takes no room and is always up to date.
"""

import asyncio
import logging
import os
import shutil
from collections import defaultdict
from contextlib import suppress
from pathlib import Path

from byre.agents.adapter import Adapter
from byre.agents.configuration import Configuration
from byre.core.registry import Registry
from byre.core.session import Changed, Removed, Session
from byre.model.records import SessionRecord
from byre.model.turn import Turn
from byre.system.paths import Home
from byre.system.tasks import TaskGroup

log = logging.getLogger(__name__)


class TranscriptCopies:
    def __init__(self, home: Home, registry: Registry, configuration: Configuration, tasks: TaskGroup) -> None:
        self._tasks = tasks
        self._folder = Path(home.transcripts)
        self._configuration = configuration
        self._kept: dict[str, object] = {}  # By session, how it stood when its copy was last updated.
        self._locks: defaultdict[str, asyncio.Lock] = defaultdict(asyncio.Lock)
        for session in registry:
            if session.state != "ended":
                self._consider(session)

    def _adapter(self, record: SessionRecord) -> Adapter:
        spec = record.agent_spec
        return self._configuration.catalog.running(spec.agent, spec.like).adapter

    def on_changed(self, signal: Changed) -> None:
        self._consider(signal.session)

    def on_removed(self, signal: Removed) -> None:
        self._kept.pop(signal.session.id, None)
        self._tasks.spawn(self.update(signal.session))

    def _consider(self, session: Session) -> None:
        record = session.record
        standing = (record.conversation, record.transcript, record.run.stop)
        if self._kept.get(session.id) != standing and self._adapter(record).deletes_transcripts:
            self._kept[session.id] = standing
            self._tasks.spawn(self.update(session))

    async def after_turn(self, session: Session, turn: Turn | None) -> None:
        if self._adapter(session.record).deletes_transcripts:
            await self.update(session)

    async def update(self, session: Session) -> None:
        async with self._locks[session.id]:
            record, store = session.record, session.record.agent_spec.store
            try:
                if record.state == "ended" or session.is_removed:
                    await asyncio.to_thread(shutil.rmtree, self._folder / session.id, ignore_errors=True)
                elif store and (conversation := record.conversation):
                    await asyncio.to_thread(self._keep, session.id, self._adapter(record), Path(store), conversation)
            except OSError as error:
                log.warning("cannot keep the transcript of %s: %s", session.id, error)

    def _keep(self, session: str, adapter: Adapter, store: Path, conversation: str) -> None:
        """A copy lies under the session's id, at the place that the original has in its store."""
        if original := adapter.transcript(store, conversation):
            copy = self._folder / session / original.relative_to(store)
            if not (copy.exists() and copy.samefile(original)):
                _duplicate(original, copy)
                for earlier in (self._folder / session).rglob("*"):
                    if earlier != copy and earlier.is_file():
                        earlier.unlink()

    def _find(self, record: SessionRecord) -> tuple[Path | None, Path | None]:
        """Where the original is or belongs, and the copy if the original is gone."""
        adapter, store = self._adapter(record), record.agent_spec.store
        if not (adapter.deletes_transcripts and store and record.conversation):
            return None, None
        if original := adapter.transcript(Path(store), record.conversation):
            return original, None
        copy = adapter.transcript(self._folder / record.id, record.conversation)
        return copy and store / copy.relative_to(self._folder / record.id), copy

    async def is_the_only_one(self, record: SessionRecord) -> bool:
        return (await asyncio.to_thread(self._find, record))[1] is not None

    async def put_back(self, record: SessionRecord) -> None:
        """Before the conversation is resumed. It is also made to look recent, since agents tidy up as they start."""

        def restore() -> None:
            original, copy = self._find(record)
            if original and copy:
                _duplicate(copy, original)
            if original and not original.is_symlink():
                self._adapter(record).renew(original)

        async with self._locks[record.id]:
            with suppress(OSError):  # The planner then says that the transcript is missing.
                await asyncio.to_thread(restore)


def _duplicate(source: Path, target: Path) -> None:
    """No link is followed, since a sandbox could have put one in either place."""
    target.parent.mkdir(parents=True, exist_ok=True)
    draft = target.with_name(f".{target.name}.new")
    draft.unlink(missing_ok=True)
    try:
        os.link(source, draft, follow_symlinks=False)
    except OSError:  # They are on different file systems.
        with (
            open(os.open(source, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK), "rb") as original,
            draft.open("xb") as copy,
        ):
            shutil.copyfileobj(original, copy)
    draft.replace(target)
