"""Asking the daemon, and printing for scripts."""

from __future__ import annotations

import json
import os
import sys
from argparse import Namespace
from collections.abc import Callable, Collection

from byre.client import channel
from byre.model.errors import EXIT_STATUS, ByreError
from byre.model.printable import plain_output, printable

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

Json = dict[str, "Any"]  # Quoted, since importing `typing` would slow every command.

_warned: set[str] = set()


def ask(method: str, /, **params: Any) -> Any:
    return channel.call(method, params, hear=hear)


def hear(method: str, params: Any) -> None:
    if method == "setup":  # The output of one of a repository's commands.
        print(plain_output(str(params)), end="", file=sys.stderr, flush=True)
        return
    if method == "waiting":
        text = f"queued, because {params['why']}; `byre cancel {params['turn']}` drops it"
    elif method == "progress":
        text = str(params)
    elif method == "warning":
        text = f"warning: {params}"
    else:
        return
    if text not in _warned:
        _warned.add(text)
        note(text)


def note(text: str) -> None:
    print(f"byre: {printable(text)}", file=sys.stderr)


def has_terminal() -> bool:
    return os.isatty(0) and os.isatty(1)


def confirm(question: str) -> bool:
    """What was typed before the question was asked does not answer it."""
    import termios

    termios.tcflush(0, termios.TCIFLUSH)
    print(f"{printable(question)} [y/N] ", end="", file=sys.stderr, flush=True)
    return sys.stdin.readline().strip().lower() in ("y", "yes")


def called(session: Json) -> str:
    """Its name, as a command takes it."""
    return f"{session['host']}/{session['name']}" if session["host"] else str(session["name"])


def names(*, ended_too: bool = False) -> dict[str, str]:
    """What each session is called, by its id."""
    return {session["id"]: called(session) for session in ask("sessions.list", all=ended_too)}


def print_json(value: object) -> None:
    sys.stdout.buffer.write(json.dumps(value, ensure_ascii=False).encode() + b"\n")
    sys.stdout.buffer.flush()


def report(args: Namespace, value: object, text: str) -> None:
    """`value` with --json, else `text`."""
    if args.json:
        print_json(value)
    elif text:
        print(printable(text) if sys.stdout.isatty() else text)


def chosen(args: Namespace, states: Collection[str] = (), *, observed: bool = False, hosts: bool = False) -> list[str]:
    """The sessions that a command names, or with --all byre's own (or the `observed` ones) in any of `states`.

    Closing everything before a shutdown must not reach other machines, so `hosts` are left out unless asked for.
    """
    if args.all == bool(args.sessions):
        raise ByreError("invalid", "name one or more sessions, or give --all")
    if args.all:
        listed = ask("sessions.list", states=list(states), origin=channel.origin() if observed else None)
        listed = [s for s in listed if hosts or not s["host"]]
        if states:  # A session whose agent has quit stays `background` while its jobs run, with no agent to act on.
            listed = [s for s in listed if s["pid"] or s["state"] != "background"]
        return [s["id"] for s in listed if (s["mode"] == "observed" and s["pid"] is not None) == observed]
    return list(dict.fromkeys(args.sessions))


def for_each(args: Namespace, sessions: list[str], act: Callable[[str], Json], verb: str) -> int:
    """Act on several sessions at once. One that fails does not stop the others."""
    from concurrent.futures import ThreadPoolExecutor

    done, status = [], 0
    with ThreadPoolExecutor(16) as pool:
        try:
            for future in [pool.submit(act, session) for session in sessions]:
                try:
                    done.append(future.result())
                except ByreError as error:
                    note(str(error))
                    status = EXIT_STATUS.get(error.code, 1)
        except KeyboardInterrupt:
            os._exit(130)  # Any other way out waits for the threads, which would go on to the remaining sessions.
    lines = [f"{verb} {called(session)}" for session in done]
    lines += [printable(text) for session in done for text in session.get("notes", ())]
    report(args, done, "\n".join(lines))
    return status
