"""What a program prints: the filter, the emulator with its snapshots, and the reports."""

import base64
import gzip
import hashlib
import json
import re
from contextlib import closing
from functools import cache

import msgspec
from recordings import cast

from byre.terminal.drawing import at_once
from byre.terminal.emulator import Emulator, ScreenSnapshot
from byre.terminal.repaint import frame, leave, repaint, thumbnail
from byre.terminal.reports import parse_resume, parse_status
from byre.terminal.sequences import NEEDS_FILTERING, SequenceFilter
from fuzz.target import Target, chance_of, made_by, pieces, splicing

TOKEN = "secret"
_NUMBERS = "0 1 2 3 4 5 6 7 8 9 12 14 18 20 22 23 25 31 38 47 48 69 996 1000 1006 1016 1047 1048 1049 2004 2026 2027"
_NUMBERS = ["", *f"{_NUMBERS} 2031 2048 65535 99999999999".split()]
_OSC = [
    "0",
    "2",
    "4",
    "7",
    "8",
    "9",
    "10",
    "11",
    "12",
    "21",
    "22",
    "52",
    "052",
    "99",
    "104",
    "110",
    "112",
    "133",
    "777",
    "1337",
    "7501",
    "7577",
]
_FIELDS = [
    "?",
    "1",
    "4",
    "c",
    "A",
    "rgb:1/2/3",
    "#ff0000",
    "red",
    "p=?",
    "a=report",
    "i=1",
    "SetUserVar=",
    "ReportCellSize",
    "state=idle",
    "aGk=",
    "é",
]
_TEXT = ["word ", "x" * 19, "猫", "é", "e\u0301", "👩‍💻", "\r\n", "\n", "\r", "\t", "\b", "\x0e", "\x0f"]
_STRAY = [bytes([byte]) for byte in b"\x1b\x05\x07\x18\x1a\0\x7f\xc2\x9b\x9c\x9d\xe7\xf0\\?"]


def sequence(chance):
    pick = chance.choice
    match chance.randrange(12):
        case 0 | 1 | 2 | 3:
            numbers = pick(";;;:").join(chance.choices(_NUMBERS, k=pick([0, 1, 1, 1, 2, 3, 80])))
            ending = pick([chr(chance.randint(64, 126)), pick("HmrbJK@PLM"), pick([*"hhlutnc", " q", "!p", "$p"])])
            return f"\x1b[{pick(['', '', '', '', '?', '?', '>', '<', '='])}{numbers}{ending}".encode()
        case 4:
            return f"\x1b[?{pick(_NUMBERS)}{pick('hhl')}".encode()
        case 5:
            fields = ";".join([pick(_OSC), *chance.choices(_FIELDS, k=chance.randrange(4))])
            return b"\x1b]" + fields.encode() + pick([b"\x07", b"\x1b\\", b""])
        case 6:
            return b"\x1b" + pick([*"78cDEHMNZ=>no", "(0", ")0", "(B", "#8", "P$qm\x1b\\", "_Gi=1\x1b\\"]).encode()
        case 7:
            return pick(_STRAY)
    return pick(_TEXT).encode() * pick([1, 1, 2, 11])


@cache
def _seeds():
    found = made_by(sequence, 40)
    for path in cast.recordings()[::8]:
        events = map(json.loads, gzip.decompress(path.read_bytes()).splitlines()[1:])
        output = "".join(data for _, kind, data in events if kind == "o").encode()
        found += output[:800], output[-800:]
    return found


# Written apart from the filter, and as a list of what is forbidden where that lists what is allowed.
_WHOLE = re.compile(rb"(?:[^\x1b]|\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x00-\x1f]*(?:\x07|\x1b\\)|(?![\[\]])[ -/]*[0-~]))*+")
_FORBIDDEN = re.compile(
    rb"""\x05 | \xc2[\x80-\x9f] | \x1b[ZP_^X](?<!\x1b[()*+].)
    | \x1b\[ (?: [0-?]*[ -/]*[ctxy] | (?!>)[0-?]*n | [0-?]*\$[puw] | >[0-9;]*q | \?[0-9;]*[umS] )
    | \x1b\]0* (?: 7501 | 7577 | (?:[45]|1[0-9]|21|52);[^\x07\x1b]*\? | 22;\? | 1337;Re(?:port|questUpload) )""",
    re.VERBOSE,
)


def filter_parts(parts):
    """Each part goes to a new filter that has only the last one's `pending`, as after a snapshot."""
    shown, parsed, marks, pending = b"", b"", [], b""
    for part in parts:
        sequences = SequenceFilter(TOKEN, pending)
        result = sequences.feed(part)
        if not pending and not re.search(NEEDS_FILTERING, part):
            assert (result.shown, result.marks, sequences.pending) == (part, [], b""), "the keeper would show this"
        assert _WHOLE.fullmatch(result.shown), f"{result.shown} holds half a sequence"
        shown, parsed, marks, pending = (
            shown + result.shown,
            parsed + result.parsed,
            marks + result.marks,
            sequences.pending,
        )
    return shown, parsed, marks


