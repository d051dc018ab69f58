"""The operations on workspaces, and on the work in them. `workspace` is a name, an id, or a folder's full path."""

from typing import Annotated, Literal

from msgspec import Meta, Struct

from byre.api.operation import Operation
from byre.api.origin import Cells, Origin
from byre.api.parameters import Nothing, OneSession
from byre.model.diff import FileChange
from byre.model.session import Session
from byre.model.workspace import Workspace

LONGEST_DIFF = 32 << 20


class Folder(Nothing, frozen=True, kw_only=True):
    path: str
    host: str | None = None  # The other machine that the folder is on.
    origin: Origin | None = None


class AddWorkspace(Nothing, frozen=True, kw_only=True):
    path: str
    name: str | None = None


class RenameWorkspace(Nothing, frozen=True, kw_only=True):
    workspace: str
    name: str


class Repoint(Nothing, frozen=True, kw_only=True):
    workspace: str
    path: str
    origin: Origin | None = None


class RemoveWorkspace(Nothing, frozen=True, kw_only=True):
    workspace: str
    close: bool = False  # Close its sessions first.
    ignored: bool = False  # Files that git ignores may go with a worktree, whatever they hold.
    discard: bool = False  # Throw a worktree and its branch away. `resume` brings them back for 14 days.
    origin: Origin | None = None


class Prune(Nothing, frozen=True, kw_only=True):
    dry_run: bool = False
    origin: Origin | None = None


class Trust(Folder, frozen=True, kw_only=True):
    """The commands that the user has read. With none, all trust is withdrawn."""

    command: str | None = None
    commands: tuple[str, ...] = ()


class Close(OneSession, frozen=True, kw_only=True):
    discard: bool = False  # Throw its worktree and its branch away. `resume` brings them back for 14 days.


class ShowDiff(OneSession, frozen=True, kw_only=True):
    format: Literal["patch", "stat", "none"] = "patch"  # Of `text`.
    paths: tuple[str, ...] = ()  # Only these files or folders, from the top of the repository.
    limit: Annotated[int, Meta(ge=1, le=LONGEST_DIFF)] = 1 << 20  # Bytes of `text`.
    # That of an earlier answer, to get more of the same diff although the files have changed since.
    range: Annotated[str, Meta(pattern=r"^[0-9a-f]{40,64}\.\.[0-9a-f]{40,64}$")] | None = None
    turn: Annotated[int, Meta(ge=1, le=1_000_000)] | Literal["last"] | None = None  # Only this turn's work.
    raw: bool = False  # Give `data`, by the user's own settings for git diff, in place of `text`.
    colour: bool = False
    width: Cells = 80  # Of a stat.
    origin: Origin | None = None


class Merge(OneSession, frozen=True, kw_only=True):
    commit: bool = False  # Commit uncommitted work first.
    squash: bool = False
    close: bool = False
    message: str | None = None
    into: str | None = None  # A branch, in place of the base.
    reviewed: str | None = None  # The `range` of a diff. If the work has changed since, nothing is merged.
    check: bool = True  # Run the repository's check on the merged result first.
    origin: Origin | None = None


class Setup(Struct, frozen=True):
    repository: str
    command: str | None  # The set-up command.
    trusted: bool  # False only if the repository's own file has a command that the user has not trusted.
    commands: dict[str, str] = {}  # All, by their keys, such as `setup`, `check` and `services.dev`.
    notes: list[str] = []


class Removal(Struct, frozen=True):
    workspace: Workspace
    removed: bool
    note: str  # What was removed, and what was kept, where and why.


class Diff(Struct, frozen=True, kw_only=True):
    range: str
    files: list[FileChange]
    # These five are not given again for a `range`.
    branch: str | None = None
    base: str = ""
    mergeable: bool = False  # It has a base of its own, unlike work in the main checkout.
    uncommitted: int = 0  # Files.
    conflicts: list[str] = []  # The files that would not merge into the base.
    text: str = ""
    data: bytes = b""
    truncated: bool = False  # Past `limit`: it ends with the last file that fits whole.
    notes: list[str] = []  # What a turn's checkpoints do not cover.


class Merged(Struct, frozen=True, kw_only=True):
    session: Session
    into: str
    commit: str | None  # None: there was nothing to merge.
    files: list[str]
    notes: list[str]


TABLE = [
    Operation("workspaces.list", Nothing, list[Workspace], "List workspaces.", reads=True),
    Operation("workspaces.add", AddWorkspace, Workspace, "Make a folder a workspace, unless it is one."),
    Operation("workspaces.rename", RenameWorkspace, Workspace, "Rename a workspace. Empty restores the default."),
    Operation("workspaces.repoint", Repoint, Workspace, "Give a workspace, or a folder's sessions, a new folder."),
    Operation("workspaces.remove", RemoveWorkspace, Removal, "Forget a workspace. The user's folder stays."),
    Operation("workspaces.prune", Prune, list[Removal], "Remove idle worktrees, and forget folders that are gone."),
    Operation("workspaces.setup", Folder, Setup, "The commands of a folder's repository.", reads=True),
    Operation(
        "workspaces.trust", Trust, Setup, "Let a repository's own commands run, and run a set-up that waited for that."
    ),
    Operation(
        "sessions.diff",
        ShowDiff,
        Diff,
        "A session's work against its base, or that of one turn.",
        reads=True,
        tool="diff",
    ),
    Operation("sessions.merge", Merge, Merged, "Merge a session's work into its base branch."),
]
