"""Workspaces and worktrees through the daemon and the command line."""

import os
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from byre.cli.parser import command_parser
from byre.model.errors import ByreError
from byre.system import processes
from rig.byre import eventually
from rig.model import WRITTEN
from rig.work import close, merge, start


def test_a_folder_is_one_workspace_that_outlives_the_daemon_and_is_never_deleted(byre, project):
    home = byre.world.home
    project("mkdir sub '../plain é' ../moved; ln -s 'plain é' ../link; echo mine > '../plain é/file'")
    added = byre.json("workspace", "add", "../plain é", "-n", "notes")
    for spelling in ("link", "link/", "project/../plain é/."):
        assert byre.call("workspaces.add", path=f"{home}/{spelling}") == added
    inside = [start(byre, name, cwd=f"{home}/link", worktree=False) for name in ("one", "two")]
    deep = start(byre, "deep", cwd=f"{project.path}/sub", worktree=False)
    assert "not in a git repository" in byre.refusal("diff", "one")
    assert "belongs to the workspace" in byre.refusal("workspace", "rename", ".", "notes", status=1)
    byre.call("workspaces.rename", workspace="notes", name="-jottings")

    byre.kill_daemon()
    listed = {workspace["name"]: workspace["id"] for workspace in byre.json("workspace", "ls")}
    assert listed == {"-jottings": added["id"], "project": deep["workspace"]}
    assert [byre.show(name)["workspace"] for name in ("one", "two")] == [added["id"]] * 2

    assert "one, two are still in" in byre.refusal("workspace", "remove", added["id"], status=1)
    assert "there is no folder" in byre.refusal("workspace", "repoint", added["id"], "../nowhere")
    assert byre.show("one")["pid"] == inside[0]["pid"]
    byre.run("workspace", "repoint", "../link", "../moved")
    assert [(s["state"], s["cwd"]) for s in map(byre.show, ("one", "two"))] == [("ended", f"{home}/moved")] * 2
    byre.run("workspace", "remove", "project", "--close")
    assert (project.path / "a.txt").exists() and (home / "plain é/file").exists()
    project("rmdir ../moved")
    assert "would forget" in byre.run("workspace", "prune", "--dry-run").stdout
    byre.run("workspace", "prune")
    assert byre.call("workspaces.list") == []
    kinds = [event.type for event in byre.events() if event.type.startswith("workspace.")]
    assert kinds == [f"workspace.{kind}" for kind in ("created", "changed", "removed") for _ in range(2)]


@pytest.mark.long
def test_agents_fan_out_are_warned_of_conflicts_and_bring_their_work_home(byre, project, tmux):
    one = byre.new("pi", "-w", "--headless", "-n", "one")
    two = byre.new("pi", "-w", "-n", "two")
    folder = Path(byre.show(two)["cwd"])
    assert folder.is_relative_to(byre.home.worktrees) and (folder / "a.txt").stat().st_mode & 0o044
    byre.ask(one, "@@run:echo mine > new.txt; echo more >> b.txt")
    byre.until(one, changes={"files": 2, "added": 2, "removed": 0}, conflicts=[])
    index = project.path / ".git/worktrees/one/index"
    untouched = index.read_bytes(), index.stat().st_mtime_ns
    byre.ask(two, f"@@write:{folder}/new.txt")
    byre.until(one, conflicts=[{"session": two, "files": ["new.txt"]}])
    assert (index.read_bytes(), index.stat().st_mtime_ns) == untouched
    listing = byre.run("ls", "--here").stdout
    assert all(text in listing for text in ("byre/one", "+2 -0", "conflict in new.txt")), listing
    assert "with two in new.txt" in byre.run("show", "one").stdout

    patch = byre.run("diff", "two").stdout
    assert f"+{WRITTEN.splitlines()[0]}" in patch and "\x1b" not in patch
    assert "2 files changed" in byre.run("diff", "one", "--stat").stdout
    project("git config core.pager 'sed s/^/paged:/'; git config color.diff.new blue")
    pane = tmux.open("bash", "--norc")
    pane.enter("byre diff one")
    pane.sees("paged:+mine")
    assert "\x1b[34m+mine" in pane.screen("-e")

    assert "b.txt, new.txt; --commit" in byre.refusal("merge", "one", status=1)
    assert "and its branch" in byre.run("merge", "one", "--commit", "--close").stdout
    assert project("cat new.txt; git status --porcelain") == "mine"
    byre.until(two, conflicts=[{"session": None, "files": ["new.txt"]}])
    assert "two conflicts with main in new.txt" in byre.run("ls").stdout
    before = project.everything()
    assert "conflicts with main in new.txt" in byre.refusal("merge", "two", "--commit", status=1)
    assert project.everything() == before
    assert f"kept the worktree {folder}: it has untracked files: new.txt" in byre.run("close", "two").stdout

    byre.run("resume", "one", "-d")
    assert "mine" in (Path(byre.show(one)["cwd"]) / "new.txt").read_text()
    assert "kept the worktree" in byre.run("run", "pi", "-w", "add it @@write:more.txt").stderr


