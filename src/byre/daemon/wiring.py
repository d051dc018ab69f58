"""Makes the daemon's parts, joins them, and resumes where the last daemon left off."""

import logging
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from byre.agents.configuration import Configuration
from byre.api.operations import OPERATIONS
from byre.core.events import Events
from byre.core.listing import Listing
from byre.core.registry import Registry
from byre.core.session import (
    Changed,
    ConversationChanged,
    EnterPressed,
    Heard,
    ProcessesChanged,
    Removed,
    RunStarted,
    StillBlocked,
)
from byre.core.signals import Signals
from byre.daemon.claim import Claim
from byre.daemon.delegation import Delegation
from byre.daemon.dispatch import Dispatcher, Table, table_of
from byre.daemon.guard_rail import GuardRail
from byre.daemon.handlers.attach import AttachHandlers
from byre.daemon.handlers.conversation import ConversationHandlers
from byre.daemon.handlers.daemon import DaemonHandlers
from byre.daemon.handlers.lifecycle import LifecycleHandlers
from byre.daemon.handlers.moves import MoveHandlers
from byre.daemon.handlers.notify import NotifyHandlers
from byre.daemon.handlers.observing import ObservingHandlers
from byre.daemon.handlers.preview import PreviewHandlers
from byre.daemon.handlers.restore import RestoreHandlers
from byre.daemon.handlers.sessions import SessionHandlers
from byre.daemon.handlers.shipping import ShippingHandlers
from byre.daemon.handlers.tasks import TaskHandlers
from byre.daemon.handlers.turns import TurnHandlers
from byre.daemon.handlers.undo import UndoHandlers
from byre.daemon.handlers.uninstall import UninstallHandlers
from byre.daemon.handlers.workspaces import WorkspaceHandlers
from byre.daemon.hosts.mover import Mover
from byre.daemon.hosts.roster import Roster
from byre.daemon.hosts.router import Router
from byre.daemon.hosts.serving import Serving
from byre.daemon.hosts.task_router import TaskRouter
from byre.daemon.housekeeping import sweep_periodically
from byre.daemon.repair import Repair
from byre.daemon.sandbox_gate import SandboxGate
from byre.daemon.timekeeping import keep_time
from byre.daemon.web.devices import DeviceRevoked
from byre.daemon.web.handlers import WebHandlers
from byre.history.history import History
from byre.lifecycle.admission import Admission
from byre.lifecycle.companions import Companions
from byre.lifecycle.folder_trust import FolderTrust
from byre.lifecycle.forgetting import Forgetter
from byre.lifecycle.one_writer import OneWriter
from byre.lifecycle.planning import Planner
from byre.lifecycle.recovery import Recovery, load_records
from byre.lifecycle.restore import Restorer
from byre.lifecycle.sending import Sender
from byre.lifecycle.sleep import Sleep
from byre.lifecycle.supervisor import Supervisor
from byre.lifecycle.transcript_copies import TranscriptCopies
from byre.moves.accounts import Accounts
from byre.moves.agents import AgentMoves
from byre.moves.arrivals import Arrivals
from byre.moves.consent import Consent
from byre.moves.departures import Departures
from byre.moves.entry import Entry
from byre.moves.limits import Limits
from byre.notify.notices import Notices
from byre.notify.notifier import Notifier
from byre.observing.adoption import Adoption
from byre.observing.observer import Observer
from byre.runs.crash_guard import CrashGuard
from byre.runs.jobs import Jobs
from byre.runs.ports import PortFinder
from byre.runs.runs import Runs
from byre.runs.screen import Screens
from byre.store.journal import Journal
from byre.store.screen_snapshots import ScreenSnapshots
from byre.system.clock import clock
from byre.system.paths import Home
from byre.system.tasks import TaskGroup
from byre.tasks.adding import Adder
from byre.tasks.attempts import Attempts
from byre.tasks.board import Board
from byre.tasks.environments import Environments
from byre.tasks.results import Results
from byre.tasks.scheduler import Scheduler
from byre.turns.archive import Archive
from byre.turns.host_requests import HostRequests
from byre.turns.recorder import Recorder
from byre.turns.requests import RequestListed, Requests
from byre.turns.steps import Step, TurnSteps
from byre.turns.turns import Turns
from byre.undo.checkpoints import Checkpoints
from byre.undo.past import Past
from byre.undo.undoing import Undoer
from byre.workspaces import agent_worktrees
from byre.workspaces.changes import ChangeTracker
from byre.workspaces.checks import Checks
from byre.workspaces.cleanup import WorktreeCleanup
from byre.workspaces.commands import Commands
from byre.workspaces.publishing import Publisher
from byre.workspaces.pull_requests import PullRequests
from byre.workspaces.review import Review, WorkMerged
from byre.workspaces.sandboxes import Sandboxes
from byre.workspaces.setup import Setups
from byre.workspaces.trash import Trash
from byre.workspaces.workspaces import Workspaces
from byre.workspaces.worktrees import Worktrees

log = logging.getLogger(__name__)

