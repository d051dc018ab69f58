"""How one part of the daemon tells the others that something has happened. `daemon/wiring.py` lists who listens.

A signal is delivered at once, so whatever its handlers store is committed together with its cause.
"""

import asyncio
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

from msgspec import Struct


class Signal(Struct, frozen=True):
    """A handler of one kind gets its subclasses too."""


_Kind = TypeVar("_Kind", bound=Signal)


class Alert(Signal, frozen=True):
    """For every attached terminal to show."""

    text: str


class Signals:
    def __init__(self) -> None:
        self._handlers: defaultdict[type, list[Callable[[Any], object]]] = defaultdict(list)

    def on(self, kind: type[_Kind], *handlers: Callable[[_Kind], object]) -> None:
        self._handlers[kind] += handlers

    @contextmanager
    def listening(self, kind: type[_Kind], handler: Callable[[_Kind], object]) -> Iterator[None]:
        self.on(kind, handler)
        try:
            yield
        finally:
            self._handlers[kind].remove(handler)

    async def until(self, kind: type[Signal], holds: Callable[[], object]) -> None:
        """Return as soon as `holds`, which is asked now and after signals of this kind."""
        signalled = asyncio.Event()
        with self.listening(kind, lambda _: signalled.set()):
            while not holds():
                await signalled.wait()
                signalled.clear()

    def emit(self, signal: Signal) -> None:
        for handler in [handler for kind in type(signal).__mro__ for handler in self._handlers.get(kind, ())]:
            handler(signal)
