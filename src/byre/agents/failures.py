"""Reads a provider's error, which many agents pass on as they got it."""

import re

from byre.agents import foreign_json
from byre.agents.shapes import text
from byre.model.facts import TurnEnded

_LIMIT = re.compile(r"\b429\b|usage.limit|rate.limit|quota|RESOURCE_EXHAUSTED", re.IGNORECASE)
_DELAYS = (
    (re.compile(r"retry-after-ms=(\d{1,12})"), 0.001),
    (re.compile(r"try again in ~?(\d{1,9}) min", re.IGNORECASE), 60),
)


def plain(error: str) -> str:
    """The error with a JSON body replaced by the message in it."""
    before, brace, after = error.partition("{")
    body = foreign_json.parse_start(brace + after)
    message = text(body, "error", "message") or text(body, "message")
    return before + message if message else error


def failed(error: str, at: float | None = None) -> TurnEnded:
    """The end of a turn of which only the error's words are known. A delay in them counts from `at`."""
    limited = bool(_LIMIT.search(error))
    delay = next((int(found[1]) * unit for pattern, unit in _DELAYS if (found := pattern.search(error))), None)
    resets_at = at + delay if limited and at and delay else None
    return TurnEnded("failed", error=plain(error), limited=limited, resets_at=resets_at)
