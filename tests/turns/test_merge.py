"""Merging a transcript with byre's own turns, in orderings that real agents seldom produce."""

import pytest

from byre.model.facts import Handled, Steered, Text, ToolCall, ToolResult, TurnEnded, TurnStarted
from byre.model.turn import Turn, resembles
from byre.turns.merge import OwnTurn, labelled, merge, split
from byre.turns.passages import TurnLog, passages_of


def own(name, prompt, created, ended, *said, started=None, outcome="done", source="protocol", **fields):
    reply, outcome = said[-1] if said else None, outcome if ended else None
    turn = Turn(id=name, session="s", prompt=prompt, created=created, ended=ended, reply=reply, **fields)
    turn.outcome, turn.source = outcome, source
    passages = passages_of([TurnStarted(prompt), *(Text(text, fresh=True) for text in said)])
    return OwnTurn(turn, TurnLog("s", "c", started or created, passages))


def recorded(prompt, at, reply):
    return [TurnStarted(prompt, at), Text(reply, fresh=True), TurnEnded("done")]


def shown(facts, *turns, following=False):
    exchanges = merge(split(facts), list(turns), "c", following=following)
    return [(passage.turn, passage.text) for exchange in exchanges for passage in labelled(exchange)]


def test_a_turn_under_way_is_told_once_however_late_its_transcript_is():
    before, now = recorded("go", 1, "done"), own("t", "go", 5, None, "One two")
    for facts in ([], [TurnStarted("go", 6)], [TurnStarted("go", 6), Text("One")]):
        assert shown(before + facts, now) == [(None, "go"), (None, "done"), ("t", "go"), ("t", "One two")]


def test_a_reply_that_has_not_reached_the_transcript_is_shown():
    assert shown([TurnStarted("go", 6)], own("t", "go", 5, 7, "late")) == [("t", "go"), ("t", "late")]


def test_a_prompt_that_the_agent_rewrote_is_told_once():
    turn = own("t", "look /tmp/shot.png", 5, 7, "a cat")
    assert shown(recorded("[Image #1] look", 6, "a cat"), turn) == [("t", "[Image #1] look"), ("t", "a cat")]


def test_a_message_that_failed_in_the_queue_does_not_take_the_place_of_one_with_the_same_text():
    failed = own("f", "go", 5, 8, started=8, outcome="failed", source=None, error="refused")
    assert shown(recorded("go", 6, "yes") + recorded("on", 10, "ok"), failed, own("t", "go", 5, 9, "yes")) == [
        *[("t", "go"), ("t", "yes")],
        *[("f", "go"), ("f", "refused")],
        *[(None, "on"), (None, "ok")],
    ]


def test_messages_that_the_transcript_does_not_count_as_turns_are_told_once():
    facts = [TurnStarted("go", 1), Steered("and"), Text("both"), Handled("/cost", "$1")]
    turns = own("a", "and", 2, 3, "both"), own("b", "/cost", 4, 5)
    assert shown(facts, *turns) == [(None, "go"), ("a", "and"), ("a", "both"), ("b", "/cost"), ("b", "$1")]


def test_a_retry_that_the_transcript_splits_off_stays_in_its_turn():
    facts = [TurnStarted("go", 6), TurnEnded("failed", error="busy"), *recorded(None, 7, "yes")]
    for following in (False, True):
        assert shown(facts, own("t", "go", 5, 8, "yes"), following=following) == [("t", "go"), ("t", "yes")]


def test_a_turn_that_the_agent_began_is_matched_though_byre_heard_of_it_late():
    assert shown(recorded(None, 4, "news"), own("t", "", 5, 6, "news", origin="other")) == [("t", "news")]


@pytest.mark.parametrize(
    ("message", "prompt", "same"),
    [
        ("look\n/uploads/a.png", "[Image #1] look", True),
        ("/uploads/a.png", "[Image a.png]", True),
        ("/uploads/a.png", "[Image #1] a person's words", False),
        ("look\n/uploads/a.png", "look", False),
    ],
)
def test_a_message_is_recognised_when_its_image_has_become_a_mark(message, prompt, same):
    assert resembles(message, prompt) == same


@pytest.mark.parametrize(
    ("output", "denied"),
    [
        ("The user doesn't want to proceed with this tool use.", True),
        ("[Operation Cancelled] Reason: User denied execution.", True),
        ('exec_command failed: CreateProcess { message: "Rejected(\\"rejected by user\\")" }', True),
        ("Exit code 1\nrejected by user", False),
        ("mkdir: Permission denied", False),
    ],
)
def test_a_denial_is_told_from_a_failure(output, denied):
    assert passages_of([ToolResult("call", output, failed=True)])[0].denied == denied


def test_of_several_aborted_calls_only_the_one_that_was_denied_is_marked():
    calls = {"a": "sleep 9", "b": "rm x"}
    facts = [TurnStarted("go", 6), *(ToolCall(call, "shell", command) for call, command in calls.items())]
    facts += [ToolResult(call, "aborted by user", failed=True) for call in calls]
    (exchange,) = merge(split(facts), [own("t", "go", 5, 7, outcome="interrupted", denied="rm x")], "c")
    assert [passage.call for passage in exchange.passages if passage.denied] == ["b"]
