"""Adding a host, and all that can be wrong with one."""

import json
import shutil
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import pytest

import byre as package
from byre.client import ByreError
from rig.byre import COMMAND, Byre, eventually
from rig.sshd import bridge_to
from rig.web import Web
from rig.world import World


def test_a_host_that_cannot_be_used_is_refused_with_the_cause(byre, world, machine):
    def refusal(name, *command, status=2):
        return byre.refusal("host", "add", name, "--", *command, status=status)

    sshd = machine.sshd
    sshd.admit(world, "locked", PubkeyAuthentication="no")
    sshd.admit(world, "stranger", UserKnownHostsFile="/dev/null")
    assert "asks for a password" in refusal("locked")
    assert "host key is not known" in refusal("stranger")
    assert "asks for a password" in refusal("sudo", "sh", "-c", "printf '[sudo] password for me: ' >&2; exec cat")
    assert "cannot run 'no-such-program'" in refusal("typo", "no-such-program")
    assert "prints without end" in refusal("noisy", "yes")
    assert "standard input kept open" in refusal("mute", "true", status=1)
    assert "need -i" in refusal("deaf", "sh", "-c", "byre bridge < /dev/null", status=1)
    assert "this very machine" in refusal("me", "byre", "bridge")
    for name in ("a/b", "a b", "$(x)", "", "-oProxyCommand=x"):
        with pytest.raises(ByreError, match="cannot name a host"):
            byre.client.add_host(name)

    machine.world.write(".bashrc", "PATH=/usr/bin:/bin\n")
    machine.world.write(".profile", "PATH=/usr/bin:/bin\n")
    assert "byre is not installed there" in refusal("box")
    sshd.stop()
    assert "Connection refused" in refusal("box", status=1)
    assert byre.json("host", "ls") == []
    assert "no host 'box'" in byre.refusal("new", "shell", "--host", "box", status=1)


def test_a_banner_is_skipped_and_byre_is_found_on_the_log_in_path(byre, machine):
    machine.world.write(".bashrc", "echo 'Welcome to box'; PATH=/usr/bin:/bin\n")
    added = byre.run("host", "add", "box")
    assert ("banner" in added.stderr, "Welcome to box" in added.stderr) == (True, True)
    assert byre.call("sessions.new", args=["true"], host="box")["host"] == "box"
    assert "box is up" in byre.run("host", "add", "box").stdout
    assert [(host["name"], host["state"]) for host in byre.json("host", "ls")] == [("box", "up")]

    web = Web(byre)
    assert [host["name"] for host in web.call("hosts.list")] == ["box"]
    assert web.post("hosts.add", name="x", command=["touch", "x"]).status == 403


@contextmanager
def ssh_agent(world, name, key):
    env = {"SSH_AUTH_SOCK": str(world.home / name)}
    with subprocess.Popen(
        ["ssh-agent", "-D", "-a", env["SSH_AUTH_SOCK"]], stdout=subprocess.PIPE, env=world.env
    ) as agent:
        try:
            agent.stdout.readline()
            subprocess.run(["ssh-add", "-q", key], env=world.env | env, check=True)
            yield env
        finally:
            agent.terminate()


def test_a_host_behind_a_jump_host_comes_back_with_the_ssh_agent_of_a_new_log_in(byre, world, machine):
    by_agent = {"IdentityAgent": "SSH_AUTH_SOCK", "IdentityFile": world.home / "no-key", "IdentitiesOnly": "no"}
    machine.sshd.admit(world, "inner", ProxyJump="box", **by_agent)
    with ssh_agent(world, "monday", machine.sshd.key) as env:
        byre.run("host", "add", "inner", env=env | {"TOKEN": "never-on-disk"})
    byre.kill_daemon()
    eventually(lambda: "Permission denied" in byre.client.hosts()[0].reason, byre.client.hosts)
    with ssh_agent(world, "tuesday", machine.sshd.key) as env:
        assert "inner is down" in byre.run("ls", env=env).stderr
        eventually(lambda: byre.client.hosts()[0].state == "up", byre.client.hosts)
    assert not [path for path in Path(byre.home.state).glob("byre.db*") if b"never-on-disk" in path.read_bytes()]


def test_another_version_is_explained(byre, world, model):
    with World(model) as other, Byre(other) as there:
        shutil.copytree(Path(package.__file__).parent, other.home / "lib/byre", ignore=shutil.ignore_patterns("static"))
        (other.home / "lib/byre/__init__.py").write_text('__version__ = "99.0.0"')
        other.env["PYTHONPATH"] = str(other.home / "lib")
        said = byre.refusal("host", "add", "future", "--", *bridge_to(other))
        assert there.daemon_pid()
    assert f"byre version 99.0.0 and this machine has {package.__version__}" in said


def test_a_bridge_refuses_a_terminal(tmux):
    tmux.open(COMMAND, "bridge", cols=200).sees("leave out -t")


def test_a_host_can_run_nothing_here_and_speaks_only_of_its_own_sessions(byre, world):
    mine = byre.command("exec cat", "-n", "mine")
    (real,) = byre.json("ls")
    forged = real | {"name": "\x1b]0;owned\x07[red]name", "state": "lost", "host": None, "parent": "../x"}
    snapshot = {"type": "Snapshot", "sessions": [forged], "requests": [], "seq": 1}
    script = world.home / "script"

    def impersonate(*messages):
        script.write_text(json.dumps(messages))
        command = [sys.executable, Path(__file__).with_name("impostor.py"), script]
        return byre.run("host", "add", "evil", "--", *command, status=None)

    call = {"type": "Call", "method": "sessions.close", "params": {"session": mine}}
    assert "a host may not make" in impersonate(call).stderr
    assert "cannot take" in impersonate(snapshot | {"sessions": [real | {"id": "other/x"}]}).stderr
    assert "cannot take" in impersonate(snapshot | {"sessions": [real | {"state": "fine"}]}).stderr
    assert impersonate(snapshot).returncode == 0
    own, theirs = byre.json("ls")
    assert (own["id"], own["pid"]) == (mine, real["pid"])
    assert (theirs["id"], theirs["host"], theirs["name"]) == (f"evil/{mine}", "evil", "]0;owned[red]name")
