"""Push a session's work, and open or update its pull request.

It uses your own git, and your own gh or glab. Lists then show its state and its checks.
"""

from argparse import ArgumentParser, Namespace

from byre.cli.parser import add_session
from byre.cli.talk import ask, report
from byre.client.channel import new_key, origin
from byre.model.errors import ByreError


def declare(parser: ArgumentParser) -> None:
    add_session(parser)
    parser.add_argument("--commit", action="store_true", help="commit its uncommitted work first")
    parser.add_argument("-m", "--message", metavar="TEXT", help="for that commit, and for a new pull request")
    parser.add_argument("--send", action="store_true", help="only send the agent the failed checks and open comments")


def run(args: Namespace) -> None:
    if args.send:
        if args.commit or args.message:
            raise ByreError("invalid", "--send pushes nothing, so it takes no --commit and no --message")
        turn = ask("sessions.send_back", session=args.session, what="pull_request", key=new_key(), origin=origin())
        report(args, turn, f"sent the feedback as turn {turn['id']}")
        return
    done = ask("sessions.publish", session=args.session, commit=args.commit, message=args.message, origin=origin())
    verb = "opened" if done["created"] else "updated" if done["pushed"] else "nothing new for"
    report(args, done, f"{verb} {done['pull_request']['url']}")
