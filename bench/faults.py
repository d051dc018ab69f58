"""The fault trial: `python bench/faults.py [--kills N | --tasks N | --work N]`. docs/testing.md describes it."""

import argparse
import math
import signal
import sys
import time
from collections import Counter
from pathlib import Path

sys.path.append(str(Path(__file__).parent.parent / "tests"))

from rig.trial import course, mixed, tasks


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--kills", type=int, default=1000, help="of the daemon, at least")
    parser.add_argument("--minutes", type=float, default=math.inf, help="cause no more faults after so many")
    parser.add_argument("--no-mount", action="store_true", help="limit the size of files in place of filling a tmpfs")
    parser.add_argument("--tasks", type=int, metavar="N", help="run the trial of the task queue instead")
    parser.add_argument("--work", type=int, metavar="N", help="run so many turns, undos, tasks and moves instead")
    options, began = parser.parse_args(), time.monotonic()
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # So that it leaves no process behind.
    if options.tasks or options.work:
        counts, violations = (tasks if options.tasks else mixed).run(options.seed, options.tasks or options.work)
    else:
        counts, violations = run_course(options, began)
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