def test_half_a_turn_is_not_merged_while_its_agent_waits_for_approval(byre, project):
    session = byre.new("claude", "-w", "--headless")
    project.at(byre.show(session)["cwd"])("echo half > half")
    assert byre.ask(session, "go @@run:touch rest").request
    with pytest.raises(ByreError, match="in the middle of a turn"):
        merge(byre, session, commit=True, close=True)


def test_a_merge_goes_through_whole_or_changes_nothing(byre, project):
    task = project.at(start(byre, "task")["cwd"])
    task.commit("echo 1 > one; echo forced > x.local; git add -f x.local", "add one")
    task.commit("sed -i.local 1s/1/x/ a.txt; rm a.txt.local", "change a")
    task("echo 2 > two; echo staged > b.txt; git add b.txt")
    hook = ".git/hooks/pre-commit"
    for spoil, mend, complaint in [
        ("echo dirty | tee -a .gitignore b.txt", "git checkout -q .", r"uncommitted changes in b\.txt, which"),
        ("echo mine | tee two x.local", "rm two x.local", r"uncommitted changes in two, x\.local"),
        (f"printf '#!/bin/sh\necho no lint >&2; exit 1' > {hook}; chmod +x {hook}", f"rm {hook}", "no lint"),
        # Aborting the rebase would put main back, and so drop the merge.
        ("GIT_SEQUENCE_EDITOR='sed -i s/^pick/edit/' git rebase -qi --root", "git rebase --abort", "a rebase"),
        ("git config user.name ''", "git config --unset user.name", "who you are"),
    ]:
        project(spoil)
        before = project.state(), task.state()
        with pytest.raises(ByreError, match=complaint):
            merge(byre, "task", commit=True)
        assert (project.state(), task.state()) == before
        project(mend)
    reviewed = byre.call("sessions.diff", session="task")["range"]
    task("echo 22 > two")
    with pytest.raises(ByreError, match="changed since it was shown"):
        merge(byre, "task", commit=True, reviewed=reviewed)

    assert merge(byre, "task", commit=True, squash=True)["files"] == ["a.txt", "b.txt", "one", "two", "x.local"]
    assert project("git log --format=%B -1") == "task\n\n* add one\n* change a\n* task"
    assert merge(byre, "task", squash=True)["commit"] is None
    task.commit("echo 11 > one", "change one")
    assert [file["path"] for file in byre.call("sessions.diff", session="task")["files"]] == ["one"]
    assert "kept the branch byre/task, which is not merged into main" in close(byre, "task")
    project("git switch -qc elsewhere")
    assert merge(byre, "task", squash=True)["files"] == ["one"]
    assert project("git log --format=%s main; cat one").split("\n") == ["change one", "task", "first", "1"]
    assert project("git branch --list 'byre/*'") == ""

    project("git switch -q main")
    project.at(start(byre, "true merge")["cwd"]).commit("echo 3 > three")
    project.commit("echo 4 > four")("echo unrelated > stays")
    merge(byre, "true merge", close=True)
    assert project("git log -1 --format=%s; git status -s; cat three four") == (
        "Merge branch 'byre/true-merge' into main\n?? stays\n3\n4"
    )


