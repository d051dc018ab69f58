"""A session as every interface shows it."""

from msgspec import Struct

from byre.model.pull_request import PullRequest
from byre.model.usage import Usage
from byre.model.words import Colour, Mode, State
from byre.model.workspace import Changes, CheckState, Conflict


class Session(Struct, frozen=True, kw_only=True):
    id: str
    name: str
    agent: str
    mode: Mode
    state: State
    reason: str
    since: float  # When it entered this state, in seconds since 1970 like every time.
    unread: bool
    cwd: str
    conversation: str | None
    pid: int | None  # The agent's, while it runs.
    created: float
    parent: str | None  # The session from inside which this one was started.
    inside: str | None  # "shell", for an agent that was started by hand in a shell session.
    pane: str | None  # Where an observed one is, such as tmux:%3. None if byre cannot reach its terminal.
    title: str  # The first prompt, else the terminal's title, else the command.
    branch: str | None
    exit_code: int | None
    background: tuple[str, ...]  # Descriptions of its background work.
    viewers: int
    driven: bool  # One of the viewers is the driver.
    queued: int  # Turns that have not reached the agent yet.
    resets_at: float | None  # When a usage limit lifts.
    usage: Usage
    colour: Colour | None
    order: int  # Lists are sorted by it.
    workspace: str | None = None  # Its id.
    root: str | None = None  # The folder to list it under: its workspace's, or that which its worktree was made from.
    base: str | None = None  # In one of byre's worktrees, what its work is compared with and merged into.
    changes: Changes | None = None  # As of the end of its last turn.
    conflicts: tuple[Conflict, ...] = ()  # The sessions, or the base, with which its work would not merge.
    host: str | None = None  # The other machine that it is on.
    turn: str | None = None  # The turn in progress.
    closed: bool = False  # It has ended, and somebody has closed it.
    unmerged: bool = False  # It has ended, and its worktree's work is neither merged nor discarded.
    check: CheckState | None = None  # Until its files change.
    pull_request: PullRequest | None = None
    port: int | None = None  # Its BYRE_PORT.
    ports: tuple[int, ...] = ()  # On which its background work listens, or it does as a service.
    owner: str | None = None  # The session that it is a service or a shell of.
    service: str | None = None
    task: str | None = None  # The id of the one that it is an attempt at.
    sandbox: bool = False
    unasked: bool = False  # It runs any command without asking, as a shell does too.
    fork_of: str | None = None  # The session that it began as a copy of.
    mid_turn: bool = False  # It is lost, and a turn was running then.

    @property
    def is_listed(self) -> bool:
        """Whether `ls` shows it without `--all`. A failed command stays listed until somebody has seen it."""
        has_failed = bool(self.exit_code) and (self.unread or bool(self.service and not self.closed))
        return self.state != "ended" or has_failed or self.unmerged
