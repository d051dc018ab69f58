"""What a transcript tells about an agent that byre did not start, and which one it is on if no file names that."""

import os
from collections.abc import Container
from contextlib import suppress
from pathlib import Path

from byre.agents import transcript_file
from byre.agents.adapter import Adapter, TranscriptReader
from byre.agents.transcript_facts import folder_of
from byre.model.facts import Conversation, TurnEnded, TurnStarted
from byre.model.names import one_line

_DISTINCTIVE = 60  # So many letters in a row are no coincidence.


def conversation_shown(
    adapter: Adapter, store: Path, cwd: str, since: float, screen: str, taken: Container[str | None]
) -> Conversation | None:
    """The only one, of those written in this folder since the agent started, whose last turn is on the screen."""
    shown, found = _letters(screen), []
    for path in (store / adapter.transcript_dir).rglob("*.jsonl"):
        with suppress(OSError):
            if not adapter.reader or path.stat().st_mtime < since:
                continue
            conversation, folder = adapter.conversation_at(store, path), folder_of(path)
            if conversation and conversation not in taken and folder and os.path.realpath(folder) == cwd:
                prompt, ending = last_turn(adapter.reader, path)
                reply = _letters(ending.reply if ending else "")[-_DISTINCTIVE:]
                is_distinctive = len(reply) == _DISTINCTIVE or _letters(prompt)[-_DISTINCTIVE:] in shown
                if reply and reply in shown and is_distinctive:
                    found.append(Conversation(conversation, str(path)))
    return found[0] if len(found) == 1 else None


def last_turn(reader: type[TranscriptReader], path: Path) -> tuple[str, TurnEnded | None]:
    """Its prompt, and its end unless it is still open."""
    prompt, ending = "", None
    for fact in transcript_file.facts(reader, path, transcript_file.turns_back(reader, path, 1)):
        if isinstance(fact, TurnStarted):
            prompt, ending = fact.prompt or "", None
        elif isinstance(fact, TurnEnded):
            ending = fact if fact.reply else TurnEnded(fact.outcome, transcript_file.last_reply(reader, path) or "")
    return prompt, ending


def first_prompt(reader: type[TranscriptReader], path: Path) -> str:
    with suppress(OSError):
        for fact in transcript_file.facts(reader, path):
            if isinstance(fact, TurnStarted) and fact.prompt:
                return one_line(fact.prompt)
    return ""


def _letters(text: str) -> str:
    """What is left the same by wrapping, and by rendering Markdown."""
    return "".join(filter(str.isalnum, text))
