"""The faults. Each returns once byre is whole again, or as whole as it is promised to be."""

import contextlib
import fcntl
import os
import random
import resource
import shutil
import signal
import sqlite3
import struct
import time
from pathlib import Path

import psutil

import byre as package
from byre.client import channel
from rig.byre import Byre, eventually, kill
from rig.trial.ledger import Ledger
from rig.trial.nursery import Nursery, soon
from rig.trial.work import AGENTS, CLOCK, HEADLESS, Work

_LOCK = struct.Struct("hhqqi")  # Linux's `struct flock`.
_WAL_WRITER = 120  # The byte of the -shm file that SQLite locks during a write.
_PAGE = 4096


def install(site: Path, version: str) -> None:
    """A copy of the package, for PYTHONPATH."""
    shutil.copytree(Path(package.__file__).parent, site / "byre")
    (site / "byre/__init__.py").write_text(f'__version__ = "{version}"\n')


class Faults:
    def __init__(self, byre: Byre, work: Work, ledger: Ledger, *, own_disk: bool) -> None:
        self._byre = byre
        self._work = work
        self._ledger = ledger
        self._own_disk = own_disk
        self._version = package.__version__
        self.nursery = Nursery(byre)

    def _serving(self) -> int:
        return self._byre.call("daemon.status")["pid"]

    def _kill(self, pid: int, when: str, *, fork_next: bool = True) -> None:
        """Every fortieth successor is left to the clients to start."""
        fork_next &= self._ledger.counts["daemon kills"] % 40 != 5
        with self.nursery.succession() if fork_next else contextlib.nullcontext():
            os.kill(pid, signal.SIGKILL)
            soon(lambda: self._byre.daemon_pid() != pid)
        self._ledger.count("daemon kills followed by a forked daemon", fork_next)
        self._ledger.count("daemon kills")
        self._ledger.count(f"daemon kills {when}")

    def kill_at_work(self, dice: random.Random) -> None:
        pid = self._serving()
        time.sleep(dice.uniform(0, 0.3) if dice.random() < 0.98 else 3.5)  # The long wait lets checkpoints be made.
        self._kill(pid, "at work")

    def kill_in_start(self, dice: random.Random) -> None:
        pid = soon(self._byre.daemon_pid)
        if dice.random() < 0.8:
            soon(lambda: self._has_database(pid))
        time.sleep(dice.uniform(0, 0.06))
        # A daemon gives up its starter's pipe when it is ready.
        self._kill(pid, "at work" if os.readlink(f"/proc/{pid}/fd/1") == os.devnull else "in mid-start")

    def _has_database(self, pid: int) -> bool:
        with contextlib.suppress(FileNotFoundError):
            return self._byre.home.database in map(os.readlink, Path(f"/proc/{pid}/fd").iterdir())
        return False

    def kill_in_commit(self, dice: random.Random) -> None:
        """It is stopped first, to see that it really holds SQLite's write lock."""
        pid = self._serving()
        with open(f"{self._byre.home.database}-shm", "rb") as shared:

            def is_writing() -> bool:
                asked = _LOCK.pack(fcntl.F_WRLCK, os.SEEK_SET, _WAL_WRITER, 1, 0)
                return _LOCK.unpack(fcntl.fcntl(shared, fcntl.F_GETLK, asked))[0] != fcntl.F_UNLCK

            for _ in range(20):
                with contextlib.closing(channel.connect(self._byre.env)) as sock:
                    sock.sendall(channel.request("sessions.rename", {"session": CLOCK, "name": CLOCK}))
                    deadline = time.monotonic() + 0.03
                    while not is_writing() and time.monotonic() < deadline:
                        pass
                    os.kill(pid, signal.SIGSTOP)
                    if is_writing():
                        return self._kill(pid, "in mid-commit")
                    os.kill(pid, signal.SIGCONT)
        return self._kill(pid, "at work")

    def kill_keeper(self, dice: random.Random) -> None:
        name = dice.choice(list(AGENTS))
        keeper = psutil.Process(self._work.programs[name].pid).ppid()
        with self._ledger.harm("keepers killed", name):
            with self._no_daemon() if dice.random() < 0.5 else contextlib.nullcontext():
                kill(keeper)
            self._work.bring_back(name)
            self._work.reattach(name)

    def freeze_viewer(self, dice: random.Random) -> None:
        viewer = dice.choice(self._work.viewers[:2])
        self._ledger.count("viewers frozen")
        viewer.freeze()
        for _ in range(dice.randint(1, 4)):
            before = self._byre.read(CLOCK)
            eventually(lambda before=before: self._byre.read(CLOCK) != before, "output beside a frozen viewer")
            self.kill_at_work(dice)
        viewer.thaw()

    def fill_disk(self, dice: random.Random) -> None:
        with self._ledger.harm("disk filled"):
            self._serving()
            with self._no_room():
                # They may go on for ever, in a log that has once been long enough.
                self._ledger.count("disk filled until commits failed", any(self._is_refused() for _ in range(3)))
                time.sleep(dice.uniform(0, 3))
                if self._own_disk and dice.random() < 0.6:
                    self._kill(self._serving(), "on a full disk")
                    self._serving()
                    time.sleep(dice.uniform(0, 1))
            if dice.random() < 0.5:
                self._kill(self._serving(), "on a full disk")
            eventually(lambda: not self._is_refused(), "a commit, now that there is room")

    def _is_refused(self) -> bool:
        # The log of the database has room of its own, which has to be used up too.
        for _ in range(20):
            self._byre.call("sessions.rename", session=CLOCK, name=CLOCK)
        return any("cannot write" in problem for problem in self._byre.call("daemon.status")["problems"])

    @contextlib.contextmanager
    def _no_room(self):
        if self._own_disk:
            with contextlib.closing(sqlite3.connect(self._byre.home.database)) as database:
                database.execute("PRAGMA wal_checkpoint(TRUNCATE)")
            filler = Path(self._byre.home.state, "filler")
            with filler.open("wb", buffering=0) as file, contextlib.suppress(OSError):
                while True:
                    file.write(bytes(1 << 20))
            yield
            filler.unlink()
        else:
            daemon = psutil.Process(self._serving())
            daemon.rlimit(resource.RLIMIT_FSIZE, (1, resource.RLIM_INFINITY))
            yield
            daemon.rlimit(resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY, resource.RLIM_INFINITY))

    @contextlib.contextmanager
    def _no_daemon(self):
        """Holding the daemon's lock keeps its successors waiting."""
        with open(self._byre.home.lock) as lock:

            def is_taken() -> bool:
                if pid := self._byre.daemon_pid():
                    self._kill(pid, "to make way for another fault", fork_next=False)
                with contextlib.suppress(BlockingIOError):
                    fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                    return True
                return False

            eventually(is_taken)
            yield

    def damage_database(self, dice: random.Random) -> None:
        path, way = Path(self._byre.home.database), dice.choice(("header", "pages", "cut", "gone", "backup too"))
        with self._ledger.harm("database damaged"):
            with self._no_daemon():
                with contextlib.closing(sqlite3.connect(path)) as database:
                    database.execute("PRAGMA wal_checkpoint(TRUNCATE)")  # Or the log would cover up the damage.
                content = path.read_bytes()
                match way:
                    case "header":
                        path.write_bytes(dice.randbytes(100) + content[100:])
                    case "pages":
                        path.write_bytes(content[:_PAGE] + dice.randbytes(3 * _PAGE) + content[4 * _PAGE :])
                    case "cut":
                        path.write_bytes(content[: dice.choice((0, _PAGE + 100))])
                    case "gone":
                        path.unlink()
                    case _:
                        for ruined in (path, Path(f"{path}.backup")):
                            ruined.write_bytes(dice.randbytes(_PAGE))
            for _ in range(dice.randint(0, 2)):
                self.kill_in_start(dice)
            for name in HEADLESS:
                self._work.bring_back(name)
            for aside in path.parent.glob("*.damaged-*"):
                aside.unlink()

    def replace_package(self, dice: random.Random) -> None:
        """As an installer does it: for a while there is none. From a git URL, the version may stay the same."""
        byre, site = self._byre, Path(self._byre.env["PYTHONPATH"])
        with self._ledger.harm("package replaced"):
            old = self._serving()
            self.nursery.close()
            shutil.rmtree(site / "byre")
            time.sleep(dice.uniform(0, 1.5))
            if dice.random() < 0.5:
                self._version = f"999.0.{self._ledger.counts['package replaced']}"
            install(site.with_name("unpacked"), self._version)
            (site.with_name("unpacked") / "byre").rename(site / "byre")
            byre.run("ls")
            status = byre.call("daemon.status")
            self._ledger.require(status["pid"] != old, "the daemon of a replaced package stayed")
            self._ledger.require(status["version"] == self._version, f"the daemon is still {status['version']}")
