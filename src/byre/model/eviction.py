"""Which agents may be put to sleep, and which goes first."""

from collections.abc import Iterable

from msgspec import Struct

from byre.model.words import State


class Sleeper(Struct, frozen=True, kw_only=True):
    """An awake agent, as far as sleep is concerned."""

    id: str
    state: State
    used_at: float
    resumable: bool = True
    recognised: bool = True
    driven: bool = False
    draft: bool = False
    turns: bool = False
    working_behind: bool = False  # A process that it started during a turn still runs.


def objection(agent: Sleeper, *, asked: bool = False) -> str | None:
    """Why it must stay awake. One that the user has `asked` to sleep may have a driver, or a failed last turn."""
    reasons = {
        "byre could not resume it": not agent.resumable,
        f"it is {agent.state}": agent.state != "idle" and not (asked and agent.state == "error"),
        "its screen is not recognised": not agent.recognised,
        "somebody is attached": agent.driven and not asked,
        "its input holds a draft": agent.draft,
        "it has turns to do": agent.turns,
        "work that it started is still running": agent.working_behind,
    }
    return next((reason for reason, holds in reasons.items() if holds), None)


def drowsiest_first(agents: Iterable[Sleeper]) -> list[Sleeper]:
    return sorted((agent for agent in agents if objection(agent) is None), key=lambda agent: agent.used_at)
