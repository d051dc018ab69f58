"""Pi's description of itself, which the extension and the RPC command get_state give in one shape."""

from byre.agents.adapter import Message
from byre.agents.shapes import count, text
from byre.model.facts import Conversation, Fact, Settings, Used
from byre.model.usage import Usage


def describe(state: Message) -> list[Fact]:
    facts: list[Fact] = []
    if conversation := text(state, "sessionId"):
        facts.append(Conversation(conversation, text(state, "sessionFile") or None))
    provider, model = text(state, "model", "provider"), text(state, "model", "id")
    if provider and model and provider != "unknown":
        window = count(state, "model", "contextWindow")
        usage = Usage(model=model, effort=text(state, "thinkingLevel") or None, context_window=window)
        facts += [Settings(model=f"{provider}/{model}"), Used(usage)]
    return facts