def check_filter(data):
    shown, _, _ = whole = filter_parts([data])
    assert filter_parts(pieces(data, chance_of(data))) == whole
    assert not (found := _FORBIDDEN.search(shown)), f"a viewer gets {found}"


class Screen:
    def __init__(self, emulator, pending=b""):
        self.emulator, self.sequences = emulator, SequenceFilter(TOKEN, pending)
        self.shown = self.replies = b""

    def close(self):
        self.emulator.close()

    def feed(self, data):
        result = self.sequences.feed(data)
        self.shown += result.shown
        self.replies += self.emulator.feed(result.parsed)

    def state(self):
        emulator = self.emulator
        return emulator.text(50), emulator.terminal.cursor, emulator.settings, self.shown, self.replies


def check_emulator(data):
    chance = chance_of(data)
    sizes = [(chance.choice([20, 21, 80]), chance.choice([4, 9])) for _ in range(2)]
    cut = chance.randint(0, len(data))
    with closing(Screen(Emulator(*sizes[0], 100))) as live:
        live.feed(data[:cut])
        live.emulator.resize(*sizes[1])
        saved = msgspec.msgpack.decode(msgspec.msgpack.encode(at_once(live.emulator.snapshot())), type=ScreenSnapshot)
        live.shown = live.replies = b""
        with closing(Screen(Emulator.restore(saved, 100), live.sequences.pending)) as restored:
            live.feed(data[cut:])
            for piece in pieces(data[cut:], chance):
                restored.feed(piece)
            assert saved.snapshot is None or restored.state() == live.state(), (restored.state(), live.state())
        with closing(Emulator.restore(msgspec.structs.replace(saved, library="another"), 100)) as upgraded:
            assert (upgraded.size, upgraded.settings) == (saved.size, saved.settings)
        emulator = live.emulator
        drawn = (
            at_once(repaint(emulator))
            + at_once(frame(emulator, 30, 5))
            + at_once(thumbnail(emulator, 30, 5))
            + leave(emulator)
        )
        assert not (found := _FORBIDDEN.search(drawn)), f"a repaint holds {found}"
        assert len(emulator.view().lines) == sizes[1][1]
    with closing(Emulator(*sizes[1], 0)) as viewer:
        assert not (typed := viewer.feed(live.shown + drawn)), f"a viewer's terminal would type {typed}"


class _SmallSlices(Emulator):
    slice_bytes = 7  # Or no input would be long enough to be sliced.


def check_slices(data):
    """As the daemon cuts a flood."""
    with closing(Screen(_SmallSlices(40, 6, 100))) as sliced, closing(Screen(Emulator(40, 6, 100))) as plain:
        plain.feed(data)
        while data:
            first = data[:7] if sliced.sequences.is_midway else sliced.emulator.first_slice(data)
            assert first and data.startswith(first)
            sliced.feed(first)
            data = data[len(first) :]
        assert sliced.state() == plain.state(), (sliced.state(), plain.state())


def _pair(chance):
    words = ["claude", "/bin/sh", "./run", "-x", "", "猫", "a\nb", "\x9b", "/"]
    encoded = ",".join(
        base64.b64encode(word.encode()).decode() for word in chance.choices(words, k=chance.randint(1, 2))
    )
    plain = ["state=idle", "state=blocked", "kind=auth", "id=a/b", "app=pi", "pid=7", "pid=7", "pid=0", "clear=1"]
    return (
        f"{chance.choice([*plain, *(f'{key}={encoded}' for key in ('argv', 'argv', 'cwd', 'msg', 'title'))])}:".encode()
    )


def check_reports(data):
    """The input is a report's body, which is also tried with a good signature."""
    signed = data + b":mac=" + hashlib.sha256(data + b":" + TOKEN.encode()).hexdigest().encode()
    assert parse_resume(signed, "other") is None and parse_resume(signed, "") is None
    status, resume = parse_status(data), parse_resume(signed, TOKEN)
    for report in filter(None, (status, resume)):
        assert msgspec.json.decode(msgspec.json.encode(report), type=type(report)) == report
    words = [status.id, status.app, status.title, status.message] if status else []
    if resume and resume.argv:
        words += *resume.argv, resume.cwd
        assert re.match(r"/|[^-/][^/]*\Z", resume.argv[0]) and resume.cwd[:1] in "/"
    assert not re.search("[\0-\x1f\x7f-\x9f]", "".join(words))
    if not re.search(b"[\x07\x18\x1a\x1b]", data):
        shown, _, marks = filter_parts([b"\x1b]7501;%s\x07\x1b]7577;%s\x1b\\" % (data, signed)])
        assert (shown, marks) == (b"", [report for report in (status, resume) if report])


def _files(*names):
    return tuple(f"terminal/{name}.py" for name in names)


TARGETS = {
    "filter": Target(check_filter, _seeds, _files("sequences", "routes"), splicing(sequence), 1024),
    "emulator": Target(
        check_emulator, _seeds, _files("emulator", "settings", "redraw", "repaint", "cells"), splicing(sequence), 1024
    ),
    "slices": Target(check_slices, _seeds, _files("text", "settings"), splicing(sequence), 1024),
    "reports": Target(check_reports, lambda: made_by(_pair, 8), _files("reports"), splicing(_pair), 5000),
}
