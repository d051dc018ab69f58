"""Moving a session from the dashboard."""

import pytest

from rig import require
from rig.accounts import second_account
from rig.checkout import Checkout
from rig.sshd import Machine
from rig.world import KEY

pytestmark = pytest.mark.long


def confirm(board, until):
    """A second Enter is refused if it comes too soon, unless another key is between them."""
    board.keys("Down", "Up", "Enter")
    board.sees(until)


def test_a_limit_is_dismissed_and_a_move_is_refused_called_off_and_made(byre, world, model, dashboard):
    byre.configure(second_account(world, "claude"))
    byre.new("claude", "-n", "it", "--headless")
    model.limit(KEY, 3600)
    byre.ask("it", "CODEWORD-one")
    board = dashboard()
    board.sees("Usage limit"), board.sees("another agent a handover"), board.sees("n dismiss")
    board.keys("n")
    board.sees("Dismissed.")
    assert byre.client.inbox() == []
    board.keys("U")
    board.row("claude", "at its limit")
    board.cancel()

    board.keys("M")
    board.sees("❯ work")
    board.keys("p")
    confirm(board, "never less restricted")
    board.keys("w")
    confirm(board, "Moved it to work.")
    model.wait_request("Continue from where"), byre.wait("it", "idle")

    byre.client.send("it", "go @@hold:busy", wait=False), model.wait_held("busy")
    board.keys("M")
    board.row("claude", "at its limit")
    board.click("codex"), board.sees("❯ codex")
    confirm(board, "Waiting for its turn to end")
    board.cancel()
    board.sees("Called off")
    model.release("busy"), byre.wait("it", "idle")
    assert byre.show("it")["agent"] == "work"

    board.lacks("Moving to codex")
    board.keys("M")
    board.click("codex"), board.sees("❯ codex")
    confirm(board, "this is a handover")
    assert byre.show("it")["agent"] == "codex"


def test_the_selection_follows_a_session_that_was_left_waiting_for_a_host(byre, world, model, project, dashboard):
    require("ssh")
    with Machine(world) as box:
        box.sshd.admit(world, "box"), byre.client.add_host("box")
        Checkout(box.world.project, box.world.env)(f"git pull -q {project.path} main")
        byre.new("pi", "-n", "it", "--headless"), byre.new("shell", "-n", "other")
        byre.client.send("it", "go @@hold:busy", wait=False), model.wait_held("busy")
        board = dashboard()
        board.keys("g", "M", "Tab")
        board.sees("❯ box")
        confirm(board, "knows no checkout")
        assert "-C" not in board.screen()
        board.type("project")
        confirm(board, "Waiting for its turn to end")
        board.click("leave it waiting")
        board.sees("Moving to box: waiting for its turn to end")
        model.release("busy")
        board.sees("Moved it to box.")
        board.sees("❯ it"), board.sees("box:")
        assert byre.show("box/it")["agent"] == "pi"
