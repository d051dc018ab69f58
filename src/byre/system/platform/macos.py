"""What macOS has in place of procfs, and its own rules for disks and the Keychain."""

from __future__ import annotations

import fcntl
import os
import sys

from byre.system.platform.portable import Platform

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Mapping, Sequence

_FLOCK = "qqihh"  # Start, length, pid, type and whence.
_SOL_LOCAL, _LOCAL_PEERPID = 0, 2
_F_FULLFSYNC = 51


class MacOS(Platform):
    ticks_per_second = 1_000_000
    service_manager = "launchd"
    notifier = "osascript"
    opener = "open"
    longest_cooked_line = 1024

    def boot_id(self) -> str:
        import subprocess

        return subprocess.check_output(["/usr/sbin/sysctl", "-n", "kern.bootsessionuuid"], text=True).strip()

    def peer_pid(self, get_option: Callable[[int, int, int], bytes]) -> int:
        return int.from_bytes(get_option(_SOL_LOCAL, _LOCAL_PEERPID, 4), sys.byteorder)

    def record_lock_holder(self, descriptor: int, offset: int) -> int | None:
        import struct

        question = struct.pack(_FLOCK, offset, 1, 0, fcntl.F_WRLCK, os.SEEK_SET)
        _, _, pid, kind, _ = struct.unpack(_FLOCK, fcntl.fcntl(descriptor, fcntl.F_GETLK, question))
        return None if kind == fcntl.F_UNLCK else max(0, int(pid))

    def flock_holders(self, files: Mapping[str, os.stat_result]) -> list[tuple[str, int, bool]]:
        """Unlike on Linux, the question about record locks is answered for `flock` too."""
        found = []
        for path in files:
            try:
                with open(path, "rb") as file:
                    if self.record_lock_holder(file.fileno(), 0) is not None:
                        found.append((path, 0, True))
            except OSError:
                continue
        return found

    def sync(self, descriptor: int) -> None:
        """`fsync` leaves the data in the drive's cache."""
        try:
            fcntl.fcntl(descriptor, _F_FULLFSYNC)
        except OSError:  # Network and FAT volumes lack it. A real fault shows again here.
            os.fsync(descriptor)

    def start_in_desktop(self, argv: Sequence[str], env: Mapping[str, str], folder: str) -> bool:
        from byre.system.platform import launchd

        return not launchd.is_in_desktop(env) and launchd.start_in_desktop(argv, env, folder)

    def has_desktop(self) -> bool:
        from byre.system.platform import launchd

        return launchd.has_desktop(os.environ)

    def desktop_problem(self) -> str | None:
        from byre.system.platform import launchd

        if launchd.is_in_desktop(os.environ):
            return None
        return (
            "the daemon runs outside this Mac's desktop session, so its agents cannot reach the Keychain; "
            "log in at the Mac, and then restart the sessions"
        )
