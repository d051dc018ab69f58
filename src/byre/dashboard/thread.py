"""The end of a conversation, from its transcript, which is whole but late, and from events. No I/O."""

from functools import lru_cache

from rich.text import Text

from byre.dashboard.board import Event
from byre.dashboard.lines import wrapped
from byre.local import wording
from byre.model.names import one_line
from byre.model.turn import resembles

Passage = tuple[str, str, str | None]  # Role, text and tool.

_MOST_PASSAGES = 200
_MOST_CHARACTERS = 20_000
_TOOL_LINES = 4


class Thread:
    def __init__(self, recorded: list[Passage], kept: list[Event], early: list[Event]) -> None:
        """`kept` are the events of turns that have not ended. `early` ones came while those were being fetched."""
        self.passages = recorded
        started = next((event["data"]["prompt"] for event in kept + early if event["type"] == "turn.started"), "")
        asked = [index for index, (role, _, _) in enumerate(recorded) if role == "user"]
        if started and asked and resembles(started.removesuffix("…"), recorded[asked[-1]][1]):
            del self.passages[asked[-1] :]  # The events tell that turn too, and further.
        self._replied = bool(recorded)
        for event in kept + early[_overlap(kept, early) :]:
            self.take(event)

    def take(self, event: Event) -> None:
        kind, data, passages = event["type"], event["data"], self.passages
        if kind == "turn.started":
            self._replied = False
            passages += [("user", data["prompt"], None)] * bool(data["prompt"])
        elif kind in ("turn.text", "turn.thinking"):
            role = "agent" if kind == "turn.text" else "thinking"
            goes_on = passages and passages[-1][0] == role and not data.get("fresh")
            text = (passages.pop()[1] if goes_on else "") + data["text"]
            passages.append((role, text[-_MOST_CHARACTERS - 1 :], None))
            self._replied |= role == "agent"
        elif kind == "turn.tool_call":
            passages.append(("tool_call", data["input"], data["name"]))
        elif kind == "turn.tool_result":
            passages.append(("tool_result", data["output"], None))
        elif kind == "turn.ended" and data["outcome"] != "done":
            passages.append(("error", data["error"] or data["outcome"], None))
        elif kind == "turn.ended" and data["reply"] and not self._replied:
            passages.append(("agent", data["reply"], None))
        del passages[:-_MOST_PASSAGES]

    def lines(self, width: int) -> list[Text]:
        lines: list[Text] = []
        for passage in self.passages:
            lines += [Text()] * bool(lines and passage[0] != "tool_result") + _drawn(passage, width)
        return lines or [Text("Nothing has been said yet.", "dim")]


def _overlap(kept: list[Event], early: list[Event]) -> int:
    """How many of the early events are the last of those kept. A host numbers its events in its own way."""
    old, new = ([(event["type"], event["data"].get("text")) for event in events] for events in (kept, early))
    return next((count for count in range(len(new), 0, -1) if old[-count:] == new[:count]), 0)


@lru_cache(maxsize=2 * _MOST_PASSAGES)
def _drawn(passage: Passage, width: int) -> list[Text]:
    role, text, tool = passage
    if role.startswith("tool"):
        start = one_line(text, width * 2) if role == "tool_call" else text[: width * _TOOL_LINES * 2]
        lines = wrapped([wording.passage(role, start, tool)], width)
        return lines[:_TOOL_LINES] + [Text("  …", "dim")] * (len(lines) > _TOOL_LINES)
    return wrapped([wording.passage(role, "…" * (len(text) > _MOST_CHARACTERS) + text[-_MOST_CHARACTERS:])], width)
