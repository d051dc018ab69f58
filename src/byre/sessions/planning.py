"""Working out a run's command and environment. Whatever could refuse the run is found here, with nothing changed."""

import asyncio
import os
import shutil
from collections.abc import Container, Mapping
from copy import deepcopy
from pathlib import Path
from secrets import token_hex
from typing import Literal

import msgspec
from msgspec import Struct

from byre.agents import environment, outside, secrets, trust
from byre.agents.adapter import Adapter, Command, Launch
from byre.agents.catalog import COMMAND, Agent
from byre.agents.configuration import Configuration
from byre.agents.program import find_program, require_folder
from byre.api.origin import Origin
from byre.api.parameters import New
from byre.model.errors import ByreError
from byre.model.evidence import Evidence
from byre.model.records import Bookmark, Recipe, RunRecord
from byre.model.rhythm import Rhythm
from byre.model.words import Mode
from byre.sessions import spawn
from byre.sessions.folder_trust import FolderTrust
from byre.sessions.registry import Entry
from byre.sessions.resumption import Start, where_to_start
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
    transcript: Path | None
    kind: Literal["resumed", "fresh", "reopened"]
    can_sleep: bool
    contested: bool  # Some agent has that conversation open.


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
    return RunRecord(token_hex(8), processes.boot_id(), Evidence(Rhythm(now)), Bookmark(now), token_hex(16))


class Planner:
    def __init__(self, home: Home, configuration: Configuration, screens: Screens, folders: FolderTrust) -> None:
        self._folders = folders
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
        env |= (hidden := _set_secrets_aside(recipe))
        plan = await self._plan(recipe, agent, env, origin, Start())
        continues = bool(plan.conversation) and agent.adapter.reader is None and agent.adapter.continues(recipe.args)
        if not plan.run.plain:
            recipe.args = agent.adapter.lasting_args(recipe.args)
        lasting = {name: hidden[name] for name in secrets.needed_by(recipe.args) & set(hidden)}
        environment.remember(recipe, agent, env, new.env | lasting)
        return msgspec.structs.replace(plan, kind="resumed") if continues else plan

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
            env, notes = entry.env | dict(given), list[str]()
        else:
            env, notes = environment.later_environment(recipe, agent, await environment_of(origin), given)
        if given := {**given, **_set_secrets_aside(recipe)}:
            environment.remember(recipe, agent, env := env | given, given)
        start = await asyncio.to_thread(where_to_start, record, recipe, agent, _store(agent, recipe, env), fork)
        if start.reported and self._configuration.catalog.is_program_of(agent, start.reported):
            start = Start(
                reported=(*agent.program(env), *self._configuration.catalog.arguments_in(agent, start.reported))
            )
        plan = await self._plan(recipe, agent, env, origin, start)
        plan.run.again, plan.run.notes = not fork, (*notes, *plan.run.notes)
        return plan

    def discard(self, plan: Plan) -> None:
        shutil.rmtree(self._home.run(plan.run.id), ignore_errors=True)

    async def _plan(
        self, recipe: Recipe, agent: Agent, env: dict[str, str], origin: Origin | None, start: Start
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
            command, conversation, notes = await asyncio.to_thread(
                _command, recipe, agent, env, folder, start, self._folders.roots
            )
        except (ByreError, OSError) as error:
            shutil.rmtree(folder, ignore_errors=True)
            if isinstance(error, OSError):
                raise ByreError("failed", f"cannot prepare the run in {folder}: {error.strerror}") from None
            raise
        run.plain, run.first_size, run.model, run.notes = command.plain, recipe.size, command.model, tuple(notes)
        run.protocol = msgspec.to_builtins(command.protocol) if command.protocol else {}
        return Plan(
            recipe,
            run,
            command,
            env,
            conversation,
            start.transcript,
            kind="resumed" if start.conversation or start.reported else "reopened" if command.plain else "fresh",
            can_sleep=agent.adapter.resumes and not command.plain,
            contested=bool(
                await asyncio.to_thread(outside.writers, self._home, agent.adapter, recipe.store, conversation)
            ),
        )


def _store(agent: Agent, recipe: Recipe, env: Mapping[str, str]) -> str | None:
    store = agent.adapter.store(env)
    return os.path.join(recipe.cwd, store) if store else None


def _set_secrets_aside(recipe: Recipe) -> dict[str, str]:
    """From here on they are variables that were given to this session alone."""
    recipe.args, values = secrets.conceal(recipe.args)
    return values


def _command(
    recipe: Recipe, agent: Agent, env: dict[str, str], folder: str, start: Start, trusted: Container[str]
) -> tuple[Command, str | None, list[str]]:
    """With the conversation that it will write to, and notes for the user."""
    adapter, program, args = agent.adapter, agent.program(env), secrets.reveal(recipe.args, env)
    require_folder(recipe.cwd)
    hook = spawn.make_run_folder(folder)
    if start.reported:
        words = find_program(agent, secrets.reveal(start.reported, env), recipe.cwd, env)
        return Command(words, plain=agent.is_plain), None, []
    if not program:
        program, args = args[:1], args[1:]
    program = find_program(agent, [*program, *args], recipe.cwd, env)[: len(program)]
    if not adapter.is_one_off(args) and (inner := adapter.folder_in(args)):
        require_folder(cwd := os.path.realpath(os.path.join(recipe.cwd, inner)), "correct the agent's arguments")
        recipe.cwd, recipe.args, args = cwd, adapter.without_folder(recipe.args), adapter.without_folder(args)
    recipe.store = _store(agent, recipe, env)
    judgement = trust.judge(agent, recipe.cwd, env, trusted) if recipe.mode == "headless" else trust.Judgement()
    launch = Launch(
        mode=recipe.mode,
        program=program,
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
        granted=judgement.granted,
        withheld=judgement.withheld,
    )
    command = adapter.command(launch)
    conversation = None if start.fork or command.plain else start.conversation or adapter.conversation_in(args)
    return command, conversation, [judgement.note] if judgement.note else []
