"""Sessions, for a person to read."""

import os
import shlex
from collections import Counter
from collections.abc import Sequence

from rich.text import Text

from byre.cli import look
from byre.cli.talk import Json, ask
from byre.local import wording
from byre.local.families import families
from byre.model.names import one_line


def _note_requests(sessions: list[Json]) -> None:
    if any(session.get("sandbox") for session in sessions):
        wording.note_requests(sessions, ask("requests.list"))


def print_sessions(sessions: list[Json], *, filtered: bool) -> None:
    if not sessions:
        print("No session matches." if filtered else "No sessions. Start one with `byre claude`, or `byre shell`.")
        return
    _note_requests(sessions)
    names = {session["id"]: _name(session) for session in sessions}
    rows = [
        (
            Text("  " * (depth - 1) + "└ " * bool(depth)) + Text(names[session["id"]], "bold"),
            wording.state(session),
            wording.age(session["since"]),
            wording.agent(session),
            Text(wording.place(session["cwd"]), "dim"),
            Text(one_line(session["branch"] or "", 24), "dim"),
            wording.changes(session["changes"]),
            _about(session, names),
        )
        for session, depth in families(sorted(sessions, key=wording.urgency))
    ]
    headings = ["NAME", "STATE", "FOR", "AGENT", "FOLDER", "BRANCH", "CHANGES", "ABOUT"]
    look.print_table(headings, rows, spare=["FOLDER", "AGENT", "BRANCH", "CHANGES"])
    _print_conflicts(sessions, names)
    lost = Counter(session["host"] for session in sessions if session["state"] == "lost")
    unmerged = any(session["unmerged"] for session in sessions)
    print(end="\n" * bool(lost or unmerged))
    if unmerged:
        print("Unmerged work stays listed until `byre merge`, a merged `byre pr`, or `byre close --discard`.")
    for host, count in lost.items():
        where, option = (f" on {host}", f" --host {host}") if host else ("", "")
        print(f"{count} lost{where}: `byre restore{option}` brings {'it' if count == 1 else 'them'} back.")


def _name(session: Json) -> str:
    return f"{session['host']}/" * bool(session["host"]) + one_line(session["name"], 40)


def _print_conflicts(sessions: list[Json], names: dict[str, str]) -> None:
    """Printed below the table, where file names fit. Sessions that conflict in the same files share a line."""
    groups: dict[tuple[str, ...], list[dict[str, None]]] = {}
    lines = []
    for session in sessions:
        for conflict in session["conflicts"]:
            if conflict["session"] is None:
                lines.append(f"{names[session['id']]} conflicts with {_base(session)} in {_some(conflict['files'])}")
                continue
            pair = dict.fromkeys([session["id"], conflict["session"]])
            known = groups.setdefault(tuple(conflict["files"]), [])
            if group := next((group for group in known if group.keys() & pair), None):
                group |= pair
            else:
                known.append(pair)
    for files, known in groups.items():
        for group in known:
            *others, last = (names.get(session, session) for session in group)
            lines.append(f"{', '.join(others)} and {last} conflict in {_some(files)}")
    if lines:
        look.console().print(Text("\n".join(["", *lines]), "yellow"), soft_wrap=True)


def _base(session: Json) -> str:
    return one_line(session["base"] or "its base")


def _some(files: Sequence[str]) -> str:
    return ", ".join(map(one_line, files[:5])) + f" and {len(files) - 5} more" * (len(files) > 5)


def print_workspaces(workspaces: list[Json], sessions: list[Json]) -> None:
    if not workspaces:
        print("No workspaces. Starting a session in a folder makes one, and so does `byre workspace add`.")
        return
    counts = Counter(session["workspace"] for session in sessions if not session["host"])
    rows: list[list[Text | str]] = [
        [
            Text("  " * workspace["worktree"] + one_line(workspace["name"], 40), "bold"),
            str(counts[workspace["id"]]),
            Text(one_line(workspace["branch"] or "", 40), "dim"),
            Text(one_line(workspace["base"] or "", 24), "dim"),
            wording.changes(workspace["changes"]),
            wording.place(workspace["path"], 4096) + " (gone)" * (not os.path.isdir(workspace["path"])),
        ]
        for workspace in sorted(workspaces, key=lambda workspace: (workspace["root"], workspace["worktree"]))
    ]
    look.print_table(["NAME", "SESSIONS", "BRANCH", "BASE", "CHANGES", "FOLDER"], rows, spare=["BASE", "BRANCH"])


