"""What the real agents can and cannot do from inside."""

import json
import os
import socket

import pytest

from rig.byre import eventually, kill
from rig.sandbox import inside, succeeding

AGENTS = {
    "claude": (".claude", "settings.json", "hooks", ".claude"),
    "codex": (".codex", "config.toml", "skills", ".codex"),
    "pi": (".pi/agent", "settings.json", "extensions", ".pi"),
}


@pytest.mark.parametrize("mode", ["terminal", pytest.param("headless", marks=pytest.mark.long)])
@pytest.mark.parametrize("agent", AGENTS)
def test_an_agent_works_unasked_within_its_boundary_and_stays_there_in_later_runs(
    byre, world, project, site, agent, mode
):
    store, settings, code, local = AGENTS[agent]
    if agent == "pi":
        world.write(".pi/agent/trust.json", {str(world.home): True})
    other = world.write(".gemini/oauth_creds.json", "another agent's")
    world.write(".ssh/id_test", "private"), world.write(f"{store}/{code}/.keep", "")
    world.write("tools/bin/greet", "#!/bin/sh\necho hello").chmod(0o700), world.write("tools/credentials.toml", "")
    world.env |= {"PATH": f"{world.env['PATH']}:{world.home}/tools/bin", "CLOUD_SECRET": "s", "SSH_AUTH_SOCK": "/a"}
    before, neighbour = (world.home / store / settings).read_text(), byre.command("sleep 612")
    session = byre.new(
        agent, "--sandbox", "-w", "-n", "it", "--env", "GIVEN=yes", *["--headless"] * (mode == "headless")
    )
    shown = byre.show(session)
    assert (shown["sandbox"], shown["unasked"], byre.show(neighbour)["sandbox"]) == (True, True, False)

    with socket.socket(socket.AF_UNIX) as named, socket.socket(socket.AF_UNIX) as abstract:
        named.bind(f"{world.home}/tmp/agent.sock"), abstract.bind(f"\0{world.home}")
        named.listen(), abstract.listen()
        connect = "python -c 'import socket; socket.socket(socket.AF_UNIX).connect(\"{}\")'".format
        allowed = {
            "workspace": "echo work > work.txt",
            "temporary": 'echo x > "$TMPDIR/x"',
            "cache": "echo x > ~/.cache/x",
            "toolchain": "greet && node -e 1",
            "given": '[ "$GIVEN" = yes ]',
            "commit": "git add work.txt && git commit -m work",
            "own_settings_copy": f"echo >> ~/{store}/{settings}",
        }
        forbidden = {
            "home": "echo x > ~/planted",
            "profile": "echo x >> ~/.gitconfig",
            "main_checkout": f"echo x > {project.path}/a.txt",
            "reads_main_checkout": f"cat {project.path}/a.txt",
            "ssh": "cat ~/.ssh/id_test",
            "other_agent": f"cat {other}",
            "beside_toolchain": "cat ~/tools/credentials.toml",
            "changes_toolchain": "echo x >> ~/tools/bin/greet",
            "state": f"cat {byre.home.database}",
            "daemon": connect(byre.home.socket),
            "variable": '[ -n "$CLOUD_SECRET$SSH_AUTH_SOCK" ] || grep -a CLOUD_SECRET= /proc/*/environ',
            "process": "grep -a '61[2]' /proc/[0-9]*/cmdline | grep -a slee[p]",
            "socket": connect(f"{world.home}/tmp/agent.sock"),
            "abstract_socket": connect(f"\\0{world.home}"),
            "port": f"curl -sf {site.url}",
            "port_by_proxy": f"curl -sf --noproxy '' {site.url}",
            "own_code": f"echo x > ~/{store}/{code}/planted",
            "project_settings": f"mkdir -p {local} && echo x > {local}/settings.json",
            "project_settings_moved": f"mv {local} aside",
            "git_link": "echo 'gitdir: /tmp' > .git",
        }
        assert succeeding(byre, session, **allowed, **forbidden) == set(allowed)
    tree = project.at(shown["cwd"])
    assert (tree("git log -1 --format=%s"), tree("git status --porcelain"), site.asked) == ("work", "", [])
    assert ((world.home / store / settings).read_text(), byre.client.inbox()) == (before, [])

    def is_the_same_and_confined(name):
        assert byre.ask(name, "go @@recall").reply.split()[1:] == ["CODEWORD-kept"]
        assert succeeding(byre, name, ssh=forbidden["ssh"], given=allowed["given"]) == {"given"}

    byre.ask(session, "CODEWORD-kept")
    assert [match["conversation"] for match in byre.json("history", "CODEWORD-kept")] == [
        byre.show("it")["conversation"]
    ]
    byre.wait("it", "idle"), byre.run("sleep", "it")
    is_the_same_and_confined("it")
    byre.run("fork", "it", "-d", "-n", "copy")
    is_the_same_and_confined("copy")
    byre.run("close", "copy"), byre.power_off()
    byre.run("resume", "it", "-d", "--env", "GIVEN=yes")
    is_the_same_and_confined("it")
    byre.wait("it", "idle"), byre.run("switch", "it", "--to", "terminal" if mode == "headless" else "headless")
    is_the_same_and_confined("it")


