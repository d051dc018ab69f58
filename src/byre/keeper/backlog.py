"""The records that the daemon has not yet acknowledged."""

from byre.keeper import wire
from byre.keeper.lean import deque

_PAYLOAD = wire.HEADER.size + wire.STAMP.size
_OVERHEAD = 128  # What Python spends on holding one record.
_MOST_SAVED = 256
_MOST_SAVED_BYTES = 4 << 20
_LONGEST_REPORT = 8192
_OSC, _REPORTS = b"\x1b]", (b"7501;", b"7577;")


class Backlog:
    def __init__(self) -> None:
        self.end = 0  # The offset after the newest record.
        self.held = 0  # Bytes of memory.
        self._records: deque[tuple[int, bytes]] = deque()  # End offset and frame, oldest first.
        # What outlives a drop. All of it is older than `_records`.
        self._saved: deque[tuple[int, bytes]] = deque(maxlen=_MOST_SAVED)
        self._reports: dict[bytes, bytes] = {}
        self._dropped_tail = b""  # The end of the dropped output, where a report may have begun.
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
            self._gap, self._dropped_tail = None, b""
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
                self._keep_reports(frame[_PAYLOAD:])
            else:
                self._saved.append((end, frame))
                while len(self._saved) > 1 and sum(len(saved) for _, saved in self._saved) > _MOST_SAVED_BYTES:
                    self._saved.popleft()

    def _keep_reports(self, output: bytes) -> None:
        text, position = self._dropped_tail + output, 0
        start = text.find(_OSC + b"75")
        while start >= 0:
            if report := _report_at(text, start):
                fields = report[len(_OSC) :].rstrip(b"\\").rstrip(b"\a\x1b").replace(b";", b":", 1).split(b":")
                key = fields[0] + next((field[3:] for field in fields if field.startswith(b"id=")), b"")
                self._reports.pop(key, None)  # So that they stay in the order in which they were made.
                self._reports[key] = report
                if len(self._reports) > _MOST_SAVED:
                    del self._reports[next(iter(self._reports))]
                position = start + len(report)
            start = text.find(_OSC + b"75", start + 1)
        self._dropped_tail = text[max(position, len(text) - _LONGEST_REPORT) :]


def _report_at(text: bytes, start: int) -> bytes:
    """The whole status or resume report that begins there, or nothing. One with a `?` is a query."""
    body, escape, rest = text[start + len(_OSC) : start + _LONGEST_REPORT].partition(b"\x1b")
    body, bell, _ = body.partition(b"\a")
    end = bell or (escape + b"\\") * rest.startswith(b"\\")
    return _OSC + body + end if end and body.startswith(_REPORTS) and body not in _REPORTS and b"?" not in body else b""
