"""Runs a repository's check: on a session's files, and on the result of a merge before the base moves."""

import asyncio
import os
import shlex
import time
from collections import defaultdict
from contextlib import ExitStack

from msgspec import Struct, field, structs

from byre.api.origin import Origin
from byre.config.repository import FILE
from byre.core.callers import Tell
from byre.core.session import Session
from byre.git import snapshot
from byre.git.copies import copy_ignored
from byre.git.program import Git
from byre.git.repository import fingerprint
from byre.git.snapshot import Snapshot
from byre.git.status import read_status
from byre.git.temporary_checkout import temporary_checkout
from byre.git.trial_merge import TrialMerge, not_merged
from byre.model.errors import ByreError
from byre.model.process import Process
from byre.model.workspace import Check, CheckRecord, WorkspaceRecord
from byre.system.paths import Home
from byre.system.tasks import TaskGroup
from byre.workspaces import running
from byre.workspaces.changes import ChangeTracker, CheckoutRef
from byre.workspaces.commands import Commands, Untrusted, places_of
from byre.workspaces.git_access import git_for, in_own_thread, is_folder
from byre.workspaces.running import Finished, Invocation
from byre.workspaces.sandboxes import Sandboxes
from byre.workspaces.workspaces import Workspaces


class Checks(Struct):
    home: Home
    workspaces: Workspaces
    commands: Commands
    changes: ChangeTracker
    sandboxes: Sandboxes
    tasks: TaskGroup
    _one_at_a_time: defaultdict[str, asyncio.Lock] = field(default_factory=lambda: defaultdict(asyncio.Lock))
    _leftovers: dict[str, set[str]] = {}  # The untracked files that each workspace's checks have made.
    _running: dict[str, asyncio.Task[Check]] = {}

    async def stop_leftovers(self) -> None:
        """Nobody is left to hear how the last daemon's checks end."""
        for record in self.workspaces.all_records():
            if (check := record.check) and check.result.state == "running":
                self._store(record, None)
                await running.stop(check.process)

    async def command_of(self, record: WorkspaceRecord) -> str | None:
        """Raises `Untrusted`."""
        own = record.worktree.check if record.worktree else None
        return own or await self.commands.allowed(places_of(record)[0], "check")

    async def stop(self, session: Session) -> None:
        if (record := session.workspace) and (task := self._running.get(record.id)):
            process = record.check.process if record.check else None
            task.cancel()
            await running.stop(process)

    async def check(self, session: Session, origin: Origin, tell: Tell, timeout: float | None) -> Check:
        record = await self.workspaces.of(session)
        if (checkout := await self.changes.find_checkout(record, origin)) is None:
            raise ByreError(
                "invalid", f"{session.name!r} works in {session.shown.cwd}, which is not in a git repository"
            )
        root, _ = places_of(record)
        if (command := await self.command_of(record)) is None:
            raise ByreError("missing", f'{root} has no check; add one to its {FILE}, such as check = "npm test"')
        if not await is_folder(checkout.top):
            raise ByreError("missing", f"{checkout.top} is gone", f"`byre resume {session.id}` brings a worktree back")
        try:
            async with asyncio.timeout(timeout):
                if earlier := self._running.get(record.id):
                    result = await asyncio.shield(earlier)
                    await self.changes.rescan(record)
                    if record.check and record.check.result is result:
                        return result
                work = self._check(session, record, checkout, command, origin, tell)
                task = self._running[record.id] = self.tasks.spawn(work)
                task.add_done_callback(lambda _: self._running.get(record.id) is task and self._running.pop(record.id))
                return await asyncio.shield(task)
        except TimeoutError:
            return Check(state="running", command=command)

    async def _check(
        self, session: Session, record: WorkspaceRecord, checkout: CheckoutRef, command: str, origin: Origin, tell: Tell
    ) -> Check:
        git, env = await git_for(self.home, checkout.top, origin), await running.environment_in(session, origin)
        async with self._one_at_a_time[record.id], self.changes.stores.open(git, checkout.repository) as scratch:
            began = time.time()
            before = await in_own_thread(snapshot.take, scratch.git)
            try:
                invocation = await self.sandboxes.confined(
                    Invocation(command, checkout.top, env, git.umask), session, record
                )
                finished = await self._run(record, command, invocation, tell)
                # A report that the check leaves behind does not make its own result stale.
                is_alone = not any(
                    each.is_working or each.record.worked_at > began for each in self.workspaces.writers(record)
                )
                leftovers = self._leftovers.setdefault(record.id, set())
                after = await in_own_thread(_with_leftovers, scratch.git, before, leftovers) if is_alone else before
                result, is_exact = _result(command, finished), after.commit == before.commit
                await self._conclude(record, scratch.git, after, result, is_exact=is_exact)
            except BaseException:
                self._store(record, None)
                raise
            await self.changes.scan(scratch, checkout, record)
        if record.check is None:
            tell("warning", "files changed while the check ran, so its result is not kept")
        return result

    async def before_merge(
        self, session: Session, record: WorkspaceRecord, tell: Tell, git: Git, work: Snapshot, trial: TrialMerge
    ) -> None:
        """Raises unless the merged result passes. `work` is committed. The caller holds the turn at the target."""
        _, top = places_of(record)
        try:
            if trial.is_merged or (command := await self.command_of(record)) is None:
                return
            merged = await in_own_thread(snapshot.trial_commit, git, trial.tip, work.commit, record.worktree)
            content = await in_own_thread(snapshot.content_of, git, Snapshot(merged, work.status))
            env = await running.environment_in(session, Origin(dict(git.env)))
            async with self._one_at_a_time[record.id]:
                known = record.check
                passed = known and known.result.state == "passed" and known.is_exact and not known.result.merged_into
                if known and passed and (known.content, known.result.command) == (content, command):
                    return
                try:
                    is_same = content == await in_own_thread(snapshot.content_of, git, work)
                    if (
                        in_place := is_same
                        and not git.in_git_folder
                        and not any(s.is_working for s in self.workspaces.writers(record))
                    ):
                        invocation = await self.sandboxes.confined(
                            Invocation(command, top, env, git.umask), session, record
                        )
                        finished = await self._run(record, command, invocation, tell)
                    else:
                        finished = await self._in_temporary_checkout(
                            session, record, git, merged, trial.into, command, env, tell
                        )
                    result = structs.replace(_result(command, finished), merged_into=None if in_place else trial.into)
                    await self._conclude(record, git, work, result)
                except BaseException:
                    self._store(record, known)
                    raise
        except Untrusted as error:
            way_out = f"{error.way_out}, and --no-check merges without it"
            raise ByreError(error.code, f"nothing was merged: byre {error.cause}", way_out) from None
        if finished.status:
            way_out = f"`byre check {shlex.quote(session.name)} --send` tells the agent, and --no-check merges anyway"
            raise not_merged(f"on the merged result, the check {finished.how}. {finished.details}", way_out)
        if in_place and (now := await in_own_thread(read_status, git)) and (now.tracked or now.head != work.commit):
            self._store(record, None)
            raise not_merged("its files changed while the check ran; look at them, then merge again")

    async def _in_temporary_checkout(
        self,
        session: Session,
        record: WorkspaceRecord,
        git: Git,
        commit: str,
        into: str,
        command: str,
        env: dict[str, str],
        tell: Tell,
    ) -> Finished:
        """It is prepared as a worktree would be, with ports and a branch name of its own."""
        root, _ = places_of(record)
        repository = await in_own_thread(git.line, "rev-parse", "--path-format=absolute", "--git-common-dir")
        setup, teardown = await self.commands.allowed(root, "setup"), await self.commands.allowed(root, "teardown")
        stack = ExitStack()
        try:
            checkout = await in_own_thread(stack.enter_context, temporary_checkout(git, root, repository, into, commit))
            if not (record.pull_request and record.pull_request.from_fork):
                await in_own_thread(copy_ignored, checkout, root, (await self.commands.preparation(root)).copy)
            env = env | {"BYRE_ROOT": root, "BYRE_BRANCH": os.path.basename(checkout.folder)}
            env["BYRE_PORT"] = str(self.workspaces.spare_ports(checkout.folder) or "")
            base = Invocation(command, checkout.folder, env, git.umask)
            base = await self.sandboxes.confined(base, session, record, is_apart=True)
            try:
                if setup and (done := await self._run(record, command, base._replace(command=setup), tell)).status:
                    raise not_merged(f"on the merged result, the set-up command {done.how}. {done.details}")
                return await self._run(record, command, base, tell)
            finally:
                if teardown:
                    await self._run(record, command, base._replace(command=teardown), tell)
        finally:
            await in_own_thread(stack.close)

    async def _run(self, record: WorkspaceRecord, check: str, invocation: Invocation, tell: Tell) -> Finished:
        def on_start(process: Process | None) -> None:
            self._store(record, CheckRecord(Check(state="running", command=check), process=process))

        log = f"{self.home.git}/check-{fingerprint(record.path + invocation.command)}.log"
        return await running.run(invocation, log, lambda text: tell("setup", text), on_start)

    async def _conclude(
        self, record: WorkspaceRecord, git: Git, checked: Snapshot, result: Check, *, is_exact: bool = True
    ) -> None:
        content = await in_own_thread(snapshot.content_of, git, checked)
        ignored = [] if git.in_git_folder else (await in_own_thread(read_status, git, with_ignored=True)).ignored
        self._store(
            record,
            CheckRecord(result, content, is_exact, ignored=[path for path in ignored[:1000] if path.isprintable()]),
        )

    def _store(self, record: WorkspaceRecord, check: CheckRecord | None) -> None:
        record.check = check
        if record in self.workspaces.all_records():
            self.workspaces.save(record, durable=False)


def _result(command: str, finished: Finished) -> Check:
    output = finished.output + f"\n[It {finished.how}, and was stopped.]" * finished.is_overdue
    return Check(
        state="failed" if finished.status else "passed", command=command, output=output, exit_code=finished.status
    )


def _with_leftovers(scratch: Git, before: Snapshot, leftovers: set[str]) -> Snapshot:
    """The files as they are now, if they differ only in untracked ones that appeared during a check."""
    after = snapshot.take(scratch)
    leftovers |= set(after.status.untracked) - set(before.status.untracked)
    leftovers &= set(after.status.untracked)
    changed = scratch.fields("diff-tree", "-r", "-z", "--name-only", before.commit, after.commit)
    return after if set(changed) <= leftovers else before


def message_about(check: Check) -> str:
    """A failure, for the agent."""
    where = f" on the result of merging your work into {check.merged_into}" if check.merged_into else ""
    how = f" Merge {check.merged_into} into your branch to see it." if check.merged_into else ""
    return (
        f"The check `{check.command}` failed{where}, with status {check.exit_code}.{how} "
        f"Find the cause and fix it. Its output ends:\n\n{check.output}"
    )
