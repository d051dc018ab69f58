"""A session as it is stored. Fields may be added, with defaults; anything else needs a migration."""

from typing import Any

from msgspec import Struct, field

from byre.model.attention import Attention
from byre.model.ending import Exit, Intent, Stop
from byre.model.evidence import Evidence
from byre.model.facts import Status
from byre.model.job import JobRecord
from byre.model.place import Place
from byre.model.process import Process
from byre.model.reports import ResumeReport
from byre.model.usage import Usage
from byre.model.words import Activity, Colour, Mode, State
from byre.model.workspace import Conflict


class LaunchSpec(Struct, omit_defaults=True):
    """How to start the session's agent again. It holds no value of a variable that could be secret."""

    agent: str
    mode: Mode
    cwd: str
    like: str | None = None  # The built-in agent behind a configured one.
    store: str | None = None  # The agent's own folder, which stands for its account.
    args: list[str] = []
    variables: dict[str, str | None] = {}  # None: it must not be set.
    needs: list[str] = []  # The names of the credential variables that the first run had.
    given: list[str] = []  # The names of the variables that were set for this session alone.
    checks: dict[str, str] = {}  # For variables that are not stored, what tells another value from the first.
    began_in: str | None = None  # The folder that the agent left for a worktree of its own making.
    model: str | None = None
    system_prompt: str | None = None
    permission_mode: str | None = None
    size: tuple[int, int] = (120, 40)
    umask: int = 0o022


class Bookmark(Struct, omit_defaults=True):
    """How far a transcript has been followed."""

    since: float  # Older records belong to earlier runs.
    path: str | None = None
    offset: int | None = None
    reader: dict[str, Any] = {}
    latest: float = 0.0  # The time of the newest record that was read.
    subagents: dict[str, "Bookmark"] = {}  # By path. Only their tokens count.


class RunRecord(Struct, omit_defaults=True):
    """Invariant: all of it, and every event stored with it, reflects the keeper's stream up to `seen` exactly."""

    id: str
    boot: str
    evidence: Evidence
    bookmark: Bookmark
    token: str  # Signs the program's resume reports.
    first_size: tuple[int, int] = (120, 40)
    plain: bool = False
    keeper: Process | None = None
    process: Process | None = None
    seen: int = 0
    writes: int = 0  # The number of the last write that was ordered.
    activity: Activity = "starting"
    reason: str = ""
    background: tuple[str, ...] = ()
    title: str = ""
    guest: str | None = None  # The agent that was started by hand in this shell.
    foreground: int = 0  # The process group that gave the evidence.
    drafting: bool = False  # There has been typing since the last Enter.
    protocol: dict[str, Any] = {}
    asking: dict[str, Status] = {}  # A headless agent's open requests, by key.
    unblocked: Status | None = None  # What it was doing before the first of them.
    stderr: str = ""  # The end of it.
    resumable: bool = False  # It has reported a resume command, and not withdrawn it.
    again: bool = False  # It is not its session's first.
    notes: tuple[str, ...] = ()  # What the user should know about how it was started.
    model: str | None = None  # The one that the agent named last.
    folder: str = ""  # The one that the agent named last.
    priced: bool = False  # The agent tells its cost as it goes.
    busy_at: float = 0.0  # When it last stopped being in a turn.
    residents: list[Process] | None = None  # Its own servers and workers, which are not background work.
    jobs: list[JobRecord] = []
    place: Place | None = None  # Of an observed run, if byre can reach its pane.
    root: Process | None = None  # The first process of an observed run's terminal.
    registered: bool = False  # It is observed, and has registered itself.
    duplicate: bool = False  # An agent outside byre has its conversation open too.
    hooked: bool = False  # A hook has named the conversation, so the files, which lag, are not asked.
    out_of_reach: bool = False  # Its keeper lives, but has no socket.
    signalled: bool = False
    strikes: int = 0  # How often its output has brought the emulator down.
    intent: Intent | None = None
    failure: str = ""  # Why, when the intent is to fail it.
    exit: Exit | None = None
    stop: Stop | None = None
    released: bool = False  # Its keeper is gone and its folder removed.


class SessionRecord(Struct, omit_defaults=True, rename={"spec": "recipe", "guest_spec": "guest_recipe"}):
    id: str
    number: int  # Never reused. Orders the sessions and makes the default name.
    created: float
    spec: LaunchSpec
    run: RunRecord  # The current one, or the last.
    name: str = ""
    colour: Colour | None = None
    order: int | None = None  # Once it has been moved. Until then, its number.
    key: str | None = None  # The creator's, so that a retry makes no second session.
    parent: str | None = None
    conversation: str | None = None
    transcript: str | None = None
    first_prompt: str = ""
    spoken: bool = False  # The conversation has had a turn.
    transcribed: bool = False  # The conversation is known to have reached a transcript.
    forked_from: str | None = None
    resume: ResumeReport | None = None
    guest_spec: LaunchSpec | None = None  # For the agent that is open in this shell.
    orphans: list[Process] = []  # What earlier runs left running, for `close` to find.
    mid_turn: bool = False  # A turn was running when it was lost.
    used_at: float = 0.0
    last_turn: str | None = None  # The newest one with a reply, in this conversation.
    branch: str | None = None
    workspace: str | None = None
    moved: bool = False  # It was given another folder since its last run.
    conflicts: tuple[Conflict, ...] = ()
    usage: Usage = field(default_factory=Usage)
    attention: Attention = field(default_factory=Attention)
    state: State = "starting"
    since: float = 0.0
    revision: int = 0  # Rises with every change, to tell the newer of two copies.

    def forget_conversation(self) -> None:
        self.conversation = self.transcript = self.last_turn = None
        self.first_prompt, self.spoken, self.transcribed = "", False, False
        self.usage = self.usage.without_counts()

    @property
    def agent_spec(self) -> LaunchSpec:
        """That of the agent in front: in a shell, whichever was started there."""
        return self.guest_spec or self.spec

    @property
    def never_began(self) -> bool:
        return self.state == "lost" and self.run.keeper is None and self.run.seen == 0

    @property
    def default_name(self) -> str:
        return f"{self.spec.agent}-{self.number}"


def work_behind(run: RunRecord) -> tuple[str, ...]:
    """In the agent's own words where it has any."""
    if run.stop and run.intent:
        return ()
    said = () if run.stop else run.background
    return (*said, *(job.description for job in run.jobs if job.leased or not said))


def derive_state(run: RunRecord) -> tuple[State, str]:
    """The state and its reason, from three facts: is it running, what is it doing, what work lives behind it."""
    if run.stop and run.intent == "restart":
        return "starting", "restarting"
    if (run.stop.state == "ended" if run.stop else run.activity == "idle") and (work := work_behind(run)):
        return "background", ", ".join(work)
    if run.stop:
        return run.stop.state, run.stop.reason
    return run.activity, run.reason or "its conversation is also open outside byre" * run.duplicate
