"""What a fact changes in a session's record."""

from msgspec import structs

from byre.model.facts import Conversation, Fact, Settings, Signalled, TurnEnded, TurnStarted, Used, UsedInAll
from byre.model.names import one_line
from byre.sessions.registry import Channel, Entry, Registry


def learn(registry: Registry, entry: Entry, fact: Fact, at: float, channel: Channel) -> None:
    session, run = entry.record, entry.record.run
    if isinstance(fact, Conversation):
        _follow(registry, entry, fact, channel)
    elif isinstance(fact, Signalled):
        run.signalled = True
    elif isinstance(fact, Settings) and not run.guest:
        recipe = session.recipe
        # The first that it names is what its arguments or settings resolve to. Only a change is the user's choice.
        changed = run.model not in (None, fact.model) and not (entry.run and entry.run.agent.adapter.varies_model)
        if fact.model and (fact.chosen or changed):
            recipe.model = fact.model
        run.model = fact.model or run.model
        recipe.permission_mode = fact.permission_mode or recipe.permission_mode
    elif isinstance(fact, Used):
        _count(entry, fact, channel)
    elif isinstance(fact, UsedInAll):
        session.usage = session.usage.at_least(fact.usage)
    elif isinstance(fact, TurnStarted) and fact.prompt:
        session.first_prompt = session.first_prompt or one_line(fact.prompt)
    finished = isinstance(fact, TurnEnded) and fact.outcome == "done"
    session.transcribed |= finished or (channel == "transcript" and isinstance(fact, TurnStarted))
    run.evidence.note_fact(fact, at)
    for listener in registry.on_fact:
        listener(entry, fact, at, channel)


def _count(entry: Entry, fact: Used, channel: Channel) -> None:
    usage, run = entry.record.usage, entry.record.run
    run.priced |= channel == "hook" and fact.usage.cost_usd is not None
    if fact.unpriced and not run.priced:
        usage = structs.replace(usage, cost_usd=None)
    entry.record.usage = usage.plus(fact.usage) if fact.adds else usage.updated(fact.usage)


def _follow(registry: Registry, entry: Entry, fact: Conversation, channel: Channel) -> None:
    session, run = entry.record, entry.record.run
    if fact.id == session.conversation:
        session.transcript = fact.transcript or session.transcript
    elif channel != "file" or not run.hooked:
        if session.conversation:
            session.forked_from = None
            session.forget_conversation()
        session.conversation, session.transcript = fact.id, fact.transcript
        registry.save(entry, durable=True)
        for listener in registry.on_conversation:
            listener(entry)
    run.hooked |= channel == "hook"
