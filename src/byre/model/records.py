"""A session as it is stored. Fields may be added, with defaults; anything else needs a migration."""

from typing import Any

from msgspec import Struct, field, structs

from byre.model.attention import Attention
from byre.model.ending import Exit, Intent, Stop
from byre.model.evidence import Evidence
from byre.model.facts import Status, TurnEnded
from byre.model.job import JobRecord
from byre.model.place import Place
from byre.model.process import Process
from byre.model.reports import ResumeReport
from byre.model.usage import Usage
from byre.model.words import Activity, Colour, Mode, State
from byre.model.workspace import Conflict, is_within

# The fields of a record that change with its agent or account.
_OF_ITS_AGENT = (
    *("spec", "conversation", "transcript", "first_prompt", "spoken", "transcribed", "forked_from", "resume"),
    *("last_turn", "usage", "former", "cut_off", "went_on", "fell_back_from"),
)


class Boundary(Struct, frozen=True, omit_defaults=True):
    """A session's sandbox."""

    folder: str  # The only one of the user's that it can write to.
    agent: str | None = None  # Whose log-in, state and provider it has.
    like: str | None = None
    given: tuple[str, ...] = ()  # The names of further variables that it gets.
    # The folders in which it and those that started it have run. It has their conversations, and not their settings.
    began_in: tuple[str, ...] = ()

    def moved(self, folder: str) -> "Boundary":
        inner = (folder + each[len(self.folder) :] for each in self.began_in if is_within(each, self.folder))
        return structs.replace(self, folder=folder, began_in=(*self.began_in, *inner))


class Earlier(Struct, frozen=True):
    """The part of a session that other agents had, up to its last handover."""

    record: str  # The file that its agent may read. The same is beside it as JSON.
    until: float
    title: str
    cost_usd: float = 0.0


class CutOff(Struct, frozen=True, omit_defaults=True):
    """A usage limit has ended this turn, and nothing has carried it on."""

    turn: str
    deny_requests: bool = False
    is_handled: bool = False  # Its fallbacks have been tried, and the choices offered.
    waits: bool = False  # A person has chosen to go on at the reset.


class Leaving(Struct, frozen=True, omit_defaults=True):
    """It is stopped for a move to another machine, and nothing may start it or change its queue."""

    move: str
    to: str
    was_running: bool
    files: str = ""  # The snapshot that travels.
    is_released: bool = False  # The other machine may have it by now, so only the mover can call it off.


class LaunchSpec(Struct, omit_defaults=True):
    """How to start the session's agent again. It holds no value of a variable that could be secret."""

    agent: str
    mode: Mode
    cwd: str
    like: str | None = None  # The built-in agent that a configured one is based on.
    store: str | None = None  # The agent's own data folder, which identifies its account.
    args: list[str] = []
    variables: dict[str, str | None] = {}  # None: it must not be set.
    needs: list[str] = []  # The names of the credential variables that the first run had.
    given: list[str] = []  # The names of the variables that were set for this session alone.
    # For each variable that is not stored, a digest that shows whether its value has changed.
    checks: dict[str, str] = {}
    began_in: str | None = None  # Its folder before the agent moved to a worktree that it made itself.
    model: str | None = None
    system_prompt: str | None = None
    permission_mode: str | None = None
    size: tuple[int, int] = (120, 40)
    umask: int = 0o022
    sandbox: Boundary | None = None
    earlier: Earlier | None = None


