"""Takes a checkpoint before and after each turn. A turn goes ahead even if that fails, and then says why it has none.

A message from byre waits for its checkpoint. One that a person types cannot, so the checkpoint is begun at their Enter,
or else when byre learns of the turn, and is corrected for whatever the agent has done by then.
"""

import asyncio
import logging
import os
import time
from collections import deque
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from typing import NamedTuple, ParamSpec, TypeVar
from weakref import WeakKeyDictionary, WeakSet

from byre.api.origin import Origin
from byre.core.registry import Registry
from byre.core.session import Changed, EnterPressed, Removed, RunStarted, Session
from byre.git.program import Git, legible
from byre.model.errors import ByreError
from byre.model.turn import Turn
from byre.system.paths import Home
from byre.system.repository import top_of
from byre.system.tasks import Alarm, TaskGroup
from byre.undo import recording, store
from byre.undo.records import Checkpoint, Effect, OpenTurn, PastTurn
from byre.workspaces.git_access import git_for, in_own_thread

log = logging.getLogger(__name__)

_P = ParamSpec("_P")
_T = TypeVar("_T")

_BEGINS_WITHIN = 10.0  # From an Enter to the turn that it began.
_TRIM_AFTER = 60.0


class _Early(NamedTuple):
    """A checkpoint that was begun in case a turn follows."""

    at: float
    taking: asyncio.Task[OpenTurn | None]


