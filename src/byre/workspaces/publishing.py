"""Pushes a session's work and opens its pull request. All that can refuse is asked before anything is committed."""

from msgspec import Struct
from msgspec.structs import replace

from byre.api.shipping import Publish, Published
from byre.core.callers import origin_of
from byre.core.session import Session
from byre.git import committing, remotes, trial_merge
from byre.git.program import Git, legible
from byre.git.work import Work
from byre.model.errors import ByreError
from byre.model.names import one_line
from byre.model.workspace import PullRequestRecord, WorkspaceRecord
from byre.workspaces.commands import places_of
from byre.workspaces.git_access import in_own_thread, locked
from byre.workspaces.merging import title_of
from byre.workspaces.pull_requests import PullRequests, forge_of
from byre.workspaces.review import Review
from byre.workspaces.workspaces import Workspaces

_LONGEST_BODY = 30_000


class Publisher(Struct):
    workspaces: Workspaces
    review: Review
    pull_requests: PullRequests

    async def publish(self, session: Session, wanted: Publish) -> Published:
        record, changes = await self.workspaces.of(session), self.review.changes
        checkout, git = await self.review.git_in(session, record, origin_of(session, wanted.origin))
        if busy := next((each for each in self.workspaces.writers(record) if each.is_busy and wanted.commit), None):
            raise ByreError(
                "busy", f"nothing was pushed: {busy.name!r} is busy, as {busy.why_busy}; wait, or interrupt it"
            )
        with self.workspaces.hold(record, "its work is being pushed"):
            async with self.workspaces.lock(record), locked(git, checkout.top) as git:
                async with changes.stores.open(git, checkout.repository) as scratch:
                    found = await changes.scan(scratch, checkout, record)
                git = await self.review.checks.sandboxes.with_hooks(git, places_of(record)[0], session, record)
                try:
                    published, known = await in_own_thread(_publish, git, record, found, wanted, title_of(session))
                except ByreError as error:
                    raise error.reworded(error.cause.replace("nothing was merged", "nothing was pushed")) from None
                finally:
                    await changes.rescan(record)
        self.pull_requests.follow(record, known, git)
        return published

    async def feedback(self, session: Session) -> str:
        """Its pull request's failed checks and open comments, for the agent."""
        if not ((record := session.workspace) and (known := record.pull_request)):
            raise ByreError("missing", f"{session.name!r} has no pull request", "`byre pr` opens one")
        forge = await in_own_thread(forge_of, await self.pull_requests.git_of(record), known.remote)
        if not (text := await in_own_thread(forge.feedback, known.shown.number)):
            raise ByreError("conflict", f"nothing was sent: {known.shown.url} has no failed check and no open comment")
        return text


def _publish(
    git: Git, record: WorkspaceRecord, found: Work, wanted: Publish, title: str
) -> tuple[Published, PullRequestRecord]:
    status, known = found.snapshot.status, record.pull_request
    remote = known.remote if known else remotes.remote_for(git, status.branch, found.base)
    forge = forge_of(git, remote)
    if found.base is None or status.branch is None or status.head is None:
        raise ByreError("invalid", "nothing was pushed: it has no branch of its own", "`byre new -w` gives one")
    if known and known.from_fork:
        raise ByreError(
            "unsupported", f"nothing was pushed: {known.shown.url} comes from a fork, which byre cannot push to"
        )
    if wanted.reviewed and wanted.reviewed.partition("..")[2] != found.snapshot.commit:
        raise ByreError("conflict", "nothing was pushed: the work has changed since it was shown; look again")
    base, head, message = remotes.branch_there(found.base, remote), status.head, (wanted.message or "").strip()
    if not git.in_git_folder:
        trial_merge.require_committable(git, found, wanted.commit)
    if not (found.files or known):
        raise ByreError("conflict", f"nothing was pushed: it has no work that {base} lacks")
    if known and not found.files and known.shown.state == "merged":
        return Published(known.shown, created=False, pushed=False), known
    now = forge.source(known.shown.number).pull_request if known and not status.paths else None
    if known and now and now.head == head and now.state != "closed":
        # That it has been merged is left for the next poll to find, which then counts the work as merged.
        return Published(now, created=False, pushed=False), known if now.state == "merged" else replace(
            known, shown=now
        )
    if status.paths:
        head = committing.commit_all(git, found.snapshot, message or title).head
    theirs = remotes.push(git, remote, status.branch, head, *((known.pushed, known.theirs) if known else (None, None)))
    subject, _, body = (message or trial_merge.squash_message(git, found.fork, head, title)).partition("\n")
    shown, created = forge.publish(legible(status.branch), base, one_line(subject, 200), body.strip()[:_LONGEST_BODY])
    return Published(shown, created, pushed=True), PullRequestRecord(shown, remote, head, theirs)
