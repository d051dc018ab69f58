"""Reads facts from a transcript, which may grow meanwhile."""

from collections.abc import Callable, Iterator
from pathlib import Path

import msgspec

from byre.agents.adapter import Message, TranscriptReader
from byre.model.facts import Fact, Text, TurnEnded, TurnStarted, Unknown
from byre.model.records import Bookmark


def facts(kind: type[TranscriptReader], path: Path, offset: int = 0) -> Iterator[Fact]:
    reader = kind()
    for _, record in kind.source.records(path, offset):
        yield from reader.read(record)


def last_reply(kind: type[TranscriptReader], path: Path) -> str | None:
    """The newest reply, found from the end of the file, so that its size does not matter."""
    tail: list[Message] = []
    for _, record in kind.source.records_backward(path):
        tail.append(record)
        if any(isinstance(fact, TurnStarted) for fact in kind().read(record)):
            if reply := _reply_in(kind(), tail):
                return reply
            tail.clear()
    return _reply_in(kind(), tail) or None


def _reply_in(reader: TranscriptReader, tail: list[Message]) -> str:
    reply = said = ""
    for fact in (fact for record in reversed(tail) for fact in reader.read(record)):
        if isinstance(fact, Text):
            said = fact.text if fact.fresh else said + fact.text
        elif isinstance(fact, TurnEnded):
            reply, said = fact.reply or said or reply, ""
    return reply or said


def follow(
    kind: type[TranscriptReader],
    path: Path,
    mark: Bookmark,
    *,
    resting: bool = False,
    convert: Callable[[float], float] = float,
) -> tuple[list[tuple[float, Fact]], Bookmark]:
    """What has been added since the bookmark, with the time of each, and the new bookmark.

    If the agent is `resting` and nothing was added, a turn that is still open has ended without a record.
    `convert` turns a record's stamp into the bookmark's kind of time.
    """

    def time_of(record: Message) -> float | None:
        stamp = kind.time_of(record)
        return stamp and convert(stamp)

    offset, state, size = mark.offset, mark.reader, kind.source.end(path)
    since = mark.since
    if mark.path != str(path) or offset is None or offset > size:
        since = max(since, mark.latest)
        offset, state = _offset_after(kind, path, since, time_of), {}
    reader = msgspec.convert(state, kind)
    found: list[tuple[float, Fact]] = []
    first, latest, puzzled = offset, mark.latest, mark.puzzled and bool(state)
    known = f"{kind.silent_records} {kind.other_records}".split()
    for after, record in kind.source.records(path, first) if first < size else ():
        if after == offset:
            resting = False
            break
        offset, at = after, time_of(record)
        # A fork begins with copies of old records.
        if at is None or at > since:
            latest = max(latest, at or 0.0)
            read = reader.read(record)
            puzzled &= not any(isinstance(fact, TurnStarted | TurnEnded) for fact in read)
            if (name := kind.type_of(record)) not in known:
                read, puzzled = [*read, Unknown(name or "untyped")], True
            found += [(at or latest, fact) for fact in read]
        if offset - first > kind.source.most_at_once:
            break
    if resting and offset == first:
        for fact in reader.rest():
            is_guess = puzzled and isinstance(fact, TurnEnded) and fact.outcome == "interrupted"
            found.append((latest, TurnEnded("interrupted", unsure=True) if is_guess else fact))
    return found, Bookmark(since, str(path), offset, msgspec.to_builtins(reader), latest, puzzled)


def _offset_after(
    kind: type[TranscriptReader], path: Path, since: float, time_of: Callable[[Message], float | None]
) -> int:
    for start, record in kind.source.records_backward(path):
        if (time_of(record) or since + 1) <= since:
            return start
    return 0


def turns_back(kind: type[TranscriptReader], path: Path, count: int) -> int:
    """The offset at which the last `count` turns begin."""
    for start, record in kind.source.records_backward(path):
        count -= any(isinstance(fact, TurnStarted) for fact in kind().read(record))
        if count <= 0:
            return start
    return 0
