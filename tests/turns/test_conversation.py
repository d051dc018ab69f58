"""The daemon's one conversation, with real agents: each message once, in order, however it is read."""

import base64
import re
import sqlite3
from contextlib import closing

import pytest

from byre.client import ByreError
from byre.model.turn import CANCELLED
from rig.byre import eventually

ONE_PIXEL = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8BQDwAEhQGAhKmMIQAAAABJRU5ErkJggg=="


class Follower:
    """Reads as a front end does."""

    def __init__(self, byre, session):
        self._client, self._session, self._passages, self._next = byre.client, session, [], None

    def read(self):
        page = self._client.conversation(self._session, after=self._next)
        self._passages, self._next = self._passages * page.continues + page.passages, page.next
        passages = self._passages + page.live
        assert len({passage.id for passage in passages}) == len(passages)
        return passages


def whole(byre, session):
    return Follower(byre, session).read()


def told(passages, *roles):
    return [passage.text.strip() for passage in passages if passage.role in roles]


@pytest.mark.parametrize(
    ("agent", "options"),
    [
        *((agent, ["--headless"]) for agent in ("claude", "codex", "pi", "gemini")),
        ("claude", []),
        *(pytest.param(agent, [], marks=pytest.mark.long) for agent in ("codex", "pi")),
    ],
)
def test_each_message_is_told_once_whether_it_was_followed_or_is_read_later(byre, model, agent, options):
    session = byre.new(agent, *options)
    follower = Follower(byre, session)
    prompts = ["again @@say:same", "again @@say:same", "long " * 100 + "@@hold:cut", "last @@say:over"]
    turns = [byre.client.send(session, prompt, wait=False) for prompt in prompts]
    never = byre.client.send(session, "never mind", wait=False)
    byre.client.cancel(never.id)

    def is_held():
        passages = follower.read()
        assert told(passages, "user") == prompts[: len(told(passages, "user"))]
        return len(told(passages, "user")) == 3 and (not options or told(passages, "agent")[-1] == "holding")

    eventually(is_held)
    model.wait_held("cut")
    byre.until(session, state="working")
    assert [turn.id for turn in byre.client.conversation(session, turns=0).queued] == [turns[-1].id]
    byre.kill_daemon()
    assert is_held()
    byre.client.interrupt(session)
    assert byre.outcome(turns[-1].id).outcome == "done"

    followed, later = follower.read(), whole(byre, session)
    for passages in (followed, later):
        assert told(passages, "user") == prompts
        assert [text for text in told(passages, "agent") if options or text != "holding"] == (
            ["same", "same", *["holding"] * bool(options), "over"]
        )
        assert [(each.turn, each.outcome) for each in passages if each.role == "error"] == [
            (turns[2].id, "interrupted")
        ]
    assert [passage.id for passage in followed] == [passage.id for passage in later]


def test_pages_go_back_through_turns_that_only_the_transcript_has_and_keep_their_ids(byre):
    first = byre.new("pi", "--headless")
    for number in range(7):
        byre.ask(first, f"number {number}")
    conversation = byre.client.close(first).conversation
    byre.run("forget", first)
    session = byre.call("sessions.resume", session=conversation, origin={"env": byre.env})["id"]
    byre.ask(session, "number 7")
    pages = [byre.client.conversation(session, turns=3)]
    byre.ask(session, "number 8")
    while pages[0].earlier:
        pages.insert(0, byre.client.conversation(session, turns=3, before=pages[0].earlier))
    assert [len(told(page.passages, "user")) for page in pages] == [2, 3, 3]
    news = byre.client.conversation(session, after=pages[-1].next)
    passages = [passage for page in (*pages, news) for passage in page.passages] + news.live
    assert told(passages, "user") == [f"number {number}" for number in range(9)]
    assert passages == whole(byre, session)

    assert not byre.client.conversation(session, after="nowhere:x").continues
    with pytest.raises(ByreError, match="no longer in the conversation"):
        byre.client.conversation(session, before="nowhere")


def test_a_message_that_was_never_sent_stays_whole_until_its_session_is_forgotten(byre):
    session, other = byre.command("cat"), byre.command("cat")
    turn, kept = (byre.ask(each, "x" * 5000) for each in (session, other))
    byre.kill_daemon()
    assert [(each.role, each.text) for each in whole(byre, session)] == [("user", "x" * 5000), ("error", turn.error)]
    assert "never sent" in byre.run("read", session, "--transcript").stdout
    byre.client.close(session)
    byre.run("forget", session)
    with closing(sqlite3.connect(byre.home.database)) as database:
        for table in ("ended_turns", "turn_logs"):
            assert database.execute(f"SELECT id FROM {table}").fetchall() == [(kept.id,)]


