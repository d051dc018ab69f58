"""Transcripts are files of JSON lines that grow while they are read. What cannot be read is skipped."""

import os
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import BinaryIO

import msgspec

from byre.agents import foreign_json
from byre.agents.adapter import Message, TranscriptReader
from byre.agents.shapes import moment
from byre.keeper.wire import LONGEST_LINE
from byre.model.facts import Fact, Text, TurnEnded, TurnStarted
from byre.model.records import Bookmark

_BLOCK = 1 << 14
_MOST_AT_ONCE = 8 << 20


def parse_line(line: bytes) -> Message | None:
    value = foreign_json.parse(line)
    return value if isinstance(value, dict) else None


def records(path: Path, offset: int = 0) -> Iterator[tuple[int, Message]]:
    """Each record with the offset after it. A last line that is still being written is left for later."""
    with path.open("rb") as file:
        file.seek(offset)
        line = b"\n"
        # Reading on after a line without an end would find only its rest, and so lose it.
        while line.endswith(b"\n") and (line := file.readline(LONGEST_LINE + 1)):
            if _is_too_long(line):
                while line and not line.endswith(b"\n"):
                    line = file.readline(_MOST_AT_ONCE)
            elif (record := parse_line(line)) is not None:
                yield file.tell(), record


def _is_too_long(line: bytes) -> bool:
    return len(line) - line.endswith(b"\n") > LONGEST_LINE


def _lines_backward(file: BinaryIO) -> Iterator[tuple[int, bytes]]:
    """Each line with the offset of its start, the last one first."""
    end = position = file.seek(0, os.SEEK_END)
    while end > 0:
        start = max(0, position - _BLOCK)
        block = os.pread(file.fileno(), position - start, start)
        cuts = [start + index + 1 for index in _newlines_backward(block)] + ([] if start else [0])
        for cut in cuts:
            if 0 < end - cut <= LONGEST_LINE + 1:
                inside = end <= position
                yield cut, block[cut - start : end - start] if inside else os.pread(file.fileno(), end - cut, cut)
            end = cut
        position = start


def _newlines_backward(block: bytes) -> Iterator[int]:
    index = len(block)
    while (index := block.rfind(b"\n", 0, index)) >= 0:
        yield index


def records_backward(path: Path) -> Iterator[tuple[int, Message]]:
    """Each record with the offset of its start, the last one first."""
    with path.open("rb") as file:
        for start, line in _lines_backward(file):
            if not _is_too_long(line) and (record := parse_line(line)) is not None:
                yield start, record


def facts(kind: type[TranscriptReader], path: Path, offset: int = 0) -> Iterator[Fact]:
    reader = kind()
    for _, record in records(path, offset):
        yield from reader.read(record)


def last_reply(kind: type[TranscriptReader], path: Path) -> str | None:
    """The newest reply, found from the end of the file, so that its size does not matter."""
    tail: list[Message] = []
    for _, record in records_backward(path):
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
        stamp = moment(record, "timestamp")
        return stamp and convert(stamp)

    offset, state, size = mark.offset, mark.reader, path.stat().st_size
    since = mark.since
    if mark.path != str(path) or offset is None or offset > size:
        since = max(since, mark.latest)
        offset, state = _offset_after(path, since, time_of), {}
    reader = msgspec.convert(state, kind)
    found: list[tuple[float, Fact]] = []
    first, latest = offset, mark.latest
    for offset, record in records(path, first) if first < size else ():
        at = time_of(record)
        # A fork begins with copies of old records.
        if at is None or at > since:
            latest = max(latest, at or 0.0)
            found += [(at or latest, fact) for fact in reader.read(record)]
        if offset - first > _MOST_AT_ONCE:
            break
    if resting and offset == first:
        found += [(latest, fact) for fact in reader.rest()]
    return found, Bookmark(since, str(path), offset, msgspec.to_builtins(reader), latest)


def _offset_after(path: Path, since: float, time_of: Callable[[Message], float | None]) -> int:
    for start, record in records_backward(path):
        if (time_of(record) or since + 1) <= since:
            return start
    return 0


def turns_back(kind: type[TranscriptReader], path: Path, count: int) -> int:
    """The offset at which the last `count` turns begin."""
    for start, record in records_backward(path):
        count -= any(isinstance(fact, TurnStarted) for fact in kind().read(record))
        if count <= 0:
            return start
    return 0
