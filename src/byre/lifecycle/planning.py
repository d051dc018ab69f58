"""Working out a run's command and environment. Whatever could refuse the run is found here, with nothing changed."""

import asyncio
import os
import shutil
from collections.abc import Container, Iterator, Mapping
from contextlib import contextmanager
from copy import deepcopy
from pathlib import Path
from typing import Literal

import msgspec
from msgspec import Struct

from byre.agents import environment, outside, secrets, trust
from byre.agents.adapter import Command, Launch
from byre.agents.catalog import COMMAND, Agent
from byre.agents.configuration import Configuration
from byre.agents.program import find_program, require_folder
from byre.api.origin import Origin
from byre.api.parameters import New
from byre.core.callers import environment_of
from byre.core.session import Session
from byre.lifecycle.folder_trust import FolderTrust
from byre.lifecycle.resumption import Start, where_to_start
from byre.model.errors import ByreError
from byre.model.records import Boundary, LaunchSpec, RunRecord, SessionRecord
from byre.model.words import Mode
from byre.model.workspace import is_within
from byre.runs import keeper_process
from byre.runs.run import blank_run
from byre.runs.screen import Screens
from byre.sandbox.confining import Job
from byre.system.clock import clock
from byre.system.paths import Home
from byre.system.sandboxes import marked_around, path_outside
from byre.terminal.attach_keys import colours_in
from byre.terminal.emulator import clamp_size
from byre.workspaces.git_access import in_own_thread
from byre.workspaces.sandboxes import Sandboxes


class Plan(Struct, frozen=True):
    spec: LaunchSpec
    run: RunRecord
    command: Command
    env: dict[str, str]
    conversation: str | None  # The one that it will write to, if that is known.
    transcript: Path | None
    kind: Literal["resumed", "fresh", "reopened"]
    can_sleep: bool
    contested: bool  # Some agent has that conversation open.


