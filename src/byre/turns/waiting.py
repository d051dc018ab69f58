"""Waiting for sessions to reach a state."""

import asyncio
from collections.abc import Collection, Sequence

from byre.core.session import Changed, Session
from byre.core.signals import Signals
from byre.model.errors import ByreError
from byre.model.session import Session as SessionInfo
from byre.model.words import State


def is_at_rest(session: Session) -> bool:
    """Nothing is starting, queued or working. A queue that only a person can move does not count."""
    state = session.state
    if state in ("starting", "working"):
        return False
    stuck = state in ("blocked", "lost", "ended") or session.shown.resets_at is not None
    return stuck or not session.is_busy


def _has_reached(session: Session, until: Collection[State]) -> bool:
    state = session.state
    return (state in until or not until) and (
        is_at_rest(session) or (state in until and state in ("starting", "working"))
    )


async def wait(
    signals: Signals, sessions: Sequence[Session], until: Collection[State], first: bool, timeout: float | None
) -> list[SessionInfo]:
    """The sessions as they were on getting there. With `until`, each counts from the moment that it first does."""
    reached: dict[Session, SessionInfo] = {}
    done: asyncio.Future[list[SessionInfo] | ByreError] = asyncio.get_running_loop().create_future()

    def check(session: Session) -> None:
        if session not in sessions or done.done():
            return
        if _has_reached(session, until):
            reached.setdefault(session, session.shown)
        elif not until:
            reached.pop(session, None)

    def conclude() -> None:
        if done.done():
            return
        hopeless = [session for session in sessions if session not in reached and _has_stopped(session)]
        if len(reached) == len(set(sessions)) or (first and reached):
            done.set_result([reached[session] for session in sessions if session in reached])
        elif hopeless and (not first or len(hopeless) == len(sessions)):
            shown = hopeless[0].shown
            done.set_result(
                ByreError("conflict", f"{shown.name!r} is {shown.state} ({shown.reason}), and will stay so")
            )

    def on_changed(signal: Changed) -> None:
        check(signal.session)
        conclude()

    for session in sessions:
        check(session)
    conclude()
    try:
        with signals.listening(Changed, on_changed):
            async with asyncio.timeout(timeout):
                result = await done
    except TimeoutError:
        late = ", ".join(f"{session.name} is {session.state}" for session in sessions if session not in reached)
        raise ByreError("timeout", f"timed out: {late}") from None
    if isinstance(result, ByreError):
        raise result
    for session in reached:
        await session.checkpointed()
        session.mark_awaited()
    return result


def _has_stopped(session: Session) -> bool:
    return not session.is_running and session.state not in ("asleep", "background") and is_at_rest(session)
