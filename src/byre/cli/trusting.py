"""Asking at the terminal whether a repository's commands may run."""

from __future__ import annotations

import os
from argparse import Namespace

from byre.cli.talk import ask, confirm, note
from byre.client.channel import origin
from byre.model.errors import ByreError

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


def can_ask() -> bool:
    return os.isatty(0) and os.isatty(2) and os.tcgetpgrp(0) == os.getpgrp()


def ask_for_trust(folder: str, host: str | None) -> bool:
    """Returns whether the user has just trusted something new."""
    where = {"path": folder, "host": host, "origin": origin()}
    if (setup := ask("workspaces.setup", **where))["trusted"]:
        return False
    listed = "".join(f"\n  {key}: {command}" for key, command in setup["commands"].items())
    note(f"{setup['repository']} asks to run this in its worktrees:{listed}")
    if not confirm("Trust it?"):
        return False
    for text in ask("workspaces.trust", **where, commands=list(setup["commands"].values()))["notes"]:
        note(text)
    return True


def ask_trusting(args: Namespace, method: str, /, **params: Any) -> Any:
    """Make a call about `args.session`. If it is refused for want of trust, offer that, and make it again."""
    params |= {"session": args.session, "origin": origin()}
    try:
        return ask(method, **params)
    except ByreError as error:
        if error.code != "forbidden" or args.json or not can_ask():
            raise
        session = ask("sessions.show", session=args.session)
        if not ask_for_trust(session["root"] or session["cwd"], session["host"]):
            raise
    return ask(method, **params)
