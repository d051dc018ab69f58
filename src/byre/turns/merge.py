"""Merges a transcript with byre's own turns. No I/O.

No id is common to both, and agents rewrite prompts, so a turn is matched with the exchange that began while it was
open. The text only chooses among several, or decides where there is no time or the agent never confirmed the turn.
"""

import hashlib
import heapq
import math
from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Iterable
from itertools import takewhile
from operator import attrgetter
from typing import NamedTuple

from msgspec import Struct, structs

from byre.api.results import Passage
from byre.model.facts import Fact, Handled, Steered, TurnStarted
from byre.model.turn import Turn, resembles
from byre.turns.passages import TurnLog, ending, passages_of

# How long before a turn's `created` its record may be stamped. Stamps are rounded down, and byre learns late of a turn
# that it did not send.
_STAMP_LEAD = {"byre": 0.01, "other": 30.0}
_at = attrgetter("at")


class Exchange(Struct, eq=False):
    """One turn, as it is shown."""

    id: str
    at: float
    passages: list[Passage]
    start: TurnStarted | Steered | Handled | None = None  # None: the transcript does not have it.
    until: float | None = None  # For a start with no stamp, which came between `at` and this.
    turn: Turn | None = None

    @property
    def is_streamed(self) -> bool:
        return bool(self.turn and self.turn.source == "protocol")


class OwnTurn(NamedTuple):
    turn: Turn
    log: TurnLog | None


def split(facts: Iterable[Fact]) -> list[Exchange]:
    groups: list[tuple[TurnStarted | Steered | Handled, list[Fact]]] = [(TurnStarted(None), [])]
    for fact in facts:
        if isinstance(fact, TurnStarted | Steered | Handled):
            groups.append((fact, []))
        groups[-1][1].append(fact)
    exchanges, key, at = [], "", 0.0
    for start, group in groups:
        stamp = start.at if isinstance(start, TurnStarted) else None
        # Without a stamp of its own, it takes its id from the exchange before it.
        key = hashlib.sha256(ascii((key if stamp in (None, at) else stamp, start.prompt)).encode()).hexdigest()[:16]
        at = stamp or at
        exchanges.append(Exchange(key, at, passages_of(group), start, None if stamp else math.inf))
    until = math.inf
    for exchange in reversed(exchanges):
        until, exchange.until = (until, until) if exchange.until else (exchange.at, None)
    return exchanges if exchanges[0].passages else exchanges[1:]


def merge(
    recorded: list[Exchange] | None, own: list[OwnTurn], conversation: str | None, *, following: bool = False
) -> list[Exchange]:
    """`recorded` is None for an agent with no transcript. Who is `following` gets a turn as it was streamed."""
    _match(recorded or [], own)
    exchanges, logs = _join_continuations(recorded or []), {turn.id: log for turn, log in own}
    for exchange in exchanges:
        if turn := exchange.turn:
            log = logs.pop(turn.id)
            if log and (following or _is_behind(exchange, turn, is_last=exchange is exchanges[-1])):
                exchange.passages = _seen(turn, log) if exchange.is_streamed else exchange.passages
            if turn.outcome:
                said = [passage for passage in exchange.passages if passage.role != "error"]
                said = _with_denial(said, turn) + [Passage("agent", turn.reply or "", from_screen=True)] * turn.omitted
                exchange.passages = said + ending(turn.outcome, turn.error)
            if turn.origin == "byre" or exchange.is_streamed:  # Any other was in the transcript before it had an id.
                exchange.id = turn.id
    missing = [
        exchange_of(turn, log)
        for turn, log in own
        if turn.id in logs and _is_shown_unmatched(turn, log, conversation, has_transcript=recorded is not None)
    ]
    # From the end, so that a wrong stamp in the past cannot misplace the newest turns.
    return [*heapq.merge(sorted(missing, key=_at)[::-1], exchanges[::-1], key=_at, reverse=True)][::-1]


def exchange_of(turn: Turn, log: TurnLog | None) -> Exchange:
    passages = _seen(turn, log) + ending(turn.outcome, turn.error)
    return Exchange(turn.id, log.started if log else turn.ended or turn.created, passages, turn=turn)


