"""A session's conversation, a page at a time: its transcript, merged with byre's own turns."""

import asyncio
import math
from collections.abc import Callable
from itertools import groupby
from pathlib import Path
from typing import TypeVar

from msgspec import Struct

from byre.agents import transcript_file
from byre.agents.adapter import TranscriptReader
from byre.agents.catalog import Agent
from byre.agents.recorded import readable
from byre.api.results import ConversationPage, Passage
from byre.core.session import Session
from byre.model.errors import ByreError
from byre.model.facts import TurnStarted
from byre.model.records import Earlier
from byre.turns.earlier import passages_in
from byre.turns.merge import Exchange, exchange_of, labelled, merge, split
from byre.turns.turns import Turns

_Found = TypeVar("_Found")
_ALL = 1_000_000_000


class Conversation(Struct):
    """A cursor is an exchange's id. One for following adds how many of its passages the reader has, unless all."""

    session: Session
    agent: Agent
    turns: Turns

    async def last_reply(self) -> str:
        reply = await self.turns.last_reply(self.session)
        if reply is None:
            self._require_transcripts()
            reply = await self._read(transcript_file.last_reply)
        if reply is None:
            raise ByreError("not_found", f"{self.session.name!r} has not replied yet")
        return reply

    async def passages(self, count: int | None) -> list[Passage]:
        page = await self.latest(count or _ALL)
        if not (passages := page.passages + page.live):
            self._require_transcripts()
        return passages

    async def whole(self) -> list[Passage]:
        return [passage for exchange in await self._back_to(lambda _: False, _ALL) for passage in labelled(exchange)]

    async def latest(self, count: int) -> ConversationPage:
        exchanges = await self._back_to(lambda found: len(found) > count, count) if count else []
        page = self._page(exchanges[-count:])
        page.earlier = exchanges[-count].id if len(exchanges) > count else None
        return page

    async def before(self, cursor: str, count: int) -> ConversationPage:
        exchanges = await self._back_to(lambda found: (_index(found, cursor) or 0) > count, 2 * count)
        if (end := _index(exchanges, cursor)) is None:
            raise ByreError("not_found", "that place is no longer in the conversation; read it again from its end")
        passages = [passage for exchange in exchanges[max(0, end - count) : end] for passage in labelled(exchange)]
        return ConversationPage(passages, earlier=exchanges[end - count].id if end > count else None)

    async def after(self, cursor: str, count: int) -> ConversationPage:
        key, _, had = cursor.partition(":")
        streaming = self.turns.recorder.streaming(self.session)
        if streaming and streaming.turn.id == key:  # The common case, several times a second, reads no file.
            exchanges = [exchange_of(*streaming)]
        else:
            exchanges = await self._back_to(lambda found: _index(found, key) is not None, 1, following=True)
        if (start := _index(exchanges, key)) is None:
            return await self.latest(count)
        page = self._page(exchanges[start:], int(had) if had.isdecimal() and len(had) < 10 else None)
        page.continues = True
        return page

    def _page(self, exchanges: list[Exchange], had: int | None = 0) -> ConversationPage:
        """The reader `had` so many passages of the first exchange already; None means all."""
        page = ConversationPage([], queued=self.turns.recorder.queued(self.session))
        # Whatever follows the newest turn that the agent has confirmed may yet change its place.
        confirmed = [n for n, each in enumerate(exchanges) if each.start or (each.turn and each.turn.source)]
        last = confirmed[-1] if confirmed else -1
        for index, exchange in enumerate(exchanges):
            passages = labelled(exchange)
            start = 0 if index else len(passages) if had is None else had
            end = len(passages) if index <= last else 0
            if index == last and exchange.is_streamed and exchange.turn and exchange.turn.outcome:
                page.next = exchange.id
            elif index == last:
                end = max(start, end - any(each.role in ("agent", "thinking", "error") for each in passages[-1:]))
                page.next = f"{exchange.id}:{end}"
            page.passages += passages[start:end]
            page.live += passages[max(start, end) :]
        return page

    async def _back_to(
        self, is_enough: Callable[[list[Exchange]], bool], count: int, *, following: bool = False
    ) -> list[Exchange]:
        """The end of the conversation, read further and further back until it is enough or whole."""
        count += 2
        while True:
            # The transcript first: byre knows of each turn that it has sent before the transcript can have it.
            recorded, is_whole = await self._recorded(count)
            own = await self.turns.recorder.newest(self.session, count)
            if earlier := self.session.record.spec.earlier:
                own = [each for each in own if (each.turn.ended or math.inf) > earlier.until]
            # Up to here, one source may lack what the other has.
            horizon = max(
                recorded[0].at if recorded and not is_whole else -math.inf,
                own[0].turn.ended or 0.0 if len(own) >= count else -math.inf,
            )
            transcript = recorded if readable(self.agent.adapter).reader else None
            merged = await asyncio.to_thread(
                merge, transcript, own, self.session.record.conversation, following=following
            )
            merged = merged[max((n + 1 for n, each in enumerate(merged) if each.at <= horizon), default=0) :]
            if is_enough(merged):
                return merged
            if horizon == -math.inf:
                return [*(await asyncio.to_thread(_exchanges_in, earlier) if earlier else ()), *merged]
            count *= 4

    async def _recorded(self, count: int) -> tuple[list[Exchange], bool]:
        """The transcript's last `count` turns, and whether that is all of it."""

        def tail(reader: type[TranscriptReader], path: Path) -> tuple[list[Exchange], bool]:
            position = transcript_file.turns_back(reader, path, count) if count < _ALL else 0
            return split(transcript_file.facts(reader, path, position)), not position

        return await self._read(tail) or ([], True)

    async def _read(self, read: Callable[[type[TranscriptReader], Path], _Found]) -> _Found | None:
        """None if there is no transcript."""
        record, adapter = self.session.record, readable(self.agent.adapter)
        if adapter.reader is None:
            return None
        path = Path(record.transcript) if record.transcript and adapter.has(Path(record.transcript)) else None
        if path is None and record.conversation and (store := record.agent_spec.store):
            path = await asyncio.to_thread(adapter.transcript, Path(store), record.conversation)
        try:
            return await asyncio.to_thread(read, adapter.reader, path) if path else None
        except OSError as error:
            raise ByreError("failed", f"cannot read {path}: {error.strerror or error}") from None

    def _require_transcripts(self) -> None:
        if readable(self.agent.adapter).reader is None:
            name = self.agent.name
            raise ByreError("unsupported", f"byre cannot read the transcripts of {name}; read its screen instead")


def _exchanges_in(earlier: Earlier) -> list[Exchange]:
    groups = groupby(passages_in(earlier), lambda passage: passage.id.partition(".")[0])
    return [Exchange(key, earlier.until, list(passages), TurnStarted(None)) for key, passages in groups]


def _index(exchanges: list[Exchange], key: str) -> int | None:
    return next((index for index, exchange in enumerate(exchanges) if exchange.id == key), None)
