"""All tasks: finding them, storing them and announcing their changes."""

from collections.abc import Iterator

from byre.core.events import Events
from byre.core.signals import Signal, Signals
from byre.model.errors import ByreError, no_such
from byre.model.names import abbreviates, clean_name, one_line
from byre.model.task import UNFINISHED, Attempt, AttemptRecord, Task, TaskRecord, TaskState, ranked
from byre.store.journal import Journal
from byre.system.clock import Clock

_MOST_OVER = 1000  # Merged and cancelled tasks that are kept.
_LISTED_FOR = 86400.0


class TaskChanged(Signal, frozen=True):
    """Its state."""


class Board:
    def __init__(self, journal: Journal, events: Events, signals: Signals, clock: Clock) -> None:
        self._journal = journal
        self._events = events
        self._signals = signals
        self.clock = clock
        self._records: dict[str, TaskRecord] = journal.load("tasks", TaskRecord)
        self.shown = {task.id: self._describe(task) for task in self}
        self._by_session = {each.session: (task, each) for task in self for each in task.attempts}

    def __iter__(self) -> Iterator[TaskRecord]:
        return iter(list(self._records.values()))

    def get(self, task: str | None) -> TaskRecord | None:
        return self._records.get(task or "")

    def attempt_of(self, session: str) -> tuple[TaskRecord, AttemptRecord] | None:
        found = self._by_session.get(session)
        return found if found and found[1] in found[0].attempts and self.get(found[0].id) else None

    def find(self, reference: str) -> TaskRecord:
        """Of several with one name, the newest."""
        name = clean_name(reference)
        found = [task for task in self if task.name == name][-1:]
        found = found or [task for task in self if abbreviates(reference, task.id)]
        if len(found) > 1:
            raise ByreError("conflict", f"{reference!r} could mean {len(found)} tasks; give more of the id")
        if not found:
            raise no_such("task", reference, "task ls")
        return found[0]

    def names_in_use(self) -> set[str]:
        return {task.name for task in self if self.shown[task.id].state not in ("merged", "cancelled")}

    def set_state(self, task: TaskRecord, attempt: AttemptRecord, state: TaskState, reason: str = "") -> None:
        if (state, reason := one_line(reason, 500)) != (attempt.state, attempt.reason):
            now = self.clock.now()
            attempt.seconds, attempt.running_since = self.seconds_of(attempt), now if state == "running" else None
            attempt.state, attempt.reason = state, reason
            self.save(task, durable=state not in UNFINISHED)

    def seconds_of(self, attempt: AttemptRecord) -> float:
        return attempt.seconds + (0 if attempt.running_since is None else self.clock.now() - attempt.running_since)

    def save(self, task: TaskRecord, *, durable: bool = False) -> None:
        before = self.shown.get(task.id)
        if before and before.state != task.state:
            task.since, task.told = self.clock.wall(), False
        self._records[task.id] = task
        self._by_session |= {each.session: (task, each) for each in task.attempts}
        self._journal.put("tasks", task.id, task, durable=durable)
        shown = self.shown[task.id] = self._describe(task)
        if shown != before:
            self._events.emit("task.changed" if before else "task.created", None, shown)
            self._signals.emit(TaskChanged())
        if before and before.state != shown.state and shown.state in ("merged", "cancelled"):
            self._trim()

    def _trim(self) -> None:
        needed = {task.after for task in self if task.state not in ("merged", "cancelled")}
        over = [task for task in self if task.state in ("merged", "cancelled") and task.id not in needed]
        for task in sorted(over, key=lambda task: task.since)[:-_MOST_OVER]:
            del self._records[task.id]
            for attempt in task.attempts:
                self._by_session.pop(attempt.session, None)
            self._journal.delete("tasks", task.id)
            self._events.emit("task.removed", None, self.shown.pop(task.id))

    def _describe(self, task: TaskRecord) -> Task:
        attempts, state, earlier = ranked(task.attempts), task.state, self.get(task.after)
        return Task(
            id=task.id,
            name=task.name,
            state=state,
            reason=next(attempt.reason for attempt in attempts if attempt.state == state),
            title=one_line(task.prompt[:500], 100),
            attempts=tuple(map(_describe_attempt, attempts)),
            cwd=task.cwd,
            created=task.created,
            since=task.since,
            after=earlier.name if earlier else None,
            at=task.at,
            every=task.every,
            parent=task.parent,
        )


def listed(tasks: list[Task], even_old: bool, now: float) -> list[Task]:
    return [t for t in tasks if even_old or t.state not in ("merged", "cancelled") or now - t.since < _LISTED_FOR]


def _describe_attempt(attempt: AttemptRecord) -> Attempt:
    return Attempt(
        session=attempt.session,
        agent=attempt.agent,
        state=attempt.state,
        check=attempt.check,
        reason=attempt.reason,
        changes=attempt.changes,
        seconds=round(attempt.seconds, 1),
        cost_usd=attempt.cost_usd,
        reply=attempt.reply,
    )
