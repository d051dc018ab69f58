"""Reads JSON that an agent wrote. Whatever comes out can be stored and sent again."""

import json
from pathlib import Path
from typing import Any

import msgspec

_DEEPEST = 200  # Far below the depth at which Python gives up writing it, whatever byre wraps around it.
_WORTH_COUNTING = 1 << 20  # A longer source is mostly text, which the walk steps over.


def parse(source: bytes | memoryview) -> Any:
    """None if it is no JSON, or is nested too deeply."""
    try:
        value = msgspec.json.decode(source)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError):
        try:
            # JavaScript writes half a surrogate pair where it cut a string; such text could not be stored.
            value = json.loads(str(source, "utf-8-sig", "replace"), parse_constant=_nothing)
            value = json.loads(json.dumps(value, ensure_ascii=False).encode(errors="replace"), parse_constant=_nothing)
        except (ValueError, RecursionError):
            return None
    may_be_deep = len(source) > _WORTH_COUNTING or sum(map(bytes(source).count, b"[{")) > _DEEPEST
    return None if may_be_deep and _is_too_deep(value) else value


def parse_start(words: str) -> Any:
    """The JSON that these words begin with, whatever follows it."""
    try:
        _, end = json.JSONDecoder().raw_decode(words)
    except (ValueError, RecursionError):
        return None
    return parse(words[:end].encode())


def _nothing(constant: str) -> None:
    """JSON has no NaN or infinity: they would be stored as null."""


def _is_too_deep(value: Any) -> bool:
    level = [value]
    for _ in range(_DEEPEST):
        inside = (outer.values() if type(outer) is dict else outer for outer in level if type(outer) in (dict, list))
        if not (level := [inner for values in inside for inner in values]):
            return False
    return True


def read(path: Path) -> Any:
    """None if there is no such file, or it is no JSON."""
    try:
        return parse(path.read_bytes()) if path.is_file() else None
    except OSError:
        return None
