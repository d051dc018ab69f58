"""What scripts/demo runs: a few agents in different states, and a shell from which to try byre on them."""

import os
import signal
import subprocess
import sys

from byre.model.errors import ByreError
from byre.sandbox.proof import require_sandbox
from rig.byre import COMMAND, Byre
from rig.checkout import Checkout
from rig.world import World

CAST = [
    ("migration", "claude", "Run the migration @@run:touch migrated", "blocked"),
    ("api", "codex", "Refactor the handlers @@slow:3000", "working"),
    ("docs", "pi", "Proofread the README @@say:I fixed three typos.", "idle"),
    ("release", "claude", "Tag the release @@fail:400", "error"),
]
# Each agent writes another greeting, and that of Codex fails the check.
GREET = 'if [ "$CLAUDECODE" ]; then echo hello, world; elif [ "$PI_CODING_AGENT" ]; then echo hello; fi > greeting'
TASKS = [
    ["greeting", f"Write a greeting @@run:{GREET}", "--agent", "claude,codex,pi", "--check", "grep hello greeting"],
    ["manual", "Document the greeting @@run:cp greeting MANUAL", "--agent", "pi", "--after", "greeting"],
    ["nightly", "Update the dependencies", "--agent", "pi", "--every", "0 2 * * *"],
]
ENDINGS = (signal.SIGHUP, signal.SIGTERM, signal.SIGINT)
WELCOME = r"""
This shell has its own throwaway byre. Leaving it ends everything. Try:

  byre attach api                   Ctrl-\ then d detaches, n moves on, a goes to what needs you
  byre inbox                        then byre approve ID
  byre send docs 'hi @@say:moo' --wait
  byre task show greeting           three agents tried one task; then byre task pick greeting pi
  byre daemon restart; byre ls      nothing happens to the agents
  byre web                          the same in a browser

The model is scripted: it obeys @@say:TEXT, @@slow:SECONDS, @@run:COMMAND and @@ask in a message.
"""


def can_confine(world: World) -> bool:
    try:
        return bool(require_sandbox(world.env, str(world.home / "sandboxes")))
    except ByreError:
        return False


def leave(number: int, _: object) -> None:
    """By way of the `with` below. A closing terminal signals more than once, which must not cut that short."""
    for each in ENDINGS:
        signal.signal(each, lambda *_: None)
    sys.exit(128 + number)


def main() -> None:
    for number in ENDINGS:
        signal.signal(number, leave)
    print("Starting Claude Code, Codex and Pi. The first time, they are downloaded.", flush=True)
    with World() as world, Byre(world) as byre:
        Checkout(world.project, world.env).commit("echo A demo. > README", "first")
        unconfined = [] if can_confine(world) else ["--no-sandbox"]
        for name, *words in TASKS:
            byre.run("task", "add", "-n", name, *words, *unconfined)
        for name, agent, prompt, _ in CAST:
            byre.new(agent, "-n", name, "-p", prompt, ready=False)
        for name, _, _, state in CAST:
            byre.wait(name, state)
        byre.run("task", "wait", "greeting", "manual")
        env = world.env | {name: os.environ[name] for name in ("TERM", "NO_COLOR") if name in os.environ}
        subprocess.run([COMMAND, "ls"], env=env, check=True)
        subprocess.run([COMMAND, "task", "ls"], env=env, check=True)
        print(WELCOME, flush=True)
        subprocess.run(["bash", "--norc", "--noprofile"], env=env | {"PS1": "demo$ "}, cwd=world.project)


if __name__ == "__main__":
    main()
