"""Wording about tasks that the bars and the dialogs share."""

from collections import Counter
from typing import Any

from rich.text import Text

from byre.dashboard.board import Board, Task
from byre.dashboard.lines import hints
from byre.dashboard.palette import Palette
from byre.local import wording

Attempt = dict[str, Any]

# In the order in which the list shows them.
STATES = {
    "blocked": ("▲", "bold yellow"),
    "failed": ("✗", "bold red"),
    "ready": ("●", "bold green"),
    "running": ("▶", "cyan"),
    "queued": ("…", ""),
    "merged": ("✓", "magenta"),
    "cancelled": ("·", "dim"),
}


def drained(notice: dict[str, Any]) -> str:
    """Empty for a notice about a session."""
    if notice["session"] or notice["agent"] != "tasks":
        return ""
    where = f" of {notice['host']}" if notice["host"] else ""
    return f"The task queue{where} has drained: {notice['name']}."


def called(task: Task) -> str:
    return f"{task['host']}/{task['name']}" if task["host"] else str(task["name"])


def state(name: str, palette: Palette, before: str = "") -> Text:
    sign, style = STATES[name]
    return Text(f"{sign} {before}{name}", palette.style(style))


def totals(board: Board, palette: Palette, room: int) -> Text:
    """Of the tasks that are not over, as many counts as fit."""
    counts = Counter(task["state"] for task in board.tasks.values() if not board.is_stale(task))
    open_states = [name for name in STATES if counts[name] and name not in ("merged", "cancelled")]
    parts = [state(name, palette, f"{counts[name]} ") for name in open_states]
    while parts and (line := Text.assemble(("tasks ", "dim"), hints(*parts))).cell_len > room:
        parts.pop()
    return line if parts else Text()


def about(task: Task) -> str:
    """Why it is in its state, or how it came out."""
    attempts, said = task["attempts"], task["reason"]
    if task["state"] == "ready" and not said:
        passed, changes = sum(attempt["check"] == "passed" for attempt in attempts), attempts[0]["changes"]
        said = f"{passed} of {len(attempts)} passed" if passed and len(attempts) > 1 else "passed" * passed
        said = said if changes and changes["files"] else "no changes"
    return f"every {task['every']}, {said}".rstrip(", ") if task["every"] else str(said)


def size(attempt: Attempt) -> Text:
    if not ((changes := attempt["changes"]) and changes["files"]):
        return Text("none" * (attempt["state"] in ("ready", "failed") and bool(attempt["session"])))
    files = wording.counted(changes["files"], "file")
    return wording.changes(changes) + f" in {files}" * bool(changes["added"] or changes["removed"])


def time_taken(attempt: Attempt) -> str:
    """Nothing for one that runs, whose figure is that of its last change of state."""
    if not attempt["seconds"] or attempt["state"] == "running":
        return ""
    minutes, rest = divmod(round(attempt["seconds"]), 60)
    parts = zip((*divmod(minutes, 60), rest), "hms", strict=True)
    return " ".join([f"{count}{unit}" for count, unit in parts if count][:2]) or "0s"
