"""Answer an agent's question.

Give one TEXT for each question: a choice's label or number, or your own words.
Where several choices are allowed, separate them with commas.
"""

from argparse import ArgumentParser, Namespace

from byre.cli.talk import ask, report


def declare(parser: ArgumentParser) -> None:
    parser.add_argument("request", metavar="REQUEST", help="its id from `inbox`, or a session that has just one")
    parser.add_argument("answers", nargs="+", metavar="TEXT", help="an answer")
    parser.add_argument("--text", action="store_true", help="these are your own words, even if they look like a choice")


def run(args: Namespace) -> None:
    answers = [{"text": text} for text in args.answers] if args.text else args.answers
    request = ask("requests.answer", request=args.request, answers=answers)
    report(args, request, f"answered: {request['summary']}")
