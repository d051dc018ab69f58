"""Say why a session is in its state, or replay a recording.

Each source of evidence is listed, best first; the first decides. A replay needs no daemon.
"""

from argparse import ArgumentParser, Namespace

from byre.cli.parser import add_session
from byre.cli.talk import ask, report
from byre.model.errors import ByreError

_SOURCES = {
    "protocol": "its protocol",
    "turn": "the end of its turn",
    "report": "its status report",
    "file": "its own files",
    "screen": "its screen",
    "command": "the command that it runs",
    "rhythm": "the rhythm of its output",
    "exit": "the way it stopped",
}


def declare(parser: ArgumentParser) -> None:
    add_session(parser, nargs="?")
    parser.add_argument("--replay", metavar="FILE.cast", help="print each change of state in this asciicast")
    parser.add_argument("--agent", metavar="AGENT", help="the agent that was recorded")


def run(args: Namespace) -> None:
    if args.replay and args.agent and not args.session:
        _replay(args)
        return
    if args.replay or args.agent or not args.session:
        raise ByreError("invalid", "name a session, or give both --replay and --agent")
    found = ask("sessions.explain", session=args.session)
    lines = [_describe(found), ""]
    for position, opinion in enumerate(found["evidence"]):
        rule = f" (rule {opinion['rule']})" if opinion["rule"] else ""
        rank = "outranked:" if position else "decided by:"
        lines.append(f"  {rank:12}{_SOURCES[opinion['source']]}{rule} → {_describe(opinion)}")
    lines += [f"  {'not known:':12}{unknown}" for unknown in found["unknown"]]
    report(args, found, "\n".join(lines + [f"  its input holds a draft: {found['draft']!r}"] * bool(found["draft"])))


def _describe(opinion: dict[str, str]) -> str:
    return opinion["state"] + f": {opinion['reason']}" * bool(opinion["reason"])


def _replay(args: Namespace) -> None:
    from pathlib import Path

    from byre.agents.configuration import Configuration
    from byre.local.replay import replay
    from byre.system.paths import Home

    configuration = Configuration(Home.locate())
    configuration.require_sound()
    for change in replay(Path(args.replay), configuration.catalog.get(args.agent)):
        report(args, change, f"{change['t']:8.2f}  {_describe(change)}  [{_SOURCES[change['source']]}]")
