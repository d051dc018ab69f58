"""Moves to another account or agent, with the real agents."""

import os
from pathlib import Path

import pytest

from byre.api.results import Passage
from byre.moves import handover
from rig.accounts import WORK_KEY, second_account
from rig.byre import PATIENCE, eventually
from rig.world import KEY

long = pytest.mark.long


def users_said(byre, session):
    return [each.text for each in byre.client.conversation(session).passages if each.role == "user"]


@pytest.mark.parametrize(
    "launch",
    [
        "claude",
        *(pytest.param(each, marks=long) for each in ("claude --headless", "codex", "codex --headless")),
        *(pytest.param(each, marks=long) for each in ("pi", "pi --headless", "omp --headless")),
    ],
)
def test_the_same_conversation_goes_on_in_another_account_and_back(byre, world, model, launch):
    agent, *mode = launch.split()
    world.add(agent)
    byre.configure(second_account(world, agent))
    session = byre.new(agent, "-n", "it", *mode)
    byre.client.send("it", "CODEWORD-one @@hold:one", wait=False), model.wait_held("one")
    queued = byre.client.send("it", "CODEWORD-two @@recall", wait=False)
    switching = byre.start("switch", "it", "--agent", "work")
    assert "waiting for its turn" in switching.stderr.readline()
    before = byre.show("it")
    model.release("one")
    assert switching.communicate() == ("it runs with work\n", "")
    assert byre.outcome(queued.id).reply == "recalled CODEWORD-one CODEWORD-two"
    assert agent not in ("claude", "codex") or model.wait_request("CODEWORD-two").key == WORK_KEY
    after = byre.show("it")
    assert (after["id"], after["conversation"]) == (session, before["conversation"])
    original = next((world.home / "work").rglob(f"*{after['conversation']}*.jsonl"))
    assert "CODEWORD-two" in original.read_text() and len(byre.json("history", "CODEWORD-one")) == 1

    assert byre.client.switch("it", agent=agent).notes == ()
    assert byre.ask("it", "CODEWORD-3 @@recall").reply == "recalled CODEWORD-3 CODEWORD-one CODEWORD-two"
    assert "CODEWORD-3" not in original.read_text() and len(users_said(byre, "it")) == 3
    assert agent not in ("claude", "codex") or model.wait_request("CODEWORD-3").key == KEY


@pytest.mark.parametrize("mode", [["--headless"], pytest.param([], marks=long)], ids=["headless", "terminal"])
def test_another_agent_gets_a_handover_and_no_more_rights(byre, model, project, mode):
    byre.new("claude", "-n", "it", *mode)
    byre.ask("it", "CODEWORD-one please"), project("touch unfinished.txt")
    assert "cannot be made to ask" in byre.refusal("switch", "it", "--agent", "pi", status=1)
    asked = len(model.requests)
    assert "this is a handover" in byre.run("switch", "it", "--agent", "codex").stderr
    told = model.wait_request("[Handover from claude]")
    assert "CODEWORD-one please" in told.prompt and "?? unfinished.txt" in told.prompt
    assert not [each for each in model.requests[asked:] if "/messages" in each.path]
    record = told.prompt.partition("The whole record is in ")[2].split()[0]
    assert "## Agent\n\nall done" in Path(record).read_text()
    assert byre.ask("it", "go @@run:touch escaped").request and not byre.show("it")["unasked"]
    byre.run("deny", "it"), byre.wait("it", "idle")

    byre.power_off(), byre.run("restore")
    first, second, third = users_said(byre, "it")
    assert (first, second[:14], third) == ("CODEWORD-one please", "[Handover from", "go @@run:touch escaped")
    (match,) = byre.json("history", "CODEWORD-one")
    assert (match["session"], match["agent"], match["title"]) == (byre.show("it")["id"], "codex", first)


@long
def test_a_fork_gives_a_second_opinion_and_leaves_the_first_as_it_is(byre, world, model):
    byre.configure(second_account(world, "claude"))
    pid = byre.show(byre.new("claude", "-n", "it", "--headless"))["pid"]
    byre.ask("it", "CODEWORD-one")
    for agent in ("work", "codex"):
        assert bool(byre.client.fork("it", name=agent, agent=agent).notes) == (agent == "codex")
        assert byre.ask(agent, "go @@recall").reply == "recalled CODEWORD-one"
        assert users_said(byre, agent)[0] == "CODEWORD-one"
    assert (byre.show("it")["pid"], users_said(byre, "it")) == (pid, ["CODEWORD-one"])


@long
def test_a_sandbox_goes_along_and_lets_the_next_agent_read_the_record(byre, world, model, project):
    byre.new("pi", "-n", "it", "--headless", "--sandbox")
    byre.ask("it", "CODEWORD-one")
    record = byre.client.switch("it", agent="claude").notes[0].split()[-1]
    byre.ask("it", f"go @@run:cp {record} copy; touch ~/escaped")
    assert "CODEWORD-one" in project("cat copy") and not (world.home / "escaped").exists()


