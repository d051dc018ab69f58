"""How transcripts are stored: as lines of JSON, or as a list of messages in a document or a database.

A transcript is named by a path, and a place in it by an offset that stays valid while it grows. What cannot be read is
skipped. A transcript that cannot be read at all raises OSError. Nothing here writes.
"""

import os
import stat
import sys
from abc import ABC, abstractmethod
from collections.abc import Iterator
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

from byre.agents import foreign_json
from byre.keeper.wire import LONGEST_LINE

Message = dict[str, Any]

_BLOCK = 1 << 14
_PER_MILLISECOND = 16


class Stamp(NamedTuple):
    """It changes whenever the transcript does."""

    size: int
    modified_ns: int
    inode: int


class Source(ABC):
    most_at_once = sys.maxsize  # How far a follower reads before it reports what it has.

    def stamp(self, path: Path) -> Stamp | None:
        """None if there is no such transcript."""
        try:
            status = os.stat(path)
        except (OSError, ValueError):
            return None
        return Stamp(status.st_size, status.st_mtime_ns, status.st_ino) if stat.S_ISREG(status.st_mode) else None

    def end(self, path: Path) -> int:
        """No offset in it is greater."""
        return sys.maxsize

    @abstractmethod
    def records(self, path: Path, offset: int = 0) -> Iterator[tuple[int, Message]]:
        """Each record with the offset after it. For a record that may still change, that is the offset before it."""

    @abstractmethod
    def records_backward(self, path: Path) -> Iterator[tuple[int, Message]]:
        """Each record with the offset of its start, the last one first."""


def parse_line(line: bytes | memoryview) -> Message | None:
    value = foreign_json.parse(line)
    return value if isinstance(value, dict) else None


class JsonLines(Source):
    """Offsets are bytes."""

    most_at_once = 8 << 20

    def end(self, path: Path) -> int:
        return path.stat().st_size

    def records(self, path: Path, offset: int = 0) -> Iterator[tuple[int, Message]]:
        with path.open("rb") as file:
            file.seek(offset)
            line = b"\n"
            # Reading on after a line without an end would find only its rest, and so lose it.
            while line.endswith(b"\n") and (line := file.readline(LONGEST_LINE + 1)):
                if _is_too_long(line):
                    while line and not line.endswith(b"\n"):
                        line = file.readline(self.most_at_once)
                elif (record := parse_line(line)) is not None:
                    yield file.tell(), record

    def records_backward(self, path: Path) -> Iterator[tuple[int, Message]]:
        with path.open("rb") as file:
            for start, line in _lines_backward(file):
                if not _is_too_long(line) and (record := parse_line(line)) is not None:
                    yield start, record


JSON_LINES = JsonLines()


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


class Listed(NamedTuple):
    milliseconds: int
    record: Message
    is_final: bool = True


class MessageList(Source):
    """Its agent may delete or replace earlier messages, so offsets go by time and not by position."""

    @abstractmethod
    def messages(self, path: Path, since: int) -> Iterator[Listed]:
        """Oldest first. Those before the millisecond `since` may be left out."""

    @abstractmethod
    def messages_backward(self, path: Path) -> Iterator[Listed]: ...

    def records(self, path: Path, offset: int = 0) -> Iterator[tuple[int, Message]]:
        start, is_final = -1, True
        for message in self.messages(path, offset // _PER_MILLISECOND):
            start = max(start + 1, message.milliseconds * _PER_MILLISECOND)
            if start >= offset:
                is_final &= message.is_final
                offset = start + 1 if is_final else offset
                yield offset, message.record

    def records_backward(self, path: Path) -> Iterator[tuple[int, Message]]:
        return ((message.milliseconds * _PER_MILLISECOND, message.record) for message in self.messages_backward(path))
