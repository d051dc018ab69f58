"""Work that must not hold up the keys."""

from collections.abc import Awaitable, Callable
from typing import Any

from textual.dom import DOMNode

Work = Callable[[], Awaitable[object]]


def background(owner: DOMNode, work: Work, *, replacing: str = "") -> None:
    """It ends with its owner, or when the next is started `replacing` the same."""

    async def run() -> None:
        await work()

    # Not a coroutine, which would complain if it were replaced before it had begun.
    start: Any = run
    owner.run_worker(start, group=replacing or "default", exclusive=bool(replacing))
