"""Searching past conversations as the words are typed."""

import asyncio
from collections.abc import Awaitable, Callable
from functools import partial
from typing import Any

from rich.text import Text
from textual import events

from byre.client import channel
from byre.client.async_channel import ask
from byre.dashboard.background import background
from byre.dashboard.dialogs.dialog import Dialog, field
from byre.dashboard.facts import age, failure_text
from byre.dashboard.lines import Lines, clickable, dotted, hint, label, legend, spread
from byre.dashboard.palette import Palette
from byre.local import wording
from byre.model.errors import ByreError, cause_of

Match = dict[str, Any]

_PAUSE = 0.12
_MOST = 50


class History(Dialog):
    DEFAULT_CLASSES = "covering"

    def __init__(self, palette: Palette, resume: Callable[[Match], Awaitable[object]]) -> None:
        super().__init__("History", legend("↑↓", "choose"), hint("enter", "resume"))
        self._palette = palette
        self._resume = resume
        self._field = field(placeholder="words from any past conversation")
        self._list = Lines(lambda width: [Text("Searching…", "dim")], id="matches")
        self._matches: list[Match] = []
        self._words: str | None = None  # The search that gave these matches.
        self._cursor = 0
        self.parts = [self._field, self._list]

    def on_mount(self) -> None:
        self.on_input_changed()

    def on_input_changed(self) -> None:
        background(self, partial(self._search, self._field.value), replacing="search")

    async def _search(self, words: str) -> None:
        await asyncio.sleep(_PAUSE * bool(words))
        try:
            self._matches = await ask("history.search", words=words, limit=_MOST, origin=channel.origin())
        except (ByreError, OSError) as error:
            self._matches = []
            self._list.say(failure_text(cause_of(error)))
        else:
            self._words, self._cursor = words, 0
            self._list.show(self._draw, afresh=True)

    def _draw(self, width: int) -> list[Text]:
        lines = []
        for index, match in enumerate(self._matches):
            chosen = index == self._cursor
            live = Text("● live" * match["live"], "green")
            facts = dotted([live, label(match["agent"], "dim"), Text(age(match["updated"]), "dim")])
            snippet = Text(match["snippet"]) if match["snippet"].isprintable() else label(match["snippet"])
            for start, end in match["ranges"]:
                snippet.stylize(f"bold {self._palette.amber}", start, end)
            title = Text.assemble("❯ " if chosen else "  ", label(match["title"], "bold"))
            below = Text.assemble("  ", dotted([label(wording.place(match["cwd"] or "", 24), "dim"), snippet]))
            for line in (spread(title, facts, width), spread(below, Text(), width)):
                line.style = self._palette.selected if chosen else ""
                lines.append(clickable(line, match=index))
        return lines or [Text("No conversation matches.", "dim")]

    def _point_at(self, index: int) -> None:
        if self._matches:
            self._cursor = min(max(index, 0), len(self._matches) - 1)
            self._list.show(self._draw)
            self._list.reveal(2 * self._cursor, 2 * self._cursor + 1)

    def on_click(self, event: events.Click) -> None:
        if (index := event.style.meta.get("match")) is not None:
            self._point_at(index)
            if event.chain == 2:
                self.post_message(events.Key("enter", None))

    def press(self, key: str) -> bool:
        if step := {"down": 1, "up": -1, "pagedown": 5, "pageup": -5}.get(key):
            self._point_at(self._cursor + step)
        elif key == "enter" and self._matches and self._words == self._field.value:
            self.attempt(partial(self._resume, self._matches[self._cursor]), "Resuming…")
        return bool(step) or key == "enter"
