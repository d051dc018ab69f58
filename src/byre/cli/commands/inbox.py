"""List the approvals and questions that agents wait on."""

from argparse import Namespace

from byre.cli.talk import ask, names, print_json


def run(args: Namespace) -> None:
    requests = ask("requests.list")
    if args.json:
        print_json(requests)
    elif not requests:
        print("No agent is waiting for you.")
    else:
        from byre.cli.passages import print_requests

        print_requests(requests, names())
