"""Commands that need no session, such as `byre claude --version` or an agent in a pipe, run the agent directly."""

import os
import tempfile
from pathlib import Path

from byre.agents import environment
from byre.agents.adapter import Launch
from byre.agents.configuration import Configuration
from byre.agents.program import find_program
from byre.system.paths import Home


def direct_command(name: str, args: list[str], *, piped: bool) -> tuple[list[str], dict[str, str]] | None:
    """The arguments and environment to exec in place of byre, or None if a session is needed."""
    configuration = Configuration(Home.locate())
    configuration.require_sound()
    agent = configuration.catalog.get(name)
    env = dict(os.environ) | environment.configured(agent, os.environ)
    program = find_program(agent, agent.program(env), os.getcwd(), env)
    if piped:
        return [*program, *agent.adapter.args, *args], env
    if agent.is_plain:
        return None
    with tempfile.TemporaryDirectory() as scratch:
        launch = Launch("terminal", program, args, Path.cwd(), env, Path(scratch), ["true"])
        return ([*program, *args], env) if agent.adapter.command_for(launch).plain else None
