"""Approve a request."""

from argparse import ArgumentParser, Namespace

from byre.cli.talk import ask, report


def declare(parser: ArgumentParser) -> None:
    parser.add_argument("request", metavar="REQUEST", help="its id from `inbox`, or a session that has just one")
    parser.add_argument("--always", action="store_true", help="and allow from now on what `inbox` says that it allows")


def run(args: Namespace) -> None:
    request = ask("requests.approve", request=args.request, always=args.always)
    report(args, request, f"approved: {request['summary']}" + f"\nalso allowed: {request['grants']}" * args.always)
