"""The agents that can be started: the built-in ones, as config.toml adjusts them and adds to them."""

import difflib
import os
import re
import shlex
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import takewhile
from pathlib import Path
from typing import Any

from msgspec import Struct

from byre.agents import recorded
from byre.agents.adapter import Adapter
from byre.agents.builtin import ADAPTERS
from byre.agents.defined import DefinedAgent
from byre.agents.plain import PlainCommand
from byre.agents.screen import ScreenRules, load_rules
from byre.config.settings import Settings, complaint, overlay
from byre.model.errors import ByreError
from byre.system import processes
from byre.system.paths import Home

COMMAND = "command"  # Any program. Its first argument names it.
_BUILT_IN = ADAPTERS | {name: PlainCommand(name, interrupt_keys=("C-c",)) for name in ("shell", COMMAND)}
_INTERPRETER = re.compile(r"node|nodejs|bun|deno|sh|bash|dash|zsh|[Pp]ython[0-9.]*")
_COMMAND_FOLLOWS = re.compile(r"-[a-z]*c[a-z]*")  # As in `bash -lc`: the next word is shell text, and names no script.
# They serve the user's other terminals too, wherever they happened to be started.
_SHARED_SERVERS = {"tmux", "tmux: server", "ssh-agent", "gpg-agent", "SCREEN", "wezterm-mux-server"}


class Agent(Struct, frozen=True):
    name: str
    adapter: Adapter
    rules: ScreenRules | None

    @property
    def is_plain(self) -> bool:
        return isinstance(self.adapter, PlainCommand)

    @property
    def is_shell(self) -> bool:
        return self.is_plain and self.adapter.name == "shell"

    def program(self, env: Mapping[str, str]) -> list[str]:
        """Empty for a plain command, which comes as arguments."""
        if self.adapter.command:
            return self.adapter.command_words
        return [env.get("SHELL") or "/bin/sh"] if self.is_shell else list(self.adapter.programs[:1])


class Catalog:
    def __init__(self, home: Home, settings: Settings, *, overrides: bool = True) -> None:
        self._agents: dict[str, Agent] = {}
        rules = Path(home.screen_rules if overrides else os.devnull)
        for name in _BUILT_IN | settings.agents:
            adapter = _adapter_for(home, name, settings.agents.get(name, {}))
            self._agents[name] = Agent(name, adapter, load_rules(name, adapter.like, rules))
        for name, agent in self._agents.items():
            for other in agent.adapter.fallback:
                if other == name or other not in self._agents or self._agents[other].is_plain:
                    why = f"must name other agents, and {other!r} is none"
                    raise complaint(Path(home.config_file), ["agents", name, "fallback"], why)
        self._commands = sorted(_commands_of(self), key=lambda found: -len(found[1]))  # The closest fit first.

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
        if like in _BUILT_IN:
            return Agent(name, _BUILT_IN[like], self._agents[like].rules)
        return Agent(name, Adapter(name), None)

    def recognise(self, argv: Sequence[str]) -> tuple[Agent, list[str]] | None:
        """The agent that a process is, and its arguments. One that merely mentions an agent is none."""
        if not (words := _interpreted(argv)):
            return None
        program = _program_name(words[0])
        for agent in (self._agents[name] for name in _BUILT_IN):
            adapter = agent.adapter
            if program in adapter.programs or any(f"/node_modules/{name}/" in words[0] for name in adapter.packages):
                fixed = adapter.command_words[1:]  # Each run gets these anyway.
                return agent, words[1 + len(fixed) * (words[1 : 1 + len(fixed)] == fixed) :]
        for agent, (own, *options) in self._commands:
            # Many programs are a cli.js, so where both give the whole path, that decides.
            same = own == words[0] if os.path.isabs(own) and os.path.isabs(words[0]) else _program_name(own) == program
            if same and words[1 : 1 + len(options)] == options:
                return agent, words[1 + len(options) :]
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
        return found[1] if found and found[0].adapter.name == agent.adapter.name else None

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
    return {marker for adapter in ADAPTERS.values() for marker in adapter.variables.markers}


def _interpreted(argv: Sequence[str]) -> list[str]:
    """From the script on, if an interpreter runs one. Empty for an interpreter that runs none."""
    if not (argv and _INTERPRETER.fullmatch(os.path.basename(argv[0]))):
        return list(argv)
    options = list(takewhile(lambda word: word.startswith("-"), argv[1:]))
    return [] if any(map(_COMMAND_FOLLOWS.fullmatch, options)) else list(argv[1 + len(options) :])


def _program_name(word: str) -> str:
    return os.path.basename(word).strip().removesuffix(".exe").removesuffix(".js")


def _commands_of(agents: Iterable[Agent]) -> Iterator[tuple[Agent, list[str]]]:
    """The words that begin each agent that the user defines: its command, or its name if that is a word of it."""
    for agent in agents:
        is_own = agent.adapter.command and not (agent.adapter.like or agent.adapter.reader or agent.is_plain)
        if is_own and (words := _interpreted(agent.program({}))):
            yield agent, words
            if agent.name in map(_program_name, words):
                yield agent, [agent.name]


def _adapter_for(home: Home, name: str, table: dict[str, Any]) -> Adapter:
    config, place, like = Path(home.config_file), ["agents", name], table.get("like", name)
    choices = [known for known in _BUILT_IN if known != COMMAND]
    if "like" in table and like not in choices:
        raise complaint(config, [*place, "like"], f"must be one of {', '.join(choices)}")
    adapter = overlay(config, place, table, _BUILT_IN.get(like) or DefinedAgent(name, forks="acp" in table), "name")
    if like not in _BUILT_IN and not adapter.command:
        raise complaint(config, place, 'needs a command, or the agent that it is like: like = "claude"')
    for key, fault in adapter.faults().items() if table else ():
        raise complaint(config, [*place, key], fault)
    return recorded.in_folder(adapter, f"{home.conversations}/{name}") if adapter.is_recorded else adapter
