import os
import signal
import subprocess

from byre.system import processes
from rig.byre import eventually


def test_a_throwaway_home_sees_only_the_servers_that_its_environment_leads_to(byre, world, tmux, toy):
    elsewhere = tmux.open("toy")
    elsewhere.sees("toy is ready")
    assert byre.json("ls", "--all") == []

    def named(*words):
        return subprocess.run(["tmux", "-f", os.devnull, "-L", "second", *words], env=world.env, check=True)

    named("new-session", "-d", "toy")
    try:
        (found,) = eventually(lambda: byre.json("ls"))
        assert (found["agent"], found["mode"], found["conversation"]) == ("toy", "observed", None)
        assert found["pid"] != elsewhere.client_pid()
        assert len(byre.json("ls", env={"TMUX": f"{elsewhere.get('socket_path')},1,0"})) == 2
        byre.kill_daemon()
        eventually(lambda: [s["state"] for s in byre.call("sessions.list")] == ["idle", "idle"])
    finally:
        named("kill-server")
    assert byre.wait(found["id"], "ended")["reason"] == "it went with its pane"
    byre.configure("observe = false\n" + '[agents.toy]\ncommand = "toy"\n')
    eventually(lambda: byre.json("ls") == [])
    assert processes.identify(elsewhere.client_pid())


def test_only_agents_are_listed_whatever_their_panes_are_called_and_nothing_is_changed(byre, world, tmux, outside, toy):
    odd = world.home / "a b'\t#(x) #{pid};\n数据"
    odd.mkdir()
    (world.project / "odd").symlink_to(odd)
    outside.open("tail", "-f", toy)
    outside.open("sh", "-c", "read x", "toy")
    own = byre.new("toy")
    outside.open("byre", "attach", own).sees("toy is ready")
    pane = outside.open("sh", "-c", "toy; true", cwd="odd")
    pane.sees("toy is ready")
    pane.enter(r"printf '\e]2;%%0 1 0 1 #(x);\a'; seq 100; sh -c 'toy; true'")
    pane.sees("100\ntoy is ready")

    def everything():
        return tmux("show", "-g"), tmux("show-hooks", "-g"), tmux("list-buffers"), pane.history()

    before, session = everything(), outside.session(pane)
    assert [s["id"] for s in byre.json("ls")] == [own, session]
    shown = byre.show(session)
    assert (shown["cwd"], shown["pid"]) == (str(odd), processes.children(pane.client_pid())[0])
    assert "observed in tmux:" in byre.run("ls", env={"COLUMNS": "300"}).stdout
    assert byre.read(session) == pane.screen()
    assert "\n1\n2\n" in byre.read(session, 200)
    for words in (["close"], ["restart"], ["sleep"], ["switch", "--to", "headless"], ["resume", "-d"]):
        assert "byre adopt" in byre.refusal(*words, session, status=None)
    assert "nothing was stopped" in byre.refusal("adopt", session, status=None)
    assert [s["id"] for s in byre.json("close", "--all")] == [own]
    assert everything() == before

    byre.keys(session, "echo $((6 * 7))x", "Enter")
    pane.sees("42x")
    pane("new-window", "cat")
    for reference in (shown["pane"], shown["pane"].removeprefix("tmux:")):
        assert byre.json("focus", reference)["id"] == session
    assert f"tmux:{pane.get('pane_id')}" == shown["pane"]
    pane.keys("C-z")
    pane.sees("Stopped")
    assert "in front" in byre.refusal("send", session, "touch oops", status=1)
    pane.enter("toy")
    byre.until(session, pane=None, pid=shown["pid"])
    assert outside.session(pane) != session


def test_a_hung_server_blocks_no_caller_and_hides_no_other(byre, world, outside, toy):
    pane = outside.open("toy")
    session, server = outside.session(pane), int(pane.get("pid"))
    other = ["tmux", "-f", os.devnull, "-L", "other"]
    os.kill(server, signal.SIGSTOP)
    try:
        subprocess.run([*other, "new-session", "-d", "toy"], env=world.env, check=True)
        eventually(lambda: len(byre.json("ls")) == 2)
        assert "tmux" in byre.refusal("read", session, status=1)
        assert byre.show(session)["pid"]
    finally:
        os.kill(server, signal.SIGCONT)
        subprocess.run([*other, "kill-server"], env=world.env)
    pane.enter("exit")
    assert byre.wait(session, "ended")["reason"] == "quit"


def test_an_agent_has_its_branch_before_any_list_is_asked_for(byre, project, outside, toy):
    pane = outside.open("true", cwd=project.path)
    byre.run("ls")  # Tells the daemon where to look.
    pane.enter(str(toy))
    assert byre.until(eventually(lambda: next((e.session for e in byre.events() if e.session), None)), branch="main")
