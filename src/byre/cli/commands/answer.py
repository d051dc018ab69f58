"""Answer an agent's question.

Give one TEXT for each question: a choice's label or number, or your own words.
Where several choices are allowed, separate them with commas.
"""

from argparse import ArgumentParser, Namespace

from byre.cli.talk import ask, report


def declare(parser: ArgumentParser) -> None:
    parser.add_argument("request", metavar="REQUEST", help="its id from `inbox`, or the start of that")
    parser.add_argument("answers", nargs="+", metavar="TEXT", help="an answer")


def run(args: Namespace) -> None:
    request = ask("requests.answer", request=args.request, answers=args.answers)
    report(args, request, f"answered: {request['summary']}")