class Checkpoints:
    def __init__(self, home: Home, registry: Registry, tasks: TaskGroup) -> None:
        self._home = home
        self._registry = registry
        self._tasks = tasks
        self.store = store.Store(home.checkpoints)
        self._early: WeakKeyDictionary[Session, deque[_Early]] = WeakKeyDictionary()
        self._observed: WeakSet[Session] = WeakSet()
        self._users = 0
        self._free = asyncio.Condition()
        self._trimming = Alarm(tasks, lambda: tasks.spawn(self._trim()))
        self._trimming.within(_TRIM_AFTER)

    @asynccontextmanager
    async def using(self) -> AsyncIterator[None]:
        """Nothing is trimmed meanwhile."""
        async with self._free:
            self._users += 1
        try:
            yield
        finally:
            self._users -= 1
            self._tasks.spawn(self._announce_free())

    async def _announce_free(self) -> None:
        async with self._free:
            self._free.notify_all()

    async def _trim(self) -> None:
        if not self.store.exists:
            return
        with suppress(ByreError):
            owners = await in_own_thread(self.store.owners)
            async with self._free:
                await self._free.wait_for(lambda: not self._users)
                gone = {owner for owner in owners if not (self._registry.get(owner) or os.path.isdir(owner))}
                if gone or self.store.size > store.LARGEST:
                    await in_own_thread(self.store.trim, gone)

    def on_removed(self, signal: Removed) -> None:
        self._trimming.within(_TRIM_AFTER)

    async def git_at(self, session: Session, top: str) -> Git:
        return await git_for(self._home, top, Origin(session.env or dict(os.environ), umask=session.record.spec.umask))

    # Before a turn.

    def on_run_started(self, signal: RunStarted) -> None:
        """Its arguments may hold a first prompt."""
        if signal.session.mode == "terminal" and not signal.session.record.run.again:
            self._take_early(signal.session)

    def on_enter(self, signal: EnterPressed) -> None:
        self._take_early(signal.session)

    def _take_early(self, session: Session) -> None:
        early = self._early.setdefault(session, deque(maxlen=3))
        if session.holds_agent and not session.is_working and all(each.taking.done() for each in early):
            early.append(_Early(now := time.time(), session.tasks.spawn(self._open(session, now, has_begun=True))))

    def on_changed(self, signal: Changed) -> None:
        """byre learns late of every turn in another terminal, so the first one too needs something earlier."""
        if (session := signal.session).is_observed and session.is_running and session not in self._observed:
            self._observed.add(session)
            if not (session.record.worked_at or session.is_working):
                session.tasks.spawn(self._take_first(session))

    async def _take_first(self, session: Session) -> None:
        if top := await asyncio.to_thread(checkout_of, session):
            with suppress(ByreError):
                async with self.using():
                    await in_own_thread(recording.take_latest, await self.git_at(session, top), self.store)

    async def before_turn(self, session: Session, turn: Turn | None) -> None:
        is_held = turn is not None and turn.origin == "byre"
        began = time.time() if is_held else turn.created if turn else session.record.since
        early = [each for each in self._early.pop(session, ()) if 0 <= began - each.at < _BEGINS_WITHIN]
        async with self.using():
            if opened := await (early[-1].taking if early and not is_held else self._open(session, began, not is_held)):
                opened.turn, opened.prompt = (turn.id, turn.prompt) if turn else (None, "")
                await self._quietly(self.store.save, (session.id, opened))

    async def _open(self, session: Session, began: float, has_begun: bool) -> OpenTurn | None:
        if (top := await asyncio.to_thread(checkout_of, session)) is None:
            return None
        opened = OpenTurn(None, "", top, began)
        try:
            async with self.using():
                git = await self.git_at(session, top)
                await in_own_thread(recording.take_before, git, self.store, opened, has_begun=has_begun)
                if has_begun and opened.before:  # It may wait for its turn, and must not be trimmed meanwhile.
                    await in_own_thread(self.store.save, (top, opened.before))
        except (ByreError, OSError) as error:
            opened.before, opened.failure = None, str(error)
        return opened

    # After it.

    async def after_turn(self, session: Session, turn: Turn | None) -> None:
        if not self.store.exists:
            return
        async with self.using():
            if (opened := await self._quietly(self.store.one, OpenTurn, session.id)) is None:
                return
            ended = session.record.worked_at
            past = PastTurn(0, opened.turn, opened.prompt, opened.top, None, opened.began, ended, Effect())
            past.unsure, past.failure = opened.unsure, opened.failure
            past.workspace, past.shared_with = session.record.workspace, await self._others(session, past)
            if turn and opened.turn not in (
                None,
                turn.id,
            ):  # A daemon died between the two, so who did what is unknown.
                past.turn, past.prompt, past.ended = turn.id, turn.prompt, opened.began
            latest = await self._compare(session, opened.before, past) if opened.before else None
            await self._quietly(self._close, session.id, past, latest)
        if self.store.size > store.LARGEST:
            self._trimming.within(0)

    async def _compare(self, session: Session, before: Checkpoint, past: PastTurn) -> Checkpoint | None:
        record = session.workspace
        own = record.worktree if record and record.path == past.top else None
        try:
            git = await self.git_at(session, past.top)
            return await in_own_thread(recording.take_after, git, self.store, before, past, own)
        except (ByreError, OSError) as error:
            past.failure = str(error)
            await self._quietly(recording.compare_without_git, self.store, before, past)
            return None

    def _close(self, session: str, past: PastTurn, latest: Checkpoint | None) -> None:
        past.number = self.store.next_number(session)
        self.store.save((session, past), *([(past.top, latest)] if latest else []), closing=session)

    async def _others(self, session: Session, past: PastTurn) -> list[str]:
        active = [s for s in self._registry if s is not session and (s.is_working or s.record.worked_at > past.began)]
        return [other.name for other in await self.sharing(past.top, active)]

    async def sharing(self, top: str, sessions: list[Session]) -> list[Session]:
        """Those that are in this checkout."""
        return await asyncio.to_thread(lambda: [s for s in sessions if checkout_of(s) == top]) if sessions else []

    async def _quietly(self, work: Callable[_P, _T], *args: _P.args, **kwargs: _P.kwargs) -> _T | None:
        try:
            return await in_own_thread(work, *args, **kwargs)
        except ByreError as error:
            log.warning("%s", error)
            return None


def checkout_of(session: Session) -> str | None:
    """An agent may rename the folder that it is in."""
    folders = filter(os.path.isdir, (session.shown.cwd, session.workspace.path if session.workspace else ""))
    top = top_of(os.path.realpath(folder)) if (folder := next(folders, None)) else None
    return top and legible(top)
