"""Throwing work away, and getting it back."""

import os

from rig.byre import eventually
from rig.work import close, merge, start

GC = "git reflog expire --expire=now --all; git gc -q --prune=now"
WORK = """echo staged > b.txt; git add b.txt; echo unstaged >> b.txt; rm a.txt; echo new > new.txt; echo KEY > .env
git init -q inner; mkdir -p node_modules/p; touch node_modules/p/package.json"""


def listed(byre):
    return [(session["name"], session["unmerged"]) for session in byre.json("ls")]


def test_discarded_work_comes_back_whole_even_after_git_has_collected_it(byre, project):
    before = project.state()
    work = project.at(start(byre, "task")["cwd"]).commit("echo c > c.txt")
    work(WORK)
    files, status = work.files(), work("git log --format=%H; git status --porcelain; git diff --cached")
    assert "14 days" in byre.run("close", "task", "--discard").stdout
    assert (project.state(), work.path.exists(), listed(byre)) == (before, False, [])
    project(f"{GC}; git branch byre/task")
    byre.run("workspace", "prune")
    byre.power_off()
    assert "byre/task-2" in byre.run("resume", "-d", "task").stderr
    del files["node_modules/p/package.json"]
    assert (work.files(), work("git log --format=%H; git status --porcelain; git diff --cached")) == (files, status)
    assert os.listdir(byre.home.discarded) == []


def test_a_discard_refuses_before_it_closes_anything_and_keeps_a_branch_of_the_users(byre, project):
    project("git branch mine")
    first, _ = (start(byre, name, branch="mine") for name in ("one", "two"))
    start(byre, "main", worktree=False)
    assert "two is still in" in byre.refusal("close", "one", "--discard", status=1)
    assert "none of byre's worktrees" in byre.refusal("close", "main", "--discard")
    assert len(listed(byre)) == 3
    project.at(first["cwd"]).commit("echo c > c.txt")
    assert "kept the branch mine" in byre.run("workspace", "remove", first["workspace"], "--close", "--discard").stdout
    assert (listed(byre), project("git show mine:c.txt")) == ([("main", False)], "c")


def test_it_is_gone_after_two_weeks(byre, project):
    project.at(start(byre, "task")["cwd"])("echo c > c.txt")
    byre.run("close", "task", "--discard")
    byre.patch_daemon("import byre.workspaces.trash as trash; trash.KEPT_DAYS = 0")
    byre.kill_daemon()
    byre.run("ls")
    eventually(lambda: not os.listdir(byre.home.discarded))
    assert "without the uncommitted files" in byre.run("resume", "-d", "task").stderr


def test_closed_sessions_are_listed_until_their_work_is_merged_or_discarded(byre, project):
    names = ("by-byre", "by-hand", "dropped", "uncommitted", "idle")
    for name in names:
        work = project.at(start(byre, name)["cwd"])
        if name != "idle":
            (work if name == "uncommitted" else work.commit)(f"echo x > {name}")
        close(byre, name)
    assert listed(byre) == [(name, True) for name in names[:4]]
    assert "unmerged" in byre.run("ls").stdout
    merge(byre, "by-byre", squash=True)
    project("git merge -q --no-edit byre/by-hand")
    byre.run("close", "dropped", "--discard")
    eventually(lambda: listed(byre) == [("uncommitted", True)], lambda: listed(byre))
    assert "dropped" not in project("git branch")


def test_it_outlives_a_rewritten_base_and_is_not_mixed_up_with_a_namesake(byre, project):
    old = start(byre, "task")
    project.at(old["cwd"]).commit("echo c > c.txt")
    close(byre, "task")
    byre.run("close", "task", "--discard")
    project(f"echo other > b.txt; git commit -qa --amend -m other; {GC}")
    assert start(byre, "task")["branch"] == "byre/task-2"
    project.at(start(byre, "named", branch="byre/task")["cwd"]).commit("touch theirs")
    assert "was discarded" in byre.refusal("merge", old["id"], status=None)
    byre.run("resume", "-d", old["id"])
    assert project.at(old["cwd"])("cat b.txt c.txt; git status --porcelain").split() == ["b", "c"]


def test_a_sparse_worktree_comes_back_sparse_and_its_set_up_overwrites_nothing(byre, project):
    project.commit("mkdir near far; touch near/n far/f")("git sparse-checkout set near")
    byre.configure('[repositories."~/project"]\nsetup = "echo made > .env; echo >> ~/ran"')
    work = project.at(start(byre, "task")["cwd"])
    work("echo edited > .env; git update-index --assume-unchanged b.txt; echo private > b.txt")
    byre.run("close", "task", "--discard")
    byre.run("resume", "-d", "task")
    assert work("git status --porcelain; cat .env b.txt; wc -l < ~/ran").split() == ["edited", "private", "2"]
