"""What a fact changes in a session's record."""

from byre.model.facts import Conversation, Fact, Settings, Signalled, TurnEnded, TurnStarted, Used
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
        if fact.model and run.model not in (None, fact.model):
            recipe.model = fact.model
        run.model = fact.model or run.model
        recipe.permission_mode = fact.permission_mode or recipe.permission_mode
    elif isinstance(fact, Used):
        session.usage = session.usage.plus(fact.usage) if fact.adds else session.usage.updated(fact.usage)
    elif isinstance(fact, TurnStarted) and fact.prompt:
        session.first_prompt = session.first_prompt or one_line(fact.prompt)
    finished = isinstance(fact, TurnEnded) and fact.outcome == "done"
    session.transcribed |= finished or (channel == "transcript" and isinstance(fact, TurnStarted))
    run.evidence.note_fact(fact, at)
    for listener in registry.on_fact:
        listener(entry, fact, at, channel)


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
