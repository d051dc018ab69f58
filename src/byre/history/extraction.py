"""Extracts the searchable text of a transcript, a chunk at a time and in bounded memory."""

import codecs
import hashlib
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, BinaryIO

import msgspec

from byre.agents.adapter import Message, TranscriptReader
from byre.agents.sources import parse_line
from byre.model.facts import Handled, Steered, Text, ToolCall, TurnStarted
from byre.model.names import one_line

_CHUNK = 4 << 20
# Parsing takes several times a line's size, so of a longer line only the start of each string is parsed.
_LONG_LINE = 4 << 20
_LONG_STRING = 1 << 20
_CUT_ESCAPE = re.compile(rb"\\(u[0-9a-fA-F]{0,3})?\Z")
_SAMPLE = 4096
_LONGEST_COMMAND = 500


class Bookmark(msgspec.Struct):
    """How far a transcript has been read, and what is known of it so far."""

    offset: int = 0
    fingerprint: str = ""  # Of the file up to the offset.
    reader: dict[str, Any] = {}
    passages: int = 0
    bad_lines: int = 0
    cwd: str | None = None
    title: str = ""
    updated: float | None = None


def fingerprint(file: BinaryIO, offset: int) -> str:
    """Unchanged while a file only grows. It samples both ends, so that the whole file need not be read again."""
    size = min(offset, _SAMPLE)
    sample = os.pread(file.fileno(), size, 0) + os.pread(file.fileno(), size, offset - size)
    return f"{os.fstat(file.fileno()).st_ino}:{hashlib.blake2b(sample, digest_size=12).hexdigest()}"


def read_chunk(file: BinaryIO, kind: type[TranscriptReader], bookmark: Bookmark) -> tuple[str, bool]:
    """The text of the next few megabytes, and whether there may be more. Advances `bookmark`."""
    reader = kind()
    with suppress(msgspec.ValidationError):
        reader = msgspec.convert(bookmark.reader, kind)
    texts: list[str] = []
    end, modified = file.seek(bookmark.offset) + _CHUNK, os.fstat(file.fileno()).st_mtime
    while bookmark.offset < end and (line := file.readline(_LONG_LINE)):
        if len(line) == _LONG_LINE and not line.endswith(b"\n"):
            line = _shorten_line(line, file)
        if (record := parse_line(line)) is not None:
            texts += _text_of(reader, record, bookmark, modified)
        elif not line.endswith(b"\n"):
            break  # It is still being written.
        elif line.removeprefix(codecs.BOM_UTF8).strip():
            bookmark.bad_lines += 1
        bookmark.offset = file.tell()
    bookmark.reader, bookmark.fingerprint = msgspec.to_builtins(reader), fingerprint(file, bookmark.offset)
    return "\n".join(texts), bookmark.offset >= end


def read_whole(path: Path, kind: type[TranscriptReader], bookmark: Bookmark, modified: float) -> str:
    """The text of a transcript that its agent rewrites, and does not only add to."""
    reader = kind()
    return "\n".join(
        text for _, record in kind.source.records(path) for text in _text_of(reader, record, bookmark, modified)
    )


def _text_of(reader: TranscriptReader, record: Message, bookmark: Bookmark, modified: float) -> Iterator[str]:
    bookmark.cwd = bookmark.cwd or reader.folder_in(record)
    for fact in reader.read(record):
        match fact:
            case TurnStarted(prompt=str(words)) | Steered(prompt=words):
                bookmark.title = bookmark.title or one_line(words)
            case Text(text=words):
                pass
            case ToolCall(input=words):
                words = words[:_LONGEST_COMMAND]
            case Handled(prompt=words):
                yield words[:_LONGEST_COMMAND]  # Searchable, but a slash command alone does not make a conversation.
                continue
            case _:
                continue
        bookmark.updated = max(bookmark.updated or 0.0, reader.time_of(record) or modified)
        yield words


def _shorten_line(piece: bytes, file: BinaryIO) -> bytes:
    """Read the rest of the line that `piece` begins, truncating each string. If still too long, it is cut off."""
    kept, string, carry = bytearray(), None, b""
    ending = b""
    while piece:
        ending = b"\n" if piece.endswith(b"\n") else b""
        if len(kept) <= _LONG_LINE:
            # With these two escapes rewritten, every remaining quote begins or ends a string.
            piece = (carry + piece).replace(b"\\\\", b"\\u005c").replace(b'\\"', b"\\u0022")
            piece, carry = (piece[:-1], b"\\") if piece.endswith(b"\\") else (piece, b"")
            for number, part in enumerate(piece.split(b'"')):
                if number and string is None:
                    string = b""
                elif number and string is not None:
                    kept += b'"' + string[:-6] + _CUT_ESCAPE.sub(b"", string[-6:]) + b'"'
                    string = None
                if string is None:
                    kept += part
                else:
                    string += part[: _LONG_STRING - len(string)]
        piece = b"" if ending else file.readline(_LONG_STRING)
    return bytes(kept) + ending
