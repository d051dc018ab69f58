"""Adding tasks. Whatever would make one fail at night is refused here, while somebody is still there to mend it."""

import asyncio
import secrets
from collections.abc import Sequence
from copy import deepcopy

from msgspec import Struct, structs

from byre.agents import environment
from byre.agents import secrets as hidden
from byre.agents.catalog import Agent
from byre.agents.configuration import Configuration
from byre.agents.program import find_program
from byre.api.origin import Origin
from byre.api.tasks import MOST_TASKS, TaskOptions
from byre.core.callers import login_origin
from byre.core.session import Session
from byre.git import branch_names
from byre.git.repository import resolve_base
from byre.model.errors import ByreError
from byre.model.names import clean_name
from byre.model.records import LaunchSpec
from byre.model.task import UNFINISHED, AttemptRecord, TaskRecord
from byre.sandbox import proof, providers
from byre.sandbox.agent_state import settings_of
from byre.system.paths import Home
from byre.tasks.board import Board
from byre.tasks.environments import Environments
from byre.turns.turns import check_message
from byre.workspaces.commands import Commands
from byre.workspaces.git_access import git_for, in_own_thread

LONGEST_PROMPT = 256 << 10
_LONGEST_NAME = 100  # Its sessions' names begin with it.
_LONGEST_DEFAULT_NAME = 24


class Adder(Struct):
    home: Home
    board: Board
    configuration: Configuration
    commands: Commands
    environments: Environments

    async def add(
        self, options: TaskOptions, prompts: Sequence[str], parent: Session | None
    ) -> tuple[list[TaskRecord], list[str]]:
        """The tasks, and notes for the user. All are added, or none."""
        self.configuration.require_sound()
        if earlier := self._added_by(options.key):
            return earlier, []
        for prompt in prompts:
            check_message(prompt)
            if len(prompt) > LONGEST_PROMPT:
                raise ByreError("invalid", "a task's prompt may have 256 KiB; put the rest in a file of the repository")
        origin = await login_origin(options.origin)
        if origin.inherit and parent and parent.env:
            origin = structs.replace(origin, env=parent.env)
        pattern, notes = await self._pattern(options, origin, parent)
        if earlier := self._added_by(options.key):
            return earlier, []
        if sum(shown.state in UNFINISHED for shown in self.board.shown.values()) + len(prompts) > MOST_TASKS:
            raise ByreError("conflict", f"{MOST_TASKS:,} tasks may wait at once; wait for some, or cancel them")
        tasks = []
        for name, prompt in zip(self._names(options.name, prompts), prompts, strict=True):
            tasks.append(task := copy_of(pattern, name=name, prompt=prompt))
            for attempt in task.attempts:
                self.environments.keep(attempt, origin.env or {})
            self.board.save(task, durable=True)
        return tasks, notes

    def _added_by(self, key: str | None) -> list[TaskRecord]:
        return [task for task in self.board if task.key == key] if key else []

    def _names(self, given: str | None, prompts: Sequence[str]) -> list[str]:
        name, taken, names = clean_name(given or ""), self.board.names_in_use(), []
        if len(name) > _LONGEST_NAME or "/" in name:
            raise ByreError("invalid", f"a task's name may have {_LONGEST_NAME} characters, and no '/'")
        if name in taken and len(prompts) == 1:
            raise ByreError("conflict", f"there is a task {name!r} already; choose another name, or cancel that one")
        stems = [name or branch_names.slug(each)[:_LONGEST_DEFAULT_NAME].strip("-") or "task" for each in prompts]
        candidates = {stem: branch_names.numbered(stem) for stem in stems}
        for stem in stems:
            taken.add(free := next(each for each in candidates[stem] if each not in taken))
            names.append(free)
        return names

    async def _pattern(
        self, options: TaskOptions, origin: Origin, parent: Session | None
    ) -> tuple[TaskRecord, list[str]]:
        """A task with everything but a name and a prompt."""
        env, now, notes = origin.env or {}, self.board.clock.wall(), list[str]()
        cwd = (await self.commands.workspaces.existing(options.cwd or env.get("HOME", "/"))).path
        agents = await asyncio.to_thread(agents_for, self.configuration, options.agents, cwd, env)
        git = await git_for(self.home, cwd, origin)
        root = (await self.commands.describe(git)).repository
        base, _ = await in_own_thread(resolve_base, git, options.base)
        if options.check is not None and (not options.check.strip() or "\0" in options.check):
            raise ByreError("invalid", "a check is a command, such as 'npm test'")
        await self.commands.allowed(root, "setup")
        if not (options.check or await self.commands.allowed(root, "check")):
            notes.append("there is no check, so it is ready as soon as its agent has finished")
        if why_not := await self._why_unconfined(options, env):
            notes.append(f"its agents keep their own settings for approvals, because {why_not}")
        task = TaskRecord(
            id="",
            name="",
            prompt="",
            cwd=cwd,
            root=root,
            base=base,
            attempts=[await asyncio.to_thread(_attempt, agent, options, origin, cwd, why_not) for agent in agents],
            created=now,
            since=now,
            sandbox=options.sandbox is not False and not why_not,
            timeout=options.timeout or self.configuration.settings.task_timeout_seconds,
            max_cost=options.max_cost,
            check=options.check,
            key=options.key,
            after=self._earlier(options),
            every=options.every,
            zone=env.get("TZ"),
            parent=parent.id if parent else None,
            within=parent.record.spec.sandbox if parent else None,
        )
        if options.at is not None or options.every is not None:
            from byre.tasks import times

            first = None if options.every is None else times.next_time(options.every, now, task.zone)
            task.at = first if options.at is None else times.moment(options.at, now, task.zone)
        return task, notes

    async def _why_unconfined(self, options: TaskOptions, env: dict[str, str]) -> str | None:
        try:
            if options.sandbox is not False:
                await asyncio.to_thread(proof.require_sandbox, env, self.home.sandboxes)
        except ByreError as error:
            if options.sandbox:
                raise
            return error.cause.replace(", so nothing was started", "")
        return None

    def _earlier(self, options: TaskOptions) -> str | None:
        """A task can follow only one that exists, so the only possible cycle is with itself."""
        if options.after is None:
            return None
        if clean_name(options.after) == clean_name(options.name or ""):
            raise ByreError("invalid", f"{options.after!r} cannot come after itself: that cycle would never start")
        if (earlier := self.board.find(options.after)).every:
            raise ByreError("invalid", f"{earlier.name!r} is a schedule, which has no result to start from")
        return earlier.id


