"""A session's conversation, as its transcript has it."""

import asyncio
from pathlib import Path

from byre.agents import transcript_file
from byre.agents.adapter import TranscriptReader
from byre.agents.catalog import Agent
from byre.api.results import Passage
from byre.core.session import Session
from byre.model.errors import ByreError
from byre.model.facts import Handled, Steered, Text, Thinking, ToolCall, ToolResult, TurnEnded, TurnStarted


async def _transcript(session: Session, agent: Agent) -> tuple[type[TranscriptReader], Path | None]:
    record, adapter = session.record, agent.adapter
    if adapter.reader is None:
        raise ByreError("unsupported", f"byre cannot read the transcripts of {agent.name}; read its screen instead")
    if record.transcript and Path(record.transcript).exists():
        return adapter.reader, Path(record.transcript)
    if record.conversation and record.spec.store:
        return adapter.reader, await asyncio.to_thread(adapter.transcript, Path(record.spec.store), record.conversation)
    return adapter.reader, None


async def last_reply(session: Session, agent: Agent) -> str:
    reader, path = await _transcript(session, agent)
    try:
        reply = await asyncio.to_thread(transcript_file.last_reply, reader, path) if path else None
    except OSError as error:
        raise ByreError("failed", f"cannot read {path}: {error.strerror}") from None
    if reply is None:
        raise ByreError("not_found", f"{session.name!r} has not replied yet")
    return reply


async def conversation(session: Session, agent: Agent, last: int | None = None) -> list[Passage]:
    reader, path = await _transcript(session, agent)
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
