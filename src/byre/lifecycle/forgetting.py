"""Removing stopped sessions from the list. Their conversations stay where the agents keep them."""

from msgspec import Struct

from byre.core.registry import Registry
from byre.core.session import RunStarted, Session
from byre.model.errors import ByreError
from byre.runs.runs import Runs
from byre.turns.turns import Turns

MOST_ENDED = 1000


class Forgetter(Struct):
    registry: Registry
    runs: Runs
    turns: Turns

    async def forget(self, session: Session) -> None:
        async with session.lock:
            if session.is_running:
                raise ByreError("conflict", f"{session.name!r} is running", "`byre close` ends it")
            if not session.is_removed:
                self.turns.abandon(session, "the session was forgotten")
                if run := self.runs.of(session):
                    run.release()
                self.registry.remove(session)

    def on_run_started(self, signal: RunStarted) -> None:
        ended = [session for session in self.registry if session.state == "ended" and session.record.run.released]
        for session in sorted(ended, key=lambda session: session.record.since)[:-MOST_ENDED]:
            if not (session.lock.locked() or _has_unmerged_work(session)):
                self.registry.remove(session)


def _has_unmerged_work(session: Session) -> bool:
    record = session.workspace
    return not session.record.owner and bool(
        record and record.worktree and (record.is_listed or record.changes or record.worktree.discarded)
    )
