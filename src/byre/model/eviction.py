"""Which agents may be put to sleep, and which goes first."""

from collections.abc import Iterable

from msgspec import Struct

from byre.model.words import State


class SleepCandidate(Struct, frozen=True, kw_only=True):
    """What the sleep rules need to know about an awake agent."""

    id: str
    state: State
    used_at: float
    resumable: bool = True
    recognised: bool = True
    driven: bool = False
    input_obstacle: str | None = None  # Such as an open menu.
    draft: bool = False
    turns: bool = False
    has_background_work: bool = False  # A process that it started during a turn still runs.


def why_awake(agent: SleepCandidate, *, asked: bool = False) -> str | None:
    """Why it must stay awake, if it must. When the user has `asked`, a driver or a failed last turn is no reason."""
    reasons = {
        "byre could not resume it": not agent.resumable,
        f"it is {agent.state}": agent.state != "idle" and not (asked and agent.state == "error"),
        "its screen is not recognised": not agent.recognised,
        "somebody is attached": agent.driven and not asked,
        agent.input_obstacle: agent.input_obstacle is not None,
        "somebody is typing a draft": agent.draft,
        "it has turns to do": agent.turns,
        "work that it started is still running": agent.has_background_work,
    }
    return next((reason for reason, holds in reasons.items() if holds), None)


def eviction_order(agents: Iterable[SleepCandidate]) -> list[SleepCandidate]:
    """Those that may sleep, least recently used first."""
    return sorted((agent for agent in agents if why_awake(agent) is None), key=lambda agent: agent.used_at)
