"""Takes one attempt from its first prompt to a checked result.

Each step is on record before it is taken, and can be taken again: the session has a key, and so has each message. So
the next daemon simply calls `work` again.
"""

from collections.abc import Callable

from msgspec import Struct

from byre.api.origin import Origin
from byre.api.parameters import New
from byre.core.callers import ignore_progress
from byre.core.registry import Registry
from byre.core.session import Changed, Session
from byre.core.signals import Signals
from byre.git.branch_names import numbered
from byre.lifecycle.supervisor import Assignment, Reason, Supervisor
from byre.model.errors import ByreError
from byre.model.task import MOST_FIXES, AttemptRecord, TaskRecord
from byre.model.turn import Turn
from byre.moves.limits import Limits
from byre.store.journal import Journal
from byre.tasks.board import Board
from byre.tasks.results import Results
from byre.turns.turns import CONTINUE, Turns
from byre.workspaces.checks import Checks, message_about

_MOST_CRASHES = 5
_LONGEST_REPLY = 500


class Limited(Exception):
    def __init__(self, resets_at: float | None) -> None:
        self.resets_at = resets_at


class Attempts(Struct):
    board: Board
    registry: Registry
    journal: Journal
    signals: Signals
    supervisor: Supervisor
    turns: Turns
    checks: Checks
    results: Results
    limits: Limits

    async def work(self, task: TaskRecord, attempt: AttemptRecord, origin: Origin) -> None:
        """Returns once it is ready. Raises `Limited`, or ByreError if it has failed."""
        session = await self._session(task, attempt, origin)
        while True:
            if attempt.step == "send":
                await self._send(task, attempt, session, origin)
            elif attempt.step == "follow":
                await self._until(lambda: session.is_busy)
                attempt.step = "check"
            elif await self._check(task, attempt, session, origin):
                return
            self.board.save(task, durable=True)
            session.signal(Changed)
            await self.journal.committed()

    async def _until(self, holds: Callable[[], object]) -> None:
        await self.signals.until(Changed, holds)

    async def _session(self, task: TaskRecord, attempt: AttemptRecord, origin: Origin) -> Session:
        if attempt.session:
            if session := self.registry.get(attempt.session):
                return session
            raise ByreError("failed", "its session is gone")
        spec, parent = attempt.spec, self.registry.get(task.parent or "")
        stem = f"{task.name}-{spec.agent}" if len(task.attempts) > 1 else task.name
        others = {each.name for each in task.attempts if each is not attempt}
        attempt.name = next(name for name in numbered(stem) if not (self.registry.named(name) or name in others))
        new = New(
            agent=spec.agent,
            args=spec.args,
            name=attempt.name,
            cwd=task.cwd,
            headless=spec.mode == "headless",
            base=task.base,
            sandbox=task.sandbox,
            key=attempt.key,
            origin=origin,
        )
        assignment = Assignment(task.id, await self.results.start_of(task, origin), task.check, task.within)
        session, _ = await self.supervisor.create(new, attempt.key, parent, ignore_progress, assignment)
        attempt.session = session.id
        self.board.save(task, durable=True)
        return session

    async def _send(self, task: TaskRecord, attempt: AttemptRecord, session: Session, origin: Origin) -> None:
        key = f"task {attempt.sent}"
        turn = await self.turns.sent_before(session, key)
        while turn and (later := await self.limits.successor(turn, at_reset=False)):
            turn = later
        if not session.is_running and (turn is None or turn.phase == "queued"):
            await self._wake(session, origin)
        if turn is None:
            # A conversation that a crash left with nothing in it has begun again.
            knows = attempt.message is not None and session.record.first_prompt
            turn = await self.turns.send(session, attempt.message or "" if knows else task.prompt, key)
        sent = turn
        await self._until(lambda: sent.phase == "ended")
        turn = await self.turns.wait(turn, None, through_requests=True, tell=ignore_progress)
        if await self.limits.successor(turn, at_reset=False):
            return  # This step is taken again, and finds it.
        attempt.sent += 1
        self._go_on(task, attempt, session, turn)

    async def _wake(self, session: Session, origin: Origin) -> None:
        if session.state == "lost" and session.was_stopped_by_shutdown:  # Nothing comes back unasked after a reboot.
            await self._until(lambda: session.state != "lost")
        await self.supervisor.start(session, Reason(origin))
        if not session.is_running:
            raise ByreError("failed", f"its agent did not start: {session.shown.reason}")

    def _go_on(self, task: TaskRecord, attempt: AttemptRecord, session: Session, turn: Turn) -> None:
        if turn.outcome == "done":
            attempt.step = "check"
            return
        if turn.source is not None or session.record.spec.earlier:
            attempt.message = CONTINUE
        if (ending := session.record.run.evidence.ending) and ending.limited:
            raise Limited(ending.resets_at)
        if turn.outcome == "interrupted" and session.is_running and not session.record.run.intent:
            attempt.step = "follow"
        elif session.is_running and not (session.record.run.intent or _was_in_an_earlier_run(session, turn)):
            raise ByreError("failed", f"its turn failed: {turn.error}")
        elif (crashes := attempt.crashes + 1) > _MOST_CRASHES:
            raise ByreError("failed", f"its agent stopped {crashes} times: {turn.error}")
        else:
            attempt.crashes = crashes

    async def _check(self, task: TaskRecord, attempt: AttemptRecord, session: Session, origin: Origin) -> bool:
        """Whether it has passed."""
        await self._until(lambda: not session.is_busy)  # A person may be steering it.
        await session.checkpointed()
        attempt.reply = (session.reply or attempt.reply)[:_LONGEST_REPLY]
        worked_at, record = session.record.worked_at, await self.checks.workspaces.of(session)
        if await self.checks.command_of(record) is None:
            await self.checks.changes.rescan(record)
            return True
        check = await self.checks.check(session, origin, ignore_progress, None)
        if session.is_busy or session.record.worked_at != worked_at:
            return False
        attempt.check = "passed" if check.state == "passed" else "failed"
        if check.state == "passed":
            return True
        if attempt.fixes >= MOST_FIXES:
            last = check.output.rpartition("\n")[2]
            raise ByreError(
                "failed", f"its check still fails, with status {check.exit_code}" + f": {last}" * bool(last)
            )
        attempt.step, attempt.message, attempt.fixes = "send", message_about(check), attempt.fixes + 1
        return False


def _was_in_an_earlier_run(session: Session, turn: Turn) -> bool:
    return session.clock.from_wall(turn.ended or 0) < session.record.run.bookmark.since
