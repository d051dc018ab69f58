"""Keys that were held up on the way are dropped: the screen that they were meant for may be gone.

No two machines compare clocks. These use the wall clock, since time spent suspended must count.
"""

import time

from byre.model.errors import ByreError

KEYS_LAST = 3.0
_DRIFT = 1e-4  # How much slower another machine's clock may run.


def require_fresh(given: float | None) -> None:
    if given is not None and abs(time.time() - given) > KEYS_LAST:
        raise ByreError("timeout", "nothing was done: the connection stalled. Look, then press again")


class Lateness:
    """For a stream of keys, each with the sender's seconds since it heard that this began."""

    def __init__(self) -> None:
        self._began = self._heard = time.time()

    def is_late(self, typed_at: float) -> bool:
        now = time.time()
        self._began += min((now - self._heard) * _DRIFT, now - self._began - typed_at)
        self._heard = now
        return now - self._began - typed_at > KEYS_LAST