def labelled(exchange: Exchange) -> list[Passage]:
    """Passages are numbered by role, so that a reply keeps its id if the transcript has other tool calls."""
    counts, turn, passages = Counter[str](), exchange.turn, []
    for passage in exchange.passages:
        counts[passage.role] += 1
        key = f"{exchange.id}.{passage.role}.{counts[passage.role]}"
        passages.append(structs.replace(passage, id=key, turn=turn.id if turn else passage.turn))
    if turn and not turn.outcome and passages and passages[-1].role in ("agent", "thinking"):
        passages[-1] = structs.replace(passages[-1], partial=True)
    return passages


def _match(recorded: list[Exchange], own: list[OwnTurn]) -> None:
    stamped = sorted((exchange for exchange in recorded if exchange.until is None), key=_at)
    unstamped = [exchange for exchange in recorded if exchange.until is not None]
    for turn, log in sorted(own, key=lambda each: not _has_reached_agent(each.turn)):
        earliest, latest = turn.created - _STAMP_LEAD[turn.origin], turn.ended or math.inf
        during = stamped[bisect_left(stamped, earliest, key=_at) : bisect_right(stamped, latest, key=_at)]
        during = [exchange for exchange in during if not exchange.turn]
        around = [each for each in unstamped if not each.turn and each.at <= latest and (each.until or 0) >= earliest]
        found = [exchange for exchange in during if _has_prompt_of(exchange, turn)]
        found = found or [exchange for exchange in around if _has_prompt_of(exchange, turn)]
        if not found and _has_reached_agent(turn) and turn.origin == "byre":
            found = [exchange for exchange in during if exchange.start and exchange.start.prompt is not None]
        if found:
            started = log.started if log else turn.created
            min(found, key=lambda exchange: abs(exchange.at - started)).turn = turn


def _has_reached_agent(turn: Turn) -> bool:
    return turn.source == "protocol" or turn.is_transcribed or not turn.outcome


def _has_prompt_of(exchange: Exchange, turn: Turn) -> bool:
    prompt = exchange.start and exchange.start.prompt
    return resembles(turn.prompt.removesuffix("…"), prompt or "") if turn.prompt else not prompt


def _join_continuations(recorded: list[Exchange]) -> list[Exchange]:
    """A message that steered a turn is part of it. So is what a transcript splits off, such as a retry."""
    joined = recorded[:1]
    for exchange in recorded[1:]:
        last, start = joined[-1], exchange.start
        inside = last.turn and last.is_streamed and exchange.at <= (last.turn.ended or math.inf)
        if not exchange.turn and (isinstance(start, Steered) or (inside and start and start.prompt is None)):
            last.passages += exchange.passages
        else:
            joined.append(exchange)
    return joined


def _with_denial(passages: list[Passage], turn: Turn) -> list[Passage]:
    """An agent that stops at a denial may record the call only as aborted, like any other that was under way."""
    if not turn.denied or turn.outcome != "interrupted" or any(passage.denied for passage in passages):
        return passages
    last = [*takewhile(lambda passage: passage.role == "tool_result", reversed(passages))]
    failed = [passage for passage in last if passage.outcome == "failed"]
    if len(failed) > 1:
        command = turn.denied.removesuffix("…")
        calls = {each.call for each in passages if each.role == "tool_call" and command in " ".join(each.text.split())}
        failed = [passage for passage in failed if passage.call in calls]
    return [structs.replace(each, denied=True) if [each] == failed else each for each in passages]


def _is_behind(exchange: Exchange, turn: Turn, *, is_last: bool) -> bool:
    """A transcript is written late, and may leave out the text of a turn that was cut short."""
    reply = (turn.reply or "").strip()[-80:]
    has_reply = not reply or any(passage.role == "agent" and reply in passage.text for passage in exchange.passages)
    return not turn.outcome or (not has_reply and (is_last or turn.outcome != "done"))


def _seen(turn: Turn, log: TurnLog | None) -> list[Passage]:
    passages = log.passages if log else passages_of([TurnStarted(turn.prompt)])
    is_reply_missing = turn.reply and all(passage.role != "agent" for passage in passages)
    return passages + [Passage("agent", turn.reply or "")] * bool(is_reply_missing)


def _is_shown_unmatched(turn: Turn, log: TurnLog | None, conversation: str | None, *, has_transcript: bool) -> bool:
    if turn.is_transcribed:
        return False  # It belongs to another conversation.
    if log:
        return not has_transcript or log.conversation in (None, conversation)
    # Its log has been pruned, or it was cancelled and never had one.
    return not has_transcript if turn.source else turn.outcome == "failed"
