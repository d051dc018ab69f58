"""A new daemon's start: loading sessions, reconnecting to keepers, and finishing what the last one began."""

import asyncio
import os
import shutil
from collections import defaultdict
from contextlib import suppress

import msgspec
from msgspec import Struct

from byre.core.registry import Registry
from byre.core.session import Session
from byre.model.records import SessionRecord
from byre.runs.link import Link, Welcome
from byre.runs.runs import Runs
from byre.runs.screen import Screens
from byre.store.journal import Journal
from byre.store.screen_snapshots import ScreenSnapshots
from byre.system.paths import Home, keyed_names

_KEEPER_TIMEOUT = 2.0  # A stuck keeper must not keep the daemon from serving the others.


async def load_records(home: Home, journal: Journal, snapshots: ScreenSnapshots) -> list[SessionRecord]:
    """The stored sessions, with any that the database has lost taken from their snapshots and keepers."""
    records: dict[str, SessionRecord] = journal.load("sessions", SessionRecord)

    def keep_newer(found: SessionRecord) -> None:
        if found.id not in records or found.revision > records[found.id].revision:
            records[found.id] = found
            journal.put("sessions", found.id, found)

    if journal.damage:
        for found in snapshots.records():
            keep_newer(found)
    known = {record.run.id for record in records.values() if not record.run.released}
    for run_id in set(keyed_names(home.runs, 16)) - known:
        with suppress(OSError, TimeoutError):
            welcome = await _greet(home, run_id)
            if welcome is None:
                shutil.rmtree(home.run(run_id), ignore_errors=True)
            elif welcome.pid:
                keep_newer(_record_in(welcome))
    return list(records.values())


async def _greet(home: Home, run_id: str) -> Welcome | None:
    link, welcome = await asyncio.wait_for(Link.open(home.run(run_id)), _KEEPER_TIMEOUT)
    link.close()
    if welcome and welcome.terminal is not None:
        os.close(welcome.terminal)
    return welcome


def _record_in(welcome: Welcome) -> SessionRecord:
    """The session as it was when this run began."""
    record = msgspec.json.decode(welcome.spec["record"], type=SessionRecord)
    if record.spec.mode == "headless":
        record.run.intent = "restart"  # The protocol's state is lost, so the next turn needs a new run.
    return record


class Recovery(Struct):
    home: Home
    registry: Registry
    runs: Runs
    journal: Journal
    screens: Screens

    async def reconnect(self) -> None:
        """Reconnect to every keeper. Returns once each session's state is current, or after a timeout."""
        if culprit := self.registry.get(self.screens.guard.culprit or ""):
            culprit.blame_for_crash()
            self.screens.snapshots.remove(culprit.id)
            await self.journal.committed()
        self.screens.guard.arm()
        unwritten: defaultdict[str, dict[int, bytes]] = defaultdict(dict)
        for key, body in self.journal.load("writes", bytes).items():
            run_id, _, number = key.partition(":")
            if self.journal.replaced:
                self.journal.delete("writes", key)  # Its turn has failed, and the keeper will not confirm it again.
            else:
                unwritten[run_id][int(number)] = body
        following = []
        for session in self.registry:
            run = session.record.run
            if run.released:
                session.abandon_restart()
                continue
            if self.journal.replaced and session.mode == "headless" and session.is_running and not run.intent:
                # The protocol's state is older than the agent's. The next turn resumes the conversation in a new run.
                session.intend("restart")
            following.append(session.tasks.spawn(self._follow(session, unwritten.get(run.id))))
        if following:
            await asyncio.wait(following, timeout=_KEEPER_TIMEOUT)

    async def adopt_keeper(self, run_id: str) -> None:
        """Connect to a keeper that recreated its folder after this daemon had started."""
        welcome = None
        with suppress(OSError, TimeoutError):
            welcome = await _greet(self.home, run_id)
        if welcome and welcome.pid and not self.registry.get((record := _record_in(welcome)).id):
            if self.registry.named(record.name or record.default_name):
                record = msgspec.structs.replace(record, name=f"{record.spec.agent}-{record.id}")
            session = self.registry.add(record)
            session.tasks.spawn(self._follow(session, None))

    async def _follow(self, session: Session, unwritten: dict[int, bytes] | None) -> None:
        run = self.runs.open(session)
        await run.connect(unwritten)
        if run.record.intent:
            session.tasks.spawn(self._finish_stopping(session))
        await run.settled.wait()

    async def _finish_stopping(self, session: Session) -> None:
        async with session.lock:
            if intent := session.record.run.intent:
                await self.runs.stop(session, intent)
                session.abandon_restart()  # The client repeats the restart, as the command line does automatically.
