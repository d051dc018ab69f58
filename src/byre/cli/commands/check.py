"""Run the repository's check on a session's work.

It is `check` in .byre.toml or config.toml. Lists show its result until the files change. A failure exits 1.
"""

from argparse import ArgumentParser, Namespace

from byre.cli.parser import add_session
from byre.cli.talk import ask, report
from byre.cli.trusting import ask_trusting
from byre.client.channel import new_key, origin


def declare(parser: ArgumentParser) -> None:
    add_session(parser)
    parser.add_argument(
        "--send", action="store_true", help="send a failure to the agent; one that is shown is not run again"
    )


def run(args: Namespace) -> int:
    result = ask("sessions.checked", session=args.session) if args.send else None
    if not result or result["state"] != "failed":
        result = ask_trusting(args, "sessions.check")
    has_failed = result["state"] == "failed"
    text = f"the check failed with status {result['exit_code']}" if has_failed else "the check passed"
    if has_failed and args.send:
        ask("sessions.send_back", session=args.session, what="check", key=new_key(), origin=origin())
        text += ", and the agent has been sent its output"
    report(args, result, text)
    return int(has_failed)
