"""Each session's background work: finding it when something has happened, watching it end, leasing and stopping it."""

import asyncio
import os

from byre.agents import work
from byre.agents.configuration import Configuration
from byre.core.registry import Registry
from byre.core.session import Changed, ProcessesChanged, Session
from byre.model.errors import ByreError
from byre.model.job import Job, JobRecord
from byre.model.names import one_line
from byre.runs.process_tree import tree_of
from byre.system import processes
from byre.system.own import is_own
from byre.system.termination import terminate

_SOON = 0.2
_LASTING = 0.6  # What is over sooner, such as a hook or a status line's command, is never shown.
_WATCH_EVERY = 0.5


class Jobs:
    def __init__(self, registry: Registry, configuration: Configuration) -> None:
        self._registry = registry
        self._configuration = configuration
        self._due: set[Session] = set()
        self._surveying = asyncio.Lock()
        self._watched: set[Session] = set()
        for session in registry:
            self._watch(session)

    def on_changed(self, signal: Changed) -> None:
        if (session := signal.session).is_running and session.record.run.activity == "idle":
            self._survey_soon(session)
        self._watch(session)

    def on_processes_changed(self, signal: ProcessesChanged) -> None:
        self._survey_soon(signal.session)

    def _survey_soon(self, session: Session) -> None:
        if session not in self._due:
            self._due.add(session)
            session.tasks.spawn(self._survey_later(session))

    async def _survey_later(self, session: Session) -> None:
        await asyncio.sleep(_SOON)
        self._due.discard(session)
        if new := await self._survey(session, set()):
            await asyncio.sleep(_LASTING)
            if await self._survey(session, new):
                self._survey_soon(session)

    async def _survey(self, session: Session, admitted: set[int] | None) -> set[int]:
        """Record the known jobs that still run, and the `admitted` new ones, or else all. Returns the other pids."""
        async with self._surveying:
            run = session.record.run
            found = await asyncio.to_thread(work.survey, self._configuration.catalog, tree_of(run))
            if run is not session.record.run or run.intent or session.is_removed:
                return set()
            known = {process for job in run.jobs for process in (job.process, *job.members)}
            untouched = not (run.busy_at or run.plain or run.stop or session.is_observed)
            if untouched and run.activity in ("starting", "idle"):  # What runs before its first turn is its own.
                found.residents += [job.process for job in found.jobs if job.process not in known]
                found.jobs = [job for job in found.jobs if job.process in known]
            jobs = [
                job for job in found.jobs if admitted is None or job.process in known or job.process.pid in admitted
            ]
            if (jobs, found.residents) != (run.jobs, run.residents or []):
                run.jobs, run.residents = jobs, found.residents
                session.changed()
            return {job.process.pid for job in found.jobs if job not in jobs}

    def _watch(self, session: Session) -> None:
        if session.record.run.jobs and session not in self._watched:
            self._watched.add(session)
            session.tasks.spawn(self._watch_until_over(session))

    async def _watch_until_over(self, session: Session) -> None:
        try:
            while (jobs := session.record.run.jobs) and not session.record.run.intent:
                if not all(processes.is_alive(job.process) for job in jobs):
                    await self._survey(session, None)
                await asyncio.sleep(_WATCH_EVERY)
        finally:
            self._watched.discard(session)

    async def of(self, sessions: list[Session]) -> list[Job]:
        sessions = [
            session
            for session in sessions
            if (session.record.run.jobs or not session.record.run.released) and not session.record.run.intent
        ]
        for session in sessions:
            await self._survey(session, None)
        return [_shown(session, job) for session in sessions for job in session.record.run.jobs]

    async def lease(self, session: Session, pid: int, description: str) -> Job:
        if not session.is_running and session.state != "background":
            raise ByreError("conflict", f"{session.name!r} is {session.state}, so it can hold no lease")
        if (process := processes.identify(pid)) is None:
            raise ByreError("not_found", f"there is no process {pid}")
        programs = {run.process for other in self._registry if not (run := other.record.run).stop}
        argv = processes.argv(pid)
        if process in programs or is_own(argv) or self._configuration.catalog.is_shared_server(argv):
            raise ByreError("invalid", f"process {pid} is an agent, a shared server or byre itself, and not work")
        if processes.owner(pid) != os.getuid():
            raise ByreError("forbidden", f"process {pid} is another user's")
        job = JobRecord(process, one_line(description, 120) or work.describe(pid), leased=True)
        async with self._surveying:
            run = session.record.run
            run.jobs = [*(other for other in run.jobs if other.process != process), job]
            session.changed(durable=True)
        return _shown(session, job)

    async def stop(self, sessions: list[Session], pid: int) -> Job:
        await self.of(sessions)
        for session in sessions:
            for job in session.record.run.jobs:
                if any(process.pid == pid for process in (job.process, *job.members)):
                    await terminate([job.process, *job.members])
                    await self._survey(session, None)
                    return _shown(session, job)
        raise ByreError("not_found", f"process {pid} is not background work, so it was left alone", "see `byre jobs`")


def _shown(session: Session, job: JobRecord) -> Job:
    return Job(session=session.id, pid=job.process.pid, description=job.description, leased=job.leased)
