"""Remakes the recordings from the real programs, or shows what the rules make of them."""

import argparse
import sys
from fnmatch import fnmatch
from pathlib import Path

from byre.agents.screen import load_rules
from recordings import cast
from recordings.scenes import ROWS, perform, scenes_for, store
from recordings.subjects import SUBJECTS


def record(pattern: str) -> int:
    failures = 0
    for subject in SUBJECTS:
        if not subject.version and fnmatch(f"{subject.name}-store", pattern):
            perform(subject, store, 100)
        for cols in subject.widths:
            for title, scene in scenes_for(subject, cols).items():
                name = f"{subject.name}-{cols}-{title}"
                if not fnmatch(name, pattern):
                    continue
                try:
                    cast.write(cast.FOLDER / f"{name}.cast.gz", cols, ROWS, perform(subject, scene, cols))
                    print(name, flush=True)
                except (TimeoutError, EOFError) as error:
                    print(f"{name}: {error}", file=sys.stderr)
                    failures += 1
    return min(failures, 1)


def show(path: Path) -> None:
    rules = load_rules(cast.agent_of(path), None, cast.FOLDER)
    for event, view in cast.replay(path):
        if event.kind == "m":
            print(f"=== {path.name} at {event.time} s: {event.data}")
            print(f"=== {rules and rules.judge(view)}, draft {rules and rules.draft(view)!r}")
            print("\n".join(view.lines).rstrip())


def main() -> int:
    parser = argparse.ArgumentParser(prog="scripts/record", description=__doc__)
    parser.add_argument("pattern", nargs="?", default="*", help="which recordings, such as 'codex-*-44-*'")
    parser.add_argument("--show", action="store_true", help="print each marked screen with its truth and its verdict")
    options = parser.parse_args()
    if not options.show:
        return record(options.pattern)
    for path in cast.recordings():
        if fnmatch(path.name.removesuffix(".cast.gz"), options.pattern):
            show(path)
    return 0


sys.exit(main())
