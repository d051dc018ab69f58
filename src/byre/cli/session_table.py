"""Sessions, for a person to read."""

import shlex
from typing import Any

from rich.text import Text

from byre.cli import look
from byre.local.wording import agent, usage_fields
from byre.model.names import one_line

_Session = dict[str, Any]


def print_sessions(sessions: list[_Session], *, filtered: bool) -> None:
    if not sessions:
        print("No session matches." if filtered else "No sessions. Start one with `byre claude`, or `byre shell`.")
        return
    rows = [
        (
            Text(one_line(session["name"], 40), "bold"),
            look.state(session),
            look.age(session["since"]),
            agent(session),
            Text(look.place(session["cwd"]), "dim"),
            Text(one_line(session["branch"] or "", 24), "dim"),
            _about(session),
        )
        for session in sorted(sessions, key=look.urgency)
    ]
    look.print_table(
        ["NAME", "STATE", "FOR", "AGENT", "FOLDER", "BRANCH", "ABOUT"], rows, spare=["FOLDER", "BRANCH", "AGENT"]
    )
    if lost := sum(session["state"] == "lost" for session in sessions):
        print(f"\n{lost} lost: `byre restore` brings {'it' if lost == 1 else 'them'} back.")


def _about(session: _Session) -> Text:
    parts = [
        Text(f"resets {look.clock(session['resets_at'])}" if session["resets_at"] else "", "yellow"),
        Text(f"{session['queued']} queued" if session["queued"] else "", "cyan"),
        Text(session["reason"]),
        Text(session["title"], "dim" if session["reason"] else ""),
    ]
    return Text(" · ").join(part for part in parts if part)


def print_details(session: _Session) -> None:
    usage = usage_fields(session["usage"])
    look.print_fields(
        [
            ("name", session["name"]),
            ("id", session["id"]),
            ("state", look.state(session) + Text(f" for {look.age(session['since'])}", "not bold default")),
            ("reason", session["reason"]),
            ("limit resets", session["resets_at"] and look.clock(session["resets_at"])),
            ("agent", agent(session)),
            ("arguments", shlex.join(session["args"])),
            ("folder", session["cwd"]),
            ("branch", session["branch"]),
            ("title", session["title"]),
            ("pid", session["pid"] and str(session["pid"])),
            ("started", look.clock(session["created"])),
            ("parent", session["parent"]),
            ("viewers", session["viewers"] and str(session["viewers"])),
            ("queued turns", session["queued"] and str(session["queued"])),
            *((name.lower(), value) for name, value in usage.items()),
            ("conversation", session["conversation"]),
            ("transcript", session["transcript"]),
            ("without byre", session["resume_command"]),
        ]
    )


def print_jobs(jobs: list[dict[str, Any]], names: dict[str, str]) -> None:
    rows: list[list[Text | str]] = [
        [
            Text(one_line(names.get(job["session"], job["session"]), 40), "bold"),
            str(job["pid"]),
            "lease" if job["leased"] else "process",
            Text(job["description"]),
        ]
        for job in jobs
    ]
    look.print_table(["SESSION", "PID", "KIND", "WHAT"], rows, spare=["KIND"])


def print_usage(sessions: list[_Session]) -> None:
    if not sessions:
        print("No session has told its usage yet.")
        return
    rows: list[list[Text | str]] = [
        [Text(one_line(session["name"], 40), "bold"), *usage_fields(session["usage"]).values()] for session in sessions
    ]
    totals = {
        key: sum(known)
        for key in ("input_tokens", "output_tokens", "cost_usd")
        if (known := [session["usage"][key] for session in sessions if key in session["usage"]])
    }
    if len(sessions) > 1 and totals:
        rows.append([Text("total", "dim"), *usage_fields(totals).values()])
    look.print_table(["NAME", *usage_fields({})], rows, spare=["EFFORT"])
