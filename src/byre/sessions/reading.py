"""Looking at a session: its screen, its conversation, and why it is in its state."""

import asyncio
import shlex
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from msgspec import structs

from byre.agents import secrets, transcript_file
from byre.agents.adapter import TranscriptReader
from byre.agents.catalog import COMMAND, Agent, Catalog
from byre.agents.rights import Rights
from byre.api.results import Details, Explanation, Opinion, Passage
from byre.model.errors import ByreError
from byre.model.facts import Handled, Steered, Text, Thinking, ToolCall, ToolResult, TurnEnded, TurnStarted
from byre.model.verdict import opinions
from byre.sessions.registry import Entry
from byre.sessions.screen import Screen, Screens
from byre.sessions.screen_run import ScreenRun
from byre.system.clock import clock
from byre.terminal.emulator import Emulator


@contextmanager
def emulator_of(entry: Entry, screens: Screens) -> Iterator[Emulator]:
    """The live screen, or the last one of a session that has stopped."""
    if isinstance(entry.run, ScreenRun):
        with entry.run.screen as emulator:
            yield emulator
        entry.run.rest_soon()
        return
    screen = Screen(screens, entry.record)
    try:
        with screen as emulator:
            yield emulator
    finally:
        screen.unload()


def agent_of(entry: Entry, catalog: Catalog) -> Agent:
    recipe = entry.record.recipe
    return entry.run.agent if entry.run else catalog.running(entry.shown.agent, recipe.like)


def rights_of(entry: Entry, catalog: Catalog) -> Rights:
    recipe = entry.record.guest_recipe or entry.record.recipe
    agent = agent_of(entry, catalog) if entry.holds_agent else catalog.get(COMMAND)
    return Rights(agent, recipe.args, recipe.permission_mode)


async def _transcript(entry: Entry, agent: Agent) -> tuple[type[TranscriptReader], Path | None]:
    record, adapter = entry.record, agent.adapter
    if adapter.reader is None:
        raise ByreError("unsupported", f"byre cannot read the transcripts of {agent.name}; read its screen instead")
    if record.transcript and Path(record.transcript).exists():
        return adapter.reader, Path(record.transcript)
    if record.conversation and record.recipe.store:
        return adapter.reader, await asyncio.to_thread(
            adapter.transcript, Path(record.recipe.store), record.conversation
        )
    return adapter.reader, None


async def last_reply(entry: Entry, agent: Agent) -> str:
    reader, path = await _transcript(entry, agent)
    try:
        reply = await asyncio.to_thread(transcript_file.last_reply, reader, path) if path else None
    except OSError as error:
        raise ByreError("failed", f"cannot read {path}: {error.strerror}") from None
    if reply is None:
        raise ByreError("not_found", f"{entry.name!r} has not replied yet")
    return reply


async def conversation(entry: Entry, agent: Agent, last: int | None = None) -> list[Passage]:
    reader, path = await _transcript(entry, agent)
    try:
        return await asyncio.to_thread(_passages, reader, path, last) if path else []
    except OSError as error:
        raise ByreError("failed", f"cannot read {path}: {error.strerror}") from None


def _passages(reader: type[TranscriptReader], path: Path, last: int | None) -> list[Passage]:
    passages: list[Passage] = []
    for fact in transcript_file.facts(reader, path, transcript_file.turns_back(reader, path, last) if last else 0):
        match fact:
            case TurnStarted(prompt) | Steered(prompt) | Handled(prompt) if prompt:
                passages.append(Passage("user", prompt))
            case Text(text, fresh) if not fresh and passages and passages[-1].role == "agent":
                passages[-1] = Passage("agent", passages[-1].text + text)
            case Text(text):
                passages.append(Passage("agent", text))
            case Thinking(text):
                passages.append(Passage("thinking", text))
            case ToolCall(_, name, given):
                passages.append(Passage("tool_call", given, name))
            case ToolResult(_, output):
                passages.append(Passage("tool_result", output))
            case TurnEnded("failed", _, error):
                passages.append(Passage("error", error))
    return passages


def details(entry: Entry, catalog: Catalog) -> Details:
    agent = agent_of(entry, catalog)
    record, adapter = entry.record, agent.adapter
    command, (args, _) = None, secrets.conceal(record.recipe.args)  # An earlier version stored them as given.
    if record.conversation and adapter.resumes:
        variable = adapter.folder_variable
        account = record.recipe.variables.get(variable) if variable else None
        words = [*agent.program({}), *adapter.resume_args(record.conversation)]
        words += [] if record.run.guest else args
        command = (f"{variable}={shlex.quote(account)} " if account else "") + shlex.join(words)
    return Details(
        **structs.asdict(entry.shown),
        args=args,
        transcript=record.transcript,
        resume_command=command,
        notes=record.run.notes,
        unasked=rights_of(entry, catalog).unasked,
        at_stake=_at_stake(entry),
    )


def _at_stake(entry: Entry) -> str | None:
    if entry.run and entry.is_running:
        return entry.run.at_stake()
    return f"it has background work: {entry.shown.reason}" if entry.record.state == "background" else entry.busy


def explain(entry: Entry) -> Explanation:
    shown, run = entry.shown, entry.run
    if run is None or not entry.is_running:
        return Explanation(shown.state, shown.reason, [Opinion("exit", shown.state, shown.reason)], None)
    evidence, draft = run.evidence, None
    if isinstance(run, ScreenRun) and (rules := run.agent.rules):
        with run.screen as emulator:
            view = emulator.view()
            evidence, draft = (
                structs.replace(evidence, sighting=evidence.sighting or rules.judge(view)),
                rules.draft(view),
            )
    rule = evidence.sighting.rule if evidence.sighting else None
    found = [
        Opinion(verdict.source, verdict.activity, verdict.reason, rule if verdict.source == "screen" else None)
        for verdict in opinions(evidence, clock.now())
    ]
    return Explanation(shown.state, shown.reason, found, draft)
