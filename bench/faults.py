"""The fault trial: `python bench/faults.py [--kills N | --tasks N]`. docs/faults.md says what it does and checks."""

import argparse
import math
import signal
import sys
import time
from collections import Counter
from pathlib import Path

sys.path.append(str(Path(__file__).parent.parent / "tests"))

from rig.trial import course, tasks


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--kills", type=int, default=1000, help="of the daemon, at least")
    parser.add_argument("--minutes", type=float, default=math.inf, help="cause no more faults after so many")
    parser.add_argument("--no-mount", action="store_true", help="limit the size of files in place of filling a tmpfs")
    parser.add_argument("--tasks", type=int, metavar="N", help="run the trial of the task queue instead")
    options, began = parser.parse_args(), time.monotonic()
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # So that it leaves no process behind.
    counts, violations = tasks.run(options.seed, options.tasks) if options.tasks else run_course(options, began)
    for what, count in sorted(counts.items()):
        print(f"{count:8} {what}")
    print(f"{len(violations):8} violations in {time.monotonic() - began:.0f} s")
    return 1 if violations else 0


def run_course(options: argparse.Namespace, began: float) -> tuple[Counter[str], list[str]]:
    own_disk = not options.no_mount and course.enter_private_mounts()
    print(
        f"seed {options.seed}; the full disk is a {'tmpfs' if own_disk else 'limit on the size of files'}", flush=True
    )
    ledger = course.run(options.seed, options.kills, began + options.minutes * 60, own_disk=own_disk)
    return ledger.counts, ledger.violations


if __name__ == "__main__":
    sys.exit(main())
