"""Turns, with the real agents on the scripted model: `python bench/turns.py [chaos] [overhead] [memory] [last]`."""

import json
import os
import random
import statistics
import subprocess
import sys
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psutil
from echo import report

from byre.agents.adapter import Launch
from byre.agents.builtin import ADAPTERS
from byre.model.facts import Ready, TurnEnded
from rig.byre import Byre
from rig.checkout import FIRST, Checkout
from rig.world import World

AGENTS = ("claude", "codex", "pi")
CALLERS, TURNS = 4, 200


def chaos(byre: Byre) -> None:
    """In each mode, 200 turns from several callers at once over the three agents, while the daemon is killed."""
    for mode in ([], ["--headless"]):
        sessions = [byre.new(agent, *mode) for agent in AGENTS]
        byre.world.model.requests.clear()
        finished, dice = threading.Event(), random.Random(1)

        def kill_now_and_then(finished: threading.Event = finished, dice: random.Random = dice) -> int:
            kills = 0
            while not finished.wait(dice.uniform(0.2, 4)):
                kills += byre.daemon_pid() is not None
                byre.kill_daemon()
            return kills

        def ask(number: int, sessions: list[str] = sessions) -> bool:
            turn = byre.client.send(sessions[number % len(sessions)], f"turn @@say:reply-{number}.", timeout=300)
            return (turn.outcome, turn.reply) == ("done", f"reply-{number}.")

        with ThreadPoolExecutor(1) as killer, ThreadPoolExecutor(CALLERS * len(AGENTS)) as callers:
            kills = killer.submit(kill_now_and_then)
            try:
                right = sum(callers.map(ask, range(TURNS)))
            finally:
                finished.set()
        asked = Counter(r.prompt.partition("@@say:")[2].partition(".")[0] for r in byre.world.model.requests if r.tools)
        doubled = sum(count > 1 for count in asked.values())
        print(
            f"{'headless' if mode else 'terminal'}: {right} of {TURNS} callers got their own reply; the model saw "
            f"{len(asked)} messages, {doubled} of them twice; the daemon was killed {kills.result()} times",
            flush=True,
        )
        byre.run("close", *sessions)


class Direct:
    """The agent on plain pipes, with nothing in between but the translation of its protocol."""

    def __init__(self, agent: str, world: World) -> None:
        launch = Launch(
            "headless", [str(world.bin / agent)], [], world.project, world.env, world.home / "tmp", ["true"]
        )
        command = ADAPTERS[agent].command_for(launch)
        self._protocol = command.protocol
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
        self.process = subprocess.Popen(command.argv, env=world.env | command.env, cwd=world.project, **pipes)
        self._drive(self._protocol.open(), Ready)

    def ask(self, text: str) -> None:
        self._drive(self._protocol.prompt(text), TurnEnded)

    def _drive(self, step: object, until: type) -> None:
        while True:
            for message in step.send:
                self.process.stdin.write(json.dumps(message).encode() + b"\n")
                self.process.stdin.flush()
            if any(isinstance(fact, until) for fact in step.facts):
                return
            step = self._protocol.receive(json.loads(self.process.stdout.readline()))


def timed(work: object, *args: object) -> float:
    began = time.perf_counter()
    work(*args)
    return (time.perf_counter() - began) * 1e3


def overhead(byre: Byre) -> None:
    """The model answers at once, which is the worst case. In a checkout, a turn also waits for two checkpoints."""
    client, project = byre.client, Checkout(byre.world.project, byre.env).commit(FIRST)
    print(f"one disk sync takes {statistics.median(sync_time(byre) for _ in range(50)):.1f} ms")
    for place, target in (("in a checkout", "none"), ("outside git", "≤ 5 ms more, beside the sync")):
        for agent in AGENTS:
            session, direct, pairs = byre.new(agent, "--headless"), Direct(agent, byre.world), []
            for _ in range(60):
                time.sleep(0.1)  # Agents tidy up after a turn, and so does byre.
                ours = timed(client.send, session, "go @@say:ok")
                time.sleep(0.1)
                pairs.append((ours, timed(direct.ask, "go @@say:ok")))
            ours, theirs = (statistics.median(side) for side in zip(*pairs, strict=True))
            report(f"{agent}, {place}: {ours - theirs:.1f} ms more", ours, theirs, "ms", "direct", target)
            direct.process.terminate()
            direct.process.wait()
            byre.run("close", session)
        project("rm -rf .git")


def sync_time(byre: Byre) -> float:
    with open(byre.world.home / "synced", "ab", buffering=0) as file:
        file.write(bytes(4096))
        return timed(os.fdatasync, file.fileno())


def memory(byre: Byre) -> None:
    """Pi starts anew every 100 turns, since each turn sends the model all the earlier ones."""
    client, session = byre.client, None
    for number in range(10_001):
        if number % 100 == 0:
            session = byre.new("pi", "--headless") if session is None else _anew(byre, session)
            byre.world.model.requests.clear()
        assert client.send(session, f"go @@say:{number}").reply == str(number)
        if number in (1000, 2500, 5000, 10_000):
            held = psutil.Process(byre.daemon_pid()).memory_full_info().uss / 1e6
            print(f"after {number:6} turns the daemon holds {held:.1f} MB", flush=True)


def _anew(byre: Byre, session: str) -> str:
    byre.client.close(session)
    return byre.client.new("pi", headless=True, cwd=byre.world.project).id


def last(byre: Byre) -> None:
    for agent in AGENTS:
        session = byre.new(agent, "--headless")
        for text in ("go @@size:100000", "go @@say:the last reply"):
            byre.ask(session, text)
        byre.run("close", session)
        small = statistics.median(timed(byre.client.last_reply, session) for _ in range(50))
        path = Path(
            byre.show(session)["transcript"]
            or ADAPTERS[agent].transcript(ADAPTERS[agent].store(byre.env), byre.show(session)["conversation"])
        )
        content = path.read_bytes()
        path.write_bytes(content * (200_000_000 // len(content) + 1))
        assert byre.client.last_reply(session) == "the last reply"
        report(
            f"{agent}: last reply of 200 MB",
            statistics.median(timed(byre.client.last_reply, session) for _ in range(50)),
            small,
            "ms",
            "small",
            "≤ 2",
        )


def main() -> None:
    for part in (chaos, overhead, memory, last):
        if part.__name__ in sys.argv or len(sys.argv) == 1:
            with World() as world, Byre(world) as byre:
                part(byre)


if __name__ == "__main__":
    main()
