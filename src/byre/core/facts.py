"""What a fact changes in a session's record."""

from typing import Literal

from msgspec import structs

from byre.model.facts import (
    Cleared,
    Conversation,
    Fact,
    Settings,
    Signalled,
    TurnEnded,
    TurnStarted,
    Unknown,
    Used,
    UsedInAll,
)
from byre.model.names import one_line
from byre.model.records import SessionRecord

Channel = Literal["hook", "file", "transcript", "protocol"]
_MOST_UNKNOWN = 5


def apply_fact(record: SessionRecord, fact: Fact, at: float, channel: Channel, *, varies_model: bool) -> None:
    """An agent that `varies_model` switches between models by itself."""
    run, spec = record.run, record.spec
    if isinstance(fact, Conversation):
        _follow(record, fact, channel)
    elif isinstance(fact, Cleared):
        _leave(record)
    elif isinstance(fact, Unknown):
        run.unknown = tuple(dict.fromkeys((*run.unknown, one_line(fact.kind, 60))))[:_MOST_UNKNOWN]
    elif isinstance(fact, Signalled):
        run.signalled = True
    elif isinstance(fact, Settings) and not run.guest:
        # The first that it names is what its arguments or settings resolve to. Only a change is the user's choice.
        if fact.model and (fact.chosen or (run.model not in (None, fact.model) and not varies_model)):
            spec.model = fact.model
        run.model = fact.model or run.model
        spec.permission_mode = fact.permission_mode or spec.permission_mode
    elif isinstance(fact, Used):
        _count(record, fact, channel)
    elif isinstance(fact, UsedInAll):
        record.usage = record.usage.at_least(fact.usage)
    elif isinstance(fact, TurnStarted) and fact.prompt:
        record.first_prompt = record.first_prompt or one_line(fact.prompt)
    finished = isinstance(fact, TurnEnded) and fact.outcome == "done"
    record.transcribed |= finished or (channel == "transcript" and isinstance(fact, TurnStarted))
    run.evidence.note_fact(fact, at)


def _count(record: SessionRecord, fact: Used, channel: Channel) -> None:
    usage, run = record.usage, record.run
    run.priced |= channel == "hook" and fact.usage.cost_usd is not None
    if fact.unpriced and not run.priced:
        usage = structs.replace(usage, cost_usd=None)
    record.usage = usage.plus(fact.usage) if fact.adds else usage.updated(fact.usage)


def _follow(record: SessionRecord, fact: Conversation, channel: Channel) -> None:
    if fact.id == record.conversation:
        record.transcript = fact.transcript or record.transcript
    elif channel != "file" or not record.run.hooked:
        if record.conversation:
            _leave(record)
        record.conversation, record.transcript = fact.id, fact.transcript
    record.run.hooked |= channel == "hook"


def _leave(record: SessionRecord) -> None:
    record.forked_from, evidence = None, record.run.evidence
    record.forget_conversation()
    record.spec.earlier = None
    if evidence.ending and not evidence.ending.limited:  # A failure belongs to its conversation.
        evidence.ending = TurnEnded("done")
