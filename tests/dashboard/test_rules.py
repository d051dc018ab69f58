import pytest

from byre.dashboard.bars import state_counts
from byre.dashboard.board import Board
from byre.dashboard.passages import conversation_lines
from byre.dashboard.pastes import PasteParser
from byre.dashboard.picture import fitted
from byre.local import wording


def session(name, **fields):
    usual = {"state": "idle", "unread": False, "host": None, "root": None, "cwd": "/shop", "branch": None}
    usual |= {"closed": False, "unmerged": False, "service": None, "parent": None}
    return usual | {"id": name, "name": name, "order": name, "agent": "pi", "title": "", "reason": ""} | fields


def board_of(*sessions):
    board = Board(hosts={"far": {"state": "down"}})
    board.load(list(sessions), [])
    board.arrange()
    return board


def test_sessions_go_by_host_and_workspace_and_keep_their_place_whatever_their_state():
    board = board_of(
        session("a", host="far"),
        session("b"),
        session("c", cwd="/site", state="blocked"),
        session("d", cwd="/worktrees/d", root="/shop"),
        session("e", state="ended"),
    )
    assert ([one["id"] for one in board.listed], board.chosen) == (list("bdca"), "c")
    board.take({"type": "session.state", "data": session("c", state="ended", closed=True)})
    board.arrange()
    assert ([one["id"] for one in board.listed], board.chosen) == (list("bda"), "a")


def test_a_child_is_listed_under_its_parent_unless_it_is_in_another_workspace():
    board = board_of(
        session("a", parent="c"), session("b"), session("c"), session("d", parent="b", cwd="/site"), session("e")
    )
    assert [(one["id"], board.depths[one["id"]]) for one in board.listed] == list(
        zip("bcaed", (0, 0, 1, 0, 0), strict=True)
    )


def test_tab_goes_to_the_blocked_first_and_never_by_what_a_host_that_is_away_last_said():
    board = board_of(
        session("a"),
        session("b", unread=True),
        session("c", state="blocked"),
        session("d", state="blocked", host="far"),
    )
    board.chosen = "a"
    assert board.next_needing_attention() == "c"
    board.chosen = "c"
    assert board.next_needing_attention() == "b"
    board.words = "NEEDS far"
    board.arrange()
    assert (board.chosen, board.next_needing_attention()) == ("d", None)


def test_a_session_needs_you_in_any_state_while_its_sandbox_asks():
    board = board_of(session("a"), session("b", unread=True), session("c", state="working"))
    board.take({"type": "request.opened", "data": {"id": "dialog", "session": "c", "summary": "Log in"}})
    board.take({"type": "request.opened", "data": {"id": "net", "session": "c", "summary": "reach x", "address": "x"}})
    board.chosen = "a"
    board.arrange()
    assert (board.next_needing_attention(), state_counts(board)["blocked"]) == ("c", 1)
    assert [request["id"] for request in board.requests_of(board.sessions["c"])] == ["net", "dialog"]
    board.take({"type": "request.closed", "data": {"id": "net"}})
    board.arrange()
    assert board.next_needing_attention() == "b"


@pytest.mark.parametrize(
    ("fields", "mark"),
    [
        ({}, ""),
        ({"unasked": True}, "unasked"),
        ({"unasked": True, "state": "asleep", "pid": None}, "unasked"),
        ({"unasked": True, "sandbox": True}, "sandbox"),
        ({"unasked": True, "state": "ended", "pid": None}, ""),
        ({"unasked": True, "state": "lost", "pid": None}, ""),
        ({"unasked": True, "agent": "shell"}, ""),
        ({"unasked": True, "agent": "command"}, ""),
    ],
)
def test_only_a_live_agent_outside_a_sandbox_is_marked_unasked(fields, mark):
    assert wording.reach(session("a", pid=1) | fields).plain == mark


def test_a_conversation_is_drawn_as_text():
    told = [("user", "before"), ("agent", "done"), ("user", "now"), ("agent", "One two \x1b[2J[b]three")]
    passages = [{"role": role, "text": text, "tool": None} for role, text in told]
    said = [line.plain for line in conversation_lines(passages, 40) if line]
    assert said == ["› before", "done", "› now", "One two \\x1b[2J[b]three"]


def test_a_screen_is_fitted_to_a_narrower_pane_without_losing_a_word():
    rows = ["─" * 40, "left" + " " * 31 + "right", "● one two three four five six seven eight", "  nine ten", "  next"]
    lines = fitted([[{"text": row}] for row in rows], 42, 20)
    assert [line.plain.rstrip() for line in lines] == [
        "─" * 20,
        "left           right",
        "● one two three four",
        "  five six seven",
        "  eight nine ten",
        "  next",
    ]


def test_no_part_of_a_paste_becomes_a_key_however_it_is_split():
    typed = "a\x1b[200~\x1b[31mxy\r\x1by" + "y" * 40 + "\x1b[201~b"
    for at in range(1, len(typed)):
        parser = PasteParser()
        first, paste, last = [*parser.feed(typed[:at]), *parser.feed(typed[at:])]
        assert (first.key, paste.text, last.key) == ("a", "xy\r" + "y" * 41, "b")
