"""A headless run's output is cut into lines. `rig/limits.py` tries the longest at its real size."""

from unittest.mock import Mock

import pytest

from byre.keeper import wire
from byre.keeper.keeper import Keeper


@pytest.mark.parametrize("size", [1, 3, 10])
def test_a_line_past_the_limit_is_skipped_with_a_word_and_its_neighbours_are_whole(monkeypatch, size):
    monkeypatch.setattr(wire, "LONGEST_LINE", 10)
    holder, recorded = Keeper(Mock(), Mock(), Mock(errors=2), {}, -1), {wire.OUTPUT: [], wire.STDERR: []}
    monkeypatch.setattr(holder, "_record", lambda kind, payload: recorded[kind].append(payload))
    output = b"first\n" + b"a" * 10 + b"\n" + b"b" * 11 + b"\n" + b"c" * 40 + b"\nlast\n"
    for start in range(0, len(output), size):
        holder._record_lines(output[start : start + size])
    assert b"".join(recorded[wire.OUTPUT]) == b"first\n" + b"a" * 10 + b"\nlast\n"
    assert all(payload.endswith(b"\n") for payload in recorded[wire.OUTPUT])
    assert recorded[wire.STDERR] == [b"byre: skipped a line longer than 64 MiB\n"] * 2