def test_a_worktree_is_prepared_as_configured_and_a_repositorys_command_needs_trust(byre, project, tmux):
    settings = project.path / ".byre.toml"
    settings.write_bytes(
        b'\xef\xbb\xbfcopy = [".env"]\r\n\r\nsetup = "echo ready; echo P >> .env; touch made.local"\r\n'
    )
    project("echo KEY > .env; echo dirty >> b.txt")
    first = start(byre, "first")
    assert project.at(first["cwd"])("cat .env b.txt") == "KEY\nb"
    assert "byre workspace trust" in first["notes"][0] and "stay behind" in first["notes"][1]

    pane = tmux.open("bash", "--norc")
    pane.enter("byre new shell -w -n second")
    pane.sees("Trust it?")
    pane.enter("y")
    eventually(lambda: [session["driven"] for session in byre.call("sessions.list")] == [False, True])
    assert "\nready\n" in pane.history()
    assert project.at(byre.show("second")["cwd"])("cat .env made.local") == "KEY\nP"
    assert close(byre, "second").startswith("removed")

    settings.write_text('setup = "touch ../sneaked"')
    assert "did not run" in start(byre, "third")["notes"][0]
    byre.configure('[repositories."~/project"]\nsetup = "echo no such package; exit 3"')
    before = project.state()
    assert (
        "failed with status 3" in (said := byre.refusal("new", "shell", "-w", status=1)) and "  no such package" in said
    )
    assert project.state() == before
    assert not list(Path(byre.home.worktrees).rglob("sneaked"))

    # The daemon dies during the set-up. The command carries on, and there is one worktree.
    byre.configure(
        '[repositories."~/project"]\nsetup = "test -e $HOME/began || { echo $$ > $HOME/began; exec sleep 600; }"'
    )
    child = byre.start("new", "shell", "-w", "-d", "-n", "survivor")
    eventually(lambda: project("cat ../began || true"))
    eventually(lambda: any(e.type == "workspace.setup" and "began" in e.data["text"] for e in byre.events()))
    byre.kill_daemon()
    assert child.communicate()[0] == "survivor\n"
    assert not processes.identify(int((byre.world.home / "began").read_text()))
    assert project("git branch --list '*survivor*' --format='%(refname:short)'") == "byre/survivor"


def test_bad_input_is_explained_and_leaves_the_repository_as_it_was(byre, project):
    project("git branch taken/x; git init -q ../empty; mkdir ../plain")
    start(byre, "there")
    before, home = project.state(), byre.world.home
    for options, complaint in [
        ({"cwd": f"{home}/empty"}, "no commit yet"),
        ({"cwd": f"{home}/plain"}, "not in a checkout"),
        ({"cwd": f"{home}/nowhere"}, "no folder"),
        ({"branch": "main"}, "is checked out in"),
        ({"branch": "taken"}, "beside the branch taken/x"),
        *(({"branch": name}, "does not allow") for name in ("-f", "two words", "a..b", "", "HEAD", "@{-1}")),
        *(({"base": base}, "no branch, tag or commit") for base in ("nowhere", "--all")),
        ({"base": "a\0b"}, "NUL"),
        ({"args": ["no-such-program"]}, "not on PATH"),
    ]:
        with pytest.raises(ByreError, match=complaint):
            start(byre, "new", **options)
    with pytest.raises(ByreError, match="belongs to another session"):
        start(byre, "there", branch="other")
    for text, complaint in [('cpy = [".env"]', "line 1: cpy .* mean copy"), ('copy = ["../x"]', "no path inside")]:
        (project.path / ".byre.toml").write_text(text)
        with pytest.raises(ByreError, match=complaint):
            start(byre, "new")
    os.remove(project.path / ".byre.toml")
    assert (project.state(), len(byre.call("workspaces.list"))) == (before, 2)


