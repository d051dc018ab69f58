"""What byre itself sees of each turn: in memory while it is open, and in the database once it has ended."""

from collections import defaultdict
from contextlib import suppress

import msgspec
from msgspec import Struct, structs

from byre.core.session import Session
from byre.model.events import Event
from byre.model.facts import Fact, Text, Thinking, ToolCall, ToolResult, TurnStarted
from byre.model.turn import Turn, TurnRecord
from byre.store.journal import Journal
from byre.turns import long_replies
from byre.turns.merge import OwnTurn
from byre.turns.passages import TurnLog, passages_of

_OUTPUT: dict[str, type[Fact]] = {
    "turn.text": Text,
    "turn.thinking": Thinking,
    "turn.tool_call": ToolCall,
    "turn.tool_result": ToolResult,
}
_NEWEST = """SELECT ended_turns.body, turn_logs.body FROM ended_turns LEFT JOIN turn_logs USING (id)
    WHERE ended_turns.session = ? ORDER BY ended_turns.rowid DESC LIMIT ?"""


class _Unended(Struct):
    turn: Turn
    order: int
    message: str
    started: float | None = None


class Recorder:
    def __init__(self, journal: Journal) -> None:
        self._journal = journal
        self._unended: defaultdict[str, dict[str, _Unended]] = defaultdict(dict)  # By session, then by turn.
        self._output: defaultdict[str, list[Fact]] = defaultdict(list)  # By turn.
        self._overtaken: set[str] = set()  # Open turns during which another has failed.

    async def load(self, records: list[TurnRecord]) -> dict[str, list[Fact]]:
        """Returns the output so far of the turns that the last daemon left open, which the events have."""
        turns = {record.turn.id for record in records}
        if records:
            since = min(record.order for record in records)
            for (body,) in await self._journal.query("SELECT body FROM events WHERE id > ?", since):
                event = msgspec.json.decode(body, type=Event)
                if event.type in _OUTPUT and event.turn in turns:
                    self._output[event.turn].append(_OUTPUT[event.type](**event.data))
        return self._output

    def hear(self, turn: Turn, fact: Fact) -> None:
        if type(fact) in _OUTPUT.values():
            self._output[turn.id].append(fact)

    def moved(self, session: Session, record: TurnRecord, message: str) -> None:
        turn, unended = record.turn, self._unended[session.id]
        known = unended.setdefault(turn.id, _Unended(turn, record.order, message))
        if known.started is None and turn.phase != "queued":
            known.started = session.clock.to_wall(record.written_at) if record.written_at else turn.ended
        if turn.phase == "ended":
            is_cancelled = turn.outcome == "interrupted" and not record.written_at
            if not turn.is_transcribed and not is_cancelled:
                self._journal.put("turn_logs", turn.id, self._log(session, known))
                self._overtaken.update(key for key, other in unended.items() if other.started)
            del unended[turn.id]
            self._output.pop(turn.id, None)
            self._overtaken.discard(turn.id)
            if not unended:
                del self._unended[session.id]

    def _of(self, session: Session) -> list[_Unended]:
        return list(self._unended.get(session.id, {}).values())

    def _log(self, session: Session, known: _Unended) -> TurnLog | None:
        """A long reply leaves an empty passage in its place."""
        if long_replies.is_long(known.turn):
            output = self._output[known.turn.id]
            texts = [(index, fact) for index, fact in enumerate(output) if isinstance(fact, Text)]
            start = max((index for index, text in texts if text.fresh), default=0)
            output[start:] = [Text("", fresh=True), *(fact for fact in output[start:] if not isinstance(fact, Text))]
        return self._snapshot(session, known).log

    def _snapshot(self, session: Session, known: _Unended) -> OwnTurn:
        passages = passages_of([TurnStarted(known.message), *self._output.get(known.turn.id, ())], streamed=True)
        log = TurnLog(session.id, session.record.conversation, known.started or 0.0, passages)
        return OwnTurn(structs.replace(known.turn), log)

    def queued(self, session: Session) -> list[Turn]:
        in_order = sorted(self._of(session), key=lambda known: known.order)
        return [known.turn for known in in_order if known.turn.phase == "queued"]

    def streaming(self, session: Session) -> OwnTurn | None:
        """The open turn of a headless agent, if nothing comes after it in the conversation."""
        for known in self._of(session):
            if known.turn.source == "protocol" and known.turn.id not in self._overtaken:
                return self._snapshot(session, known)
        return None

    async def newest(self, session: Session, count: int) -> list[OwnTurn]:
        """The last `count` turns that have ended, oldest first, and then those that the agent has."""
        active = [self._snapshot(session, known) for known in self._of(session) if known.started]
        await self._journal.committed()
        ended = {}
        for turn, log in reversed(await self._journal.query(_NEWEST, session.id, count)):
            with suppress(msgspec.DecodeError, UnicodeDecodeError):  # One damaged row must not hide the rest.
                own = OwnTurn(msgspec.json.decode(turn, type=Turn), log and msgspec.json.decode(log, type=TurnLog))
                ended[own.turn.id] = await self._with_long_reply(own)
        return [*ended.values(), *(own for own in active if own.turn.id not in ended)]

    async def _with_long_reply(self, own: OwnTurn) -> OwnTurn:
        turn, log = await long_replies.restored(self._journal, own.turn), own.log
        if log and turn is not own.turn:
            last = max(index for index, passage in enumerate(log.passages) if passage.role == "agent")
            log.passages[last] = structs.replace(log.passages[last], text=turn.reply or "")
        return OwnTurn(turn, log)
