"""The inbox."""

import json
import sys
import time

import pytest

from byre.client import ByreError, Reply
from byre.local.guard import IN_VIEW_FOR
from rig.agents import long
from rig.byre import eventually, kill
from rig.model import WRITTEN

askers = pytest.mark.parametrize(
    "launch",
    [["claude"], ["claude", "--headless"], ["codex", "--headless"], long(["opencode", "--headless"])],
    ids=" ".join,
)


def blocked_on(byre, session, text):
    turn = byre.json("send", session, text, "--wait", status=3)
    return turn["id"], turn["request"]


def told(model, text):
    return any(text in json.dumps(request.body) for request in model.requests)


@askers
def test_a_request_is_shown_whole_survives_the_daemon_and_is_settled_once(byre, world, model, launch):
    session = byre.new(*launch)
    command = f"touch approved # {'long ' * 100}end"
    turn, request = blocked_on(byre, session, f"go @@run:{command}")
    assert (request["session"], request["kind"], request["needs_attach"]) == (session, "approval", False)
    byre.kill_daemon()
    assert byre.json("inbox") == [request]
    assert command in byre.run("inbox").stdout
    assert byre.wait(session, "blocked")["unread"]
    assert "approve" in byre.refusal("answer", request["id"], "yes")
    assert not (world.project / "approved").exists()
    racers = [byre.start("approve", request["id"]) for _ in range(2)]
    assert sorted(racer.wait() for racer in racers) == [0, 1]
    assert byre.run("wait", "--turn", turn).stdout == "all done\n"
    assert (world.project / "approved").exists()

    turn, request = blocked_on(byre, session, "go @@run:touch denied")
    byre.run("deny", request["id"], "-m", "not on a Friday")
    assert byre.outcome(turn).outcome
    byre.ask(session, "go @@say:understood")
    assert told(model, "not on a Friday")
    assert not (world.project / "denied").exists()
    assert byre.json("inbox") == []


@pytest.mark.parametrize("launch", [["claude"], ["claude", "--headless"], ["codex", "--headless"]], ids=" ".join)
def test_approving_always_ends_the_asking(byre, launch):
    session = byre.new(*launch)
    turn, request = blocked_on(byre, session, "go @@run:node --eval 1")
    assert "node --eval 1" in request["grants"]
    assert f"“Always” allows {request['grants']}." in byre.run("inbox").stdout
    assert request["grants"] in byre.run("approve", request["id"], "--always").stdout
    byre.run("wait", "--turn", turn)
    assert byre.ask(session, "go @@run:node --eval 1").outcome == "done"


@pytest.mark.parametrize(
    "launch",
    [["claude"], ["claude", "--headless"], ["gemini", "--headless"], long(["opencode", "--headless"])],
    ids=" ".join,
)
def test_always_is_not_offered_where_it_would_switch_the_mode_or_allow_every_edit(byre, world, launch):
    byre.env["OPENCODE_PERMISSION"] = '{"edit": "ask"}'
    session = byre.new(*launch)
    turn, request = blocked_on(byre, session, "go @@write:notes.txt")
    assert (request["always"], request["grants"]) == (False, "")
    assert "no narrow rule" in byre.refusal("approve", request["id"], "--always")
    byre.run("approve", request["id"])
    byre.outcome(turn, on_request="wait")
    # For a command, Claude Code offers the mode beside the rule.
    turn, request = blocked_on(byre, session, "go @@run:touch other")
    byre.run("approve", request["id"], "--always")
    byre.outcome(turn, on_request="wait")
    assert byre.ask(session, "go @@run:touch other").outcome == "done"
    blocked_on(byre, session, "go @@run:rm notes.txt")
    assert (world.project / "notes.txt").exists()


MCP_SERVER = """
import json, sys
tools = [{"name": name, "description": name, "inputSchema": {"type": "object"}} for name in ("look", "wipe")]
about = {"protocolVersion": "2024-11-05", "capabilities": {"tools": {}}, "serverInfo": {"name": "shed", "version": "1"}}
results = {"initialize": about, "tools/list": {"tools": tools}, "tools/call": {"content": []}}
for call in map(json.loads, sys.stdin):
    if "id" in call:
        print(json.dumps({"jsonrpc": "2.0", "id": call["id"], "result": results.get(call["method"], {})}), flush=True)
"""


