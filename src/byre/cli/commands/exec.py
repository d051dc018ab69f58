"""Give a shell, or run a command, in a session's folder and environment.

Words after -- are the command. It exits as that does. On another machine the command gets no input, and its output
comes when it has ended.
"""

import binascii
import os
import signal
import sys
from argparse import ArgumentParser, Namespace

from byre.cli.parser import add_session
from byre.cli.talk import ask, has_terminal, note
from byre.client.channel import origin
from byre.model.errors import ByreError

FORWARDS_ARGS = True
HAS_JSON = False


def declare(parser: ArgumentParser) -> None:
    add_session(parser)


def run(args: Namespace) -> int:
    session = ask("sessions.show", session=args.session)
    if session["host"]:
        return _on_host(session["id"], args.passed)
    there = ask("sessions.surroundings", session=session["id"], origin=origin())
    own = {name: os.environ[name] for name in ("TERM", "COLORTERM", "TERM_PROGRAM", "BYRE_HOME") if name in os.environ}
    env = there["env"] | own
    command = [*there["prefix"], *(args.passed or [env.get("SHELL") or "/bin/sh"])]
    os.chdir(there["cwd"])
    for number in (signal.SIGPIPE, signal.SIGXFSZ):  # Python ignores these, and the command would inherit that.
        signal.signal(number, signal.SIG_DFL)
    try:
        os.execvpe(command[0], command, env)
    except OSError as error:
        note(f"cannot run {command[0]!r}: {error.strerror}")
        return 127 if isinstance(error, FileNotFoundError) else 126


def _on_host(session: str, command: list[str]) -> int:
    if command:
        ran = ask("sessions.exec", session=session, command=command, origin=origin())
        sys.stdout.buffer.write(binascii.a2b_base64(ran["stdout"]))
        sys.stderr.buffer.write(binascii.a2b_base64(ran["stderr"]))
        return int(ran["exit_code"])
    if not has_terminal():
        raise ByreError("missing", "a shell on another machine needs a terminal; give a command after --")
    from byre.cli import viewer

    return viewer.attach(ask("sessions.shell", session=session, origin=origin())["id"], "any")
