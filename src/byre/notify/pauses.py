"""How long each service has asked to be left alone, with `Retry-After`."""

import math
from contextlib import suppress
from email.utils import parsedate_to_datetime

from byre.model.errors import ByreError

LONGEST_WAIT = 600.0  # A notice would be too old to help after that.
_LONGEST_PAUSE = 86400.0


class Pauses:
    def __init__(self) -> None:
        self._until: dict[str, float] = {}  # By address, in wall time.

    def note(self, url: str, header: str | None, now: float) -> None:
        self._until = {other: until for other, until in self._until.items() if until > now}
        with suppress(ValueError, OverflowError):
            if header:
                until = now + int(header) if header.isdecimal() else parsedate_to_datetime(header).timestamp()
                self._until[url] = min(until, now + _LONGEST_PAUSE)

    def left(self, url: str, now: float, *, patience: float) -> float:
        """The seconds to wait before the next request. Refuses if they are more than `patience`."""
        left = max(0.0, self._until.get(url, now) - now)
        if left > patience:
            raise ByreError("failed", f"the service has asked byre to send nothing for another {math.ceil(left)} s")
        return left
