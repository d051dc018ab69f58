"""Pair a phone or another browser with the page, list those that are paired, or revoke one.

A pairing code works once, for 5 minutes. Revoking a device cuts its open connections at once.
"""

import sys
from argparse import ArgumentParser, Namespace

from byre.cli.talk import Json, ask, print_json, report
from byre.model.errors import ByreError


def declare(parser: ArgumentParser) -> None:
    parser.add_argument("action", choices=["pair", "ls", "revoke"], help="what to do")
    parser.add_argument(
        "devices", nargs="*", metavar="DEVICE", help="a name to pair it under, or ids or names to revoke"
    )
    parser.add_argument("--all", action="store_true", help="with revoke: every device")
    parser.add_argument(
        "--view-only", action="store_true", help="with pair: it can read, but not type, approve or start"
    )


def run(args: Namespace) -> None:
    if args.view_only and args.action != "pair":
        raise ByreError("invalid", "--view-only goes with `byre device pair`")
    if args.action == "revoke":
        if args.all == bool(args.devices):
            raise ByreError("invalid", "name one or more devices, or give --all; `byre device ls` lists them")
        names = args.devices or [item["id"] for item in ask("devices.list")]
        revoked = [ask("devices.revoke", device=name) for name in dict.fromkeys(names)]
        report(args, revoked, "\n".join(f"revoked {item['id']} {item['name']}" for item in revoked))
    elif args.all or (args.devices and args.action == "ls"):
        raise ByreError("invalid", f"too many arguments for `byre device {args.action}`")
    elif args.action == "ls":
        _list(args, ask("devices.list"))
    else:
        _print_pairing(args, ask("devices.pair", name=" ".join(args.devices), view_only=args.view_only))


def _list(args: Namespace, devices: list[Json]) -> None:
    if args.json or not devices:
        report(args, devices, "No device is paired. `byre web` pairs this machine's browser.")
        return
    from byre.cli import look
    from byre.local.wording import age

    def row(item: Json) -> tuple[str, ...]:
        access = "view only" if item["view_only"] else "full"
        return item["id"], f"{age(item['created'])} ago", f"{age(item['used'])} ago", access, item["name"]

    look.print_table(["ID", "PAIRED", "LAST USED", "ACCESS", "NAME"], [row(item) for item in devices])


def _print_pairing(args: Namespace, pairing: Json) -> None:
    if args.json:
        print_json(pairing)
        return
    import segno

    if sys.stdout.isatty():
        # Always white on black, since a camera may not read an inverted code.
        sys.stdout.write("\x1b[97;40m")
        segno.make_qr(pairing["url"], error="l").terminal(compact=True, border=2)
        sys.stdout.write("\x1b[0m\x1b[K\n")
    print(f"Scan or open  {pairing['url']}\nor type       {pairing['code']}\nIt works once, for 5 minutes.")
    if pairing["private"]:
        print("\nOnly this machine, or an SSH tunnel to it, can reach that address.")
        print("For a phone, put a proxy such as `tailscale serve` in front,")
        print("and declare it with `byre web --public-url https://NAME`.")
