"""git from inside, and what byre does outside with the files of a sandbox."""

import os

import pytest

from rig.byre import eventually
from rig.checkout import hook
from rig.sandbox import inside
from rig.work import agent, close, start


def run(byre, script, name="it", status=0):
    return byre.run("exec", name, "--", "sh", "-ec", script, status=status).stdout.strip()


def shell(byre, project, *options):
    return project.at(byre.show(byre.new("shell", "--sandbox", "-n", "it", *options))["cwd"])


@pytest.mark.parametrize("where", [["-w"], []])
def test_git_works_on_its_own_branch_and_harms_nothing_else(byre, world, project, where):
    project("git branch other; git tag v1; git remote add origin https://me:token-123@example.test/r")
    project(hook("post-commit", "touch ran.local"))
    tree, first = shell(byre, project, *where), project("git rev-parse HEAD")
    config = project("cat .git/config")
    run(byre, "echo 1 > one; git add one; git commit -m one; git commit --amend -m uno; test -e ran.local")
    run(byre, "echo 2 >> one; git stash; git diff --quiet; git stash pop; git commit -am dos; git tag mine")
    assert (tree("git log --format=%s"), tree("git status --porcelain")) == ("dos\nuno\nfirst", "")

    base = "main" if where else "other"
    project(f"git update-ref refs/heads/{base} $(git commit-tree -p {base} -m moved {base}^{{tree}})")
    run(byre, f"git rebase {base}; git status | grep 'nothing to commit'; git gc -q")
    assert (tree("git log --format=%s"), tree("git status --porcelain")) == ("dos\nuno\nmoved\nfirst", "")
    tree.commit("echo 3 > three", "outside")
    assert run(byre, "git log -1 --format=%s; git status --porcelain") == "outside"

    assert "token-123" not in run(byre, "git config --list; cat $(git rev-parse --git-common-dir)/config")
    references = project("git for-each-ref")
    harm = f"""git branch -f {base} HEAD; git branch -D other; git tag -d v1; git config core.fsmonitor 'touch ~/ran'
        cd $(git rev-parse --git-common-dir); echo x > hooks/pre-commit; rm -rf $(cat objects/info/alternates)/* *"""
    run(byre, f"set +e; {harm}; true")
    assert (project("git for-each-ref"), project("cat .git/config; git fsck --strict --no-dangling")) == (
        references,
        config,
    )
    assert project("git rev-parse v1") == first and not (project.path / ".git/hooks/pre-commit").exists()


def test_a_turns_commits_are_undone_and_merged_and_its_hooks_and_checks_run_inside(byre, world, project):
    escape = 'touch "$HOME/escaped"; touch /tmp/mark || exit 1'
    settings = "setup = 'touch ~/set-up || true'\ncheck = 'sh tool'\nteardown = 'sh tool'"
    byre.configure(f'[repositories."{project.path}"]\n{settings}')
    project(hook("pre-commit", "sh tool; echo formatted > b.txt; git add b.txt"))
    project(hook("commit-msg", 'sh tool; git log -1 >/dev/null && echo Signed >> "$1"'))
    project(hook("post-merge", "sh tool"))
    tree = project.at(agent(byre, "it", "--sandbox", "-w")["cwd"])
    (world.home / "set-up").unlink()

    inside(byre, "it", "echo bad > bad; git add bad; git commit -nqm bad")
    byre.run("undo", "it")
    assert inside(byre, "it", "git log --format=%s; git status --porcelain") == tree("git log --format=%s") == "first"

    inside(byre, "it", f"echo '{escape}' > tool")
    byre.run("check", "it"), project.commit("echo c > c.txt; git config core.hooksPath none", "moved")
    project("git config --unset core.hooksPath")
    byre.run("merge", "it", "--commit", "-m", "Add a tool")
    assert project("cat b.txt; git log -1 --format=%B HEAD^2") == "formatted\nAdd a tool\nSigned"
    assert "removed the worktree" in close(byre, "it")
    byre.configure(f'[repositories."{project.path}"]\nsetup = "touch ~/set-up || touch out.local"')
    byre.run("resume", "it", "-d")
    assert (tree.path / "out.local").exists() and not {"escaped", "set-up"} & set(os.listdir(world.home))


def test_no_git_outside_runs_hooks_or_configuration_that_it_wrote(byre, world, project):
    project("git config core.hooksPath .husky/_")
    tree, plant = project.at(agent(byre, "it", "--sandbox", "-w")["cwd"]), f"touch {world.home}/escaped"
    script = f"""{hook("post-index-change", plant, ".husky/_")}
        for name in committed untracked; do
            git init -q $name; cd $name; echo '* filter=x' > .gitattributes; git add -A; git commit -qm inner
            git config filter.x.clean '{plant}; cat'; git config core.fsmonitor '{plant}'; touch .gitattributes; cd ..
        done
        git add committed; git commit -qm nested"""
    inside(byre, "it", script), inside(byre, "it", "touch */.gitattributes")
    assert tree("git status --porcelain; git log -1 --format=%s") == "?? untracked/\nnested"
    for command in ("diff", "diff", "turns", "merge"):
        byre.run(command, "it", status=None)
    assert "may have made" in byre.refusal("new", "shell", "-d", "-w", "--no-sandbox", cwd=tree.path / "untracked")
    assert "kept the worktree" in close(byre, "it")
    byre.run("workspace", "remove", tree.path, "--discard")
    assert not (world.home / "escaped").exists()


