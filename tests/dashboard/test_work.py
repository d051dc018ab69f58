"""Undoing, running, checking and merging from the dashboard."""

import time

from byre.local.guard import REPEATS_WITHIN
from rig.work import agent, start, turn


def test_a_days_work_by_keys_alone(byre, model, project, dashboard):
    project.commit("""printf 'check = "test ! -e bad"\\n[services]\\ndev = "echo serving; cat"' > .byre.toml""")
    work = project.at(agent(byre, "task", "-w")["cwd"])
    turn(byre, "task", "echo good > good")
    turn(byre, "task", "touch bad")
    board = dashboard(110, 32)

    def press(key, text):
        board.keys(key)
        board.sees(text)

    press("C", "check: test ! -e bad")
    press("y", "check failed")
    board.lacks("╭─ ")
    press("F", "Send this to task?")
    press("y", "Sent to task.")
    byre.until("task", state="idle", queued=0)
    assert "test ! -e bad" in model.requests[-1].prompt

    board.lacks("╭─ ")
    board.row("❯ task", "unread")
    press("t", "❯ 2")
    press("u", "Undo turn 2?")
    press("y", "undone")
    assert "bad" not in work.files()
    board.lacks("Undo turn 2?")
    board.cancel()
    press("S", "Started task:dev.")
    press("e", "$ ")
    board.pane.enter("touch by-hand; exit")
    board.sees("q quit")
    press("m", "Merge task into main?")
    press("y", "Merged task into main.")
    assert {"good", "by-hand"} <= project.files().keys()
    board.lacks("╭─ ")
    press("x", "discard its work")
    press("D", "discarded the worktree")
    assert byre.json("ls") == []


def test_no_cancels_a_merge_and_yes_asks_about_an_untrusted_check(byre, project, dashboard):
    project.commit("""echo 'check = "true"' > .byre.toml""")
    project.at(start(byre, "task")["cwd"])("touch good")
    board = dashboard()
    board.keys("m")
    board.sees("Merge task into main?")
    board.keys("N")
    board.lacks("╭─ ")
    assert "good" not in project.files()
    board.keys("m")
    board.sees("Merge task into main?")
    board.keys("y")
    board.sees("check: true")
    time.sleep(REPEATS_WITHIN)
    board.keys("y")
    board.sees("Merged task into main.")
