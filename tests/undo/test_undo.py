"""Turns, undo and redo, with real agents."""

import pytest

from rig.byre import eventually
from rig.work import agent, turn

GC = "git reflog expire --expire=now --all; git gc -q --prune=now"


def test_deleted_work_comes_back_after_a_power_cut_and_the_agent_is_told(byre, model, project):
    project("echo precious > notes.txt; echo mine >> a.txt; echo KEY > .env")
    files, references = project.files(), project("git for-each-ref; cksum .git/index")
    agent(byre)
    turn(byre, "it", "rm notes.txt .env; echo theirs > b.txt")
    project("echo by hand > hand.txt")
    byre.ask("it", "hello")
    turns = byre.json("turns", "it")
    assert [(t["number"], t["files"], t["changes"]["removed"]) for t in turns] == [
        (1, ["b.txt", "notes.txt"], 2),
        (2, [], 0),
    ]
    assert "git ignores .env" in byre.run("turns", "it").stderr
    assert "-precious" in byre.run("diff", "it", "--turn", "1").stdout
    assert byre.run("diff", "it", "--turn", "last").stdout == ""
    assert "1 to 2" in byre.refusal("diff", "it", "--turn", "3", status=None)

    byre.power_off()
    done = byre.run("undo", "it")
    assert ("undid turn 1: 2 files" in done.stdout, "git ignores .env" in done.stderr) == (True, True)
    del files[".env"]
    assert project.files() == files | {"hand.txt": (b"by hand\n", 0)}
    assert project("git for-each-ref; cksum .git/index") == references
    assert "nothing to undo" in byre.refusal("undo", "it", status=1)
    byre.ask("it", "next")
    assert "took back" in model.requests[-1].prompt and "notes.txt" in model.requests[-1].prompt
    byre.ask("it", "and another")
    assert model.requests[-1].prompt == "and another"
    assert byre.client.redo("it").turns == [1] and "notes.txt" not in project.files()


def test_commits_are_taken_back_in_a_worktree_of_byres_and_nowhere_else(byre, project):
    work = project.at(agent(byre, "it", "-w")["cwd"])
    states = [(work.files(), work("git rev-parse HEAD; git status --porcelain"))]
    for script in (
        "echo 1 > one; git add -A; git commit -qm one",
        "echo 2 > one; git commit -qa --amend -m two; echo 3 > three",
    ):
        turn(byre, "it", script)
        states.append((work.files(), work("git rev-parse HEAD; git status --porcelain")))
    for words, expected in ((["undo"], 1), (["redo"], 2), (["undo", "--to", "0"], 0), (["redo"], 2)):
        project(GC)
        byre.run(*words, "it")
        assert (work.files(), work("git rev-parse HEAD; git status --porcelain")) == states[expected]

    byre.run("merge", "it", "--commit")
    head = work("git rev-parse HEAD")
    assert "not its commits" in byre.run("undo", "it").stderr
    assert (work("git rev-parse HEAD"), work.files()) == (head, states[1][0])

    agent(byre, "main")
    turn(byre, "main", "echo x > x; git add -A; git commit -qm x")
    head = project("git rev-parse HEAD")
    assert "stay as they are" in byre.run("undo", "main").stderr
    assert (project("git rev-parse HEAD"), "x" in project.files()) == (head, False)


def test_other_peoples_work_is_named_and_nothing_changes_until_the_user_agrees(byre, model, project, tmux):
    agent(byre), agent(byre, "other")
    turn(byre, "it", "echo one > b.txt; echo new > new.txt")
    project("echo mine > b.txt")
    edited = project.files()
    assert "later edits to b.txt" in byre.refusal("undo", "it", status=1)
    planned = byre.call("sessions.undo", session="it", dry_run=True)
    project("echo again > b.txt")
    with pytest.raises(Exception, match="changed since"):
        byre.call("sessions.undo", session="it", plan=planned["plan"])
    project("echo mine > b.txt")
    pane = tmux.open("sh", "-c", "byre undo it; cat")
    pane.sees("Go ahead?")
    assert project.files() == edited
    pane.enter("y")
    pane.sees("undid turn 1")
    byre.run("redo", "it")
    assert project.files() == edited

    held = byre.client.send("it", "@@hold:turn", wait=False)
    model.wait_held("turn")
    for name in ("it", "other"):
        turn(byre, "other", "echo more >> theirs.txt")
        assert "busy" in byre.refusal("undo", name, status=None)
    model.release("turn")
    byre.outcome(held.id)
    refusal = byre.refusal("undo", "it", status=1)
    assert "other worked there" in refusal and "theirs.txt" in refusal