def agents_for(configuration: Configuration, names: Sequence[str], cwd: str, env: dict[str, str]) -> list[Agent]:
    """Those named, or else the first that is installed."""

    def installed(agent: Agent) -> Agent:
        if agent.is_plain:
            raise ByreError("invalid", f"{agent.name} is no agent, and would run the prompt", "name one with --agent")
        find_program(agent, agent.program(env), cwd, env)
        return agent

    if names:
        return [installed(configuration.catalog.get(name)) for name in names]
    for agent in configuration.catalog:
        try:
            return [installed(agent)]
        except ByreError:
            continue
    raise ByreError("missing", "no agent is installed; `byre doctor` says how to install each")


def _attempt(agent: Agent, options: TaskOptions, origin: Origin, cwd: str, why_unconfined: str | None) -> AttemptRecord:
    adapter, args = agent.adapter, options.args.get(agent.name, [])
    if hidden.conceal(args)[1]:
        raise ByreError("invalid", f"a task's arguments are stored, so give {agent.name} that secret in a variable")
    if why_unconfined and not adapter.asking_mode:
        raise ByreError(
            "missing",
            f"nothing was added: {agent.name} cannot be made to ask, and {why_unconfined}. "
            "With the sandbox turned off it runs as it is, with the whole machine",
            "--no-sandbox does that",
        )
    if why_unconfined and adapter.runs_unasked(adapter.options.parse([]), None):
        args = adapter.in_mode(adapter.options.parse(args), adapter.asking_mode).words
    spec = LaunchSpec(agent.name, "headless" if adapter.runs_headless else "terminal", cwd, adapter.like, args=args)
    spec.umask = spec.umask if origin.umask is None else origin.umask
    env = environment.first_environment(agent, origin.env or {}, {})
    environment.remember(spec, agent, env, {})
    # It will wait for the keys that it uses, but not for any that its shell happened to have.
    named = [*spec.needs, *providers.key_variables(settings_of(adapter, env))]
    spec.checks = {
        n: check for n, check in spec.checks.items() if n in named or n.startswith(adapter.variables.prefixes)
    }
    return AttemptRecord(spec, "")


def fresh(attempt: AttemptRecord) -> AttemptRecord:
    return AttemptRecord(deepcopy(attempt.spec), f"attempt {secrets.token_hex(8)}")


def copy_of(pattern: TaskRecord, **changes: object) -> TaskRecord:
    return structs.replace(pattern, id=secrets.token_hex(4), attempts=list(map(fresh, pattern.attempts)), **changes)
