"""Linux, where procfs gives in microseconds what other systems must run a program for."""

from __future__ import annotations

import _socket
import os
import sys

from byre.system.platform.portable import LivenessProbe, Platform, Status, Terminal

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Mapping

    from byre.system.platform.inotify import Watch

_FLOCK = "hhqqi4x"  # Type, whence, start, length and pid.
_PSEUDO_TERMINALS = 136  # Their major device number.
_SET_CHILD_SUBREAPER = 36


class PortableLinux(Platform):
    """The Linux calls that have no portable form. The rest is the code that macOS runs."""

    ticks_per_second = os.sysconf("SC_CLK_TCK")
    service_manager = "systemd"
    notifier = "notify-send"
    longest_cooked_line = 4096
    _lists_children = os.path.exists(f"/proc/self/task/{os.getpid()}/children")

    def boot_id(self) -> str:
        # WSL distributions and containers restart under a kernel that keeps running: init's start tells them apart.
        init = self.status(1)
        return f"{_read('/proc/sys/kernel/random/boot_id').decode().strip()}+{init.started if init else 0}"

    def peer_pid(self, get_option: Callable[[int, int, int], bytes]) -> int:
        return int.from_bytes(get_option(_socket.SOL_SOCKET, _socket.SO_PEERCRED, 12)[:4], sys.byteorder)

    def record_lock_holder(self, descriptor: int, offset: int) -> int | None:
        import fcntl
        import struct

        question = struct.pack(_FLOCK, fcntl.F_WRLCK, os.SEEK_SET, offset, 1, 0)
        kind, *_, pid = struct.unpack(_FLOCK, fcntl.fcntl(descriptor, fcntl.F_GETLK, question))
        return None if kind == fcntl.F_UNLCK else max(0, int(pid))

    def flock_holders(self, files: Mapping[str, os.stat_result]) -> list[tuple[str, int, bool]]:
        import re

        by_inode, found = {status.st_ino: path for path, status in files.items()}, []
        row = r"(?m)^\d+: FLOCK +\w+ +WRITE +(-?\d+) +([0-9a-f]+):([0-9a-f]+):(\d+) "
        for pid, major, minor, inode in re.findall(row, _read("/proc/locks").decode()):
            if path := by_inode.get(int(inode)):
                # On Btrfs and overlays, a file's device is not the one that its locks are listed under.
                same_device = files[path].st_dev == os.makedev(int(major, 16), int(minor, 16))
                found.append((path, max(0, int(pid)), same_device))
        return found

    def own_pid(self, pid: int) -> int:
        _, _, rest = _read(f"/proc/{pid}/status").partition(b"\nNSpid:")
        return int(rest.partition(b"\n")[0].split()[-1]) if rest else pid

    def inner_ports(self, pid: int) -> set[int] | None:
        try:
            if os.readlink(f"/proc/{pid}/ns/net") == os.readlink("/proc/self/ns/net"):
                return None
            held = {os.readlink(entry.path) for entry in os.scandir(f"/proc/{pid}/fd")}
        except OSError:
            return None
        rows = (row.split() for name in ("tcp", "tcp6") for row in _read(f"/proc/{pid}/net/{name}").splitlines()[1:])
        return {int(row[1][-4:], 16) for row in rows if row[3] == b"0A" and f"socket:[{int(row[9])}]" in held}

    def control_group(self) -> str:
        rows = (line.split(":", 2) for line in os.fsdecode(_read("/proc/self/cgroup")).splitlines())
        return next((path for _, controller, path in rows if controller in ("name=systemd", "")), "")

    def children(self, pid: int) -> list[int]:
        """The portable way goes through all of the machine's processes."""
        if not self._lists_children:
            return super().children(pid)
        try:
            threads = os.listdir(f"/proc/{pid}/task")
        except OSError:
            return []
        return [int(child) for thread in threads for child in _read(f"/proc/{pid}/task/{thread}/children").split()]


class Linux(PortableLinux):
    has_epoll = True
    adopts_orphans = True

    def status(self, pid: int) -> Status | None:
        fields = _stat(pid)
        if not fields or fields[0] in b"ZX":
            return None
        return Status(int(fields[1]), int(fields[19]), fields[0] == b"T")

    def liveness_probe(self, pid: int) -> LivenessProbe:
        try:
            return _OpenProbe(os.open(f"/proc/{pid}/stat", os.O_RDONLY))
        except OSError:
            return super().liveness_probe(pid)

    def terminal(self, pid: int) -> Terminal | None:
        fields = _stat(pid)
        if not (fields and (device := int(fields[4]))):
            return None
        is_pseudo = os.major(device) == _PSEUDO_TERMINALS
        path = f"/dev/pts/{os.minor(device)}" if is_pseudo else f"/dev/char/{os.major(device)}:{os.minor(device)}"
        return Terminal(path, device, max(0, int(fields[5])))

    def input_pipe(self, pid: int) -> str | None:
        try:
            target = os.readlink(f"/proc/{pid}/fd/0")
        except OSError:
            return None
        return target if target.startswith(("pipe:", "socket:")) else None

    def adopt_orphans(self) -> None:
        _call_libc("prctl", _SET_CHILD_SUBREAPER, 1, 0, 0, 0)

    def return_memory(self) -> None:
        _call_libc("malloc_trim", 0)

    def run_as_batch_job(self) -> None:
        os.sched_setscheduler(0, os.SCHED_BATCH, os.sched_param(0))

    def through_short_path(self, folder: str, act: Callable[[str], object]) -> None:
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            act(f"/proc/self/fd/{descriptor}")
        finally:
            os.close(descriptor)

    def watch(self) -> Watch:
        from byre.system.platform.inotify import Watch

        return Watch()


class _OpenProbe(LivenessProbe):
    """It keeps the process's file open: opening that adds a quarter to the echo of a key after a pause."""

    def __init__(self, stat: int) -> None:
        self._stat = stat

    def is_running(self) -> bool:
        try:
            start = os.pread(self._stat, 128, 0)
        except OSError:
            return False
        return start[start.rfind(b")") + 2] not in b"TZX"

    def close(self) -> None:
        if self._stat >= 0:
            os.close(self._stat)
        self._stat = -1


def _read(path: str) -> bytes:
    """Empty if it cannot be read, as when its process has gone."""
    try:
        with open(path, "rb", buffering=0) as file:
            return file.read()
    except OSError:
        return b""


def _stat(pid: int) -> list[bytes]:
    """The fields after the program's name."""
    return _read(f"/proc/{pid}/stat").rpartition(b")")[2].split()


_c_function: type | None = None


def _call_libc(name: str, *arguments: int) -> None:
    """Through bare `_ctypes`: the `ctypes` package would cost every keeper memory."""
    global _c_function
    import _ctypes

    if _c_function is None:
        result = type("Int", (_ctypes._SimpleCData,), {"_type_": "i"})
        _c_function = type("Function", (_ctypes.CFuncPtr,), {"_flags_": _ctypes.FUNCFLAG_CDECL, "_restype_": result})
    try:
        address = _ctypes.dlsym(_ctypes.dlopen(None), name)  # type: ignore[arg-type]
    except OSError:  # musl has no malloc_trim.
        return
    _c_function(address)(*arguments)
