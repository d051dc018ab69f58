"""Waits until each restored session is ready. It imports little, to leave the CPU to the starting agents."""

import sys
from collections.abc import Iterator

from byre.cli.parser import STATES
from byre.cli.talk import Json, ask
from byre.model.errors import ByreError

_STARTED = ("resumed", "fresh", "reopened")
_READY = [state for state in STATES if state != "starting"]
_READY_WITHIN = 120


def wait_until_ready(results: list[Json]) -> None:
    """Updates each result, since an agent may still fail to resume its conversation."""
    pending = {result["session"]["id"]: result for result in results if result["action"] in _STARTED}
    if not sys.stderr.isatty():
        list(_follow(pending))
        return
    from rich.progress import MofNCompleteColumn

    from byre.cli.look import progress

    with progress("Restoring", len(pending), MofNCompleteColumn()) as bar:
        for _ in _follow(pending):
            bar.advance(bar.task_ids[0])


def _follow(pending: dict[str, Json]) -> Iterator[None]:
    """Yields once for each session that becomes ready."""
    while pending:
        try:
            ready = ask("sessions.wait", sessions=list(pending), until=_READY, any=True, timeout=_READY_WITHIN)
        except ByreError as error:
            if error.code != "timeout":
                raise
            for result in pending.values():
                result["reason"] = "it is still starting"
            return
        for session in ready:
            result = pending.pop(session["id"])
            result["session"] = session
            if session["pid"] is None and session["state"] != "asleep":
                result["action"], result["reason"] = "failed", session["reason"]
            elif session["state"] == "blocked":
                result["reason"] = f"needs you: {session['reason']}"
            yield
