"""Decides which attempts run, holds each to its limits, and says when the queue has drained."""

import asyncio
import logging
from collections import Counter
from contextlib import suppress
from datetime import datetime

from msgspec import Struct

from byre.agents.configuration import Configuration
from byre.api.origin import Origin
from byre.core.events import Events
from byre.core.registry import Registry
from byre.core.session import Changed, Removed, Session
from byre.core.signals import Signal, Signals
from byre.git.branch_names import numbered
from byre.lifecycle.sleep import Sleep
from byre.model.errors import ByreError
from byre.model.notice import Notice
from byre.model.task import MOST_FIXES, UNFINISHED, AttemptRecord, TaskRecord, TaskState
from byre.store.journal import Journal
from byre.system.tasks import Alarm, TaskGroup
from byre.tasks.adding import copy_of
from byre.tasks.attempts import Attempts, Limited
from byre.tasks.board import Board, TaskChanged
from byre.tasks.environments import Environments

log = logging.getLogger(__name__)

_LOOK_AGAIN = 1.0
_LONGEST_PAUSE = 60.0  # A suspend stops the loop's timers, and these times are the wall's.


class Scheduler(Struct):
    board: Board
    registry: Registry
    journal: Journal
    events: Events
    signals: Signals
    configuration: Configuration
    environments: Environments
    attempts: Attempts
    sleep: Sleep
    tasks: TaskGroup
    _working: dict[AttemptRecord, asyncio.Task[None]] = {}
    _lacking: set[AttemptRecord] = set()  # They wait for an environment.
    _alarm: Alarm | None = None
    _places: int = 0  # `max_tasks`, as it was last obeyed.
    is_drained: bool = False

    def start(self) -> None:
        self._alarm = Alarm(self.tasks, self._schedule)
        for task in self.board:
            for attempt in task.attempts:
                session = self.registry.get(attempt.session or "")
                if not (session and session.is_running):  # The time since it stopped was no work.
                    attempt.running_since = self.board.clock.now() if attempt.state == "running" else None
                if attempt.state in ("running", "blocked"):
                    self._begin(task, attempt)
                elif attempt.state == "cancelled" and session and session.is_running and not session.record.run.again:
                    self.tasks.spawn(self.attempts.results.close([attempt], None, discard=bool(task.picked)))
        self.signals.on(TaskChanged, lambda _: self.schedule_soon())
        self.schedule_soon()

    def schedule_soon(self) -> None:
        self.is_drained = False
        self._schedule_within(0)

    def _schedule_within(self, delay: float) -> None:
        if self._alarm:
            self._alarm.within(delay)

    def obey_settings(self) -> None:
        if self.configuration.settings.max_tasks != self._places:
            self.schedule_soon()

    def offer(self, env: dict[str, str]) -> None:
        self.environments.offer(env)
        if self._lacking:
            self._lacking.clear()
            self.schedule_soon()

    @property
    def room(self) -> int:
        waiting = sum(
            each.state in ("queued", "running") for task in self.board if not task.every for each in task.attempts
        )
        return self.configuration.settings.max_tasks - waiting

    # Which run.

    def _schedule(self) -> None:
        self.configuration.refresh()
        now = self.board.clock.wall()
        self._places = self.configuration.settings.max_tasks
        free = self._places - sum(map(self._has_place, self._working))
        is_drained = free == self._places
        queued = [task for task in self.board if self.board.shown[task.id].state in UNFINISHED]
        for task in sorted(queued, key=lambda task: not any(each.session for each in task.attempts)):
            if task.every:
                self._repeat(task, now)
            for attempt in (each for each in task.attempts if each.state == "queued" and each not in self._lacking):
                why, comes_by_itself = self._why_wait(task, attempt, now)
                is_drained &= not comes_by_itself
                if why or free <= 0 or attempt in self._working:
                    self.board.set_state(task, attempt, "queued", why)
                else:
                    free -= 1
                    self._begin(task, attempt)
        resets = map(
            self.attempts.limits.accounts.held_until, {each.agent for task in queued for each in task.attempts}
        )
        times = [at for at in (*resets, *(task.at for task in queued)) if at and at > now]
        if times or (free <= 0 and not is_drained):  # The limit in config.toml may be raised.
            self._schedule_within(min([_LONGEST_PAUSE, *(at - now for at in times)]))
        if is_drained:
            self._tell_drained()
        self.is_drained = is_drained
        self.signals.emit(Scheduled())

    def _has_place(self, attempt: AttemptRecord) -> bool:
        """`restore` brings back all that a shutdown has cut off at once."""
        session = self.registry.get(attempt.session or "")
        return attempt.state == "running" or bool(
            session and session.state == "lost" and session.was_stopped_by_shutdown
        )

    def _why_wait(self, task: TaskRecord, attempt: AttemptRecord, now: float) -> tuple[str, bool]:
        """And whether the queue has yet to drain because of it."""
        if task.at and (task.every or task.at > now):
            return f"{'next at' if task.every else 'starts at'} {_spelled(task.at)}", False
        if not attempt.session and (earlier := self.board.get(task.after)):
            if earlier.state in ("failed", "cancelled"):
                return (
                    f"waits for {earlier.name}, which {'has failed' if earlier.state == 'failed' else 'was cancelled'}",
                    False,
                )
            if earlier.state in UNFINISHED:
                return f"waits for {earlier.name}", False
        limits = self.attempts.limits
        # One that has not begun can still meet the limit, and fall back.
        if (reset := limits.accounts.held_until(attempt.agent)) and (
            attempt.session or not limits.fallbacks(attempt.agent)
        ):
            return f"a usage limit holds {attempt.agent} until {_spelled(reset)}", True
        if self.configuration.problem or self.journal.failure:
            self._schedule_within(_LOOK_AGAIN)
            return str(self.configuration.problem or f"byre {self.journal.failure}"), True
        return "", True

    def _repeat(self, schedule: TaskRecord, now: float) -> None:
        """Once, however many times were missed, and not while the last is unfinished."""
        from byre.tasks import times

        if not (schedule.every and schedule.at and schedule.at <= now):
            return
        if not ((last := self.board.get(schedule.last)) and last.state in UNFINISHED):
            taken = self.board.names_in_use()
            name = next(name for name in numbered(f"{schedule.name}-{datetime.now():%m%d-%H%M}") if name not in taken)
            task = copy_of(schedule, name=name, every=None, at=None, key=None, last=None, created=now, since=now)
            for source, attempt in zip(schedule.attempts, task.attempts, strict=True):
                self.environments.pass_on(source, attempt)
            schedule.last = task.id
            self.board.save(task, durable=True)
        schedule.at = times.next_time(schedule.every, now, schedule.zone, schedule.at)
        self.board.save(schedule, durable=True)

    def _tell_drained(self) -> None:
        states = {task: self.board.shown[task.id].state for task in self.board if not (task.told or task.every)}
        if finished := [task for task, state in states.items() if state in ("ready", "failed")]:
            counts = Counter(state for state in states.values() if state not in ("merged", "cancelled"))
            told = ", ".join(
                f"{counts[state]} {state}" for state in ("ready", "failed", "blocked", "queued") if counts[state]
            )
            for task in finished:
                task.told = True
                self.board.save(task)
            notice = Notice(
                occasion="failed" if counts["failed"] else "finished", session="", name=told, agent="tasks", text=""
            )
            self.events.emit("notice", None, notice)

    # One attempt.

    def _begin(self, task: TaskRecord, attempt: AttemptRecord) -> None:
        self._working[attempt] = self.tasks.spawn(self._run(task, attempt))
        self._show(task, attempt)

    async def _run(self, task: TaskRecord, attempt: AttemptRecord) -> None:
        state: TaskState
        try:
            state, reason = await self._outcome(task, attempt)
        except Exception as error:
            log.exception("task %s", task.id)
            state, reason = "failed", f"byre failed ({error!r}); daemon.log has more"
        session = self.registry.get(attempt.session or "")
        if session:
            await self._rest(session, is_forced=state == "failed")
        del self._working[attempt]
        if session:
            _take_figures(attempt, session)
        self.board.set_state(task, attempt, state, reason)
        self.board.save(task, durable=True)
        self.schedule_soon()

    async def _outcome(self, task: TaskRecord, attempt: AttemptRecord) -> tuple[TaskState, str]:
        try:
            origin = Origin(await self.environments.of(attempt), umask=attempt.spec.umask)
        except ByreError as error:
            self._lacking.add(attempt)
            return "queued", str(error)
        work = self.tasks.spawn(self._work(task, attempt, origin))
        try:
            while not (overrun := self._overrun(task, attempt)):
                left = task.timeout + attempt.allowed_from - self.board.seconds_of(attempt)
                pause = min(left, _LOOK_AGAIN) if task.max_cost else left
                if (await asyncio.wait([work], timeout=max(pause, 0.1)))[0]:
                    return work.result()
        finally:
            work.cancel()
        if session := self.registry.get(attempt.session or ""):
            await self.attempts.checks.stop(session)
        return "failed", overrun

    async def _work(self, task: TaskRecord, attempt: AttemptRecord, origin: Origin) -> tuple[TaskState, str]:
        try:
            await self.attempts.work(task, attempt, origin)
        except ByreError as error:
            return "failed", error.cause
        except Limited as limit:
            self.attempts.limits.accounts.note_limit(attempt.agent, limit.resets_at)
            return "queued", ""
        return "ready", ""

    def _overrun(self, task: TaskRecord, attempt: AttemptRecord) -> str | None:
        if self.board.seconds_of(attempt) - attempt.allowed_from >= task.timeout:
            return f"it reached its time limit of {task.timeout:g} s"
        if task.max_cost and (attempt.cost_usd or 0) > task.max_cost and not attempt.allowed_from:
            return f"it passed its cost limit of ${task.max_cost:g}"
        return None

    async def _rest(self, session: Session, *, is_forced: bool) -> None:
        """One that has failed is stopped even in the middle of a turn."""
        with suppress(ByreError):
            if is_forced and session.is_busy:
                self.attempts.turns.abandon(session, "its task has failed")
                async with session.lock:
                    await self.sleep.runs.stop(session, "sleep")
            elif session.is_running:
                await self.sleep.put_to_sleep(session)

    def _show(self, task: TaskRecord, attempt: AttemptRecord) -> None:
        """The state of one that is being worked on."""
        session = self.registry.get(attempt.session or "")
        if session and session.state == "blocked":
            self.board.set_state(task, attempt, "blocked", session.shown.reason or "it waits for an answer")
        elif session and attempt.step == "follow" and not session.is_busy:
            self.board.set_state(task, attempt, "blocked", "it was interrupted; send it a message, or cancel it")
        elif session and session.state == "lost" and session.was_stopped_by_shutdown and attempt.step == "send":
            self.board.set_state(task, attempt, "blocked", "a shutdown cut it off; `byre restore` lets it go on")
        elif session and session.shown.check == "running":
            self.board.set_state(task, attempt, "running", "its check is running")
        else:
            self.board.set_state(task, attempt, "running", f"fix {attempt.fixes} of {MOST_FIXES}" * bool(attempt.fixes))

    # What people do to its session.

    def on_changed(self, signal: Changed) -> None:
        session = signal.session
        if not (session.record.task and (found := self.board.attempt_of(session.id))):
            return
        task, attempt = found
        if attempt.state in ("merged", "cancelled") or self._alarm is None:  # Or the daemon is still recovering.
            return
        is_discarded = session.workspace and session.workspace.worktree and session.workspace.worktree.discarded
        if session.shown.pull_request and session.shown.pull_request.state == "merged":
            self.stop(task, attempt, "merged", "by its pull request")
        elif is_discarded or (attempt.state in UNFINISHED and session.record.run.intent == "close"):
            self.stop(task, attempt, "cancelled", f"its session was {'discarded' if is_discarded else 'closed'}")
        elif attempt.state in ("ready", "failed") and session.is_busy:  # Its result is open again.
            attempt.step, attempt.fixes, attempt.allowed_from = "check", MOST_FIXES, attempt.seconds
            self._begin(task, attempt)
        elif _take_figures(attempt, session):
            self.board.save(task)
        if attempt in self._working:
            self._show(task, attempt)

    def on_removed(self, signal: Removed) -> None:
        if (found := self.board.attempt_of(signal.session.id)) and found[1].state in (*UNFINISHED, "ready"):
            self.stop(*found, "cancelled", "its session was forgotten")

    def stop(self, task: TaskRecord, attempt: AttemptRecord, state: TaskState, reason: str) -> None:
        if working := self._working.pop(attempt, None):
            working.cancel()
        self.board.set_state(task, attempt, state, reason)

    async def cancel(
        self, task: TaskRecord, attempts: list[AttemptRecord], why: str, origin: Origin | None, *, discard: bool
    ) -> list[str]:
        """Returns notes for the user."""
        for attempt in attempts:
            self.stop(task, attempt, "cancelled", why)
        for attempt in attempts:
            session = next((each for each in self.registry if each.record.key == attempt.key), None)
            if session:
                attempt.session = session.id
                await self.attempts.checks.stop(session)
        return await self.attempts.results.close(attempts, origin, discard=discard)

    async def drop_others(self, task: TaskRecord, origin: Origin | None) -> list[str]:
        others = [each for each in task.attempts if each.session != task.picked]
        return await self.cancel(task, others, "another attempt was picked", origin, discard=True)


class Scheduled(Signal, frozen=True):
    """Every attempt that can start has."""


def _take_figures(attempt: AttemptRecord, session: Session) -> bool:
    """Whether any is new."""
    shown, before = session.shown, (attempt.changes, attempt.cost_usd, attempt.check, attempt.agent)
    attempt.moved_to = None if shown.agent == attempt.spec.agent else shown.agent
    if shown.usage.cost_usd is not None:
        earlier = session.record.spec.earlier
        attempt.cost_usd = shown.usage.cost_usd + (earlier.cost_usd if earlier else 0.0)
    if not shown.closed and shown.check != "running" and not (attempt.state == "ready" and session.holds):
        attempt.changes, attempt.check = shown.changes, shown.check
    return before != (attempt.changes, attempt.cost_usd, attempt.check, attempt.agent)


def _spelled(at: float) -> str:
    moment = datetime.fromtimestamp(at)
    return f"{moment:%H:%M}" if moment.date() == datetime.now().date() else f"{moment:%Y-%m-%d %H:%M}"
