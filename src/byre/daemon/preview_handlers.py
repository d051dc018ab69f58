"""A session's screen, given when it changes. The caller asks again when it has drawn, so a slow one costs nothing."""

import asyncio
import hashlib
from collections.abc import Iterator
from contextlib import contextmanager

import msgspec
from msgspec import Struct

from byre.api.preview import Look, Picture
from byre.daemon.dispatch import Caller
from byre.model.errors import ByreError
from byre.sessions.reading import emulator_of
from byre.sessions.registry import Entry
from byre.sessions.run import Surroundings
from byre.sessions.terminal_run import TerminalRun
from byre.terminal.spans import written_rows


class PreviewHandlers(Struct):
    around: Surroundings

    async def sessions_preview(self, params: Look, caller: Caller) -> Picture:
        entry = self.around.registry.find(params.session)
        while (picture := self._picture(entry)).mark == params.after:
            run = entry.run
            with self._looking_on(entry) as stirred:
                while entry.run is run:
                    await stirred.wait()
                    stirred.clear()
                    if (picture := self._picture(entry)).mark != params.after:
                        return picture
        return picture

    def _picture(self, entry: Entry) -> Picture:
        if entry.record.recipe.mode == "headless":
            raise ByreError("unsupported", f"{entry.name!r} is headless and has no screen")
        with emulator_of(entry, self.around.screens) as emulator:
            rows, cols = written_rows(emulator), emulator.size[0]
        return Picture(rows, cols, hashlib.blake2b(msgspec.msgpack.encode(rows), digest_size=8).hexdigest())

    @contextmanager
    def _looking_on(self, entry: Entry) -> Iterator[asyncio.Event]:
        registry, stirred = self.around.registry, asyncio.Event()
        onlookers = entry.run.audience.onlookers if isinstance(entry.run, TerminalRun) else []

        def stir(changed: Entry) -> None:
            if changed is entry:
                stirred.set()

        registry.on_change.append(stir)
        registry.on_stir.append(stir)  # An observed pane has been captured.
        onlookers.append(stirred.set)
        try:
            yield stirred
        finally:
            registry.on_change.remove(stir)
            registry.on_stir.remove(stir)
            onlookers.remove(stirred.set)
