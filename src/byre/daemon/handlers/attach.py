"""The operation by which a client attaches its terminal."""

import os
from typing import Any

from msgspec import Struct

from byre.agents.configuration import Configuration
from byre.api.parameters import Attach
from byre.api.results import Departure
from byre.api.shipping import InSession
from byre.core.registry import Registry
from byre.core.signals import Alert, Signals
from byre.daemon.attach.attachment import Attachment
from byre.daemon.attach.neighbours import Neighbours
from byre.daemon.dispatch import Caller, Handler, SeatAt
from byre.daemon.guard_rail import GuardRail
from byre.daemon.hosts.roster import Roster
from byre.model.errors import ByreError
from byre.runs.runs import Runs


class AttachHandlers(Struct):
    registry: Registry
    runs: Runs
    signals: Signals
    configuration: Configuration
    guard: GuardRail
    roster: Roster
    seat_at: SeatAt
    open_shell: Handler

    async def sessions_attach(self, params: Attach, caller: Caller) -> Departure:
        if not caller.connection or (terminal := caller.connection.take_descriptor()) is None:
            raise ByreError("invalid", "attaching needs the descriptor of a terminal, passed with the request")

        async def shell_of(session: str) -> str:
            shell: Any = await self.open_shell(InSession(session=session, origin=params.origin), caller)
            return str(shell.id)

        try:
            attachment = Attachment(
                caller.connection,
                terminal,
                self.configuration.settings.prefix_key,
                self.registry.containing(caller.pid),
                self.runs,
                Neighbours(self.registry, list(self.roster), self.signals),
                lambda to, who: self.seat_at(to, who, caller),
                shell_of,
            )
            with self.signals.listening(Alert, attachment.on_alert):
                return await attachment.serve(params, may_type=not self.guard.is_agent(caller))
        finally:
            os.close(terminal)
