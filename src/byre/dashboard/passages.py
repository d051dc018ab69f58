"""Draws the end of a conversation."""

from functools import lru_cache
from typing import Any

from rich.text import Text

from byre.dashboard.lines import wrapped
from byre.local import wording
from byre.model.names import one_line

MOST_PASSAGES = 200
_MOST_CHARACTERS = 20_000
_TOOL_LINES = 4


def conversation_lines(passages: list[dict[str, Any]], width: int) -> list[Text]:
    lines: list[Text] = []
    for passage in passages:
        lines += [Text()] * bool(lines and passage["role"] != "tool_result")
        lines += _passage_lines(passage["role"], passage["text"], wording.passage_label(passage), width)
    return lines or [Text("Nothing has been said yet.", "dim")]


@lru_cache(maxsize=2 * MOST_PASSAGES)
def _passage_lines(role: str, text: str, label: str | None, width: int) -> list[Text]:
    if role.startswith("tool"):
        start = one_line(text, width * 2) if role == "tool_call" else text[: width * _TOOL_LINES * 2]
        lines = wrapped([wording.passage(role, start, label)], width)
        return lines[:_TOOL_LINES] + [Text("  …", "dim")] * (len(lines) > _TOOL_LINES)
    end = "…" * (len(text) > _MOST_CHARACTERS) + text[-_MOST_CHARACTERS:]
    return wrapped([wording.passage(role, end, label)], width)
