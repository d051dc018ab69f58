"""Follows an agent into a worktree that it made itself, as with `claude -w`, and out of it again."""

import asyncio
import os
from contextlib import suppress

from byre.core.session import Heard, Session
from byre.model.facts import Ready, WorksIn
from byre.system import processes
from byre.system.repository import branch_of, repository_of, top_of


def on_heard(signal: Heard) -> None:
    session, fact = signal.session, signal.fact
    if isinstance(fact, Ready) and (process := session.record.run.process):
        fact = WorksIn(processes.folder(process.pid) or "")  # A protocol names the folder only with the first turn.
    if isinstance(fact, WorksIn) and fact.folder not in ("", session.record.run.folder or session.record.spec.cwd):
        session.note_folder(fact.folder)
        session.tasks.spawn(_follow(session, fact.folder))


async def _follow(session: Session, folder: str) -> None:
    run, cwd = session.record.run, session.record.agent_spec.cwd
    moved, branch = await asyncio.to_thread(lambda: (_is_another_checkout(cwd, folder), branch_of(folder)))
    if moved and session.record.run is run and run.folder == folder:
        session.follow_agent(folder, branch)


def _is_another_checkout(before: str, now: str) -> bool:
    """Whether `now` is in another checkout of the same repository. Any other move is only a `cd`."""
    with suppress(OSError, ValueError):
        if now.isprintable() and os.path.isabs(now) and os.path.isdir(now):
            old, new = top_of(os.path.realpath(before)), top_of(os.path.realpath(now))
            gone = not os.path.isdir(before)
            return bool(new and (gone or (old and old != new and repository_of(old) == repository_of(new))))
    return False