@pytest.mark.long
def test_always_for_one_of_geminis_mcp_tools_leaves_the_servers_others_asking(byre, world):
    settings = json.loads((world.home / ".gemini/settings.json").read_text())
    server = {"command": sys.executable, "args": ["-c", MCP_SERVER]}
    world.write(".gemini/settings.json", settings | {"mcpServers": {"shed": server}})
    session = byre.new("gemini", "--headless")
    turn, request = blocked_on(byre, session, "go @@mcp:mcp_shed_look {}")
    assert request["grants"].startswith('tool "look" for this session')
    byre.run("approve", request["id"], "--always")
    byre.outcome(turn, on_request="wait")
    assert byre.ask(session, "go @@mcp:mcp_shed_look {}").outcome == "done"
    blocked_on(byre, session, "go @@mcp:mcp_shed_wipe {}")


def test_own_words_that_look_like_a_choice_stay_as_they_are(byre, model):
    session = byre.new("claude", "--headless")
    for word, answer in (
        ("2", lambda request: byre.client.answer(request, Reply(text="2"))),
        ("red", lambda request: byre.run("answer", request, "--text", "red")),
        ("Blue", lambda request: byre.client.answer(request, Reply(chosen=("Blue",)))),
    ):
        turn, request = blocked_on(byre, session, "@@ask")
        for wrong in (Reply(chosen=("2",)), Reply(chosen=("Red",), text="and more"), Reply()):
            with pytest.raises(ByreError, match="its options are Red, Blue"):
                byre.client.answer(request["id"], wrong)
        answer(request["id"])
        byre.outcome(turn, on_request="wait")
        assert f'=\\"{word}\\"' in json.dumps(model.requests[-1].body["messages"][-1])


@pytest.mark.parametrize("mode", [[], ["--headless"]], ids=["terminal", "headless"])
def test_a_question_is_answered_by_a_choice_and_an_edit_is_shown(byre, model, mode):
    session = byre.new("claude", *mode)
    turn, request = blocked_on(byre, session, "@@ask")
    assert (request["kind"], request["questions"][0]["options"]) == ("question", ["Red", "Blue"])
    assert "answer" in byre.refusal("approve", request["id"])
    assert "one answer for each question" in byre.refusal("answer", request["id"], "Red", "Blue")
    byre.run("answer", request["id"], "2")
    byre.run("wait", "--turn", turn)
    assert "Blue" in json.dumps(model.requests[-1].body["messages"][-1])
    _, request = blocked_on(byre, session, "@@write:notes.txt")
    assert WRITTEN.strip() in request["detail"]


def test_the_dialog_stays_usable_and_the_keyboard_withdraws_the_request(byre, world):
    session = byre.new("claude")
    turn, first = blocked_on(byre, session, "@@run:touch first")
    byre.sees(session, "Do you want to proceed")
    eventually(lambda: byre.show(session)["state"] != "blocked" or byre.keys(session, "Enter"))
    assert byre.outcome(turn, on_request="wait").outcome == "done"
    _, second = blocked_on(byre, session, "@@run:touch second")
    assert "settled at the keyboard" in byre.refusal("approve", first["id"], status=1)
    assert byre.json("inbox") == [second]
    assert not (world.project / "second").exists()


def test_a_dialog_that_was_read_from_the_screen_leaves_the_inbox_when_a_person_closes_it(byre):
    session = byre.new("codex")
    _, request = blocked_on(byre, session, "go @@run:touch x")
    assert not request["needs_attach"]
    assert "touch x" in byre.run("inbox").stdout
    byre.keys(session, "Escape")
    eventually(lambda: byre.json("inbox") == [])


def test_a_request_from_an_earlier_run_is_refused_as_stale(byre):
    session = byre.new("claude", "--headless")
    _, request = blocked_on(byre, session, "@@run:touch x")
    kill(byre.show(session)["pid"])
    byre.run("restart", session)
    assert "stale" in byre.refusal("approve", request["id"], status=1)
    assert "no request" in byre.refusal("deny", "unheard-of", status=1)


