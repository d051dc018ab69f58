"""Approvals, questions and the dialogs at an agent's start, answered without attaching."""

import subprocess

from byre.system import processes
from conformance.steps import asking, model_saw, only_request, reply, settle, start
from conformance.table import lacks, proves
from rig import profiles
from rig.byre import eventually

LONG_NAME = "made-" + "with-a-long-name-" * 4


@proves("approvals", "questions", "undo")
def test_a_request_is_answered_from_the_inbox_once_and_across_a_restart(byre, world, model, profile, agent, mode):
    session, made = start(byre, agent, mode, *asking(world, profile, mode)), world.project / LONG_NAME
    turn = byre.ask(session, f"go @@run:rm -f none; echo once >> {LONG_NAME}")
    request = only_request(byre)
    assert (request.kind, request.trust, request.turn) == ("approval", False, turn.id)
    assert f"echoonce>>{LONG_NAME}" in "".join(request.detail.split()) and "rm -f none" in request.summary
    byre.wait(session, "blocked")
    byre.kill_daemon()
    assert (byre.client.inbox(), made.exists()) == ([request], False)
    racers = [byre.start("approve", reference) for reference in ("it", request.id)]
    assert sorted(racer.wait() == 0 for racer in racers) == [False, True], [r.stderr.read() for r in racers]
    assert byre.outcome(turn.id, on_request="wait").reply == "all done"
    assert made.read_text() == "once\n"
    byre.wait(session, "idle")
    assert (byre.client.undo(session).files, made.exists()) == ([LONG_NAME], False)
    assert (byre.client.redo(session).files, made.exists()) == ([LONG_NAME], True)
    calls = [passage for passage in byre.client.conversation(session).passages if passage.role == "tool_call"]
    assert [LONG_NAME in call.text for call in calls] == [True]

    turn = byre.ask(session, f"go @@run:rm -f {LONG_NAME}")
    settle(byre, "deny", "-m", "Keep-that-file @@say:very well")
    model_saw(model, "Keep-that-file", byre)
    assert reply(byre, session, "go @@say:kept") == "kept" and made.exists()

    for key in getattr(profile, "BEFORE_ASKING", ()) if mode == "terminal" else ():
        byre.ask(session, key)
    turn = byre.ask(session, getattr(profile, "ASK", "go @@ask"))
    if lacks(agent, "questions", mode):
        assert (turn.outcome, byre.client.inbox()) == ("done", [])
        return
    eventually(lambda: len(only_request(byre).questions[0].options) > 1, byre.summary)  # It may be drawn in pieces.
    (question,) = only_request(byre).questions
    assert (question.text, question.options[:2]) == ("Which colour?", ("Red", "Blue"))
    before = len(model.requests)
    byre.run("answer", "it", "2")
    assert byre.outcome(turn.id, on_request="wait").outcome == "done"
    results = [p.text for p in byre.client.conversation(session).passages if p.role == "tool_result"]
    assert len(model.requests) > before and "Blue" in results[-1], results
    if question.free_text:
        turn = byre.ask(session, "go @@ask")
        byre.run("answer", only_request(byre).id, "a sea-green of my own")
        assert byre.outcome(turn.id, on_request="wait").outcome == "done"
        model_saw(model, "a sea-green of my own", byre)
    assert byre.client.inbox() == []


@proves("observed and adopted", modes=["terminal"])
def test_an_agent_in_tmux_is_followed_answered_and_adopted(byre, world, tmux, profile, agent):
    pane = tmux.open(agent, *asking(world, profile), *getattr(profile, "ALONE", ()))
    byre.env["TMUX"] = f"{pane.get('socket_path')},{pane.get('pid')},0"
    (found,) = eventually(lambda: [session for session in byre.json("ls") if session["pane"]], pane.screen)
    session = byre.until(found["id"], agent=agent, state="idle", reason="")["id"]
    turn = byre.ask(session, "CODEWORD-one @@run:rm -f none; touch made")
    assert only_request(byre).observed
    byre.run("approve", session)
    assert byre.outcome(turn.id, on_request="wait").reply == "all done" and (world.project / "made").exists()
    outsider = processes.identify(byre.until(session, conversation=bool)["pid"])
    byre.run("adopt", session)
    assert not processes.is_alive(outsider)
    assert reply(byre, session, "go @@recall") == "recalled CODEWORD-one"
    assert [(each["id"], each["mode"]) for each in byre.json("ls", "--all")] == [(session, "terminal")]


@proves("trust dialog", modes=["terminal"])
def test_a_dialog_about_trust_is_shown_as_that_and_holds_the_first_message(byre, world, profile, agent):
    folder = world.write("unknown/.mcp.json", {"mcpServers": {"none": {"command": "true"}}}).parent
    world.write("unknown/.pi/settings.json", {})
    subprocess.run(["git", "init", "-q"], cwd=folder, env=world.env, check=True)
    session = start(byre, agent, "terminal", ready=False, cwd=folder)
    turn = byre.client.send(session, "go @@say:trusted", wait=False, on_request="deny")
    asked = []

    def request_or_outcome():
        return next(iter(byre.client.inbox()), None) or byre.client.wait_turn(turn.id, timeout=0.1).outcome

    while not isinstance(request := eventually(request_or_outcome, byre.summary), str):
        asked.append(request)
        assert len(asked) < 3, byre.summary()
        assert (request.trust, request.summary.startswith("asks whether to trust")) == (True, True), request
        assert "· trust ·" in byre.run("inbox").stdout
        refusal = byre.run("approve", request.id, status=None).stderr
        assert not refusal or (len(asked) > 1 and "has changed" in refusal)  # An answered one may linger on the screen.
    assert (byre.outcome(turn.id).reply.strip(), not asked) == ("trusted", lacks(agent, "trust dialog"))


@proves("log-in dialog", modes=["terminal"])
def test_an_agent_that_wants_a_log_in_says_so_and_is_left_to_a_person(byre, world, profile, agent):
    profiles.log_out(world, agent)
    session = start(byre, agent, "terminal", ready=False)
    if lacks(agent, "log-in dialog"):
        assert byre.wait(session, "idle", "blocked")["state"] == "idle"
        return
    for command in getattr(profile, "LOG_IN", ()):
        byre.wait(session, "idle")
        byre.keys(session, command, "Enter")
    byre.until(session, state="blocked", reason=lambda reason: "log" in reason)
    (request,) = eventually(byre.client.inbox)
    assert request.needs_attach and "byre attach" in byre.refusal("approve", "it")
