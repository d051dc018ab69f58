"""The rules of state, with no process and no clock."""

from byre.model.attention import Attention
from byre.model.evidence import Evidence
from byre.model.facts import Background, Status, Text, TurnEnded
from byre.model.reports import FullReset, PromptMark, Sighting, StatusReport
from byre.model.rhythm import Rhythm
from byre.model.verdict import background, judge

START = 100.0


def evidence(**fields):
    return Evidence(Rhythm(START), **fields)


def burst(known, start, end):
    for tenth in range(round(start * 10), round(end * 10) + 1):
        known.rhythm.output(tenth / 10)


def activity(known, now):
    return judge(known, now).activity


def test_output_is_work_until_it_has_been_quiet_for_a_second_and_a_half():
    known = evidence(ready=True)
    burst(known, 120, 122)
    assert [activity(known, now) for now in (122, 123.4, 123.6)] == ["working", "working", "idle"]


def test_a_short_burst_is_not_work():
    known = evidence(ready=True)
    burst(known, 120, 121.1)
    assert activity(known, 121.1) == activity(known, 122) == "idle"


def test_the_start_up_burst_is_not_work_unless_it_goes_on():
    known = evidence()
    burst(known, 100.2, 102.2)
    assert [activity(known, now) for now in (102.2, 103.8)] == ["starting", "idle"]
    burst(known, 102.3, 103)
    assert activity(known, 103) == "working"


def test_echo_is_not_work():
    known = evidence(ready=True)
    for second in range(120, 130):
        known.note_typing(second)
        burst(known, second, second + 0.4)
        assert activity(known, second + 0.4) == "idle"


def test_an_ending_by_rhythm_is_announced_once_after_four_seconds():
    known, attention = evidence(ready=True), Attention()
    burst(known, 120, 122)
    attention.follow("idle", judge(known, 122))
    attention.follow("working", judge(known, 125.9))
    assert not attention.unread
    attention.follow("idle", judge(known, 126))
    assert attention.unread
    attention.seen(over=True)
    attention.follow("idle", judge(known, 140))
    assert not attention.unread


def test_unread_is_withdrawn_when_work_resumes():
    known, attention = evidence(), Attention(unread=True)
    known.note_mark(StatusReport("working"), 120)
    attention.follow("idle", judge(known, 120))
    assert not attention.unread


def test_a_report_beats_the_files_which_beat_the_screen_which_beats_rhythm():
    known = evidence(ready=True, has_rules=True, status=Status("error"), sighting=Sighting("blocked", "dialog"))
    known.note_mark(StatusReport("idle"), 119)
    burst(known, 120, 122)
    found = [activity(known, 122)]
    for source in ("reports", "status", "sighting"):
        setattr(known, source, {} if source == "reports" else None)
        found.append(activity(known, 122))
    assert found == ["idle", "error", "blocked", "working"]


def test_an_unrecognised_screen_is_never_sure():
    assert not judge(evidence(ready=True, has_rules=True), 200).sure
    assert judge(evidence(ready=True), 200).sure


def test_the_end_of_a_turn_overrules_a_report_that_stays_working():
    known = evidence()
    known.note_mark(StatusReport("working"), 120)
    known.note_fact(Background(("npm run dev",)), 121)
    known.note_fact(TurnEnded("done"), 121)
    known.note_mark(StatusReport("working"), 121.1)
    assert (activity(known, 121.1), background(known)) == ("idle", ("npm run dev",))
    known.note_fact(Text("the hook sent me back to work"), 122)
    assert activity(known, 130) == "working"


def test_an_ending_that_is_read_late_does_not_close_the_next_turn():
    known = evidence()
    known.note_mark(StatusReport("working"), 125)
    known.note_fact(TurnEnded("done"), 121)
    assert activity(known, 200) == "working"


def test_reports_are_dropped_by_clear_a_prompt_mark_and_a_reset():
    known = evidence()
    for name, state in (("", "done"), ("a", "error"), ("a/b", "idle"), ("ab", "idle"), ("c", "blocked")):
        known.note_mark(StatusReport(state, name), 120)
    assert activity(known, 120) == "blocked"
    known.note_mark(StatusReport("clear", "a"), 121)
    known.note_mark(PromptMark(), 122)
    assert set(known.reports) == {"", "ab"}
    known.note_mark(FullReset(), 123)
    assert not known.reports
