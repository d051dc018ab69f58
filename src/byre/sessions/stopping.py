"""Stopping a run: ask, wait, then kill it and all that it started."""

import signal

from byre.model.ending import Intent, Stop
from byre.model.process import Process
from byre.sessions.family import gone
from byre.sessions.registry import Entry, Registry
from byre.sessions.run import Run
from byre.sessions.tasks import happens
from byre.store.journal import Journal
from byre.system import processes

_FIRST_ASKING = 2.0
_SECOND_ASKING = 3.0
_FOR_THE_REST = 1.0


async def stop(entry: Entry, intent: Intent, registry: Registry, journal: Journal) -> None:
    """The caller holds the entry's lock. The intent is stored first, so that the next daemon would finish the job."""
    record = entry.record.run
    record.intent = intent
    if intent == "close" and record.stop and record.stop.state != "ended":
        record.stop = Stop("ended", "closed")
    entry.record.attention.unread &= not (intent == "close" and record.stop)
    registry.changed(entry, durable=True)
    await journal.committed()
    if run := entry.run:
        await _put_down(run)
    if intent == "close":
        entry.env = None
        for number in (signal.SIGTERM, signal.SIGKILL):
            for orphan in entry.record.orphans:
                processes.send_signal(orphan, number)
            await gone(entry.record.orphans, _FOR_THE_REST)


async def _put_down(run: Run) -> None:
    # Noted before anything dies: where orphans are not adopted, they could not be found afterwards.
    known = await run.family()
    for firmly, patience in ((False, _FIRST_ASKING), (True, _SECOND_ASKING)):
        if not run.exited.is_set():
            run.ask_to_quit(firmly)
            await happens(run.exited, patience)
    number = signal.SIGTERM
    for _ in range(20):  # They may still be forking.
        known = await _survivors(run, known)
        if not known:
            break
        for process in known:
            processes.send_signal(process, number)
            processes.send_signal(process, signal.SIGCONT)
        await gone(known, _FOR_THE_REST)
        number = signal.SIGKILL
    if not await happens(run.exited, _SECOND_ASKING) and run.record.keeper:
        processes.send_signal(run.record.keeper, signal.SIGKILL)  # It is stuck itself.
    await run.exited.wait()
    if await happens(run.preserved, _SECOND_ASKING):
        run.release()


async def _survivors(run: Run, known: list[Process]) -> list[Process]:
    return list(dict.fromkeys([*filter(processes.is_alive, known), *await run.family()]))
