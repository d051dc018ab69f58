"""The task queue, beside the same work done directly: `python bench/tasks.py`."""

import statistics
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from echo import report

from rig.byre import COMMAND, Byre
from rig.checkout import FIRST, Checkout
from rig.world import World

TASKS, WIDTH, QUEUED, IDLE = 30, 3, 1000, 20.0
SETUP, CHECK, PROMPT = "echo ready > set-up", "test -e done", "go @@run:sleep {}; touch done"
DIRECT = {
    "claude": ["claude", "--allowedTools", "Bash", "-p"],
    "codex": ["codex", "exec", "--dangerously-bypass-approvals-and-sandbox"],
    "pi": ["pi", "-p"],
}
AGENTS = [list(DIRECT)[number % len(DIRECT)] for number in range(TASKS)]


def directly(seconds: int) -> float:
    with World() as world:
        project = Checkout(world.project, world.env).commit(FIRST)

        def one(number: int) -> None:
            project(f"git worktree add -q -b t{number} ../t{number}")
            (work := project.at(world.home / f"t{number}"))(SETUP)
            options = {"stdin": subprocess.DEVNULL, "capture_output": True, "check": True}
            subprocess.run([*DIRECT[AGENTS[number]], PROMPT.format(seconds)], cwd=work.path, env=world.env, **options)
            work(CHECK)

        began = time.perf_counter()
        with ThreadPoolExecutor(WIDTH) as pool:
            list(pool.map(one, range(TASKS)))
        return time.perf_counter() - began


def queued(seconds: int, sandbox: bool) -> float:
    with World() as world, Byre(world) as byre:
        Checkout(world.project, world.env).commit(FIRST)
        byre.configure(f'[repositories."{world.project}"]\nsetup = "{SETUP}"\ncheck = "{CHECK}"')
        byre.client.tasks()
        began = time.perf_counter()
        for agent in AGENTS:
            args = {} if sandbox else {"claude": DIRECT["claude"][1:3], "codex": DIRECT["codex"][2:3]}
            byre.client.add_task(PROMPT.format(seconds), agents=[agent], args=args, cwd=world.project, sandbox=sandbox)
        assert [task.state for task in byre.client.wait_tasks(timeout=600)] == ["ready"] * TASKS
        return time.perf_counter() - began


def processor_seconds(pid: int) -> float:
    return sum(int(path.read_text().split()[0]) for path in Path(f"/proc/{pid}/task").glob("*/schedstat")) / 1e9


def long_queue() -> None:
    def timed(*command: str) -> float:
        began = time.perf_counter()
        subprocess.run(command, env=world.env, stdout=subprocess.DEVNULL, check=True)
        return (time.perf_counter() - began) * 1000

    with World() as world, Byre(world) as byre:
        Checkout(world.project, world.env).commit(FIRST)
        items = "".join(f"- mend part {number} of the cart\n" for number in range(QUEUED))
        byre.run("task", "add", "--from", "-", "--agent", "pi", "--at", "in 5h", input=items)
        for form in ([], ["--json"]):
            pairs = [(timed(COMMAND, "task", "ls", *form), timed(sys.executable, "-c", "pass")) for _ in range(30)]
            ours, theirs = map(statistics.median, zip(*pairs, strict=True))
            report(" ".join(["task ls", *form]), ours, theirs, "ms", "python -c pass", "≤ 3")
        before = processor_seconds(daemon := byre.daemon_pid())
        time.sleep(IDLE)
        print(f"the daemon, with {QUEUED} queued: {(processor_seconds(daemon) - before) / IDLE:.2%} of a core")


def main() -> None:
    long_queue()
    for seconds in (0, 10):
        direct = directly(seconds)
        for sandbox in (False, True):
            what = f"{TASKS} tasks of {seconds} s, {'in sandboxes' if sandbox else 'with no sandbox'}"
            report(what, queued(seconds, sandbox), direct, "s", "directly", "≤ 1.1")


if __name__ == "__main__":
    main()
