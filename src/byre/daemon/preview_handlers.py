"""A session's screen, given when it changes. The caller asks again when it has drawn, so a slow one costs nothing."""

import asyncio
import hashlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import msgspec

from byre.api.preview import Look, Picture
from byre.daemon.dispatch import Caller
from byre.model.driver import Role
from byre.model.errors import ByreError
from byre.sessions.reading import emulator_of
from byre.sessions.registry import Entry
from byre.sessions.run import Surroundings
from byre.sessions.terminal_run import TerminalRun
from byre.terminal.emulator import MIN_SIZE
from byre.terminal.spans import written_rows


class _Onlooker:
    """Stands among a run's watchers only to learn when there is a new frame."""

    is_tile, size, backlog = True, MIN_SIZE, 0

    def __init__(self) -> None:
        self.stirred = asyncio.Event()

    def write(self, data: bytes) -> None:
        self.stirred.set()

    def run_ended(self) -> None:
        self.stirred.set()

    def seated(self, role: Role) -> None: ...

    def retitled(self) -> None: ...

    def leave_if_gone(self) -> None: ...


@dataclass
class PreviewHandlers:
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
        registry, onlooker = self.around.registry, _Onlooker()
        audience = entry.run.audience if isinstance(entry.run, TerminalRun) else None

        def stir(changed: Entry) -> None:
            if changed is entry:
                onlooker.stirred.set()
                self._recount(entry)

        registry.on_change.append(stir)
        registry.on_stir.append(stir)  # An observed pane has been captured.
        if audience is not None:
            audience.join(onlooker, "watch")
        try:
            yield onlooker.stirred
        finally:
            registry.on_change.remove(stir)
            registry.on_stir.remove(stir)
            if audience is not None:
                audience.part(onlooker)

    def _recount(self, entry: Entry) -> None:
        """A preview is no viewer: `restore --into` must still open a tab for its session."""
        if isinstance(entry.run, TerminalRun):
            viewers = sum(not isinstance(viewer, _Onlooker) for viewer in entry.run.audience.viewers)
            if viewers < entry.viewers:
                entry.viewers = viewers
                self.around.registry.changed(entry)
