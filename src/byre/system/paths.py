"""Where byre keeps things. Plain strings, because the command line cannot afford to import pathlib."""

from __future__ import annotations

import os
from _thread import get_ident

from byre.system.platform import PLATFORM

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Mapping


class Home:
    """The XDG folders, or everything under BYRE_HOME."""

    def __init__(self, state: str, config: str, data: str | None = None) -> None:
        self.state = state
        self.config = config
        self.config_file = f"{config}/config.toml"
        self.screen_rules = f"{config}/screens"
        self.database = f"{state}/byre.db"
        self.index = f"{state}/history.db"
        self.screen_snapshots = f"{state}/checkpoints"
        self.checkpoints = f"{state}/undo/checkpoints.db"
        self.discarded = f"{data or state}/discarded"
        self.runs = f"{state}/runs"
        self.outside = f"{state}/outside"
        self.transcripts = f"{state}/transcripts"
        self.conversations = f"{data or state}/conversations"  # Those that byre records for an agent.
        self.handovers = f"{data or state}/handovers"
        self.moves = f"{state}/moves"  # What is on its way to or from another machine.
        self.uploads = f"{state}/uploads"
        self.worktrees = f"{data or state}/worktrees"
        self.sandboxes = f"{data or state}/sandboxes"
        self.allowed_hosts = f"{config}/allowed-hosts"
        self.git = f"{state}/git"  # Locks, snapshots and the output of set-up commands.
        self.log = f"{state}/daemon.log"
        self.lock = f"{state}/daemon.lock"
        self.successor = f"{state}/daemon.successor"  # While it exists, the port's holder revives a dead daemon.
        self.crash = f"{state}/daemon.crash"
        # Not in XDG_RUNTIME_DIR or the temp folder: both are emptied while agents still run.
        self.socket = f"{state}/daemon.sock"

    @classmethod
    def locate(cls, env: Mapping[str, str] = os.environ) -> Home:
        user = env.get("HOME") or os.path.expanduser("~")
        if root := env.get("BYRE_HOME"):
            root = os.path.abspath(user + root[1:] if root == "~" or root.startswith("~/") else root)
            return cls(root, root)

        def xdg(variable: str, default: str) -> str:
            folder = env.get(variable, "")
            return os.path.join(folder if os.path.isabs(folder) else os.path.join(user, default), "byre")

        return cls(
            xdg("XDG_STATE_HOME", ".local/state"),
            xdg("XDG_CONFIG_HOME", ".config"),
            xdg("XDG_DATA_HOME", ".local/share"),
        )

    @property
    def variables(self) -> dict[str, str]:
        """Those by which another process finds this home."""
        if self.state == self.config:
            return {"BYRE_HOME": self.state}
        folders = {"STATE": self.state, "CONFIG": self.config, "DATA": os.path.dirname(self.worktrees)}
        return {"BYRE_HOME": ""} | {f"XDG_{name}_HOME": os.path.dirname(path) for name, path in folders.items()}

    def create(self) -> None:
        for folder in (self.state, self.screen_snapshots, self.runs):
            os.makedirs(folder, mode=0o700, exist_ok=True)
        os.chmod(self.state, 0o700)

    def run(self, run_id: str) -> str:
        return f"{self.runs}/{run_id}"


def keyed_names(folder: str, digits: int) -> list[str]:
    """Those that byre gives: a hexadecimal key, and any suffix. BYRE_HOME may hold the user's own files too."""
    stems = {name: name.partition(".")[0] for name in os.listdir(folder)}
    return [name for name, stem in stems.items() if len(stem) == digits and not stem.strip("0123456789abcdef")]


def identity(file: str | int) -> tuple[int, int] | None:
    """The device and inode of a path or a descriptor. None if there is no such file."""
    try:
        status = os.stat(file)
    except (FileNotFoundError, NotADirectoryError):
        return None
    return status.st_dev, status.st_ino


def size_of(path: str) -> int:
    """The bytes of a file, or of all under a folder. Links are not followed, and what vanishes counts as nothing."""
    try:
        if os.path.islink(path) or not os.path.isdir(path):
            return os.lstat(path).st_size
        return sum(size_of(f"{path}/{name}") for name in os.listdir(path))
    except OSError:
        return 0


def replace_file(path: str, content: bytes) -> None:
    """Write a private file so that a crash, or a full disk, leaves either the old content or the new."""
    draft = f"{path}.{os.getpid()}-{get_ident()}.new"  # Two threads may write the same file.
    try:
        with open(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600), "wb") as file:
            file.write(content)
            file.flush()
            PLATFORM.sync(file.fileno())
        os.replace(draft, path)
    except OSError:
        if os.path.exists(draft):
            os.unlink(draft)
        raise
