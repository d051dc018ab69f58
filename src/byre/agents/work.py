"""Telling the work that a run has started from the processes that merely make it up.

A process under an agent is work, with all that is under it, unless it is the agent's wrapper or worker, one of its
servers, a server that the user's other terminals share, or byre's own. In a shell, the job in front is not either.
"""

import os
import re
import shlex
from collections.abc import Collection, Sequence
from contextlib import suppress

from msgspec import Struct, field

from byre.agents import secrets
from byre.agents.catalog import Catalog
from byre.model.job import JobRecord
from byre.model.names import one_line
from byre.model.process import Process
from byre.system import processes
from byre.system.own import is_hook, is_own, is_warden

_SERVER = re.compile(
    r"(?<![a-z])(mcp|lsp)(?![a-z])|modelcontextprotocol|lang(uage)?-?server"
    r"|(^|/)(tsserver|gopls|clangd|pylsp|jdtls|rust-analyzer|gitstatusd|caffeinate|systemd-inhibit)\b"
)


class Roots(Struct, frozen=True):
    program: Process | None
    keeper: Process | None  # It adopts the orphans.
    plain: bool
    known: Sequence[JobRecord]
    residents: Collection[Process]


class Survey(Struct):
    jobs: list[JobRecord] = field(default_factory=list)
    residents: list[Process] = field(default_factory=list)  # Servers, which stay so when they are orphaned.


def survey(catalog: Catalog, roots: Roots) -> Survey:
    return _Walk(catalog, roots).survey()


class _Walk:
    def __init__(self, catalog: Catalog, roots: Roots) -> None:
        self._catalog = catalog
        self._roots = roots
        self._found = Survey(residents=list(filter(processes.is_alive, roots.residents)))
        self._seen = set(roots.residents)
        self._descriptions = {job.process: job.description for job in roots.known}

    def survey(self) -> Survey:
        roots, program = self._roots, self._roots.program
        for job in roots.known:
            if job.leased:
                self._take(job.process, leased=True)
        if program and processes.is_alive(program):
            self._under(program, is_agent=not roots.plain)
        for orphan in self._children(roots.keeper) if roots.keeper else ():
            if not (roots.plain and processes.is_in_front(orphan.pid)):
                self._take(orphan)
        for job in roots.known:
            for process in (job.process, *job.members):
                self._take(process)
        return self._found

    def _is_spared(self, argv: list[str]) -> bool:
        return is_own(argv) or is_warden(argv) or is_hook(_unwrapped(argv)) or self._catalog.is_shared_server(argv)

    def _children(self, parent: Process) -> list[Process]:
        found = map(processes.identify, processes.children(parent.pid) if processes.is_alive(parent) else ())
        return [child for child in found if child and not self._is_spared(processes.argv(child.pid))]

    def _under(self, parent: Process, *, is_agent: bool) -> None:
        """`parent` is part of the program itself."""
        self._seen.add(parent)
        argv = processes.argv(parent.pid)
        # What wraps an agent, such as npx or a script, may have several layers before the agent's own process.
        wraps = is_agent and not self._catalog.recognise(argv) and self._holds_agent(parent)
        for child in self._children(parent):
            words = processes.argv(child.pid)
            near = processes.leader(child.pid) == processes.leader(parent.pid)
            if near and (wraps or (self._catalog.recognise(words) and (is_agent or processes.is_in_front(child.pid)))):
                self._under(child, is_agent=True)
            elif not is_agent and processes.is_in_front(child.pid):
                self._under(child, is_agent=False)
            elif child in self._roots.residents or _is_server(child, parent, near, words):
                server = [child, *processes.descendants(child)]
                self._found.residents += [process for process in server if process not in self._seen]
                self._seen.update(server)
            else:
                self._take(child)

    def _holds_agent(self, wrapper: Process) -> bool:
        session = processes.leader(wrapper.pid)
        return any(
            processes.leader(process.pid) == session and self._catalog.recognise(processes.argv(process.pid))
            for process in processes.descendants(wrapper, self._is_spared)
        )

    def _take(self, top: Process, *, leased: bool = False) -> None:
        if (top in self._seen and not leased) or not processes.is_alive(top):
            return
        if self._is_spared(processes.argv(top.pid)):
            return
        members = processes.descendants(top, self._is_spared)
        self._seen.update([top, *members])
        description = self._descriptions.get(top) or describe(top.pid)
        self._found.jobs.append(JobRecord(top, description, tuple(members), leased))


def _is_server(child: Process, parent: Process, near: bool, words: list[str]) -> bool:
    """Agents give each command a session of its own. They keep their servers `near`, in theirs, and talk on pipes.

    A name decides only where one of these two signs is missing.
    """
    named = bool(_SERVER.search(" ".join(words[:4])))
    return (near and named) or ((near or named) and processes.is_piped(child.pid, parent.pid))


def _unwrapped(argv: list[str]) -> list[str]:
    """Agents run a hook through `sh -c`, and some shells stay around it."""
    with suppress(ValueError):
        if len(argv) == 3 and argv[1] == "-c" and "/hook.py" in argv[2]:
            return shlex.split(argv[2])
    return argv


def describe(pid: int) -> str:
    """The command, without the shell in which an agent wraps it."""
    argv, below = processes.argv(pid), processes.children(pid)
    if len(below) == 1 and {"-c", "-lc"} & set(argv[1:3]):
        argv = processes.argv(below[0]) or argv
    words = [os.path.basename(word) for word in argv[:1]] + secrets.conceal(argv[1:])[0]
    return one_line(shlex.join(words).encode(errors="replace").decode(), 120) or f"process {pid}"
