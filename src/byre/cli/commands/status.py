"""Print one line for a prompt or a status bar.

The line is empty when there are no sessions.
"""

from argparse import Namespace

from byre.cli.parser import STATES
from byre.cli.talk import ask, report
from byre.client.channel import call, origin

_SHOWN = ("error", "unread", "lost", "working", "background", "starting", "idle", "asleep", "unreachable")


def run(args: Namespace) -> None:
    unreachable = {host["name"] for host in ask("hosts.list") if host["state"] != "up"}
    # `ask` has printed the daemon's warnings. Those about hosts are left out, since the line counts their sessions.
    listed = call("sessions.list", {"origin": origin()})
    sessions = [session for session in listed if session["host"] not in unreachable]
    if any(session.get("sandbox") for session in sessions):  # A sandbox can ask for an address in any state.
        asking = {request["session"] for request in call("requests.list", {}) if request.get("address")}
        sessions = [session | {"state": "blocked"} if session["id"] in asking else session for session in sessions]
    counts = {state: sum(session["state"] == state for session in sessions) for state in STATES if state != "ended"}
    counts |= {"unread": sum(session["unread"] for session in sessions), "total": len(listed)}
    counts |= {"unreachable": len(listed) - len(sessions)}
    finished = sum(session["unread"] and session["state"] == "idle" for session in sessions)
    shown = counts | {"unread": finished, "idle": counts["idle"] - finished}
    parts = [f"{counts['blocked']} need{'s' * (counts['blocked'] == 1)} you"] * bool(counts["blocked"])
    report(args, counts, " · ".join(parts + [f"{shown[word]} {word}" for word in _SHOWN if shown[word]]))
