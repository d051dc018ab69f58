"""Follows the workspaces' pull requests, with one request for each repository, and fetches one to work on."""

import asyncio
import logging
from collections import defaultdict
from contextlib import suppress
from typing import NamedTuple

from msgspec import Struct, structs

from byre.api.origin import Origin
from byre.core.callers import environment_of
from byre.forge.choosing import forge_for
from byre.forge.forge import Forge
from byre.git import remotes
from byre.git.program import Git
from byre.git.repository import HEADS
from byre.model.errors import ByreError
from byre.model.pull_request import PullRequest
from byre.model.workspace import PullRequestRecord, WorkspaceRecord
from byre.system.clock import clock
from byre.system.paths import Home
from byre.system.tasks import Alarm, TaskGroup
from byre.workspaces.cleanup import WorktreeCleanup
from byre.workspaces.git_access import git_for, git_inside, in_own_thread
from byre.workspaces.running import environment_in
from byre.workspaces.workspaces import Workspaces

log = logging.getLogger(__name__)

_AFTER_A_CHANGE = 5.0
_WHILE_PENDING = 30.0
_AT_REST = 120.0
_AFTER_FAILURES = 900.0
_FOR_A_LIST = 5.0  # Somebody is looking, so an answer that is older than this is asked for again.


class Fetched(NamedTuple):
    branch: str
    base: str
    is_new: bool  # byre made the branch.
    record: PullRequestRecord
    notes: list[str]


class _Repository(Struct):
    env: dict[str, str] | None = None
    forge: Forge | None = None
    asked_at: float = 0.0
    pause: float = _AFTER_A_CHANGE
    is_failing: bool = False


class PullRequests:
    def __init__(self, home: Home, workspaces: Workspaces, cleanup: WorktreeCleanup, tasks: TaskGroup) -> None:
        self._home = home
        self._workspaces = workspaces
        self._cleanup = cleanup
        self._repositories: defaultdict[tuple[str, str], _Repository] = defaultdict(_Repository)
        self._polling = asyncio.Lock()
        self._alarm = Alarm(tasks, lambda: tasks.spawn(self._poll()))
        self._alarm.within(0)

    def follow(self, record: WorkspaceRecord, pull_request: PullRequestRecord, git: Git) -> None:
        record.pull_request = pull_request
        self._workspaces.save(record)
        self._repositories[_place(record)] = _Repository(dict(git.env), asked_at=clock.now())
        self._alarm.within(_AFTER_A_CHANGE)

    def hurry(self) -> None:
        for repository in self._repositories.values():
            if not repository.is_failing and repository.pause > _FOR_A_LIST:
                repository.pause = _FOR_A_LIST
                self._alarm.within(0)

    async def fetch(self, git: Git, number: int) -> Fetched:
        return await in_own_thread(_fetch, git, number)

    async def git_of(self, record: WorkspaceRecord) -> Git:
        """With the environment that it was opened in, or else a session's. The daemon's own has no token."""
        members, env = self._workspaces.members(record), self._repositories[_place(record)].env
        session = max(members, key=lambda session: session.env is not None, default=None)
        origin = Origin(env or await (environment_in(session, None) if session else environment_of(None)))
        if tree := record.worktree:
            return await git_inside(self._home, tree.repository, origin)
        return await git_for(self._home, record.path, origin)

    def _unfinished(self) -> dict[tuple[str, str], list[WorkspaceRecord]]:
        found = defaultdict(list)
        for record in self._workspaces.all_records():
            is_open = record.pull_request and record.pull_request.shown.state not in ("merged", "closed")
            if is_open and any(session.shown.is_listed for session in self._workspaces.members(record)):
                found[_place(record)].append(record)
        return found

    async def _poll(self) -> None:
        async with self._polling:
            for place, records in self._unfinished().items():
                repository = self._repositories[place]
                if clock.now() >= repository.asked_at + repository.pause or not repository.asked_at:
                    await self._ask(repository, place[1], records)
                self._alarm.within(max(0.0, repository.asked_at + repository.pause - clock.now()))

    async def _ask(self, repository: _Repository, remote: str, records: list[WorkspaceRecord]) -> None:
        known = {record.id: record.pull_request for record in records if record.pull_request}
        found: dict[int, PullRequest] = {}
        try:
            repository.forge = repository.forge or await in_own_thread(forge_of, await self.git_of(records[0]), remote)
            found = await in_own_thread(repository.forge.look_up, [each.shown.number for each in known.values()])
            is_pending = any(each.checks == "pending" for each in found.values())
            repository.is_failing, longest = False, _WHILE_PENDING if is_pending else _AT_REST
        except ByreError as error:
            log.info("cannot look up pull requests: %s", error)
            repository.forge, repository.is_failing, longest = None, True, _AFTER_FAILURES
        repository.asked_at, repository.pause = clock.now(), min(repository.pause * 2, longest)
        for record in records:
            if (before := known[record.id]) is record.pull_request:
                unknown = structs.replace(before.shown, state="unknown", checks="unknown")
                await self.note(record, found.get(before.shown.number, unknown))

    async def note(self, record: WorkspaceRecord, now: PullRequest) -> None:
        known, tree = record.pull_request, record.worktree
        if known is None or now == known.shown or record not in self._workspaces.all_records():
            return
        if now.state == "merged" and tree and now.head:
            with suppress(ByreError):
                git = await self.git_of(record)
                if not await in_own_thread(git.commit_of, now.head):  # Somebody else has pushed to it.
                    await in_own_thread(git.run, "fetch", "--quiet", "--no-tags", "--", known.remote, now.head)
            tree.landed = now.head
            await self._cleanup.changes.rescan(record)
            if not (lock := self._workspaces.lock(record)).locked():
                async with lock:
                    await self._cleanup.drop_merged_branch(record, self._cleanup.changes.origin_for(record))
        known.shown = now
        self._workspaces.save(record, durable=False)


def forge_of(git: Git, remote: str) -> Forge:
    return forge_for(remotes.url_of(git, remote), git.env)


def _place(record: WorkspaceRecord) -> tuple[str, str]:
    assert record.pull_request
    return record.worktree.repository if record.worktree else record.path, record.pull_request.remote


def _fetch(git: Git, number: int) -> Fetched:
    remote = remotes.remote_for(git, None, git.maybe("symbolic-ref", "--quiet", "HEAD"))
    source, notes = forge_of(git, remote).source(number), []
    branch = f"pr/{number}" if source.from_fork else source.branch
    head = remotes.fetch(git, remote, source.ref, branch)
    base = remotes.nearest_base(git, remote, source.base, head)
    if is_new := git.commit_of(HEADS + branch) is None:
        git.run("branch", "--no-track", "--", branch, head)
    elif not (git.contains(HEADS + branch, head) or _fast_forward(git, branch, head)):
        notes.append(f"your branch {branch} lacks commits of the pull request; `git merge {remote}/{branch}` adds them")
    if source.from_fork:
        notes.append(
            "it comes from a fork, so it gets no copied files, no set-up, and none of your trust in this repository"
        )
    return Fetched(
        branch, base, is_new, PullRequestRecord(source.pull_request, remote, from_fork=source.from_fork), notes
    )


def _fast_forward(git: Git, branch: str, head: str) -> bool:
    """git refuses if the branch is checked out."""
    return git.maybe("fetch", "--quiet", "--no-write-fetch-head", ".", f"{head}:{HEADS}{branch}") is not None
