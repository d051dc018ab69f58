"""The environment of a run: the client's, less what belongs to the client's own terminal or agent.

A later run gets the same while byre has it in memory. After that it gets the restoring client's, under the variables
that are stored. A value that could be a secret is never stored: only its name, and a checksum to notice another by.
"""

import os
import re
import selectors
import subprocess
import time
from collections.abc import Mapping

from byre.agents import secrets
from byre.agents.catalog import Agent, markers
from byre.model.errors import ByreError
from byre.model.records import LaunchSpec

_OUTER = re.compile(
    r"""(TMUX|TMUX_PANE|STY|WINDOW|WINDOWID|TERM|TERMCAP|TERM_PROGRAM(_VERSION)?|TERM_SESSION_ID|TERM_FEATURES
    |VTE_VERSION|XTERM_VERSION|TERMINAL_EMULATOR|LC_TERMINAL(_VERSION)?|WT_(SESSION|PROFILE_ID)|COLUMNS|LINES
    |GPG_TTY|OLDPWD|_|BYRE_(SESSION|PORT|ROOT|BRANCH)|OSC7577_TOKEN
    |(ZELLIJ|KITTY|WEZTERM|ITERM|GHOSTTY|KONSOLE|ALACRITTY|GNOME_TERMINAL|TILIX|WARP|HERDR)(_\w+)?)""",
    re.VERBOSE,
)
_ALWAYS_STORED = re.compile(r"PATH|LANG|LANGUAGE|LC_\w+")
_CREDENTIAL = re.compile(r"\w*(_KEY|_TOKEN|_SECRET|_PASSWORD)")
_PASSING = re.compile(r"\w*(SESSION|SSE_PORT|_IDE_)\w*")  # Each shell or editor sets these anew.
_REFERENCE = re.compile(r"\$\{(\w+)\}|^~(?=/|$)")
_SECRET_IN_ADDRESS = re.compile(r"://[^/]*@|\?")
_START, _END = "byre-environment", "byre-end"
_LONGEST_LOG_IN = 10.0


def first_environment(agent: Agent, client: Mapping[str, str], given: Mapping[str, str]) -> dict[str, str]:
    """`given` are the variables set for this session alone."""
    enclosing = markers()
    env = {name: value for name, value in client.items() if not _OUTER.fullmatch(name) and name not in enclosing}
    env |= configured(agent, client) | dict(given)
    for name, value in env.items():
        if not name or "=" in name or "\0" in name + value:
            raise ByreError("invalid", f"{name!r} cannot be an environment variable; write NAME=VALUE")
    return env


def configured(agent: Agent, client: Mapping[str, str]) -> dict[str, str]:
    return {name: _expand(agent, name, value, client) for name, value in agent.adapter.env.items()}


def _expand(agent: Agent, name: str, value: str, client: Mapping[str, str]) -> str:
    def look_up(match: re.Match[str]) -> str:
        if (source := match[1] or "HOME") not in client:
            raise ByreError("missing", f"{source} is not set, and agents.{agent.name}.env.{name} needs it; export it")
        return client[source]

    return _REFERENCE.sub(look_up, value)


def remember(spec: LaunchSpec, agent: Agent, env: Mapping[str, str], given: Mapping[str, str]) -> None:
    known = agent.adapter.variables
    spec.given = sorted({*spec.given, *given})
    spec.variables = {name: value for name, value in env.items() if _ALWAYS_STORED.fullmatch(name) and is_text(value)}
    spec.needs, spec.checks = [], {}
    # What was absent must stay so: a key in the restoring shell would move the session to another account.
    for name in filter(None, (agent.adapter.folder_variable, *known.stored, *known.credentials)):
        value = env.get(name)
        if value and (name in known.credentials or _SECRET_IN_ADDRESS.search(value) or not is_text(value)):
            spec.needs.append(name)
        else:
            spec.variables[name] = value
    for name, value in env.items():
        if name not in spec.variables and _matters(name, spec, agent):
            if name not in spec.needs and secrets.is_plain(name, value):
                spec.variables[name] = value
            else:
                spec.checks[name] = secrets.checksum(value)


def _matters(name: str, spec: LaunchSpec, agent: Agent) -> bool:
    """Whether a later run would be another if this variable changed. Those from config.toml are read anew."""
    if name in spec.given or name in spec.needs:
        return True
    own = name.startswith(agent.adapter.variables.prefixes) or (_CREDENTIAL.fullmatch(name) and not agent.is_plain)
    return bool(own) and name not in agent.adapter.env and is_text(name) and not _PASSING.fullmatch(name)


def later_environment(
    spec: LaunchSpec, agent: Agent, client: Mapping[str, str], given: Mapping[str, str]
) -> tuple[dict[str, str], list[str]]:
    """With what the user should know of how it differs from the first."""
    env = first_environment(agent, client, {})
    for name, value in spec.variables.items():
        if value is None:
            env.pop(name, None)
        else:
            env[name] = value
    env |= given
    unstored = [name for name in (*spec.given, *spec.needs, *spec.checks) if name not in spec.variables]
    unstored = [name for name in dict.fromkeys(unstored) if name not in given]
    absent = [name for name in unstored if name not in env]
    other = [name for name in unstored if name in env and not _is_the_same(spec, name, env[name])]
    # What was given to this session alone must be given again: the shell's may be meant for another.
    if own := [name for name in (*absent, *other) if name in spec.given]:
        way_out = "pass " + " ".join(f"--env {name}=…" for name in own) + " to `byre resume`"
        raise ByreError(
            "missing",
            f"it had its own {', '.join(own)}, which byre never stores, so only the command line can start it",
            way_out,
        )
    if lacking := [name for name in absent if name in spec.needs]:
        raise ByreError("missing", f"it needs {', '.join(lacking)}, which byre never stores; export it")
    notes = [f"it now runs without {', '.join(absent)}, which byre never stores"] * bool(absent)
    return env, notes + [f"it now runs with another value of {', '.join(other)}"] * bool(other)


def _is_the_same(spec: LaunchSpec, name: str, value: str) -> bool:
    return secrets.matches(value, spec.checks[name]) if name in spec.checks else name not in spec.given


def login_environment() -> dict[str, str]:
    """What the user's shell would give a program, for a run that no client asked for."""
    seed = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    try:
        printed = os.fsdecode(_print_environment(seed))
    except OSError:
        return seed
    pairs = (item.partition("=") for item in printed.partition(_START + "\n")[2].split("\0")[:-1])
    return {name: value for name, equals, value in pairs if equals} or seed


def _print_environment(seed: Mapping[str, str]) -> bytes:
    """Reads up to a mark, since a program that the shell's profile starts may keep the pipe open."""
    argv = [seed.get("SHELL") or "/bin/sh", "-l", "-i", "-c", f"echo {_START}; env -0; echo {_END}"]
    printed, deadline, null = b"", time.monotonic() + _LONGEST_LOG_IN, subprocess.DEVNULL
    with (
        subprocess.Popen(
            argv, env=seed, stdin=null, stdout=subprocess.PIPE, stderr=null, start_new_session=True
        ) as shell,
        selectors.DefaultSelector() as selector,
    ):
        assert shell.stdout
        pipe = selector.register(shell.stdout, selectors.EVENT_READ).fd
        while f"\0{_END}\n".encode() not in printed and (left := deadline - time.monotonic()) > 0:
            if not (selector.select(left) and (more := os.read(pipe, 1 << 16))):
                break
            printed += more
        shell.kill()
    return printed


def is_text(value: str) -> bool:
    return not re.search("[\ud800-\udfff]", value)
