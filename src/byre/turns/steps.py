"""Work that is done before and after each turn, whoever began it. A session's steps run one at a time, in order."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Sequence
from typing import NamedTuple

from byre.core.session import Session
from byre.model.errors import ByreError
from byre.model.turn import Turn

log = logging.getLogger(__name__)


class Step(NamedTuple):
    name: str  # What a queued turn shows as its reason for waiting.
    run: Callable[[Session, Turn | None], Awaitable[None]]  # No turn is known if only the screen showed one.


class TurnSteps(NamedTuple):
    before: Sequence[Step] = ()
    after: Sequence[Step] = ()


class StepRunner:
    def __init__(self, session: Session, on_done: Callable[[], None]) -> None:
        self._session = session
        self._on_done = on_done
        self._in_order = asyncio.Lock()
        self._due: list[Step] = []

    @property
    def current(self) -> str | None:
        return self._due[0].name if self._due else None

    def run(self, steps: Sequence[Step], turn: Turn | None, on_failure: Callable[[str], None] | None = None) -> None:
        for step in steps:
            self._due.append(step)
            self._session.tasks.spawn(self._run(step, turn, on_failure))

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
