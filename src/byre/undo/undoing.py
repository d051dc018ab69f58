"""Undo and redo. Each stores what it overwrites before it touches a file, and the other brings exactly that back."""

import asyncio
import logging
import os
from collections import defaultdict
from collections.abc import AsyncIterator
from contextlib import ExitStack, asynccontextmanager

from msgspec import Struct, field, structs

from byre.api.undo import Redo, Undo, Undone
from byre.core.registry import Registry
from byre.core.session import Session
from byre.git.program import Git, legible, some
from byre.git.repository import fingerprint, operation_in_progress
from byre.model.errors import ByreError
from byre.model.workspace import Worktree
from byre.system.tasks import TaskGroup
from byre.undo import recording
from byre.undo.applying import apply_to_files, apply_to_git
from byre.undo.checkpoints import Checkpoints, checkout_of
from byre.undo.past import Past, gaps, no_checkpoint, numbered
from byre.undo.records import Action, Effect, PastTurn
from byre.undo.reverting import Reversal
from byre.workspaces.changes import ChangeTracker
from byre.workspaces.git_access import in_own_thread, is_folder, locked
from byre.workspaces.workspaces import Workspaces

log = logging.getLogger(__name__)

_FREE_WITHIN = 2.0


class Undoer(Struct):
    registry: Registry
    workspaces: Workspaces
    changes: ChangeTracker
    checkpoints: Checkpoints
    past: Past
    tasks: TaskGroup
    _one_at_a_time: defaultdict[str, asyncio.Lock] = field(default_factory=lambda: defaultdict(asyncio.Lock))

    async def perform(self, session: Session, wanted: Redo) -> Undone:
        """`wanted` may be an `Undo`."""
        return await self.tasks.finish(self._perform(session, wanted))

    async def _perform(self, session: Session, wanted: Redo) -> Undone:
        _require_idle([session])
        async with self._one_at_a_time[session.id], self.checkpoints.using():
            with ExitStack() as holds:
                holds.enter_context(session.hold("a turn is being taken back"))
                turns = await self.past.load(session)
                earlier = await self._finish_earlier(session)
                if earlier and wanted.key and earlier.key == wanted.key:
                    return earlier.result
                chosen = _to_undo(session, turns, wanted.to) if isinstance(wanted, Undo) else _to_redo(session, turns)
                top = await asyncio.to_thread(_top_of, session, chosen)
                sharing = await self.checkpoints.sharing(top, [other for other in self.registry if other.is_running])
                for other in sharing:
                    holds.enter_context(other.hold("a turn is being taken back"))
                async with (
                    self._workspace_of(session),
                    locked(await self.checkpoints.git_at(session, top), top) as git,
                ):
                    for other in sharing:
                        await other.checkpointed(None)
                    _require_idle(sharing)
                    number = max(turn.undone for turn in turns) + 1 if isinstance(wanted, Undo) else 0
                    result, effect = await in_own_thread(self._plan, git, session, chosen, number)
                    passed_over = [turn for turn in turns[result.turns[0] :] if number and not turn.did_something]
                    result.notes.extend(note for turn in passed_over for note in gaps(turn))
                    if wanted.dry_run:
                        return result
                    _require_agreed(result, wanted)
                    _require_idle(sharing)
                    return await self._carry_out(git, session, chosen, Action(wanted.key, top, result, effect))

    @asynccontextmanager
    async def _workspace_of(self, session: Session) -> AsyncIterator[None]:
        """It does not wait out a merge: by then the user may want something else."""
        lock = self.workspaces.lock_of(session)
        try:
            await asyncio.wait_for(lock.acquire(), _FREE_WITHIN)
        except TimeoutError:
            raise ByreError("busy", "nothing was changed: its work is being merged, pushed or set up; wait") from None
        try:
            yield
        finally:
            lock.release()

    def _plan(self, git: Git, session: Session, turns: list[PastTurn], number: int) -> tuple[Undone, Effect]:
        """Marks the turns as they will be, in memory. `number` is that of the undo, and 0 for a redo."""
        if what := operation_in_progress(git):
            raise ByreError("conflict", f"nothing was changed: {what} is under way in {git.folder}; finish or abort it")
        reversal, warnings, notes = Reversal(git, self.checkpoints.store, _own_worktree(session, git.folder)), [], []
        for turn in turns:
            if number and turn.last is None:
                warnings += _doubts(turn)
            notes += [*gaps(turn), *[f"the commits of turn {turn.number} stay as they are"] * turn.keeps_commits]
            turn.last, turn.undone = reversal.reverse(turn), number
        reversal.require_room()
        if reversal.overlaps:
            warnings.append(f"later edits to {_names(reversal.overlaps)} would be overwritten")
        if folders := {folder for turn in turns for folder in turn.ignored_folders}:
            notes.append(f"not covered: whatever happened inside {_names(folders, 5)}, which git ignores")
        effect = reversal.total
        return Undone(
            turns=sorted(turn.number for turn in turns),
            undone=bool(number),
            files=[legible(os.fsdecode(change.path)) for change in effect.changes],
            commit=effect.heads[1] if effect.heads and effect.moves_branch else None,
            warnings=warnings,
            notes=[*notes, *reversal.notes],
            plan=fingerprint(repr(([turn.number for turn in turns], number, effect))),
        ), effect

    async def _carry_out(self, git: Git, session: Session, turns: list[PastTurn], action: Action) -> Undone:
        store = self.checkpoints.store
        assert action.unfinished
        before = await in_own_thread(store.load, PastTurn, session.id)
        await in_own_thread(store.save, *((session.id, turn) for turn in turns), (session.id, action))
        try:
            await in_own_thread(apply_to_git, git, action.unfinished)
        except ByreError as error:
            untouched = [before[turn.number - 1] for turn in turns]
            void = Action(None, action.top, action.result, None)
            await in_own_thread(store.save, *((session.id, turn) for turn in untouched), (session.id, void))
            raise error.reworded(f"nothing was changed: {error.cause}") from None
        return await self._write_files(git, session, action)

    async def _write_files(self, git: Git, session: Session, action: Action) -> Undone:
        store, result = self.checkpoints.store, action.result
        assert action.unfinished
        if left := await in_own_thread(apply_to_files, git.folder, store, action.unfinished, session.shown.cwd):
            note = f"left {_names(set(left))} alone, which changed meanwhile or cannot be written"
            result = structs.replace(result, notes=[*result.notes, note])
        if session.holds_agent and (result.files or result.commit):
            session.tell_agent(_news(result))
        await in_own_thread(store.save, (session.id, Action(action.key, action.top, result, None)))
        await in_own_thread(recording.take_latest, git, store)
        if session.workspace:
            self.changes.refresh_soon(session.workspace)
        return result

    async def _finish_earlier(self, session: Session) -> Action | None:
        action = await in_own_thread(self.checkpoints.store.one, Action, session.id)
        if action and action.unfinished and await is_folder(action.top):
            async with locked(await self.checkpoints.git_at(session, action.top), action.top) as git:
                await in_own_thread(apply_to_git, git, action.unfinished)
                action.result = await self._write_files(git, session, action)
        return action

    async def resume(self) -> None:
        """Finish what the last daemon was in the middle of, before any turn is handed over."""
        if not self.checkpoints.store.exists:
            return
        try:
            for owner in await in_own_thread(self.checkpoints.store.unfinished):
                if session := self.registry.get(owner):
                    async with self._one_at_a_time[session.id], self.checkpoints.using():
                        await self._finish_earlier(session)
        except ByreError as error:
            log.warning("cannot finish an undo: %s", error)


