"""What `byre uninstall` deletes. It goes by name, since BYRE_HOME may be a folder that holds other things too."""

import os
import shutil
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from byre.agents.configuration import Configuration
from byre.local.integrate import Change, integrate
from byre.model.errors import ByreError
from byre.system.paths import Home

_FILES = ("byre.db*", "history.db*", "daemon.log*", "daemon.lock", "daemon.crash", "daemon.successor")
_SOCKETS = ("daemon.sock", "port.sock", "web.sock")


def remove_integrations(home: Home, env: Mapping[str, str], *, dry_run: bool) -> list[Change]:
    agents = [agent.name for agent in Configuration(home).catalog if agent.adapter.integration]
    changes = [integrate(agent, env, remove=True, dry_run=dry_run) for agent in agents]
    return list({change.path: change for change in changes if change.action != "none"}.values())


def state_of(home: Home, *, keeps_sandboxes: bool = False) -> list[Path]:
    folders = [home.screen_snapshots, os.path.dirname(home.checkpoints), home.runs, home.outside, home.transcripts]
    folders += [home.moves, home.uploads, home.git, home.handovers, home.discarded]
    found = [Path(folder) for folder in folders if os.path.lexists(folder)]
    found += [path for pattern in (*_FILES, *_SOCKETS) for path in Path(home.state).glob(pattern)]
    return found + [path for path in Path(home.sandboxes).glob("*") if not (keeps_sandboxes or path.name == "unread")]


def users_own(home: Home) -> dict[str, str]:
    """What stays, by its path, though it is in byre's folders."""
    places = {
        home.config_file: "your settings",
        home.screen_rules: "your screen rules",
        home.allowed_hosts: "the hosts that you allowed",
        home.conversations: "conversations that exist nowhere else",
        f"{home.sandboxes}/unread": "git folders of sandboxes, which may hold commits",
    }
    return {path: what for path, what in places.items() if os.path.exists(path)}


def delete_state(home: Home, *, keeps_sandboxes: bool) -> None:
    for path in state_of(home, keeps_sandboxes=keeps_sandboxes):
        try:
            shutil.rmtree(path) if path.is_dir() and not path.is_symlink() else path.unlink(missing_ok=True)
        except OSError as error:
            raise ByreError(
                "failed", f"cannot delete {error.filename}: {error.strerror}", "mend that and run it again"
            ) from None
    for folder in (home.sandboxes, home.worktrees, os.path.dirname(home.worktrees), home.state, home.config):
        with suppress(OSError):  # It holds something that stays.
            os.rmdir(folder)
