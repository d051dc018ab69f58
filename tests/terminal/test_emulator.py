import random
import subprocess
import sys

import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from byre import __version__
from byre.terminal.colours import Colours
from byre.terminal.drawing import at_once
from byre.terminal.emulator import MAX_SIZE, MIN_SIZE, Emulator, ScreenSnapshot
from byre.terminal.ghostty import Terminal
from byre.terminal.repaint import frame, leave, repaint
from byre.terminal.view import Span
from terminal.program import Program, emulate, numbered

LIGHT = Colours((0, 0, 0), (255, 255, 255), {1: (1, 2, 3)})
EVERY_SETTING = (
    b"\x1b]2;first\x1b\\\x1b[22t\x1b]0;second\x07\x1b[>1u\x1b[?1003h\x1b[?1000;1006;2004;2031;2048h\x1b[5 q\x1b[>4;1m"
    b"\x1b]11;#102030\x07\x1b]9;4;1;50\x07\x1b[?1049h\x1b[>3u\x1b[>5u\x1b[2;5r\x1b[1;31malternate"
)


@pytest.mark.parametrize(
    ("query", "reply"),
    [
        (b"\x1b]7501;?\x1b\\\x1b[c", b"\x1b]7501;?\x1b\\\x1b[?62;22c"),
        (b"\x1b[5n\x1b]7501;?\x07", b"\x1b[0n\x1b]7501;?\x07"),
        (b"ab\x1b[6nc\x1b[6n", b"\x1b[1;3R\x1b[1;4R"),
        (b"\x1b[18t", b"\x1b[8;6;20t"),
        (b"\x1b[>q", b"\x1bP>|byre " + __version__.encode() + b"\x1b\\"),
        (b"\x1b[>5u\x1b[?u", b"\x1b[?5u"),
        (b"\x1b[?2026$p\x1b[?69$p", b"\x1b[?2026;2$y\x1b[?69;0$y"),
        (b"\x1bP$qr\x1b\\", b"\x1bP1$r1;6r\x1b\\"),
        (b"\x1b[?996n\x1b]11;?\x07", b"\x1b[?997;1n\x1b]11;rgb:0000/0000/0000\x07"),
        (b"\x1b_Gi=1,a=q,s=1,v=1,f=24;AAAA\x1b\\\x1b]52;c;?\x07\x1b]2;rm\x07\x1b[21t", b""),
    ],
)
def test_queries_are_answered_in_order_and_promise_only_what_byre_does(query, reply):
    assert Program(query).replies == reply


def test_colour_queries_are_answered_with_the_drivers_colours():
    emulator = emulate()
    assert emulator.set_colours(LIGHT) == b""
    replies = b"\x1b[?997;2n\x1b]11;rgb:ffff/ffff/ffff\x07\x1b]4;1;rgb:0101/0202/0303\x07"
    assert emulator.feed(b"\x1b[?996n\x1b]11;?\x07\x1b]4;1;?\x07") == replies


def test_a_subscriber_is_told_of_each_change_once():
    emulator = emulate(b"\x1b[?2031;2048h")
    assert [emulator.set_colours(LIGHT) for _ in range(2)] == [b"\x1b[?997;2n", b""]
    assert [emulator.resize(30, 10) for _ in range(2)] == [b"\x1b[48;10;30;10;30t", b""]
    assert emulate().resize(30, 10) == b""


def test_the_view_has_every_row_and_styles_on_request():
    view = emulate("\r\n> \x1b[2m日本\x1b[3mx\x1b[0;44m \x1b[m\x1b[2C.  \x1b[?25l\x1b]2;a\u0085b\x07".encode()).view()
    assert view.lines == ["", "> 日本x   .", "", "", "", ""]
    assert (view.cols, view.cursor, view.cursor_visible, view.title) == (20, (13, 1), False, "ab")
    assert view.spans(1) == [
        Span("> "),
        Span("日本", faint=True),
        Span("x", faint=True, italic=True),
        Span(" ", background=4),
        Span("  .  "),
    ]


def test_text_counts_lines_back_from_the_last_that_is_not_blank():
    emulator = emulate(numbered(50))
    assert emulator.text() == "\n".join(f"line {number}" for number in range(45, 50))
    emulator.feed(b"\n" * 30)
    assert (emulator.text(), emulator.text(0), emulator.text(2)) == ("", "", "line 48\nline 49")
    assert emulator.text(10**9).splitlines() == numbered(50).decode().splitlines()


def test_a_title_comes_back_from_the_stack():
    assert emulate(b"\x1b]2;shell\x07\x1b[22;0t\x1b]2;vim\x07\x1b[23;0t").title == "shell"


def test_frames_and_bracketed_paste_follow_their_modes():
    emulator = emulate(b"\x1b[?2026h")
    assert (emulator.in_frame, emulator.bracketed_paste) == (True, False)
    emulator.feed(b"\x1b[?2026l\x1b[?2004h")
    assert (emulator.in_frame, emulator.bracketed_paste) == (False, True)


@settings(derandomize=True, deadline=None, max_examples=30)
@given(st.integers(1, 40))
def test_slices_may_cut_sequences_anywhere(step):
    emulator = emulate()
    for start in range(0, len(EVERY_SETTING), step):
        emulator.feed(EVERY_SETTING[start : start + step])
    assert emulator.settings == emulate(EVERY_SETTING).settings
    assert at_once(repaint(emulator)) == at_once(repaint(emulate(EVERY_SETTING)))