class Planner(Struct):
    home: Home
    configuration: Configuration
    screens: Screens
    folders: FolderTrust
    sandboxes: Sandboxes

    def _agent(self, name: str) -> Agent:
        self.configuration.require_sound()
        return self.configuration.catalog.get(name)

    async def is_open(self, record: SessionRecord) -> bool:
        """Whether any process has the session's conversation open."""
        adapter = self.configuration.catalog.running(record.spec.agent, record.spec.like).adapter
        return bool(
            await asyncio.to_thread(outside.writers, self.home, adapter, record.spec.store, record.conversation)
        )

    async def first(
        self, new: New, parent: Session | None, within: Boundary | None = None, *, trial: bool = False
    ) -> Plan:
        """`within` is a sandbox that it must not leave. A `trial` is only discarded, so no sandbox is furnished."""
        agent = self._agent(new.agent or COMMAND)
        origin = new.origin or Origin()
        client = parent.env if origin.inherit and parent and parent.env else await environment_of(origin)
        env = environment.first_environment(agent, client, new.env)
        spec = LaunchSpec(
            agent.name,
            "headless" if new.headless else "terminal",
            new.cwd or client.get("HOME", "/"),
            like=agent.adapter.like,
            args=[*agent.adapter.args, *new.args],
            model=new.model or agent.adapter.model,
            system_prompt=new.system_prompt or agent.adapter.system_prompt,
        )
        env |= (hidden := _set_secrets_aside(spec))
        if within and not (agent.is_plain or agent.name == within.agent):
            within = msgspec.structs.replace(within, agent=agent.name, like=agent.adapter.like)
        spec.sandbox = within or await self.sandboxes.choose(spec, agent, env, new.sandbox, new.env)
        plan = await self._plan(spec, agent, env, origin, Start(), trial=trial)
        is_named = bool(plan.conversation) and not plan.command.conversation
        continues = is_named and agent.adapter.reader is None and agent.adapter.continues(spec.args)
        if not plan.run.plain:
            spec.args = agent.adapter.lasting_args(spec.args)
        lasting = {name: hidden[name] for name in secrets.needed_by(spec.args) & set(hidden)}
        environment.remember(spec, agent, env, new.env | lasting)
        return msgspec.structs.replace(plan, kind="resumed") if continues else plan

    async def again(
        self,
        session: Session,
        origin: Origin | None,
        given: Mapping[str, str] | None = None,
        mode: Mode | None = None,
        *,
        fork: bool = False,
    ) -> Plan:
        """The session's next run, or with `fork` the first of a copy. It may still be running."""
        record, given = session.record, given or {}
        if not fork:
            session.require_here()
        # A shell in which an agent was open comes back as that agent: it is the conversation that matters.
        is_due = record.conversation and (fork or not session.is_running) and not record.spec.sandbox
        guest = record.guest_spec if is_due else None
        spec = deepcopy(guest or record.spec)
        spec.mode = mode or ("terminal" if session.is_observed else spec.mode)
        agent, catalog = self._agent(spec.agent), self.configuration.catalog
        if session.env is not None and not guest:
            env, notes = session.env | dict(given), list[str]()
        else:
            env, notes = environment.later_environment(spec, agent, await environment_of(origin), given)
        if given := {**given, **_set_secrets_aside(spec)}:
            environment.remember(spec, agent, env := env | given, given)
        if record.spec.sandbox:
            spec.sandbox = record.spec.sandbox
        elif record.run.keeper is None and not record.never_began:  # It has run only outside byre.
            wanted = await self.sandboxes.had_sandbox(record.conversation) or None
            spec.sandbox = await self.sandboxes.choose(spec, agent, env, wanted, given)
        start = await asyncio.to_thread(where_to_start, record, spec, agent, _store(agent, spec, env), fork)
        if start.reported and catalog.is_program_of(agent, start.reported):
            start = Start(reported=(*agent.program(env), *catalog.arguments_in(agent, start.reported)))
        has_failed = not (fork or session.is_running or record.run.evidence.ready)
        plan = await self._plan(spec, agent, env, origin, msgspec.structs.replace(start, follows_failure=has_failed))
        plan.run.again, plan.run.notes = not fork, (*notes, *plan.run.notes)
        return plan

    async def for_spec(
        self, spec: LaunchSpec, env: dict[str, str], origin: Origin | None, start: Start, *, trial: bool = False
    ) -> Plan:
        """For a session that comes from another agent or machine."""
        return await self._plan(deepcopy(spec), self._agent(spec.agent), env, origin, start, trial=trial)

    def discard(self, plan: Plan) -> None:
        shutil.rmtree(self.home.run(plan.run.id), ignore_errors=True)

    @contextmanager
    def discarding_if_refused(self, plan: Plan) -> Iterator[None]:
        try:
            yield
        except ByreError:
            self.discard(plan)
            raise

    async def _plan(
        self,
        spec: LaunchSpec,
        agent: Agent,
        env: dict[str, str],
        origin: Origin | None,
        start: Start,
        *,
        trial: bool = False,
    ) -> Plan:
        if spec.mode == "headless" and not agent.adapter.runs_headless:
            raise ByreError("unsupported", f"{agent.name} has no headless mode; run it in a terminal")
        if origin:
            spec.size = clamp_size(*(origin.size or spec.size))
            spec.umask = spec.umask if origin.umask is None else origin.umask
            if colours := colours_in(origin.colours.encode(errors="ignore")):
                self.screens.learn(colours)
        run = blank_run(clock.now())
        folder = self.home.run(run.id)
        try:
            command, conversation, notes = await asyncio.to_thread(
                _command, spec, agent, env, folder, start, self.folders.roots, self.home.sandboxes
            )
            if spec.sandbox and not trial:
                began_in = dict.fromkeys((*spec.sandbox.began_in, os.path.realpath(spec.cwd)))
                spec.sandbox = msgspec.structs.replace(spec.sandbox, began_in=tuple(began_in))
                named = [*spec.given, *command.env]
                job = Job(
                    cwd=spec.cwd,
                    env=env | command.env,
                    named=named,
                    run_folder=folder,
                    follows_failure=start.follows_failure,
                    read=[spec.earlier.record] if spec.earlier else (),
                    opens_terminal=spec.mode == "terminal" and not command.plain,
                )
                confined = await in_own_thread(self.sandboxes.confiner.confine, spec.sandbox, job)
                command = msgspec.structs.replace(
                    command, argv=[*confined.prefix, *command.argv], env=command.env | confined.env
                )
        except (ByreError, OSError) as error:
            shutil.rmtree(folder, ignore_errors=True)
            if isinstance(error, OSError):
                raise ByreError("failed", f"cannot prepare the run in {folder}: {error.strerror}") from None
            raise
        run.plain, run.first_size, run.model, run.notes = command.plain, spec.size, command.model, tuple(notes)
        run.protocol = msgspec.to_builtins(command.protocol) if command.protocol else {}
        return Plan(
            spec,
            run,
            command,
            env,
            conversation,
            None if start.fork else start.transcript,
            kind="resumed" if start.conversation or start.reported else "reopened" if command.plain else "fresh",
            can_sleep=agent.adapter.resumes and not command.plain,
            contested=bool(
                await asyncio.to_thread(outside.writers, self.home, agent.adapter, spec.store, conversation)
            ),
        )


