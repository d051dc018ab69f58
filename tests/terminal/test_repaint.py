"""The judge is xterm.js: a viewer that joins late must end up like one that was sent every byte."""

import contextlib
import gzip
import json
import os
import re
import subprocess
import termios

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from recordings.cast import recordings

from byre.terminal.drawing import at_once
from byre.terminal.ghostty import Terminal
from byre.terminal.repaint import frame, leave, repaint
from byre.terminal.reset import RESET
from rig import require
from terminal.program import SIZE, Program, emulate, numbered

MODES = b"\x1b[?1;1003;1000;1006;1004;2004;45h\x1b=\x1b[4h\x1b[?7;25l\x1b[6 q"
MESS = MODES + b"\x1b[2;4r\x1b[?6h\x1b[1;4;41m\x1b(0\x1b[3g"
# What the program printed before the viewer joined, and after.
CASES = {
    "nothing": (b"", b"a"),
    "scrollback": (numbered(40) + b"$ ", b"ls"),
    "blank lines around the top of the screen": (b"\r\na" + b"\r\n" * 12 + b"b", b"c"),
    "a line that wraps out of the scrollback": (b"a\r\n" + b"0123456789" * 17, b"x"),
    "a pending wrap": (b"\x1b[31m" + b"x" * 20 + b"\x1b[32m", b"y"),
    "a pending wrap after a wide character": (b"x" * 18 + "日".encode(), b"y"),
    "a wide character pushed to the next row": (b"\x1b[44m" + b"x" * 19 + "日e\u0301😀".encode(), b"y"),
    "styles": (b"\x1b[1;3;4;9;91;104ma\x1b[0;2;5;7;38;5;200;48;2;1;2;3mb\x1b[3C\x1b[8;53mc", b"d"),
    "backgrounds without text": (b"\x1b[44m\x1b[K\r\n\x1b[48;2;9;8;7m\x1b[3C\x1b[4X\x1b[m", b"a"),
    "margins and origin mode": (b"top\x1b[2;4r\x1b[?6h\x1b[2;3Ha", b"\r\nb\r\nc\r\nd\x1b[He"),
    "a saved cursor": (b"\x1b[3;4H\x1b[35m\x1b7\x1b[m\x1b[Ha", b"b\x1b8c"),
    "character sets": (b"\x1b)0\x0elqk", b"mqj\x0fq"),
    "tab stops": (b"\x1b[3g\x1b[5G\x1bH\r", b"\ta"),
    "modes": (b"abc\r" + MODES, b"x"),
    "the alternate screen": (numbered(9) + b"\x1b[32m$ \x1b[?1049h\x1b[m\x1b[2;2Hvim", b"!"),
    "the screen behind it": (numbered(9) + b"\x1b[32m$ \x1b[?1049h\x1b[m\x1b[2;2Hvim", b"\x1b[?1049lback"),
    "a full reset": (b"\x1b[?1049h" + MESS + b"\x1b[?25h\x1bca", b"b"),
    "the middle of a sequence": (b"a\x1b[3", b"1mb"),
    "the middle of a character": (b"a\xe6\x97", b"\xa5"),
}


def texts(terminal):
    return [row["text"] for row in terminal["primary"]["history"] + terminal["primary"]["rows"]]


def joined_late(xterm, before, after, size=SIZE):
    program = Program(before, size, 10_000)
    return xterm(at_once(repaint(program.emulator)) + program.print(after), size)


def direct(xterm, stream, size=SIZE):
    return xterm(stream, size) | {"typed": "", "title": ""}


def looks(terminal):
    """Without the styles of scrollback, and without wraps, which terminals forget at different erasures."""
    rows = terminal["primary"]["rows"] + (terminal["alternate"] or [])
    return texts(terminal), [row["styled"] for row in rows], terminal["cursor"], terminal["modes"], terminal["typed"]


@pytest.mark.parametrize("case", CASES)
def test_a_late_viewer_sees_what_an_early_one_does(xterm, case):
    before, after = CASES[case]
    assert joined_late(xterm, before, after) == direct(xterm, before + after)


PIECES = [b"word ", b"x" * 23, "日本".encode(), b"\r\n", b"\r\n\r\n", b"\x1b[1;31m", b"\x1b[m", b"\x1b[?2004h"]
PIECES += [b"\r\x1b[K", b"\r\x1b[A", b"\r\x1b[2C", b"\x1b[4;2H", b"\r\x1b[J", b"\r\x1b[44m\x1b[5X\x1b[m"]
pieces = st.lists(st.sampled_from(PIECES), max_size=25).map(b"".join)


@settings(derandomize=True, deadline=None, max_examples=80)
@given(before=pieces, after=pieces, screen=st.sampled_from([b"", b"\x1b[?1049h"]))
def test_a_viewer_may_join_anywhere_in_a_drawing(xterm, before, after, screen):
    assert looks(joined_late(xterm, screen + before, after)) == looks(direct(xterm, screen + before + after))


