"""Declare a process as a session's background work, for as long as it runs.

With `-- COMMAND`, that command takes this process's place.
"""

import os
import shlex
import signal
from argparse import ArgumentParser, Namespace

from byre.cli.talk import ask, report
from byre.client.channel import origin
from byre.model.errors import ByreError

FORWARDS_ARGS = True


def declare(parser: ArgumentParser) -> None:
    parser.usage = "byre lease [-m WHAT] [--session SESSION] --pid PID | -- COMMAND…"
    parser.add_argument("-m", "--message", default="", metavar="WHAT", help="what to show; by default its command")
    parser.add_argument("--pid", type=int, help="a process that is already running")
    parser.add_argument("--session", metavar="SESSION", help="by default, the one that this is run in")


def run(args: Namespace) -> None:
    if (args.pid is None) != bool(args.passed):
        raise ByreError("invalid", "give either --pid PID, or a command after --")
    description, pid = args.message or shlex.join(args.passed), os.getpid() if args.passed else args.pid
    job = ask("jobs.lease", session=args.session, pid=pid, description=description, origin=origin())
    if not args.passed:
        report(args, job, f"leased {job['description']}")
        return
    for number in (signal.SIGPIPE, signal.SIGXFSZ):  # Python ignores these, and the command would inherit that.
        signal.signal(number, signal.SIG_DFL)
    try:
        os.execvp(args.passed[0], args.passed)
    except OSError as error:
        raise ByreError("missing", f"cannot run {args.passed[0]}: {error.strerror}") from None
