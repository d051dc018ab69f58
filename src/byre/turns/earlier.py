"""The record of a session up to a handover. It is byre's own, so it outlives the earlier agents' transcripts."""

import os
import secrets
from collections.abc import Iterator, Sequence
from pathlib import Path

import msgspec

from byre.api.results import Passage
from byre.model.errors import ByreError
from byre.model.records import Earlier
from byre.system.paths import replace_file

_HEADINGS = {"user": "User", "agent": "Agent", "tool_call": "Tool call", "tool_result": "Tool result", "error": "Error"}


def keep(folder: str, passages: Sequence[Passage], until: float, title: str) -> Earlier:
    earlier = Earlier(f"{folder}/{secrets.token_hex(8)}.md", until, title)
    try:
        os.makedirs(folder, mode=0o700, exist_ok=True)
        replace_file(str(_as_json(earlier)), msgspec.json.encode(passages))
        replace_file(earlier.record, "".join(_markdown(passages)).encode())
    except OSError as error:
        raise ByreError("failed", f"cannot write in {folder}: {error.strerror}") from None
    return earlier


def passages_in(earlier: Earlier) -> list[Passage]:
    try:
        return msgspec.json.decode(_as_json(earlier).read_bytes(), type=list[Passage])
    except (OSError, msgspec.DecodeError):
        return [Passage("error", f"the part before the handover can no longer be read from {earlier.record}", id="0.")]


def _as_json(earlier: Earlier) -> Path:
    return Path(earlier.record).with_suffix(".json")


def _markdown(passages: Sequence[Passage]) -> Iterator[str]:
    for passage in passages:
        if heading := _HEADINGS.get(passage.role):
            yield f"## {heading}" + f": {passage.tool}" * bool(passage.tool) + f"\n\n{passage.text}\n\n"