@pytest.mark.parametrize("options", [["--headless"], []])
def test_a_denied_tool_and_a_failure_are_marked_and_a_new_conversation_starts_empty(byre, options):
    session = byre.new("claude", *options)
    follower = Follower(byre, session)
    turn = byre.ask(session, "@@run:touch made")
    byre.client.deny(turn.request.id, "not that")
    byre.outcome(turn.id, on_request="wait")
    failed = byre.ask(session, "@@fail:400")
    for passages in (follower.read(), whole(byre, session)):
        call, result = (passage for passage in passages if passage.role.startswith("tool"))
        assert (result.call, result.outcome, result.denied) == (call.call, "failed", True)
        assert told(passages, "user", "error") == ["@@run:touch made", "@@fail:400", failed.error]
    byre.ask(session, "/clear")
    byre.ask(session, "@@say:afresh")
    for passages in (follower.read(), whole(byre, session)):
        assert told(passages, "user") in (["@@say:afresh"], ["/clear", "@@say:afresh"])


@pytest.mark.long
@pytest.mark.parametrize("agent", ["codex", "gemini"])
def test_an_interrupted_reply_that_the_transcript_omits_is_kept_from_the_screen(byre, model, agent):
    session = byre.new(agent)
    follower = Follower(byre, session)
    sent = byre.client.send(session, "go @@hold:sent", wait=False)
    byre.sees(session, "holding")
    follower.read()
    byre.run("interrupt", session)
    turn = byre.outcome(sent.id)
    assert (turn.outcome, turn.reply, turn.source) == ("interrupted", "holding", "screen")
    silent = byre.client.send(session, "go @@mute:60", wait=False)
    model.wait_request("@@mute")
    byre.wait(session, "working")
    byre.run("interrupt", session)
    assert byre.outcome(silent.id).reply == ""
    byre.kill_daemon()
    for passages in (follower.read(), whole(byre, session)):
        assert [(each.text, each.from_screen) for each in passages if each.role == "agent"] == [("holding", True)]
        assert told(passages, "user", "error")[:2] == ["go @@hold:sent", "interrupted"]
    assert "from the screen: holding" in byre.run("read", session, "--transcript").stdout


@pytest.mark.long
@pytest.mark.parametrize(
    "words", ["codex", *(f"{agent} --headless" for agent in ("gemini", "codex", "opencode"))], ids=str
)
def test_a_denied_command_is_told_from_one_that_ran_and_failed(byre, words):
    session = byre.new(*words.split())
    follower = Follower(byre, session)
    follower.read()
    for settle, command in ((byre.client.deny, "touch made"), (byre.client.approve, "mkdir no/such/denied")):
        turn = byre.ask(session, f"@@run:{command}")
        follower.read()
        settle(turn.request.id)
        byre.outcome(turn.id, on_request="wait")
    for passages in (follower.read(), whole(byre, session)):
        assert [passage.denied for passage in passages if passage.role == "tool_result"] == [True, False]
    assert "✗ denied: " in byre.run("read", session, "--transcript").stdout


@pytest.mark.parametrize("agent", ["claude", *(pytest.param(a, marks=pytest.mark.long) for a in ("codex", "gemini"))])
def test_a_message_with_an_image_is_sent_and_told_once(byre, world, agent):
    (image := world.project / "shot.png").write_bytes(base64.b64decode(ONE_PIXEL))
    session = byre.new(agent)
    for message in (f"look @@say:seen\n{image}", str(image)):
        assert byre.ask(session, message).outcome == "done"
    prompts = told(whole(byre, session), "user")
    assert [len(re.findall(r"\[image|shot\.png", prompt.lower())) for prompt in prompts] == [1, 1]


def test_a_question_reads_as_one_and_a_write_names_its_file_once(byre, world):
    session = byre.new("claude", "--headless")
    turn = byre.ask(session, "@@ask")
    assert "1. Red — warm" in byre.run("inbox").stdout
    byre.run("answer", turn.request.id, "2")
    byre.outcome(turn.id, on_request="wait")
    assert told(whole(byre, session), "tool_call") == ["Which colour?\n  Red: warm\n  Blue: cool"]
    byre.ask(session, f"@@write:{world.project}/notes.txt")
    assert byre.run("inbox").stdout.count("notes.txt") == 1


def test_a_message_that_was_found_not_to_have_arrived_cannot_arrive_later(byre):
    session = byre.command("cat")
    sent = byre.call("turns.send", session=session, text="first", key="one")
    assert byre.call("turns.confirm", session=session, key="one")["id"] == sent["id"]
    assert byre.call("turns.confirm", session=session, key="two")["error"] == CANCELLED
    byre.kill_daemon()
    assert byre.call("turns.send", session=session, text="late", key="two")["error"] == CANCELLED
    byre.ask(session, "last")
    assert told(whole(byre, session), "user") == ["first", "last"]
