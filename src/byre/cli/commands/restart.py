"""Stop a session's agent and start it again in the same conversation.

At a terminal, it asks first if that would cut off a turn, a draft or a shell's command.
"""

import os
from argparse import ArgumentParser, Namespace

from byre.cli.parser import add_env, add_sessions, given_env
from byre.cli.talk import ask, called, chosen, confirm, for_each
from byre.client.channel import origin
from byre.model.errors import ByreError


def declare(parser: ArgumentParser) -> None:
    add_sessions(parser)
    add_env(parser)


def run(args: Namespace) -> int:
    sessions = chosen(args, ["starting", "working", "blocked", "idle", "background", "error"])
    if os.isatty(0) and os.isatty(2) and not args.json:
        sessions = list(filter(_is_confirmed, sessions))
    params = {"env": given_env(args), "origin": origin()}
    return for_each(args, sessions, lambda session: ask("sessions.restart", session=session, **params), "restarted")


def _is_confirmed(reference: str) -> bool:
    try:
        session = ask("sessions.show", session=reference)
    except ByreError:
        return True  # The restart itself reports the error.
    if not session["at_stake"] or session["agent"] == "command" or session["mode"] == "observed":
        return True
    return confirm(f"{called(session)}: {session['at_stake']}. Restart it anyway?")
