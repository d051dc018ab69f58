"""Writing to a terminal that a client has lent, which may take its time."""

import asyncio
import os
from collections.abc import Callable
from contextlib import suppress

from byre.system.tasks import happens

_LAST_WORDS = 2.0  # How long a terminal gets to take the bytes that put it back in order.


class ClientTerminal:
    """An `Outlet`."""

    label = b""

    def __init__(self, descriptor: int, on_drained: Callable[[], None]) -> None:
        self.descriptor = descriptor
        self.unsent = bytearray()
        self._on_drained = on_drained
        self._loop = asyncio.get_running_loop()
        self._flushed = asyncio.Event()
        os.set_blocking(descriptor, False)

    @property
    def is_clear(self) -> bool:
        return not self.unsent

    def echoed(self, count: int) -> None:
        pass

    def write(self, data: bytes) -> None:
        if self.unsent:
            # A terminal takes only a few KiB at a time: once for each turn of the loop would not keep up with a flood.
            self.unsent += data
            with suppress(OSError):
                del self.unsent[: os.write(self.descriptor, self.unsent)]
            return
        try:
            count = os.write(self.descriptor, data)
        except BlockingIOError:
            count = 0
        except OSError:
            return  # Reading will find that it has gone.
        if count < len(data):
            self.unsent += data[count:]
            self._flushed.clear()
            self._loop.add_writer(self.descriptor, self._flush)

    def _flush(self) -> None:
        try:
            del self.unsent[: os.write(self.descriptor, self.unsent)]
        except BlockingIOError:
            pass
        except OSError:
            self.unsent.clear()
        if not self.unsent:
            self._loop.remove_writer(self.descriptor)
            self._flushed.set()
            self._on_drained()

    async def give_back(self) -> None:
        if self.unsent:
            await happens(self._flushed, _LAST_WORDS)
        self._loop.remove_writer(self.descriptor)
