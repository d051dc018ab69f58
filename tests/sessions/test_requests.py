"""The inbox."""

import json

import pytest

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
    byre.run("approve", request["id"], "--always")
    byre.run("wait", "--turn", turn)
    assert byre.ask(session, "go @@run:node --eval 1").outcome == "done"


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


def test_a_dialog_that_no_hook_can_answer_is_in_the_inbox_as_needing_an_attach(byre):
    session = byre.new("codex")
    _, request = blocked_on(byre, session, "go @@run:touch x")
    assert request["needs_attach"]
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
