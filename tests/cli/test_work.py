"""Running, checking and merging at a terminal."""

from pathlib import Path

import pytest

from rig.work import start


@pytest.mark.parametrize(("words", "done"), [(["check"], "the check passed"), (["merge", "--commit"], "merged task")])
def test_an_untrusted_check_is_asked_about_at_a_terminal(byre, project, tmux, words, done):
    project.commit("""echo 'check = "true"' > .byre.toml""")
    project.at(start(byre, "task")["cwd"])("touch good")
    assert "byre workspace trust" in byre.refusal(*words, "task", status=1)
    pane = tmux.open("byre", *words, "task")
    assert "check: true" in pane.sees("Trust it? [y/N]")
    pane.enter("y")
    pane.sees(done)


def test_a_service_that_is_named_as_a_session_is_stopped_alone(byre, project):
    byre.configure(f'[repositories."{project.path}".services]\ndev = "cat"\napi = "cat"\n')
    start(byre, "task")
    byre.call("sessions.serve", session="task", origin={"env": byre.env})
    assert byre.run("serve", "task:dev", "--stop").stdout == "stopped task:dev\n"
    assert byre.show("task:api")["pid"]


def test_a_worktree_is_listed_with_its_own_folder(byre, project):
    folder = Path(start(byre, "task")["cwd"])
    assert f"{folder.parent.name[-8:]}/{folder.name} " in byre.run("ls", env={"COLUMNS": "200"}).stdout
