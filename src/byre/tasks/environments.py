"""The environment that an attempt starts with: that of whoever added its task.

Its secrets are never stored. After a daemon's death they are found again in a running session, in a client's
environment or in the user's log-in, and the attempt waits until they are.
"""

import asyncio
from collections.abc import Mapping

from msgspec import Struct

from byre.agents import environment
from byre.agents.configuration import Configuration
from byre.core.registry import Registry
from byre.model.errors import ByreError
from byre.model.task import AttemptRecord

_MOST_OFFERED = 8


class Environments(Struct):
    registry: Registry
    configuration: Configuration
    _known: dict[str, dict[str, str]] = {}  # By the attempt's key.
    _offered: list[dict[str, str]] = []
    _login: asyncio.Task[dict[str, str]] | None = None

    def keep(self, attempt: AttemptRecord, env: dict[str, str]) -> None:
        self._known[attempt.key] = env

    def pass_on(self, source: AttemptRecord, attempt: AttemptRecord) -> None:
        if env := self._known.get(source.key):
            self.keep(attempt, env)

    def offer(self, env: dict[str, str]) -> None:
        self._offered = [env, *(each for each in self._offered if each != env)][:_MOST_OFFERED]

    async def of(self, attempt: AttemptRecord) -> dict[str, str]:
        """Raises ByreError("missing")."""
        if attempt.key not in self._known:
            if (env := self._at_hand(attempt)) is None:
                self._login = self._login or asyncio.create_task(asyncio.to_thread(environment.login_environment))
                login = await asyncio.shield(self._login)
                env = self._at_hand(attempt) or self._rebuilt(attempt, login)  # One may have been offered meanwhile.
            if env is None:
                needed = ", ".join(attempt.spec.checks)
                raise ByreError(
                    "missing",
                    f"it needs {needed}, which byre never stores; run `byre restore` in a shell that has the same",
                )
            self.keep(attempt, env)
        return self._known[attempt.key]

    def _at_hand(self, attempt: AttemptRecord) -> dict[str, str] | None:
        siblings = [each.env for each in self.registry if each.env and each.record.task and not each.record.spec.given]
        rebuilt = (self._rebuilt(attempt, client) for client in (*self._offered, *reversed(siblings)))
        return next(filter(None, rebuilt), None)

    def _rebuilt(self, attempt: AttemptRecord, client: Mapping[str, str]) -> dict[str, str] | None:
        """None if it would run without one of its keys, or with another."""
        agent = self.configuration.catalog.running(attempt.spec.agent, attempt.spec.like)
        try:
            env, notes = environment.later_environment(attempt.spec, agent, client, {})
        except ByreError:
            return None
        return None if notes else env
