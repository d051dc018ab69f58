"""Pages of a conversation that no session holds, straight from its transcript. It blocks."""

from pathlib import Path

from byre.agents import transcript_file
from byre.agents.adapter import TranscriptReader
from byre.api.results import ConversationPage
from byre.model.errors import ByreError
from byre.turns.merge import labelled, split


def page_of(reader: type[TranscriptReader], path: Path, count: int, before: str | None) -> ConversationPage:
    """The last `count` turns, or those `before` a cursor. The file is read only as far back as it must be."""
    depth = count + 2
    while True:
        try:
            position = transcript_file.turns_back(reader, path, depth)
            exchanges = split(transcript_file.facts(reader, path, position))
        except OSError as error:
            raise ByreError("failed", f"cannot read {path}: {error.strerror or error}") from None
        end = next((n for n, each in enumerate(exchanges) if each.id == before), None) if before else len(exchanges)
        if end is not None and (end > count or not position):
            passages = [passage for each in exchanges[max(0, end - count) : end] for passage in labelled(each)]
            return ConversationPage(passages, earlier=exchanges[end - count].id if end > count else None)
        if not position:
            raise ByreError("not_found", "that place is no longer in the conversation; read it again from its end")
        depth *= 4
