"""Print one line for a prompt or a status bar.

The line is empty when there are no sessions.
"""

from argparse import ArgumentParser, Namespace

from byre.cli.parser import STATES
from byre.cli.talk import ask, report
from byre.client.channel import origin

_SHOWN = ("error", "unread", "lost", "working", "background", "starting", "idle", "asleep")


def declare(parser: ArgumentParser) -> None:
    pass


def run(args: Namespace) -> None:
    sessions = ask("sessions.list", origin=origin())
    counts = {state: sum(session["state"] == state for session in sessions) for state in STATES if state != "ended"}
    counts |= {"unread": sum(session["unread"] for session in sessions), "total": len(sessions)}
    finished = sum(session["unread"] and session["state"] == "idle" for session in sessions)
    shown = counts | {"unread": finished, "idle": counts["idle"] - finished}
    parts = [f"{counts['blocked']} need{'s' * (counts['blocked'] == 1)} you"] * bool(counts["blocked"])
    report(args, counts, " · ".join(parts + [f"{shown[word]} {word}" for word in _SHOWN if shown[word]]))
