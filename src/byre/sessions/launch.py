"""Starting runs: a session's first, and its later ones."""

import asyncio
import os
import secrets
import shutil
import time
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import msgspec

from byre.agents import environment
from byre.agents.adapter import Command, Launch
from byre.agents.catalog import COMMAND, Agent
from byre.agents.program import find_program, require_folder
from byre.api.origin import Origin
from byre.api.parameters import New
from byre.model.errors import ByreError
from byre.model.evidence import Evidence
from byre.model.names import clean_name
from byre.model.records import Bookmark, Recipe, RunRecord, SessionRecord
from byre.model.rhythm import Rhythm
from byre.model.words import Mode
from byre.sessions import spawn
from byre.sessions.headless_run import HeadlessRun
from byre.sessions.registry import Entry
from byre.sessions.run import Run, Surroundings
from byre.sessions.terminal_run import TerminalRun
from byre.system import processes
from byre.system.repository import branch_of
from byre.terminal.attach_keys import colours_in
from byre.terminal.emulator import clamp_size

DEEPEST_NESTING = 4


@dataclass(frozen=True)
class Plan:
    """A run that is ready to start: everything that could be refused has been checked."""

    recipe: Recipe
    run: RunRecord
    command: Command
    env: dict[str, str]
    conversation: str | None  # The one that it will write to, if that is known.


def open_run(entry: Entry, around: Surroundings) -> Run:
    entry.run = (HeadlessRun if entry.record.recipe.mode == "headless" else TerminalRun)(entry, around)
    return entry.run


