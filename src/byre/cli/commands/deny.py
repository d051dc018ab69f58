"""Deny a request."""

from argparse import ArgumentParser, Namespace

from byre.cli.talk import ask, note, report


def declare(parser: ArgumentParser) -> None:
    parser.add_argument("request", metavar="REQUEST", help="its id from `inbox`, or a session that has just one")
    parser.add_argument("-m", "--message", default="", metavar="WHY", help="tell the agent why")


def run(args: Namespace) -> None:
    request = ask("requests.deny", request=args.request, reason=args.message)
    report(args, request, f"denied: {request['summary']}")
    if args.message and request.get("address"):
        note(f"a sandbox's request takes no reason; `byre send {request['session']} TEXT` tells the agent")
