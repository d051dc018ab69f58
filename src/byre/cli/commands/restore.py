"""Bring back every session that was lost in a crash or a reboot.

Each resumes its own conversation in its own folder. It exits 1 if any failed; those stay restorable.
"""

from argparse import ArgumentParser, Namespace

from byre.cli.parser import add_into
from byre.cli.readiness import wait_until_ready
from byre.cli.talk import ask, print_json
from byre.client.channel import origin


def declare(parser: ArgumentParser) -> None:
    parser.add_argument("--dry-run", action="store_true", help="only say what would happen")
    parser.add_argument("--no-wait", action="store_true", help="return once the processes run, before they are ready")
    parser.add_argument(
        "--continue", dest="go_on", action="store_true", help="tell those that were in mid-turn to go on"
    )
    add_into(parser, "open a tab on each session with no viewer, in tmux, wezterm, kitty, iterm or (by default) here")
    parser.add_argument(
        "--login", action="store_true", help="give the agents your log-in shell's environment, not this one"
    )
    parser.add_argument("--host", metavar="H", help="those of another machine, and not this one's")


def run(args: Namespace) -> int:
    program = None
    if args.into:
        from byre.cli.restoring import find_program, open_tabs

        program = find_program(args.into)
    params = {"dry_run": args.dry_run, "origin": None if args.login else origin(), "continue": args.go_on}
    results = ask("sessions.restore", host=args.host, **params)
    opened = open_tabs(program, host=args.host) if program and not args.dry_run else True
    if not (args.dry_run or args.no_wait):
        wait_until_ready(results)
    if args.json:
        print_json(results)
    else:
        from byre.cli.restoring import print_summary

        print_summary(results, dry_run=args.dry_run, told_to_go_on=args.go_on)
    return int(not opened or (not args.dry_run and any(result["action"] == "failed" for result in results)))
