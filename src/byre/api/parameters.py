"""What each operation takes. `session` is a name, an id, the start of an id, or a conversation id."""

from typing import Annotated, Literal, TypeVar

from msgspec import Meta, Struct, field

from byre.api.origin import Cells, Origin
from byre.model.driver import WantedRole
from byre.model.request import Reply
from byre.model.words import Colour, State

Seconds = Annotated[float, Meta(ge=0, le=1e9)]
Count = Annotated[int, Meta(ge=1, le=1_000_000)]
Pid = Annotated[int, Meta(ge=2, lt=2**31)]
Key = Annotated[str, Meta(min_length=1, max_length=1000)]


class Nothing(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    pass


Parameters = TypeVar("Parameters", bound=Nothing)


class OneSession(Nothing, frozen=True, kw_only=True):
    session: str


class New(Nothing, frozen=True, kw_only=True):
    agent: str | None = None  # None: `args` is any command.
    args: list[str] = []
    name: str | None = None
    cwd: str | None = None
    headless: bool = False
    prompt: str | None = None
    model: str | None = None
    system_prompt: str | None = None
    env: dict[str, str] = {}
    worktree: bool = False  # Work in a worktree of the folder's repository. `branch` and `base` imply it.
    branch: str | None = None
    base: str | None = None
    pull_request: Annotated[int, Meta(ge=1, lt=2**31)] | None = None  # Work on this one's branch, in a worktree.
    sandbox: bool | None = None  # None: as config.toml says.
    task: str | None = None  # Names the worktree in place of `prompt`, if the caller sends that itself.
    host: str | None = None  # Start it on this other machine.
    key: Key | None = None  # A second call with the same key makes no second session.
    origin: Origin | None = None  # Without it, the run gets the user's log-in environment.


class List(Nothing, frozen=True, kw_only=True):
    all: bool = False
    states: list[State] = []
    under: str | None = None  # Only those whose folder is this one or inside it.
    origin: Origin | None = None  # Its variables lead to the terminal programs to observe.


class Rename(OneSession, frozen=True, kw_only=True):
    name: str


class Paint(OneSession, frozen=True, kw_only=True):
    colour: Colour | None


class Move(OneSession, frozen=True, kw_only=True):
    to: int  # From 0. A place beyond either end means that end.


class Restart(OneSession, frozen=True, kw_only=True):
    env: dict[str, str] = {}
    origin: Origin | None = None


class Switch(OneSession, frozen=True, kw_only=True):
    """Give one of `to`, `agent` and `host`."""

    to: Literal["terminal", "headless"] | None = None
    agent: str | None = None
    host: str | None = None  # "local" is this machine.
    cwd: str | None = None  # With `host`, its checkout of the repository.
    force: bool = False
    key: Key | None = None
    origin: Origin | None = None


class Resume(Restart, frozen=True, kw_only=True):
    """`session` may also be any conversation in an agent's store."""


class Fork(OneSession, frozen=True, kw_only=True):
    agent: str | None = None  # Another account or agent.
    name: str | None = None
    key: Key | None = None
    origin: Origin | None = None


class Restore(Nothing, frozen=True, kw_only=True):
    dry_run: bool = False
    go_on: bool = field(default=False, name="continue")  # Tell those that were in mid-turn to go on.
    host: str | None = None  # Those of another machine, and not this one's.
    origin: Origin | None = None


class Forget(Nothing, frozen=True, kw_only=True):
    sessions: list[str] = []
    lost: bool = False  # All that `restore` would try.


class Search(Nothing, frozen=True, kw_only=True):
    words: Annotated[str, Meta(max_length=1000)] = ""
    agents: list[str] = []
    under: str | None = None
    since: float | None = None
    limit: Annotated[int, Meta(ge=1, le=10_000)] = 20
    origin: Origin | None = None


class ReadPast(OneSession, frozen=True, kw_only=True):
    """`session` may also be any conversation in an agent's store."""

    turns: Annotated[int, Meta(ge=1, le=1_000_000)] = 20
    before: str | None = None
    origin: Origin | None = None


class Focus(OneSession, frozen=True, kw_only=True):
    origin: Origin | None = None


class Adopt(Focus, frozen=True, kw_only=True):
    timeout: Seconds | None = None


class Jobs(Nothing, frozen=True, kw_only=True):
    session: str | None = None  # None: all of them.


class StopJob(Jobs, frozen=True, kw_only=True):
    pid: Pid


class Lease(Nothing, frozen=True, kw_only=True):
    pid: Pid
    description: str = ""
    session: str | None = None  # None: the one that the caller is inside.
    origin: Origin | None = None


class Expiring(OneSession, frozen=True, kw_only=True):
    stamp: float | None = None  # From `sessions.stamp`. The call is refused if that was over 3 s ago.


class Keys(Expiring, frozen=True, kw_only=True):
    keys: Annotated[list[str], Meta(min_length=1, max_length=10_000)]
    request: str | None = None  # Press them only if this request is open; if empty, only if none is.


class Interrupt(Expiring, frozen=True, kw_only=True):
    turn: str | None = None  # Only if this is still the session's `turn`; if empty, only if it has none.


class Read(OneSession, frozen=True, kw_only=True):
    lines: Count | None = None
    peek: bool = False  # Do not mark an ended session as read.


class Transcript(OneSession, frozen=True, kw_only=True):
    turns: Count | None = None  # Only the last so many.


class ReadConversation(OneSession, frozen=True, kw_only=True):
    turns: Annotated[int, Meta(ge=0, le=1_000_000)] = 20  # 0: only `queued`.
    before: str | None = None
    after: str | None = None


class Wait(Nothing, frozen=True, kw_only=True):
    sessions: list[str]
    until: list[State] = []
    any: bool = False
    timeout: Seconds | None = None


class Attach(OneSession, frozen=True, kw_only=True):
    wish: WantedRole = "drive"
    size: tuple[Cells, Cells]
    again: bool = False  # The terminal shows this session already, from before the daemon restarted.
    typed: str = ""  # Keys that the client has read already.
    origin: Origin | None = None


class View(OneSession, frozen=True, kw_only=True):
    """The query of a terminal's WebSocket."""

    wish: WantedRole = "drive"
    cols: Cells = 80
    rows: Cells = 24
    tile: bool = False  # Only watch, and get the last rows that fit this size, not the whole screen.
    tab: Annotated[str, Meta(max_length=100)] = ""  # A driver with the same one, from the same device, is replaced.


class Send(OneSession, frozen=True, kw_only=True):
    text: str
    key: Key | None = None  # A second call with the same key sends nothing, and gives the first one's turn.
    wait: bool = False
    timeout: Seconds | None = None
    on_request: Literal["return", "wait", "deny"] = "return"
    create: New | None = None  # Make a headless session of that name if there is none.
    origin: Origin | None = None


class SentKey(OneSession, frozen=True, kw_only=True):
    key: Key


class OneTurn(Nothing, frozen=True, kw_only=True):
    turn: str


class WaitTurn(OneTurn, frozen=True, kw_only=True):
    timeout: Seconds | None = None
    on_request: Literal["return", "wait"] = "return"
    through_limits: bool = False  # With continue_after_limit, wait for the turn that goes on at the reset.


class Approve(Nothing, frozen=True, kw_only=True):
    request: str
    always: bool = False
    repository: bool = False  # Allow a sandbox's `address` from now on, in this repository only.


class Deny(Nothing, frozen=True, kw_only=True):
    request: str
    reason: str = ""


class Answer(Nothing, frozen=True, kw_only=True):
    request: str
    answers: list[str | Reply]  # A string is read as a label, then as a number, then as free text.


class Follow(Nothing, frozen=True, kw_only=True):
    since: Annotated[int, Meta(ge=0, le=2**62)] | None = None  # None: from now on.
    session: str | None = None


class Web(Nothing, frozen=True, kw_only=True):
    port: Annotated[int, Meta(ge=0, le=65535)] | None = None
    bind: str | None = None
    cert: str | None = None
    key: str | None = None
    public_url: str | None = None
    token: bool = False  # Also pair a script, and give its token.


class Pair(Nothing, frozen=True, kw_only=True):
    name: str = ""  # Empty: the browser names itself.
    here: bool = False  # For a browser on this machine, which needs no proxy.
    view_only: bool = False  # It can read, but not type, approve or start.


class Redeem(Nothing, frozen=True, kw_only=True):
    name: str = ""
    code: str


class OneDevice(Nothing, frozen=True, kw_only=True):
    device: str  # Its id or its name.
