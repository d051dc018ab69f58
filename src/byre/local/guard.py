"""Guards against accidental key presses in a terminal, where a held key looks like repeated presses."""

import math
import time

IN_VIEW_FOR = 0.5  # How long something must have been shown before a key may act on it.
REPEATS_WITHIN = 0.75  # Longer than the usual delays before a held key begins to repeat.


class Guard:
    def __init__(self) -> None:
        self._key = ""
        self._pressed_at = self._changed_at = -math.inf

    def is_repeat(self, key: str) -> bool:
        """Call it for every key. True if this one is held down, or was pressed twice in a hurry."""
        now = time.monotonic()
        repeat = key == self._key and now - self._pressed_at < REPEATS_WITHIN
        self._key, self._pressed_at = key, now
        return repeat

    @property
    def is_quiet(self) -> bool:
        """No key is held down."""
        return time.monotonic() - self._pressed_at >= REPEATS_WITHIN

    def target_changed(self) -> None:
        """Call it when a key's target changes without the user's doing."""
        self._changed_at = time.monotonic()

    @property
    def target_is_new(self) -> bool:
        return time.monotonic() - self._changed_at < IN_VIEW_FOR