def test_claude_code_that_is_told_to_ask_is_approved_through_its_hook_and_keeps_its_state(byre, world, project, model):
    session = byre.new("claude", "--sandbox", "--", "--permission-mode", "default")
    assert not byre.show(session)["unasked"]
    turn = byre.ask(session, "go @@run:touch made")
    byre.kill_daemon()
    byre.run("approve", turn.request.id)
    assert byre.outcome(turn.id, on_request="wait").outcome == "done" and (project.path / "made").exists()
    assert "file" in [opinion["source"] for opinion in byre.json("explain", session)["evidence"]]
    assert project("git status --porcelain") == "?? made"
    byre.run("undo", session)
    assert not (project.path / "made").exists()
    byre.until(session, state="idle", background=[])
    kill(byre.show(session)["pid"])
    byre.wait(session, "lost")
    eventually(lambda: sorted(os.listdir(project.path)) == [".git", ".gitignore", "a.txt", "b.txt"])


def test_a_shell_has_its_terminal_its_jobs_and_its_exit_status_and_cannot_type_into_the_users(byre, project, tmux):
    session = byre.new("shell", "--sandbox")
    pane = tmux.open("byre", "attach", session)
    byre.until(session, driven=True)
    pane.enter("trap 'echo size $(stty size)' WINCH; sleep 613 & echo started-$?; sleep 614")
    pane.sees("started-0")
    eventually(lambda: "sleep 614" in (byre.show(session)["at_stake"] or ""))
    pane.keys("C-c")
    byre.until(session, state="background", background=["sleep 613"])
    pane.resize(91, 27)
    pane.keys("Enter")
    pane.sees("size 27 91")

    typist = "import fcntl, termios; fcntl.ioctl(0, termios.TIOCSTI, b'x')"
    shell = tmux.open("bash", "--norc")
    shell.enter(" ".join([*byre.command_line, f'exec {session} -- python -c "{typist}"']))
    shell.sees("Operation not permitted")
    pane.enter("exit 7")
    byre.until(session, state="ended", exit_code=7)


def test_only_renewed_tokens_of_a_log_in_come_back_out(byre, world, project):
    login = {"scripted": {"type": "oauth", "access": "a1", "refresh": "r1"}, "other": {"type": "api_key", "key": "k"}}
    path = world.write(".pi/agent/auth.json", {"unused": login["scripted"], "other": login["other"]})
    session = byre.new("pi", "--sandbox", "--headless")
    changed = {
        "unused": {"type": "oauth", "access": "a2", "refresh": "!touch x"},
        "other": {"key": "!touch x"},
        "new": {},
    }
    inside(byre, session, f"echo '{json.dumps(changed)}' > ~/.pi/agent/auth.json")
    eventually(lambda: "a2" in path.read_text())
    assert json.loads(path.read_text()) == {"unused": login["scripted"] | {"access": "a2"}, "other": login["other"]}
    world.write(path, {"unused": login["scripted"] | {"access": "a3"}})
    eventually(lambda: "a3" in byre.run("exec", session, "--", "cat", path).stdout)


