"""The keeper's wire format. A keeper outlives upgrades, so nothing here may change its meaning: only add.

A frame is a kind (one byte), a length (four) and a body. Unknown kinds are ignored by both sides.

The daemon sends HELLO, reads WELCOME, and sends FOLLOW. From then on the keeper sends *records*: the run's
numbered stream. A record's body starts with its end offset and the time, and offsets count payload bytes, so
that a reader may stop in the middle of a record and come back to that byte.
"""

import struct

VERSION = 1
SOCKET = "keeper.sock"
TAIL = "tail"  # The unacknowledged records, saved when the program exits.

# To the keeper.
HELLO = b"h"
FOLLOW = b"f"  # NUMBER: send the records that end after this offset.
ACK = b"a"  # NUMBER: the stream up to this offset is safe elsewhere.
WRITE = b"w"  # NUMBER, then PARTs. Numbers rise; one that was seen before is not written again.
REPLY = b"r"  # NUMBER, bytes: the answer to the terminal queries that end at this offset. Also written once.
RESIZE = b"z"  # SIZE
ANSWER = b"n"  # NUMBER, bytes: what the waiting hook with this offset is to print.
END_INPUT = b"e"  # Close a headless program's standard input.
RELEASE = b"q"  # The exit is on record: leave.
REPAIR = b"m"  # The run's folder: recreate what is missing there, the socket too. Only if WELCOME has "mends".
# Comes with a descriptor that echoes may be written to. If there is a body, the descriptor is a pipe, and each write
# there is the body, the echo's LENGTH and the echo.
OUTLET = b"o"
CLOSE_OUTLET = b"x"
# Follows OUTLET, and comes with a datagram socket. Its body is a regular expression. Before the keeper records a short
# piece of output, it takes one datagram from there, if there is one: a PERMIT. If the piece starts at that offset and
# the expression is not found in it, the keeper writes it to the outlet and sends SHOWN.
PERMITS = b"p"
HOOK = b"H"  # From a hook: its message. The same kind marks the record.
WAITING_HOOK = b"W"  # From a hook that waits for an ANSWER.

# From the keeper.
WELCOME = b"i"  # JSON. The terminal's descriptor comes with it.
REAPED = b"c"  # An orphan has exited.
SHOWN = b"s"  # PERMIT, NUMBER: so many bytes were written under that permit. Their record follows.
CURRENT = b"u"  # All that was held at FOLLOW has been sent.

# Records.
OUTPUT = b"O"  # Whole lines only, if the run is headless.
STDERR = b"E"
RESIZED = b"Z"  # SIZE
WRITTEN = b"D"  # NUMBER: that write has wholly reached the program's input.
HOOK_LEFT = b"L"  # NUMBER: the waiting hook with this offset went away unanswered.
GAP = b"G"  # Output was dropped. Its payload is the reports that were in there; it counts no bytes.
EXIT = b"X"  # JSON, and always the last.
RECORDS = frozenset({OUTPUT, STDERR, RESIZED, WRITTEN, HOOK, WAITING_HOOK, HOOK_LEFT, GAP, EXIT})

HEADER = struct.Struct(">cI")
STAMP = struct.Struct(">Qd")
NUMBER = struct.Struct(">Q")
PERMIT = struct.Struct(">QQ")  # An offset, and a serial number.
LENGTH = struct.Struct(">H")
SIZE = struct.Struct(">HH")  # Columns, rows.
PART = struct.Struct(">HI")  # Milliseconds to pause first, and the length of the bytes that follow.

LONGEST_ECHO = 2048
LONGEST_LINE = 64 << 20
LONGEST_BODY = LONGEST_LINE + (1 << 20)


def frame(kind: bytes, body: bytes = b"") -> bytes:
    return HEADER.pack(kind, len(body)) + body


def record(kind: bytes, end: int, at: float, payload: bytes) -> bytes:
    return HEADER.pack(kind, STAMP.size + len(payload)) + STAMP.pack(end, at) + payload


def pack_parts(parts: list[tuple[int, bytes]]) -> bytes:
    return b"".join(PART.pack(pause, len(data)) + data for pause, data in parts)


def unpack_parts(body: bytes) -> list[tuple[int, bytes]]:
    parts, position = [], 0
    while position < len(body):
        pause, length = PART.unpack_from(body, position)
        position += PART.size + length
        parts.append((pause, body[position - length : position]))
    return parts


class Frames:
    """Cuts a byte stream into frames. Raises ValueError for a length that no frame has."""

    def __init__(self) -> None:
        self._buffer = bytearray()

    def feed(self, data: bytes) -> list[tuple[bytes, bytes]]:
        buffer = self._buffer
        buffer += data
        frames, position = [], 0
        while len(buffer) - position >= HEADER.size:
            kind, length = HEADER.unpack_from(buffer, position)
            if length > LONGEST_BODY:
                raise ValueError(f"a frame of {length} bytes")
            end = position + HEADER.size + length
            if end > len(buffer):
                break
            frames.append((kind, bytes(memoryview(buffer)[end - length : end])))
            position = end
        del buffer[:position]
        return frames
