"""Prints the result of a restore, and opens tabs for the restored sessions."""

import os
import sys
from collections.abc import Collection
from pathlib import Path

from rich.text import Text

from byre.cli import look
from byre.cli.talk import Json, ask, called, note
from byre.config.settings import load_settings
from byre.local import wording
from byre.model.errors import ByreError, with_way_out
from byre.model.names import one_line
from byre.panes import programs
from byre.panes.program import Program
from byre.system.paths import Home

_WORDS = {
    "resumed": ("✓", "green", "resumed", "would be resumed"),
    "fresh": ("✓", "green", "started afresh", "would start afresh"),
    "reopened": ("✓", "green", "reopened", "would be reopened"),
    "asleep": ("☾", "", "asleep", "would come back asleep"),
    "skipped": ("·", "yellow", "skipped", "would be skipped"),
    "failed": ("✗", "bold red", "failed", "would fail"),
}


def print_summary(results: list[Json], *, dry_run: bool, told_to_go_on: bool) -> None:
    if not results:
        print("Nothing was lost.")
        return
    out, names = look.console(), [Text(one_line(called(result["session"]), 40), "bold") for result in results]
    width = max(name.cell_len for name in names)
    for name, result in zip(names, results, strict=True):
        sign, style, done, would = _WORDS[result["action"]]
        continued = told_to_go_on and not dry_run and result["action"] == "resumed" and not result["reason"]
        mid_turn = "was in mid-turn" + ", told to go on" * continued
        session = result["session"]
        where = wording.place(session["cwd"])
        reason = with_way_out(result["reason"], result["way_out"])
        remarks = [where, mid_turn * result["mid_turn"], one_line(reason, 1000)]
        name.truncate(width, pad=True)
        out.print(
            Text(sign, style),
            name,
            Text(would if dry_run else done, style),
            "· " + " · ".join(filter(None, remarks)),
            soft_wrap=True,
        )
    if any(result["action"] == "failed" for result in results) and not dry_run:
        print(
            "\nThose that failed stay restorable: mend the cause and run `byre restore` again, or `byre forget` them."
        )


def find_program(name: str) -> Program:
    settings = load_settings(Path(Home.locate().config_file))
    return programs.find(None if name == "here" else name, os.environ, wezterm=settings.wezterm)


def open_tabs(program: Program, only: Collection[str] | None = None, host: str | None = None) -> bool:
    """Open a tab for each running terminal session that has no viewer. Returns whether all of them opened."""
    home, opened = Home.locate(), True
    env = {
        name: os.environ[name] for name in ("XDG_STATE_HOME", "XDG_CONFIG_HOME", "XDG_DATA_HOME") if name in os.environ
    }
    env |= {"BYRE_HOME": home.state} if os.environ.get("BYRE_HOME") else {}
    for session in ask("sessions.list"):
        wanted = session["host"] == host if only is None else session["id"] in only
        if wanted and session["pid"] and session["mode"] == "terminal" and not session["viewers"]:
            cwd = session["cwd"] if not session["host"] and os.path.isdir(session["cwd"]) else os.sep
            try:
                program.open_tab(
                    called(session), cwd, [sys.executable, "-P", "-m", "byre", "attach", session["id"]], env
                )
            except ByreError as error:
                note(f"no tab for {called(session)}: {error}")
                opened = False
    if program.hint:
        note(program.hint)
    return opened