@pytest.mark.long
def test_a_move_that_cannot_succeed_changes_nothing_and_no_credential_is_read(byre, world):
    world.write(
        "bin/broken", '#!/bin/sh\ncase "$1" in -v*|--version|--help) exit;; esac; echo no good >&2; exit 1'
    ).chmod(0o700)
    byre.configure(
        "[agents.out]\nlike = 'claude'\nenv = { CLAUDE_CONFIG_DIR = '~/out', ANTHROPIC_API_KEY = '' }\n"
        "[agents.broken]\nlike = 'claude'\ncommand = 'broken'\nenv = { CLAUDE_CONFIG_DIR = '~/broken' }\n"
    )
    (world.home / "broken").mkdir(), os.mkfifo(world.home / "broken/.credentials.json")  # Reading it would hang.
    pid = byre.show(byre.new("claude", "-n", "it", "--headless"))["pid"]
    byre.ask("it", "CODEWORD-one")
    assert "out is not logged in" in byre.refusal("switch", "it", "--agent", "out")
    assert "Did you mean codex" in byre.refusal("switch", "it", "--agent", "codx")
    assert byre.show("it")["pid"] == pid
    assert "it stays with claude: broken did not start" in byre.refusal("switch", "it", "--agent", "broken", status=1)
    assert byre.ask("it", "go @@recall").reply == "recalled CODEWORD-one"
    byre.run("sleep", "it"), byre.run("switch", "it", "--agent", "broken", status=1)
    assert (byre.show("it")["agent"], byre.show("it")["state"]) == ("claude", "asleep")


def test_a_fallback_carries_on_with_the_turn_that_met_the_limit(byre, world, model):
    byre.configure(second_account(world, "claude") + "[agents.claude]\nfallback = ['work', 'codex']")
    byre.new("claude", "-n", "it", "--headless")
    model.limit("/messages", 3600)
    assert byre.ask("it", "CODEWORD-one @@say:finished").reply == "finished"
    assert (byre.show("it")["agent"], byre.client.inbox()) == ("codex", [])
    assert model.wait_request("Continue from where").key == WORK_KEY
    assert [each.agent for each in byre.client.accounts() if each.limited] == ["claude", "work"]
    assert byre.run("usage").stdout.count("reached") == 2


@long
def test_a_task_falls_back_too(byre, world, model, project):
    byre.configure("[agents.claude]\nfallback = ['codex']")
    model.limit("/messages", 3600)
    for name in ("first", "second"):
        byre.client.add_task("go @@run:touch made", name=name, agents=["claude"], cwd=project.path, check="ls made")
        (task,) = byre.client.wait_tasks(name, timeout=PATIENCE)
        assert (task.state, task.attempts[0].agent) == ("ready", "codex")


@pytest.mark.parametrize("mode", [["--headless"], pytest.param([], marks=long)], ids=["headless", "terminal"])
def test_without_a_fallback_the_inbox_offers_the_choices(byre, world, model, mode):
    byre.configure(second_account(world, "claude"))
    byre.new("claude", "-n", "it", *mode)
    model.limit(KEY, 3600)
    assert byre.ask("it", "CODEWORD-one").limited
    (request,) = eventually(byre.client.inbox)
    options = request.questions[0].options
    assert (options[:2], "pi" in options) == (("work", "codex"), False)
    byre.kill_daemon(), eventually(byre.client.inbox)
    byre.run("answer", "it", "work")
    assert "CODEWORD-one" in str(model.wait_request("Continue from where").user_texts) and byre.client.inbox() == []


@long
def test_run_waits_for_the_reset_if_so_configured_and_so_does_a_session_that_is_told_to(byre, model):
    assert byre.run("run", "codex", "first @@limit:600", status=1).stdout == ""
    byre.new("codex", "-n", "it", "--headless")
    byre.ask("it", "second @@limit:15")
    byre.client.answer(eventually(byre.client.inbox)[0].id, "wait for the reset")
    model.wait_request("Continue from where")
    byre.configure("continue_after_limit = true")
    assert byre.run("run", "codex", "third @@limit:3").stdout == "all done\n"


def test_a_handover_keeps_to_its_size_and_attaches_no_file_that_the_user_did_not_name():
    said = [
        Passage(role, f"{role}-{number} @secret \x1b[2J" + "猫" * 3000)
        for number in range(500)
        for role in ("user", "tool_call", "tool_result", "agent")
    ]
    text = handover.compose("pi", said, "?? @file\n" * 9999, "/record.md", "go on")
    assert handover.LARGEST / 2 < len(text.encode()) <= handover.LARGEST and "\x1b" not in text
    assert all(part in text for part in ("user-0 @secret", "user-499 @secret", "agent-499 \\@secret", "/record.md"))
    assert " @file" not in text and "tool_result-" not in text
