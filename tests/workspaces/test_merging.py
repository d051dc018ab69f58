"""A merge takes finished work, as it was seen, past the hooks that the main checkout has."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from byre.model.errors import ByreError
from rig import require
from rig.byre import eventually
from rig.checkout import hook
from rig.work import diff, merge, start


def diverged(byre, project, name="task"):
    task = project.at(start(byre, name)["cwd"]).commit(f"echo 1 > {name}; echo 21 >> a.txt", name)
    project.commit(f"echo 2 > beside-{name}")
    return task


def test_a_message_that_was_just_sent_stops_a_merge(byre, project, model):
    session = byre.new("pi", "-w", "--headless")
    project.at(byre.show(session)["cwd"])("echo half > half")
    turn = byre.call("turns.send", session=session, text="go @@hold:rest")["id"]
    with pytest.raises(ByreError, match="nothing was merged"):
        merge(byre, session, commit=True, close=True)
    model.release("rest")
    assert byre.outcome(turn).outcome == "done"
    assert not (project.path / "half").exists()


def test_a_message_sent_while_a_hook_runs_waits_and_keeps_its_session_open(byre, project, gate):
    session = byre.new("pi", "-w", "--headless", "-n", "w")
    task = project.at(byre.show(session)["cwd"])
    task(f"echo done > first; {hook('pre-commit', gate.script)}")
    merging = byre.start("merge", "w", "--commit", "--close")
    gate.reached()
    turn = byre.call("turns.send", session=session, text="@@run:echo later > second")
    eventually(lambda: byre.client.wait_turn(turn["id"], timeout=0).waiting == "its work is being merged")
    gate.open()
    said = merging.communicate()[0]
    assert "did not close w: it has messages queued" in said and "closed w" not in said
    assert byre.outcome(turn["id"]).outcome == "done"
    assert (project("cat first; ls second || true"), task("git status --porcelain")) == ("done", "?? second")


@pytest.mark.parametrize("restages", [False, True])
def test_what_a_person_types_while_a_hook_runs_is_neither_merged_nor_closed(byre, project, gate, restages):
    session = byre.new("shell", "-w", "-n", "w")
    task = project.at(byre.show(session)["cwd"])
    task(f"echo done > first; {hook('pre-commit', gate.script + '; git add -A' * restages)}")
    merging = byre.start("merge", "w", "--commit", "--close")
    gate.reached()
    byre.keys(session, "echo half > second", "Enter")
    eventually((task.path / "second").exists)
    gate.open()
    said = "".join(merging.communicate())
    assert ("nothing was merged: work went on" if restages else "did not close w") in said
    assert ((project.path / "first").exists(), (project.path / "second").exists()) == (not restages, False)
    assert byre.show(session)["state"] != "ended" and task("cat second") == "half"


def test_a_merge_does_not_close_a_shell_that_is_running_a_command(byre, project):
    session = byre.new("shell", "-w", "-n", "w")
    project.at(byre.show(session)["cwd"]).commit("echo 1 > one")
    byre.keys(session, "sleep 777", "Enter")
    byre.until(session, state=lambda state: state != "idle")
    merged = merge(byre, "w", close=True)
    assert merged["files"] == ["one"] and merged["session"]["state"] != "ended" and "sleep 777" in merged["notes"][0]


def test_only_what_was_reviewed_is_merged_even_if_it_is_too_large_to_show(byre, project):
    task = project.at(start(byre, "task")["cwd"])
    task("echo 1 > one")
    for change in ("truncate -s 30M large", "printf x | dd of=large conv=notrunc"):
        reviewed = diff(byre, "task")["range"]
        task(change)
        with pytest.raises(ByreError, match="changed since it was shown"):
            merge(byre, "task", commit=True, reviewed=reviewed)
    assert merge(byre, "task", commit=True, reviewed=diff(byre, "task")["range"])["files"] == ["large", "one"]


def test_a_file_that_appears_while_the_merge_waits_its_turn_is_not_committed(byre, project, gate):
    diverged(byre, project, "first")
    second = project.at(start(byre, "second")["cwd"])
    second("echo 1 > seen")
    project(hook("pre-merge-commit", gate.script))
    with ThreadPoolExecutor() as pool:
        ahead = pool.submit(merge, byre, "first")
        gate.reached()
        behind = pool.submit(merge, byre, "second", commit=True)
        byre.until("second", changes=lambda changes: changes and changes["files"] == 1)
        second("echo 2 > unseen")
        gate.open()
        assert ahead.result()["commit"]
        with pytest.raises(ByreError, match="changed while it was being committed"):
            behind.result()
    assert second("git status --porcelain") == "?? seen\n?? unseen"


def test_a_message_is_never_dropped_and_the_settings_for_merges_are_obeyed(byre, project):
    task = project.at(start(byre, "task")["cwd"]).commit("echo 1 > one")
    for setting, complaint in [
        ("merge.ff only", "merge.ff=only"),
        ("merge.verifySignatures true", "no good signature"),
    ]:
        project(f"git config {setting}")
        with pytest.raises(ByreError, match=complaint):
            merge(byre, "task", message="#1 typed")
        project(f"git config --unset {setting.split()[0]}")
    merge(byre, "task", message="#1 typed")
    assert project("git log --format=%s --first-parent") == "#1 typed\nfirst"
    task("git merge -q main; echo 2 > two")
    merge(byre, "task", message="typed again", commit=True)
    assert project("git log --format=%s --first-parent") == "typed again\n#1 typed\nfirst"


def test_a_conflict_that_a_stash_left_unresolved_is_shown_and_refused(byre, project):
    task = project.at(start(byre, "task")["cwd"])
    project.commit("echo main > b.txt")
    task("echo task > b.txt; git stash -q; git merge -q main; git stash pop || true")
    assert diff(byre, "task")["conflicts"] == ["b.txt"]
    byre.until("task", conflicts=[{"session": None, "files": ["b.txt"]}])
    with pytest.raises(ByreError, match=r"has unresolved conflicts in b\.txt; resolve them"):
        merge(byre, "task", commit=True)
    task("echo both > b.txt; git add b.txt")
    assert merge(byre, "task", commit=True)["files"] == ["b.txt"]


@pytest.mark.parametrize("on_main", [True, False], ids=["checked out", "not checked out"])
def test_hooks_in_an_ignored_folder_refuse_what_they_would_in_the_main_checkout(byre, project, on_main):
    task = diverged(byre, project)
    project("mkdir -p .husky/_; echo '*' > .husky/_/.gitignore; git config core.hooksPath .husky/_")
    project("true" if on_main else "git switch -qc elsewhere")
    refuse = 'echo "$(basename "$0") on $(git branch --show-current) saw $(cat task beside-task | xargs)"; exit 1'

    def is_refused(name, seen, **options):
        project(hook(name, refuse))
        before = project.state(), task.state()
        with pytest.raises(ByreError, match=f"(?s)^nothing was merged.*{name} on {seen}") as refusal:
            merge(byre, "task", **options)
        assert (project.state(), task.state()) == before and "complete the merge" not in str(refusal.value)
        assert project(f"rm .husky/_/{name}; ls .git | grep -i merge || true") == ""

    for name in ("pre-merge-commit", "prepare-commit-msg", "commit-msg"):
        is_refused(name, "main saw 1 2")
    for name in ("pre-commit", "prepare-commit-msg", "commit-msg"):
        is_refused(name, "main saw 1 2", squash=True)
    task("echo 3 > three")
    for name in ("pre-commit", "commit-msg"):
        is_refused(name, "byre/task saw 1", commit=True)

    project(hook("commit-msg", 'echo "$(cat "$1") (checked)" > "$1"'))
    merge(byre, "task", commit=True, squash=True, message="squashed")
    task.commit("echo 11 > task")  # To git, this conflicts with the squash.
    merge(byre, "task", message="merged")
    log = project("git log -2 --first-parent --format=%s main; git show main:task; git status --porcelain")
    assert log == "merged (checked)\nsquashed (checked)\n11"
    assert project("git rev-parse main^2") == task("git rev-parse HEAD")


def test_a_merge_is_signed_or_refused(byre, project):
    diverged(byre, project)
    project("git config gpg.format ssh; git config user.signingKey ~/key; git config commit.gpgSign true")
    before = project.state()
    with pytest.raises(ByreError, match="nothing was merged"):
        merge(byre, "task")
    assert project.state() == before
    project(f"{require('ssh-keygen')} -q -t ed25519 -N '' -f ~/key")
    assert "BEGIN SSH SIGNATURE" in project(f"git cat-file commit {merge(byre, 'task')['commit']}")


def test_a_refused_merge_keeps_what_was_edited_in_the_main_checkout_meanwhile(byre, project):
    diverged(byre, project)
    project(hook("pre-merge-commit", "echo mine > b.txt; git add b.txt; exit 1"))
    with pytest.raises(ByreError, match="nothing was merged"):
        merge(byre, "task")
    assert project("git status --porcelain; cat b.txt; git reset -q --hard") == "M  b.txt\nmine"
    project(hook("pre-merge-commit", "echo formatted >> a.txt; exit 1"))
    with pytest.raises(ByreError, match="git stash show"):
        merge(byre, "task")
    assert project("git status --porcelain; git show stash:a.txt | tail -1") == "formatted"


def test_a_fast_forward_that_a_hook_refuses_leaves_no_file(byre, project):
    project.at(start(byre, "task")["cwd"]).commit("echo 1 > one")
    project(hook("reference-transaction", "! grep refs/heads/main"))
    before = project.state()
    with pytest.raises(ByreError, match="nothing was merged"):
        merge(byre, "task")
    assert project.state() == before


def test_a_merge_that_is_refused_after_the_daemon_has_died_is_undone(byre, project, gate):
    diverged(byre, project)
    project(hook("commit-msg", f"{gate.script}; exit 1"))
    before, merging = project.state(), byre.start("merge", "task")
    gate.reached()
    merging.kill()
    byre.kill_daemon()
    gate.open()
    eventually(lambda: not (project.path / ".git/MERGE_HEAD").exists())
    assert project.state() == before
