"""Working out a run's command and environment. Whatever could refuse the run is found here, with nothing changed."""

import asyncio
import os
import secrets
import shutil
from collections.abc import Mapping
from copy import deepcopy
from pathlib import Path
from typing import Literal

import msgspec
from msgspec import Struct

from byre.agents import environment, outside
from byre.agents.adapter import Adapter, Command, Launch
from byre.agents.catalog import COMMAND, Agent
from byre.agents.configuration import Configuration
from byre.agents.program import find_program, require_folder
from byre.agents.transcript_facts import is_provably_empty
from byre.api.origin import Origin
from byre.api.parameters import New
from byre.model.errors import ByreError
from byre.model.evidence import Evidence
from byre.model.records import Bookmark, Recipe, RunRecord, SessionRecord
from byre.model.rhythm import Rhythm
from byre.model.words import Mode
from byre.sessions import spawn
from byre.sessions.registry import Entry
from byre.sessions.screen import Screens
from byre.system import processes
from byre.system.clock import clock
from byre.system.paths import Home
from byre.terminal.attach_keys import colours_in
from byre.terminal.emulator import clamp_size


class Plan(Struct, frozen=True):
    recipe: Recipe
    run: RunRecord
    command: Command
    env: dict[str, str]
    conversation: str | None  # The one that it will write to, if that is known.
    kind: Literal["resumed", "fresh", "reopened"]
    can_sleep: bool
    contested: bool  # Some agent has that conversation open.


class _Start(Struct, frozen=True):
    """Where a run takes up."""

    conversation: str | None = None
    transcript: Path | None = None
    fork: bool = False
    reported: tuple[str, ...] = ()  # The command with which the program asked to be resumed.


async def environment_of(origin: Origin | None) -> dict[str, str]:
    """The client's, or the user's log-in environment for one that has none, such as a page."""
    if origin and origin.env is not None:
        return origin.env
    return await asyncio.to_thread(environment.login_environment)


async def login_origin(origin: Origin | None = None) -> Origin:
    """The origin with its environment filled in, so that many runs need only one log-in shell."""
    return msgspec.structs.replace(origin or Origin(), env=await environment_of(origin))


def blank_run() -> RunRecord:
    now = clock.now()
    return RunRecord(
        secrets.token_hex(8), processes.boot_id(), Evidence(Rhythm(now)), Bookmark(now), secrets.token_hex(16)
    )


class Planner:
    def __init__(self, home: Home, configuration: Configuration, screens: Screens) -> None:
        self._home = home
        self._configuration = configuration
        self._screens = screens

    def _agent(self, name: str) -> Agent:
        self._configuration.require_sound()
        return self._configuration.catalog.get(name)

    def adapter_of(self, recipe: Recipe) -> Adapter:
        return self._configuration.catalog.running(recipe.agent, recipe.like).adapter

    async def first(self, new: New, parent: Entry | None) -> Plan:
        agent = self._agent(new.agent or COMMAND)
        origin = new.origin or Origin()
        client = parent.env if origin.inherit and parent and parent.env else await environment_of(origin)
        env = environment.first_environment(agent, client, new.env)
        recipe = Recipe(
            agent.name,
            "headless" if new.headless else "terminal",
            new.cwd or client.get("HOME", "/"),
            like=agent.settings.like,
            args=[*agent.settings.args, *new.args],
            model=new.model or agent.settings.model,
            system_prompt=new.system_prompt or agent.settings.system_prompt,
        )
        environment.remember(recipe, agent, env, new.env)
        plan = await self._plan(recipe, agent, env, origin, _Start())
        if not plan.run.plain:
            recipe.args = agent.adapter.lasting_args(recipe.args)
        return plan

    async def again(
        self,
        entry: Entry,
        origin: Origin | None,
        given: Mapping[str, str] | None = None,
        mode: Mode | None = None,
        *,
        fork: bool = False,
    ) -> Plan:
        """The session's next run, or with `fork` the first of a copy. It may still be running."""
        record, given = entry.record, given or {}
        # A shell in which an agent was open comes back as that agent: it is the conversation that matters.
        guest = record.guest_recipe if record.conversation and (fork or not entry.is_running) else None
        recipe = deepcopy(guest or record.recipe)
        recipe.mode = mode or ("terminal" if entry.is_observed else recipe.mode)
        agent = self._agent(recipe.agent)
        if entry.env is not None and not guest:
            env = entry.env | dict(given)
        else:
            env = environment.later_environment(recipe, agent, await environment_of(origin), given)
        if given:
            environment.remember(recipe, agent, env, given)
        start = await asyncio.to_thread(_where_to_start, record, recipe, agent, fork)
        if start.reported and self._configuration.catalog.is_program_of(agent, start.reported):
            start = _Start(
                reported=(*agent.program(env), *self._configuration.catalog.arguments_in(agent, start.reported))
            )
        plan = await self._plan(recipe, agent, env, origin, start)
        plan.run.again = not fork
        return plan

    def discard(self, plan: Plan) -> None:
        shutil.rmtree(self._home.run(plan.run.id), ignore_errors=True)

    async def _plan(
        self, recipe: Recipe, agent: Agent, env: dict[str, str], origin: Origin | None, start: _Start
    ) -> Plan:
        if recipe.mode == "headless" and agent.adapter.protocol is None:
            raise ByreError("unsupported", f"{agent.name} has no headless mode; run it in a terminal")
        if origin:
            recipe.size = clamp_size(*(origin.size or recipe.size))
            recipe.umask = recipe.umask if origin.umask is None else origin.umask
            if colours := colours_in(origin.colours.encode(errors="ignore")):
                self._screens.learn(colours)
        run = blank_run()
        folder = self._home.run(run.id)
        try:
            command, conversation = await asyncio.to_thread(_command, recipe, agent, env, folder, start)
        except (ByreError, OSError) as error:
            shutil.rmtree(folder, ignore_errors=True)
            if isinstance(error, OSError):
                raise ByreError("failed", f"cannot prepare the run in {folder}: {error.strerror}") from None
            raise
        run.plain, run.first_size = command.plain, recipe.size
        run.protocol = msgspec.to_builtins(command.protocol) if command.protocol else {}
        return Plan(
            recipe,
            run,
            command,
            env,
            conversation,
            kind="resumed" if start.conversation or start.reported else "reopened" if command.plain else "fresh",
            can_sleep=agent.adapter.resumes and not command.plain,
            contested=bool(
                await asyncio.to_thread(outside.writers, self._home, agent.adapter, recipe.store, conversation)
            ),
        )


