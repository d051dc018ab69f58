"""Keeps worker threads from crowding out the event loop.

A key needs Python's lock several times, and each time competes with every thread that runs Python. So threads that have
much of it to run take turns, and give their turn up while they wait.
"""

import threading
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import TypeVar

_Item = TypeVar("_Item")

_TURN = threading.Lock()
_ITEMS_A_TURN = 32
_REST = 0.00005
_LONGEST_WAIT = 1.0  # Whoever has the turn may be stuck in a folder that hangs. Then this thread goes on without.


class _Thread(threading.local):
    has_turn = False


_this = _Thread()


@contextmanager
def taking_turns() -> Iterator[None]:
    _this.has_turn = _TURN.acquire(timeout=_LONGEST_WAIT)
    try:
        yield
    finally:
        _give_up()


@contextmanager
def waiting() -> Iterator[None]:
    had_turn = _give_up()
    try:
        yield
    finally:
        _this.has_turn = had_turn and _TURN.acquire(timeout=_LONGEST_WAIT)


def with_rests(items: Iterable[_Item]) -> Iterator[_Item]:
    """For a loop of short system calls, which would take Python's lock back each time before the event loop woke."""
    for count, item in enumerate(items, 1):
        yield item
        if count % _ITEMS_A_TURN == 0:
            with waiting():
                time.sleep(_REST)


def _give_up() -> bool:
    had_turn, _this.has_turn = _this.has_turn, False
    if had_turn:
        _TURN.release()
    return had_turn
