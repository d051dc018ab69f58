"""What can be told about a whole transcript: where it took place, and whether it holds nothing."""

import codecs
from contextlib import suppress
from pathlib import Path

from byre.agents.adapter import Adapter, Message
from byre.agents.shapes import text
from byre.agents.transcript_file import parse_line, records
from byre.keeper.wire import LONGEST_LINE


def folder_in(record: Message) -> str | None:
    """Claude Code names its folder in each message, Pi and OMP in their header, and Codex in its header's payload."""
    return text(record, "cwd") or text(record, "payload", "cwd") or None


def folder_of(path: Path) -> str | None:
    """The folder in which the conversation began, where the agent looks for it. Later records follow its `cd`."""
    with suppress(OSError):
        return next(filter(None, (folder_in(record) for _, record in records(path))), None)
    return None


def is_provably_empty(adapter: Adapter, path: Path) -> bool:
    """Whether every line was read, and is of a type known to be no message."""
    harmless = adapter.reader.silent_records.split() if adapter.reader else []
    try:
        if not harmless or not path.is_file():
            return False
        with path.open("rb") as file:
            while line := file.readline(LONGEST_LINE):
                if line.removeprefix(codecs.BOM_UTF8).strip() and text(parse_line(line), "type") not in harmless:
                    return False
    except OSError:
        return False
    return True
