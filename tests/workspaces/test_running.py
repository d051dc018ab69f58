"""Ports, services, shells and a repository's commands."""

import json
import socket
import sys
import urllib.request

from byre.system import processes
from byre.workspaces.ports import free_block
from rig.byre import eventually, kill
from rig.work import close, start

SERVER = f"exec {sys.executable} -u -m http.server --bind 127.0.0.1 $BYRE_PORT"


def settings(project, **keys):
    services = "".join(f"{name} = {json.dumps(line)}\n" for name, line in keys.pop("services", {}).items())
    lines = "".join(f"{key} = {json.dumps(line)}\n" for key, line in keys.items())
    (project.path / ".byre.toml").write_text(lines + f"[services]\n{services}" * bool(services))


def fetch(port, path):
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(f"http://127.0.0.1:{port}/{path}") as answer:
        return answer.read().decode().strip()


def test_a_block_with_a_port_in_use_is_passed_over():
    first = free_block("/some/folder", ())
    with socket.create_server(("127.0.0.1", first + 9)):
        assert free_block("/some/folder", ()) not in (first, None)
    assert free_block("/some/folder", {first}) not in (first, None)


def test_each_worktree_serves_on_ports_of_its_own_through_a_crash_and_a_reboot(byre, project):
    settings(project, setup="echo $BYRE_PORT > port.local", services={"dev": SERVER})
    start(byre, "one")
    assert "byre workspace trust" in byre.refusal("serve", "one", status=None)
    assert "ran the set-up command" in byre.run("workspace", "trust").stdout
    start(byre, "two", args=["sh", "-c", "echo port $BYRE_PORT; cat"])
    ports = [byre.show(name)["port"] for name in ("one", "two")]
    assert abs(ports[0] - ports[1]) >= 10
    byre.sees("two", f"port {ports[1]}")
    assert "it has dev" in byre.refusal("serve", "one", "web", status=None)
    for name, port in zip(("one", "two"), ports, strict=True):
        (service,) = byre.client.serve(name)
        byre.until(service.id, ports=[port])
        assert (fetch(port, "port.local"), byre.client.serve(name)[0].id) == (str(port), service.id)
    assert f"http://localhost:{ports[0]}" in byre.run("ls").stdout
    byre.sees("one:dev", "GET /port.local")

    byre.power_off()
    byre.run("restore", status=None)
    service = byre.until("two:dev", ports=[ports[1]])
    assert fetch(ports[1], "port.local") == str(ports[1])
    byre.run("serve", "one", "--stop")
    process = processes.identify(service["pid"])
    assert "removed the worktree" in close(byre, "two") and not processes.is_alive(process)
    assert [session["name"] for session in byre.json("ls")] == ["one"]


def test_a_service_that_crashes_stays_flagged_until_it_is_stopped(byre, project):
    byre.configure('[repositories."~/project".services]\nbad = "echo no such module; exit 3"')
    start(byre, "task")
    assert "no such module" in byre.refusal("serve", "task", status=1)
    assert "crashed" in byre.run("ls").stdout
    byre.run("serve", "task", "--stop")
    assert "crashed" not in byre.run("ls").stdout


def test_a_port_that_an_agents_child_listens_on_is_shown(byre, project):
    session = byre.new("pi", "--headless", "-w")
    byre.ask(session, f"@@run:({SERVER}) >/dev/null 2>&1 &")
    shown = byre.until(session, ports=bool)
    assert shown["ports"] == [shown["port"]]
    kill(byre.json("jobs")[0]["pid"])
    byre.until(session, ports=[])


def test_exec_has_the_sessions_folder_and_environment_and_one_key_opens_a_shell(byre, project, tmux):
    session = start(byre, "task", env={"OWN": "given"}, args=["sh", "-c", "echo the agent; cat"])
    script, expected = 'echo "$PWD $OWN $BYRE_PORT"; cat; exit 7', f"{session['cwd']} given {session['port']}\n"
    assert byre.run("exec", "task", "--", "sh", "-c", script, input="piped", status=7).stdout == expected + "piped"
    ran = byre.client.exec("task", "sh", "-c", script)
    assert (ran.exit_code, ran.stdout.decode()) == (7, expected)
    assert "cannot run" in byre.refusal("exec", "task", "--", "no-such-program", status=127)

    pane = tmux.open("byre", "attach", "task")
    pane.sees("the agent")
    pane.keys("C-\\", "e")
    eventually(lambda: any(each["owner"] and each["driven"] for each in byre.json("ls")), pane.screen)
    pane.enter("echo in-$OWN-$BYRE_BRANCH")
    pane.sees("in-given-byre/task")
    pane.enter("exit")
    byre.until("task", driven=True)

    pane = tmux.open("byre", "attach", byre.new("pi", "--headless", "--env", "OWN=headless"))
    pane.sees("d detaches")
    pane.keys("C-\\", "e")
    eventually(lambda: "d detaches" not in pane.screen(), pane.screen)
    pane.enter("echo in-$OWN; exit")
    pane.sees("in-headless")
    pane.sees("d detaches")


def test_a_first_prompt_waits_for_a_person_to_trust_the_set_up(byre, project, tmux):
    settings(project, setup="echo ready > ready.local", check="true")
    pane = tmux.open("sh", "-c", "byre new pi -w -d --headless -n task -p '@@run:cp ready.local seen'; cat")
    assert "check: true" in pane.sees("Trust it?") and byre.json("ls") == []
    pane.enter("y")
    eventually(lambda: [each for each in byre.json("ls") if each["changes"] and each["changes"]["files"]], pane.screen)
    settings(project, setup="echo ready > ready.local", check="touch ~/ran")
    assert "did not run the check" in byre.refusal("check", "task", status=None)
    assert not start(byre, "next")["notes"][1:]


def test_a_worktree_is_torn_down_only_if_it_goes_and_gets_what_worktreeinclude_names(byre, project):
    byre.configure('[repositories."~/project"]\nteardown = "echo $BYRE_BRANCH >> ~/down; test ! -e ~/broken"')
    project.commit(r"printf '\357\273\277*.local\r\n!not.local\r\n\r\nloose\r\n' > .worktreeinclude")
    project("mkdir d; touch d/in.local not.local .env loose ~/down")
    work = project.at(start(byre, "task")["cwd"])
    assert work.files().keys() - {"a.txt", "b.txt", ".gitignore", ".worktreeinclude"} == {"d/in.local"}
    work("touch unsaved")
    assert "kept" in close(byre, "task") and project("cat ~/down") == ""
    work("rm unsaved; touch ~/broken")
    assert "teardown command failed" in close(byre, "task")
    project("rm ~/broken")
    assert "removed" in close(byre, "task") and project("cat ~/down").split() == ["byre/task"] * 2
