import os
import re
import subprocess
from pathlib import Path

import pytest

from byre.system import processes
from rig.byre import eventually
from rig.stand_ins import StandIn
from rig.web import Web


def files_in(folder):
    return sorted(path.name for path in Path(folder).iterdir())


def test_it_removes_byre_and_keeps_work_and_conversations(byre, world, project, tmux):
    StandIn(world.bin / "systemctl"), StandIn(world.bin / "launchctl")
    byre.configure("max_awake = 4")
    mine = world.write("byre/notes.txt", "BYRE_HOME may hold other things")
    settings = world.home / ".claude/settings.json"
    before = settings.read_bytes() if settings.exists() else None
    byre.run("integrate", "claude"), byre.run("daemon", "install"), Web(byre)
    agent = byre.new("pi", "-w", "-n", "cart")
    byre.ask(agent, "remember CODEWORD-plum @@run:echo work > unmerged")
    clean, dirty = (byre.show(byre.command(script, "-w"))["cwd"] for script in ("exec cat", "echo x > y; exec cat"))
    eventually(Path(dirty, "y").exists)
    folder, family = byre.show(agent)["cwd"], byre.family()

    refused = byre.run("uninstall", status=2)
    for line in (
        "would stop cart",
        "would remove the service",
        f"the integration in {settings}",
        "would keep the worktree",
    ):
        assert line in refused.stdout
    pane = tmux.open("byre", "uninstall")
    pane.sees("Uninstall byre? [y/N]")
    pane.keys("n", "Enter")
    assert byre.show(agent)["state"] == "idle"

    said = byre.run("uninstall", "--yes").stdout
    eventually(lambda: not any(map(processes.is_alive, family)))
    assert files_in(byre.home.state) == ["config.toml", mine.name, "worktrees"]
    assert (settings.read_bytes() if settings.exists() else None) == before
    assert not [*world.home.rglob("byre.service"), *world.home.rglob("byre.plist")]
    assert Path(folder, "unmerged").exists() and Path(dirty, "y").exists() and not Path(clean).exists()
    (command,) = re.findall(r"^  (cd .*)  # cart$", said, re.MULTILINE)
    resumed = subprocess.check_output(
        f"{command} -p 'go @@recall'", shell=True, env=world.env, stdin=subprocess.DEVNULL
    )
    assert b"CODEWORD-plum" in resumed
    assert "would" not in byre.run("uninstall").stdout


def test_what_started_after_the_list_was_shown_is_not_stopped(byre, tmux):
    byre.command("exec cat")
    pane = tmux.open("byre", "uninstall")
    pane.sees("[y/N]")
    late = byre.command("exec cat", "-n", "late")
    pane.keys("y", "Enter")
    pane.sees("late started meanwhile")
    assert byre.show(late)["pid"]


def test_it_is_refused_inside_a_session(byre):
    byre.sees(byre.command("byre uninstall --yes; exec cat"), "run it from outside")


def test_a_sandboxs_branches_are_brought_out(byre, project, internet):
    script = "git switch -qc side && git commit -qm mine --allow-empty && git switch -q main; echo done; exec cat"
    byre.sees(byre.command(script, "--sandbox"), "done")
    byre.run("uninstall", "--yes")
    log = subprocess.check_output(["git", "log", "--all", "--format=%s"], cwd=byre.world.project, env=byre.env)
    assert b"mine" in log
    assert not Path(byre.home.state).exists()


def test_the_users_own_files_stay_in_folders_that_have_byres_names(byre, world):
    mine = [world.write(f"byre/{folder}/shop/notes", "mine") for folder in ("git", "runs", "uploads", "sandboxes")]
    mine += [world.write(f"byre/{folder}/notes", "mine") for folder in ("checkpoints", "moves", "handovers")]
    for path in (*mine, *(path.parent for path in mine)):
        os.utime(path, (0, 0))
    byre.run("ls")  # A daemon tidies these folders as it starts.
    byre.run("uninstall", "--yes")
    assert all(path.exists() for path in mine)


@pytest.mark.long
def test_a_sandbox_that_has_outlived_its_sessions_is_brought_out_too(byre, project, internet):
    stash = "echo precious > stashed && git stash -qu && echo x > unmerged; echo done; exec cat"
    byre.sees(session := byre.command(stash, "--sandbox", "-w"), "done")
    folder = byre.show(session)["cwd"]
    byre.ask(byre.new("pi", "-C", folder, "--no-sandbox"), "@@say:hello")  # So the worktree is kept, unsearched.
    byre.run("close", session), byre.run("forget", session)
    byre.run("uninstall", "--yes")
    assert b"precious" in subprocess.check_output(["git", "log", "--all", "-p", "-m"], cwd=folder, env=byre.env)


@pytest.mark.long
def test_a_broken_configuration_stops_it_and_then_no_state_is_left_in_the_xdg_folders(byre, world, project):
    StandIn(world.bin / "systemctl"), StandIn(world.bin / "launchctl")
    del byre.env["BYRE_HOME"]
    byre.ask(byre.new("claude", "-w", "-n", "cart"), "@@say:hello")
    byre.reboot()
    byre.configure("max_awake = = 4")
    assert "line 1" in byre.refusal("uninstall", "--yes")
    assert byre.show("cart")["state"] == "lost"
    byre.configure("max_awake = 4")
    said = byre.run("uninstall", "--yes").stdout
    assert "--resume" in said
    assert not Path(byre.home.state).exists(), [*Path(byre.home.state).rglob("*")]
    assert Path(byre.home.config_file).exists()
