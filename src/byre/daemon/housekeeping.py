"""Removing the files under the state folder that are old, over a size limit, or left by a removed session."""

import asyncio
import os
import shutil
import time
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from byre.core.registry import Registry
from byre.store.journal import Journal
from byre.store.screen_snapshots import ScreenSnapshots
from byre.system.paths import Home, keyed_names, size_of

UPLOADS = 256 << 20
ENDED_SCREENS = 64 << 20
_UPLOADS_LAST = 7 * 86400
_UPLOADS_IN_USE = 3600  # The agent may not have read so new a one yet.
_UNUSED_LAST = 30 * 86400  # A conversation that its agent still keeps may name a handover's record.
_EVERY = 600.0


async def sweep_periodically(home: Home, registry: Registry, journal: Journal, snapshots: ScreenSnapshots) -> None:
    while True:
        await asyncio.to_thread(_sweep_uploads, home.uploads)
        if not journal.damage:  # Otherwise a snapshot may be all that is left of a session.
            with suppress(OSError):
                await _sweep_screens(home.screen_snapshots, registry, snapshots)
            records = (each.record.spec.earlier for each in registry)
            in_use = {Path(earlier.record).stem for earlier in records if earlier}
            await asyncio.to_thread(_sweep_unused, home.handovers, 16, in_use)
            await asyncio.to_thread(_sweep_unused, home.moves, 32, set())
        await asyncio.sleep(_EVERY)


def _sweep_unused(folder: str, digits: int, in_use: set[str]) -> None:
    with suppress(OSError):
        for path in (Path(folder, name) for name in keyed_names(folder, digits)):
            if path.stem not in in_use and time.time() - path.stat().st_mtime > _UNUSED_LAST:
                path.unlink()


def _sweep_uploads(folder: str) -> None:
    with suppress(OSError):
        uploads = _newest_first(f"{folder}/{name}" for name in keyed_names(folder, 12))
        surplus = set(_beyond(uploads, UPLOADS))
        for path, modified in uploads.items():
            if time.time() - modified > (_UPLOADS_IN_USE if path in surplus else _UPLOADS_LAST):
                shutil.rmtree(path, ignore_errors=True)


async def _sweep_screens(folder: str, registry: Registry, snapshots: ScreenSnapshots) -> None:
    def has_ended(name: str) -> bool:
        return (session := registry.get(name)) is not None and session.state == "ended" and session.record.run.released

    names = [name for name in await asyncio.to_thread(keyed_names, folder, 8) if not name.endswith(".new")]
    ended = [f"{folder}/{name}" for name in names if has_ended(name)]
    surplus = set(await asyncio.to_thread(lambda: list(_beyond(_newest_first(ended), ENDED_SCREENS))))
    for name in names:
        if registry.get(name) is None or (f"{folder}/{name}" in surplus and has_ended(name)):
            snapshots.remove(name)


def _newest_first(paths: Iterable[str]) -> dict[str, float]:
    return dict(sorted(((path, os.path.getmtime(path)) for path in paths), key=lambda item: -item[1]))


def _beyond(paths: Iterable[str], room: int) -> Iterator[str]:
    for path in paths:
        if (room := room - size_of(path)) < 0:
            yield path