def test_a_resize_after_a_link_does_not_crash():
    # The size floor is lifted so that only the filter stands between this stream and a segfault.
    script = r"""
from byre.terminal import emulator, sequences
emulator.MIN_SIZE = (1, 1)
terminal, sieve = emulator.Emulator(80, 24, 1000), sequences.SequenceFilter()
terminal.resize(2, 1000)
terminal.feed(sieve.feed(b"\x1b[999E\x1b]8;;http://218\a").parsed)
terminal.resize(80, 24)
terminal.feed(sieve.feed(b"\x1b[?7l" + b"x" * 51 + b"\x1bE" + b"x" * 189 + b"\x1b[?6h").parsed)
terminal.resize(84, 2)
"""
    assert subprocess.run([sys.executable, "-c", script], check=False).returncode == 0


def test_the_size_has_a_floor_and_a_ceiling_and_only_byre_sets_it():
    program = Program(size=(0, 5000))
    program.print(b"\x1b[?40h\x1b[?3h\x1b[8;9;9t\x1b[999;999H")
    assert program.emulator.size == (MIN_SIZE[0], MAX_SIZE[1])
    assert program.emulator.view().cursor == (MIN_SIZE[0] - 1, 998)


def test_slices_shrink_as_the_screen_grows():
    assert emulate(size=(80, 24)).slice_bytes >= 4096 > 64 > emulate(size=MAX_SIZE).slice_bytes > 0


def test_images_are_refused_even_without_the_filter():
    assert b"OK" not in emulate().feed(b"\x1b_Gi=1,a=T,s=1,v=1,f=24;AAAA\x1b\\")


@pytest.mark.parametrize("cols", [80, 200, 1000])
def test_the_whole_scrollback_is_kept_at_any_width_and_no_more_than_a_little_beyond(cols):
    emulator = emulate(numbered(15_000), (80, 24), 10_000)
    emulator.resize(cols, 24)
    emulator.compress()
    assert emulator.text(10_000).splitlines()[0] == "line 5000"
    emulator.resize(1, 1)
    assert len(emulator.text(10_000).splitlines()) == 10_000
    emulator.resize(cols, 24)
    emulator.feed(numbered(15_000))
    assert 10_000 <= emulator.terminal.history_rows < 12_000


def test_a_closed_emulator_raises_instead_of_crashing():
    emulator = emulate()
    emulator.close()
    emulator.close()
    with pytest.raises(TypeError):
        emulator.feed(b"x")


def test_random_bytes_and_resizes_break_nothing():
    chance = random.Random(1)
    alphabet = [bytes([byte]) for byte in range(256)] + [b"\x1b[", b"\x1b[?", b"\x1b]", b"1", b";", "日".encode()] * 12
    for _ in range(40):
        program = Program()
        for _ in range(4):
            program.print(b"".join(chance.choices(alphabet, k=400)))
            program.emulator.resize(chance.randrange(60), chance.randrange(12))
        emulator = program.emulator
        assert all([at_once(repaint(emulator)), leave(emulator), at_once(frame(emulator, 7, 3))])
        assert Emulator.restore(at_once(emulator.snapshot()), 1000).view().cursor == emulator.view().cursor


@pytest.mark.parametrize("damage", [{}, {"snapshot": None}, {"snapshot": b"garbage"}, {"library": "another"}])
def test_a_checkpoint_keeps_screens_and_settings_even_without_its_snapshot(damage, xterm):
    original = emulate(numbered(30) + EVERY_SETTING)
    original.set_colours(LIGHT)
    stored = msgspec.msgpack.encode(msgspec.structs.replace(at_once(original.snapshot()), **damage))
    restored = Emulator.restore(msgspec.msgpack.decode(stored, type=ScreenSnapshot), 1000)
    assert restored.settings == original.settings
    assert xterm(at_once(repaint(restored)), restored.size) == xterm(at_once(repaint(original)), original.size)
    rest = b"\x1b[?u\x1b[<u\x1b[?u\x1b[6n\x1b[?996n\x1b]11;?\x07\x1b[?2048$p\x1b[?1049l\x1b[?u\x1b[23t\x1b]7501;?\x07"
    assert restored.feed(rest) == original.feed(rest)
    assert (restored.text(100), restored.title) == (original.text(100), "first")


def test_a_snapshot_that_does_not_decode_is_not_stored_and_the_repaint_holds_all_history(monkeypatch):
    original = emulate(numbered(3000), scrollback=5000)
    monkeypatch.setattr(Terminal, "encode", lambda _: b"garbage")
    saved = at_once(original.snapshot())
    assert saved.snapshot is None
    assert Emulator.restore(saved, 5000).text(5000) == original.text(5000)


def test_text_goes_in_larger_slices_that_end_before_any_other_sequence():
    emulator, text = emulate(), b"\x1b[31mword\x1b[m\r\n" * 1000
    assert emulator.first_slice(text + b"\x1b[?2004h" + text) == text
    assert emulator.first_slice(text + b"\x1b[3") == text
    assert len(emulator.first_slice(b"\x1b[2J" * 10_000)) == emulator.slice_bytes
