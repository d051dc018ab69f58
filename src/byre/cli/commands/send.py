"""Queue a message for a session, and print its turn's id or its reply.

It is handed over once the agent is at its prompt: never into a dialog, and never into somebody's draft.
With --create, the options of `new` and any words after -- apply to the session that is made.
"""

from argparse import ArgumentParser, Namespace

from byre.cli.messages import message, print_turn
from byre.cli.parser import add_session, add_timeout
from byre.cli.starting import add_launch_options, offer_trust, spec
from byre.cli.talk import ask, note, report
from byre.client.channel import new_key, origin
from byre.model.errors import ByreError

FORWARDS_ARGS = "--create"


def declare(parser: ArgumentParser) -> None:
    add_session(parser)
    parser.add_argument("text", metavar="TEXT", help="the message; - reads standard input")
    parser.add_argument(
        "--wait", action="store_true", help="print the reply; exits 3 if the turn is blocked on a request"
    )
    add_timeout(parser, "stop waiting, and leave the turn running")
    parser.add_argument("--key", metavar="K", help="a retry with the same key sends nothing twice")
    parser.add_argument("--create", metavar="AGENT", help="make a headless session of that name if there is none")
    add_launch_options(parser)


def run(args: Namespace) -> int:
    if not args.create:
        _refuse_launch_options(args)
    waits = args.wait or args.timeout is not None
    host, slash, _ = args.session.partition("/")
    if args.create and slash and not args.host and any(host == known["name"] for known in ask("hosts.list")):
        args.host = host  # So that -C names a folder on that host.
    create = spec(args, args.create) if args.create else None
    if create and not args.json:
        offer_trust(create)
    turn = ask(
        "turns.send",
        session=args.session,
        text=message(args.text),
        key=args.key or new_key(),
        wait=waits,
        timeout=args.timeout,
        create=create,
        origin=origin(),
    )
    if waits or turn["outcome"] == "failed":
        return print_turn(args, turn)
    report(args, turn, turn["id"])
    if turn["waiting"] and not args.json:
        note(f"queued, because {turn['waiting']}")
    return 0


def _refuse_launch_options(args: Namespace) -> None:
    if args.host:
        raise ByreError("invalid", "--host goes only with --create; a session on another machine is HOST/SESSION")
    given = (args.cwd, args.worktree, args.branch, args.base, args.pr, args.model, args.system_prompt, args.env)
    if any(given) or args.sandbox is not None:
        raise ByreError("invalid", "the options of `new` go only with --create, since a session keeps its own")