@pytest.mark.parametrize("path", [path for path in recordings() if "turns" in path.name], ids=lambda path: path.name)
def test_a_viewer_may_join_a_real_agent(xterm, path):
    header, *events = map(json.loads, gzip.decompress(path.read_bytes()).splitlines())
    size = header["width"], header["height"]
    output = [data.encode() for _, kind, data in events if kind == "o"]
    for cut in (len(output) // 3, len(output) * 2 // 3, len(output) - 1):
        before, after = b"".join(output[:cut]), b"".join(output[cut : cut + 5]) + b"\x1b[?2026l"
        # A repaint has no links, which xterm.js underlines.
        before = re.sub(rb"\x1b\]8;[^\x07\x1b]*(\x07|\x1b\\)", b"", before)
        late, early = joined_late(xterm, before, after, size), direct(xterm, before + after, size)
        assert looks(late)[1:] == looks(early)[1:]
        # xterm.js discards the rows that CSI S scrolls away, so the late viewer may have more history.
        remaining = iter(texts(late))
        assert all(line in remaining for line in texts(early))


def output_of(command, keys, prompt, home):
    """All that a program prints on an 80 by 24 terminal, typing `keys` once it has printed `prompt`."""
    require(command[0])
    master, slave = os.openpty()
    termios.tcsetwinsize(slave, (24, 80))
    environment = {"TERM": "xterm-256color", "HOME": str(home), "PATH": os.environ["PATH"], "PS1": "\\[\\e[32m\\]> "}
    output = b""
    streams = {"stdin": slave, "stdout": slave, "stderr": slave}
    with subprocess.Popen(command, env=environment, cwd=home, start_new_session=True, **streams):
        os.close(slave)
        with open(master, "r+b", buffering=0) as terminal, contextlib.suppress(OSError):
            while data := terminal.read(65536):
                output += data
                if keys and prompt in output:
                    terminal.write(keys)
                    keys = b""
    return output


@pytest.mark.parametrize(
    ("command", "prompt", "keys"),
    [
        (["less", "text"], b"line 9", b" /line 7\nkkq"),
        (["vim", "--clean", "-n", "text"], b"line 9", b":set number\r\x06:split\rddOnew\x1b\x05\x05:redraw\r:qa!\r"),
        (["bash", "--norc"], b"> ", b"cat text\recho " + b"long " * 30 + b"\x01\x06\x06\x06\x06 x\rexit\r"),
    ],
    ids=["less", "vim", "bash"],
)
def test_a_viewer_may_join_a_real_program(xterm, tmp_path, command, prompt, keys):
    (tmp_path / "text").write_text("".join(f"line {number} {'word ' * (number % 22)}\n" for number in range(90)))
    output = output_of(command, keys, prompt, tmp_path)
    assert b"line 20" in output
    step = len(output) // 6
    for cut in range(step, len(output), step):
        late = joined_late(xterm, output[:cut], output[cut : cut + step], (80, 24))
        shown = Program().print(output[: cut + step])
        assert looks(late) == looks(direct(xterm, shown, (80, 24)))


@pytest.mark.parametrize("own", [b"one\r\ntwo\r\n", b"one\r\ntwo", numbered(10)])
def test_the_users_own_output_is_scrolled_away_not_erased(xterm, own):
    terminal = xterm(own + at_once(repaint(emulate(b"agent"))), SIZE)
    assert texts(terminal) == [*own.decode().splitlines(), "agent", *[""] * 5]


def test_a_repaint_sends_keyboard_modes_for_both_screens_but_no_title_or_reports():
    original = emulate(b"\x1b]2;title\x07\x1b[?2026;2031;2048h\x1b[>1u\x1b[>4;2m\x1b[?1049h\x1b[=2u\x1b[>7u")
    drawn = at_once(repaint(original))
    assert not any(part in drawn for part in (b"\x1b]", b"2026", b"2031", b"2048"))
    viewer = emulate(drawn)
    assert viewer.feed(b"\x1b[?u\x1b[<u\x1b[?u\x1b[?1049l\x1b[?u") == b"\x1b[?7u\x1b[?2u\x1b[?1u"
    assert viewer.settings.modify_other_keys == 2


def test_the_visible_screen_is_repainted_even_when_the_library_cannot_copy_itself(xterm, monkeypatch):
    monkeypatch.setattr(Terminal, "encode", lambda _: None)
    stream = b"\x1b[?1049h\x1b[2;2Hvim"
    assert joined_late(xterm, stream, b"!") == direct(xterm, stream + b"!")


def test_a_soft_reset_undoes_modes_margins_and_pen(xterm):
    stream = b"\x1b[2;4r\x1b[?1h\x1b[?25l\x1b[4h\x1b[31m\x1b(0\x1b[3;3H\x1b[!p"
    assert joined_late(xterm, stream, b"q") == direct(xterm, stream + b"q")


@pytest.mark.parametrize("seen", [b"", b"\x1b[?1049h" + MESS])
@pytest.mark.parametrize("missed", [b"", b"\x1b[?1049hvim" + MODES])
def test_a_viewer_that_was_skipped_ahead_is_redrawn_in_place(xterm, seen, missed):
    program = Program()
    shown = program.print(numbered(8) + seen)
    missed = b"\x1bc" + numbered(50) + missed
    program.print(missed)
    terminal = xterm(shown + leave(program.emulator) + at_once(repaint(program.emulator, history=False)), SIZE)
    assert looks(terminal)[1:] == looks(direct(xterm, missed))[1:]
    assert [row["text"] for row in terminal["primary"]["history"]] == ["line 0", "line 1", "line 2"]


@pytest.mark.parametrize(
    ("stream", "content"),
    [
        (b"", b""),
        (b"one\r\n", b"one\r\n"),
        (b"input\r\nfooter\x1b[H" + MESS + b"\x1b[?2026h", b"input\r\nfooter\r\n"),
        (numbered(9) + b"end" + MESS, numbered(9) + b"end\r\n"),
        (b"$ vim\r\n\x1b[?1049h\x1b[6Htext" + MESS, b"$ vim\r\n"),
    ],
)
def test_leaving_restores_the_terminal_and_ends_under_the_content(xterm, stream, content):
    shell = b"$ q\tx"
    emulator = emulate(stream)
    assert xterm(stream + leave(emulator) + shell, SIZE) == xterm(content + shell, SIZE)
    assert xterm(at_once(repaint(emulator)) + leave(emulator) + shell, SIZE) == xterm(content + shell, SIZE)


@pytest.mark.parametrize("end", [b"", b"\x1b[?1049l"])
def test_leaving_undoes_keyboard_modes_on_both_screens_and_the_programs_colours(end):
    stream = b"\x1b[>1u\x1b[>4;2m\x1b]4;1;blue\x07\x1b]11;red\x07\x1b]9;4;3\x07\x1b[?1049h\x1b[=2u\x1b[>7u" + end
    viewer = emulate(stream + leave(emulate(stream)))
    queries = b"\x1b[?u\x1b[?1049h\x1b[?u\x1b]4;1;?\x07\x1b]11;?\x07"
    assert viewer.feed(queries) == emulate().feed(queries)
    assert (viewer.settings.modify_other_keys, viewer.settings.progress) == (0, b"4;0")


def test_leaving_spares_the_colours_that_the_program_never_set():
    assert b"\x1b]1" not in leave(emulate(b"\x1b]11;?\x07"))


@pytest.mark.parametrize("stream", [b"one\r\ntwo", b"one\r\ntwo\x1b[?1049h\x1b[2;4r\x1b[31m" + MODES + b"\x1b]8;;htt"])
def test_the_blind_reset_works_on_either_screen(xterm, stream):
    assert xterm(stream + RESET + b"$", SIZE) == xterm(b"one\r\ntwo\r\n$", SIZE)


def test_a_frame_is_cropped_around_the_cursor_without_halving_a_character(xterm):
    emulator = emulate(numbered(3) + "\x1b[31mabcd日本\x1b[m\r\nlast".encode() + MODES)
    assert (
        xterm(b"old" * 4 + b"\x1b[H\x1b[2J" + at_once(frame(emulator, 5, 3)), (5, 3))["primary"]["rows"]
        == (xterm(b"line \r\n\x1b[31mabcd\x1b[m\r\nlast", (5, 3))["primary"]["rows"])
    )


def test_a_frame_covers_a_larger_terminal_and_sets_no_modes(xterm):
    stream = b"\x1b[44m\x1b[20X\x1b[mone\r\ntwo"
    assert xterm(b"\x1b[9;25Hold" + at_once(frame(emulate(stream + MODES), 30, 9)), (30, 9)) == xterm(stream, (30, 9))


@pytest.mark.parametrize("rows_a_step", [1, 3, 7])
def test_a_screen_that_is_drawn_in_many_steps_is_the_same(xterm, monkeypatch, rows_a_step):
    lines = [b"\x1b[3%dm%s" % (n % 8, b"w\xe5\x86\x85" * (n % 5) * (n % 7)) for n in range(120)]
    emulator = emulate(b"\r\n".join(lines))
    whole = xterm(at_once(repaint(emulator)), SIZE)
    monkeypatch.setattr("byre.terminal.redraw._CELLS_A_STEP", rows_a_step * SIZE[0])
    monkeypatch.setattr("byre.terminal.ghostty._MOST_CELLS_AT_ONCE", 0)
    assert xterm(at_once(repaint(emulator)), SIZE) == whole
    assert len(list(repaint(emulator))) > 100 // rows_a_step
