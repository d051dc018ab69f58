"""Folders that people move or rename."""

import pytest

from byre.model.errors import ByreError
from rig.work import close, diff, merge, start


@pytest.mark.parametrize("command", ["git worktree move", "mv"])
def test_a_worktree_that_was_moved_is_merged_with_its_uncommitted_files(byre, project, command):
    task = project.at(start(byre, "task")["cwd"]).commit("echo 1 > one")
    task("echo 2 > two")
    project(f"mkdir ../away; {command} {task.path} ../away/moved")
    assert merge(byre, "task", commit=True)["files"] == ["one", "two"]
    assert byre.show("task")["cwd"] == f"{byre.world.home}/away/moved"
    assert close(byre, "task").startswith("removed")
    assert project("git worktree list | wc -l; ls ../away") == "1"


def test_a_moved_worktree_that_cannot_be_found_is_not_merged_without_its_files(byre, project):
    task = project.at(start(byre, "task")["cwd"]).commit("echo 1 > one")
    task("echo 2 > two")
    assert diff(byre, "task")["uncommitted"] == 1 and close(byre, "task").startswith("kept")
    project(f"mv {task.path} ../moved")
    for options in ({"commit": True}, {}):
        with pytest.raises(ByreError, match=r"nothing was merged: .* `byre workspace repoint"):
            merge(byre, "task", **options)
    assert "is no worktree of" in byre.refusal("workspace", "repoint", task.path, "../bin")
    byre.run("workspace", "repoint", task.path, "../moved")
    assert merge(byre, "task", commit=True)["files"] == ["one", "two"]


def test_resuming_says_so_if_the_worktree_had_uncommitted_files_when_it_vanished(byre, project):
    task = project.at(start(byre, "task")["cwd"])
    task("echo 1 > one")
    assert diff(byre, "task")["uncommitted"] == 1 and close(byre, "task").startswith("kept")
    project(f"mv {task.path} ../moved")
    assert "checked out again, without the uncommitted files" in byre.run("resume", "task", "-d").stderr


def test_repointing_one_worktree_follows_those_that_moved_with_it(byre, project):
    one, two = (project.at(start(byre, name)["cwd"]) for name in ("one", "two"))
    two("echo 2 > two")
    project(f"mv {one.path.parent} ../all")
    byre.run("workspace", "repoint", one.path, "../all/one")
    assert merge(byre, "two", commit=True)["files"] == ["two"]
    assert "prunable" not in project("git worktree list")


def test_closing_a_moved_worktree_leaves_it_working(byre, project):
    task = project.at(start(byre, "task")["cwd"])
    task("echo 1 > one; git add one")
    project(f"mv {task.path} ../moved")
    assert close(byre, "task") == f"kept the worktree {byre.world.home}/moved: it has uncommitted changes in one"
    assert project("git -C ../moved status --porcelain") == "A  one"


@pytest.mark.parametrize("worktree", [False, True])
@pytest.mark.long
def test_a_session_is_restored_after_its_subfolder_was_renamed_and_repointed(byre, project, worktree):
    project.commit("mkdir old; touch old/file")
    session = byre.new("pi", "--headless", "-C", "old", *["-w"] * worktree)
    top = byre.show(session)["cwd"].removesuffix("/old")
    beside = byre.new("shell", "-C", top)
    byre.ask(session, "CODEWORD-plum")
    byre.power_off()
    project.at(top)("mv old new")
    assert "workspace repoint" in byre.run("restore", status=1).stdout
    running = byre.show(beside)["pid"]
    byre.run("workspace", "repoint", "old", "new", cwd=top)
    byre.run("restore")
    assert byre.show(session)["cwd"] == f"{top}/new" and "plum" in byre.ask(session, "@@recall").reply
    assert byre.show(session)["workspace"] == byre.show(beside)["workspace"]
    assert running and byre.show(beside)["pid"] == running


def test_repointing_a_subfolder_of_a_moved_repository_moves_all_of_it(byre, project):
    project.commit("mkdir sub; touch sub/file")
    inner = start(byre, "inner", cwd=f"{project.path}/sub", worktree=False)
    project.at(start(byre, "task")["cwd"]).commit("echo 1 > one")
    project("mv ../project ../renamed")
    home = byre.world.home
    start(byre, "since", cwd=f"{home}/renamed", worktree=False)
    byre.run("workspace", "repoint", inner["cwd"], "renamed/sub", cwd=home)
    assert [byre.show(name)["workspace"] for name in ("inner", "since")] == [inner["workspace"]] * 2
    assert (byre.show("inner")["cwd"], merge(byre, "task")["files"]) == (f"{home}/renamed/sub", ["one"])
