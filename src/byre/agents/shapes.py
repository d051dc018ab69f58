"""Takes values out of agents' JSON, whose shape may change. What is missing or of another type is empty."""

import json
import math
from datetime import datetime
from typing import Any


def at(value: Any, *path: str) -> Any:
    for key in path:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def text(value: Any, *path: str) -> str:
    found = at(value, *path)
    return found if isinstance(found, str) else ""


def table(value: Any, *path: str) -> dict[str, Any]:
    found = at(value, *path)
    return found if isinstance(found, dict) else {}


def items(value: Any, *path: str) -> list[Any]:
    found = at(value, *path)
    return found if isinstance(found, list) else []


def number(value: Any, *path: str) -> float | None:
    found = at(value, *path)
    return found if type(found) in (int, float) and abs(found) < 2**53 else None


def count(value: Any, *path: str) -> int | None:
    found = number(value, *path)
    return None if found is None else math.floor(found)


def total(value: Any, *keys: str) -> int | None:
    """The sum of those counts that are there, or None if none is."""
    counts = [found for key in keys if (found := count(value, key)) is not None]
    return sum(counts) if counts else None


def moment(value: Any, *path: str) -> float | None:
    """An ISO 8601 time, in seconds since the epoch."""
    try:
        return datetime.fromisoformat(text(value, *path)).timestamp()
    except (ValueError, OverflowError, OSError):
        return None


def milliseconds(value: Any, *path: str) -> float | None:
    """A time in milliseconds since the epoch, in seconds."""
    found = number(value, *path)
    return found / 1000 if found else None


def prose(content: Any) -> str:
    """The words of a message's content, which is a string or a list of blocks. An image is shown as a mark."""
    if isinstance(content, str):
        return content
    # An agent that puts a mark of its own in the words needs no second one.
    mark = "" if any("[Image #" in text(block, "text") for block in items(content)) else "[image]"
    parts = (mark if "image" in text(block, "type").lower() else text(block, "text") for block in items(content))
    return "\n".join(part for part in parts if part)


def pretty(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, indent=2)


def headline(words: str, limit: int = 200) -> str:
    """One line, which shows when it is not the whole."""
    first, _, rest = words.strip().partition("\n")
    return first[: limit - 1].rstrip() + "…" if rest or len(first) > limit else first
