from itertools import pairwise

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from byre.model.reports import FullReset, PromptMark, StatusReport
from byre.terminal import sequences
from byre.terminal.sequences import MAX_CSI_BYTES, MAX_STRING_BYTES, SequenceFilter

QUERIES = [
    *(b"\x1b[" + query for query in b"c 0c >c =c 5n 6n ?6n ?996n ?2026$p 4$p >q >0q ?u 14t 18t 21t ?4m x".split()),
    *(b"\x1b[" + query for query in b"?1;1S 1$w 1$u \"v 1;1;1;1;1;1*y '| ?2048h ?2031h ?2033h ?5522h".split()),
    *(b"\x1b]" + query + b"\x07" for query in b"4;1;? 10;? 11;? 12;? 10;?;? 17;? 21;foreground=? 52;c;?".split()),
    *(b"\x1b]" + query + b"\x1b\\" for query in b"7501;? 22;?__current__ 99;i=1:p=?; 5522;type=read;Lg==".split()),
    b"\x1b]1337;ReportCellSize\x07",
    b"\x1b]99;i=1:a=focus,report;hello\x07",
    b"\x1bP+q544e\x1b\\",
    b"\x1bP$qm\x1b\\",
    b"\x1b_Gi=1,a=q;AAAA\x1b\\",
    b"\x1bZ",
    b"\x05",
]
PIECES = [
    *QUERIES[::4],
    *(bytes([byte]) for byte in b"\x1b\x1b[]P_\\\x07\x18\x1a\x05\n;?0268cnmbt$ \x7f\xc2\x9b\x9c\xe6\x97\xf0\xff"),
    *(b"\x1b[", b"\x1b]", b"\x1b\\", b"\x1b]0;", b"\x1b]52;c;", b"\x1b]8;;", b"\x1b]133;A", b"\x1b]7501;state=idle"),
    *(b"\x1b[31m", b"\x1b[?2048;1000h", b"\x1b[65535b", b"\x1bc", b"\x1b(0", b"1" * 130, "é日😀".encode()),
]
streams = st.lists(st.sampled_from(PIECES), max_size=30).map(b"".join)


def filtered(*chunks, restart=False):
    sieve, results = SequenceFilter(), []
    for chunk in chunks:
        results.append(sieve.feed(chunk))
        if restart:
            sieve = SequenceFilter(pending=sieve.pending)
    shown, parsed = b"".join(result.shown for result in results), b"".join(result.parsed for result in results)
    marks = [mark for result in results for mark in result.marks]
    return shown, parsed, marks, any(result.retitled for result in results)


def shown(*chunks):
    return filtered(*chunks)[0]


@settings(derandomize=True, deadline=None, max_examples=400)
@given(streams, st.lists(st.integers(0, 200), max_size=6), st.sampled_from([16, MAX_STRING_BYTES]))
def test_any_split_and_any_restart_gives_the_same_result(stream, cuts, limit):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(sequences, "MAX_STRING_BYTES", limit)
        stream += b"\x07m\x1b\\."
        whole = filtered(stream)
        assert filtered(*(stream[start:end] for start, end in pairwise([0, *sorted(cuts), None]))) == whole
        assert filtered(*(bytes([byte]) for byte in stream), restart=True) == whole


@settings(derandomize=True, deadline=None, max_examples=150)
@given(stream=streams)
def test_nothing_shown_makes_a_terminal_answer_or_change_its_title(xterm, stream):
    terminal = xterm(shown(stream), (20, 6))
    assert (terminal["typed"], terminal["title"]) == ("", "")


def test_ordinary_output_is_passed_on_without_a_copy():
    data = "\x1b[1;38;2;1;2;3m日本·\x1b[0m\x1b[K\r\n\x1b[?25l\x1b[3;4H─".encode()
    result = SequenceFilter().feed(data)
    assert result.shown is data
    assert result.parsed is data


@pytest.mark.parametrize("query", QUERIES)
def test_a_query_is_not_shown(query):
    assert shown(b"a" + query + b"b") == b"ab"