def _command(
    recipe: Recipe, agent: Agent, env: dict[str, str], folder: str, start: _Start
) -> tuple[Command, str | None]:
    require_folder(recipe.cwd)
    hook = spawn.make_run_folder(folder)
    if start.reported:
        return Command(find_program(agent, start.reported, recipe.cwd, env), plain=agent.is_plain), None
    program, args = agent.program(env), recipe.args
    if not program:
        program, args = args[:1], args[1:]
    store = agent.adapter.store(env)
    recipe.store = os.path.join(recipe.cwd, store) if store else None
    launch = Launch(
        mode=recipe.mode,
        program=find_program(agent, [*program, *args], recipe.cwd, env)[: len(program)],
        args=args,
        cwd=Path(recipe.cwd),
        env=env,
        folder=Path(folder),
        hook=hook,
        conversation=start.conversation,
        transcript=start.transcript,
        fork=start.fork,
        model=recipe.model,
        system_prompt=recipe.system_prompt,
        permission_mode=recipe.permission_mode,
    )
    command = agent.adapter.command(launch)
    conversation = None if start.fork or command.plain else start.conversation or agent.adapter.conversation_in(args)
    return command, conversation


def _where_to_start(record: SessionRecord, recipe: Recipe, agent: Agent, fork: bool) -> _Start:
    adapter, conversation = agent.adapter, record.conversation
    require_folder(recipe.cwd, "put it back, or if it has moved, use `byre workspace repoint` and `byre resume`")
    if fork and not adapter.forks:
        raise ByreError("unsupported", f"{agent.name} cannot fork a conversation")
    if not adapter.resumes:
        return _Start(reported=record.resume.argv if record.resume else ())
    if conversation and not (adapter.reader and recipe.store):
        return _Start(conversation, fork=fork) if record.first_prompt else _Start()
    transcript = _transcript(agent, recipe, conversation, record.transcript)
    if transcript and (record.first_prompt or not is_provably_empty(adapter, transcript)):
        return _Start(conversation, transcript, fork or (record.moved and adapter.keeps_folder and adapter.forks))
    if conversation and record.transcribed:
        raise ByreError("missing", f"the transcript of conversation {conversation} is no longer in {recipe.store}")
    # A fork has no transcript of its own until its first message.
    if source := _transcript(agent, recipe, record.forked_from, None):
        return _Start(record.forked_from, source, fork=True)
    if fork:
        raise ByreError("conflict", "there is no conversation to fork yet; start a new session")
    return _Start()


def _transcript(agent: Agent, recipe: Recipe, conversation: str | None, known: str | None) -> Path | None:
    if not (conversation and recipe.store):
        return None
    return (
        Path(known) if known and os.path.exists(known) else agent.adapter.transcript(Path(recipe.store), conversation)
    )
