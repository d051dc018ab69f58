"""Follow what happens, one event a line, until interrupted."""

import time
from argparse import ArgumentParser, Namespace

from byre.cli.parser import add_session
from byre.cli.talk import print_json
from byre.client.channel import follow
from byre.model.printable import printable


def declare(parser: ArgumentParser) -> None:
    add_session(parser, nargs="?", help="only this session's")
    parser.add_argument("--since", type=int, metavar="SEQ", help="begin after this event; 0 is the very start")


def run(args: Namespace) -> None:
    for event in follow({"since": args.since, "session": args.session}):
        if args.json:
            print_json(event)
            continue
        data = event["data"]
        keys = ("name", "state", "reason", "outcome", "error", "waiting", "summary", "how", "text", "input", "message")
        summary = " ".join(" ".join(str(data[key]) for key in keys if data.get(key)).split())[:200]
        moment = time.strftime("%H:%M:%S", time.localtime(event["at"]))
        print(printable(f"{event['seq']} {moment} {event['session'] or '-'} {event['type']} {summary}"), flush=True)
