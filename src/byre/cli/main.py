"""Finds the command and runs it. Only that command's module is imported, and only its parser is built."""

import gc
import os
import sys

from byre.cli.parser import COMMANDS, command_parser, load, whole_parser
from byre.cli.talk import note
from byre.model.errors import EXIT_STATUS, ByreError


def _dashboard() -> int:
    gc.disable()  # Importing Textual makes many objects, and no garbage.
    from byre.cli import viewer
    from byre.dashboard import app

    gc.freeze()
    gc.enable()
    with viewer.raw_mode():
        colours = viewer.ask_colours()
    return app.run(colours)


def _run(words: list[str]) -> int:
    if not words and all(map(os.isatty, (0, 1, 2))) and os.environ.get("TERM") != "dumb":
        return _dashboard()
    name, *rest = words if words and words[0] != "--json" else ["ls", *words]
    if name == "help":
        return _run([*rest[:1], "--help"])
    if name.startswith("-"):
        whole_parser().parse_args(words)
        return 2
    if name not in COMMANDS:
        from byre.cli.agent_command import run_agent

        return run_agent(name, rest)
    command, passed = load(name), []
    # FORWARDS_ARGS is True, or the option that turns it on, for a command that passes on the words after --.
    forwards = getattr(command, "FORWARDS_ARGS", False)
    if "--" in rest:
        own = rest[: rest.index("--")]
        if forwards is True or any(word.partition("=")[0] == forwards for word in own):
            rest, passed = own, rest[len(own) + 1 :]
    parser = command_parser(name)
    args = parser.parse_args(rest) if "--" in rest else parser.parse_intermixed_args(rest)
    args.passed = passed
    return int(command.run(args) or 0)


def main() -> int:
    for name in ("stdin", "stdout", "stderr"):
        if getattr(sys, name) is None:  # Closed by the caller.
            setattr(sys, name, open(os.devnull, "r+"))  # noqa: SIM115
    sys.stdout.reconfigure(errors="replace")  # type: ignore[union-attr]
    try:
        status = _run(sys.argv[1:])
        sys.stdout.flush()
    except ByreError as error:
        note(str(error))
        return EXIT_STATUS.get(error.code, 1)
    except KeyboardInterrupt:
        return 130
    except OSError as error:
        try:
            sys.stdout.flush()
        except OSError:
            os.dup2(os.open(os.devnull, os.O_WRONLY), 1)  # Otherwise the flush at exit would fail again.
        if isinstance(error, BrokenPipeError):
            return 141
        note(str(error))
        return 1
    gc.freeze()  # Skips the garbage collection at exit, which takes milliseconds.
    return status
