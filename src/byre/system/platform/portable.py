"""The interface, and all of it that POSIX, psutil, `ps` and `lsof` can do on any system."""

from __future__ import annotations

import os

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Mapping, Sequence

    from byre.system.platform.inotify import Watch

_TOOLS = "/bin:/usr/bin:/usr/sbin"


class Status:
    """Of a process that is alive."""

    __slots__ = ("parent", "started", "stopped")

    def __init__(self, parent: int, started: int, stopped: bool) -> None:
        self.parent = parent
        self.started = started  # In the platform's ticks. It does not move with the clock.
        self.stopped = stopped


class Terminal:
    """A process's controlling terminal."""

    __slots__ = ("device", "foreground", "path")

    def __init__(self, path: str, device: int, foreground: int) -> None:
        self.path = path
        self.device = device
        self.foreground = foreground  # The process group that has it.


class LivenessProbe:
    """Whether one process is alive and not stopped. It is asked before each echo of a key."""

    def __init__(self, platform: Platform, pid: int) -> None:
        self._platform, self._pid = platform, pid

    def is_running(self) -> bool:
        return (status := self._platform.status(self._pid)) is not None and not status.stopped

    def close(self) -> None:
        pass


class Platform:
    ticks_per_second: int
    service_manager: str  # "systemd" or "launchd".
    notifier: str  # The program that shows a desktop notification.
    opener: str | None = None  # The program that opens an address in the browser, if there always is one.
    longest_cooked_line: int  # A terminal in line mode drops the rest.
    has_epoll = False
    adopts_orphans = False

    # These have no portable form.

    def boot_id(self) -> str:
        raise NotImplementedError

    def peer_pid(self, get_option: Callable[[int, int, int], bytes]) -> int:
        """Of the process at the other end of a Unix socket, given the socket's `getsockopt`."""
        raise NotImplementedError

    def record_lock_holder(self, descriptor: int, offset: int) -> int | None:
        """The pid of another process that has this byte locked, or 0 if it has none here."""
        raise NotImplementedError

    def flock_holders(self, files: Mapping[str, os.stat_result]) -> list[tuple[str, int, bool]]:
        """Each exclusive `flock`: its file, the pid or 0, and whether it is surely that file. It takes no lock."""
        raise NotImplementedError

    # Processes.

    def status(self, pid: int) -> Status | None:
        """None for a process that is gone, or a zombie."""
        import psutil

        try:
            process = psutil.Process(pid)
            if (state := process.status()) == psutil.STATUS_ZOMBIE:
                return None
            # The public `create_time` moves whenever the clock is set. This is the kernel's own figure.
            started = process._proc.create_time(monotonic=True)  # type: ignore[attr-defined]
            return Status(process.ppid(), round(started * self.ticks_per_second), state == psutil.STATUS_STOPPED)
        except (OSError, ValueError, psutil.Error):
            return None

    def liveness_probe(self, pid: int) -> LivenessProbe:
        return LivenessProbe(self, pid)

    def children(self, pid: int) -> list[int]:
        import psutil

        try:
            return [child.pid for child in psutil.Process(pid).children()]
        except (OSError, psutil.Error):
            return []

    def terminal(self, pid: int) -> Terminal | None:
        try:
            name, group = _output("ps", "-o", "tty=", "-o", "tpgid=", "-p", str(pid)).split()
            return Terminal(f"/dev/{name}", os.stat(f"/dev/{name}").st_rdev, int(group))
        except (OSError, ValueError):
            return None

    def input_pipe(self, pid: int) -> str | None:
        """What identifies its standard input, if that is a pipe or a Unix socket."""
        # One field a line, after a letter: the type, the device and the inode.
        fields = _output("lsof", "-bnPw", "-a", "-p", str(pid), "-d", "0", "-F", "tdi").split()
        is_pipe = bool({"tPIPE", "tFIFO", "tunix"} & set(fields))
        return " ".join(field for field in fields if field[0] in "di") if is_pipe else None

    def adopt_orphans(self) -> None:
        """Become the parent of this process's orphaned descendants, where that is possible."""

    def return_memory(self) -> None:
        """Give freed memory back to the system, where the C library does not by itself."""

    def run_as_batch_job(self) -> None:
        """Never take the processor from an interactive program, where the scheduler has such a class."""

    def own_pid(self, pid: int) -> int:
        """The pid by which the process knows itself."""
        return pid

    def inner_ports(self, pid: int) -> set[int] | None:
        """Those on which it listens, if it has a network of its own."""
        return None

    def control_group(self) -> str:
        """The path by which systemd knows this process, or nothing."""
        return ""

    def start_in_desktop(self, argv: Sequence[str], env: Mapping[str, str], folder: str) -> bool:
        """Start a program in the user's desktop session, if that has rights that this process lacks."""
        return False

    def has_desktop(self) -> bool:
        """Whether there is a session for `start_in_desktop` to use."""
        return False

    def desktop_problem(self) -> str | None:
        """What the programs that this process starts cannot do, because it is outside the desktop session."""
        return None

    # Files.

    def sync(self, descriptor: int) -> None:
        """Returns once the file's content would survive a power cut."""
        os.fsync(descriptor)

    def through_short_path(self, folder: str, act: Callable[[str], object]) -> None:
        """Call `act` with a short name for the folder. Not by changing into it, which other threads would notice."""
        link = f"/tmp/byre-{os.urandom(8).hex()}"
        os.symlink(os.path.abspath(folder), link)
        try:
            act(link)
        finally:
            os.unlink(link)

    def watch(self) -> Watch | None:
        """A new watch for changes in folders, where one can prove that there were none."""
        return None


def _output(*argv: str) -> str:
    from byre.system import commands

    return commands.ask(argv, {"PATH": _TOOLS}, timeout=5).output
