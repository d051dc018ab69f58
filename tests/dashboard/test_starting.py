"""What is typed into New is kept, and what takes a while says so."""

import pytest

from rig.byre import kill
from rig.work import agent


def test_a_message_for_a_new_session_outlives_escape(byre, dashboard):
    board = dashboard()
    board.keys("c")
    board.sees("New session")
    board.keys(*["Tab"] * 5)
    board.type("not to be lost")
    board.sees("not to be lost")
    board.cancel()
    board.keys("c")
    board.row("Message", "not to be lost")


@pytest.mark.long
def test_a_fork_names_its_source_and_restore_names_the_turn_that_was_cut_off(byre, model, dashboard):
    agent(byre, "it")
    byre.ask("it", "hello")
    board = dashboard(140, 30)
    board.sees("hello")
    board.keys("b")
    board.sees("Fork it")
    board.type("copy\r")
    board.row("copy", "fork of it")

    byre.client.send("it", "go @@hold:turn", wait=False), model.wait_held("turn")
    kill(byre.show("it")["pid"])
    board.sees("R restore")
    board.keys("R")
    board.row("it", "was in mid-turn")
    board.keys("g")
    model.wait_request("Continue from where")


@pytest.mark.long
def test_an_adoption_says_what_it_waits_for_and_can_be_called_off(byre, model, outside, dashboard):
    session = outside.session(outside.open("claude"))
    byre.ask(session, "hello")
    byre.client.send(session, "go @@hold:turn", wait=False), model.wait_held("turn")
    pid = byre.wait(session, "working")["pid"]
    board = dashboard(140, 30)
    board.sees("A adopt it")
    board.keys("A")
    board.sees("once it is idle")
    board.keys("v", "A")
    board.sees("Called off the adoption")
    model.release("turn")
    assert byre.ask(session, "again").outcome == "done"
    assert byre.show(session)["pid"] == pid
