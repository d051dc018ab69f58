"""One task with its attempts side by side, for a person to read."""

import shlex

from rich.table import Table
from rich.text import Text

from byre.cli import look
from byre.cli.talk import Json, called, names
from byre.cli.task_table import STATES
from byre.local import wording
from byre.model.names import one_line
from byre.model.printable import printable

_WIDEST = 120
_LABEL, _NARROWEST = 9, 22  # Of a column, with the gap after it.
_PROMPT_LINES = 6
_CHECKS = {None: Text(), "passed": Text("✓ passed", "green"), "failed": Text("✗ failed", "bold red")}


def print_task(task: Json) -> None:
    known = names(ended_too=True) if any(attempt["session"] for attempt in task["attempts"]) else {}
    limits = _length(task["timeout"]) + (f" and ${task['max_cost']:g}" if task["max_cost"] else "")
    look.print_fields(
        [
            ("task", f"{called(task)} ({task['id']})"),
            ("state", _state(task) + Text(f" for {wording.age(task['since'])}")),
            ("prompt", _prompt(task["prompt"])),
            ("folder", f"{task['cwd'] if task['host'] else wording.place(task['cwd'], 4096)}, from {task['base']}"),
            ("after", task["after"]),
            ("every", task["every"]),
            ("check", task["check"]),
            ("limits", f"{limits} for each attempt, {'in a' if task['sandbox'] else 'with no'} sandbox"),
            ("parent", known.get(task["parent"], task["parent"])),
        ]
    )
    out, attempts = look.console(), task["attempts"]
    width = min(out.width, _WIDEST)
    abreast = max(1, (width - _LABEL) // _NARROWEST)
    for first in range(0, len(attempts), abreast):
        out.print()
        out.print(_compared(attempts[first : first + abreast], known), width=width)
    if commands := _commands(task, known):
        out.print("\n" + printable("\n".join(commands)), soft_wrap=True)


def _prompt(prompt: str) -> str:
    lines = [one_line(line, 400) for line in prompt.splitlines() if line.strip()]
    more = [f"… and {wording.counted(len(lines) - _PROMPT_LINES, 'line')}; --json has all"]
    return "\n        ".join(lines[:_PROMPT_LINES] + more * (len(lines) > _PROMPT_LINES))


def _state(shown: Json) -> Text:
    sign, colour = STATES[shown["state"]]
    return Text.assemble(Text.from_ansi(f"\x1b[{colour}m{sign} {shown['state']}"))


def _length(seconds: float) -> str:
    minutes, rest = divmod(round(seconds), 60)
    parts = zip((*divmod(minutes, 60), rest), "hms", strict=True)
    return " ".join([f"{count}{unit}" for count, unit in parts if count][:2]) or "0s"


def _size(attempt: Json) -> Text:
    if not ((changes := attempt["changes"]) and changes["files"]):
        return Text("none" * (attempt["state"] in ("ready", "failed") and bool(attempt["session"])), "yellow")
    files = wording.counted(changes["files"], "file")
    return wording.changes(changes) + f" in {files}" * bool(changes["added"] or changes["removed"])


def _compared(attempts: list[Json], known: dict[str, str]) -> Table:
    columns = [
        {
            "agent": Text(attempt["agent"], "bold"),
            "session": Text(known.get(attempt["session"], "")),
            "state": _state(attempt),
            "check": _CHECKS[attempt["check"]],
            "changes": _size(attempt),
            # The figure for one that runs is that of its last change of state.
            "time": Text(_length(attempt["seconds"]) * bool(attempt["seconds"] and attempt["state"] != "running")),
            "cost": Text("" if attempt["cost_usd"] is None else f"${attempt['cost_usd']:.2f}"),
            "reason": Text(one_line(attempt["reason"], 500)),
            "reply": Text(one_line(attempt["reply"], 500 // len(attempts))),
        }
        for attempt in attempts
    ]
    table = Table.grid(padding=(0, 2), expand=True)
    table.add_column(style="dim", no_wrap=True)
    for _ in columns:
        table.add_column(overflow="fold", ratio=1)
    for label in columns[0]:
        if any(cells := [column[label] for column in columns]):
            table.add_row(label, *cells)
    return table


def _commands(task: Json, known: dict[str, str]) -> list[str]:
    """What can be done next, on lines that can be copied."""
    name, lines = shlex.quote(called(task)), []
    for attempt in (each for each in task["attempts"] if each["session"] in known):
        session, state = shlex.quote(known[attempt["session"]]), attempt["state"]
        if state == "ready":
            lines.append((f"byre diff {session}", f"byre task pick {name} {session}"))
        elif state in ("running", "blocked"):
            lines.append((f"byre diff {session}", f"byre attach {session}"))
        elif state == "failed" or (state == "cancelled" and task["state"] == "cancelled"):
            lines.append((f"byre diff {session}", ""))
    width = max((len(diff) for diff, _ in lines), default=0)
    retry = [f"byre task retry {name}"] * (task["state"] in ("failed", "cancelled"))
    return [f"{diff:{width}}   {other}".rstrip() for diff, other in lines] + retry
