"""Approve a request."""

from argparse import ArgumentParser, Namespace

from byre.cli.talk import ask, report


def declare(parser: ArgumentParser) -> None:
    parser.add_argument("request", metavar="REQUEST", help="its id from `inbox`, or a session that has just one")
    lasting = parser.add_mutually_exclusive_group()
    lasting.add_argument("--always", action="store_true", help="and allow from now on what `inbox` says that it allows")
    lasting.add_argument(
        "--repository", action="store_true", help="and let this repository's sandboxes reach that address from now on"
    )


def run(args: Namespace) -> None:
    # An older host refuses a field that it does not know.
    scope = {"repository": True} if args.repository else {"always": args.always}
    request = ask("requests.approve", request=args.request, **scope)
    grants = f"{request.get('address')} in this repository's sandboxes" if args.repository else request["grants"]
    also = f"\nalso allowed: {grants}" * (args.always or args.repository)
    report(args, request, f"approved: {request['summary']}{also}")
