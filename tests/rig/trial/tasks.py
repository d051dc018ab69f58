"""The fault trial's second part: a queue of tasks on the real agents, with kills throughout."""

import random
import re
import signal
import time
from collections import Counter

from byre.model.task import UNFINISHED
from byre.system import processes
from rig.byre import Byre
from rig.checkout import FIRST, Checkout
from rig.world import World

AGENTS = ("claude", "codex", "pi")
# Its output tells the scripted model how to mend the work.
CHECK = "test -e done || { echo '@''@run:touch done'; false; }"
FAULTS = {"daemon kills": 14, "agents killed": 2, "keepers killed": 2, "power cuts": 1}
_STALLED = 120.0


def run(seed: int, count: int) -> tuple[Counter[str], list[str]]:
    """What happened, and the violations."""
    chance, counts, cut_off = random.Random(seed), Counter[str](), set[str]()
    with World() as world, Byre(world) as byre:
        project = Checkout(world.project, world.env).commit(FIRST)
        for number in range(count):
            work = "true" if number % 5 == 0 else "touch done"
            byre.client.add_task(
                f"CODEWORD-{number}- @@run:echo {number} >> log; {work}",
                name=f"t{number}",
                agents=[AGENTS[number % len(AGENTS)]],
                cwd=project.path,
                check=CHECK,
                after=f"t{number - 1}" if number % 10 == 9 else None,
            )
        progress, faults = (count, time.monotonic()), []
        while left := [task for task in byre.client.tasks() if task.state in UNFINISHED]:
            progress = progress if progress[0] == len(left) else (len(left), time.monotonic())
            if time.monotonic() - progress[1] > _STALLED:
                break
            time.sleep(chance.uniform(0, 2.5))
            faults = faults or chance.sample(list(FAULTS), sum(FAULTS.values()), counts=FAULTS.values())
            fault = faults.pop()
            counts[fault] += _cause(fault, byre, chance, cut_off)
        violations = _judge(byre, project, count, cut_off)
        for violation in violations:
            print(violation)
        counts["tasks ready"] = sum(task.state == "ready" for task in byre.client.tasks())
        counts["tasks that a fault may have cut off"] = len(cut_off)
    return counts, violations


def _cause(fault: str, byre: Byre, chance: random.Random, cut_off: set[str]) -> bool:
    """Whether there was anything to kill."""
    if fault == "daemon kills":
        byre.kill_daemon()
    elif fault == "power cuts":
        byre.reboot()
        cut_off |= {session.name for session in byre.client.sessions() if session.state == "lost"}
        byre.run("restore", status=None)
    else:
        keepers = {
            found.pid: keeper.pid
            for keeper in filter(None, map(processes.identify, byre.keepers()))
            for found in processes.descendants(keeper)
        }
        if not (running := [session for session in byre.client.sessions() if session.pid in keepers]):
            return False
        session = chance.choice(running)
        cut_off.add(session.name)
        if process := processes.identify(session.pid if fault == "agents killed" else keepers[session.pid]):
            processes.send_signal(process, signal.SIGKILL)
    return True


def _judge(byre: Byre, project: Checkout, count: int, cut_off: set[str]) -> list[str]:
    tasks, sessions = byre.client.tasks(), byre.client.sessions(all=True)
    found = [f"{task.name} is {task.state}: {task.reason}" for task in tasks if task.state != "ready"]
    sizes = len(tasks), len(sessions), len(project("git worktree list").splitlines()) - 1
    if sizes != (count,) * 3:
        found.append(f"there are {sizes} tasks, sessions and worktrees")
    sent = Counter(name for request in byre.world.model.requests for name in _named(request.prompt))
    for session in sessions:
        log = project.at(session.cwd)("cat log 2>/dev/null || true").split()
        if session.name not in cut_off and (sent[session.name], log.count(session.name[1:])) != (1, 1):
            found.append(f"{session.name} was sent {sent[session.name]} times, and its log is {log}")
        if len(log) != len(set(log)) or not project.at(session.cwd)("ls done || true"):
            found.append(f"the work of {session.name} is doubled or missing: {log}")
    return found + ["daemon.log has a traceback:\n" + byre.log()[-5000:]] * ("Traceback" in byre.log())


def _named(text: str) -> set[str]:
    return {f"t{number}" for number in re.findall(r"^CODEWORD-(\d+)- ", text, re.MULTILINE)}
