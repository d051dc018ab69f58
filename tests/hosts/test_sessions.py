"""A host's sessions, used from here."""

import json
import os
import subprocess
from pathlib import Path

import pytest

from byre.client import ByreError
from rig.byre import eventually
from rig.checkout import FIRST, Checkout
from rig.sshd import bridge_to
from rig.web import Web


def test_a_run_on_a_host_gets_that_log_in_environment_and_is_addressed_like_any_other(byre, box):
    name, script = "a b; $(touch x)", 'echo "[$MACHINE|$SECRET|$GIVEN|$HOME|$PWD]"; exec cat'
    options = ["--host", "box", "-C", "~/project", "-n", name, "--env", "GIVEN=yes"]
    session = byre.json("new", "-d", *options, "--", "sh", "-c", script, env={"SECRET": "mine"})
    assert (session["host"], session["name"]) == ("box", name)
    assert [listed["id"] for listed in byre.json("ls")] == [session["id"]]
    assert session["id"] == f"box/{box.byre.show(name)['id']}"
    byre.sees(f"box/{name}", f"[there||yes|{box.world.home}|{box.world.project}]")
    assert "on box: " in byre.refusal("new", "shell", "--host", "box", "-C", "nowhere")
    assert f"box/{name}" in byre.refusal("read", name, status=1)
    assert byre.run("rename", session["id"], "far").stdout == "box/far\n"

    namesake = byre.command("exec cat", "-n", "box/far")
    assert byre.show("box/far")["id"] == namesake
    assert [closed["id"] for closed in byre.json("close", "--all")] == [namesake]
    assert byre.client.close("box/far").state == "ended"
    assert [forgotten["id"] for forgotten in byre.json("forget", "box/far")] == [session["id"]]
    assert byre.run("run", "pi", "go @@say:from afar", "--host", "box").stdout == "from afar\n"

    (match,) = byre.json("history", "afar")
    assert match["host"] == "box" and f"box/{match['conversation']}" in byre.run("history").stdout
    assert "\nfrom afar" in byre.run("read", f"box/{match['conversation']}", "--transcript").stdout

    assert byre.run("new", "-d", "--host", "box", "-n", "kept", "--", "cat").stdout == "box/kept\n"
    kept = byre.show("box/kept")
    byre.run("host", "remove", "box")
    assert [listed["host"] for listed in byre.json("ls", "--all")] == [None]
    assert [listed["pid"] for listed in box.byre.json("ls")] == [kept["pid"]]


def test_wait_spans_machines_and_two_that_list_each_other_do_not_loop(byre, world, box):
    box.byre.client.add_host("back", bridge_to(world))
    near = byre.call("sessions.new", args=["head", "-1"], origin={"env": world.env})["id"]
    far = byre.call("sessions.new", args=["head", "-1"], host="box")["id"]
    with pytest.raises(ByreError, match="timed out"):
        byre.client.wait(near, far, until=["ended"], any=True, timeout=0)
    both = byre.start("wait", near, far, "--until", "ended", "--json")
    byre.keys(far, "Enter")
    assert [session.id for session in byre.client.wait(near, far, until=["ended"], any=True)] == [far]
    assert both.poll() is None
    box.byre.keys(f"back/{near}", "Enter")
    assert [session["id"] for session in json.loads(both.communicate()[0])] == [near, far]

    there = far.removeprefix("box/")
    assert [session.id for session in byre.client.sessions(all=True)] == [near, far]
    assert [session.id for session in box.byre.client.sessions(all=True)] == [there, f"back/{near}"]
    assert {event.session for event in byre.events()} == {None, near, far}
    with pytest.raises(ByreError, match=r"no (such )?session") as refused:
        byre.show(f"box/back/{near}")
    assert "`byre ls --all`" in refused.value.way_out
    assert "byre ls" not in refused.value.cause


def test_a_request_on_a_host_is_in_the_inbox_and_only_a_person_settles_it(byre, world, box):
    spec = ["--create", "claude", "-C", "project"]
    turn = byre.json("send", "box/asker", "@@run:touch approved", "--wait", *spec, status=3)
    request = turn["request"]
    assert byre.json("inbox") == [request]
    assert {request["id"][:4], request["session"][:4], turn["id"][:4]} == {"box/"}
    assert "box/asker" in byre.run("inbox").stdout

    there = request["id"].removeprefix("box/")
    meddling = (
        f"byre approve {request['id']} 2> refusals; byre host add x -- true 2>> refusals; "
        f"byre new -d --host box -n hands -- sh -c 'byre approve {there}; exec cat'; exec cat"
    )
    byre.configure(f"[agents.meddler]\ncommand = ['sh', '-c', {json.dumps(meddling)}]")
    meddler = byre.new("meddler", ready=False)
    eventually(lambda: "hands" in [session.name for session in byre.client.sessions()])
    byre.sees("box/hands", "an agent may not settle")
    assert byre.show("box/hands")["parent"] == meddler
    refusals = (world.project / "refusals").read_text()
    assert ("may not settle a request" in refusals, "may not add a host" in refusals) == (True, True)

    page = byre.client.conversation("box/asker")
    assert byre.call("requests.list") == [request]
    byre.run("approve", request["id"])
    assert byre.run("wait", "--turn", turn["id"]).stdout == "all done\n"
    assert ((box.world.project / "approved").exists(), byre.json("inbox")) == (True, [])
    passages = page.passages + byre.client.conversation("box/asker", after=page.next).passages
    assert [passage.role for passage in passages] == ["user", "tool_call", "tool_result", "agent"]
    assert {(passage.turn, passage.id.partition("/")[0]) for passage in passages} == {(turn["id"], "box")}