@pytest.mark.parametrize(
    "sequence",
    [
        *(b"\x1b[" + rest for rest in (b"?1049h", b"?1000;1006h", b">1u", b"<u", b">4;2m", b"5 q", b"4h", b"3J", b"u")),
        *(b"\x1b]" + rest + b"\x07" for rest in (b"52;c;aGk=", b"9;done?", b"9;4;3", b"777;notify;a;b", b"104")),
        b"\x1b]8;;http://example.com/?a\x1b\\",
        b"\x1b]99;;Done?\x1b\\",
        b"\x1b=",
        b"\x07",
    ],
)
def test_what_is_not_a_query_is_shown(sequence):
    assert shown(sequence) == sequence


def test_a_sequence_that_both_sets_and_asks_is_shown_without_the_asking():
    assert shown(b"\x1b[?1004;2048;2004h") == b"\x1b[?1004;2004h"
    assert shown(b"\x1b]4;1;red;2;?\x07") == b"\x1b]4;1;red\x07"
    assert shown(b"\x1b]10;?;blue\x07") == b"\x1b]11;blue\x07"


@pytest.mark.parametrize(
    ("stream", "rest"),
    [
        (b"\x1b[\x1b]0;title\x07c", b"c"),
        (b"\x1b[6\nn", b"\n"),
        (b"\xc2\x9b6n", b"6n"),
        (b"\xc2\x05\x9b6n", b"\x9b6n"),
        (b"\x1b]\x0152;c;?\x07", b""),
        (b"\x1b]9;\xc2\x01\x9b6n\x07", b""),
        (b"\x1bPtmux;\x1b\x1b[c\x1b\\", b""),
    ],
)
def test_a_query_in_an_unusual_spelling_is_not_shown(stream, rest):
    assert shown(stream) == rest


@pytest.mark.parametrize("sequence", [b"\x1b]0;a\x07", b"\x1b]2;a\x1b\\", b"\x1b[23;0t"])
def test_a_change_of_title_is_flagged_not_shown(sequence):
    assert filtered(sequence) == (b"", sequence, [], True)


def test_links_do_not_reach_the_emulator():
    assert filtered(b"\x1b]8;;http://a\x07text\x1b]8;;\x1b\\")[1] == b"text"


@pytest.mark.parametrize("sequence", [b"\x1b[65535b", b"\x1b[0065535;1b", b"\x1b[655\x0035b"])
def test_a_repeat_count_is_clamped_alike_for_both(sequence):
    assert filtered(sequence)[:2] == (b"\x1b[1000b", b"\x1b[1000b")


def test_marks_come_in_stream_order():
    _, _, marks, _ = filtered(b"\x1b]133;A;k=i\x07\x1b]7501;state=working\x1b\\\x1b]133;B\x07\x1bc")
    assert marks == [PromptMark(), StatusReport("working"), FullReset()]


def test_an_unfinished_character_or_sequence_is_held_back():
    sieve = SequenceFilter()
    assert [sieve.feed(chunk).shown for chunk in (b"a\xe6\x97", b"\xa5\x1b[3", b"1m")] == [
        b"a",
        "日".encode(),
        b"\x1b[31m",
    ]
    assert sieve.pending == b""


def test_a_clipboard_write_of_megabytes_is_shown():
    write = b"\x1b]52;c;" + b"QUJD" * 1_000_000 + b"\x07"
    assert shown(*(write[start : start + 1024] for start in range(0, len(write), 1024))) == write


@pytest.mark.parametrize(
    ("start", "filler", "end", "limit"),
    [
        (b"\x1b[", b"1", b"m", MAX_CSI_BYTES),
        (b"\x1b", b" ", b"F", MAX_CSI_BYTES),
        (b"\x1b]52;c;", b"A", b"\x07", MAX_STRING_BYTES),
        (b"\x1bP$q", b"\x07", b"\x1b\\", MAX_STRING_BYTES),
        (b"\x1b_G", b"A", b"\x1b\\", MAX_STRING_BYTES),
    ],
)
def test_an_endless_sequence_is_discarded_in_bounded_memory(start, filler, end, limit):
    sieve = SequenceFilter()
    for chunk in [start, *[filler * 1_000_000] * 10]:
        result = sieve.feed(chunk)
        assert result.shown == result.parsed == b""
        assert len(sieve.pending) <= limit + 2
    assert sieve.feed(end + b"after").shown == b"after"