_EVENTS_POSSIBLY_LOST = 1_000_000


class Wired(NamedTuple):
    dispatcher: Dispatcher
    repair: Repair
    runs: Runs
    journal: Journal


async def wire(home: Home, claim: Claim, tasks: TaskGroup, retire: Callable[[], None]) -> Wired:
    journal = Journal(Path(home.database))
    keep_time(journal, tasks)
    configuration, snapshots = Configuration(home), ScreenSnapshots(home.screen_snapshots)
    events, signals = Events(journal), Signals()
    registry = Registry(await load_records(home, journal, snapshots), journal, events, signals, clock, tasks)

    screens = Screens(snapshots, CrashGuard(home.crash), configuration, journal)
    runs = Runs(home, registry, journal, configuration, screens, tasks)
    jobs = Jobs(registry, configuration)

    workspaces = Workspaces(registry, journal, events, signals)
    commands = Commands(journal, configuration, workspaces)
    sandboxes = Sandboxes(home, registry, journal, events, configuration, workspaces, tasks)
    setups, trash = Setups(home, events, commands, workspaces, sandboxes), Trash(home, journal, workspaces)
    changes = ChangeTracker(home, registry, workspaces, tasks)
    cleanup = WorktreeCleanup(home, workspaces, setups, runs, changes, trash)
    pull_requests = PullRequests(home, workspaces, cleanup, tasks)
    worktrees = Worktrees(home, journal, workspaces, setups, cleanup, trash, pull_requests, tasks)
    checks = Checks(home, workspaces, commands, changes, sandboxes, tasks)
    review = Review(home, workspaces, changes, cleanup, runs, checks, signals)
    publisher = Publisher(workspaces, review, pull_requests)

    checkpoints = Checkpoints(home, registry, tasks)
    past = Past(checkpoints, review)
    undoer = Undoer(registry, workspaces, changes, checkpoints, past, tasks)

    copies = TranscriptCopies(home, registry, configuration, tasks)
    recorder = Recorder(journal)
    steps = TurnSteps(
        before=[
            Step("its sandbox is catching up with the repository", sandboxes.sync),
            Step("a checkpoint of its files is being taken", checkpoints.before_turn),
        ],
        after=[
            Step("its sandbox's commits are being brought out", sandboxes.sync),
            Step("a checkpoint of its files is being taken", checkpoints.after_turn, is_checkpoint=True),
            Step("its transcript is being copied", copies.after_turn),
            Step("its conversation is being recorded", Archive(runs, recorder).after_turn),
        ],
    )
    turns = Turns(registry, runs, journal, events, configuration, steps, recorder)
    requests = Requests(registry, runs, turns, journal, events, signals)
    hosts = HostRequests(home, registry, configuration, turns, requests)

    folders = FolderTrust(journal)
    planner, admission = Planner(home, configuration, screens, folders, sandboxes), Admission(registry, configuration)
    supervisor = Supervisor(registry, runs, planner, admission, workspaces, worktrees, copies)
    one_writer = OneWriter(home, registry, runs)
    sender = Sender(registry, supervisor, turns, tasks)
    sleep = Sleep(registry, runs, configuration, tasks)
    restorer = Restorer(registry, configuration, supervisor, planner, admission, copies, sleep, turns, tasks)
    forgetter, recovery = Forgetter(registry, runs, turns), Recovery(home, registry, runs, journal, screens)
    companions = Companions(registry, runs, workspaces, commands, supervisor, forgetter)

    accounts = Accounts(journal, clock)
    moves = AgentMoves(home, configuration, signals, runs, planner, supervisor, turns)
    limits = Limits(registry, configuration, events, signals, accounts, moves, turns, requests)
    departures = Departures(home, registry, signals, runs, supervisor, turns, checkpoints, cleanup, forgetter, tasks)
    entry = Entry(home, registry, configuration, commands, planner, admission)
    consent = Consent(registry, turns, requests)
    arrivals = Arrivals(home, registry, journal, entry, supervisor, turns, checkpoints, consent, tasks)

    board, environments = Board(journal, events, signals, clock), Environments(registry, configuration)
    results, adder = (
        Results(board, registry, review, publisher),
        Adder(home, board, configuration, commands, environments),
    )
    attempts = Attempts(board, registry, journal, signals, supervisor, turns, checks, results, limits)
    scheduler = Scheduler(
        board, registry, journal, events, signals, configuration, environments, attempts, sleep, tasks
    )

    observer = Observer(home, registry, runs, journal, configuration, tasks)
    adoption = Adoption(home, runs, supervisor, admission, configuration, signals)
    history = History(home, registry, journal, configuration, tasks)
    guard = GuardRail(registry, configuration)
    web = WebHandlers(home, journal, guard, signals)
    notices = Notices(registry, runs, events, turns, requests)
    notifier = Notifier(journal, events, web.page, signals, registry, tasks)

    lifecycle = LifecycleHandlers(registry, runs, signals, supervisor, sleep, sender, cleanup, guard, moves)
    notify = NotifyHandlers(guard, notifier)
    handlers = table_of(
        SessionHandlers(
            registry, runs, signals, configuration, Listing(registry, tasks), history, observer, changes, pull_requests
        ),
        ConversationHandlers(registry, runs, turns, history),
        PreviewHandlers(registry, runs, signals),
        TurnHandlers(registry, runs, guard, turns, requests, hosts, sender, limits, consent),
        lifecycle,
        RestoreHandlers(registry, configuration, forgetter, supervisor, restorer, history, observer, guard, scheduler),
        TaskHandlers(registry, signals, guard, board, adder, scheduler, results),
        WorkspaceHandlers(home, registry, guard, workspaces, commands, worktrees, cleanup, review, past, folders),
        MoveHandlers(registry, guard, accounts, departures, arrivals),
        UndoHandlers(registry, past, undoer),
        ShippingHandlers(registry, guard, companions, checks, publisher, sender),
        ObservingHandlers(registry, runs, observer, adoption, jobs),
        DaemonHandlers(home, registry, runs, journal, configuration, events, retire),
        UninstallHandlers(registry, runs, configuration, guard, scheduler, workspaces, cleanup, sandboxes, copies),
        notify,
        web,
        gate := SandboxGate(registry, configuration, turns, hosts, sandboxes, board),
    )

    # Another machine is served this one's own handlers. Clients reach those, and hosts, through the router.
    own = Table(handlers, lifecycle.seat)
    serving = Serving(registry, journal, events, guard, Dispatcher(own, configuration, journal, lambda: None, tasks))
    roster = Roster(registry, journal, events, guard, serving.greeting.daemon, tasks)
    router = Router(own, roster, guard, registry, events)
    routed = router.handlers()
    attach = AttachHandlers(
        registry, runs, signals, configuration, guard, roster, router.seat, routed["sessions.shell"]
    )
    mover, task_router = Mover(router, routed, journal, tasks), TaskRouter(home, router, scheduler)
    table = Table(routed | table_of(roster, serving, attach, task_router, mover), router.seat)
    assert table.keys() == OPERATIONS.keys()
    delegation = Delegation(registry, runs, configuration, requests, table)
    gate.guard(table)
    dispatcher = web.dispatcher = Dispatcher(table, configuration, journal, retire, tasks)

    # Listeners are called in this order.
    signals.on(Heard, accounts.on_heard, turns.on_heard, requests.on_heard, agent_worktrees.on_heard)
    signals.on(Changed, turns.on_changed, requests.on_changed, workspaces.on_changed, changes.on_changed)
    signals.on(Changed, copies.on_changed, sender.on_changed, sleep.on_changed, jobs.on_changed)
    signals.on(Changed, PortFinder(registry).on_changed, checkpoints.on_changed, notices.on_changed, serving.on_changed)
    signals.on(
        Changed, hosts.on_changed, sandboxes.on_changed, limits.on_changed, consent.on_changed, scheduler.on_changed
    )
    signals.on(WorkMerged, results.on_merged)
    signals.on(EnterPressed, checkpoints.on_enter, sandboxes.on_enter)
    signals.on(StillBlocked, requests.on_changed)
    signals.on(ProcessesChanged, jobs.on_processes_changed)
    signals.on(ConversationChanged, one_writer.on_conversation_changed, observer.on_conversation_changed)
    signals.on(ConversationChanged, sandboxes.on_conversation_changed)
    signals.on(Removed, sandboxes.on_removed, scheduler.on_removed)
    signals.on(RunStarted, sleep.on_run_started, forgetter.on_run_started, checkpoints.on_run_started)
    signals.on(Removed, changes.on_removed, copies.on_removed, screens.on_removed, checkpoints.on_removed)
    signals.on(RequestListed, notices.on_request_listed, delegation.on_request_listed)
    signals.on(DeviceRevoked, web.on_revoked, notify.on_revoked)

    _report_damage(journal, events)
    await undoer.resume()
    await turns.load()
    await recovery.reconnect()
    turns.finish_steps()
    hosts.start()
    observer.start()
    notices.start()
    roster.start()
    for part in (limits, departures, arrivals, mover, scheduler):
        part.start()
    if journal.replaced:
        journal.recovered()
        await journal.committed()
    for work in (notifier.follow(), web.resume(), sweep_periodically(home, registry, journal, snapshots)):
        tasks.spawn(work)
    for work in (trash.sweep_periodically(), checks.stop_leftovers(), sandboxes.sweep_periodically()):
        tasks.spawn(work)
    return Wired(dispatcher, Repair(home, claim, registry, runs, journal, recovery), runs, journal)


def _report_damage(journal: Journal, events: Events) -> None:
    def report() -> None:
        log.error("%s", journal.damage)
        journal.pending_warning = journal.damage
        events.emit("warning", None, {"message": journal.damage})

    journal.on_replaced = report
    if journal.replaced:
        events.skip(_EVENTS_POSSIBLY_LOST)
    if journal.damage:
        report()
