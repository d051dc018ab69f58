"""The agents that can be started: the built-in ones, as config.toml adjusts them and adds to them."""

import difflib
import os
import re
import shlex
from collections.abc import Iterator, Mapping, Sequence
from itertools import takewhile
from pathlib import Path

from msgspec import Struct

from byre.agents.adapter import Adapter
from byre.agents.builtin import ADAPTERS, AcpAdapter
from byre.agents.plain import PlainCommand, Shell
from byre.agents.screen import ScreenRules, load_rules
from byre.config.settings import AgentSettings, Settings, complaint
from byre.model.errors import ByreError
from byre.system import processes
from byre.system.paths import Home

COMMAND = PlainCommand.name
_BUILT_IN: dict[str, Adapter] = {**ADAPTERS, Shell.name: Shell(), COMMAND: PlainCommand()}
_INTERPRETERS = {"node", "nodejs", "bun", "deno", "sh", "bash", "dash", "zsh"}
_COMMAND_FOLLOWS = re.compile(r"-[a-z]*c[a-z]*")  # As in `bash -lc`: the next word is shell text, and names no script.
# They serve the user's other terminals too, wherever they happened to be started.
_SHARED_SERVERS = {"tmux", "tmux: server", "ssh-agent", "gpg-agent", "SCREEN", "wezterm-mux-server"}


class ScreenOnly(Adapter):
    """An agent that the user defines by its command."""

    name = "custom"


class Agent(Struct, frozen=True):
    name: str
    adapter: Adapter
    settings: AgentSettings
    rules: ScreenRules | None

    @property
    def is_plain(self) -> bool:
        return isinstance(self.adapter, PlainCommand)

    @property
    def is_shell(self) -> bool:
        return isinstance(self.adapter, Shell)

    def program(self, env: Mapping[str, str]) -> list[str]:
        """Empty for a plain command, which comes as arguments."""
        if command := self.settings.command:
            return shlex.split(command) if isinstance(command, str) else list(command)
        return [env.get("SHELL") or "/bin/sh"] if self.is_shell else list(self.adapter.programs[:1])


class Catalog:
    def __init__(self, home: Home, settings: Settings, *, overrides: bool = True) -> None:
        self._agents: dict[str, Agent] = {}
        rules = Path(home.screen_rules if overrides else os.devnull)
        for name in _BUILT_IN | settings.agents:
            entry = settings.agents.get(name, AgentSettings())
            adapter = _adapter_for(Path(home.config_file), name, entry)
            self._agents[name] = Agent(name, adapter, entry, load_rules(name, entry.like, rules))

    def __iter__(self) -> Iterator[Agent]:
        return (agent for agent in self._agents.values() if agent.name != COMMAND)

    def get(self, name: str) -> Agent:
        if agent := self._agents.get(name):
            return agent
        known = [agent.name for agent in self]
        close = difflib.get_close_matches(name, known, n=1)
        hint = f"Did you mean {close[0]}?" if close else f"To run any program: byre new -- {shlex.quote(name)}"
        raise ByreError("invalid", f"there is no agent {name!r}; byre knows {', '.join(known)}. {hint}")

    def running(self, name: str, like: str | None) -> Agent:
        """The agent of a session that exists. It may have been taken out of config.toml since."""
        if name in self._agents:
            return self._agents[name]
        base = self._agents.get(like or "")
        return Agent(name, base.adapter if base else ScreenOnly(), AgentSettings(), base.rules if base else None)

    def recognise(self, argv: Sequence[str]) -> tuple[Agent, list[str]] | None:
        """The agent that a process is, and its arguments. One that merely mentions an agent is none."""
        words = list(argv)
        if words and os.path.basename(words[0]) in _INTERPRETERS:
            options = list(takewhile(lambda word: word.startswith("-"), words[1:]))
            words = [] if any(map(_COMMAND_FOLLOWS.fullmatch, options)) else words[1 + len(options) :]
        if not words:
            return None
        program = os.path.basename(words[0]).strip().removesuffix(".exe").removesuffix(".js")
        for agent in self._agents.values():
            adapter = agent.adapter
            own = adapter.programs if agent.name in _BUILT_IN else () if agent.settings.like else (agent.name,)
            if program in own or any(f"/node_modules/{package}/" in words[0] for package in adapter.packages):
                return agent, words[1:]
        return None

    def is_program_of(self, agent: Agent, argv: Sequence[str]) -> bool:
        return self._split(agent, argv) is not None

    def arguments_in(self, agent: Agent, argv: Sequence[str]) -> list[str]:
        """What follows the agent's program in a command that runs it."""
        return self._split(agent, argv) or []

    def _split(self, agent: Agent, argv: Sequence[str]) -> list[str] | None:
        program = [] if agent.is_plain else agent.program({})
        if program and [*map(os.path.basename, argv[: len(program)])] == [*map(os.path.basename, program)]:
            return list(argv[len(program) :])
        found = self.recognise(argv)
        return found[1] if found and found[0].adapter is agent.adapter else None

    def is_wrapped(self, agent: Agent, root: int, pid: int) -> bool:
        """Whether `pid` is the agent that the process `root` only wraps, and not one that the agent started."""
        top = processes.identify(root)
        for process in [top, *processes.descendants(top)] if top else []:
            argv = processes.argv(process.pid)
            if self.recognise(argv) if agent.is_plain else self.is_program_of(agent, argv):
                return process.pid == pid
        return False

    def is_shared_server(self, argv: Sequence[str]) -> bool:
        if argv and os.path.basename(argv[0]) in _SHARED_SERVERS:
            return True
        return any(adapter.is_shared_server(argv) for adapter in ADAPTERS.values())


def markers() -> set[str]:
    """The variables by which a program could tell that it runs inside some agent."""
    return {marker for adapter in ADAPTERS.values() for marker in adapter.markers}


def _adapter_for(config: Path, name: str, entry: AgentSettings) -> Adapter:
    if isinstance(entry.command, str):
        try:
            shlex.split(entry.command)
        except ValueError as error:
            raise complaint(config, ["agents", name, "command"], f"cannot be split into words: {error}") from None
    if entry.like is not None:
        if entry.like not in _BUILT_IN or entry.like == COMMAND:
            choices = ", ".join(known for known in _BUILT_IN if known != COMMAND)
            raise complaint(config, ["agents", name, "like"], f"must be one of {choices}")
        return _BUILT_IN[entry.like]
    if name in _BUILT_IN:
        return _BUILT_IN[name]
    if not entry.command:
        raise complaint(config, ["agents", name], 'needs a command, or the agent that it is like: like = "claude"')
    return ScreenOnly() if entry.acp is None else AcpAdapter(entry.acp)
