"""Move a session to another mode, account, agent or machine.

It waits for the running turn and any open request. The session keeps its name, queue, checkpoints and files.
"""

from argparse import ArgumentParser, Namespace

from byre.cli.parser import add_session, folder
from byre.cli.talk import ask, called, note, report
from byre.client.channel import new_key, origin
from byre.model.errors import ByreError


def declare(parser: ArgumentParser) -> None:
    add_session(parser)
    where = parser.add_mutually_exclusive_group(required=True)
    where.add_argument("--to", choices=["terminal", "headless"], help="the mode to move to")
    where.add_argument("--agent", metavar="NAME", help="another account goes on; another agent gets a handover")
    where.add_argument("--host", metavar="H", help="the machine to move to; `local` is this one")
    parser.add_argument("-C", dest="cwd", metavar="DIR", help="with --host: that machine's checkout of the repository")
    parser.add_argument("--force", action="store_true", help="do not wait: cut the running turn short")


def run(args: Namespace) -> None:
    if args.cwd and not args.host:
        raise ByreError("invalid", "-C goes with --host")
    cwd = folder(args.cwd) if args.cwd and args.host == "local" else args.cwd
    where = {"to": args.to, "agent": args.agent, "host": args.host, "cwd": cwd}
    session = ask("sessions.switch", session=args.session, **where, force=args.force, key=new_key(), origin=origin())
    how = f"with {session['agent']}" if args.agent else "headless" if args.to == "headless" else "in a terminal"
    report(args, session, f"{called(session)} " + (f"is in {session['cwd']}" if args.host else f"runs {how}"))
    for text in session["notes"]:
        note(text)
