"""Slow hooks, failed looks, vanished temporary folders and much data."""

import random
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from rig.byre import eventually
from rig.checkout import hook
from rig.work import close, diff, merge, start


@pytest.mark.long
def test_many_worktrees_that_wait_for_a_hook_delay_nothing_else(byre, project, gate):
    agent = byre.new("pi")
    project.at(start(byre, "other")["cwd"])("echo 1 > one")
    project(hook("post-checkout", gate.script))
    with ThreadPoolExecutor(36) as pool:
        waiting = [pool.submit(start, byre, f"w{number}", args=["true"]) for number in range(36)]
        try:
            gate.reached(36)
            assert byre.ask(agent, "@@say:exactly this").reply == "exactly this"
            assert byre.run("read", agent, "--last").stdout.strip() == "exactly this"
            assert "+1" in diff(byre, "other")["text"]
            assert merge(byre, "other", commit=True, close=True)["notes"][0].startswith("removed")
        finally:
            gate.open()
        assert len({future.result()["cwd"] for future in waiting}) == 36


@pytest.mark.parametrize("name", ["pre-commit", "pre-merge-commit", "post-merge"])
def test_a_merge_that_waits_for_a_hook_delays_no_other_worktree(byre, project, gate, name):
    project.at(start(byre, "slow")["cwd"])("echo 1 > one")
    start(byre, "other")
    project.commit("echo 2 > two")(hook(name, gate.script))
    merging = byre.start("merge", "slow", "--commit")
    gate.reached()
    assert diff(byre, "other")["files"] == [] and diff(byre, "slow")["range"]
    assert close(byre, "other").startswith("removed") and start(byre, "new")["cwd"]
    gate.open()
    assert merging.communicate()[0].startswith("merged slow")


def test_a_failed_look_keeps_what_was_known_and_the_next_turn_looks_again(byre, project):
    one, two = (byre.new("pi", "-w", "--headless") for _ in range(2))
    byre.ask(one, "@@run:echo one > b.txt")
    byre.ask(two, "@@run:echo two > b.txt")
    known = {"changes": {"files": 1, "added": 1, "removed": 1}, "conflicts": [{"session": two, "files": ["b.txt"]}]}
    byre.until(one, **known)
    index = '"$(git rev-parse --git-path index)"'
    byre.ask(one, f"@@run:cp {index} ~/index; echo damaged > {index}")
    assert "git status failed" in byre.refusal("diff", one, status=1)
    byre.ask(two, "@@run:touch more")
    byre.until(two, changes=lambda changes: changes["files"] == 2)
    assert {key: byre.json("ls")[0][key] for key in known} == known
    byre.ask(one, f"@@run:cp ~/index {index}; git checkout b.txt; touch a b c")
    byre.until(one, changes={"files": 3, "added": 0, "removed": 0}, conflicts=[])


def test_git_needs_neither_the_daemons_temporary_folder_nor_the_sessions(byre, project):
    project(hook("pre-commit", "rm $(mktemp)"))
    project.at(start(byre, "old")["cwd"])("echo 1 > one")
    diff(byre, "old")
    project('rm -r "$TMPDIR"')
    assert "+1" in diff(byre, "old")["text"]
    assert merge(byre, "old", commit=True, close=True, origin=None)["notes"][0].startswith("removed")
    byre.configure('[repositories."~/project"]\nsetup = "rm $(mktemp)"')
    assert start(byre, "new")["notes"] == []


def test_untracked_data_is_copied_only_up_to_a_bound_and_the_space_is_given_back(byre, project):
    def megabytes():
        try:
            return sum(path.stat().st_size for path in Path(byre.home.git).rglob("*") if path.is_file()) >> 20
        except FileNotFoundError:
            return float("inf")

    def write_data():
        for number in range(20):
            (task.path / f"data-{number}").write_bytes(random.randbytes(5 << 20))

    project("git config core.compression 0")
    task = project.at(start(byre, "task")["cwd"])
    task("echo edited > b.txt; echo small > source")
    write_data()
    found = diff(byre, "task")
    assert len(found["files"]) == 22 and "+edited" in found["text"] and "+small" in found["text"]
    assert 10 < megabytes() <= 33
    task("rm data-*")
    small = diff(byre, "task")["range"]
    eventually(lambda: megabytes() == 0)
    assert "+small" in diff(byre, "task", range=small)["text"]
    write_data()
    diff(byre, "task")
    assert close(byre, "task").startswith("kept")
    eventually(lambda: megabytes() == 0)
