"""The records that the daemon has not yet acknowledged."""

import re
from collections import deque

from byre.keeper import wire

_PAYLOAD = wire.HEADER.size + wire.STAMP.size
_OVERHEAD = 128  # What Python spends on holding one record.
_MOST_SAVED = 256
_MOST_SAVED_BYTES = 4 << 20
_LONGEST_REPORT = 8192
_REPORT = re.compile(rb"\x1b\](7501|7577);([^\x07\x1b?]{1,%d})(?:\x07|\x1b\\)" % _LONGEST_REPORT)
_REPORT_ID = re.compile(rb"(?:^|:)id=([^:]*)")


class Backlog:
    def __init__(self) -> None:
        self.end = 0  # The offset after the newest record.
        self.held = 0  # Bytes of memory.
        self._records: deque[tuple[int, bytes]] = deque()  # End offset and frame, oldest first.
        # What outlives a drop. All of it is older than `_records`.
        self._saved: deque[tuple[int, bytes]] = deque(maxlen=_MOST_SAVED)
        self._reports: dict[bytes, bytes] = {}
        self._seam = b""  # The end of the dropped output, where a report may have begun.
        self._gap: tuple[int, float] | None = None

    def append(self, kind: bytes, at: float, payload: bytes) -> bytes:
        self.end += len(payload)
        frame = wire.record(kind, self.end, at, payload)
        self._records.append((self.end, frame))
        self.held += len(frame) + _OVERHEAD
        return frame

    def acknowledge(self, offset: int) -> None:
        while self._records and self._records[0][0] <= offset:
            self.held -= len(self._records.popleft()[1]) + _OVERHEAD
        while self._saved and self._saved[0][0] <= offset:
            self._saved.popleft()
        if self._gap and self._gap[0] <= offset:
            self._gap, self._seam = None, b""
            self._reports.clear()

    def since(self, offset: int) -> bytes:
        frames = [(end, frame) for end, frame in self._saved if end > offset]
        if self._gap and self._gap[0] > offset:
            frames.append((self._gap[0], wire.record(wire.GAP, *self._gap, b"".join(self._reports.values()))))
        return b"".join(frame for end, frame in [*sorted(frames), *self._records] if end > offset)

    def shrink(self, limit: int) -> None:
        """Drop the oldest output until `limit` holds. Other records and the last reports are kept."""
        while self.held > limit and len(self._records) > 1:
            end, frame = self._records.popleft()
            self.held -= len(frame) + _OVERHEAD
            if frame[:1] == wire.OUTPUT:
                self._gap = (end, wire.STAMP.unpack_from(frame, wire.HEADER.size)[1])
                self._rescue_reports(frame[_PAYLOAD:])
            else:
                self._saved.append((end, frame))
                while len(self._saved) > 1 and sum(len(saved) for _, saved in self._saved) > _MOST_SAVED_BYTES:
                    self._saved.popleft()

    def _rescue_reports(self, output: bytes) -> None:
        text, position = self._seam + output, 0
        for match in _REPORT.finditer(text):
            named = _REPORT_ID.search(match[2])
            key = match[1] + (named[1] if named else b"")
            self._reports.pop(key, None)  # So that they stay in the order in which they were made.
            self._reports[key] = match[0]
            if len(self._reports) > _MOST_SAVED:
                del self._reports[next(iter(self._reports))]
            position = match.end()
        self._seam = text[max(position, len(text) - _LONGEST_REPORT) :]