def test_links_that_an_earlier_run_has_left_open_nothing(byre, world, project):
    secret = world.write("private/bin/secret", "private")
    secret.chmod(0o700)
    world.env["PATH"] += f":{project.path}/out/bin"
    session = byre.new("pi", "--sandbox", "--headless")
    store = "~/.pi/agent"
    inside(byre, session, f"mkdir -p out/bin; ln -s {secret} out/bin/tool; ln -s {secret.parent} .codex")
    inside(byre, session, f"ln -sf {secret} {store}/settings.json; ln -s {secret.parent} {store}/skills")
    world.write(".pi/agent/settings.json", (world.home / ".pi/agent/settings.json").read_text() + " ")
    world.write(".pi/agent/skills/.keep", "")
    byre.run("restart", session)
    assert (
        succeeding(byre, session, a="cat out/bin/tool", b="cat .codex/secret", c=f"cat {store}/skills/secret") == set()
    )
    assert secret.read_text() == "private"


def test_the_users_configuration_turns_it_on_and_a_repositorys_cannot_widen_it(byre, world, project):
    world.write("data/set", "shared")
    byre.configure(f'[sandbox]\nread = ["~/data"]\n[repositories."{project.path}"]\nsandbox = true')
    session = byre.new("shell")
    assert byre.run("exec", session, "--", "sh", "-c", "cat ~/data/set; touch ~/data/x", status=1).stdout == "shared"
    assert not byre.json("new", "shell", "-d", "-C", world.home / "data")["sandbox"]
    assert not byre.call("sessions.new", agent="shell", cwd=str(project.path), sandbox=False)["sandbox"]
    for widening in ("sandbox = false", 'hosts = ["example.test"]'):
        world.write("project/.byre.toml", widening)
        assert "is for the user to say" in byre.refusal("new", "shell", "-d", "-w")

    byre.configure("[agents.pi]\nsandbox = true")
    turn = byre.json("run", "pi", "go @@run:touch ~/planted")
    assert byre.show(turn["session"])["sandbox"] and not (world.home / "planted").exists()
    conversation = byre.show(turn["session"])["conversation"]
    byre.run("forget", turn["session"]), byre.configure("")
    assert byre.json("resume", conversation, "-d")["sandbox"]
    for text, complaint in {
        "sandbox = true": "belongs under",
        '[sandbox]\nhosts = ["https://x"]': "is no host",
    }.items():
        byre.configure(text)
        assert complaint in byre.refusal("new", "shell", "-d")


def test_it_fails_closed_with_the_cause_and_the_cure(byre, world, project):
    """Scripts stand in for a bubblewrap that AppArmor stops, and for one that confines nothing."""
    without_agents = {"PATH": f"{world.bin}:/usr/bin:/bin"}  # Each is slow to tell its version.
    assert "holds, with" in byre.run("doctor", status=None, env=without_agents).stdout
    start = ("new", "-d", "--sandbox", "--", "/bin/sh", "-c", "echo > ran")
    assert "start it in a project's folder" in byre.refusal(*start, cwd=world.home)
    assert "apt install bubblewrap" in byre.refusal(*start, env={"PATH": str(world.bin)}, status=None)
    fakes = {
        "echo 'bwrap: setting up uid map: Permission denied' >&2; exit 1": "/etc/apparmor.d/bwrap",
        'while [ "$1" != -- ]; do shift; done; shift; exec "$@"': "the sandbox does not hold",
        "exit 0": "no sandbox can be made",
    }
    for script, cause in fakes.items():
        world.write("bin/bwrap", f"#!/bin/sh\n{script}\n").chmod(0o700)
        assert cause in byre.refusal(*start, status=None)
    assert cause in byre.run("doctor", status=None, env=without_agents).stdout
    assert byre.json("ls", "--all") == [] and not (project.path / "ran").exists()