class Launcher:
    def __init__(self, around: Surroundings) -> None:
        self._around = around
        self._registry = around.registry

    async def create(self, new: New, parent: Entry | None) -> Entry:
        if twin := await self._created_before(new.key):
            return twin
        self._around.configuration.require_sound()
        agent = self._around.configuration.catalog.get(new.agent or COMMAND)
        name = clean_name(new.name or "")
        self._check_room(name, parent)
        client = new.origin.env if new.origin else await asyncio.to_thread(environment.login_environment)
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
        plan = await self._plan(recipe, agent, env, new.origin)
        if not plan.run.plain:
            recipe.args = agent.adapter.lasting_args(recipe.args)
        try:
            if twin := await self._created_before(new.key):
                self.discard(plan)
                return twin
            self._check_room(name, parent)
            self._require_sole_writer(plan, None)
        except ByreError:
            self.discard(plan)
            raise
        now = time.time()
        record = SessionRecord(self._new_id(), self._registry.next_number(agent.name), now, recipe, plan.run, since=now)
        record.name, record.key, record.parent = name, new.key, parent.id if parent else None
        record.conversation = plan.conversation
        entry = self._registry.add(record)
        async with entry.lock:
            await self._start(entry, plan)
        return entry

    async def plan_again(
        self, entry: Entry, origin: Origin | None, given: Mapping[str, str] | None = None, mode: Mode | None = None
    ) -> Plan:
        """Check that the session can have another run. It may still be running."""
        record, given = entry.record, given or {}
        recipe = msgspec.convert(msgspec.to_builtins(record.recipe), Recipe)
        recipe.mode = mode or recipe.mode
        self._around.configuration.require_sound()
        agent = self._around.configuration.catalog.get(recipe.agent)
        if entry.env is not None:
            env = entry.env | dict(given)
        else:
            client = origin.env if origin else await asyncio.to_thread(environment.login_environment)
            env = environment.later_environment(recipe, agent, client, given)
        if given:
            environment.remember(recipe, agent, env, given)
        transcript = await asyncio.to_thread(_transcript_to_resume, record, agent)
        resumed = record.conversation if agent.adapter.resumes and (transcript or record.first_prompt) else None
        return await self._plan(recipe, agent, env, origin, resumed, transcript)

    async def start_again(self, entry: Entry, plan: Plan) -> None:
        """The caller holds the entry's lock, and its last run has stopped."""
        record = entry.record
        try:
            self._check_count()
            self._require_sole_writer(plan, entry)
        except ByreError:
            self.discard(plan)
            raise
        if entry.run:
            entry.run.release()
        if record.state == "ended" and self._registry.named(entry.name):
            record.name = ""
        if plan.conversation is None:
            record.conversation, record.transcript, record.first_prompt = None, None, ""
        plan.run.evidence.rhythm.started = plan.run.bookmark.since = time.time()
        record.recipe, record.run = plan.recipe, plan.run
        record.attention.owed = False
        await self._start(entry, plan)

    def discard(self, plan: Plan) -> None:
        shutil.rmtree(self._around.home.run(plan.run.id), ignore_errors=True)

    async def _created_before(self, key: str | None) -> Entry | None:
        twin = next((entry for entry in self._registry if entry.record.key == key), None) if key else None
        if twin:
            async with twin.lock:
                pass
        return twin

    def _new_id(self) -> str:
        while self._registry.get(candidate := secrets.token_hex(4)):
            pass
        return candidate

    def _check_room(self, name: str, parent: Entry | None) -> None:
        self._check_count()
        if name:
            self._registry.require_free(name)
        depth = 0
        while parent:
            depth += parent.record.run.guest is not None or not parent.record.run.plain
            parent = self._registry.get(parent.record.parent or "")
        if depth >= DEEPEST_NESTING:
            raise ByreError(
                "forbidden", f"agents may be nested only {DEEPEST_NESTING} deep; start this one from outside"
            )

    def _check_count(self) -> None:
        most = self._around.configuration.settings.max_sessions
        if sum(entry.is_running for entry in self._registry) >= most:
            raise ByreError(
                "conflict", f"{most} sessions are running; close some, or raise max_sessions in config.toml"
            )

    def _require_sole_writer(self, plan: Plan, owner: Entry | None) -> None:
        for other in self._registry if plan.conversation else ():
            same = (other.record.conversation, other.record.recipe.store) == (plan.conversation, plan.recipe.store)
            if same and other.is_running and other is not owner:
                raise ByreError("conflict", f"that conversation is open in session {other.name!r}; attach to that")

    async def _plan(
        self,
        recipe: Recipe,
        agent: Agent,
        env: dict[str, str],
        origin: Origin | None,
        conversation: str | None = None,
        transcript: Path | None = None,
    ) -> Plan:
        if recipe.mode == "headless" and agent.adapter.protocol is None:
            raise ByreError("unsupported", f"{agent.name} has no headless mode; run it in a terminal")
        if origin:
            recipe.size, recipe.umask = clamp_size(*(origin.size or recipe.size)), origin.umask
            if colours := colours_in(origin.colours.encode()):
                self._around.screens.learn(colours)
        now = time.time()
        run = RunRecord(
            secrets.token_hex(8), processes.boot_id(), Evidence(Rhythm(now)), Bookmark(now), secrets.token_hex(16)
        )
        folder = self._around.home.run(run.id)
        try:
            command = await asyncio.to_thread(_command, recipe, agent, env, folder, conversation, transcript)
        except (ByreError, OSError) as error:
            shutil.rmtree(folder, ignore_errors=True)
            if isinstance(error, OSError):
                raise ByreError("failed", f"cannot prepare the run in {folder}: {error.strerror}") from None
            raise
        run.plain, run.first_size = command.plain, recipe.size
        run.protocol = msgspec.to_builtins(command.protocol) if command.protocol else {}
        named = None if command.plain else agent.adapter.conversation_in(recipe.args)
        return Plan(recipe, run, command, env, conversation or named)

    async def _start(self, entry: Entry, plan: Plan) -> None:
        recipe, folder = plan.recipe, self._around.home.run(plan.run.id)
        run = open_run(entry, self._around)
        entry.env = plan.env
        self._registry.changed(entry, durable=True)
        own = {"BYRE_SESSION": entry.id, "PWD": recipe.cwd, "TERM": "xterm-256color"}
        if "BYRE_HOME" in os.environ:
            own["BYRE_HOME"] = self._around.home.state
        if recipe.mode == "terminal":
            own |= {"TERM_PROGRAM": "byre", "OSC7577_TOKEN": plan.run.token}
        spec = {
            "argv": plan.command.argv,
            "cwd": recipe.cwd,
            "env": plan.env,
            "added": plan.command.env | own,
            "size": recipe.size if recipe.mode == "terminal" else None,
            "umask": recipe.umask,
            "open_files": spawn.OPEN_FILES,
            "record": msgspec.json.encode(entry.record).decode(),  # To find the session again without the database.
        }
        try:
            with spawn.listen(folder) as listener:
                # The record first: a keeper that no record names would run unseen.
                await self._around.journal.committed()
                await asyncio.to_thread(spawn.start_keeper, folder, listener, spec)
        except (ByreError, OSError) as error:
            plan.run.intent, plan.run.failure = "fail", str(error)
        entry.record.branch = await asyncio.to_thread(branch_of, recipe.cwd)
        await run.connect()
        if plan.run.process is None:
            await run.exited.wait()


def _command(
    recipe: Recipe, agent: Agent, env: dict[str, str], folder: str, conversation: str | None, transcript: Path | None
) -> Command:
    require_folder(recipe.cwd)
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
        hook=spawn.make_run_folder(folder),
        conversation=conversation,
        transcript=transcript,
        model=recipe.model,
        system_prompt=recipe.system_prompt,
        permission_mode=recipe.permission_mode,
    )
    return agent.adapter.command(launch)


def _transcript_to_resume(record: SessionRecord, agent: Agent) -> Path | None:
    """None for a session that never had a message, which starts afresh."""
    adapter, store = agent.adapter, record.recipe.store
    if not (record.conversation and adapter.reader and store):
        return None
    if record.transcript and os.path.exists(record.transcript):
        return Path(record.transcript)
    found = adapter.transcript(Path(store), record.conversation)
    if found is None and record.first_prompt:
        raise ByreError("missing", f"the transcript of conversation {record.conversation} is no longer in {store}")
    return found
