"""List the work that sessions have left running, or stop some."""

from argparse import ArgumentParser, Namespace

from byre.cli.parser import add_session
from byre.cli.talk import ask, names, report


def declare(parser: ArgumentParser) -> None:
    add_session(parser, nargs="?")
    parser.add_argument("--stop", type=int, metavar="PID", help="stop this job, with all that runs under it")


def run(args: Namespace) -> None:
    if args.stop is not None:
        job = ask("jobs.stop", session=args.session, pid=args.stop)
        report(args, job, f"stopped {job['description']}")
        return
    jobs = ask("jobs.list", session=args.session)
    if args.json or not jobs:
        report(args, jobs, "No background work.")
    else:
        from byre.cli.session_table import print_jobs

        print_jobs(jobs, names(ended_too=True))
