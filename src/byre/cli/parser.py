"""The list of commands, and the kinds of argument that they share.

A command is a module in `commands`: its docstring is its help, `declare` adds its arguments if it has any, and `run`
does it.
"""

from __future__ import annotations

import argparse
import os

from byre import __version__
from byre.model.durations import seconds_in
from byre.model.errors import ByreError

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence
    from types import ModuleType
    from typing import Any

# By job, the most used first.
GROUPS = {
    "Start and watch agents": ["ls", "new", "attach", "close", "show", "status", "rename", "restart", "sleep"],
    "Answer what they ask": ["inbox", "approve", "deny", "answer"],
    "Talk to them": ["send", "run", "read", "wait", "interrupt", "cancel", "keys"],
    "Review and ship their work": [
        "diff",
        "merge",
        "pr",
        "undo",
        "redo",
        "turns",
        "check",
        "exec",
        "serve",
        "workspace",
    ],
    "Come back after a crash, or to an old conversation": ["restore", "history", "resume", "fork", "forget"],
    "Leave them alone": ["task", "notify", "web", "device"],
    "Use other accounts and machines": ["usage", "switch", "host", "bridge"],
    "Follow agents in other terminals, and background work": ["focus", "adopt", "integrate", "jobs", "lease"],
    "Look after byre": ["doctor", "explain", "events", "daemon", "completion", "mcp", "uninstall"],
}
COMMANDS = [name for names in GROUPS.values() for name in names]
STATES = ["starting", "working", "blocked", "idle", "background", "error", "asleep", "lost", "ended"]


class _Help(argparse.RawDescriptionHelpFormatter):
    def __init__(self, prog: str) -> None:
        # With a width given, argparse need not import shutil.
        width = min(110, os.get_terminal_size().columns or 110) if os.isatty(1) else 110
        super().__init__(prog, max_help_position=28, width=width)


class _Parser(argparse.ArgumentParser):
    """After an option whose value may be left out, argparse would take any word for that value, even a session."""

    def parse_args(self, args: Any = None, namespace: Any = None) -> Any:
        return super().parse_args(self._with_values(args), namespace)

    def parse_intermixed_args(self, args: Any = None, namespace: Any = None) -> Any:
        return super().parse_intermixed_args(self._with_values(args), namespace)

    def _with_values(self, words: Sequence[str]) -> list[str]:
        words = list(words)
        if all(action.option_strings for action in self._actions):
            # With no positional arguments the word must be the value, so a wrong one gets the list of choices.
            return words
        optional = {name: action for action in self._actions if action.nargs == "?" for name in action.option_strings}
        for index in range((words.index("--") if "--" in words else len(words)) - 1):
            if (action := optional.get(words[index])) and words[index + 1] not in (action.choices or ()):
                words[index] += f"={action.const}"
        return words


def load(name: str) -> ModuleType:
    return __import__(f"byre.cli.commands.{name}", fromlist=["run"])


def summary(name: str) -> str:
    return str(load(name).__doc__).partition("\n")[0]


def _add_command_arguments(parser: argparse.ArgumentParser, name: str) -> argparse.ArgumentParser:
    command = load(name)
    parser.description, parser.formatter_class, parser.allow_abbrev = command.__doc__, _Help, False
    if hasattr(command, "declare"):
        command.declare(parser)
    if getattr(command, "HAS_JSON", True):
        parser.add_argument("--json", action="store_true", help="print JSON")
    return parser


def command_parser(name: str) -> argparse.ArgumentParser:
    return _add_command_arguments(_Parser(f"byre {name}", formatter_class=_Help), name)


def whole_parser(agents: Sequence[str] = ()) -> argparse.ArgumentParser:
    """For help, or with `agents` for completion."""
    lines = ["Keeps your coding agents running, and tells which one needs you.", ""]
    lines += ["  byre                the dashboard: every session, live; `ls` when output is not a terminal"]
    lines += ["  byre AGENT [ARGS]   start claude, codex, pi, shell… and attach; Ctrl-\\ then d detaches"]
    for group, names in GROUPS.items():
        lines += ["", f"{group}:", *(f"  {name:12}{summary(name)}" for name in names)]
    parser = argparse.ArgumentParser(
        "byre", "byre [COMMAND] [ARGS]", "\n".join(lines), "`byre COMMAND --help` says more.", formatter_class=_Help
    )
    parser.add_argument("--version", action="version", version=f"byre {__version__}")
    commands = parser.add_subparsers(prog="byre", help=None if agents else argparse.SUPPRESS)
    for name in COMMANDS:
        for action in _add_command_arguments(commands.add_parser(name, help=summary(name)), name)._actions:
            if action.metavar == "AGENT" and agents:
                action.choices = agents
    for agent in agents:
        if agent not in COMMANDS:
            commands.add_parser(agent, help=f"Start {agent} and attach to it.", add_help=False)
    return parser


def add_session(parser: argparse.ArgumentParser, name: str = "session", **options: Any) -> None:
    options.setdefault("help", "a name, an id or its start, or a conversation id")
    action = parser.add_argument(name, metavar="SESSION", **options)
    action.complete = {"bash": "_byre_sessions", "zsh": "_byre_sessions"}  # type: ignore[attr-defined]


def add_sessions(parser: argparse.ArgumentParser) -> None:
    add_session(parser, "sessions", nargs="*")
    parser.add_argument("--all", action="store_true", help="every session to which this applies")


def add_into(parser: argparse.ArgumentParser, help: str) -> None:
    choices = ["tmux", "wezterm", "kitty", "iterm", "here"]
    parser.add_argument("--into", nargs="?", const="here", choices=choices, metavar="PROGRAM", help=help)


def add_timeout(parser: argparse.ArgumentParser, help: str) -> None:
    parser.add_argument("--timeout", type=duration, metavar="S", help=f"{help}; exits 124")


def add_env(parser: argparse.ArgumentParser) -> None:
    help = "set a variable for this session alone; a bare NAME takes its value from here"
    parser.add_argument("--env", action="append", default=[], metavar="NAME=VALUE", help=help)


def given_env(args: argparse.Namespace) -> dict[str, str]:
    if unset := [word for word in args.env if "=" not in word and word not in os.environ]:
        raise ByreError("invalid", f"--env {unset[0]}: no such variable is set here; write NAME=VALUE")
    return dict(word.split("=", 1) if "=" in word else (word, os.environ[word]) for word in args.env)


def duration(text: str) -> float:
    if (seconds := seconds_in(text)) < 0:
        raise argparse.ArgumentTypeError(f"{text!r} is no length of time; write it as 30, 90s, 5m, 24h or 7d")
    return seconds


def among(text: str, choices: Sequence[str], what: str) -> list[str]:
    """Names split by commas, each of them one of the choices."""
    names = [name.strip() for name in text.split(",")]
    if unknown := [name for name in names if name not in choices]:
        raise argparse.ArgumentTypeError(f"{unknown[0]!r} is no {what}; choose from {', '.join(choices)}")
    return names


def states(text: str) -> list[str]:
    return among(text, STATES, "state")


def count(text: str) -> int:
    if not (text.isdecimal() and 1 <= int(text) <= 1_000_000):
        raise argparse.ArgumentTypeError(f"{text!r} is not a number from 1 to 1000000")
    return int(text)


def folder(path: str) -> str:
    try:
        return os.path.realpath(os.path.expanduser(path))
    except FileNotFoundError:
        raise ByreError("missing", "the current folder no longer exists; change to another") from None
