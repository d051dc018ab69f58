"""How a run ended. The first rule that matches decides."""

import signal
from typing import Literal

from msgspec import Struct

# Why byre itself is stopping a run.
Intent = Literal["close", "restart", "sleep", "fail"]


class Exit(Struct, frozen=True, omit_defaults=True):
    """A program's exit, as its keeper recorded it."""

    code: int | None = None
    signal: int | None = None
    interrupted: bool = False  # The keeper itself was signalled, as at shutdown.
    failure: str = ""  # The program could not be executed.


class Stop(Struct, frozen=True):
    state: Literal["ended", "lost", "error", "asleep"]
    reason: str


class Circumstances(Struct, frozen=True):
    intent: Intent | None = None
    ready: bool = True
    plain: bool = False  # A command or a shell, for which a non-zero status is not a crash.
    prompted: bool = False  # It received input just before it exited.
    signalled: bool = False  # The adapter knows that it was killed, whatever the exit code.
    rebooted: bool = False
    last_words: str = ""


def ending(exit: Exit | None, run: Circumstances) -> Stop:
    if run.intent == "close":
        return Stop("ended", "closed")
    if run.intent == "sleep":
        return Stop("asleep", "")
    if run.intent == "restart":
        return Stop("lost", "stopped for a restart")
    if run.intent == "fail":
        return Stop("error", run.last_words)
    if exit is None:
        return Stop("lost", "the machine restarted" if run.rebooted else "its keeper was killed")
    if exit.failure:
        return Stop("error", exit.failure)
    if exit.interrupted:
        return Stop("lost", "shut down")
    if exit.signal == signal.SIGINT and run.prompted:
        return Stop("ended", "interrupted with Ctrl-C")
    if exit.signal:
        return Stop("lost", f"killed by {_signal_name(exit.signal)}")
    if run.signalled:
        return Stop("lost", "stopped by a signal")
    status = f"exited with status {exit.code}"
    if run.plain:
        return Stop("ended", status)
    if not run.ready and not (run.prompted and exit.code == 0):
        return Stop("error", f"{status} before it was ready" + (f": {run.last_words}" if run.last_words else ""))
    return Stop("lost", status) if exit.code else Stop("ended", "quit")


def observed_ending(
    *, intent: Intent | None, rebooted: bool, pane_gone: bool, crashed: bool | None, resumable: bool
) -> Stop:
    """For an observed run, which has no exit status. `crashed` is from the agent's own files, if they tell."""
    if intent:
        return ending(None, Circumstances(intent))
    if crashed is False or not (crashed or pane_gone):
        return Stop("ended", "quit")
    reason = "the machine restarted" if rebooted else "it went with its pane" if pane_gone else "it died outside byre"
    return Stop("lost" if resumable else "ended", reason)


def _signal_name(number: int) -> str:
    try:
        return signal.Signals(number).name
    except ValueError:
        return f"signal {number}"
