import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from byre.terminal.keys import encode_keys, encode_paste
from terminal.program import emulate

KITTY, OTHER_KEYS, CURSOR_KEYS = b"\x1b[>1u", b"\x1b[>4;2m", b"\x1b[?1h"


@pytest.mark.parametrize(
    ("modes", "word", "expected"),
    [
        *(
            (b"", word, expected)
            for word, expected in {
                "Enter": b"\r",
                "escape": b"\x1b",
                "Tab": b"\t",
                "BTab": b"\x1b[Z",
                "BSpace": b"\x7f",
                "Space": b" ",
                "Up": b"\x1b[A",
                "Home": b"\x1b[H",
                "PPage": b"\x1b[5~",
                "NPage": b"\x1b[6~",
                "DC": b"\x1b[3~",
                "IC": b"\x1b[2~",
                "F1": b"\x1bOP",
                "F12": b"\x1b[24~",
                "C-c": b"\x03",
                "C-C": b"\x03",
                "C-m": b"\r",
                "C-[": b"\x1b",
                "C-\\": b"\x1c",
                "C-Space": b"\0",
                "M-x": b"\x1bx",
                "M-X": b"\x1bX",
                "C-M-a": b"\x1b\x01",
                "C-S-Left": b"\x1b[1;6D",
            }.items()
        ),
        (CURSOR_KEYS, "Up", b"\x1bOA"),
        (KITTY, "C-c", b"\x1b[99;5u"),
        (KITTY, "C-m", b"\x1b[109;5u"),
        (KITTY, "Escape", b"\x1b[27u"),
        (KITTY, "Enter", b"\r"),
        (KITTY, "S-Enter", b"\x1b[13;2u"),
        (KITTY + b"\x1b[?1049h", "C-c", b"\x03"),
        (OTHER_KEYS, "S-Enter", b"\x1b[27;2;13~"),
    ],
)
def test_a_key_is_encoded_as_the_program_asked(modes, word, expected):
    assert encode_keys(emulate(modes), [word]) == [expected]


def test_any_other_word_is_text():
    words = ["hello there", "y", "", "C-", "C-nothing", "F13", "日本"]
    assert encode_keys(emulate(KITTY), words) == [word.encode() for word in words]


def test_a_paste_is_bracketed_only_on_request():
    assert encode_paste(emulate(b"\x1b[?2004h"), "a\r\n\tb") == b"\x1b[200~a\n\tb\x1b[201~"
    assert encode_paste(emulate(), "a\r\n\tb") == b"a\r\tb"


@settings(derandomize=True, deadline=None)
@given(st.lists(st.sampled_from(["\x1b[201~", "\x1b", "[201~", "\x9b", "\x03", "\x7f", "\r", "\udc9b", "é"])))
def test_a_paste_carries_no_control_but_its_own_brackets(pieces):
    paste = encode_paste(emulate(b"\x1b[?2004h"), "".join(pieces)).decode()
    assert paste.removeprefix("\x1b[200~").removesuffix("\x1b[201~").replace("\n", "").isprintable()
