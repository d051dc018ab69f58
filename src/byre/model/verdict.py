"""Decides from the evidence and the time what a run is doing, and why.

The sources, best first: a headless agent's protocol; the status that it reports to its terminal, unless a hook or its
transcript has closed the turn since; its own files; its screen; a command that a shell runs; the rhythm of its output.
"""

from collections.abc import Iterator
from typing import Literal

from msgspec import Struct, structs

from byre.model.evidence import Evidence
from byre.model.reports import StatusReport
from byre.model.rhythm import SETTLED, SHORTEST_WORK
from byre.model.words import Activity, Block

Source = Literal["protocol", "turn", "report", "file", "screen", "command", "rhythm"]

_REPORT_LAG = 1.0  # How long a report may trail the end of its turn before it is overruled.
_LONGEST_START = 30.0  # After this, an agent whose screen was never recognised is judged by rhythm.
_COVERED = "a menu or panel is open in its terminal"  # Nobody is being asked, but it takes no message.
_BLOCKS: dict[Block, str] = {
    "permission": "asks for approval",
    "question": "asks a question",
    "auth": "needs a log-in",
    "dialog": "shows a dialog",
}


class Verdict(Struct, frozen=True):
    activity: Activity
    source: Source
    reason: str = ""
    block: Block | None = None
    sure: bool = True  # False for a screen that no rule knows: never safe to type into or to put to sleep.
    settled: bool = True  # False while the end of work is too recent to announce.
    due: float | None = None  # When the verdict may change without new evidence.


def judge(evidence: Evidence, now: float) -> Verdict:
    return next(opinions(evidence, now))


def opinions(evidence: Evidence, now: float) -> Iterator[Verdict]:
    """The verdict of each source that has evidence, best first."""
    if status := evidence.protocol:
        yield _verdict(status.activity, "protocol", status.reason, status.block)
        return
    seen = evidence.sighting
    if seen and seen.block == "auth":  # An agent tells nothing of this dialog in any other way.
        yield _verdict(seen.activity, "screen", seen.reason, seen.block)
        seen = None
    for verdict in _by_reports(evidence, now):
        is_covered = verdict.activity == "idle" and seen and seen.activity == "blocked"
        yield structs.replace(verdict, reason=_COVERED) if is_covered else verdict
    if status := evidence.status:
        yield _verdict(status.activity, "file", status.reason, status.block)
    if seen:
        yield _verdict(seen.activity, "screen", seen.reason, seen.block)
    by_rhythm = _by_rhythm(evidence, now)
    if evidence.command:
        if now >= (lasted := evidence.command_at + SHORTEST_WORK):
            yield Verdict("working", "command", evidence.command)
        else:
            by_rhythm = structs.replace(by_rhythm, due=min(lasted, by_rhythm.due or lasted))
    yield by_rhythm


def background(evidence: Evidence) -> tuple[str, ...]:
    """The background work that the agent reports."""
    children = [report for key, report in evidence.reports.items() if key and report.state == "working"]
    return evidence.tasks or tuple(child.title or child.message or child.id for child in children)


def _verdict(activity: Activity, source: Source, reason: str, block: Block | None) -> Verdict:
    if activity != "blocked":
        return Verdict(activity, source, reason)
    return Verdict(activity, source, reason or _BLOCKS[block or "dialog"], block or "dialog")


def _by_reports(evidence: Evidence, now: float) -> Iterator[Verdict]:
    root, ending = evidence.reports.get(""), evidence.ending
    blocked: list[StatusReport] = [r for _, r in sorted(evidence.reports.items()) if r.state == "blocked"]
    if blocked:
        yield _verdict("blocked", "report", blocked[0].message or blocked[0].title, blocked[0].kind)
    elif root is None:
        return
    elif root.state == "error":
        yield Verdict("error", "report", root.message or (ending and ending.error) or "the turn failed")
    elif root.state != "working":
        yield Verdict("idle", "report")
    else:
        overruled_at = evidence.turn_at + (0 if background(evidence) else _REPORT_LAG)
        if ending and now >= overruled_at:
            yield Verdict("error", "turn", ending.error) if ending.outcome == "failed" else Verdict("idle", "turn")
        yield Verdict("working", "report", root.message, due=overruled_at if ending else None)


def _by_rhythm(evidence: Evidence, now: float) -> Verdict:
    rhythm, sure = evidence.rhythm, not evidence.has_rules
    reason = "" if sure or evidence.sighting else "its screen is not recognised"
    if not evidence.ready and not sure and now < rhythm.started + _LONGEST_START:
        return Verdict("starting", "rhythm", due=rhythm.started + _LONGEST_START)
    if rhythm.is_working(now):
        return Verdict("working", "rhythm", reason, sure=sure, due=rhythm.quiet_from)
    if not evidence.ready and not evidence.typed_at and now < rhythm.quiet_from:
        return Verdict("starting", "rhythm", due=rhythm.quiet_from)
    if now < rhythm.last_output + SETTLED:
        return Verdict("idle", "rhythm", reason, sure=sure, settled=False, due=rhythm.last_output + SETTLED)
    return Verdict("idle", "rhythm", reason, sure=sure)
