import itertools

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from byre.terminal.attach_keys import AttachKeys, Command, Typed
from byre.terminal.colours import Colours


def read(*pieces, prefix="\\"):
    """What the program gets, with each command in angle brackets."""
    keys = AttachKeys(prefix, "dnpa")
    items = [item for piece in pieces for item in keys.feed(piece)] + keys.flush()
    return b"".join(f"<{item.key}>".encode() if isinstance(item, Command) else item.data for item in items)


@pytest.mark.parametrize(
    "typed",
    [
        b"\x1cd",
        b"\x1b[92;5ud",
        b"\x1b[92;133u\x1b[100u",  # With Num Lock.
        b"\x1b[92;5:1u\x1b[92;5:3u\x1b[57442;1:3u\x1b[100;1:1u\x1b[100;1:3u",  # With releases.
        b"\x1b[1105::92;5u\x1b[1074::100u",  # On a Russian layout.
        b"\x1b[27;5;92~d",
        b"\x1c\x04",  # Ctrl still held.
    ],
)
def test_the_prefix_is_recognised_in_every_encoding(typed):
    assert read(b"a" + typed + b"z") == b"a<d>z"


def test_the_prefix_is_configurable():
    assert read(b"\x1cd\x01n\x1b[97;5up", prefix="a") == b"\x1cd<n><p>"


def test_the_prefix_is_ignored_inside_a_paste():
    paste = b"\x1b[200~\x1cd\x1b[92;5ud\x1b[?1;2c\x1b[201~"
    assert read(paste + b"\x1cd") == paste + b"<d>"


def test_the_prefix_twice_is_sent_once_and_before_another_key_it_is_sent_too():
    assert read(b"\x1c\x1cd\x1cx") == b"\x1cd\x1cx"


def test_answers_to_byres_own_questions_are_learnt_and_never_typed():
    keys = AttachKeys("\\", "d")
    answers = b"\x1b]11;rgb:ffff/ffff/eeee\x1b\\\x1b]4;1;rgb:cc/00/00\x07\x1b[?62;22c"
    assert keys.feed(b"a" + answers + b"b") == [Typed(b"ab")]
    assert keys.colours == Colours(background=(255, 255, 238), palette={1: (204, 0, 0)})


def test_focus_and_mouse_movement_are_not_deliberate():
    keys = AttachKeys("\\", "d")
    found = [keys.feed(data)[0].deliberate for data in (b"\x1b[I", b"\x1b[<35;4;4M", b"\x1b[<0;4;4M", b"\x1b[13;2u")]
    assert found == [False, False, True, True]


PIECES = [
    b"\x1c",
    b"d",
    b"x",
    b"\x1b",
    b"[",
    b"\x1b[92;5u",
    b"\x1b[200~",
    b"\x1b[201~",
    b"\x1b[?1c",
    b"\x1b[M\x20\x21\x21",
]
PIECES += [b"\x1b]10;rgb:0/0/0\x1b\\", "日".encode(), b"\x1bOA", b"]"]


@settings(derandomize=True, max_examples=400)
@given(st.lists(st.sampled_from(PIECES) | st.binary(max_size=3)).map(b"".join), st.sets(st.integers(0, 80)))
def test_any_split_of_the_input_gives_the_same_result(data, cuts):
    pieces = [data[start:end] for start, end in itertools.pairwise([0, *sorted(cuts), len(data) + 80])]
    assert read(*pieces) == read(data)
