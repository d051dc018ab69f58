"""Makes the daemon's parts, joins them, and takes up where the last daemon left off."""

import logging
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from byre.agents.configuration import Configuration
from byre.daemon.daemon_handlers import DaemonHandlers
from byre.daemon.delegation import Delegation
from byre.daemon.dispatch import Dispatcher, table_of
from byre.daemon.hosts.router import Router
from byre.daemon.lifecycle_handlers import LifecycleHandlers
from byre.daemon.notifier import Notifier
from byre.daemon.notify_handlers import NotifyHandlers
from byre.daemon.outside_handlers import OutsideHandlers
from byre.daemon.page_handlers import PageHandlers
from byre.daemon.preview_handlers import PreviewHandlers
from byre.daemon.restore_handlers import RestoreHandlers
from byre.daemon.session_handlers import SessionHandlers
from byre.daemon.timekeeping import keep_time
from byre.daemon.trust_handlers import TrustHandlers
from byre.daemon.turn_handlers import TurnHandlers
from byre.daemon.web.handlers import WebHandlers
from byre.daemon.workspace_handlers import WorkspaceHandlers
from byre.sessions import recovery
from byre.sessions.adoption import Adoption
from byre.sessions.comparing import Comparing
from byre.sessions.crash_guard import CrashGuard
from byre.sessions.events import Events
from byre.sessions.folder_trust import FolderTrust
from byre.sessions.history import History
from byre.sessions.jobs import Jobs
from byre.sessions.launch import Launcher
from byre.sessions.lifecycle import Lifecycle
from byre.sessions.notices import Notices
from byre.sessions.observer import Observer
from byre.sessions.own_worktrees import OwnWorktrees
from byre.sessions.planning import Planner
from byre.sessions.registry import Registry
from byre.sessions.requests import Requests
from byre.sessions.restore import Restorer
from byre.sessions.review import Review
from byre.sessions.run import Surroundings
from byre.sessions.screen import Screens
from byre.sessions.setup import Setups
from byre.sessions.sleep import Sleep
from byre.sessions.starting import Starting
from byre.sessions.supervisor import Supervisor
from byre.sessions.tasks import spawn
from byre.sessions.tidying import Tidying
from byre.sessions.transcript_copies import TranscriptCopies
from byre.sessions.turns import Turns
from byre.sessions.workspaces import Workspaces
from byre.sessions.worktrees import Worktrees
from byre.store.checkpoints import Checkpoints
from byre.store.journal import Journal
from byre.system.paths import Home

log = logging.getLogger(__name__)

_EVENTS_POSSIBLY_LOST = 1_000_000


class Wired(NamedTuple):
    dispatcher: Dispatcher
    web: WebHandlers
    around: Surroundings


async def wire(home: Home, retire: Callable[[], None]) -> Wired:
    journal = Journal(Path(home.database))
    keep_time(journal)
    configuration, checkpoints = Configuration(home), Checkpoints(home.checkpoints)
    events = Events(journal)
    registry = Registry(journal, events, await recovery.load_records(home, journal, checkpoints))
    screens = Screens(checkpoints, CrashGuard(home.crash), configuration, journal)
    around = Surroundings(home, journal, registry, configuration, screens)
    turns = Turns(registry, journal, events, configuration)
    requests = Requests(registry, journal, events, turns)
    folders = FolderTrust(journal)
    planner = Planner(home, configuration, screens, folders)
    workspaces = Workspaces(registry, journal, events)
    launcher = Launcher(around, planner, workspaces)
    lifecycle = Lifecycle(home, registry, journal)
    setups = Setups(home, journal, events, configuration, workspaces)
    tidying = Tidying(home, workspaces, setups, lifecycle)
    worktrees = Worktrees(home, journal, workspaces, setups, tidying)
    comparing = Comparing(home, registry, workspaces)
    copies = TranscriptCopies(home, registry, configuration)
    supervisor = Supervisor(around, planner, launcher, worktrees, copies, turns)
    starting = Starting(registry, launcher, supervisor, turns, worktrees)
    work = WorkspaceHandlers(around, workspaces, setups, tidying, Review(home, workspaces, comparing, tidying))
    OwnWorktrees(registry)
    sleep = Sleep(registry, journal, configuration)
    restorer = Restorer(registry, configuration, checkpoints, planner, launcher, supervisor, copies, turns)
    history = History(home, registry, journal, configuration)
    observer = Observer(around)
    outside = OutsideHandlers(registry, observer, Adoption(around, launcher, supervisor), Jobs(registry, configuration))
    sessions = (
        SessionHandlers(around, turns, history, observer, comparing),
        LifecycleHandlers(around, supervisor, sleep, starting, tidying),
        RestoreHandlers(around, supervisor, restorer, history, observer),
        TrustHandlers(around, workspaces, folders),
        TurnHandlers(around, turns, requests, starting),
    )
    web = WebHandlers(around)
    notifier = Notifier(journal, events, web.page, registry.alert, lambda: [e.env for e in registry if e.env])
    notices, notify = Notices(registry, events, turns, requests), NotifyHandlers(around, notifier)
    web.devices.on_revoke.append(notify.forget_device)
    router = Router(around, events)
    views = PageHandlers(around, turns), PreviewHandlers(around)
    table = router.route(
        table_of(*sessions, work, outside, *views, web, notify, DaemonHandlers(around, events, retire))
    )
    Delegation(around, requests, table)
    dispatcher = web.dispatcher = Dispatcher(table, configuration, journal, retire)

    def report_damage() -> None:
        log.error("%s", journal.damage)
        journal.untold = journal.damage
        events.emit("warning", None, {"message": journal.damage})

    journal.on_replaced = report_damage
    if journal.replaced:
        events.skip(_EVENTS_POSSIBLY_LOST)
    if journal.damage:
        report_damage()
    await turns.load()
    await recovery.reconnect(around)
    observer.start()
    notices.start()
    spawn(notifier.follow())
    await router.start()
    if journal.replaced:
        journal.recovered()
        await journal.committed()
    return Wired(dispatcher, web, around)
