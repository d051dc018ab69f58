"""The check, by itself and before a merge."""

import pytest

from byre.model.errors import ByreError
from rig.byre import eventually
from rig.checkout import hook
from rig.work import agent, merge, start

AT_MOST_ONE = "test -e ready.local; echo report > report.txt; ls *.flag | tee /dev/stderr | wc -l | grep -qx '[01]'"


def configure(byre, check, setup="touch ready.local"):
    byre.configure(f'[repositories."~/project"]\nsetup = "{setup}"\ncheck = "{check}"')


def test_its_result_is_listed_until_the_files_change_and_a_failure_goes_to_the_agent(byre, model, project):
    work = project.at(agent(byre, "it", "-w")["cwd"])
    assert 'check = "npm test"' in byre.refusal("check", "it", status=None)
    configure(byre, AT_MOST_ONE.replace("test -e ready.local; ", ""))
    assert "passed" in byre.run("check", "it").stdout and "check passed" in byre.run("ls").stdout
    work("git add -A; git commit -qm report; touch ignored.local")
    byre.kill_daemon()
    assert byre.client.diff("it") and byre.show("it")["check"] == "passed"
    work("touch one.flag two.flag")
    eventually(lambda: byre.json("ls")[0]["check"] is None)
    with pytest.raises(ByreError, match="no check has failed"):
        byre.client.send_back("it", "check")
    assert "two.flag" in byre.run("check", "it", status=1).stderr and byre.show("it")["check"] == "failed"
    byre.run("check", "it", "--send", status=1)
    eventually(lambda: model.requests and "two.flag" in model.requests[-1].prompt)


def test_two_branches_that_pass_alone_and_fail_together_never_both_land(byre, project):
    project.commit("echo report.txt >> .gitignore")
    configure(byre, AT_MOST_ONE)
    for name in ("one", "two"):
        project.at(start(byre, name)["cwd"]).commit(f"touch {name}.flag")
        byre.run("check", name)
    merges = {name: byre.start("merge", name) for name in ("one", "two")}
    (loser,) = [name for name, racer in merges.items() if racer.wait()]
    assert "on the merged result, the check failed" in merges[loser].stderr.read()
    assert project("ls *.flag | wc -l; git status --porcelain; git worktree list | wc -l").split() == ["1", "3"]
    assert byre.call("sessions.checked", session=loser)["merged_into"] == "main"
    byre.run("merge", loser, "--no-check")
    assert project("ls *.flag | wc -l") == "2"


def test_a_commit_to_the_base_during_the_check_is_checked_too(byre, project, gate):
    configure(byre, f"{gate.script}; test ! -e late")
    project.at(start(byre, "task")["cwd"]).commit("touch work")
    merging = byre.start("merge", "task")
    gate.reached()
    assert byre.show("task")["check"] == "running"
    project.commit("touch late")
    gate.open()
    assert (merging.wait(), "work" in project.files()) == (1, False)


def test_a_check_that_its_daemon_leaves_behind_is_stopped_and_run_again(byre, project, gate):
    configure(byre, f"{gate.script}; echo >> ~/finished")
    start(byre, "task")
    checking = byre.start("check", "task")
    gate.reached()
    byre.kill_daemon()
    gate.reached(2)
    gate.open()
    assert (checking.wait(), project("wc -l < ~/finished")) == (0, "1")


@pytest.mark.parametrize("how", ["fast-forward", "merge", "squash", "refused"])
def test_unrelated_edits_in_the_main_checkout_neither_block_a_merge_nor_join_it(byre, project, how):
    project.at(start(byre, "task")["cwd"]).commit("echo c > c.txt")
    if how != "fast-forward":
        project.commit("echo d > d.txt")
    project("echo staged > b.txt; echo new > new.txt; git add -A; echo unstaged >> a.txt; echo more >> b.txt")
    edits = project("git status --porcelain; git diff; git diff --cached")
    if how == "refused":
        project(hook("pre-merge-commit", "exit 1"))
        with pytest.raises(ByreError, match="refused"):
            merge(byre, "task")
    else:
        merge(byre, "task", squash=how == "squash")
    assert project("git status --porcelain; git diff; git diff --cached") == edits
    assert ("c.txt" in project("git ls-tree HEAD"), "c.txt" in project.files()) == (how != "refused",) * 2


def test_only_a_pass_of_those_very_files_spares_a_merge_its_check(byre, project, gate):
    configure(byre, f"grep -q good new; test -e fix; {gate.script}")
    work = project.at(start(byre, "task")["cwd"])
    work("echo good > new; touch fix")
    checking = byre.start("check", "task")
    gate.reached()
    work("echo bad > new")
    gate.open()
    assert (checking.wait(), byre.show("task")["check"]) == (0, None)

    work.commit("echo good > new; rm fix")
    project.commit("git switch -qc dev; touch fix")("git switch -q main")
    merge(byre, "task", into="dev")
    assert "the check failed" in byre.refusal("merge", "task", status=1)


def test_a_merge_beside_staged_changes_keeps_a_checkout_sparse(byre, project):
    project.at(start(byre, "task")["cwd"]).commit("mkdir far; touch far/new")
    project.commit("mkdir near; touch near/n")("git sparse-checkout set near; echo staged > b.txt; git add b.txt")
    merge(byre, "task")
    assert project("git status --porcelain") == "M  b.txt"
