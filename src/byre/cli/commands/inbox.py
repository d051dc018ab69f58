"""List the approvals and questions that agents wait on."""

from argparse import Namespace

from byre.cli.talk import ask, names, report


def run(args: Namespace) -> None:
    requests = ask("requests.list")
    if args.json or not requests:
        report(args, requests, "No agent is waiting for you.")
    else:
        from byre.cli.passages import print_requests

        print_requests(requests, names())
