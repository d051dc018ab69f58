"""The options with which a session is started, for `new`, `run` and `send --create`."""

from __future__ import annotations

import os

from byre.cli.parser import add_env, folder, given_env
from byre.cli.talk import ask, report
from byre.client import channel
from byre.model.errors import ByreError

TYPE_CHECKING = False
if TYPE_CHECKING:
    from argparse import ArgumentParser, Namespace
    from typing import Any


def add_recipe(parser: ArgumentParser) -> None:
    place = parser.add_argument("-C", dest="cwd", metavar="DIR", help="the folder to work in")
    place.complete = {"bash": "_shtab_compgen_dirs", "zsh": "_files -/"}  # type: ignore[attr-defined]
    parser.add_argument("--model", metavar="M", help="the model, in the agent's own spelling")
    parser.add_argument("--system-prompt", metavar="TEXT", help="add to the agent's system prompt")
    parser.add_argument("--host", metavar="H", help="start it on another machine; DIR is then a folder there")
    add_env(parser)


def recipe(args: Namespace, agent: str | None) -> dict[str, Any]:
    return {
        "agent": agent,
        "args": args.passed,
        "cwd": args.cwd if args.host else folder(args.cwd or "."),
        "host": args.host,
        "model": args.model,
        "system_prompt": args.system_prompt,
        "env": given_env(args),
    }


def start(params: dict[str, Any], colours: str = "") -> dict[str, Any]:
    origin = channel.origin() | {"colours": colours}
    return dict(ask("sessions.new", **params, key=channel.new_key(), origin=origin))


def start_and_attach(params: dict[str, Any]) -> int:
    from byre.cli import viewer

    # Raw from the first question to the attach, or a late answer would be echoed.
    with viewer.raw_mode():
        typed = viewer.ask_colours()
        session = start(params, typed)
    return viewer.attach(session["id"], "any", typed)


def add_detach(parser: ArgumentParser) -> None:
    parser.add_argument(
        "-d", "--detach", action="store_true", help="do not attach: print the session's name once it runs"
    )


def attaches(args: Namespace) -> bool:
    return not (args.detach or args.json) and os.isatty(0) and os.isatty(1)


def present(args: Namespace, session: dict[str, Any]) -> int:
    """Attach to a session that was just started, or say that it was."""
    if attaches(args):
        from byre.cli import viewer

        return viewer.attach(session["id"])
    report(args, session, session["name"])
    if session["state"] == "error" and session["pid"] is None:
        raise ByreError("failed", f"{session['name']} did not start: {session['reason']}")
    return 0