def test_the_page_reaches_a_terminal_on_a_host_and_uploads_to_it(byre, box):
    session = byre.call("sessions.new", agent="shell", host="box")["id"]
    web = Web(byre)
    assert [listed["id"] for listed in web.call("sessions.list")] == [session]
    with web.terminal(session, cols=90, rows=20, tab="one") as page:
        page.hears(type="seated", role="driver")
        page.type(b"echo $MACHINE $(stty size)\r")
        page.sees("there 20 90")
        with web.terminal(session, tab="two") as other:
            other.hears(type="busy")
        with web.terminal(session, wish="watch") as watcher:
            watcher.hears(type="size", size=[90, 20])
            watcher.sees("there 20 90")
        box.sshd.cut()
        assert page.until_closed()

    content = os.urandom(3 << 20)
    stored = Path(web.fetch("POST", f"/api/v1/uploads?name=a.png&session={session}", content).json["path"])
    assert (stored.is_relative_to(box.world.home), stored.read_bytes() == content) == (True, True)


def test_a_view_only_device_only_watches_a_session_on_a_host(byre, box):
    session = byre.call("sessions.new", args=["sh", "-c", "echo ready; read x; echo $x $(stty size); cat"], host="box")
    viewer = Web(byre).view_only()
    with viewer.terminal(session["id"], wish="take", cols=33, rows=11) as page:
        page.hears(type="seated", role="watcher")
        page.sees("ready")
        page.type(b"intruder")
        page.tell(type="new_line")
        page.tell(type="resize", cols=44, rows=12)
        assert viewer.post("sessions.keys", session=session["id"], keys=["x"]).status == 403
        assert viewer.fetch("POST", f"/api/v1/uploads?name=a&session={session['id']}", b"a").status == 403
        byre.keys(session["id"], "owner", "Enter")
        cols, rows = next(told["size"] for told in page.told if told["type"] == "size")
        page.sees(f"owner {rows} {cols}")
        assert b"intruder" not in page.shown and cols > 44


def test_work_in_worktrees_on_a_host_is_compared_and_merged_there(byre, box):
    box.world.write("project/notes", "base\n")
    subprocess.run("git add . && git commit -qm base", shell=True, cwd=box.world.project, env=box.world.env, check=True)
    one, other = (byre.client.new("shell", host="box", cwd="project", branch=name) for name in ("one", "other"))
    for session in (one, other):
        byre.ask(session.id, f"echo {session.branch} > notes")
    assert "+one" in byre.client.diff(one.id).text
    assert "+other" in byre.run("diff", f"box/{other.name}").stdout
    clash = eventually(lambda: byre.client.sessions()[0].conflicts)
    assert (clash[0].session, clash[0].files) == (other.id, ("notes",))
    assert byre.call("workspaces.rename", workspace=one.workspace, name="first")["id"] == one.workspace
    assert byre.client.merge(one.id, commit=True).session.id == one.id
    assert (box.world.project / "notes").read_text() == "one\n"
    with pytest.raises(ByreError, match=r"on box: .*notes"):
        byre.client.merge(other.id, commit=True)


def test_a_limited_agent_gains_no_rights_by_the_command_line_here_or_on_a_host(byre, world, box):
    byre.call("sessions.new", agent="shell", host="box", name="far")
    attempts = [
        "new -d --host box -- touch escaped",
        "send box/far 'touch escaped'",
        "keys box/far 'touch escaped' Enter",
        "send $BYRE_SESSION hello --create pi",
        "restart $BYRE_SESSION --env NODE_OPTIONS=x",
    ]
    script = "".join(f"byre {attempt} 2>> refusals; " for attempt in attempts)
    script += "byre new claude --headless -d --host box -n child; exec cat"
    # It stands for a Gemini CLI that may run byre and nothing else.
    byre.configure(f"[agents.limited]\nlike = 'gemini'\ncommand = ['sh', '-c', {json.dumps(script)}]")
    byre.new("limited", ready=False)
    eventually(lambda: "child" in [session.name for session in byre.client.sessions()])
    assert (world.project / "refusals").read_text().count("an agent may not") == len(attempts)
    assert byre.show("box/child")["args"] == ["--permission-mode", "default"]


def test_work_on_a_host_is_undone_run_checked_and_discarded_from_here(byre, box):
    there = Checkout(box.byre.world.project, box.byre.env)
    there.commit(f"""{FIRST}; printf 'check = "echo looked"\\n[services]\\ndev = "cat"' > .byre.toml""")
    setup = byre.call("workspaces.setup", host="box", path="~/project")
    byre.call("workspaces.trust", host="box", path="~/project", commands=list(setup["commands"].values()))
    session = byre.json("new", "shell", "-d", "-w", "-n", "it", "--host", "box", "-C", "project")
    assert byre.ask("box/it", "rm a.txt").outcome == "done"
    assert "-20" in byre.run("diff", "box/it", "--turn", "last").stdout
    assert byre.json("turns", "box/it")[0]["files"] == byre.json("undo", "box/it")["files"] == ["a.txt"]
    assert byre.run("exec", "box/it", "--", "sh", "-c", "head -1 a.txt; exit 3", status=3).stdout == "1\n"
    assert "looked" in byre.run("check", "box/it").stderr
    assert [service.owner for service in byre.client.serve("box/it")] == [session["id"]]
    assert "discarded" in byre.run("close", "box/it", "--discard").stdout and byre.json("ls") == []


@pytest.mark.long
def test_over_http_a_host_that_fails_its_search_is_named(byre, box):
    Path(box.byre.home.index).mkdir(exist_ok=True)
    reply = Web(byre).post("history.search", words="anything")
    assert (reply.status, reply.json) == (200, [])
    assert json.loads(reply.headers["Byre-Warnings"])[0].startswith("on box: cannot update the search index")
