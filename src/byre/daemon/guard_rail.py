"""Telling an agent's calls from a person's. Not a sandbox: a determined agent can leave its keeper's tree."""

from msgspec import Struct

from byre.agents.configuration import Configuration
from byre.core.registry import Registry
from byre.daemon.dispatch import Caller
from byre.model.errors import ByreError


class GuardRail(Struct):
    registry: Registry
    configuration: Configuration

    def agent_behind(self, caller: Caller) -> str | None:
        """The session from which an agent makes this call, if one does."""
        # A shell that an agent started acts for that agent. A parent on another machine is always an agent.
        lineage = list(self.registry.lineage(self.registry.containing(caller.pid)))
        if any(session.holds_agent or "/" in (session.record.parent or "") for session in lineage):
            return lineage[0].id
        return caller.agent

    def is_agent(self, caller: Caller) -> bool:
        return not self.configuration.settings.agents_may_approve and self.agent_behind(caller) is not None

    def require_person(self, caller: Caller, what: str) -> None:
        if self.is_agent(caller):
            raise ByreError("forbidden", f"an agent may not {what}: ask the user, who decides with agents_may_approve")
