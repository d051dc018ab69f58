"""Check the configuration, the daemon, storage and the agents.

It exits 1 if something keeps byre from working.
"""

from argparse import ArgumentParser, Namespace

from byre.cli.talk import print_json

_LOOKS = {"ok": ("✓", "green"), "note": ("·", "dim"), "warning": ("!", "yellow"), "failed": ("✗", "bold red")}


def declare(parser: ArgumentParser) -> None:
    pass


def run(args: Namespace) -> int:
    from rich.text import Text

    from byre.cli.look import console
    from byre.cli.talk import printable
    from byre.local.doctor import checks

    found = list(checks())
    if args.json:
        print_json([vars(check) for check in found])
    for check in [] if args.json else found:
        console().print(Text(*_LOOKS[check.status]), f"{check.name:9}", printable(check.detail), soft_wrap=True)
    return int(any(check.status == "failed" for check in found))
