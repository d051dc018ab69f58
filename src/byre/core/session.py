"""A session inside the daemon. Its methods change it, store it and signal the change.

Only this package and the session's run write to its record. Everything else calls a method here.
"""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager

from byre.core.description import describe
from byre.core.events import Events
from byre.core.facts import Channel, apply_fact
from byre.core.signals import Signal, Signals
from byre.model.ending import Intent, Stop
from byre.model.errors import ByreError
from byre.model.facts import Fact
from byre.model.names import one_line
from byre.model.process import Process
from byre.model.records import CutOff, LaunchSpec, Leaving, RunRecord, SessionRecord, derive_state
from byre.model.session import Session as SessionInfo
from byre.model.turn import Turn
from byre.model.words import Colour, Mode, State
from byre.model.workspace import Conflict, WorkspaceRecord
from byre.store.journal import Journal
from byre.system import processes
from byre.system.clock import Clock
from byre.system.tasks import TaskGroup

_CHECKPOINT_WITHIN = 10.0


class SessionSignal(Signal, frozen=True):
    session: "Session"


class Changed(SessionSignal, frozen=True):
    """Its record, its queue or its viewers."""


class ConversationChanged(SessionSignal, frozen=True):
    pass


class RunStarted(SessionSignal, frozen=True):
    pass


class ProcessesChanged(SessionSignal, frozen=True):
    """Something under its agent may have started or exited."""


class EnterPressed(SessionSignal, frozen=True):
    """By a person, so a turn may be about to begin."""


class ScreenChanged(SessionSignal, frozen=True):
    """Sent while it is being previewed, and for each new picture of an observed pane."""


class StillBlocked(SessionSignal, frozen=True):
    """Its state is the same, but it may show another dialog."""


class Heard(SessionSignal, frozen=True):
    """Its agent has said something, and the record already reflects it."""

    fact: Fact
    at: float
    channel: Channel


class Removed(SessionSignal, frozen=True):
    pass


