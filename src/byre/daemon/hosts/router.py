"""Sends each operation to the machine that it is about."""

from byre.daemon.dispatch import Handler
from byre.sessions.events import Events
from byre.sessions.run import Surroundings


class Router:
    def __init__(self, around: Surroundings, events: Events) -> None:
        pass

    def route(self, local: dict[str, Handler]) -> dict[str, Handler]:
        return local

    async def start(self) -> None:
        pass
