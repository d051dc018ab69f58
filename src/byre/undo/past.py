"""A session's past turns, and the work of each."""

import asyncio
import os
from contextlib import suppress

from msgspec import Struct

from byre.api.undo import TurnSummary
from byre.api.workspaces import Diff, ShowDiff
from byre.core.session import Session
from byre.git import work
from byre.git.program import legible, some
from byre.model.errors import ByreError
from byre.model.workspace import Changes
from byre.undo.checkpoints import Checkpoints, checkout_of
from byre.undo.records import GAPS, PastTurn
from byre.undo.trees import count_lines, trees_of
from byre.workspaces.git_access import in_own_thread
from byre.workspaces.review import Review, with_text

_MOST_FILES = 50


class Past(Struct):
    checkpoints: Checkpoints
    review: Review

    async def load(self, session: Session) -> list[PastTurn]:
        await session.checkpointed(None)
        store = self.checkpoints.store
        turns = await in_own_thread(store.load, PastTurn, session.id) if store.exists else []
        has_worktree = session.workspace and session.workspace.worktree
        if not (turns or has_worktree) and await asyncio.to_thread(checkout_of, session) is None:
            where = f"{session.name!r} works in {session.shown.cwd}, which is not in a git repository"
            raise ByreError("invalid", f"{where}, so its turns have no checkpoints; `git init` there changes that")
        return turns

    async def summaries(self, session: Session) -> list[TurnSummary]:
        async with self.checkpoints.using():
            turns = await self.load(session)
            if uncounted := [turn for turn in turns if turn.work.changes and not turn.totals]:
                with suppress(ByreError):  # Without its repository, only the files are counted.
                    async with self.review.scratch_of(session, None) as scratch:
                        await in_own_thread(count_lines, scratch, self.checkpoints.store, uncounted)
                    await in_own_thread(self.checkpoints.store.save_totals, session.id, uncounted)
        return [_summary(turn) for turn in turns]

    async def diff(self, session: Session, wanted: ShowDiff) -> Diff:
        async with self.checkpoints.using():
            turns = await self.load(session)
            turn = numbered(session, turns, len(turns) if wanted.turn == "last" else wanted.turn or 0)
            if turn.failure and not turn.work.changes:
                raise ByreError("missing", no_checkpoint(turn))
            async with self.review.scratch_of(session, wanted.origin) as scratch:
                work.require_inside(scratch, wanted.paths)
                old, new = await in_own_thread(trees_of, scratch, self.checkpoints.store, turn.work.changes)
                files = await in_own_thread(work.changed_files, scratch, old, new, wanted.paths)
                diff = Diff(
                    range=f"{old}..{new}", files=files, base=f"the start of turn {turn.number}", notes=gaps(turn)
                )
                return await in_own_thread(with_text, scratch, diff, wanted)


def numbered(session: Session, turns: list[PastTurn], number: int) -> PastTurn:
    if not 0 < number <= len(turns):
        has = f"its turns go from 1 to {len(turns)}" if turns else "it has not finished one yet"
        raise ByreError("not_found", f"{session.name!r} has no such turn: {has}")
    return turns[number - 1]


def no_checkpoint(turn: PastTurn) -> str:
    lack = "has a checkpoint only of what was uncommitted" if turn.work.changes else "has no checkpoint"
    return f"turn {turn.number} {lack}: {turn.failure}"


def gaps(turn: PastTurn) -> list[str]:
    """What the turn is known to have changed beyond the reach of its checkpoints."""
    kinds = {why: [os.fsdecode(path) for path, found in turn.gaps.items() if found == gap] for gap, why in GAPS.items()}
    return [f"not covered in turn {turn.number}: {why} {some(paths, 5)}" for why, paths in kinds.items() if paths]


def _summary(turn: PastTurn) -> TurnSummary:
    return TurnSummary(
        number=turn.number,
        turn=turn.turn,
        prompt=turn.prompt,
        began=turn.began,
        changes=turn.totals or Changes(len(turn.work.changes), 0, 0),
        files=[legible(os.fsdecode(change.path)) for change in turn.work.changes[:_MOST_FILES]],
        committed=turn.work.moves_branch or turn.keeps_commits,
        undone=bool(turn.undone),
        notes=[no_checkpoint(turn)] if turn.failure else gaps(turn),
    )
