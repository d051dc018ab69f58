"""What becomes of a task's work: it is picked, or a later task starts from it."""

from msgspec import Struct

from byre.api.origin import Origin
from byre.api.shipping import Publish
from byre.api.tasks import Pick
from byre.api.workspaces import Merge
from byre.core.callers import Tell
from byre.core.registry import Registry
from byre.core.session import Session
from byre.model.errors import ByreError
from byre.model.task import UNFINISHED, AttemptRecord, TaskRecord, ranked
from byre.tasks.board import Board
from byre.workspaces.publishing import Publisher
from byre.workspaces.review import Review, WorkMerged


class Results(Struct):
    board: Board
    registry: Registry
    review: Review
    publisher: Publisher

    def _session_of(self, attempt: AttemptRecord) -> Session | None:
        return self.registry.get(attempt.session or "")

    async def start_of(self, task: TaskRecord, origin: Origin) -> str | None:
        """The commit that holds the result of the task before it, unless its base has that."""
        if (earlier := self.board.get(task.after)) is None or earlier.root != task.root:
            return None
        best = next(
            (each for each in earlier.attempts if earlier.picked and each.session == earlier.picked),
            ranked(earlier.attempts)[0],
        )
        session = self._session_of(best)
        if best.state == "merged":
            tree = session.workspace.worktree if session and session.workspace else None
            return tree.landed if tree else None  # A pull request may be merged only on its remote.
        if session is None:
            raise ByreError("failed", f"the session with the result of {earlier.name!r} is gone")
        return await self.review.commit(session, origin)

    def choose(self, task: TaskRecord, reference: str | None) -> tuple[AttemptRecord, Session]:
        if task.state in ("merged", "cancelled"):
            raise ByreError("conflict", f"{task.name!r} is {task.state} already")
        started = [(each, session) for each in task.attempts if (session := self._session_of(each))]
        names = ", ".join(f"{session.name} ({each.state})" for each, session in started) or "none has started"
        if reference is None:
            found = [pair for pair in started if pair[0].state == "ready"]
        else:
            found = [pair for pair in started if reference in (pair[0].agent, pair[1].name, pair[1].id)]
        if len(found) != 1:
            raise ByreError("invalid", f"name one attempt of {task.name!r}: {names}")
        if found[0][0].state in (*UNFINISHED, "cancelled"):
            raise ByreError("conflict", f"nothing was picked: {found[0][1].name!r} is {found[0][0].state}")
        return found[0]

    async def pick(self, task: TaskRecord, wanted: Pick, tell: Tell) -> list[str]:
        """Returns notes for the user. The others are for the caller to discard."""
        attempt, session = self.choose(task, wanted.session)
        reviewed, origin = wanted.reviewed, wanted.origin
        if wanted.pull_request:
            url = (
                await self.publisher.publish(
                    session, Publish(session=session.id, commit=True, reviewed=reviewed, origin=origin)
                )
            ).pull_request.url
            task.picked = session.id
            self.board.set_state(task, attempt, "ready", f"its pull request is {url}")
            return [f"opened {url}"]
        merge = Merge(session=session.id, commit=True, close=True, reviewed=reviewed, origin=origin)
        merged = await self.review.merge(session, merge, tell)
        task.picked = session.id
        self.board.set_state(task, attempt, "merged", f"into {merged.into}")
        what = f"merged {session.name} into {merged.into}" if merged.commit else f"{merged.into} had all of its work"
        return [what, *merged.notes]

    def on_merged(self, signal: WorkMerged) -> None:
        """Also by hand. Merging what a running attempt has committed so far does not end it."""
        if (found := self.board.attempt_of(signal.session.id)) and found[1].state in ("ready", "failed"):
            self.board.set_state(*found, "merged", f"into {signal.into}")

    async def close(self, attempts: list[AttemptRecord], origin: Origin | None, *, discard: bool) -> list[str]:
        notes = []
        for session in filter(None, map(self._session_of, attempts)):
            tree = session.workspace.worktree if session.workspace else None
            if not session.shown.closed or (discard and tree and not tree.removed):
                try:
                    notes += await self.review.cleanup.close(session, origin, discard=discard)
                except ByreError as error:
                    notes.append(error.cause)
        return notes
