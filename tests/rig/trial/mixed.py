"""The fault trial's third part: turns, undo, sandboxes, tasks and moves together, while both daemons are killed."""

import random
import threading
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from byre.model.errors import ByreError
from byre.system import processes
from rig.accounts import second_account
from rig.byre import PATIENCE, Byre, eventually
from rig.checkout import FIRST, Checkout
from rig.sshd import Machine
from rig.world import World

CAST = {"claude": ["--sandbox"], "codex": ["--sandbox"], "pi": []}
STEPS = {"turn": 8, "undo": 3, "redo": 3, "account": 2, "machine": 3, "task": 1}


@dataclass
class Expected:
    name: str
    standing: list[int] = field(default_factory=list)  # The turns whose work is in its files.
    undone: int | None = None  # What the last step took back.


class Trial:
    def __init__(self, seed: int, here: Byre, there: Byre) -> None:
        self.chance, self.counts = random.Random(seed), Counter[str]()
        self.here, self.sides = here, {"": here, "box/": there}

    def find(self, name: str) -> tuple[str, dict]:
        """Each machine is asked itself. A move that was cut off is finished or taken back within moments."""

        def alone() -> tuple[str, dict] | None:
            found = [(prefix, s) for prefix, side in self.sides.items() for s in side.call("sessions.list", all=True)]
            own = [(prefix, s) for prefix, s in found if s["name"] == name and not s["host"]]
            assert sum(bool(s["pid"]) for _, s in own) <= 1 or not all(processes.identify(s["pid"]) for _, s in own), (
                own
            )
            return own[0] if len(own) == 1 and own[0][1]["state"] == "idle" else None

        eventually(lambda: self.here.client.hosts()[0].state == "up")
        return eventually(
            alone, lambda: f"one idle {name}\n" + "\n".join(side.summary() for side in self.sides.values())
        )

    def take(self, number: int, expected: Expected) -> None:
        (step,) = self.chance.choices(list(STEPS), list(STEPS.values()))
        prefix, shown = self.find(expected.name)
        client, name, undone = self.sides[prefix].client, expected.name, expected.undone
        if step == "turn":
            turn = client.send(name, f"CODEWORD-{number}- @@run:echo {number} >> {number}.log", timeout=PATIENCE)
            assert turn.outcome == "done", turn
            expected.standing, expected.undone = [*expected.standing, number], None
        elif step == "undo" and expected.standing:
            client.undo(name, force=True)
            expected.undone = expected.standing.pop()
        elif step == "redo" and undone is not None:
            client.redo(name, force=True)
            expected.standing, expected.undone = [*expected.standing, undone], None
        elif step == "account":
            client.switch(name, agent=f"{name}-work" if shown["agent"] == name else name)
        elif step == "machine":
            try:
                self.here.client.switch(prefix + name, host="local" if prefix else "box")
            except ByreError:
                step = "machine, cut off"
        elif step == "task":
            prompt = f"CODEWORD-{number}- @@run:echo {number} >> task.log"
            self.here.client.add_task(prompt, name=f"t{number}", agents=[name], cwd=self.here.world.project)
        else:
            return
        self.counts[f"steps: {step}"] += 1
        _, shown = self.find(name)
        files = {path.name: path.read_text() for path in Path(shown["cwd"]).glob("*.log")}
        assert files == {f"{n}.log": f"{n}\n" for n in expected.standing}, (
            f"after {step}, {name} has {files}: {expected}"
        )
        assert shown["sandbox"] == bool(CAST[name]), f"after {step}: {shown}"

    def kill_until(self, finished: threading.Event, chance: random.Random) -> None:
        while not finished.wait(chance.uniform(0.5, 8)):
            with suppress(AssertionError, OSError):  # It has just gone by itself.
                (side := chance.choice(list(self.sides.values()))).kill_daemon()
                self.counts["daemon kills"] += 1
                side.run("daemon", "start", status=None)

    def judge_tasks(self) -> None:
        self.here.run("task", "wait", "--timeout", PATIENCE)
        for task in self.here.client.tasks():
            log = Path(self.here.show(task.attempts[0].session)["cwd"], "task.log").read_text()
            assert (task.state, len(task.attempts), log) == ("ready", 1, f"{task.name[1:]}\n"), task
        for side in self.sides.values():
            assert "Traceback" not in side.log(), side.log()[-5000:]


def run(seed: int, steps: int) -> tuple[Counter[str], list[str]]:
    """What happened, and the first violation."""
    with World() as world, Byre(world) as byre, Machine(world) as box:
        Checkout(world.project, world.env).commit(FIRST)
        Checkout(box.world.project, box.world.env)(f"git pull -q {world.project}")
        box.sshd.admit(world, "box")
        for side in (byre, box.byre):
            side.configure("".join(second_account(side.world, agent, f"{agent}-work") for agent in CAST))
            side.run("workspace", "add")
        with (box.world.home / ".profile").open("a") as profile:
            profile.write(f"export WORK_KEY={world.env['WORK_KEY']}\n")
        byre.client.add_host("box")
        for agent, options in CAST.items():
            byre.new(agent, "-w", "-n", agent, "--headless", *options)
        trial, finished, sessions = Trial(seed, byre, box.byre), threading.Event(), list(map(Expected, CAST))
        killer = threading.Thread(target=trial.kill_until, args=(finished, random.Random(seed)))
        killer.start()
        try:
            try:
                for number in range(steps):
                    trial.take(number, trial.chance.choice(sessions))
            finally:
                finished.set()
                killer.join()
            trial.judge_tasks()
        except (AssertionError, ByreError) as error:
            print(f"{type(error).__name__}: {error}")
            return trial.counts, [str(error)]
    return trial.counts, []
