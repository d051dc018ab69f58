"""Each session's background work: finding it when something has happened, watching it end, leasing and stopping it."""

import asyncio
import os
import signal

from byre.agents import work
from byre.agents.configuration import Configuration
from byre.model.errors import ByreError
from byre.model.job import Job, JobRecord
from byre.model.names import one_line
from byre.sessions.family import family_of, gone
from byre.sessions.registry import Entry, Registry
from byre.sessions.tasks import spawn
from byre.system import processes
from byre.system.own import is_own

_SOON = 0.2
_LASTING = 0.6  # What is over sooner, such as a hook or a status line's command, is never shown.
_WATCH_EVERY = 0.5
_TO_LEAVE = 3.0


class Jobs:
    def __init__(self, registry: Registry, configuration: Configuration) -> None:
        self._registry = registry
        self._configuration = configuration
        self._due: set[Entry] = set()
        self._surveying = asyncio.Lock()
        self._watched: set[Entry] = set()
        registry.on_change.append(self._changed)
        registry.on_stir.append(self.survey_soon)
        for entry in registry:
            self._watch(entry)

    def _changed(self, entry: Entry) -> None:
        if entry.is_running and entry.record.run.activity == "idle":
            self.survey_soon(entry)
        self._watch(entry)

    def survey_soon(self, entry: Entry) -> None:
        if entry not in self._due:
            self._due.add(entry)
            spawn(self._survey_later(entry))

    async def _survey_later(self, entry: Entry) -> None:
        await asyncio.sleep(_SOON)
        self._due.discard(entry)
        if newcomers := await self._survey(entry, set()):
            await asyncio.sleep(_LASTING)
            if await self._survey(entry, newcomers):
                self.survey_soon(entry)

    async def _survey(self, entry: Entry, admitted: set[int] | None) -> set[int]:
        """Record the known jobs that still run, and the `admitted` new ones, or else all. Returns the other pids."""
        async with self._surveying:
            run = entry.record.run
            found = await asyncio.to_thread(work.survey, self._configuration.catalog, family_of(run))
            if run is not entry.record.run or run.intent or self._registry.get(entry.id) is None:
                return set()
            known = {process for job in run.jobs for process in (job.process, *job.members)}
            untouched = not (run.busy_at or run.plain or run.stop or entry.is_observed)
            if untouched and run.activity in ("starting", "idle"):  # What runs before its first turn is its own.
                found.residents += [job.process for job in found.jobs if job.process not in known]
                found.jobs = [job for job in found.jobs if job.process in known]
            jobs = [
                job for job in found.jobs if admitted is None or job.process in known or job.process.pid in admitted
            ]
            if (jobs, found.residents) != (run.jobs, run.residents or []):
                run.jobs, run.residents = jobs, found.residents
                self._registry.changed(entry)
            return {job.process.pid for job in found.jobs if job not in jobs}

    def _watch(self, entry: Entry) -> None:
        if entry.record.run.jobs and entry not in self._watched:
            self._watched.add(entry)
            spawn(self._watch_until_over(entry))

    async def _watch_until_over(self, entry: Entry) -> None:
        try:
            while (jobs := entry.record.run.jobs) and not entry.record.run.intent and self._registry.get(entry.id):
                if not all(processes.is_alive(job.process) for job in jobs):
                    await self._survey(entry, None)
                await asyncio.sleep(_WATCH_EVERY)
        finally:
            self._watched.discard(entry)

    async def of(self, entries: list[Entry]) -> list[Job]:
        entries = [entry for entry in entries if (entry.run or entry.record.run.jobs) and not entry.record.run.intent]
        for entry in entries:
            await self._survey(entry, None)
        return [_shown(entry, job) for entry in entries for job in entry.record.run.jobs]

    async def lease(self, entry: Entry, pid: int, description: str) -> Job:
        if not entry.is_running and entry.record.state != "background":
            raise ByreError("conflict", f"{entry.name!r} is {entry.record.state}, so it can hold no lease")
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
            run = entry.record.run
            run.jobs = [*(other for other in run.jobs if other.process != process), job]
            self._registry.changed(entry, durable=True)
        return _shown(entry, job)

    async def stop(self, entries: list[Entry], pid: int) -> Job:
        await self.of(entries)
        for entry in entries:
            for job in entry.record.run.jobs:
                family = [job.process, *job.members]
                if any(process.pid == pid for process in family):
                    for number in (signal.SIGTERM, signal.SIGKILL):
                        for process in family:
                            processes.send_signal(process, number)
                            processes.send_signal(process, signal.SIGCONT)
                        await gone(family, _TO_LEAVE)
                    await self._survey(entry, None)
                    return _shown(entry, job)
        raise ByreError("not_found", f"process {pid} is not background work, so it was left alone; see `byre jobs`")


def _shown(entry: Entry, job: JobRecord) -> Job:
    return Job(session=entry.id, pid=job.process.pid, description=job.description, leased=job.leased)
