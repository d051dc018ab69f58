"""What can be told about a whole transcript: where it took place, and whether it holds nothing."""

import codecs
from contextlib import suppress
from pathlib import Path

from byre.agents.adapter import Adapter
from byre.agents.sources import JSON_LINES, parse_line
from byre.keeper.wire import LONGEST_LINE


def folder_of(adapter: Adapter, path: Path) -> str | None:
    """The folder in which the conversation began, where the agent looks for it. Later records follow its `cd`."""
    with suppress(OSError):
        if (folder := adapter.folder_beside(path)) or not (reader := adapter.reader):
            return folder
        return next(filter(None, (reader.folder_in(record) for _, record in reader.source.records(path))), None)
    return None


def is_provably_empty(adapter: Adapter, path: Path) -> bool:
    """Whether all of it was read, and each record is of a type known to be no message."""
    if (reader := adapter.reader) is None or not adapter.has(path):
        return False
    harmless = reader.silent_records.split()
    try:
        if reader.source is not JSON_LINES:
            return not any(reader.source.records(path))
        with path.open("rb") as file:
            while line := file.readline(LONGEST_LINE):
                if (
                    line.removeprefix(codecs.BOM_UTF8).strip()
                    and reader.type_of(parse_line(line) or {}) not in harmless
                ):
                    return False
    except OSError:
        return False
    return True
