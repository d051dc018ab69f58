"""One module for each built-in agent, which says how to run the real one against the scripted model.

`furnish(world)` writes its settings and returns its variables. `log_out(world)` and `tidy(world)` are optional. The
rest is for tests/conformance:

    SETTINGS       a file of its settings in the home, and one in a project
    CLEAR          the command that begins another conversation
    RESUME         keys, and texts to wait for, that go back to the first one, whose id is {id}
    LACKS          the rows of the table that it lacks, each with the modes in which it does
    ask_first      makes it ask before a command, and returns the arguments for that
    ASK            a message that makes it ask a question, after the commands in BEFORE_ASKING
    LOG_IN         commands that open its log-in dialog, if it starts without
    ALONE          arguments that keep it off a server that it would share
"""

import importlib
import pkgutil

NAMES = tuple(module.name for module in pkgutil.iter_modules(__path__))


def of(agent):
    return importlib.import_module(f"{__name__}.{agent}")


def log_out(world, agent):
    """Take away its key and its choice of a provider."""
    for name in [*world.env]:
        if name.endswith(("_KEY", "BASE_URL")) or name.startswith(
            ("COPILOT_PROVIDER", "COPILOT_OFFLINE", "KIMI_MODEL_")
        ):
            del world.env[name]
    getattr(of(agent), "log_out", lambda world: None)(world)