def test_worktrees_are_shared_reused_and_survive_what_users_do_to_them(byre, project):
    with ThreadPoolExecutor(5) as pool:
        started = list(pool.map(lambda name: start(byre, name, branch=name[0]), ["a1", "a2", "b", "c", "é"]))
    folders = {session["name"]: Path(session["cwd"]) for session in started}
    assert len(set(folders.values())) == 4
    assert "a2 is still in it" in close(byre, "a1")
    assert close(byre, "a2").startswith("removed")

    project.at(folders["b"]).commit("echo b > from-b")
    project(f"rm -r '{folders['b']}'")
    assert [file["path"] for file in byre.call("sessions.diff", session="b")["files"]] == ["from-b"]
    assert "kept the branch b" in close(byre, "b")
    assert (Path(start(byre, "again", branch="b")["cwd"]) / "from-b").exists()

    project.at(folders["c"]).commit("git switch -qc agents-own; echo c > from-c")
    assert "kept the branch agents-own" in close(byre, "c")
    assert merge(byre, "c")["files"] == ["from-c"]

    project.at(folders["é"])("echo plan > plan.local")
    assert "plan.local" in close(byre, "é")
    assert "--ignored" in byre.refusal("workspace", "remove", "é", status=1)
    byre.run("workspace", "remove", "é", "--ignored")
    assert not folders["é"].exists()

    project.commit("mkdir sub; touch sub/file; git switch -qd")
    detached = start(byre, "-detached", cwd=f"{project.path}/sub")
    assert detached["cwd"].endswith("/detached/sub") and "needs a target" in detached["notes"][0]
    with pytest.raises(ByreError, match="no local branch"):
        merge(byre, "-detached")
    assert merge(byre, "-detached", into="main")["files"] == ["sub/file"]

    project("git switch -q main; mv ../project ../renamed")
    byre.call("workspaces.repoint", workspace="project", path=f"{byre.world.home}/renamed", origin={"env": byre.env})
    assert merge(byre, "again")["files"] == ["from-b"]
    assert (byre.world.home / "renamed/from-b").exists()


def test_a_repointed_agent_goes_on_in_the_new_folder_and_cannot_trust_a_command(byre, project):
    project("git clone -q . ../copy; echo 'setup = \"true\"' > ../copy/.byre.toml")
    session, copy = byre.new("pi", "--headless"), byre.world.home / "copy"
    byre.ask(session, "CODEWORD-plum")
    byre.call("workspaces.repoint", workspace="project", path=str(copy))
    byre.run("resume", session, "-d")
    assert "plum" in byre.ask(session, "@@recall").reply
    byre.ask(session, "@@run:byre workspace trust 2> said")
    assert "an agent may not trust" in (copy / "said").read_text()


def test_one_prompt_given_to_two_agents_gets_two_worktrees(byre, project):
    def folder(*words):
        return byre.json("new", *words, "-w", "-d", "--headless", "-p", "fix the cart")["cwd"]

    first = folder("pi", "-n", "cart")
    assert len({folder("claude"), folder("codex"), first}) == 3
    project.at(first)("echo half > half")
    byre.run("rename", "cart", "earlier")
    second = folder("pi", "-n", "cart")
    assert second != first
    project.at(second)("echo half > half")
    close(byre, "cart")
    assert folder("pi", "-n", "cart") == second


def test_a_word_after_a_session_or_an_option_is_not_misread(byre, project):
    project.at(start(byre, "a")["cwd"])("echo 1 > one; rm b.txt")
    start(byre, "b")
    assert "no file or folder 'b'; name one session" in byre.refusal("diff", "a", "b")
    assert byre.run("diff", "a", "a.txt").stdout == ""
    assert [file["path"] for file in byre.json("diff", "a", "./b.txt")["files"]] == ["b.txt"]
    for words, coloured in [("--color a", True), ("a --color one", True), ("--color never a", False)]:
        patch = byre.run("diff", *words.split()).stdout
        assert "b/one" in patch and ("\x1b[" in patch) == coloured
    parse = command_parser("resume").parse_intermixed_args
    found = [parse(words.split()) for words in ("--into a b", "--into tmux a", "a --into")]
    assert [(args.into, args.sessions) for args in found] == [("here", ["a", "b"]), ("tmux", ["a"]), ("here", ["a"])]


def test_the_history_of_a_checkout_includes_its_worktrees(byre, project):
    project.commit("mkdir sub ../unrelated; touch sub/file")
    project("git worktree add -q ../own; cd ../own; pi -p 'in my own' </dev/null; cd ../unrelated; pi -p no </dev/null")
    byre.run("run", "pi", "-w", "-C", "sub", "in one that is gone")

    def titles(folder):
        return [match["title"] for match in byre.json("history", "--here", cwd=project.path / folder)]

    assert titles(".") == ["in one that is gone", "in my own"]
    assert (titles("sub"), titles("../own")) == (["in one that is gone"], ["in my own"])
