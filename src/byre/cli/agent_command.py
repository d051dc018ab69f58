"""`byre AGENT ARGS`: all of ARGS go to the agent, so that `alias claude='byre claude'` changes nothing else."""

import os

from byre.cli.parser import COMMANDS, folder
from byre.cli.starting import start_and_attach
from byre.cli.talk import has_terminal
from byre.model.errors import ByreError

_BUILT_IN = os.path.join(os.path.dirname(os.path.dirname(__file__)), "agents")
# What tmux, docker and git call the same thing.
_ELSEWHERE = {
    "ls": ("list", "ps", "sessions", "list-sessions"),
    "close": ("kill", "stop", "rm", "quit", "kill-session"),
    "new": ("start", "create", "new-session"),
    "attach": ("a", "open"),
    "read": ("log", "logs"),
    "history": ("search",),
    "--version": ("version",),
}


def run_agent(agent: str, args: list[str]) -> int:
    # Reading the configuration would slow the usual start.
    if not (agent == "shell" or os.path.exists(f"{_BUILT_IN}/{agent}/agent.toml")):
        _require_known(agent)
    if args or not has_terminal():
        from byre.local.direct import direct_command

        if direct := direct_command(agent, args, piped=not has_terminal()):
            os.execve(direct[0][0], *direct)
    return start_and_attach({"agent": agent, "args": args, "cwd": folder(".")})


def _require_known(word: str) -> None:
    import difflib
    import shlex

    from byre.agents.configuration import Configuration
    from byre.system.paths import Home

    configuration = Configuration(Home.locate())
    agents = [agent.name for agent in configuration.catalog]
    if word in agents:
        return
    meant = [command for command, names in _ELSEWHERE.items() if word in names]
    # Letters that were swapped make a short word unlike itself.
    meant += [name for name in (*COMMANDS, *agents) if sorted(name) == sorted(word.lower())]
    meant += difflib.get_close_matches(word.lower(), [*COMMANDS, *agents], 1)
    if not meant:
        configuration.require_sound()  # It may be an agent in a file that cannot be read.
    hint = f"Did you mean {meant[0]}?" if meant else f"To run any program: byre new -- {shlex.quote(word)}"
    raise ByreError(
        "invalid", f"there is no command or agent {word!r}. {hint}", "`byre --help` lists the commands" * (not meant)
    )
