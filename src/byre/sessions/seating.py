"""A viewer's coming and going, as its session shows it."""

from byre.model.driver import Wish
from byre.model.errors import ByreError
from byre.sessions.audience import Viewer
from byre.sessions.registry import Registry
from byre.sessions.terminal_run import TerminalRun


def join(registry: Registry, run: TerminalRun, viewer: Viewer, wish: Wish, *, history: bool = True) -> None:
    if driver := run.audience.driver:
        driver.leave_if_gone()
    if run.audience.join(viewer, wish, history=history) is None:
        raise ByreError("busy", f"{run.entry.name!r} is busy: another terminal drives it. Use --watch or --take")
    _count(registry, run)


def part(registry: Registry, run: TerminalRun, viewer: Viewer) -> None:
    run.audience.part(viewer)
    run.rest_soon()
    _count(registry, run)


def _count(registry: Registry, run: TerminalRun) -> None:
    run.entry.viewers, run.entry.driven = len(run.audience), run.audience.driver is not None
    registry.changed(run.entry)
