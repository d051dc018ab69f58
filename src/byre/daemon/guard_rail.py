"""Telling an agent's calls from a person's. Not a sandbox: an agent that means to can get out from under its keeper."""

from byre.daemon.dispatch import Caller
from byre.model.errors import ByreError
from byre.sessions.run import Surroundings


def is_agent(around: Surroundings, caller: Caller) -> bool:
    registry = around.registry
    if around.configuration.settings.agents_may_approve:
        return False
    # A shell that an agent started is that agent's hands, not a person's.
    return any(entry.holds_agent for entry in registry.lineage(registry.containing(caller.pid)))


def require_person(around: Surroundings, caller: Caller, what: str) -> None:
    if is_agent(around, caller):
        raise ByreError("forbidden", f"an agent may not {what}: ask the user, who decides with agents_may_approve")
