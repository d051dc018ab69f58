"""Stop idle agents to free their memory.

A sleeping session keeps its place and its screen, and wakes when you attach or send to it.
"""

from argparse import ArgumentParser, Namespace

from byre.cli.parser import add_sessions
from byre.cli.talk import ask, chosen, for_each


def declare(parser: ArgumentParser) -> None:
    add_sessions(parser)


def run(args: Namespace) -> int:
    sessions = chosen(args, ["idle"])
    if args.all:
        resumable = {agent["name"] for agent in ask("agents.list") if agent["resumes"]}
        sessions = [
            s["id"]
            for s in ask("sessions.list", states=["idle"])
            if s["id"] in sessions and s["agent"] in resumable and not s["inside"]
        ]
    return for_each(args, sessions, lambda session: ask("sessions.sleep", session=session), "put to sleep:")
