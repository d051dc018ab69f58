"""Background work, and who owns it."""

import asyncio
import logging
from collections.abc import Callable, Coroutine
from typing import Any, TypeVar
from weakref import WeakSet

from msgspec import Struct

from byre.model.errors import ByreError

log = logging.getLogger(__name__)

_Result = TypeVar("_Result")


class TaskGroup:
    """Tasks, timers and child groups that are cancelled together.

    Unlike asyncio's, it is not tied to a block, and one task's failure is logged and does not cancel the others.
    """

    def __init__(self, parent: "TaskGroup | None" = None) -> None:
        self._parent = parent
        self._children: set[TaskGroup] = set()
        self._tasks: set[asyncio.Task[Any]] = set()  # The loop itself holds tasks only weakly.
        self._timers: WeakSet[asyncio.TimerHandle] = WeakSet()
        self._cancelled = False
        if parent:
            parent._children.add(self)

    def spawn(self, work: Coroutine[Any, Any, _Result]) -> asyncio.Task[_Result]:
        self._tasks.add(task := asyncio.create_task(work))
        task.add_done_callback(self._finished)
        if self._cancelled:
            task.cancel()
        return task

    async def finish(self, work: Coroutine[Any, Any, _Result]) -> _Result:
        """Await work that must not be left half done: it goes on if the caller is cancelled."""
        await asyncio.wait([task := self.spawn(work)])
        if task.cancelled():
            raise ByreError("conflict", "it was removed meanwhile")
        return task.result()

    def later(self, delay: float, callback: Callable[[], object]) -> asyncio.TimerHandle:
        self._timers.add(timer := asyncio.get_running_loop().call_later(delay, callback))
        if self._cancelled:
            timer.cancel()
        return timer

    def cancel(self) -> None:
        """Later tasks and timers are cancelled too. The task that calls this is not."""
        self._cancelled = True
        for child in list(self._children):
            child.cancel()
        for timer in list(self._timers):
            timer.cancel()
        for task in self._tasks - {asyncio.current_task()}:
            task.cancel()
        if self._parent:
            self._parent._children.discard(self)

    def _finished(self, task: asyncio.Task[Any]) -> None:
        self._tasks.discard(task)
        # A ByreError is left to whoever awaits the task.
        if not task.cancelled() and (error := task.exception()) and not isinstance(error, ByreError):
            log.error("%s failed", task.get_coro(), exc_info=error)


class Alarm(Struct):
    """One callback, at the earliest of the times that have been asked for."""

    tasks: TaskGroup
    callback: Callable[[], object]
    _timer: asyncio.TimerHandle | None = None

    def within(self, delay: float) -> None:
        if self._timer is None or self._timer.when() > asyncio.get_running_loop().time() + delay:
            self.cancel()
            self._timer = self.tasks.later(delay, self._fire)

    def cancel(self) -> None:
        if self._timer:
            self._timer.cancel()
        self._timer = None

    def _fire(self) -> None:
        self._timer = None
        self.callback()


async def happens(event: asyncio.Event, within: float | None) -> bool:
    try:
        async with asyncio.timeout(within):
            return await event.wait()
    except TimeoutError:
        return False