def _about(session: Json, names: dict[str, str]) -> Text:
    parts = [
        Text("conflict" if session["conflicts"] else "", "bold yellow"),
        *wording.standing(session),
        Text(f"resets {wording.clock(session['resets_at'])}" if session["resets_at"] else "", "yellow"),
        Text(f"{session['queued']} queued" if session["queued"] else "", "cyan"),
        wording.reach(session),
        Text("was in mid-turn" * session["mid_turn"], "yellow"),
        Text(wording.origin(session, names), "dim"),
        Text(session.get("asking") or session["reason"]),
        Text(session["title"], "dim" if session.get("asking") or session["reason"] else ""),
    ]
    return Text(" · ").join(part for part in parts if part)


def print_details(session: Json, names: dict[str, str]) -> None:
    _note_requests([session])
    usage, changes = wording.usage_fields(session["usage"]), session["changes"] or {"files": 0}
    total = (
        changes["files"] and f"{wording.counted(changes['files'], 'file')}, +{changes['added']} -{changes['removed']}"
    )
    conflicts = [(names.get(c["session"], c["session"]) or _base(session), c["files"]) for c in session["conflicts"]]
    pull = session["pull_request"]
    look.print_fields(
        [
            ("name", session["name"]),
            ("id", session["id"]),
            ("host", session["host"]),
            ("state", wording.state(session) + Text(f" for {wording.age(session['since'])}", "not bold default")),
            ("reason", session["reason"]),
            ("asks to", session.get("asking")),
            *(("note", note) for note in session["notes"]),
            ("limit resets", session["resets_at"] and wording.clock(session["resets_at"])),
            ("agent", wording.agent(session)),
            ("reach", wording.reach(session, "meaning")),
            ("arguments", shlex.join(session["args"])),
            ("folder", session["cwd"]),
            ("worktree of", session["base"] and session["root"]),
            ("branch", session["branch"]),
            ("base", session["base"]),
            ("changes", total),
            *(("conflict", f"with {other} in {', '.join(files)}") for other, files in conflicts),
            ("check", session["check"]),
            ("pull request", pull and wording.pull_request(pull) + f" · {one_line(pull['url'], 500)}"),
            ("ports", session["port"] and f"{session['port']} to {session['port'] + 9}"),
            *(("listens on", address) for address in wording.addresses(session)),
            ("service of" if session["service"] else "shell of", names.get(session["owner"], session["owner"])),
            ("title", session["title"]),
            ("pid", session["pid"] and str(session["pid"])),
            ("started", wording.clock(session["created"])),
            ("parent", names.get(session["parent"], session["parent"])),
            ("fork of", names.get(session["fork_of"], session["fork_of"])),
            ("viewers", session["viewers"] and str(session["viewers"])),
            ("queued turns", session["queued"] and str(session["queued"])),
            *((name.lower(), value) for name, value in usage.items()),
            ("conversation", session["conversation"]),
            ("transcript", session["transcript"]),
            ("without byre", session["resume_command"]),
        ]
    )


def print_jobs(jobs: list[Json], names: dict[str, str]) -> None:
    rows: list[list[Text | str]] = [
        [
            Text(one_line(names.get(job["session"]) or job["session"], 40), "bold"),
            str(job["pid"]),
            "lease" if job["leased"] else "process",
            Text(job["description"]),
        ]
        for job in jobs
    ]
    look.print_table(["SESSION", "PID", "KIND", "WHAT"], rows, spare=["KIND"])
