"""Tasks in the dashboard."""

import pytest

from rig.byre import eventually
from rig.forge import ForgeServer
from rig.tasks import Tasks
from rig.work import agent, turn

# Pi passes with one line, and Claude Code with nine.
TWO_WAYS = '[ -z "$CLAUDECODE" ] || seq 9 > done; [ -z "$PI_CODING_AGENT" ] || echo 1 > done'


@pytest.fixture
def tasks(byre, project):
    return Tasks(byre)


def press(board, key, text):
    board.keys(key)
    return board.sees(text)


@pytest.mark.long
def test_only_the_work_that_was_listed_is_picked(byre, project, tasks, dashboard):
    board = dashboard()
    tasks.add("[b]it", "echo 1 > done", check="test -e done")
    board.click("The task queue has drained: 1 ready")
    board.row("❯ [b]it", "passed", "+1")
    press(board, "Enter", "done +1")
    board.row("reply", "all done")
    press(board, "m", "into main?")
    project.at(byre.show("[b]it")["cwd"])("touch unseen")
    press(board, "y", "Nothing was merged")
    assert "done" not in project.files()
    board.keys("Escape")
    board.lacks("into main?")
    press(board, "m", "into main?")
    board.sees("unseen")
    press(board, "y", "Merged [b]it into main.")
    assert {"done", "unseen"} <= project.files().keys()


def test_a_task_is_typed_ahead_refused_mended_cancelled_and_retried(byre, tasks, dashboard):
    board = dashboard()
    board.type("wcrxq later\t\t\tnight\t\t\t2001-01-01\r")
    board.sees("is in the past")
    board.keys("Escape")
    board.lacks("New task")
    press(board, "c", "rxq later")
    board.type("\t" * 6 + "in 2h\r")
    board.sees("Added night. It starts at")
    assert tasks.show("night")["prompt"] == "rxq later"
    board.lacks("New task")
    press(board, "x", "Cancel the task night?")
    press(board, "y", "1 cancelled")
    board.lacks("Cancel the task")
    press(board, "r", "Queued night again.")
    assert tasks.states() == {"night": "queued"}


@pytest.mark.long
def test_attempts_are_compared_opened_and_offered_as_a_pull_request(byre, world, project, tasks, dashboard):
    with ForgeServer(world, "github") as forge:
        forge.add_remote(world.project)
        project("git push -q origin main")
        tasks.add("it", TWO_WAYS, agents=["codex", "claude", "pi"], check="test -e done")
        tasks.wait("it")
        board = dashboard()
        press(board, "w", "2 of 3 passed")
        press(board, "Enter", "done +9")
        assert any(line.split()[1:6] == ["agent", "❯", "pi", "claude", "codex"] for line in board.screen().splitlines())
        press(board, "Right", "❯ claude")
        press(board, "Enter", "This is it-claude.")
        board.type("w\rp")
        board.sees("This discards 2 other attempts.")
        press(board, "y", "Opened http")
        assert [session["name"] for session in byre.json("ls")] == ["it-pi"]


@pytest.mark.long
def test_a_task_that_needs_trust_asks_and_its_session_is_listed_under_a_parent(byre, project, tasks, dashboard):
    agent(byre, "elder"), agent(byre, "other")
    turn(byre, "elder", "byre task add hello -n child --agent pi")
    board = dashboard()
    names = ["elder", "└ child", "other"]
    eventually(lambda: [name for line in board.screen().splitlines()[2:6] for name in names if name in line] == names)
    project.commit("""echo 'check = "true"' > .byre.toml""")
    board.type("wchello\r")
    board.sees("check: true")
    press(board, "y", "Added hello.")
    assert tasks.wait("hello")[0]["attempts"][0]["check"] == "passed"
