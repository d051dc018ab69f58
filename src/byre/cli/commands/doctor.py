"""Check the configuration, the daemon, storage, git and the agents.

It exits 1 if something keeps byre from working.
"""

from argparse import Namespace

from byre.cli.talk import print_json
from byre.model.printable import printable

_LOOKS = {"ok": ("✓", "green"), "note": ("·", "dim"), "warning": ("!", "yellow"), "failed": ("✗", "bold red")}


def run(args: Namespace) -> int:
    from rich.text import Text

    from byre.cli.look import console
    from byre.local.doctor import checks

    found = []
    for check in checks():
        found.append(check)
        if not args.json:
            console().print(Text(*_LOOKS[check.status]), f"{check.name:9}", printable(check.detail), soft_wrap=True)
    if args.json:
        print_json([vars(check) for check in found])
    return int(any(check.status == "failed" for check in found))
