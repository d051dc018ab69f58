"""Tables, fields and progress, for a person to read."""

import os
import sys
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any

from rich.console import Console
from rich.text import Text

from byre.model.printable import printable

if TYPE_CHECKING:
    from rich.progress import Progress


def console(*, stderr: bool = False) -> Console:
    plain = bool(os.environ.get("NO_COLOR"))
    width = None if (sys.stderr if stderr else sys.stdout).isatty() else 10_000
    return Console(
        color_system=None if plain else "auto", width=width, stderr=stderr, markup=False, highlight=False, emoji=False
    )


def print_table(headings: Sequence[str], rows: Iterable[Sequence[Text | str]], spare: Sequence[str] = ()) -> None:
    """Empty columns are left out. To fit the width, `spare` columns are dropped in order, then the last is cut."""
    out = console()
    cells = [[cell if isinstance(cell, Text) else Text(printable(cell)) for cell in row] for row in rows]
    widths = {
        name: max(len(name), widest)
        for index, name in enumerate(headings)
        if (widest := max(row[index].cell_len for row in cells))
    }
    last = headings[-1]

    def room() -> int:
        return out.width - sum(width + 2 for name, width in widths.items() if name != last)

    for name in spare:
        if room() < min(widths.get(last, 0), 24):
            widths.pop(name, None)
    if last in widths:
        widths[last] = max(1, min(widths[last], room()))
    for row in [[Text(name, "dim") for name in headings], *cells]:
        kept = [cell for name, cell in zip(headings, row, strict=True) if name in widths]
        for cell, width in zip(kept, widths.values(), strict=True):
            cell.truncate(width, overflow="ellipsis", pad=True)
        line = Text("  ").join(kept)
        line.rstrip()
        out.print(line, no_wrap=True, overflow="ellipsis")


def print_fields(fields: Iterable[tuple[str, Text | str | None]]) -> None:
    shown = [(name, value) for name, value in fields if value]
    width, out = max(len(name) for name, _ in shown), console()
    for name, value in shown:
        out.print(
            Text(name.ljust(width + 1), "dim"), value if isinstance(value, Text) else printable(value), soft_wrap=True
        )


def progress(what: str, total: float | None, *columns: Any) -> "Progress":
    from rich.progress import BarColumn, Progress, SpinnerColumn, TextColumn

    bar = Progress(
        SpinnerColumn(),
        TextColumn(what),
        BarColumn(),
        *columns,
        console=console(stderr=True),
        transient=True,
        disable=not sys.stderr.isatty(),
    )
    bar.add_task(what, total=total)
    return bar
