"""Print one line for a prompt or a status bar.

The line is empty when there are no sessions.
"""

from argparse import ArgumentParser, Namespace

from byre.cli.parser import STATES
from byre.cli.talk import hear, report
from byre.client.channel import call, origin

_SHOWN = ("error", "unread", "lost", "working", "background", "starting", "idle", "asleep", "unreachable")


def declare(parser: ArgumentParser) -> None:
    pass


def run(args: Namespace) -> None:
    warnings: list[str] = []
    listed = call("sessions.list", {"origin": origin()}, hear=lambda _, warning: warnings.append(warning))
    hosts = call("hosts.list", {}) if warnings else []
    away = {host["name"] for host in hosts if host["state"] != "up"}
    for warning in warnings:
        if not any(warning.startswith(f"{host['name']} is ") for host in hosts):  # The line tells of those.
            hear("warning", warning)
    sessions = [session for session in listed if session["host"] not in away]
    counts = {state: sum(session["state"] == state for session in sessions) for state in STATES if state != "ended"}
    counts |= {"unread": sum(session["unread"] for session in sessions), "total": len(listed)}
    counts |= {"unreachable": len(listed) - len(sessions)}
    finished = sum(session["unread"] and session["state"] == "idle" for session in sessions)
    shown = counts | {"unread": finished, "idle": counts["idle"] - finished}
    parts = [f"{counts['blocked']} need{'s' * (counts['blocked'] == 1)} you"] * bool(counts["blocked"])
    report(args, counts, " · ".join(parts + [f"{shown[word]} {word}" for word in _SHOWN if shown[word]]))