class Bookmark(Struct, omit_defaults=True):
    """How far a transcript has been followed."""

    since: float  # Older records belong to earlier runs.
    path: str | None = None
    offset: int | None = None
    reader: dict[str, Any] = {}
    latest: float = 0.0  # The time of the newest record that was read.
    puzzled: bool = False  # The open turn has a record of an unknown kind.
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
    reaper: Process | None = None  # In a sandbox, this adopts the orphans in the keeper's place.
    hosts: dict[str, bool] = {}  # Whether its sandbox may reach them, as a person has decided for this run.
    reaching: tuple[str, ...] = ()  # The hosts for which something in its sandbox is waiting.
    unasked: bool = False
    seen: int = 0
    writes: int = 0  # The number of the last write sent to the keeper.
    activity: Activity = "starting"
    reason: str = ""
    background: tuple[str, ...] = ()
    title: str = ""
    guest: str | None = None  # The agent that was started by hand in this shell.
    foreground: int = 0  # The process group that the evidence is about.
    drafting: bool = False  # There has been typing since the last Enter.
    protocol: dict[str, Any] = {}
    asking: dict[str, Status] = {}  # A headless agent's open requests, by key.
    unblocked: Status | None = None  # Its status before the first open request.
    stderr: str = ""  # The tail of its standard error.
    resumable: bool = False  # It has reported a resume command, and not withdrawn it.
    again: bool = False  # It is not the session's first run.
    unknown: tuple[str, ...] = ()  # The first few kinds of record or message that byre did not know.
    held_ending: TurnEnded | None = None  # What its protocol said of a turn, until its transcript has had its say.
    notes: tuple[str, ...] = ()  # What the user should know about how it was started.
    model: str | None = None  # As last reported by the agent.
    folder: str = ""  # The working folder, as last reported by the agent.
    priced: bool = False  # The agent reports its cost itself.
    busy_at: float = 0.0  # When its last turn ended.
    residents: list[Process] | None = None  # Its own servers and workers, which are not background work.
    jobs: list[JobRecord] = []
    ports: tuple[int, ...] = ()  # On which it, as a service, or its jobs listen.
    place: Place | None = None  # Of an observed run, if byre can reach its pane.
    root: Process | None = None  # The first process of an observed run's terminal.
    registered: bool = False  # It is observed, and has registered itself.
    duplicate: bool = False  # An agent outside byre has its conversation open too.
    named: str | None = None  # The conversation that the agent's own files last named.
    hooked: bool = False  # A hook has named the conversation, so the agent's files, which lag, are not read for it.
    out_of_reach: bool = False  # Its keeper is running, but its socket is gone.
    signalled: bool = False
    strikes: int = 0  # How often its output has crashed or hung the emulator.
    intent: Intent | None = None
    awaited: str = ""  # What a restart waits for.
    failure: str = ""  # The reason, when `intent` is "fail".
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
    order: int | None = None  # Its position in lists, once it has been moved. Until then `number` is used.
    key: str | None = None  # The creator's idempotency key, so that a retry makes no second session.
    parent: str | None = None
    conversation: str | None = None
    transcript: str | None = None
    first_prompt: str = ""
    spoken: bool = False  # The conversation has had a turn.
    transcribed: bool = False  # The conversation is known to have reached a transcript.
    forked_from: str | None = None
    fork_of: str | None = None  # The session that it began as a copy of.
    resume: ResumeReport | None = None
    guest_spec: LaunchSpec | None = None  # For the agent that is open in this shell.
    orphans: list[Process] = []  # What earlier runs left running, for `close` to find.
    mid_turn: bool = False  # A turn was running when it was lost.
    used_at: float = 0.0
    worked_at: float = 0.0  # When its last turn ended, in wall time, as nearly as is known.
    owes_steps: bool = False  # A turn has begun, and the steps after it are not done.
    untold: list[str] = []  # What its agent must hear with the next turn.
    owner: str | None = None  # The session that it is a service or a shell of.
    service: str | None = None
    task: str | None = None  # The one that it is an attempt at.
    former: tuple[tuple[str, str], ...] = ()  # The store and the id of each conversation that it has left behind.
    cut_off: CutOff | None = None
    went_on: dict[str, str] = {}  # For the last few turns that met a limit, the turn that carried each on.
    fell_back_from: str | None = None  # The agent whose list of fallbacks it is going through.
    leaving: Leaving | None = None
    unapproved: tuple[str, ...] = ()  # Queued turns that came from a host. They hold the queue until a person agrees.
    last_turn: str | None = None  # The latest turn of this conversation that has a reply.
    branch: str | None = None
    workspace: str | None = None
    moved: bool = False  # It was given another folder since its last run.
    conflicts: tuple[Conflict, ...] = ()
    usage: Usage = field(default_factory=Usage)
    attention: Attention = field(default_factory=Attention)
    state: State = "starting"
    since: float = 0.0
    revision: int = 0  # Incremented on every change, to identify the newer of two copies.

    def take_agent_of(self, other: "SessionRecord") -> None:
        for name in _OF_ITS_AGENT:
            setattr(self, name, getattr(other, name))

    def forget_conversation(self) -> None:
        self.conversation = self.transcript = self.last_turn = None
        self.first_prompt, self.spoken, self.transcribed = "", False, False
        self.usage = self.usage.without_counts()

    @property
    def agent_spec(self) -> LaunchSpec:
        """The spec of the foreground agent. In a shell, that is the agent that was started there."""
        return self.guest_spec or self.spec

    @property
    def never_began(self) -> bool:
        return self.state == "lost" and self.run.keeper is None and self.run.seen == 0

    @property
    def default_name(self) -> str:
        return f"{self.spec.agent}-{self.number}"


def background_work(run: RunRecord) -> tuple[str, ...]:
    """Descriptions of its background work. The agent's own are preferred to the list of processes."""
    if run.stop and run.intent:
        return ()
    reported = () if run.stop else run.background
    return (*reported, *(job.description for job in run.jobs if job.leased or not reported))


def derive_state(run: RunRecord) -> tuple[State, str]:
    """The state and its reason, from whether it is running, what it is doing, and its background work."""
    if run.stop and run.intent == "restart":
        return "starting", run.awaited or "restarting"
    if (run.stop.state == "ended" if run.stop else run.activity == "idle") and (work := background_work(run)):
        return "background", ", ".join(work)
    if run.stop:
        return run.stop.state, run.stop.reason
    if run.reaching and run.activity == "working":
        return "blocked", f"asks to reach {', '.join(run.reaching)}"
    return run.activity, run.reason or "its conversation is also open outside byre" * run.duplicate
