"""`byre AGENT ARGS`: all of ARGS go to the agent, so that `alias claude='byre claude'` changes nothing else."""

import difflib
import os

from byre.cli.parser import COMMANDS, folder
from byre.cli.starting import start_and_attach
from byre.cli.talk import has_terminal
from byre.model.errors import ByreError


def run_agent(agent: str, args: list[str]) -> int:
    try:
        if args or not has_terminal():
            from byre.local.direct import direct_command

            if direct := direct_command(agent, args, piped=not has_terminal()):
                os.execve(direct[0][0], *direct)
        return start_and_attach({"agent": agent, "args": args, "cwd": folder(".")})
    except ByreError:
        if (similar := difflib.get_close_matches(agent, COMMANDS, 1)) and _is_unknown(agent):
            raise ByreError("invalid", f"there is no command or agent {agent!r}. Did you mean {similar[0]}?") from None
        raise


def _is_unknown(agent: str) -> bool:
    from byre.agents.configuration import Configuration
    from byre.system.paths import Home

    configuration = Configuration(Home.locate())
    return not configuration.problem and all(known.name != agent for known in configuration.catalog)