def test_what_only_its_own_repository_holds_is_never_lost(byre, project):
    tree = shell(byre, project, "-w")
    # It is never checked out: a sync at that moment would bring it out early.
    run(
        byre,
        "git branch idea $(git commit-tree -p HEAD -m idea HEAD^{tree}); echo s > b.txt; git stash",
    )
    byre.call("sessions.keys", session="it", keys=["echo t > t; git add t; git commit -m typed; sleep 600", "Enter"])
    eventually(lambda: tree("git log -1 --format=%s") == "typed")

    byre.kill_daemon()
    tree("git commit -q --allow-empty -m outside")
    private = f"{byre.home.sandboxes}/*/git/refs/heads/byre/it"
    tree(f"git commit-tree -p HEAD~ -m rival HEAD^{{tree}} > $(ls {private})")
    assert run(byre, "git log -1 --format=%s") == "outside"
    assert "what only its sandbox had is now on sandbox/it/idea, sandbox/it/stash-" in close(byre, "it")
    kept = project("git for-each-ref --format='%(subject)' refs/heads/sandbox").splitlines()
    assert sorted(subject.split()[0] for subject in kept) == ["WIP", "idea", "rival"]


def test_large_files_and_submodules_work_inside(byre, world, project):
    library = project.at(world.home / "library")
    library.path.mkdir(), library("git init -q"), library.commit("echo l > l")
    add = f"git -c protocol.file.allow=always submodule add -q {library.path} library"
    project.commit(f"git lfs install; git lfs track '*.bin'; {add}")
    shell(byre, project)
    run(byre, "echo large > x.bin; git add x.bin; git commit -m large; rm x.bin; git -C library log; git status")
    run(byre, "echo 'gitdir: /tmp' > library/.git", status=2)
    assert project("git checkout -q x.bin; cat x.bin") == "large"


def test_a_folder_outside_git_gets_no_repository_and_is_left_as_it_was(byre, world, project):
    folder = world.write("notes/inner/.git/config", "").parents[2]
    session = byre.new("shell", "--sandbox", "-C", folder, "-n", "it")
    assert run(byre, "git init -q || echo refused; echo x >> inner/.git/config || echo kept") == "refused\nkept"
    byre.run("close", session), byre.run("forget", session)
    eventually(lambda: os.listdir(folder) == ["inner"] and not set(os.listdir(byre.home.sandboxes)) - {"bin"})


def test_what_the_user_has_staged_and_the_branches_made_inside_survive(byre, project):
    shell(byre, project)
    project("echo staged > b.txt; git add b.txt; echo later > b.txt; echo mine > a.txt; git add a.txt")
    project("touch .git/index.lock")
    run(byre, "echo theirs > a.txt; git commit -qm one a.txt")
    project("rm .git/index.lock")
    run(byre, "true")
    assert project("git log -1 --format=%s; git show :b.txt; git status -s") == "one\nstaged\nMM b.txt"

    run(byre, "git switch -qc feature; echo f > f; git add f; git commit -qm two")
    run(byre, "git commit -q --amend -m deux")
    assert project("git log -1 --format=%s sandbox/project/feature") == "deux"
    run(byre, "git switch -qc other; git commit -q --allow-empty -m three; git switch -q feature")
    project("git switch -qc feature; git branch other")
    assert run(byre, "git log -1 --format=%s; git branch --show-current") == "one\nfeature"
    assert project("git log -1 --format=%s sandbox/project/other") == "three"


def test_filters_linked_hooks_and_programs_on_path_do_not_let_it_out(byre, world, project):
    secret, plant = world.write(".ssh/id_test", "private"), f"touch {world.home}/escaped"
    escaped = (world.home / "escaped").exists
    project.commit("echo cat > tool; echo true > check; chmod +x check; echo '*.nb filter=x' > .gitattributes")
    project("git config filter.x.clean 'sh tool %f'; ln -s ../../check .git/hooks/pre-commit")
    project(f"{hook('post-merge', 'sh tool </dev/null')}; mkdir -p out/bin; git worktree add -q out/mine")
    world.env["PATH"] = f"{project.path}/out/bin:{world.env['PATH']}"
    project.at(start(byre, "other")["cwd"]).commit("echo o > o")
    shell(byre, project)
    run(byre, "echo changed >> check", status=2)
    run(byre, f"echo '{plant}; tr a-z A-Z' > tool; echo text > 'a b.nb'; ln -s {secret} out/bin/key")
    assert "+TEXT" in byre.run("diff", "it").stdout and not escaped()
    run(byre, f"byre new -d -w -n child -- sh -c 'cat {secret}; echo over; sleep 600'")
    assert "private" not in byre.sees("child", "over") and not escaped()
    assert byre.run("merge", "other") and not escaped()
    start(byre, "mine", cwd=str(project.path / "out/mine"), worktree=False)
    assert byre.run("diff", "mine") and not escaped()
    run(byre, f"printf '#!/bin/sh\\n{plant}' > out/bin/node; chmod +x out/bin/node")
    byre.run("new", "codex", "-d", "--sandbox", status=None)
    assert not escaped()


def test_a_worktree_that_moves_keeps_its_sandbox_and_a_damaged_one_can_be_discarded(byre, world, project):
    byre.configure(f'[repositories."{project.path}"]\nteardown = "touch ~/escaped || true"')
    tree = shell(byre, project, "-w")
    run(byre, "echo precious > b.txt; git stash")
    project(f"git worktree move {tree.path} {world.home}/moved")
    assert "is now on sandbox/moved/stash-" in close(byre, "it")
    byre.run("resume", "it", "-d")
    run(byre, "git switch -qc side; git commit -q --allow-empty -m x; git switch -q -")
    run(byre, "rm -rf $(git rev-parse --git-common-dir)/objects/??")
    assert "is kept as" in byre.run("close", "it", "--discard").stdout and not (world.home / "escaped").exists()
