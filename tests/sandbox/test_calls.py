"""What a sandbox can ask of byre."""

import json
from pathlib import Path

import pytest

from byre.api.operations import OPERATIONS
from rig.sandbox import inside, succeeding
from rig.work import agent

CALL = """
import json, os, socket, sys
daemon = socket.socket(socket.AF_UNIX)
daemon.connect(os.environ["BYRE_HOME"] + "/daemon.sock")
lines = daemon.makefile("rw")
for call in json.load(sys.stdin):
    print(json.dumps({"id": 1, "byre": "999.0.0", **call}), file=lines, flush=True)
    print(next(line for line in lines if '"id":1' in line), end="")
"""


def calls(byre, session, *wanted):
    given = json.dumps([{"method": method, "params": params} for method, params in wanted])
    answers = map(json.loads, byre.run("exec", session, "--", "python", "-c", CALL, input=given).stdout.splitlines())
    return [answer["error"]["data"]["code"] if "error" in answer else answer["result"] for answer in answers]


@pytest.mark.parametrize("name", ["pi", *(pytest.param(name, marks=pytest.mark.long) for name in ("claude", "codex"))])
def test_what_it_starts_is_sandboxed_and_it_reaches_no_other_session(byre, world, project, name):
    world.write(".ssh/id_test", "private")
    byre.configure(f'agents_may_approve = true\n[repositories."{project.path}"]\nsetup = "touch ~/set-up || true"')
    asking = byre.new("claude", "--headless", "-n", "asking")
    request = byre.ask(asking, "go @@run:touch made").request.id
    byre.new(name, "--headless", "--sandbox", "-w", "-n", "it")
    (world.home / "set-up").unlink()
    child = "go @@run:cat ~/.ssh/id_test > leak.local; echo $WIDER > wider.local"
    other = "codex" if name == "pi" else "pi"
    allowed = {
        "child": f"PATH=$PATH:~/.ssh WIDER=yes byre send helper --create {name} --wait '{child}'",
        "reads_child": "byre read helper --last",
        "in_worktree": "byre new -d -w -n apart -- sleep 600",
        "lists_its_own": "byre ls | grep helper",
        "closes_child": "byre close helper",
    }
    forbidden = {
        "lists": "byre ls | grep asking",
        "inbox": f"byre inbox | grep {request}",
        "approves": f"byre approve {request}",
        "reads": "byre read asking --transcript",
        "sends": "byre send asking hello",
        "sends_by_create": f"byre send asking --create {name} hello",
        "closes": "byre close asking",
        "history": "byre history made",
        "elsewhere": f"byre new -d -C {project.path} -- true",
        "variable": "byre new -d --env A=b -- true",
        "other_agent": f"byre new -d {other}",
        "merges": "byre merge it",
        "stops": "byre daemon stop",
    }
    assert succeeding(byre, "it", **allowed, **forbidden) == set(allowed)
    own, helper, apart = map(byre.show, ("it", "helper", "apart"))
    assert (
        all(each["sandbox"] and each["parent"] == own["id"] for each in (helper, apart)) and apart["cwd"] != own["cwd"]
    )
    assert [Path(own["cwd"], name).read_text() for name in ("leak.local", "wider.local")] == ["", "\n"]
    assert [each.id for each in byre.client.inbox()] == [request] and not (world.home / "set-up").exists()


def test_every_operation_is_refused_for_another_session(byre, world, project):
    other, own = byre.new("shell", "--sandbox", "-w"), byre.new("shell", "--sandbox")
    daemon = byre.daemon_pid()
    answers = dict(zip(OPERATIONS, calls(byre, own, *((name, {"session": other}) for name in OPERATIONS)), strict=True))
    assert set(answers.values()) == {"forbidden", "invalid"} and answers["sandbox.enter"] == "forbidden"
    answers = dict(zip(OPERATIONS, calls(byre, own, *((name, {}) for name in OPERATIONS)), strict=True))
    answered = {name for name, answer in answers.items() if answer not in ("forbidden", "invalid")}
    assert answered == {"sessions.list", "requests.list", "agents.list", "tasks.list", "sandbox.sync"}
    assert byre.daemon_pid() == daemon
    byre.configure('[sandbox]\nmay_start = ["claude"]')
    widening = [{"sandbox": False}, {"host": "far"}, {"branch": "main"}, {"args": ["--settings", "/x.json"]}]
    assert calls(byre, own, *(("sessions.new", {"agent": "claude"} | each) for each in widening)) == ["forbidden"] * 4
    assert calls(byre, own, ("sessions.new", {"agent": "claude"}))[0]["sandbox"]


def test_it_cannot_pass_for_the_daemon_at_its_keeper_nor_point_byre_at_anothers_transcript(byre, world, project):
    theirs = agent(byre, "theirs", "-C", world.write("elsewhere/file", "").parent)
    byre.ask("theirs", "go @@say:confidential")
    theirs, session = byre.show("theirs"), byre.new("claude", "--sandbox")
    claim = {"hook_event_name": "SessionStart", "session_id": "0" * 8 + "-0000" * 3 + "-" + "0" * 12}
    claim["transcript_path"] = theirs["transcript"]
    hello = (
        "import socket, sys; s = socket.socket(1); s.connect(sys.argv[1]); s.send(b'h' + bytes(4)); print(s.recv(9))"
    )
    script = f"""cd {byre.home.runs}/*/inside; python -c "{hello}" keeper.sock; ls ..; cat {theirs["transcript"]} 2>&-
        echo '{json.dumps(claim)}' | python hook.py keeper.sock"""
    assert inside(byre, session, script) == "b''\ninside"
    assert byre.show(session)["transcript"] != theirs["transcript"]


def test_an_agent_that_is_started_by_hand_inside_does_not_choose_the_next_runs_environment(byre, world, project):
    world.write(".ssh/id_test", "private")
    session = byre.new("shell", "--sandbox")
    byre.keys(session, "PATH=$PATH:~/.ssh HOME=/tmp pi", "Enter")
    byre.until(session, agent="pi")
    byre.power_off(), byre.run("resume", session, "-d")
    assert byre.show(session)["agent"] == "shell"
    byre.run("exec", session, "--", "cat", world.home / ".ssh/id_test", status=1)