def test_a_turn_that_a_person_types_has_its_checkpoints_and_carries_the_news(byre, model, project):
    session = byre.new("pi", "-n", "it")
    project("echo precious > notes.txt")
    byre.keys(session, "go @@run:rm notes.txt", "Enter")
    eventually(lambda: byre.json("turns", "it"), byre.summary)
    byre.wait(session, "idle")
    byre.run("undo", "it")
    assert project("cat notes.txt") == "precious"
    byre.keys(session, "try again", "Enter")
    eventually(lambda: "try again" in model.requests[-1].prompt, byre.summary)
    assert "took back" in model.requests[-1].prompt


def test_a_turn_that_ends_with_no_daemon_is_recorded_by_the_next_without_what_came_later(byre, model, project):
    session = byre.new("pi", "-n", "it")
    transcript = project.path.parent / ".pi"
    byre.client.send(session, "go @@run:echo x > made; until [ -e ~/open ]; do sleep 0.1; done", wait=False)
    eventually((project.path / "made").exists)
    byre.kill_daemon()
    project("touch ~/open")
    eventually(lambda: any("all done" in path.read_text() for path in transcript.rglob("*.jsonl")))
    project("sleep 0.05; echo mine > hand.txt")
    eventually(lambda: byre.json("turns", "it"), byre.summary)
    byre.wait(session, "idle")
    assert "hand.txt changed just as" in byre.refusal("undo", "it", status=1)


def test_an_undo_that_a_daemon_dies_in_is_finished_and_not_done_twice(byre, project):
    byre.patch_daemon(
        "import os, byre.undo.applying as a\n"
        "def write(*args, real=a._write, mark=os.path.expanduser('~/died')):\n"
        "    real(*args)\n"
        "    if not os.path.exists(mark): open(mark, 'w'); os._exit(1)\n"
        "a._write = write"
    )
    agent(byre)
    turn(byre, "it", "echo first > first")
    files = project.files()
    turn(byre, "it", "rm a.txt b.txt")
    assert byre.json("undo", "it")["turns"] == [2]
    assert (project.files(), (project.path.parent / "died").exists()) == (files, True)


def test_outside_a_repository_turns_go_ahead_and_undo_says_what_is_missing(byre, world):
    agent(byre, cwd=world.write("plain/file", "").parent)
    turn(byre, "it", "rm file")
    for command in ("turns", "undo", "redo"):
        assert "not in a git repository" in byre.refusal(command, "it")


def test_uncommitted_work_is_within_reach_when_a_turn_breaks_git_or_renames_its_folder(byre, project):
    project.commit("mkdir web; touch web/page")("echo precious > web/notes")
    agent(byre, cwd=project.path / "web")
    turn(byre, "it", "rm notes; echo garbage > ../.git/index")
    project("rm .git/index; git reset -q")
    assert "only of what was uncommitted" in byre.refusal("undo", "it", status=1)
    byre.run("undo", "it", "--force")
    assert project("cat web/notes") == "precious"
    turn(byre, "it", "mv ../web ../app")
    byre.ask("it", "hello")
    assert len(byre.json("turns", "it")) == 3


def test_a_merge_neither_joins_a_turn_unnoticed_nor_keeps_an_undo_waiting(byre, model, project):
    agent(byre), agent(byre, "task", "-w")
    turn(byre, "task", "touch feature")
    byre.configure('[repositories."~/project"]\ncheck = "until [ -e ~/open ]; do sleep 0.1; done"')
    held = byre.client.send("it", "@@hold:turn", wait=False)
    model.wait_held("turn")
    merging = byre.start("merge", "task", "--commit")
    byre.until("task", check="running")
    assert "being merged" in byre.refusal("undo", "task", status=None)
    project("touch ~/open")
    assert merging.wait() == 0
    model.release("turn")
    byre.outcome(held.id)
    assert "`byre merge` worked there" in byre.refusal("undo", "it", status=1)


def test_an_undone_merge_keeps_a_worktree_sparse(byre, project):
    project.commit("mkdir near far; touch near/n far/f")("git sparse-checkout set near")
    work = project.at(agent(byre, "it", "-w")["cwd"])
    project("git sparse-checkout disable; echo x | tee far/f near/n; git commit -qam more")
    turn(byre, "it", "git merge -q main")
    for verb in ("undo", "redo"):
        assert (byre.json(verb, "it")["files"], work("git status --porcelain")) == (["near/n"], "")
