"""When a worktree and its branch may go."""

import pytest

from byre.git import worktrees
from byre.git.copies import copy_ignored

COMMIT = "echo x > x; git add x; git commit -qm x"
INSTALL = (
    "mkdir -p node_modules/m; touch node_modules/m/package.json node_modules/m/a.js node_modules/.package-lock.json"
)
WORK = {
    **{
        f"a file written by hand in {folder}": (
            f"echo {folder} >> $(git rev-parse --git-path info/exclude); mkdir {folder}; touch {folder}/results.json",
            f"exist only there: {folder}/results.json",
        )
        for folder in (".cache", "coverage", "venv", "node_modules", "__pycache__", ".http_cache", "x.o")
    },
    "notes in a real virtual environment": (
        "mkdir -p out/bin; touch out/pyvenv.cfg out/bin/python out/notes",
        "exist only there: out/notes",
    ),
    "a package that was patched after it was installed": (
        f"{INSTALL}; touch -t 210001010000 node_modules/m/a.js",
        "exist only there: node_modules/m/a.js",
    ),
    "a modified file": ("echo more >> a.txt", "uncommitted changes in a.txt"),
    "a staged file": ("echo new > n; git add n; rm n", "uncommitted changes in n"),
    "an untracked file that the settings hide": (
        "git config status.showUntrackedFiles no; mkdir d; echo new > 'd/-n é'",
        "untracked files: d/-n é",
    ),
    "an edit that git was told to overlook": (
        "git update-index --assume-unchanged a.txt; git update-index --skip-worktree b.txt; echo 1 | tee a.txt b.txt",
        "a.txt, b.txt",
    ),
    "a changed copy": ("echo KEY=2 > .env", "changed copies of .env"),
    "a new ignored file": ("mkdir out; echo plan | tee notes.local out/plan", "notes.local, out/plan"),
    "an ignored file among sources that are named like a tool's output": (
        "mkdir coverage; echo plan > coverage/notes.local",
        "exist only there: coverage/notes.local",
    ),
    "a file in a build folder, where people write too": (
        "mkdir build dist; echo '*' | tee build/.gitignore dist/.gitignore; echo plan > build/plan",
        "build/plan",
    ),
    "an ignored file beside a folder full of them": ("mkdir out; touch $(seq -f out/%g 200) z.local", "out/, z.local"),
    "a repository inside": ("git init -q inner", "inner/"),
    "a commit on a detached HEAD": (f"git switch -qd; {COMMIT}", "is on no branch"),
    "a commit that a detached HEAD left behind": (f"git switch -qd; {COMMIT}; git switch -q byre/task", "on no branch"),
    "a commit in a worktree that was deleted": (f'git switch -qd; {COMMIT}; rm -r "$PWD"', "is on no branch"),
    "a bisection": ("git bisect start", "a bisection is under way"),
    "a lock": ("git worktree lock .", "locked"),
    "a lost link to its repository": ("rm .git", "no longer recognises"),
}


def furnished(bench):
    bench.main("echo KEY=1 > .env")
    task = bench.add()
    task.tree.copies, _ = copy_ignored(bench.git.at(str(task.path)), str(bench.main.path), [".env"])
    return task


def remove(bench, task, *disposable):
    return "; ".join(loss.reason for loss in worktrees.remove(bench.git, str(task.path), task.tree, disposable))


@pytest.mark.parametrize("work", WORK)
def test_a_worktree_is_kept_for(bench, work):
    task, (script, reason) = furnished(bench), WORK[work]
    task(script)
    before = task.everything(), bench.main.state()
    assert reason in remove(bench, task)
    assert (task.everything(), bench.main.state()) == before


def test_copies_generated_files_and_commits_on_its_branch_do_not_keep_it(bench):
    task = furnished(bench)
    task(f"{COMMIT}; git commit -q --amend -m y; touch scratch.local")
    task(f"{INSTALL}; mkdir node_modules/.cache; touch node_modules/.cache/x")
    task("mkdir -p out/__pycache__ out/coverage; touch out/__pycache__/a.pyc out/coverage/lcov.info")
    task("mkdir -p out/target; touch out/target/CACHEDIR.TAG out/target/program")
    task("mkdir -p .venv/bin; echo '*' | tee .venv/.gitignore .venv/bin/python .venv/pyvenv.cfg")
    assert "scratch.local" in remove(bench, task)
    assert remove(bench, task, "scratch.*") == ""
    assert not task.path.exists()
    assert worktrees.delete_merged_branch(bench.git, task.tree, is_a_base=False) == "is not merged into main"
    assert bench.main("git show byre/task:x") == "x"
    bench.main("git merge -q byre/task")
    assert worktrees.delete_merged_branch(bench.git, task.tree, is_a_base=True) == "another worktree needs"
    assert worktrees.delete_merged_branch(bench.git, task.tree, is_a_base=False) is None
    assert bench.main("git branch --format='%(refname:short)'") == "main"


def test_the_users_branch_stays_and_so_does_the_only_name_of_a_commit(bench):
    bench.main("git branch mine")
    theirs = bench.add("theirs", branch="mine")
    bench.main(f"git switch -qd; {COMMIT}")
    detached = bench.add()
    bench.main("git switch -q main")
    for task in (theirs, detached):
        assert remove(bench, task) == ""
        assert worktrees.delete_merged_branch(bench.git, task.tree, is_a_base=False)
    assert bench.main("git branch --format='%(refname:short)'").split() == ["byre/task", "main", "mine"]


def test_a_submodule_keeps_it_only_while_it_holds_work(bench):
    bench.main.commit("git clone -q . ../library; git submodule -q add ../library lib")
    task = bench.add()
    task("git submodule -q update --init; echo KEY > lib/.env")
    assert "a submodule has files" in remove(bench, task)
    task(f"cd lib; rm .env; git switch -qc own; {COMMIT}; git switch -qd HEAD^")
    assert "submodule lib has commits" in remove(bench, task)
    task("git -C lib push -q origin own")
    assert (remove(bench, task), task.path.exists()) == ("", False)


def test_forgetting_a_deleted_worktree_leaves_the_users_unmounted_one(bench):
    task = bench.add()
    bench.main(f"git worktree add -q ../usb; mv ../usb ../unmounted; rm -r '{task.path}'")
    assert remove(bench, task) == ""
    listed = bench.main("git worktree list")
    assert "usb" in listed and str(task.path) not in listed
