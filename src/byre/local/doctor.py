"""The checks of `byre doctor`."""

import glob
import os
import shutil
import subprocess
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Literal

from byre import __version__
from byre.agents import probe
from byre.agents.catalog import Agent
from byre.agents.configuration import Configuration
from byre.agents.program import find_program
from byre.client import channel
from byre.git.program import Git
from byre.local import service
from byre.model.errors import ByreError
from byre.model.names import one_line
from byre.sandbox import proof
from byre.system import wsl
from byre.system.paths import Home, size_of

_LOW_SPACE = 200 << 20


@dataclass(frozen=True)
class Check:
    name: str
    status: Literal["ok", "note", "warning", "failed"]
    detail: str


def checks() -> Iterator[Check]:
    home = Home.locate()
    configuration = Configuration(home)
    with ThreadPoolExecutor(16) as pool:  # Agents are slow to print their versions, so they are started first.
        agents = pool.map(_agent, [agent for agent in configuration.catalog if not agent.is_plain])
        yield _config(home, configuration)
        yield _emulator()
        yield from _daemon(configuration)
        yield from _storage(home)
        for name, found in (("service", service.checks(os.environ)), ("wsl", wsl.checks(os.environ))):
            yield from (Check(name, "ok" if is_ok else "warning", detail) for is_ok, detail in found)
        yield _git()
        yield _sandbox(configuration, home)
        yield from agents


def _config(home: Home, configuration: Configuration) -> Check:
    if configuration.problem:
        return Check("config", "failed", str(configuration.problem))
    return Check("config", "ok", home.config_file if os.path.exists(home.config_file) else "none; the defaults apply")


def _emulator() -> Check:
    try:
        from byre.terminal.emulator import Emulator

        emulator = Emulator(80, 24, 0)
        emulator.feed(b"\x1b[1mmoo")
    except (ImportError, OSError) as error:
        return Check("emulator", "failed", f"{error}; reinstall byre")
    works = emulator.text() == "moo"
    return Check("emulator", "ok", "works") if works else Check("emulator", "failed", "reinstall byre")


def _daemon(configuration: Configuration) -> Iterator[Check]:
    try:
        status = channel.call("daemon.status", {})
    except ByreError as error:
        yield Check("daemon", "failed", str(error))
        return
    running = f"{status['running']} session{'s' * (status['running'] != 1)} running"
    yield Check("daemon", "ok", f"pid {status['pid']}, byre {status['version']}, {running}")
    if status["version"] != __version__:
        yield Check("daemon", "warning", f"this command is byre {__version__}; run `byre daemon restart`")
    for problem in status["problems"]:
        if problem != str(configuration.problem):
            yield Check("daemon", "warning", problem)
    yield from (Check("session", "warning", unknown) for unknown in status.get("unknown", ()))
    for host in channel.call("hosts.list", {}):
        detail = f"{host['name']} is {host['state']}" + f": {host['reason']}" * bool(host["reason"])
        yield Check("host", "ok" if host["state"] == "up" else "warning", detail)


def _storage(home: Home) -> Iterator[Check]:
    if not os.path.isdir(home.state):
        return
    free = shutil.disk_usage(home.state).free
    if free < _LOW_SPACE:
        yield Check("storage", "warning", f"only {free >> 20} MB are free under {home.state}; free some space")
    else:
        yield Check("storage", "ok", home.state)
    yield Check("size", "ok", _sizes(home))
    for damaged in sorted(glob.glob(f"{glob.escape(home.database)}.damaged-*")):
        if not damaged.endswith(("-wal", "-shm")):
            yield Check("storage", "warning", f"a damaged database was set aside as {damaged}; delete it when you like")


def _sizes(home: Home) -> str:
    parts = {
        f"{home.database}.backup": "backup",
        f"{home.database}.damaged": "damaged databases",
        home.database: "database",
        home.index: "search index",
        home.screen_snapshots: "screens",
        home.git: "snapshots of worktrees",
        os.path.dirname(home.checkpoints): "checkpoints",
        home.discarded: "discarded worktrees",
        home.uploads: "uploads",
        home.conversations: "recorded conversations",
        home.runs: "runs",
        home.log: "log",
    }
    sizes: Counter[str] = Counter()
    for path in (entry.path for entry in os.scandir(home.state)):
        if path not in (home.worktrees, home.sandboxes):  # They are the user's work, and may hold millions of files.
            sizes[next((name for start, name in parts.items() if path.startswith(start)), "other")] += size_of(path)
    shown = ", ".join(f"{name} {_megabytes(size)}" for name, size in sizes.most_common() if size)
    return f"{_megabytes(sizes.total())}, not counting worktrees: {shown}"


def _megabytes(size: int) -> str:
    return f"{size / 1e6:.1f} MB" if size >= 100_000 else f"{-(-size // 1000)} kB"


def _git() -> Check:
    try:
        git = Git.find("/", os.environ)
        return Check("git", "ok", f"{one_line(git.line('--version'), 80)} at {git.program}")
    except ByreError as error:
        return Check("git", "warning", str(error))


def _sandbox(configuration: Configuration, home: Home) -> Check:
    try:
        return Check("sandbox", "ok", f"holds, with {proof.require_sandbox(os.environ, home.sandboxes)}")
    except ByreError as error:
        repositories = configuration.settings.repositories.values()
        is_used = any(agent.adapter.sandbox for agent in configuration.catalog) or any(r.sandbox for r in repositories)
        return Check("sandbox", "failed" if is_used else "note", str(error).replace(", so nothing was started", ""))


def _agent(agent: Agent) -> Check:
    try:
        program = find_program(agent, agent.program(os.environ), "/", os.environ)
    except ByreError as error:
        return Check(agent.name, "warning" if agent.adapter.command else "note", str(error))
    if not agent.adapter.programs or agent.adapter.command:
        return Check(agent.name, "ok", program[0])  # An unknown program might do anything with --version.
    try:
        result = subprocess.run([*program, "--version"], stdin=subprocess.DEVNULL, capture_output=True, timeout=20)
    except (OSError, subprocess.TimeoutExpired) as error:
        return Check(agent.name, "warning", f"{program[0]} does not start: {error}")
    version = one_line((result.stdout or result.stderr).decode(errors="replace"), 80)
    found, tested = f"{version} at {program[0]}", agent.adapter.tested
    if result.returncode:
        return Check(agent.name, "warning", found)
    if probe.version_in(version) > probe.version_in(tested):
        caveat = f"byre is tested with {tested} and older" if tested else "byre is not tested with this agent"
        return Check(agent.name, "note", f"{found}; {caveat}")
    return Check(agent.name, "ok", found)
