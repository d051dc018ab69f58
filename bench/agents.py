"""What byre adds to an agent's start, and how soon a dialog is in the inbox: `python bench/agents.py [AGENT…]`."""

import statistics
import sys
import threading
import time
from contextlib import closing, suppress
from functools import partial
from pathlib import Path

import psutil

sys.path.append(str(Path(__file__).parent.parent / "tests"))
from recordings.recorder import Recorder
from recordings.subjects import SUBJECTS, Subject

from byre.agents.adapter import Launch
from byre.agents.builtin import ADAPTERS
from byre.runs.keeper_process import make_run_folder
from rig.byre import COMMAND, Byre
from rig.world import World

ROUNDS = 5
SIZE = (100, 36)


def command(world: World, agent: str) -> list[str]:
    folder, program = world.home / f"tmp/run-{time.monotonic()}", [str(world.bin / agent)]
    launch = Launch("terminal", program, [], world.project, world.env, folder, make_run_folder(str(folder)))
    return ADAPTERS[agent].command_for(launch).argv


def launch_cost(world: World, subject: Subject) -> str:
    if len(command(world, subject.agent)) == 1:
        return "nothing is added"
    runs = []
    for number in range(2 * ROUNDS + 2):  # Each goes first in turn. The first pairs fill the caches.
        pair = {adapted: start(world, subject, adapted=adapted) for adapted in (False, True)[:: (-1) ** number]}
        runs.append([ours / theirs for ours, theirs in zip(pair[True], pair[False], strict=True)])
    seconds, memory = map(statistics.median, zip(*runs[2:], strict=True))
    return f"start {seconds:.2f}, memory {memory:.2f} times its own"


def start(world: World, subject: Subject, *, adapted: bool) -> tuple[float, int]:
    """The seconds until its prompt, and its memory then: bare, or with the command that byre works out for it."""
    began, argv = time.monotonic(), command(world, subject.agent) if adapted else [str(world.bin / subject.agent)]
    with closing(
        Recorder(world, argv if adapted else [*argv, *["--no-daemon"] * (subject.agent == "codex")], *SIZE)
    ) as terminal:
        terminal.wait_for(subject.ready)
        took = time.monotonic() - began
        terminal.watch(1.5)
        top = psutil.Process(terminal.pid)
        memory = 0
        for each in (top, *top.children(recursive=True)):
            with suppress(psutil.NoSuchProcess):
                memory += each.memory_full_info().pss
        return took, memory


def dialog_delays(byre: Byre, subject: Subject) -> list[float]:
    """From its options being on an attached terminal to the event that lists the request."""
    session, delays = byre.new(subject.agent, "--", *subject.args), []

    def await_request(since: int, listed: list[tuple[float, str]]) -> None:
        event = next(event for event in byre.client.events(since=since) if event.type == "request.opened")
        listed.append((time.monotonic(), event.data["id"]))

    with closing(Recorder(byre.world, [COMMAND, "attach", session], *SIZE)) as terminal:
        terminal.watch(2)
        for number in range(ROUNDS):
            listed: list[tuple[float, str]] = []
            waiter = threading.Thread(target=await_request, args=(byre.call("daemon.status")["last_event"], listed))
            waiter.start()
            turn = byre.client.send(session, f"go @@run:rm -f none-{number}; touch made", wait=False)
            terminal.wait_for(subject.approve)
            drawn = time.monotonic()
            terminal.wait(partial(bool, listed), "request")
            delays.append(listed[0][0] - drawn)
            terminal.watch(0.5)
            byre.client.approve(listed[0][1])
            terminal.wait(lambda: byre.client.wait_turn(turn.id, timeout=0).outcome, "end of the turn")  # noqa: B023
    return delays


def main() -> None:
    for subject in SUBJECTS:
        if not subject.version and subject.agent in (sys.argv[1:] or ADAPTERS):
            with World() as world, Byre(world) as byre:
                world.add(subject.agent)
                line = f"{subject.agent:9} {launch_cost(world, subject)}"
                if subject.approve:
                    delays = dialog_delays(byre, subject)
                    line += (
                        f"; dialog to inbox {statistics.median(delays) * 1000:.0f} ms, at most {max(delays) * 1000:.0f}"
                    )
                print(line, flush=True)


if __name__ == "__main__":
    main()
