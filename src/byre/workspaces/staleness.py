"""Notices, without running git, that a list is about to show something that a person has made untrue.

That is a check's result after an edit by hand, and unmerged work after a merge by hand.
"""

import os
import time
from contextlib import suppress

from byre.core.registry import Registry
from byre.git.repository import HEADS
from byre.model.workspace import CheckRecord, WorkspaceRecord, Worktree
from byre.system.repository import top_of

_SLOW_LOOK = 0.02  # A look that takes longer than this is not repeated...
_BACKOFF = 20  # ...until this many times its duration has passed.
_CLOCK_LAG = 0.02  # Files are stamped by a clock that moves in steps.


class Staleness:
    def __init__(self, registry: Registry) -> None:
        self._registry = registry
        self._references: dict[str, list[float]] = {}
        self._not_before: dict[str, float] = {}

    def candidates(self) -> list[WorkspaceRecord]:
        shown = (s for s in self._registry if s.shown.is_listed and (s.shown.check or s.shown.unmerged))
        return list({session.workspace.id: session.workspace for session in shown if session.workspace}.values())

    def find(self, records: list[WorkspaceRecord]) -> list[WorkspaceRecord]:
        """Those that need a scan. This blocks."""
        return [record for record in records if self._has_moved(record) | self._was_edited(record)]

    def _has_moved(self, record: WorkspaceRecord) -> bool:
        before, now = self._references.get(record.id), _reference_times(record.worktree) if record.worktree else []
        self._references[record.id] = now
        return record.has_unmerged_work and before != now

    def _was_edited(self, record: WorkspaceRecord) -> bool:
        began, check = time.monotonic(), record.check
        if not (check and check.content and record.is_listed) or began < self._not_before.get(record.id, 0):
            return False
        found = _has_newer(top_of(record.path) or record.path, check)
        if (took := time.monotonic() - began) > _SLOW_LOOK:
            self._not_before[record.id] = began + took * _BACKOFF
        return found


def _reference_times(tree: Worktree) -> list[float]:
    times = []
    for name in (tree.base, HEADS + tree.branch, "packed-refs", "reftable"):
        with suppress(OSError):
            times.append(os.stat(f"{tree.repository}/{name}").st_ctime)
    return times


def _has_newer(top: str, check: CheckRecord) -> bool:
    skipped = {f"{top}/{path.rstrip('/')}" for path in (".git", *check.ignored)}
    since, folders = check.verified_at - _CLOCK_LAG, [top]
    try:
        for folder in folders:
            entries = [entry for entry in os.scandir(folder) if entry.path not in skipped]
            if any(entry.stat(follow_symlinks=False).st_ctime >= since for entry in entries):
                return True
            folders += [entry.path for entry in entries if entry.is_dir(follow_symlinks=False)]
        return os.stat(top).st_ctime >= since
    except OSError:
        return True
