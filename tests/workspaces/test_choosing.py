"""Which branch and folder a task gets, and what is copied there."""

import os

import pytest

from byre.git import worktrees
from byre.git.copies import copy_ignored
from byre.git.losses import Loss
from byre.git.program import Git
from byre.model.errors import ByreError


def test_a_branch_is_named_after_the_session_or_its_prompt(bench):
    names = {
        ("Fix log-in", "anything"): "byre/fix-log-in",
        ("", "Don't crash when the cart is empty, please"): "byre/dont-crash-when-the-cart-is",
        ("", "Don't crash when the cart is full"): "byre/dont-crash-when-the-cart-is-2",
        ("--force ../é.lock", ""): "byre/force-é-lock",
        ("修复 登录", ""): "byre/修复-登录",
        ("🎉", ""): "byre/pi",
        ("", ""): "byre/pi-2",
        ("x" * 200, ""): "byre/" + "x" * 40,
    }
    assert {key: bench.add(key[0], prompt=key[1])("git branch --show-current") for key in names} == names


def test_a_worktree_is_reused_only_by_its_branch_or_for_the_same_task_with_nobody_in_it(bench):
    first, unnamed = str(bench.add("one", prompt="Fix the\nbug").path), str(bench.add("", prompt="Fix it").path)
    assert bench.choose("one", " Fix the bug ").path == bench.choose(branch="byre/one", occupied=[first]).path == first
    others = [
        bench.choose("two", "Fix the bug"),
        bench.choose("one", "Fix another"),
        bench.choose("one", "Fix the bug", agent="codex"),
        bench.choose("one", "Fix the bug", occupied=[first]),
        bench.choose("one", "Fix the bug", branch="other"),
        bench.choose("", "Fix it"),
    ]
    assert {first, unnamed}.isdisjoint(choice.path for choice in others)


def test_a_leftover_is_adopted_and_never_removed_and_the_users_own_are_refused(bench):
    leftover = bench.add("old")
    bench.known.clear()
    assert bench.choose("old").worktree.branch == "byre/old-2"
    adopted = bench.add("old", branch="byre/old")
    assert adopted.path == leftover.path
    assert worktrees.remove(bench.git, str(adopted.path), adopted.tree, ["*"]) == [Loss("byre did not make it")]

    bench.main("git worktree add -q -b byre/mine ../mine")
    assert bench.choose("mine").worktree.branch == "byre/mine-2"
    for branch in ("byre/mine", "main"):
        with pytest.raises(ByreError, match="is checked out in"):
            bench.choose(branch=branch)

    stray = leftover.path.with_name("stray")
    stray.mkdir()
    assert bench.add("stray").path.name == "stray-2"


def test_a_base_may_be_a_branch_a_tag_or_a_remote_and_a_remotes_branch_is_tracked(bench):
    bench.main("git tag v1; git branch byre; git clone -q . ../far; git remote add origin ../far")
    bench.main.at(bench.home / "far").commit("git switch -qc review; echo far > far")
    bench.main("git fetch -q origin")
    assert [bench.choose(base=base).worktree.base for base in (None, "v1", "origin/review")] == [
        "refs/heads/main",
        "refs/tags/v1",
        "refs/remotes/origin/review",
    ]
    assert bench.add("x", base="origin/review")("cat far; git branch --show-current") == "far\nbyre-x"
    assert bench.add(branch="review")("git rev-parse --abbrev-ref @{upstream}") == "origin/review"


def test_a_checkout_that_a_power_cut_interrupted_is_finished(bench):
    task = bench.add()
    task('git worktree lock --reason initializing .; rm a.txt "$(git rev-parse --git-dir)/index"; echo mine > b.txt')
    task.tree.checked_out = False
    worktrees.check_out(bench.git, str(task.path), task.tree)
    assert task("git status --porcelain") == "M b.txt"


def test_only_ignored_files_inside_the_repository_are_copied(bench):
    bench.main.commit("mkdir ../private; echo key > ../private/id.local; ln -s ../private link")
    bench.main("mkdir -p deep/er; echo 1 | tee .env deep/er/x.local secret; chmod 600 .env; ln -s .env same.local")
    task = bench.add()
    patterns = [".env", "deep/**/*.local", "same.local", "secret", "link/*", "a.txt", "absent"]
    copies, notes = copy_ignored(bench.git.at(str(task.path)), str(bench.main.path), patterns)
    assert sorted(copies) == [".env", "deep/er/x.local", "same.local"]
    assert notes == [
        "did not copy secret, which git does not ignore in the worktree",
        f"`copy` names absent, link/*, but there is no such file in {bench.main.path}",
    ]
    assert (task("cat same.local; git status --porcelain"), (task.path / ".env").stat().st_mode & 0o777) == ("1", 0o600)


def test_an_old_or_missing_git_is_named(tmp_path):
    with pytest.raises(ByreError, match="no git on PATH"):
        Git.find("/", {"PATH": str(tmp_path)})
    (tmp_path / "git").write_text("#!/bin/sh\necho git version 2.37.1 '(Apple Git-137.1)'\n")
    os.chmod(tmp_path / "git", 0o700)
    with pytest.raises(ByreError, match=r"need git 2\.38 or newer, and .*/git is 2\.37\.1; upgrade it"):
        Git.find("/", {"PATH": str(tmp_path)})
