"""What `undo` and `redo` share."""

import os
from argparse import ArgumentParser, Namespace

from byre.cli.parser import add_session
from byre.cli.talk import Json, ask, confirm, note, report
from byre.client.channel import new_key

_MOST_NAMED = 20


def declare(parser: ArgumentParser) -> None:
    add_session(parser)
    parser.add_argument("--force", action="store_true", help="do not ask, even if other edits would be overwritten")


def perform(args: Namespace, method: str, **params: object) -> int:
    params["session"] = args.session
    if not args.force and os.isatty(0) and os.isatty(2):
        planned = ask(method, **params, dry_run=True)
        for warning in planned["warnings"]:
            note(warning)
        way_back = f"`byre {'redo' if planned['undone'] else 'undo'}` would bring it all back."
        if planned["warnings"] and not confirm(f"{way_back} Go ahead?"):
            note("nothing was changed")
            return 1
        params["plan"] = planned["plan"]
    done = ask(method, **params, force=args.force, key=new_key())
    report(args, done, _account(done))
    for text in () if args.json else done["notes"]:
        note(text)
    return 0


def _account(done: Json) -> str:
    turns, files = done["turns"], done["files"]
    which = f"turn{'s' * (len(turns) > 1)} {', '.join(map(str, turns))}"
    lines = [f"{'undid' if done['undone'] else 'redid'} {which}: {len(files)} file{'s' * (len(files) != 1)}"]
    lines += [f"  {path}" for path in files[:_MOST_NAMED]]
    lines += [f"  and {len(files) - _MOST_NAMED} more"] * (len(files) > _MOST_NAMED)
    return "\n".join(lines + ([f"its branch is now at {done['commit'][:7]}"] if done["commit"] else []))