def test_an_agent_may_not_settle_a_request_or_press_keys_for_a_person_but_a_person_in_a_shell_may(byre, world):
    asker = byre.new("claude", "-n", "asker")
    _, request = blocked_on(byre, asker, "@@run:touch x")
    meddler = byre.new("pi", "--headless")
    by_way_of_a_shell = (
        f"byre new -d -n hands -- sh -c 'byre deny {request['id']} 2>> refusals'; byre wait hands --until ended"
    )
    attempts = (
        f"unset BYRE_SESSION; (byre approve {request['id']}; byre keys asker Enter) 2> refusals; {by_way_of_a_shell}"
    )
    byre.ask(meddler, f"go @@run:{attempts}")
    assert (world.project / "refusals").read_text().count("an agent may not") == 3
    assert byre.json("inbox") == [request]
    assert "approved" in byre.ask(byre.new("shell"), f"byre approve {request['id']}").reply

    byre.configure("agents_may_approve = true")
    turn, request = blocked_on(byre, asker, "@@run:touch y")
    byre.ask(meddler, f"go @@run:byre approve {request['id']}")
    assert byre.outcome(turn).outcome == "done"


def test_run_waits_for_a_request_or_denies_it_but_never_approves(byre, world):
    assert byre.run("run", "claude", "@@run:touch no", "--on-request", "deny").stdout == "all done\n"
    waiting = byre.start("run", "claude", "@@run:touch yes")
    assert "waiting on a request" in waiting.stderr.readline()
    byre.run("approve", byre.json("inbox")[0]["id"])
    assert waiting.communicate()[0] == "all done\n"
    assert [(world.project / name).exists() for name in ("no", "yes")] == [False, True]


def test_attach_on_a_headless_session_streams_the_conversation_and_takes_input(byre, tmux, model, world):
    session = byre.new("claude", "--headless")
    byre.ask(session, "@@say:said earlier")
    pane = tmux.open("byre", "attach", session)
    pane.sees("detaches")
    pane.enter("@@hold:it")
    assert "said earlier" in pane.sees("holding")
    model.release("it")
    pane.sees("holding released")
    pane.enter("@@run:touch made")
    pane.sees("[y]es")
    pane.enter("y")
    pane.sees("all done")
    pane.detach()
    assert (world.project / "made").exists()


def test_a_line_in_a_headless_attach_applies_only_to_what_was_asked_when_it_was_begun(byre, tmux, model, world):
    session = byre.new("claude", "--headless")
    turn, first = blocked_on(byre, session, "@@run:touch first")
    pane = tmux.open("byre", "attach", session)
    assert "“Always” allows Bash(touch first *)" in pane.sees("[y]es")
    pane.raw(b"y")
    pane.sees("why › y")
    byre.run("deny", first["id"])
    byre.outcome(turn, on_request="wait")
    turn, second = blocked_on(byre, session, "@@run:touch second")
    pane.sees("“Always” allows Bash(touch second *)")
    pane.sees("why › y")
    pane.keys("Enter")
    pane.sees("nothing was done")
    assert byre.json("inbox") == [second]

    byre.run("deny", second["id"])
    byre.outcome(turn, on_request="wait")
    pane.raw(b"@@hold:message")
    pane.sees("› @@hold:message")
    turn, _ = blocked_on(byre, session, "@@ask")
    pane.sees("answer › @@hold:message")
    pane.keys("Enter")
    pane.sees("1 queued")
    pane.enter('"2"')
    byre.outcome(turn, on_request="wait")
    assert told(model, '=\\"2\\"')

    model.wait_held("message")
    following = byre.client.send(session, "@@hold:following", wait=False)
    pane.sees("working · 1 queued")
    time.sleep(IN_VIEW_FOR)  # As long as a person takes to see which turn it is.
    eventually(lambda: pane.keys("C-c") or "› @@hold:following" in pane.screen())  # The key is held down.
    pane.keys("C-c")
    pane.detach()
    model.release("following")
    assert byre.outcome(following.id).outcome == "done"