class Session:
    def __init__(
        self, record: SessionRecord, journal: Journal, events: Events, signals: Signals, clock: Clock, tasks: TaskGroup
    ) -> None:
        self.record = record
        self._journal = journal
        self._events = events
        self._signals = signals
        self.clock = clock
        self.tasks = TaskGroup(tasks)  # Cancelled when the session is removed.
        self.lock = asyncio.Lock()  # Held while a run is being started or stopped.
        self.workspace: WorkspaceRecord | None = None
        self.env: dict[str, str] | None = None  # That of its last run. It may hold secrets, so it is never stored.
        self.queued = 0
        self.turn: str | None = None  # The turn that it is in, whoever began it.
        self.reply = ""  # The start of its last reply, if that turn has ended.
        self.awaited_at = 0.0  # When a waiting caller was last told its state.
        self.holds: list[str] = []  # Why no turn may be handed over for now.
        self.checkpointing: asyncio.Task[None] | None = None  # After its last turn.
        self.has_typed_news = False  # What its agent must hear has been put into its input.
        self.is_removed = False
        self._has_sent_turn = False
        self._viewers, self._driven = 0, False
        self.shown = self.describe()  # As last announced.

    @property
    def id(self) -> str:
        return self.record.id

    @property
    def name(self) -> str:
        return self.record.name or self.record.default_name

    @property
    def state(self) -> State:
        return self.record.state

    @property
    def mode(self) -> Mode:
        return self.record.spec.mode

    @property
    def since(self) -> float:
        """When it entered its state, in steady time."""
        return self.clock.from_wall(self.record.since)

    @property
    def is_running(self) -> bool:
        return self.record.run.stop is None

    @property
    def is_observed(self) -> bool:
        return self.mode == "observed"

    @property
    def holds_agent(self) -> bool:
        return self.record.run.guest is not None or not self.record.run.plain

    @property
    def is_working(self) -> bool:
        """Its agent is in the middle of a turn. One that waits for an approval has done only part."""
        in_turn = self._has_sent_turn or self.state == "blocked" or (self.state == "working" and self.holds_agent)
        return self.is_running and in_turn

    @property
    def is_busy(self) -> bool:
        """The one definition of unfinished work."""
        return self.is_working or self.queued > 0

    @property
    def is_between_turns(self) -> bool:
        return not (self.is_working or (self.is_running and self.state == "starting"))

    @property
    def why_busy(self) -> str | None:
        if self.is_working:
            return "it waits for an answer" if self.state == "blocked" else "it is in the middle of a turn"
        return "it has messages queued" if self.queued else None

    @property
    def was_stopped_by_shutdown(self) -> bool:
        run = self.record.run
        return run.boot != processes.boot_id() or (run.exit is not None and run.exit.interrupted)

    def require_own(self, what: str) -> None:
        if self.is_observed and self.is_running:
            raise ByreError(
                "unsupported",
                f"{self.name!r} runs in another terminal, so byre cannot {what} it",
                f"`byre focus {self.id}` goes there, and `byre adopt {self.id}` brings it inside byre",
            )

    def require_here(self) -> None:
        if leaving := self.record.leaving:
            raise ByreError("busy", f"{self.name!r} is moving to {leaving.to}; try again once it has arrived")

    def describe(self) -> SessionInfo:
        return describe(self.record, self.workspace, self.queued, self.turn, self._viewers, driven=self._driven)

    # Storing and announcing.

    def save(self, *, durable: bool = False) -> None:
        """For a change that nobody is shown."""
        if not self.is_removed:
            self.record.revision += 1
            self._journal.put("sessions", self.id, self.record, durable=durable)

    def changed(self, at: float | None = None, *, durable: bool = False) -> None:
        """Store the record, and announce whatever is now different."""
        if self.is_removed:
            return
        record, before = self.record, self.shown
        state, _ = derive_state(record.run)
        if state != record.state:
            record.state, record.since = state, self.clock.to_wall(at or self.clock.now())
        self.save(durable=durable)
        self.shown = self.describe()
        if self.shown != before:
            self._events.emit("session.state" if state != before.state else "session.changed", self.id, self.shown)
        self.signal(Changed)

    def signal(self, kind: type[SessionSignal]) -> None:
        self._signals.emit(kind(self))

    # What people do to it.

    def rename(self, name: str) -> None:
        self.record.name = name
        self.changed(durable=True)

    def set_colour(self, colour: Colour | None) -> None:
        self.record.colour = colour
        self.changed(durable=True)

    def set_order(self, order: int) -> None:
        self.record.order = order
        self.changed(durable=True)

    def set_parent(self, parent: str) -> None:
        self.record.parent = parent
        self.changed()

    def set_viewers(self, count: int, *, driven: bool) -> None:
        self._viewers, self._driven = count, driven
        self.changed()

    def mark_seen(self, *, collected: bool = False) -> None:
        """Somebody has looked at it, given it input, or `collected` the reply of its last turn."""
        attention, self.record.used_at = self.record.attention, self.clock.now()
        if any(before := (attention.unread, attention.owed)):
            attention.seen(over=collected or self.record.run.activity == "idle")
            if (attention.unread, attention.owed) != before:
                self.changed()

    def mark_awaited(self) -> None:
        self.awaited_at = self.clock.now()

    def mark_told(self, ending: str) -> None:
        self.record.attention.told = ending
        self.save()

    # Its turns.

    def set_turns(self, latest: Turn, queued: int, active: str | None, *, has_sent_turn: bool) -> None:
        """`latest` is the turn that has just moved on."""
        self.queued, self.turn, self._has_sent_turn = queued, active, has_sent_turn
        self.reply = (latest.reply or "")[:2000]
        if latest.reply:
            self.record.last_turn = latest.id
        self.changed()

    def set_cut_off(self, cut_off: CutOff | None, goes_on_in: str | None = None) -> None:
        record = self.record
        if record.cut_off and goes_on_in:
            record.went_on = dict([*record.went_on.items(), (record.cut_off.turn, goes_on_in)][-5:])
        record.cut_off = cut_off
        self.save()

    def owe_steps(self, owes: bool) -> None:
        if owes != self.record.owes_steps:
            self.record.owes_steps = owes
            self.save()

    def end_work(self, at: float) -> None:
        self.record.worked_at = at
        self.save()

    async def checkpointed(self, within: float | None = _CHECKPOINT_WITHIN) -> None:
        """Whoever is told that a turn is over may edit a file at once, and that must not count as the turn's work."""
        if self.checkpointing and not self.checkpointing.done():
            await asyncio.wait([self.checkpointing], timeout=within)

    @property
    def news(self) -> str:
        """One line for the start of the next message, if its agent has something to hear."""
        return f"[{one_line(' '.join(self.record.untold), 3000)} Read files again before you rely on them.] " * bool(
            self.record.untold
        )

    def tell_agent(self, sentence: str | None) -> None:
        """None: it has been told all."""
        if sentence or self.record.untold:
            self.record.untold, self.has_typed_news = [*self.record.untold[-2:], sentence] if sentence else [], False
            self.save(durable=True)

    @contextmanager
    def hold(self, why: str) -> Iterator[None]:
        """Meanwhile no turn is handed over. Those that are queued show `why`."""
        self.holds.append(why)
        try:
            yield
        finally:
            self.holds.remove(why)
            self.changed()

    def hear(self, fact: Fact, at: float, channel: Channel, *, varies_model: bool = False) -> None:
        before = self.record.conversation
        apply_fact(self.record, fact, at, channel, varies_model=varies_model)
        if self.record.conversation != before:
            self.save(durable=True)
            self.signal(ConversationChanged)
        self._signals.emit(Heard(self, fact, at, channel))

    # Its folder.

    def load_workspace(self, workspace: WorkspaceRecord | None) -> None:
        """Set the workspace that its record already names, and announce nothing."""
        self.workspace = workspace
        self.shown = self.describe()

    def set_workspace(self, workspace: WorkspaceRecord | None) -> None:
        """Also called when that workspace has changed."""
        self.workspace, wanted = workspace, workspace.id if workspace else None
        if self.record.workspace != wanted or self.describe() != self.shown:
            self.record.workspace = wanted
            self.changed()

    def set_ports(self, ports: tuple[int, ...]) -> None:
        if ports != self.record.run.ports:
            self.record.run.ports = ports
            self.changed()

    def set_reaching(self, addresses: tuple[str, ...]) -> bool:
        """Whether that is a change."""
        if is_new := addresses != self.record.run.reaching:
            self.record.run.reaching = addresses
            self.changed()
        return is_new

    def decide_host(self, address: str, is_allowed: bool) -> None:
        self.record.run.hosts[address] = is_allowed
        self.save()

    def set_branch(self, branch: str | None) -> None:
        if branch != self.record.branch:
            self.record.branch = branch
            self.changed()

    def set_conflicts(self, conflicts: tuple[Conflict, ...]) -> None:
        if conflicts != self.record.conflicts:
            self.record.conflicts = conflicts
            self.changed()

    def repoint(self, folders: dict[str, str], old: str, new: str) -> None:
        """`old` is now `new`, and its own folders have moved, each from a key to its value."""
        if (boundary := self.record.spec.sandbox) and boundary.folder == old:
            self.record.spec.sandbox = boundary.moved(new)
        self.record.moved = True
        for spec in filter(None, (self.record.spec, self.record.guest_spec)):
            spec.cwd = folders.get(spec.cwd, spec.cwd)
        self.changed(durable=True)

    def note_folder(self, folder: str) -> None:
        """Record the folder that its agent says it is in."""
        self.record.run.folder = folder
        self.save()

    def follow_agent(self, folder: str, branch: str | None) -> None:
        """Its agent has gone to another checkout by itself."""
        record, spec = self.record, self.record.agent_spec
        spec.began_in = None if folder == spec.began_in else spec.began_in or spec.cwd
        spec.cwd = folder
        if spec is record.spec:
            record.branch = branch
        self.changed(durable=True)

    # Its runs.

    def carry_over(self, conversation: str | None, transcript: str | None, left: list[Process], resumed: bool) -> None:
        """Before `begin_run`: the conversation that the next run writes to, and what the last one `left` running."""
        record = self.record
        record.orphans = [*filter(processes.is_alive, record.orphans), *left]
        if conversation is None:
            if record.moved and resumed:  # It goes on in a copy.
                record.forked_from = record.conversation or record.forked_from
            record.forget_conversation()
        record.transcript, record.moved = transcript or record.transcript if conversation else None, False

    def become(self, other: SessionRecord, env: dict[str, str] | None) -> None:
        """While it is stopped: take the agent and the conversation of this copy of its record."""
        self.record.name, self.env = self.name, env  # The default name would follow the agent.
        self.record.take_agent_of(other)
        self.changed(durable=True)

    def set_unapproved(self, turns: tuple[str, ...]) -> None:
        self.record.unapproved = turns
        self.save(durable=True)

    def set_leaving(self, leaving: Leaving | None) -> None:
        self.record.leaving = leaving
        self.changed(durable=True)

    def begin_run(self, spec: LaunchSpec, run: RunRecord, env: dict[str, str] | None) -> None:
        record = self.record
        if run is not record.run:
            if spec.agent != record.spec.agent:
                record.name = self.name  # The default name would follow the agent.
            if spec.mode != "observed":  # A plan may have waited, and its agent starts only now.
                run.evidence.rhythm.started = run.bookmark.since = self.clock.now()
            run.jobs = [] if record.run.intent == "close" else record.run.jobs
            record.spec, record.run, record.guest_spec = spec, run, None
            record.attention.owed, record.usage = False, record.usage.counts()
        self.env, record.used_at = env, self.clock.now()
        self.changed(durable=True)

    def set_env(self, env: dict[str, str] | None) -> None:
        """For its next run."""
        self.env = env

    def intend(self, intent: Intent, awaited: str = "") -> None:
        """Its run is about to be stopped, for this reason."""
        run = self.record.run
        run.intent, run.awaited = intent, awaited
        if intent == "close" and run.stop:
            run.stop = run.stop if run.stop.state == "ended" else Stop("ended", "closed")
            self.record.attention.unread = False
        self.changed(durable=True)

    def abandon_restart(self) -> None:
        """It is lost until somebody starts it again."""
        if self.record.run.intent == "restart":
            self.record.run.intent = None
            self.changed()

    def disown_conversation(self, why: str) -> None:
        """Its agent has gone into a conversation that it must not write to, and is to be stopped."""
        run = self.record.run
        run.intent, run.again, run.failure = "fail", False, why
        self.record.forget_conversation()
        self.save(durable=True)

    def set_duplicate(self, duplicate: bool) -> None:
        self.record.run.duplicate = duplicate
        self.changed()

    def set_stop(self, stop: Stop, *, env: dict[str, str] | None = None, first_prompt: str = "") -> None:
        """Change how a run that has already stopped counts."""
        record = self.record
        record.run.stop, record.run.intent = stop, None
        self.env, record.first_prompt = env or self.env, first_prompt or record.first_prompt
        self.changed(durable=True)

    def blame_for_crash(self) -> None:
        """Its output crashed the last daemon's emulator."""
        self.record.run.strikes += 1
        self.save(durable=True)

    def mark_signalled(self) -> None:
        """Its agent was killed, and did not quit."""
        self.record.run.signalled = True
        self.save()
