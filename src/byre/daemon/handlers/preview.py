"""A session's screen, given when it changes. The caller asks again when it has drawn, so a slow one costs nothing."""

import asyncio
import hashlib
from contextlib import nullcontext

import msgspec
from msgspec import Struct

from byre.api.preview import Look, Picture
from byre.core.registry import Registry
from byre.core.session import Session, SessionSignal
from byre.core.signals import Signals
from byre.daemon.dispatch import Caller
from byre.model.errors import ByreError
from byre.runs.runs import Runs
from byre.terminal.drawing import Drawing
from byre.terminal.emulator import Emulator
from byre.terminal.spans import written_rows


class PreviewHandlers(Struct):
    registry: Registry
    runs: Runs
    signals: Signals

    async def sessions_preview(self, params: Look, caller: Caller) -> Picture:
        session = self.registry.find(params.session)
        changed = asyncio.Event()

        def on_signal(signal: SessionSignal) -> None:
            if signal.session is session:
                changed.set()

        with self.signals.listening(SessionSignal, on_signal):
            while (picture := await self._picture(session)).mark == params.after:
                with run.viewers.previewed() if (run := self.runs.terminal(session)) else nullcontext():
                    await changed.wait()
                changed.clear()
        return picture

    async def _picture(self, session: Session) -> Picture:
        if session.mode == "headless":
            raise ByreError("unsupported", f"{session.name!r} is headless and has no screen")
        return await self.runs.draw(session, _picture_of)


def _picture_of(emulator: Emulator) -> Drawing[Picture]:
    rows = yield from written_rows(emulator)
    return Picture(rows, emulator.size[0], hashlib.blake2b(msgspec.msgpack.encode(rows), digest_size=8).hexdigest())
