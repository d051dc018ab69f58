"""What `byre uninstall` deletes. It goes by name, since BYRE_HOME may be a folder that holds other things too."""

import os
import re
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
    found = [path for pattern in (*_FILES, *_SOCKETS) for path in Path(home.state).glob(pattern)]
    for folder, name in _folders(home).items():
        if not (keeps_sandboxes and folder == home.sandboxes):
            found += [path for path in Path(folder).glob("*") if re.fullmatch(name, path.name)]
    return found


def _folders(home: Home) -> dict[str, str]:
    """Each with the names that byre gives inside it. The user may have had a `git` or an `uploads` there first."""

    def key(digits: int) -> str:
        return rf"[0-9a-f]{{{digits}}}(\..+)?"

    return {
        home.screen_snapshots: key(8),
        os.path.dirname(home.checkpoints): r"checkpoints\.db.*",
        home.runs: key(16),
        home.outside: r"\d+-[0-9a-f]*\.(json|\d+\.draft)",
        home.transcripts: key(8),
        home.moves: key(32),
        home.uploads: key(12),
        home.git: rf"([a-z]+-)?{key(16)}|(tmp|merge-)[a-z0-9_]{{8}}",
        home.handovers: key(16),
        home.discarded: key(8),
        home.sandboxes: f"{key(16)}|bin",
    }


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
    for folder in (*_folders(home), home.worktrees, os.path.dirname(home.worktrees), home.state, home.config):
        with suppress(OSError):  # It holds something that stays.
            os.rmdir(folder)
