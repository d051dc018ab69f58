"""Moving a session between the terminal and headless, at the end of its turn."""

from msgspec import structs

from byre.core.session import Changed, Session
from byre.core.signals import Signals
from byre.lifecycle.supervisor import Reason, Supervisor
from byre.model.errors import ByreError


async def switch(session: Session, reason: Reason, supervisor: Supervisor, signals: Signals, *, force: bool) -> None:
    session.require_own("switch")
    if session.mode == reason.mode and session.is_running:
        return
    if session.record.run.plain:
        raise ByreError("unsupported", f"{session.name!r} is a shell or a plain command, which runs only in a terminal")
    await supervisor.vet(session, reason)
    with session.hold("the agent is being switched"):  # Queued turns go to the next run.
        if not force:
            await signals.until(Changed, lambda: session.is_between_turns)
        await session.tasks.finish(supervisor.start(session, structs.replace(reason, replaces=True)))
