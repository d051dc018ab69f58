"""Be told when a session needs you, finishes or fails.

  byre notify add desktop
  byre notify add terminal                  a bell and a notification in every attached terminal
  byre notify add ntfy https://SERVER/TOPIC
  byre notify add webhook URL               a POST of JSON
  byre notify add command -- COMMAND…       it gets the same JSON on standard input

Push to a phone is turned on in the page. `test` exits 1 if a channel fails.
"""

import os
import sys
from argparse import ArgumentParser, Namespace

from byre.cli.parser import among
from byre.cli.talk import Json, ask, report
from byre.client.channel import origin
from byre.model.errors import ByreError
from byre.terminal.alert import alert

FORWARDS_ARGS = True
_KINDS = ("desktop", "terminal", "ntfy", "webhook", "command")
_OCCASIONS = ("blocked", "finished", "failed")


def declare(parser: ArgumentParser) -> None:
    parser.add_argument("action", choices=["add", "ls", "remove", "test"], help="what to do")
    parser.add_argument("words", nargs="*", metavar="CHANNEL", help="a kind and its address to add; else names")
    parser.add_argument("-n", "--name", default="", help="name the new channel; by default it has its kind's name")
    parser.add_argument("--on", type=_occasions, metavar="WHEN,…", help="only on blocked, finished or failed")
    parser.add_argument("--text", action="store_true", help="send the request, or the reply's start, off this machine")


def _occasions(text: str) -> list[str]:
    return list(dict.fromkeys(among(text, _OCCASIONS, "occasion")))


def run(args: Namespace) -> int:
    if args.action == "add":
        channel = _add(args)
        report(args, channel, f"added {channel['name']}; `byre notify test` tries it")
        return 0
    names = args.words + args.passed
    if args.name or args.on or args.text or (names and args.action == "ls"):
        raise ByreError("invalid", f"too many arguments for `byre notify {args.action}`")
    if args.action == "ls":
        _list(args, ask("notify.list"))
        return 0
    if args.action == "remove":
        if not names:
            raise ByreError("invalid", "name the channels to remove; `byre notify ls` lists them")
        removed = [ask("notify.remove", channel=name) for name in names]
        report(args, removed, "\n".join(f"removed {channel['name']}" for channel in removed))
        return 0
    if not (names := names or [channel["name"] for channel in ask("notify.list")]):
        raise ByreError("missing", "there is no channel to test; try `byre notify add desktop`")
    tested = [ask("notify.test", channel=name) for name in names]
    if os.isatty(2) and any(channel["kind"] == "terminal" for channel in tested):
        print(alert("this terminal shows notifications"), end="", file=sys.stderr, flush=True)
    report(args, tested, "\n".join(f"{channel['name']}: {channel['problem'] or 'sent'}" for channel in tested))
    return int(any(channel["problem"] for channel in tested))


def _add(args: Namespace) -> Json:
    kind, *rest = args.words or [""]
    if kind == "push":
        raise ByreError("invalid", "push is turned on in the page, on the device itself; `byre device pair` pairs one")
    if kind not in _KINDS or len(rest) > 1:
        raise ByreError("invalid", f"name one of {', '.join(_KINDS)}; `byre notify --help` shows each")
    command = [os.path.abspath(word) if "/" in word else word for word in args.passed[:1]] + args.passed[1:]
    options = {"name": args.name, "on": args.on or _OCCASIONS, "text": args.text}
    return dict(ask("notify.add", kind=kind, url="".join(rest), command=command, origin=origin(), **options))


def _list(args: Namespace, channels: list[Json]) -> None:
    if args.json or not channels:
        report(args, channels, "There is no channel. Try `byre notify add desktop`.")
        return
    from byre.cli import look

    rows = [
        (row["name"], row["kind"], row["target"], ",".join(row["on"]), "yes" if row["text"] else "no", row["problem"])
        for row in channels
    ]
    look.print_table(["NAME", "KIND", "TO", "ON", "TEXT", "LAST PROBLEM"], rows, spare=["TO", "ON"])
