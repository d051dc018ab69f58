"""Work that goes on by itself."""

import asyncio
import logging
from collections.abc import Coroutine
from typing import Any, TypeVar

from byre.model.errors import ByreError

log = logging.getLogger(__name__)

_Result = TypeVar("_Result")
_running: set[asyncio.Task[Any]] = set()  # The loop itself holds tasks only weakly.


def spawn(work: Coroutine[Any, Any, _Result]) -> asyncio.Task[_Result]:
    task = asyncio.create_task(work)
    _running.add(task)
    task.add_done_callback(_finished)
    return task


def _finished(task: asyncio.Task[Any]) -> None:
    _running.discard(task)
    # A refusal is for whoever awaits the task.
    if not task.cancelled() and (error := task.exception()) and not isinstance(error, ByreError):
        log.error("%s failed", task.get_coro(), exc_info=error)


async def happens(event: asyncio.Event, within: float) -> bool:
    try:
        async with asyncio.timeout(within):
            return await event.wait()
    except TimeoutError:
        return False
