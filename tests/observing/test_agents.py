"""The real agents, in real tmux."""

import json
import os
import pty
import subprocess
import sys

import pytest

from byre.system import processes
from rig import packages
from rig.byre import eventually, kill

MCP_SERVER = """import json, sys
open("served", "w").close()
for line in sys.stdin:
    call = json.loads(line)
    if "id" in call:
        info = {"name": "quiet", "version": "1"}
        result = {"protocolVersion": "2025-06-18", "capabilities": {}, "serverInfo": info, "tools": []}
        print(json.dumps({"jsonrpc": "2.0", "id": call["id"], "result": result}), flush=True)
"""


def test_claude_code_is_followed_through_a_dialog_a_crash_and_a_restore(byre, world, model, outside):
    server = {"command": sys.executable, "args": [str(world.write("quiet.py", MCP_SERVER))]}
    pane = outside.open("claude", "--mcp-config", world.write("servers.json", {"mcpServers": {"quiet": server}}))
    session = outside.session(pane)
    conversation = byre.until(session, conversation=bool, state="idle")["conversation"]
    eventually((world.project / "served").exists)
    assert byre.ask(session, "CODEWORD-one\n@@say:heard").reply == "heard"
    assert byre.json("jobs") == []

    pane.enter("@@hold:turn")
    byre.wait(session, "working")
    model.release("turn")
    byre.until(session, state="idle", unread=True)
    turn = byre.ask(session, "@@bg:sleep 600; touch late")
    assert (turn.request.observed, byre.show(session)["state"]) == (True, "blocked")
    assert byre.json("focus", f"claude:{conversation}")["id"] == session
    byre.run("approve", session)
    assert "sleep 600" in byre.wait(session, "background")["reason"]
    outside.sweep_later(byre.show(session)["pid"])

    kill(byre.show(session)["pid"])
    byre.wait(session, "lost")
    (job,) = byre.json("jobs", session)
    byre.run("jobs", "--stop", job["pid"])
    assert [(r["session"]["id"], r["action"]) for r in byre.json("restore")] == [(session, "resumed")]
    assert byre.ask(session, "@@recall").reply == "recalled CODEWORD-one"
    assert [(s["id"], s["mode"]) for s in byre.json("ls", "--all")] == [(session, "terminal")]


def test_adopt_waits_for_idle_and_leaves_alone_what_it_could_not_resume(byre, model, outside):
    panes = [outside.open("codex", "--no-daemon"), outside.open("pi")]
    codex, pi = sessions = [outside.session(pane) for pane in panes]
    byre.until(pi, state="idle", reason="")
    assert "nothing was stopped" in byre.refusal("adopt", pi, status=1)
    for session in sessions:
        assert byre.ask(session, f"CODEWORD-{byre.show(session)['agent']} @@say:heard").reply == "heard"
    outsiders = [processes.identify(byre.show(session)["pid"]) for session in sessions]
    byre.run("send", codex, "@@hold:turn")
    byre.wait(codex, "working")
    byre.run("adopt", codex, "--timeout", "0.1", status=124)
    assert all(map(processes.is_alive, outsiders))
    adopting = byre.start("adopt", "--all")
    model.release("turn")
    assert adopting.wait() == 0, adopting.stderr.read()
    assert not any(map(processes.is_alive, outsiders))
    assert byre.ask(codex, "@@recall").reply == "recalled CODEWORD-codex"
    assert byre.ask(pi, "go @@recall").reply == "recalled CODEWORD-pi"
    assert [(s["id"], s["mode"]) for s in byre.json("ls", "--all")] == [(codex, "terminal"), (pi, "terminal")]


def test_the_shared_server_of_codex_is_neither_work_nor_stopped(byre, outside):
    pane = outside.open("codex")
    session = outside.session(pane)
    try:
        assert byre.ask(session, "CODEWORD-shared @@say:heard").reply == "heard"
    finally:
        outside.sweep_later(byre.show(session)["pid"])
    family = processes.descendants(processes.identify(byre.show(session)["pid"]))
    servers = [process for process in family if "app-server" in processes.argv(process.pid)]
    assert servers
    assert (byre.wait(session, "idle", "background")["state"], byre.json("jobs")) == ("idle", [])
    assert "left alone" in byre.refusal("jobs", "--stop", servers[0].pid, status=None)
    # The server takes a minute to let go of the conversation, and no second writer is started before.
    adopting = byre.start("adopt", session)
    assert byre.until(session, pid=None, reason=lambda reason: "shared server" in reason)["mode"] == "observed"
    assert any("about a minute" in line for line in adopting.stderr)
    assert processes.is_alive(servers[0])


def test_an_agent_in_a_terminal_that_cannot_be_read_is_listed_and_survives_a_reboot(byre, world):
    near, far = pty.openpty()
    ends = {"stdin": far, "stdout": far, "stderr": far}
    command = ["claude", "CODEWORD-far"]
    with subprocess.Popen(command, env=world.env, cwd=world.project, start_new_session=True, **ends) as agent:
        drain = subprocess.Popen(["cat"], stdin=near, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        try:
            (found,) = eventually(lambda: byre.json("ls"))
            assert (found["mode"], found["pane"], found["pid"]) == ("observed", None, agent.pid)
            byre.until(found["id"], state="idle", title="CODEWORD-far")
            assert "cannot reach" in byre.refusal("send", found["id"], "hello", status=None)
            byre.power_off()
        finally:
            for process in (agent, drain):
                process.kill()
            drain.wait()
            os.close(near)
            os.close(far)
    plan = json.loads(byre.run("restore", "--dry-run", "--json").stdout)
    assert [(r["session"]["id"], r["session"]["state"], r["action"]) for r in plan] == [
        (found["id"], "lost", "resumed")
    ]


@pytest.mark.long
@pytest.mark.timeout(900)
def test_an_agent_is_found_through_npx_and_bun_but_a_one_off_is_none_and_none_counts_against_the_limit(
    byre, world, outside, model, npm_packages
):
    world.add("omp")
    byre.configure("max_sessions = 1\nmax_awake = 1\n")
    (world.project / "node_modules").symlink_to(npm_packages / "node_modules")
    outside.open("claude", "-p", "go @@hold:it")
    eventually(lambda: any("@@hold" in request.prompt for request in model.requests))
    npx = packages.NPM.with_name("npx-cli.js")
    panes = {"pi": outside.open("node", npx, "--offline", "--no-update-notifier", "pi"), "omp": outside.open("omp")}
    for agent, pane in panes.items():
        shown = byre.until(outside.session(pane), state="idle")
        outside.sweep_later(shown["pid"])
        assert shown["agent"] == agent
    assert sorted(session["agent"] for session in byre.json("ls")) == ["omp", "pi"]
    byre.new("shell")
    assert byre.json("jobs") == []


@pytest.mark.long
def test_a_message_that_was_put_back_and_then_edited_in_its_pane_is_not_cleared(byre, model, outside):
    pane = outside.open("claude")
    byre.until(session := outside.session(pane), state="idle")
    cut = byre.client.send(session, "go @@mute:60", wait=False)
    model.wait_request("@@mute")
    byre.run("interrupt", session)
    assert byre.outcome(cut.id).outcome == "interrupted"
    pane.raw(b" and my own words")
    pane.sees("@@mute:60 and my own words")
    assert byre.client.send(session, "@@say:next", timeout=4).phase == "queued"
    assert "my own words" in pane.screen()
