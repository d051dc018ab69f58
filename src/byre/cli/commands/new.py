"""Start an agent, or any command, and attach to it.

Words after -- go to the agent; with no AGENT they are the command to run.
Without a terminal it does not attach, as with -d.
"""

from argparse import ArgumentParser, Namespace

from byre.cli import starting
from byre.cli.messages import message
from byre.model.errors import ByreError

FORWARDS_ARGS = True


def declare(parser: ArgumentParser) -> None:
    parser.add_argument(
        "agent", nargs="?", metavar="AGENT", help="claude, codex, shell, or any other that `byre doctor` lists"
    )
    parser.add_argument("-n", "--name", help="name the session")
    starting.add_detach(parser)
    parser.add_argument("-p", "--prompt", help="send this as the first turn; - reads standard input")
    parser.add_argument("--headless", action="store_true", help="speak the agent's protocol, with no terminal")
    starting.add_launch_options(parser)


def run(args: Namespace) -> int:
    if not (args.agent or args.passed):
        raise ByreError("invalid", "name an agent (`byre new claude`), or a command (`byre new -- make test`)")
    prompt = None if args.prompt is None else message(args.prompt)
    params = starting.spec(args, args.agent) | {"name": args.name, "headless": args.headless, "prompt": prompt}
    if not args.json:
        starting.offer_trust(params)
    if not starting.attaches(args):
        return starting.present(args, starting.start(params))
    return starting.start_and_attach(params)
