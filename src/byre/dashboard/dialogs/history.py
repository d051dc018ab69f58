"""Searching past conversations as the words are typed."""

import asyncio
from collections.abc import Awaitable, Callable
from functools import partial
from typing import Any

from rich.text import Text
from textual import events

from byre.client import channel
from byre.client.async_channel import ask, call
from byre.dashboard.background import background
from byre.dashboard.board import Board
from byre.dashboard.dialogs.dialog import Dialog, Sheet, field
from byre.dashboard.facts import age, failure_text
from byre.dashboard.lines import Lines, clickable, dotted, hint, label, legend, prose, spread, wrapped
from byre.dashboard.palette import Palette
from byre.dashboard.passages import conversation_lines
from byre.local import wording
from byre.model.errors import ByreError, cause_of

Match = dict[str, Any]

_PAUSE = 0.12
_AT_ONCE = 50
_TURNS_READ = 100


class History(Dialog):
    DEFAULT_CLASSES = "covering"

    def __init__(self, board: Board, palette: Palette, resume: Callable[[Match], Awaitable[object]]) -> None:
        super().__init__("History", legend("↑↓", "choose"), hint("ctrl+r", "read"), hint("enter", "resume"))
        self._board = board
        self._palette = palette
        self._resume = resume
        self._field = field(board.history_words, "words from any past conversation, a session's name or a branch")
        self._list = Lines(lambda width: [Text("Searching…", "dim")], id="matches")
        self._matches: list[Match] = []
        self._has_more = False
        self._words: str | None = None  # The search that gave these matches.
        self._cursor = 0
        self.parts = [self._field, self._list]

    def on_mount(self) -> None:
        self.on_input_changed()

    def on_input_changed(self) -> None:
        self._board.history_words = self._field.value
        background(self, partial(self._search, self._field.value), replacing="search")

    async def _search(self, words: str, limit: int = _AT_ONCE) -> None:
        await asyncio.sleep(_PAUSE * bool(words))
        warnings: list[str] = []

        def hear(method: str, params: Any) -> None:
            if method == "warning":
                warnings.append(str(params))

        try:
            found = await call(
                "history.search", {"words": words, "limit": limit + 1, "origin": channel.origin()}, None, hear
            )
        except (ByreError, OSError) as error:
            self._matches = []
            self._list.say(failure_text(cause_of(error)))
            return
        self._matches, self._has_more, self._words = found[:limit], len(found) > limit, words
        if is_new := limit == _AT_ONCE:
            self._cursor = 0
        self._list.show(self._draw, afresh=is_new)
        warnings += [f"These are the newest {limit}. ↓ at their end shows older ones."] * self._has_more
        self._status.say(*(label(warning, "dim") for warning in warnings))

    async def _read(self, match: Match) -> None:
        reference = wording.reference(match)
        page = await ask("history.read", session=reference, turns=_TURNS_READ, origin=channel.origin())
        rest = [prose(f"`byre read {reference} --transcript` has the earlier turns.", "dim")] * bool(page["earlier"])

        def draw(width: int) -> list[Text]:
            return wrapped(rest, width) + conversation_lines(page["passages"] + page["live"], width)

        if self.is_current:
            await self.app.push_screen(Sheet(match["title"], draw))

    def _draw(self, width: int) -> list[Text]:
        lines = []
        for index, match in enumerate(self._matches):
            chosen = index == self._cursor
            live = Text("● live" * match["live"], "green")
            facts = dotted(
                [
                    live,
                    *(label(match[fact], "dim") for fact in ("host", "name", "agent")),
                    Text(age(match["updated"]), "dim"),
                ]
            )
            snippet = Text(match["snippet"]) if match["snippet"].isprintable() else label(match["snippet"])
            for start, end in match["ranges"]:
                snippet.stylize(f"bold {self._palette.amber}", start, end)
            title = Text.assemble("❯ " if chosen else "  ", label(match["title"], "bold"))
            place = label(wording.place(match["cwd"] or "", 24), "dim"), label(match["branch"], "dim")
            below = Text.assemble("  ", dotted([*place, snippet]))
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
            if self._has_more and self._cursor == len(self._matches) - 1 and self._words == self._field.value:
                background(
                    self, partial(self._search, self._field.value, len(self._matches) + _AT_ONCE), replacing="search"
                )
        elif key == "ctrl+r" and self._matches:
            self.quietly(partial(self._read, self._matches[self._cursor]))
        elif key == "enter" and self._matches and self._words == self._field.value:
            self.attempt(partial(self._resume, self._matches[self._cursor]), "Resuming…")
        return bool(step) or key in ("enter", "ctrl+r")
