"""`byre pr` and `new --pr`, with the real gh and glab."""

import pytest

from rig.byre import eventually
from rig.checkout import hook
from rig.forge import ForgeServer
from rig.work import agent, close, start, turn


@pytest.fixture(params=["github", "gitlab"])
def forge(request, world, project):
    with ForgeServer(world, request.param) as forge:
        forge.add_remote(world.project)
        project("git push -q origin main")
        yield forge


def listed(byre, **fields):
    def matching():
        pulls = [session["pull_request"] for session in byre.json("ls")]
        return pulls and all(pull and fields.items() <= pull.items() for pull in pulls)

    eventually(matching, lambda: byre.json("ls"))


def test_work_is_pushed_mended_after_feedback_and_counts_as_merged_once_it_is(byre, model, project, forge):
    agent(byre, "it", "-w")
    turn(byre, "it", "echo c > c.txt")
    assert "nothing was pushed: there is uncommitted work" in byre.refusal("pr", "it", status=1)
    assert byre.run("pr", "it", "--commit", "-m", "Add c\n\nBecause.").stdout.startswith("opened http")
    assert [(pull.branch, pull.base, pull.title, pull.body) for pull in forge.pulls] == [
        ("byre/it", "main", "Add c", "Because.")
    ]
    assert "no failed check" in byre.refusal("pr", "it", "--send", status=1)
    forge.set_checks(1, "failed")
    forge.comment(1, "Rename-this", path="c.txt", line=1)
    listed(byre, state="open", checks="failed", comments=1)
    assert "#1 open, checks failed, 1 comment" in byre.run("ls").stdout
    byre.outcome(byre.json("pr", "it", "--send")["id"])
    assert "Rename-this" in model.requests[-1].prompt and "assert 1 == 2" in model.requests[-1].prompt

    turn(byre, "it", "echo better > c.txt; git commit -qa --amend -m better")
    assert byre.run("pr", "it").stdout.startswith("updated") and forge.git("show", "byre/it:c.txt") == "better"
    close(byre, "it")
    assert byre.show("it")["unmerged"]
    forge.merge(1, squash=True)
    byre.kill_daemon()
    eventually(lambda: byre.json("ls") == [] and byre.show("it")["pull_request"]["state"] == "merged", byre.log)
    assert project("git branch --list 'byre/*'") == ""


@pytest.mark.parametrize("forge", ["github"], indirect=True)
@pytest.mark.long
def test_they_are_polled_together_a_failure_is_unknown_and_nobody_elses_commit_is_replaced(byre, project, forge):
    for name in ("one", "two", "three"):
        work = project.at(start(byre, name)["cwd"]).commit(f"touch {name}")
        byre.client.pull_request(name)
    forge.failing, asked = 502, len(forge.requests)
    listed(byre, state="unknown", checks="unknown")
    assert len(forge.requests) == asked + 1
    forge.failing = None
    forge.close(1)
    assert byre.client.pull_request("one").created
    theirs = forge.git("commit-tree", "byre/three^{tree}", "-p", "byre/three", "-m", "theirs")
    forge.git("update-ref", "refs/heads/byre/three", theirs)
    work("git commit -q --amend -m mine")
    assert "git pull origin byre/three" in byre.refusal("pr", "three", status=1)
    assert forge.commit_of("byre/three") == theirs


def test_a_session_starts_on_a_pull_request_and_a_forks_code_gets_no_trust(byre, project, forge):
    project("echo KEY > .env")
    byre.configure('[repositories."~/project"]\ncopy = [".env"]\nsetup = "touch ready.local"')
    own, fork = forge.open_pull("feature", "main"), forge.open_pull("patch-1", "main", from_fork=True)
    session = byre.json("new", "-d", "-n", "own", "--pr", own, "--", "sleep", "600")
    assert (session["branch"], session["base"], session["pull_request"]["number"]) == ("feature", "main", own)
    work = project.at(session["cwd"]).commit("test -e theirs.txt -a -e .env -a -e ready.local; touch mine")
    assert not byre.client.pull_request("own").created and forge.commit_of("feature") == work("git rev-parse HEAD")

    work.commit("git reset -q --hard main; touch other")
    assert "could not push" in byre.refusal("pr", "own", status=1)

    project(hook("post-checkout", "touch ready.local"))
    work = project.at(start(byre, "fork", pull_request=fork)["cwd"])
    assert work.files().keys() & {"theirs.txt", ".env", "ready.local"} == {"theirs.txt"}
    assert "comes from a fork" in byre.refusal("pr", "fork", status=None)
    close(byre, "fork")
    byre.configure('[repositories."~/project"]\ncopy = [".env"]\ncheck = "test ! -e .env"')
    byre.run("merge", "fork")
    assert "no pull request 99" in byre.refusal("new", "-d", "--pr", "99", "--", "true", status=None)


def test_the_error_says_what_is_missing_and_nothing_is_committed(byre, world, project):
    work = project.at(start(byre, "task")["cwd"])
    work("touch new")
    start(byre, "plain", worktree=False, cwd=str(world.write("plain/file", "").parent))
    assert "not in a git repository" in byre.refusal("pr", "plain")
    assert "no remote" in byre.refusal("pr", "task", "--commit", status=None)
    project("git remote add origin https://github.com/team/project.git")
    assert "gh auth login" in byre.refusal("pr", "task", "--commit", status=None)
    assert work("git status --porcelain") == "?? new"
