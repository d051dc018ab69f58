"""Work that is done before and after each turn, whoever began it. A session's steps run one at a time, in order.

If a daemon dies before it has finished the steps after a turn, the next one runs them all again.
"""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Sequence
from typing import NamedTuple

from byre.core.session import Session
from byre.model.errors import ByreError
from byre.model.turn import Turn
from byre.system import processes

log = logging.getLogger(__name__)

_SLOW = 2.0
_WHOLE_SECOND = 0.0005  # Some agents stamp their records to the second, rounding down.
_CLOCKS_DIFFER = 0.005


class Step(NamedTuple):
    name: str  # What a queued turn shows as its reason for waiting.
    run: Callable[[Session, Turn | None], Awaitable[None]]  # No turn is known if only the screen showed one.
    is_checkpoint: bool = False  # Whoever waits for the turn waits for this step too.


class TurnSteps(NamedTuple):
    before: Sequence[Step] = ()
    after: Sequence[Step] = ()


class StepRunner:
    def __init__(self, session: Session, on_done: Callable[[], None]) -> None:
        self._session = session
        self._on_done = on_done
        self._in_order = asyncio.Lock()
        self._due: list[Step] = []
        self._last: asyncio.Task[None] | None = None
        self._busy_since = 0.0

    @property
    def current(self) -> str | None:
        return self._due[0].name if self._due else None

    @property
    def is_slow(self) -> bool:
        """Steps come with every turn, so only those that take long are worth a word."""
        return self._session.clock.now() - self._busy_since >= _SLOW

    async def finished(self) -> None:
        """Or until they count as slow."""
        if self._last and self._due:
            await asyncio.wait([self._last], timeout=_SLOW)

    def run(self, steps: Sequence[Step], turn: Turn | None, on_failure: Callable[[str], None] | None = None) -> None:
        for step in steps:
            self._busy_since = self._busy_since if self._due else self._session.clock.now()
            self._due.append(step)
            task = self._last = self._session.tasks.spawn(self._run(step, turn, on_failure))
            if step.is_checkpoint:
                self._session.checkpointing = task

    async def _run(self, step: Step, turn: Turn | None, on_failure: Callable[[str], None] | None) -> None:
        async with self._in_order:
            try:
                await step.run(self._session, turn)
            except Exception as error:
                log.warning("%s, %s: %s", self._session.id, step.name, error, exc_info=not isinstance(error, ByreError))
                if on_failure:
                    on_failure(str(error))
            self._due.pop(0)
            self._on_done()


def ended_at(session: Session, told: float, turn: Turn | None) -> float:
    """When a turn ended, in wall time. byre may learn of that much later, as after a reboot.

    `told` is the agent's own word, in steady time, if it gave any.
    """
    now, record = session.clock.wall(), session.record
    if told:
        stamp = session.clock.to_wall(told)
        return min(now, stamp + (1.0 if abs(stamp - round(stamp)) < _WHOLE_SECOND else _CLOCKS_DIFFER))
    if record.run.boot != processes.boot_id() and processes.booted_at() > (turn.created if turn else record.created):
        return processes.booted_at()
    return now if turn and session.is_running else record.since + _CLOCKS_DIFFER
