"""`byre claude` until its prompt, beside plain `claude`: `python bench/start.py`."""

import statistics
import time
from contextlib import closing

from echo import report
from recordings.recorder import Recorder
from recordings.subjects import SUBJECTS

from rig.byre import COMMAND, Byre
from rig.world import World

PAIRS = 9
(CLAUDE,) = (subject for subject in SUBJECTS if subject.agent == "claude" and not subject.version)


def until_prompt(world: World, *command: str) -> float:
    time.sleep(1)  # For the last one to have gone.
    began = time.perf_counter()
    with closing(Recorder(world, list(command), 100, 36)) as terminal:
        terminal.wait_for(CLAUDE.ready)
        took = time.perf_counter() - began
        terminal.watch(0.5)
    return took * 1e3


def main() -> None:
    with World() as world, Byre(world) as byre:
        for has_daemon, target in ((True, "≤ 1.15"), (False, "≤ 1.5")):
            pairs = []
            for _ in range(PAIRS + 1):  # The first fills the caches.
                byre.run("close", "--all")
                plain = until_prompt(world, str(world.bin / "claude"))
                byre.run("daemon", "start" if has_daemon else "stop")
                pairs.append((until_prompt(world, COMMAND, "claude"), plain))
            ours, theirs = map(statistics.median, zip(*pairs[1:], strict=True))
            report(f"byre claude, with {'the' if has_daemon else 'no'} daemon", ours, theirs, "ms", "claude", target)


if __name__ == "__main__":
    main()