def _to_undo(session: Session, turns: list[PastTurn], to: int | None) -> list[PastTurn]:
    """Newest first."""
    if to:
        numbered(session, turns, to)
    chosen = [turn for turn in reversed(turns) if turn.did_something and not turn.undone and turn.number > (to or 0)]
    if to is None:
        chosen = chosen[:1]
    if not chosen:
        since = f" after turn {to}" if to else ""
        beyond = "".join(f"; {note}" for turn in turns[to or 0 :][-3:] for note in gaps(turn))
        raise ByreError("conflict", f"there is nothing to undo: {session.name!r} has no changes left{since}{beyond}")
    return chosen


def _to_redo(session: Session, turns: list[PastTurn]) -> list[PastTurn]:
    if not (last := max((turn.undone for turn in turns), default=0)):
        raise ByreError("conflict", f"there is nothing to redo: no turn of {session.name!r} is undone")
    return [turn for turn in turns if turn.undone == last]


def _top_of(session: Session, turns: list[PastTurn]) -> str:
    """A workspace may have been moved since."""
    now = checkout_of(session)
    tops = {
        now if now and turn.workspace == session.record.workspace and not os.path.isdir(turn.top) else turn.top
        for turn in turns
    }
    if len(tops) > 1:
        raise ByreError("conflict", f"nothing was changed: those turns worked in {some(tops)}; undo them one by one")
    if not os.path.exists(f"{(top := tops.pop())}/.git"):
        raise ByreError(
            "missing", f"nothing was changed: the checkout {top} is gone", "`byre resume` brings a worktree back"
        )
    return top


def _own_worktree(session: Session, top: str) -> Worktree | None:
    return record.worktree if (record := session.workspace) and record.path == top else None


def _require_idle(sessions: list[Session]) -> None:
    for session in sessions:
        if session.is_running and (why := session.why_busy):
            raise ByreError("busy", f"nothing was changed: {session.name!r} is busy, as {why}; wait, or interrupt it")


def _doubts(turn: PastTurn) -> list[str]:
    """Why what its checkpoints hold may not be exactly its own work."""
    doubts = [no_checkpoint(turn)] if turn.failure else []
    if turn.shared_with and turn.work.changes:
        files = _names({change.path for change in turn.work.changes})
        doubts.append(f"{some(turn.shared_with)} worked there during turn {turn.number}, and may have changed {files}")
    if turn.unsure:
        when = f"just as turn {turn.number} began or ended"
        doubts.append(f"{_names(set(turn.unsure))} changed {when}, so an edit by hand may be taken for its work")
    return doubts


def _require_agreed(result: Undone, wanted: Redo) -> None:
    if wanted.plan not in (None, result.plan):
        raise ByreError("conflict", "nothing was changed: the turns or the files have changed since; look again")
    if result.warnings and not (wanted.force or wanted.plan):
        other = "redo" if result.undone else "undo"
        way_out = f"--force goes ahead, and `byre {other}` then brings back whatever that overwrote"
        raise ByreError("conflict", f"nothing was changed: {'; '.join(result.warnings)}", way_out)


def _news(result: Undone) -> str:
    what = "took back" if result.undone else "put back"
    commit = f" The branch is now at {result.commit[:10]}." if result.commit else ""
    turns = "one earlier turn" if len(result.turns) == 1 else f"{len(result.turns)} earlier turns"
    files = f" These files changed: {some(result.files, 20)}." if result.files else ""
    return f"The user {what} your work of {turns} with byre {'undo' if result.undone else 'redo'}.{files}{commit}"


def _names(paths: set[bytes], most: int = 50) -> str:
    return some(map(os.fsdecode, paths), most)
