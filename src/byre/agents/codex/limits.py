"""Codex's quotas and errors. The rollout spells their fields in snake case, and the app-server in camel case."""

from byre.agents import failures
from byre.agents.adapter import Message
from byre.agents.shapes import count, number, text
from byre.model.facts import TurnEnded
from byre.model.usage import Quota


def quotas(limits: Message) -> tuple[Quota, ...]:
    found = []
    for name in ("primary", "secondary"):
        window = limits.get(name)
        used = number(window, "used_percent" if number(window, "usedPercent") is None else "usedPercent")
        minutes = count(window, "window_minutes") or count(window, "windowDurationMins")
        resets_at = number(window, "resets_at") or number(window, "resetsAt")
        if used is not None:
            found.append(Quota(_span(minutes) if minutes else name, used, resets_at))
    return tuple(found)


def reset_of(windows: tuple[Quota, ...]) -> float | None:
    """When the last of the exhausted windows opens again."""
    return max((quota.resets_at for quota in windows if quota.used_percent >= 100 and quota.resets_at), default=None)


def failure(error: Message, resets_at: float | None) -> TurnEnded:
    kind = text(error, "codex_error_info") or text(error, "codexErrorInfo")
    limited = kind.replace("_", "").lower() == "usagelimitexceeded"
    return TurnEnded("failed", "", failures.plain(text(error, "message")), limited, resets_at if limited else None)


def _span(minutes: int) -> str:
    return f"{minutes // 1440}d" if minutes % 1440 == 0 else f"{minutes // 60}h" if minutes % 60 == 0 else f"{minutes}m"
