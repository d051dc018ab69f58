"""Start an agent, or any command, and attach to it.

Words after -- go to the agent; with no AGENT they are the command to run.
Without a terminal it does not attach, as with -d.
"""

from argparse import ArgumentParser, Namespace

from byre.cli.messages import message
from byre.cli.starting import add_detach, add_recipe, attaches, offer_trust, present, spec, start, start_and_attach
from byre.model.errors import ByreError

PASSES_ON = True


def declare(parser: ArgumentParser) -> None:
    parser.add_argument(
        "agent", nargs="?", metavar="AGENT", help="claude, codex, pi, omp, gemini, opencode, shell, or one of yours"
    )
    parser.add_argument("-n", "--name", help="name the session")
    add_detach(parser)
    parser.add_argument("-p", "--prompt", help="send this as the first turn; - reads standard input")
    parser.add_argument("--headless", action="store_true", help="speak the agent's protocol, with no terminal")
    add_recipe(parser)


def run(args: Namespace) -> int:
    if not (args.agent or args.passed):
        raise ByreError("invalid", "name an agent (`byre new claude`), or a command (`byre new -- make test`)")
    prompt = None if args.prompt is None else message(args.prompt)
    params = spec(args, args.agent) | {"name": args.name, "headless": args.headless, "prompt": prompt}
    if attaches(args):
        offer_trust(params)
    return start_and_attach(params) if attaches(args) else present(args, start(params))
