"""The list of tasks, for a person to read. It is drawn without Rich, which takes longer to load than all the rest."""

import os
import sys
import time

from byre.cli.talk import Json, called

# In the order in which the list shows them: a sign, and the terminal's code for a colour.
STATES = {
    "blocked": ("▲", "1;33"),
    "failed": ("✗", "1;31"),
    "ready": ("●", "1;32"),
    "running": ("▶", "36"),
    "queued": ("…", "0"),
    "merged": ("✓", "35"),
    "cancelled": ("·", "2"),
}
_HEADINGS = ("NAME", "STATE", "FOR", "AGENTS", "CHANGES", "ABOUT")
_SPARE = (3, 4)  # The columns that are dropped, in this order, to leave room for the last.
_LEAST_ABOUT = 24


def print_tasks(tasks: list[Json]) -> None:
    if not tasks:
        print("No tasks. Queue one with `byre task add 'PROMPT'`.")
        return
    groups = {state: group for state in STATES if (group := [task for task in tasks if task["state"] == state])}
    now, is_terminal = time.time(), sys.stdout.isatty()
    rows = {state: [_row(task, now) for task in group] for state, group in groups.items()}
    columns = list(zip(*(row for group in rows.values() for row in group), strict=True))
    widths = [
        max(len(heading), *map(_width, set(cells))) if any(cells) else 0
        for heading, cells in zip(_HEADINGS[:-1], columns, strict=False)
    ]
    limit = (is_terminal and os.get_terminal_size(1).columns) or sys.maxsize
    for spare in (*_SPARE, None):
        room = limit - sum(width + 2 for width in widths if width)
        if spare and room < _LEAST_ABOUT:
            widths[spare] = 0
    is_coloured = is_terminal and not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"

    def lines(rows: list[tuple[str, ...]], *styles: str) -> list[str]:
        cells = [f"{{{index}:{width}}}" if width else "" for index, width in enumerate(widths)]
        for index, style in enumerate(styles if is_coloured else ()):
            cells[index] = cells[index] and f"\x1b[{style}m{cells[index]}\x1b[m"
        form = "  ".join([*filter(None, cells[1:]), "{5}"])
        start, _, end = cells[0].partition(f"{{0:{widths[0]}}}")
        return [  # Only a name can have wide characters before the last column.
            f"{start}{row[0]}{end}{' ' * (widths[0] - _width(row[0]))}  {form.format(*row[:5], _cut(row[5], room))}"
            for row in rows
        ]

    drawn = lines([_HEADINGS], *"22222")
    for state in rows:
        drawn += lines(rows[state], "1", STATES[state][1])
    drawn += ["", ", ".join(f"{len(group)} {state}" for state, group in groups.items()) + "."]
    drawn += ["`byre task show TASK` has a task's results, and `byre task pick TASK` merges."] * ("ready" in groups)
    print("\n".join(drawn))


def _row(task: Json, now: float) -> tuple[str, ...]:
    attempts, state = task["attempts"], task["state"]
    changes, about = attempts[0]["changes"], task["reason"]
    if state == "ready" and not about:
        passed = sum(attempt["check"] == "passed" for attempt in attempts)
        about = f"{passed} of {len(attempts)} passed" if passed and len(attempts) > 1 else "passed" * passed
        about = about if changes and changes["files"] else "no changes"
    if task["every"]:
        about = f"every {task['every']}, {about}".rstrip(", ")
    about = f"{about} · {task['title']}" if about else task["title"]
    return (
        _cut(called(task), 40),
        f"{STATES[state][0]} {state}",
        _age(now - task["since"]),
        ",".join([attempt["agent"] for attempt in attempts]),
        f"+{changes['added']} -{changes['removed']}" if changes and changes["files"] else "",
        about,
    )


def _age(seconds: float) -> str:
    unit, length = (
        ("s", 1) if seconds < 60 else ("m", 60) if seconds < 3600 else ("h", 3600) if seconds < 86400 else ("d", 86400)
    )
    return f"{max(0, int(seconds // length))}{unit}"


def _width(text: str) -> int:
    if text.isascii():
        return len(text)
    from unicodedata import combining, east_asian_width

    others = (each for each in set(text) if not each.isascii())
    return len(text) + sum(
        text.count(each) * ((east_asian_width(each) in "WF") - bool(combining(each))) for each in others
    )


def _cut(text: str, room: int) -> str:
    if len(text) * 2 <= room or _width(text) <= room:
        return text
    text = text[: max(0, room - 1)]
    while text and _width(text) >= room:
        text = text[:-1]
    return text + "…"
