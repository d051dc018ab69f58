"""What a new daemon finds: stored sessions, their keepers, and whatever the last daemon left half done."""

import asyncio
import os
import shutil
from collections import defaultdict
from contextlib import suppress

import msgspec

from byre.model.records import SessionRecord
from byre.sessions.launch import open_run
from byre.sessions.link import Link, Welcome
from byre.sessions.registry import Entry
from byre.sessions.run import Surroundings
from byre.sessions.stopping import stop
from byre.sessions.tasks import spawn
from byre.store.checkpoints import Checkpoints
from byre.store.journal import Journal
from byre.system.paths import Home

_PATIENCE = 2.0  # A stuck keeper must not keep the daemon from serving the others.


async def load_records(home: Home, journal: Journal, checkpoints: Checkpoints) -> list[SessionRecord]:
    """The stored sessions, with any that the database has lost taken from their checkpoints and keepers."""
    records: dict[str, SessionRecord] = journal.load("sessions", SessionRecord)

    def consider(found: SessionRecord) -> None:
        if found.id not in records or found.revision > records[found.id].revision:
            records[found.id] = found
            journal.put("sessions", found.id, found)

    if journal.damage:
        for found in checkpoints.records():
            consider(found)
    named = {record.run.id for record in records.values() if not record.run.released}
    for run_id in set(os.listdir(home.runs)) - named:
        with suppress(OSError, TimeoutError):
            welcome = await _greet(home, run_id)
            if welcome is None:
                shutil.rmtree(home.run(run_id), ignore_errors=True)
            elif welcome.pid:
                consider(_record_in(welcome))
    return list(records.values())


async def adopt_keeper(around: Surroundings, run_id: str) -> None:
    """Follow a keeper that has made its folder again only after this daemon had started without it."""
    welcome, registry = None, around.registry
    with suppress(OSError, TimeoutError):
        welcome = await _greet(around.home, run_id)
    if welcome and welcome.pid and not registry.get((record := _record_in(welcome)).id):
        if registry.named(record.name or record.default_name):
            record.name = f"{record.recipe.agent}-{record.id}"
        spawn(_resume(registry.add(record), around, {}))


async def _greet(home: Home, run_id: str) -> Welcome | None:
    link, welcome = await asyncio.wait_for(Link.open(home.run(run_id)), _PATIENCE)
    link.close()
    if welcome and welcome.terminal is not None:
        os.close(welcome.terminal)
    return welcome


def _record_in(welcome: Welcome) -> SessionRecord:
    """The session as it was when this run began."""
    record = msgspec.json.decode(welcome.spec["record"], type=SessionRecord)
    if record.recipe.mode == "headless":
        record.run.intent = "restart"  # The protocol's state is lost, so the next turn needs a new run.
    return record


async def reconnect(around: Surroundings) -> None:
    """Follow every keeper again. Returns once each session's state is current, or has had its chance."""
    if entry := around.registry.get(around.screens.guard.culprit or ""):
        entry.record.run.strikes += 1
        around.screens.checkpoints.remove(entry.id)
        around.registry.save(entry, durable=True)
        await around.journal.committed()
    around.screens.guard.arm()
    unwritten: defaultdict[str, dict[int, bytes]] = defaultdict(dict)
    for key, body in around.journal.load("writes", bytes).items():
        run_id, _, number = key.partition(":")
        if around.journal.replaced:
            around.journal.delete("writes", key)  # Its turn has failed, and the keeper will not confirm it again.
        else:
            unwritten[run_id][int(number)] = body
    entries = [entry for entry in around.registry if not entry.record.run.released]
    for entry in around.registry:
        if entry.record.run.released:
            _give_up_restart(entry, around)
        elif around.journal.replaced and entry.record.recipe.mode == "headless" and entry.is_running:
            # The protocol's state is older than the agent's. The next turn resumes the conversation in a new run.
            entry.record.run.intent = entry.record.run.intent or "restart"
            around.registry.save(entry)
    if entries:
        await asyncio.wait([spawn(_resume(entry, around, unwritten)) for entry in entries], timeout=_PATIENCE)


async def _resume(entry: Entry, around: Surroundings, unwritten: dict[str, dict[int, bytes]]) -> None:
    run = open_run(entry, around)
    await run.connect(unwritten.get(run.record.id))
    if run.record.intent:
        spawn(_finish_stopping(entry, around))
    await run.settled.wait()


async def _finish_stopping(entry: Entry, around: Surroundings) -> None:
    async with entry.lock:
        if intent := entry.record.run.intent:
            await stop(entry, intent, around.registry, around.journal)
            _give_up_restart(entry, around)


def _give_up_restart(entry: Entry, around: Surroundings) -> None:
    """The session is lost until its caller asks again, as the command line does by itself."""
    if entry.record.run.intent == "restart":
        entry.record.run.intent = None
        around.registry.changed(entry)
