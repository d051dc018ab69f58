"""Finds agents that byre did not start, under a pane's process or through their own files. Everything here blocks."""

import os
from collections.abc import Container, Iterator, Mapping
from pathlib import Path

from msgspec import Struct

from byre.agents import outside
from byre.agents.catalog import Agent, Catalog
from byre.model.facts import Conversation
from byre.model.process import Process
from byre.model.records import LaunchSpec
from byre.system import processes, relays
from byre.system.own import is_own
from byre.system.paths import Home


class Found(Struct):
    process: Process
    spec: LaunchSpec
    root: Process | None  # The first process of its terminal. The pane exists for as long as this lives.
    conversation: str | None
    registered: bool = False


def in_pane(catalog: Catalog, pid: int, known: Mapping[Process, Agent]) -> Found | None:
    """The outermost agent in a pane, preferring one in the foreground to one that is suspended.

    `known` processes were identified by their own files, so they count whatever their program is called.
    """
    if (root := processes.identify(pid)) is None:
        return None

    def is_skipped(argv: list[str]) -> bool:
        return is_own(argv) or catalog.is_shared_server(argv)

    agents = [
        (process, *recognised)
        for process in (root, *processes.descendants(root, is_skipped))
        if (recognised := _recognise(catalog, process, known.get(process))) and relays.fills_terminal(process.pid, pid)
    ]
    if not agents:
        return None
    process, agent, args = max(agents, key=lambda found: relays.has_keyboard(found[0].pid, pid))
    return None if agent.adapter.is_one_off(args) else _describe(agent, process, args, _root_of(root))


def _recognise(catalog: Catalog, process: Process, known: Agent | None) -> tuple[Agent, list[str]] | None:
    if known:
        return known, _arguments(catalog, known, process)
    return next(filter(None, map(catalog.recognise, _command_lines(process))), None)


def _command_lines(process: Process) -> Iterator[list[str]]:
    """Its command line, and then the same with a symbolic link to the program or to its script resolved."""
    if argv := processes.argv(process.pid):
        yield argv
        yield [processes.executable(process.pid), *argv[1:]]
        for position, word in enumerate(argv[1:], 1):
            if not word.startswith("-"):
                if os.path.isabs(word):
                    yield [*argv[:position], os.path.realpath(word), *argv[position + 1 :]]
                break


def _arguments(catalog: Catalog, agent: Agent, process: Process) -> list[str]:
    """The arguments of a process that is known to be this agent."""
    argv = next((words for words in _command_lines(process) if catalog.is_program_of(agent, words)), None)
    return catalog.arguments_in(agent, argv) if argv else processes.argv(process.pid)[1:]


def by_files(home: Home, catalog: Catalog, stores: Mapping[str, str], known: Container[Process]) -> Iterator[Found]:
    """The interactive agents that have registered, or that a store lists. `stores` maps folders to agents' names."""
    for _, registration in outside.registrations(home):
        if processes.is_alive(process := registration.process):
            spec = registration.spec
            process = _outermost(catalog, catalog.running(spec.agent, spec.like), process)
            spec.mode = "observed"
            yield Found(process, spec, _root_of(process), registration.conversation, registered=True)
    for store, name in stores.items():
        agent = catalog.running(name, None)
        for running in agent.adapter.running(Path(store)):
            if not (running.interactive and (inner := processes.identify(running.pid))) or inner in known:
                continue
            process = _outermost(catalog, agent, inner)
            if process in known or outside.is_enclosed(
                catalog, processes.environment(processes.nearest_open(process.pid))
            ):
                continue
            if found := _describe(agent, process, _arguments(catalog, agent, process), _root_of(process)):
                if found.spec.store != store and (variable := agent.adapter.folder_variable):
                    found.spec.variables[variable] = store
                found.conversation, found.spec.store = running.conversation, store
                yield found


def _outermost(catalog: Catalog, agent: Agent, process: Process) -> Process:
    """The agent's wrapper process, if it has one. Its files name the inner process, but a pane shows the wrapper."""
    parent = processes.parent(process.pid)
    if parent is None or processes.leader(parent.pid) != processes.leader(process.pid):
        return process
    return _outermost(catalog, agent, parent) if catalog.is_program_of(agent, processes.argv(parent.pid)) else process


def _root_of(process: Process) -> Process | None:
    return processes.identify(processes.leader(process.pid))


def _describe(agent: Agent, process: Process, args: list[str], root: Process | None) -> Found | None:
    args = [arg for arg in args if arg]
    if (spec := outside.spec_of_process(agent, process.pid, args)) is None:
        return None
    spec.mode, spec.store = "observed", spec.store and os.path.join(spec.cwd, spec.store)
    facts = agent.adapter.inspect(process.pid, Path(spec.store)) if spec.store else []
    conversation = next((fact.id for fact in facts if isinstance(fact, Conversation)), None)
    conversation = conversation or agent.adapter.conversation_in(args)
    return Found(process, spec, root, conversation if conversation and conversation.isprintable() else None)
