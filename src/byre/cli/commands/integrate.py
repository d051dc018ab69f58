"""Have Pi or Claude Code register itself, so that `restore` brings it back wherever it was started.

Pi also gets /all and Ctrl+Shift+O. It changes one file in the agent's own folder, and --remove undoes that.
"""

import os
from argparse import ArgumentParser, Namespace

from byre.cli.talk import report

_VERBS = {"create": "created", "edit": "edited", "delete": "deleted"}


def declare(parser: ArgumentParser) -> None:
    parser.add_argument("agent", metavar="AGENT", help="pi, claude, or an agent in config.toml that is like one")
    parser.add_argument("--remove", action="store_true", help="undo it")
    parser.add_argument("--dry-run", action="store_true", help="only say what would change")


def run(args: Namespace) -> None:
    from byre.local.integrate import integrate

    change = integrate(args.agent, os.environ, remove=args.remove, dry_run=args.dry_run)
    if change.action == "none":
        lines = [f"{change.agent} is {'not' if args.remove else 'already'} integrated: {change.path} stays as it is."]
    else:
        verb = f"would {change.action}" if args.dry_run else _VERBS[change.action]
        lines = [f"{verb} {change.path}", *(f"  {detail}" for detail in change.details)]
        lines += [change.note] if change.note and not args.dry_run else []
    report(args, vars(change), "\n".join(lines))
