"""Waiting for sessions to reach a state."""

import asyncio
from collections.abc import Collection, Sequence

from byre.model.errors import ByreError
from byre.model.session import Session
from byre.model.words import State
from byre.sessions.registry import Entry, Registry
from byre.system.clock import clock


def is_at_rest(entry: Entry) -> bool:
    """Nothing is starting, queued or working. A queue that only a person can move does not count."""
    state = entry.record.state
    if state in ("starting", "working"):
        return False
    stuck = state in ("blocked", "lost", "ended") or entry.shown.resets_at is not None
    return stuck or not entry.busy


def _has_reached(entry: Entry, until: Collection[State]) -> bool:
    state = entry.record.state
    return (state in until or not until) and (
        is_at_rest(entry) or (state in until and state in ("starting", "working"))
    )


async def wait(
    registry: Registry, entries: Sequence[Entry], until: Collection[State], first: bool, timeout: float | None
) -> list[Session]:
    """The sessions as they were on getting there. With `until`, each counts from the moment that it first does."""
    reached: dict[Entry, Session] = {}
    done: asyncio.Future[list[Session] | ByreError] = asyncio.get_running_loop().create_future()

    def check(entry: Entry) -> None:
        if entry not in entries or done.done():
            return
        if _has_reached(entry, until):
            reached.setdefault(entry, entry.shown)
        elif not until:
            reached.pop(entry, None)

    def conclude() -> None:
        if done.done():
            return
        hopeless = [entry for entry in entries if entry not in reached and _has_stopped(entry)]
        if len(reached) == len(set(entries)) or (first and reached):
            done.set_result([reached[entry] for entry in entries if entry in reached])
        elif hopeless and (not first or len(hopeless) == len(entries)):
            shown = hopeless[0].shown
            done.set_result(
                ByreError("conflict", f"{shown.name!r} is {shown.state} ({shown.reason}), and will stay so")
            )

    def changed(entry: Entry) -> None:
        check(entry)
        conclude()

    for entry in entries:
        check(entry)
    conclude()
    registry.on_change.append(changed)
    try:
        async with asyncio.timeout(timeout):
            result = await done
    except TimeoutError:
        late = ", ".join(f"{entry.name} is {entry.record.state}" for entry in entries if entry not in reached)
        raise ByreError("timeout", f"timed out: {late}") from None
    finally:
        registry.on_change.remove(changed)
    if isinstance(result, ByreError):
        raise result
    for entry in reached:
        entry.awaited_at = clock.now()
    return result


def _has_stopped(entry: Entry) -> bool:
    return not entry.is_running and entry.record.state not in ("asleep", "background") and is_at_rest(entry)
