"""A workspace, as it is shown and as it is stored."""

from typing import Literal

from msgspec import Struct

from byre.model.process import Process
from byre.model.pull_request import PullRequest

CheckState = Literal["running", "passed", "failed"]


class Changes(Struct, frozen=True):
    """Committed, uncommitted and untracked work against the base."""

    files: int
    added: int  # Lines.
    removed: int


class Conflict(Struct, frozen=True):
    session: str | None  # The other one's id. None: the conflict is with its own base.
    files: tuple[str, ...]


class Workspace(Struct, frozen=True, kw_only=True):
    id: str
    name: str
    path: str
    root: str  # For one of byre's worktrees, the checkout that it was made from. Else `path`.
    worktree: bool  # It is one of byre's worktrees.
    branch: str | None  # Of such a worktree.
    base: str | None  # What its work is compared with, and merged into.
    changes: Changes | None
    port: int | None = None  # The first of its ten.


class Check(Struct, frozen=True, kw_only=True):
    state: CheckState
    command: str
    output: str = ""  # Its end.
    exit_code: int | None = None
    merged_into: str | None = None  # It ran on the result of a merge into this branch.


class CheckRecord(Struct, omit_defaults=True):
    result: Check
    content: str = ""  # Identifies the files that it is true of.
    is_exact: bool = True  # Otherwise files appeared while it ran, which were taken for its own.
    verified_at: float = 0.0  # They were still the same then.
    ignored: list[str] = []  # What may change without making it stale.
    process: Process | None = None


class PullRequestRecord(Struct, omit_defaults=True):
    shown: PullRequest
    remote: str
    pushed: str | None = None  # The commit that byre last pushed, and so may replace.
    theirs: str | None = None  # The newest commit on the remote's branch that byre did not push. It must stay.
    from_fork: bool = False


class Discarded(Struct, frozen=True):
    at: float
    tip: str | None  # Of its branch.
    head: str | None
    branch: str | None  # The one that was checked out.


class Squash(Struct, frozen=True):
    """Records that `commit` is a squash of the work up to `tip`, which git does not track."""

    tip: str
    commit: str


class Worktree(Struct, omit_defaults=True):
    repository: str  # Its common git folder.
    root: str
    branch: str
    base: str  # A reference in full, or a commit.
    start: str  # The base's commit at the time, for when the base is gone.
    begins_at: str | None = None  # The commit that its new branch starts from, if that is not its base's.
    check: str | None = None  # In place of the repository's.
    tasks: list[str] = []  # Digests of the calls and tasks that were given this worktree.
    made: bool = True  # byre created it. No other worktree is ever removed.
    made_branch: bool = True
    checked_out: bool = False
    copies: dict[str, str] | None = None  # The digest of each ignored file that was copied in.
    set_up: bool = False
    setting_up: Process | None = None
    ready_at: tuple[int, int] = (0, 0)  # The set-up's start and end, by the clock of the file system.
    squash: Squash | None = None
    landed: str | None = None  # The commit up to which a pull request has merged its work.
    discarded: Discarded | None = None  # For as long as it can be brought back.
    uncommitted: bool = False  # It had uncommitted files at the last scan.
    removed: bool = False  # The record stays, so that its sessions can still be merged and resumed.


class WorkspaceRecord(Struct, omit_defaults=True):
    id: str
    name: str
    path: str  # With symbolic links resolved.
    worktree: Worktree | None = None
    changes: Changes | None = None  # Kept after a worktree's removal, for as long as its branch is.
    port: int | None = None
    check: CheckRecord | None = None
    pull_request: PullRequestRecord | None = None

    @property
    def has_unmerged_work(self) -> bool:
        return bool(self.worktree and self.changes and self.changes.files)

    @property
    def variables(self) -> dict[str, str]:
        """For everything that runs in it."""
        own = {"BYRE_ROOT": self.worktree.root, "BYRE_BRANCH": self.worktree.branch} if self.worktree else {}
        return own | ({"BYRE_PORT": str(self.port)} if self.port else {})

    @property
    def is_listed(self) -> bool:
        return not (self.worktree and self.worktree.removed)

    def describe(self) -> Workspace:
        tree = self.worktree
        return Workspace(
            id=self.id,
            name=self.name,
            path=self.path,
            root=tree.root if tree else self.path,
            worktree=tree is not None,
            branch=tree.branch if tree else None,
            base=short_name(tree.base) if tree else None,
            changes=self.changes,
            port=self.port,
        )


def short_name(reference: str) -> str:
    """`main` for refs/heads/main, `origin/main` for refs/remotes/origin/main, and the start of a commit's id."""
    return reference.split("/", 2)[-1] if reference.startswith("refs/") else reference[:7]


def is_within(path: str, folder: str) -> bool:
    return f"{path}/".startswith(folder.rstrip("/") + "/")
