"""Each session's run, from its start until its keeper is released. No other code asks which class a run has."""

import asyncio
import shutil
import signal
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from msgspec import Struct, structs

from byre.agents.adapter import Command
from byre.agents.catalog import Agent
from byre.agents.configuration import Configuration
from byre.core.registry import Registry
from byre.core.session import RunStarted, Session
from byre.keeper import wire
from byre.model.ending import Intent
from byre.model.errors import ByreError
from byre.runs import keeper_process, sandboxed
from byre.runs.headless_run import HeadlessRun
from byre.runs.kept_run import KeptRun
from byre.runs.observed_run import ObservedRun
from byre.runs.run import Run
from byre.runs.screen import Screen, Screens
from byre.runs.terminal_run import TerminalRun
from byre.store.journal import Journal
from byre.system import processes, sockets
from byre.system.paths import Home
from byre.system.repository import branch_of
from byre.system.tasks import TaskGroup, happens
from byre.system.termination import terminate
from byre.terminal.drawing import Drawing, Result, at_once
from byre.terminal.emulator import Emulator

_QUIT_WITHIN = 2.0
_FORCED_QUIT_WITHIN = 3.0
_OTHERS_QUIT_WITHIN = 1.0


class Runs(Struct):
    home: Home
    registry: Registry
    journal: Journal
    configuration: Configuration
    screens: Screens
    tasks: TaskGroup
    _runs: dict[Session, Run] = {}

    def __iter__(self) -> Iterator[Run]:
        return iter([run for run in self._runs.values() if not run.record.released])

    def of(self, session: Session) -> Run | None:
        """It may have stopped."""
        return run if (run := self._runs.get(session)) and not run.record.released else None

    def live(self, session: Session) -> Run | None:
        return self.of(session) if session.is_running else None

    def terminal(self, session: Session) -> TerminalRun | None:
        """Its live run, if viewers can attach to that."""
        return run if isinstance(run := self.live(session), TerminalRun) else None

    def observed(self, session: Session) -> ObservedRun | None:
        """Its live run, if that is in somebody else's terminal."""
        return run if isinstance(run := self.live(session), ObservedRun) else None

    def agent_of(self, session: Session) -> Agent:
        run = self.of(session)
        return run.agent if run else self.configuration.catalog.running(session.shown.agent, session.record.spec.like)

    @contextmanager
    def emulator_of(self, session: Session) -> Iterator[Emulator]:
        """The live screen, or the last one of a session that has stopped."""
        if (run := self.of(session)) and run.console:
            with run.console.screen as emulator:
                yield emulator
            run.snapshot_soon()
            return
        screen = Screen(self.screens, session.record)
        try:
            with screen as emulator:
                yield emulator
        finally:
            screen.unload()

    async def draw(self, session: Session, begin: Callable[[Emulator], Drawing[Result]]) -> Result:
        """From the same screen as `emulator_of`. Only that of a run under a keeper can be held still meanwhile."""
        if run := self.terminal(session):
            run.snapshot_soon()
            return await run.screen.draw(begin)
        with self.emulator_of(session) as emulator:
            return at_once(begin(emulator))

    # Starting.

    def open(self, session: Session) -> Run:
        """For the run that its record names. It is not connected yet."""
        if session.is_observed:
            return self.observe(session)
        return self._open_kept(session)

    def observe(self, session: Session) -> ObservedRun:
        run = ObservedRun(session, self.journal, self.configuration, self.screens, self.home, self)
        self._register(run)
        return run

    def _open_kept(self, session: Session) -> KeptRun:
        parts = (session, self.journal, self.configuration, self.screens, self.home.run(session.record.run.id))
        run = HeadlessRun(*parts) if session.mode == "headless" else TerminalRun(*parts, self)
        self._register(run)
        return run

    def _register(self, run: Run) -> None:
        self._runs[run.session] = run
        run.note_rights()
        self.tasks.spawn(self._remove_when_released(run))

    async def _remove_when_released(self, run: Run) -> None:
        await run.released.wait()
        if self._runs.get(run.session) is run:
            del self._runs[run.session]
        await self.journal.committed()
        await asyncio.to_thread(shutil.rmtree, self.home.run(run.record.id), ignore_errors=True)

    async def launch(self, session: Session, command: Command) -> None:
        """Start the keeper of the run that the session has just begun. A failure is left on the run's record."""
        run = self._open_kept(session)
        command = structs.replace(command, env=command.env | (session.workspace.variables if session.workspace else {}))
        orders = keeper_process.orders_for(session.record, command, session.env or {}, self.home)
        try:
            # The socket is made here, so that it accepts exactly as long as a keeper lives or is about to.
            with sockets.listen(f"{run.folder}/{wire.SOCKET}") as listener:
                # The record first: a keeper that no record names would run unseen.
                await self.journal.committed()
                await asyncio.to_thread(keeper_process.start_keeper, run.folder, listener, orders)
        except (ByreError, OSError) as error:
            run.record.intent, run.record.failure = "fail", str(error)
        session.record.branch = await asyncio.to_thread(branch_of, session.record.spec.cwd)
        await run.connect()
        if session.record.spec.sandbox:
            await sandboxed.find_program(session, run.record)
        has_failed = session.record.spec.sandbox and not run.record.reaper
        if run.record.process is None or run.failed_to_start or has_failed:
            await run.exited.wait()
        session.signal(RunStarted)

    async def repair(self) -> None:
        """Have keepers recreate what has been deleted from their folders."""
        kept = [run for run in self if isinstance(run, KeptRun) and run.is_current]
        damaged = await asyncio.to_thread(lambda: [run for run in kept if not keeper_process.is_whole(run.folder)])
        for run in damaged:
            run.repair()

    # Stopping.

    async def close(self, session: Session) -> None:
        session.require_own("close")
        async with session.lock:
            await self.stop(session, "close")

    async def stop(self, session: Session, intent: Intent) -> None:
        """The caller holds the session's lock. The intent is stored first, so the next daemon would finish the job."""
        session.intend(intent)
        await self.journal.committed()
        if run := self.of(session):
            await _stop(run)
        if intent == "close":
            session.env = None
            await terminate(session.record.orphans, _OTHERS_QUIT_WITHIN)


async def _stop(run: Run) -> None:
    # Noted before anything dies: where orphans are not adopted, they could not be found afterwards.
    known = await run.processes()
    for firmly, patience in ((False, _QUIT_WITHIN), (True, _FORCED_QUIT_WITHIN)):
        if not run.exited.is_set():
            run.ask_to_quit(firmly)
            await happens(run.exited, patience)
    await terminate(known, _OTHERS_QUIT_WITHIN, find_more=run.processes)
    if not await happens(run.exited, _FORCED_QUIT_WITHIN) and run.record.keeper:
        processes.send_signal(run.record.keeper, signal.SIGKILL)  # The keeper itself is stuck.
    await run.exited.wait()
    if await happens(run.preserved, _FORCED_QUIT_WITHIN):
        run.release()
