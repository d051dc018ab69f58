"""What differs for a run in a sandbox: its keeper holds a warden, and its agent's word on files is not believed."""

import asyncio
import os
from itertools import pairwise
from pathlib import Path

from byre.agents.adapter import Adapter
from byre.core.session import Session
from byre.model.facts import Conversation, Fact, WorksIn
from byre.model.process import Process
from byre.model.records import LaunchSpec, RunRecord
from byre.system import processes
from byre.system.own import is_sandbox_init

_LOOK_EVERY = 0.005
_LONGEST_PAUSE = 0.2


async def find_program(session: Session, run: RunRecord) -> None:
    """From then on the run's process is the program itself, as it is without a sandbox."""
    pause = _LOOK_EVERY
    while run.reaper is None and (warden := run.process) and processes.is_alive(warden):
        if found := _inside(warden):
            run.reaper, run.process = found
            run.foreground = 0
            session.changed()
        else:
            await asyncio.sleep(pause := min(pause * 1.1, _LONGEST_PAUSE))


def _inside(warden: Process) -> tuple[Process, Process] | None:
    """The sandbox's first process, and the first that it has started."""
    below = processes.descendants(warden)
    for init, program in pairwise(below[:3]):
        if is_sandbox_init(processes.argv(init.pid)):
            return init, program
    return None


def is_believed(fact: Fact, spec: LaunchSpec, adapter: Adapter, known: str | None) -> bool:
    """byre would read a transcript for the agent wherever it pointed, and follow it into any checkout."""
    if isinstance(fact, WorksIn):
        return False
    if not (isinstance(fact, Conversation) and fact.transcript and spec.store and spec.sandbox):
        return True
    path, store = Path(fact.transcript), Path(spec.store)
    if adapter.is_recorded or fact.transcript == known:
        return True
    if fact.transcript != os.path.normpath(path) or not path.is_relative_to(store):
        return False
    shared = adapter.sandbox_folders(store, spec.sandbox.began_in)
    return any(Path(os.path.realpath(path)).is_relative_to(each.resolve()) for each in shared)
