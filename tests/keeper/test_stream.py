import itertools
import json
import os
import socket
import subprocess

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from byre.keeper import wire
from byre.keeper.backlog import Backlog
from byre.keeper.direct_echo import DirectEcho
from byre.keeper.inputs import Inputs
from byre.keeper.lean import as_json
from byre.system import own
from byre.terminal.sequences import NEEDS_FILTERING


def records(data):
    return [(kind, wire.STAMP.unpack_from(body)[0], body[wire.STAMP.size :]) for kind, body in wire.Frames().feed(data)]


@settings(derandomize=True)
@given(st.lists(st.tuples(st.binary(min_size=1, max_size=1), st.binary(max_size=40))), st.sets(st.integers(0, 400)))
def test_any_split_of_the_stream_gives_the_same_frames(frames, cuts):
    stream, reader = b"".join(wire.frame(*frame) for frame in frames) + b"O\0\0", wire.Frames()
    pieces = [stream[start:end] for start, end in itertools.pairwise([0, *sorted(cuts), len(stream) + 400])]
    assert [frame for piece in pieces for frame in reader.feed(piece)] == frames


def test_an_impossible_length_is_refused_at_once():
    with pytest.raises(ValueError, match="frame"):
        wire.Frames().feed(b"GET / HTTP/1.1")


def test_records_are_held_until_they_are_acknowledged():
    backlog = Backlog()
    for payload in (b"one", b"two", b"three"):
        backlog.append(wire.OUTPUT, 0, payload)
    backlog.acknowledge(4)
    assert records(backlog.since(0)) == [(wire.OUTPUT, 6, b"two"), (wire.OUTPUT, 11, b"three")]
    assert records(backlog.since(6)) == [(wire.OUTPUT, 11, b"three")]


def test_dropping_output_keeps_hooks_and_the_last_reports_and_marks_the_gap():
    backlog = Backlog()
    backlog.append(wire.OUTPUT, 0, b"\x1b]7501;state=working\x07\x1b]7577;pid=1\x07 old \x1b]7501;sta")
    backlog.append(wire.HOOK, 0, b"{}")
    backlog.append(wire.OUTPUT, 0, b"te=blocked\x1b\\ old")
    backlog.append(wire.OUTPUT, 0, b"new")
    backlog.shrink(200)
    assert [(kind, payload) for kind, _, payload in records(backlog.since(0))] == [
        (wire.HOOK, b"{}"),
        (wire.GAP, b"\x1b]7577;pid=1\x07\x1b]7501;state=blocked\x1b\\"),
        (wire.OUTPUT, b"new"),
    ]


def test_a_write_or_a_reply_that_is_ordered_again_happens_once():
    inputs, (reader, writer) = Inputs(), os.pipe()
    for _ in range(2):
        inputs.write(1, [(0, b"paste"), (0, b"\r")])
        inputs.reply(70, b"<reply>")
    assert inputs.flush(writer) == [1]
    assert os.read(reader, 100) == b"paste\r<reply>"
    os.close(reader)
    os.close(writer)


@pytest.mark.parametrize(
    ("offset", "output", "shown"),
    [
        (5, "\x1b[1mé\x1b[K".encode(), True),
        (4, b"after output that the terminal has not had", False),
        *((5, output, False) for output in (b"\x1b[6n", b"\x1b]52;c;?\a", b"\x1b[3", b"\xc3", b"\xc2\x9b", b"\x05")),
    ],
)
@pytest.mark.parametrize("label", [b"", b"label"])
def test_a_permit_shows_one_piece_that_needs_no_filtering(offset, output, shown, label):
    giver, taker = socket.socketpair(type=socket.SOCK_DGRAM)
    screen, terminal = os.pipe()
    outlet, permit = DirectEcho(), wire.PERMIT.pack(offset, 1)
    outlet.hold(terminal)
    outlet.handle(wire.OUTLET, label)
    outlet.hold(os.dup(taker.fileno()))
    outlet.handle(wire.PERMITS, b"(a pattern that this Python cannot read")
    assert outlet.show(5, b"unpermitted") == b""
    outlet.hold(taker.detach())
    outlet.handle(wire.PERMITS, NEEDS_FILTERING)
    with giver, open(screen, "rb") as written:
        giver.send(permit)
        assert outlet.show(5, output) == wire.frame(wire.SHOWN, permit + wire.NUMBER.pack(len(output))) * shown
        assert outlet.show(5, b"again") == b""
        outlet.close()
        assert written.read() == ((label and label + wire.LENGTH.pack(len(output))) + output) * shown


def test_the_keeper_writes_json_without_the_slow_modules():
    value = {"env": {"é\udc80": 'a "b"\n\\'}, "size": [80, 24], "pid": None, "failed": False}
    assert json.loads(as_json(value)) == value
    loads = f"import sys; exec(open({own.KEEPER[-1]!r}).read(), {{'__file__': {own.KEEPER[-1]!r}, '__name__': ''}})"
    modules = subprocess.check_output([*own.BARE_PYTHON, "-c", f"{loads}; print(*sys.modules)"], text=True).split()
    assert "byre.keeper.keeper" in modules
    assert not {"re", "enum", "json", "collections"} & set(modules)
