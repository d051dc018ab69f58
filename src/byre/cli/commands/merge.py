"""Merge a session's work into its base branch.

The merge is tried in memory first. On a conflict, or if it needs a file with uncommitted changes, the files
are named and nothing is changed. The repository's check must pass on the merged result.
Your hooks run as they would for git's own merge.
"""

from argparse import ArgumentParser, Namespace

from byre.cli.parser import add_session
from byre.cli.talk import called, report
from byre.cli.trusting import ask_trusting


def declare(parser: ArgumentParser) -> None:
    add_session(parser)
    parser.add_argument("--commit", action="store_true", help="commit its uncommitted work first")
    parser.add_argument("--squash", action="store_true", help="make one commit of it all")
    parser.add_argument("--close", action="store_true", help="then close the session, and remove its worktree")
    parser.add_argument("-m", "--message", metavar="TEXT", help="for the commits that this makes")
    parser.add_argument("--into", metavar="BRANCH", help="merge into this branch instead")
    parser.add_argument("--no-check", action="store_true", help="do not run the repository's check first")


def run(args: Namespace) -> None:
    options = {name: getattr(args, name) for name in ("commit", "squash", "close", "message", "into")}
    merged = ask_trusting(args, "sessions.merge", **options, check=not args.no_check)
    name, into, count = called(merged["session"]), merged["into"], len(merged["files"])
    lines = [f"nothing to merge: {into} has all of {name}'s work"]
    if merged["commit"]:
        verb = "squashed" if args.squash else "merged"
        lines = [f"{verb} {name} into {into} as {merged['commit'][:7]}: {count} file{'s' * (count != 1)}"]
    closed = args.close and merged["session"]["state"] == "ended"
    report(args, merged, "\n".join([*lines, *[f"closed {name}"] * closed, *merged["notes"]]))
