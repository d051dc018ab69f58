"""Telling an agent's calls from a person's. Not a sandbox: an agent that means to can get out from under its keeper."""

from byre.daemon.dispatch import Caller
from byre.model.errors import ByreError
from byre.sessions.run import Surroundings


def agent_behind(around: Surroundings, caller: Caller) -> str | None:
    """The session from which an agent makes this call, if one does."""
    # A shell that an agent started is that agent's hands, not a person's. A parent on another machine is an agent.
    lineage = list(around.registry.lineage(around.registry.containing(caller.pid)))
    if any(entry.holds_agent or "/" in (entry.record.parent or "") for entry in lineage):
        return lineage[0].id
    return caller.agent


def is_agent(around: Surroundings, caller: Caller) -> bool:
    return not around.configuration.settings.agents_may_approve and agent_behind(around, caller) is not None


def require_person(around: Surroundings, caller: Caller, what: str) -> None:
    if is_agent(around, caller):
        raise ByreError("forbidden", f"an agent may not {what}: ask the user, who decides with agents_may_approve")
