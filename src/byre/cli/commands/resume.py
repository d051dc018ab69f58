"""Bring back a session or conversation, however it stopped and whoever started it.

Given several, or --into, it attaches to none, and one that fails does not stop the others.
"""

from argparse import ArgumentParser, Namespace

from byre.cli.parser import add_env, add_into, add_session, given_env
from byre.cli.starting import add_detach, present, require_started
from byre.cli.talk import Json, ask, for_each
from byre.client.channel import origin


def declare(parser: ArgumentParser) -> None:
    add_session(parser, "sessions", nargs="+", help="a session, or a conversation from `history`, as ID or AGENT:ID")
    add_detach(parser)
    add_into(parser, "open a tab on each, in tmux, wezterm, kitty, iterm or (by default) here")
    add_env(parser)


def run(args: Namespace) -> int:
    params = {"env": given_env(args), "origin": origin()}
    if len(args.sessions) == 1 and not args.into:
        return present(args, ask("sessions.resume", session=args.sessions[0], **params))
    from byre.cli import restoring

    program, running = restoring.find_program(args.into) if args.into else None, []

    def resume(reference: str) -> Json:
        session: Json = ask("sessions.resume", session=reference, **params)
        require_started(session)
        running.append(session["id"])
        return session

    failed = for_each(args, list(dict.fromkeys(args.sessions)), resume, "resumed")
    opened = restoring.open_tabs(program, only=running) if program else True
    return int(bool(failed) or not opened)  # Never 2, which means that nothing was started.
