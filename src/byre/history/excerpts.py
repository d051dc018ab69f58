"""Takes what was said out of a transcript, a bounded stretch at a time and in bounded memory."""

import codecs
import hashlib
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, BinaryIO

import msgspec

from byre.agents.adapter import Message, TranscriptReader
from byre.agents.shapes import moment
from byre.agents.transcript_facts import folder_in
from byre.agents.transcript_file import parse_line
from byre.model.facts import Handled, Steered, Text, ToolCall, TurnStarted
from byre.model.names import one_line

_STRETCH = 4 << 20
# Parsing takes several times a line's size, so of a longer line only the start of each string is parsed.
_LONG_LINE = 4 << 20
_LONG_STRING = 1 << 20
_CUT_ESCAPE = re.compile(rb"\\(u[0-9a-fA-F]{0,3})?\Z")
_SAMPLE = 4096
_COMMAND = 500


class Place(msgspec.Struct):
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
    """Stays the same while a file only grows. It samples both ends: reading it all is what the bookmark avoids."""
    size = min(offset, _SAMPLE)
    sample = os.pread(file.fileno(), size, 0) + os.pread(file.fileno(), size, offset - size)
    return f"{os.fstat(file.fileno()).st_ino}:{hashlib.blake2b(sample, digest_size=12).hexdigest()}"


def read_stretch(file: BinaryIO, kind: type[TranscriptReader], place: Place) -> tuple[str, bool]:
    """What was said in the next few megabytes, and whether there may be more. Moves `place` on."""
    reader = kind()
    with suppress(msgspec.ValidationError):
        reader = msgspec.convert(place.reader, kind)
    said: list[str] = []
    end, written = file.seek(place.offset) + _STRETCH, os.fstat(file.fileno()).st_mtime
    while place.offset < end and (line := file.readline(_LONG_LINE)):
        if len(line) == _LONG_LINE and not line.endswith(b"\n"):
            line = _abridged(line, file)
        if (record := parse_line(line)) is not None:
            said += _said(reader, record, place, written)
        elif not line.endswith(b"\n"):
            break  # It is still being written.
        elif line.removeprefix(codecs.BOM_UTF8).strip():
            place.bad_lines += 1
        place.offset = file.tell()
    place.reader, place.fingerprint = msgspec.to_builtins(reader), fingerprint(file, place.offset)
    return "\n".join(said), place.offset >= end


def _said(reader: TranscriptReader, record: Message, place: Place, written: float) -> Iterator[str]:
    place.cwd = place.cwd or folder_in(record)
    for fact in reader.read(record):
        match fact:
            case TurnStarted(prompt=str(words)) | Steered(prompt=words):
                place.title = place.title or one_line(words)
            case Text(text=words):
                pass
            case ToolCall(input=words):
                words = words[:_COMMAND]
            case Handled(prompt=words):
                yield words[:_COMMAND]  # It can be found, but /exit alone makes no conversation.
                continue
            case _:
                continue
        place.updated = max(place.updated or 0.0, moment(record, "timestamp") or written)
        yield words


def _abridged(piece: bytes, file: BinaryIO) -> bytes:
    """Reads on to the end of the line that `piece` begins. If even abridged it is too long, what is left is no JSON."""
    kept, string, held = bytearray(), None, b""
    ending = b""
    while piece:
        ending = b"\n" if piece.endswith(b"\n") else b""
        if len(kept) <= _LONG_LINE:
            # With these two respelled, every quote that is left begins or ends a string.
            piece = (held + piece).replace(b"\\\\", b"\\u005c").replace(b'\\"', b"\\u0022")
            piece, held = (piece[:-1], b"\\") if piece.endswith(b"\\") else (piece, b"")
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