def _store(agent: Agent, spec: LaunchSpec, env: Mapping[str, str]) -> str | None:
    store = agent.adapter.store(env)
    return os.path.join(spec.cwd, store) if store else None


def _set_secrets_aside(spec: LaunchSpec) -> dict[str, str]:
    """From here on they are variables that were given to this session alone."""
    spec.args, values = secrets.conceal(spec.args)
    return values


def _require_outside(boundary: Boundary, program: list[str], sandboxes: str) -> None:
    """byre runs an agent's program outside too, to ask what it can do."""
    for word in filter(os.path.isabs, program):
        if marked_around(sandboxes, word) or any(
            is_within(each, boundary.folder) for each in (word, os.path.realpath(word))
        ):
            raise ByreError("forbidden", f"{word} is in a sandbox, which could replace it; install it elsewhere")


def _command(
    spec: LaunchSpec,
    agent: Agent,
    env: dict[str, str],
    folder: str,
    start: Start,
    trusted: Container[str],
    sandboxes: str,
) -> tuple[Command, str | None, list[str]]:
    """With the conversation that it will write to, and notes for the user."""
    adapter, program, args = agent.adapter, agent.program(env), secrets.reveal(spec.args, env)
    require_folder(spec.cwd)
    hook = keeper_process.make_run_folder(folder)
    if spec.sandbox:  # It must not see its keeper's own socket.
        hook, args = keeper_process.make_run_folder(folder := f"{folder}/inside"), adapter.confined_args(args)
    if start.reported:
        words = find_program(agent, secrets.reveal(start.reported, env), spec.cwd, env)
        return Command(words, plain=agent.is_plain), None, []
    if not program:
        program, args = args[:1], args[1:]
    program = find_program(agent, [*program, *args], spec.cwd, env)[: len(program)]
    if spec.sandbox and not agent.is_plain:
        _require_outside(spec.sandbox, program, sandboxes)
        env = env | {"PATH": path_outside(sandboxes, env.get("PATH", os.defpath))}
    if not adapter.is_one_off(args) and (inner := adapter.folder_in(args)):
        require_folder(cwd := os.path.realpath(os.path.join(spec.cwd, inner)), "correct the agent's arguments")
        spec.cwd, spec.args, args = cwd, adapter.without_folder(spec.args), adapter.without_folder(args)
    spec.store = _store(agent, spec, env)
    judgement = trust.judge(agent, spec.cwd, env, trusted) if spec.mode == "headless" else trust.Judgement()
    launch = Launch(
        mode=spec.mode,
        program=program,
        args=args,
        cwd=Path(spec.cwd),
        env=env,
        folder=Path(folder),
        hook=hook,
        conversation=start.conversation,
        transcript=start.transcript,
        fork=start.fork,
        model=spec.model,
        system_prompt=spec.system_prompt,
        permission_mode=spec.permission_mode,
        granted=judgement.granted,
        withheld=judgement.withheld,
        sandboxed=spec.sandbox is not None,
        bare=spec.sandbox is not None and not trust.project_files(adapter, spec.cwd, env),
    )
    command = adapter.command_for(launch)
    named = None if start.fork or command.plain else start.conversation or adapter.conversation_in(args)
    return command, command.conversation or named, [judgement.note] if judgement.note else []
