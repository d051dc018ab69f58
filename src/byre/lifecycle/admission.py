"""Checks before a run starts: the limits, a name that is taken, and a second writer of its conversation."""

from msgspec import Struct

from byre.agents.configuration import Configuration
from byre.core.registry import Registry
from byre.core.session import Session
from byre.lifecycle.planning import Plan
from byre.model.errors import ByreError

DEEPEST_NESTING = 4


class Admission(Struct):
    registry: Registry
    configuration: Configuration

    def require_room(self) -> None:
        most = self.configuration.settings.max_sessions
        if sum(session.is_running and not session.is_observed for session in self.registry) >= most:
            raise ByreError(
                "conflict", f"{most} sessions are running; close some, or raise max_sessions in config.toml"
            )

    def require_place(self, name: str, parent: Session | None) -> None:
        """Check that a new session may be created."""
        self.require_room()
        if name:
            self.registry.require_free(name)
        if sum(session.holds_agent for session in self.registry.lineage(parent)) >= DEEPEST_NESTING:
            raise ByreError(
                "forbidden", f"agents may be nested only {DEEPEST_NESTING} deep; start this one from outside"
            )

    def require_sole_writer(self, plan: Plan, owner: Session | None) -> None:
        if other := self.registry.writer_of(plan.conversation, plan.spec.store, besides=owner):
            hint = "it runs outside byre: focus or adopt that" if other.is_observed else "attach to that"
            raise ByreError("conflict", f"that conversation is open in session {other.name!r}; {hint}")
        if plan.contested:
            raise ByreError("conflict", f"conversation {plan.conversation} is open outside byre; quit that agent first")
