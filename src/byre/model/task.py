"""A task, as it is shown and as it is stored, and the rule for its state."""

from collections.abc import Sequence
from typing import Literal

from msgspec import Struct

from byre.model.records import Boundary, LaunchSpec
from byre.model.workspace import Changes

TaskState = Literal["queued", "running", "blocked", "ready", "failed", "merged", "cancelled"]
CheckResult = Literal["passed", "failed"]

UNFINISHED = ("queued", "running", "blocked")
MOST_FIXES = 3  # How often a failed check goes back to the agent.
_PRECEDENCE: tuple[TaskState, ...] = ("merged", "running", "blocked", "queued", "ready", "failed", "cancelled")


class Attempt(Struct, frozen=True, kw_only=True):
    session: str | None  # None until it has started.
    agent: str
    state: TaskState
    check: CheckResult | None  # None if there is no check, it has not run, or the files have changed since.
    reason: str = ""
    changes: Changes | None = None
    seconds: float = 0.0  # Of work, up to its last change of state.
    cost_usd: float | None = None
    reply: str = ""  # The start of its last.


class Task(Struct, frozen=True, kw_only=True):
    id: str
    name: str
    state: TaskState
    reason: str
    title: str  # The start of its prompt.
    attempts: tuple[Attempt, ...]  # One for each agent, the best first.
    cwd: str
    created: float
    since: float
    after: str | None = None  # The name of the task from whose result it starts.
    at: float | None = None  # It starts no sooner. For a schedule, its next time.
    every: str | None = None  # It is a schedule, and adds a task each time.
    parent: str | None = None  # The session that added it.
    host: str | None = None


class TaskDetails(Task, frozen=True, kw_only=True):
    prompt: str
    check: str | None  # Its own command, in place of the repository's.
    base: str
    sandbox: bool
    timeout: float
    max_cost: float | None
    notes: tuple[str, ...] = ()


class AttemptRecord(Struct, omit_defaults=True, eq=False):
    spec: LaunchSpec  # Its agent, its arguments and what is stored of its environment.
    key: str  # With this its session is made only once.
    state: TaskState = "queued"
    reason: str = ""
    name: str = ""  # Of its session.
    session: str | None = None
    # What it does next: send `message`, wait for a turn that a person gives it, or run the check.
    step: Literal["send", "follow", "check"] = "send"
    message: str | None = None  # None: the task's prompt.
    sent: int = 0  # The number of that message, with which it is sent only once.
    fixes: int = 0
    crashes: int = 0
    seconds: float = 0.0
    allowed_from: float = 0.0  # The seconds that do not count towards its limit.
    running_since: float | None = None  # In steady time.
    check: CheckResult | None = None
    changes: Changes | None = None
    cost_usd: float | None = None
    reply: str = ""
    moved_to: str | None = None  # The agent that its session has now, if that is another.

    @property
    def agent(self) -> str:
        return self.moved_to or self.spec.agent


class TaskRecord(Struct, omit_defaults=True, eq=False, kw_only=True):
    id: str
    name: str
    prompt: str
    cwd: str
    root: str  # The checkout whose commands it runs.
    base: str  # A reference in full, or a commit.
    attempts: list[AttemptRecord]
    created: float
    since: float
    sandbox: bool
    timeout: float
    max_cost: float | None = None
    check: str | None = None
    key: str | None = None
    after: str | None = None  # An id.
    at: float | None = None
    every: str | None = None
    zone: str | None = None  # The time zone of its schedule.
    last: str | None = None  # The task that its schedule added last.
    parent: str | None = None
    within: Boundary | None = None  # The sandbox that added it.
    picked: str | None = None  # The session. The other attempts are to be discarded.
    told: bool = False  # A notice has counted its result.

    @property
    def state(self) -> TaskState:
        return min((attempt.state for attempt in self.attempts), key=_PRECEDENCE.index)


def ranked(attempts: Sequence[AttemptRecord]) -> list[AttemptRecord]:
    """Those that have passed come first, and among them the smaller change. One that changed nothing comes after."""

    def rank(attempt: AttemptRecord) -> tuple[int, ...]:
        changes = attempt.changes if attempt.state == "ready" else None
        size = changes.added + changes.removed + changes.files if changes else 0
        return attempt.state != "merged", attempt.state != "ready", not size, size

    return sorted(attempts, key=rank)
