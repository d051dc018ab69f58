"""Finds out which session's output crashed or hung the emulator, so that the next daemon does not replay it.

The emulator is native code in the daemon's process. A mapped file always names the session that used it last;
a fatal signal, or a call that never returns, appends to that file. `kill -9` appends nothing, so no session is blamed.
"""

import faulthandler
import mmap
import os
import threading
import time

_NAME_BYTES = 64
_LONGEST_CALL = 5.0


class CrashGuard:
    def __init__(self, path: str) -> None:
        self._file = os.open(path, os.O_RDWR | os.O_CREAT, 0o600)
        left = os.read(self._file, _NAME_BYTES + 1)
        self.culprit = left[:_NAME_BYTES].strip(b"\0").decode(errors="replace") if len(left) > _NAME_BYTES else None
        self._name: mmap.mmap | bytearray = bytearray(_NAME_BYTES)
        self._session = ""
        self._calls = 0  # Odd while inside the emulator.

    def arm(self) -> None:
        """Call once the crash has been recorded against the culprit."""
        try:
            os.ftruncate(self._file, _NAME_BYTES)
            os.pwrite(self._file, bytes(_NAME_BYTES), 0)
            self._name = mmap.mmap(self._file, _NAME_BYTES)
        except OSError:
            return  # A full disk.
        os.lseek(self._file, _NAME_BYTES, os.SEEK_SET)
        faulthandler.enable(self._file)
        threading.Thread(target=self._watch, name="crash guard", daemon=True).start()

    def enter(self, session_id: str) -> None:
        if session_id is not self._session:
            self._session = session_id
            self._name[:] = session_id.encode().ljust(_NAME_BYTES, b"\0")
        self._calls += 1 + self._calls % 2

    def leave(self) -> None:
        self._calls += self._calls % 2

    def _watch(self) -> None:
        while True:
            calls = self._calls
            time.sleep(_LONGEST_CALL)
            if calls % 2 and calls == self._calls:
                faulthandler.dump_traceback(self._file)
                os._exit(1)
