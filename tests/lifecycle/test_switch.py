"""A session keeps what it is across modes, accounts and runs."""

import json
import shutil

import pytest

from byre.system import processes
from rig.byre import eventually
from rig.model import Model


@pytest.mark.parametrize(
    ("agent", "model_name"), [("claude", "claude-haiku-4-5"), ("codex", "scripted-2"), ("pi", "scripted-2")]
)
def test_switch_waits_for_the_turn_and_keeps_conversation_model_and_system_prompt(byre, model, agent, model_name):
    session = byre.new(agent, "--model", model_name, "--system-prompt", "You are a cow.")
    turn = byre.client.send(session, "CODEWORD-moo @@hold:it", wait=False)
    model.wait_held("it")
    before = byre.until(session, conversation=bool)
    old = processes.identify(before["pid"])
    switching = byre.start("switch", session, "--to", "headless")
    queued = byre.client.send(session, "go @@recall", wait=False)
    assert byre.client.wait_turn(turn.id, timeout=1).outcome is None
    assert processes.is_alive(old)
    model.release("it")
    assert switching.wait() == 0
    assert not processes.is_alive(old)
    assert byre.outcome(turn.id).reply == "holding released"
    assert byre.outcome(queued.id).reply == "recalled CODEWORD-moo"
    for mode in ("headless", "terminal"):
        shown = byre.json("switch", session, "--to", mode)
        assert (shown["mode"], shown["conversation"]) == (mode, before["conversation"])
        assert byre.ask(session, f"CODEWORD-{mode} @@recall").reply.startswith(
            "recalled CODEWORD-headless CODEWORD-moo"
        )
        request = model.wait_request(f"CODEWORD-{mode}")
        assert (request.model, "You are a cow." in json.dumps(request.body)) == (model_name, True)


def test_switch_keeps_a_permission_mode_chosen_at_the_keyboard_and_can_be_forced(byre, world):
    session = byre.new("claude")
    byre.keys(session, "BTab")
    byre.sees(session, "accept edits")
    assert byre.ask(session, "@@run:curl -V").request
    assert byre.json("switch", session, "--to", "headless", "--force")["mode"] == "headless"
    assert byre.json("inbox") == []
    assert byre.ask(session, "@@write:edited.txt").outcome == "done"
    assert (world.project / "edited.txt").exists()


def test_an_agent_without_the_mode_is_left_running(byre):
    session = byre.new("shell")
    pid = byre.show(session)["pid"]
    assert "only in a terminal" in byre.refusal("switch", session, "--to", "headless")
    assert byre.show(session)["pid"] == pid


def test_two_accounts_run_side_by_side_and_no_wake_or_restore_moves_a_session(byre, world, model):
    shutil.copytree(world.home / ".claude", world.home / "work")
    with Model() as provider:
        byre.configure(
            "[agents.work]\nlike = 'claude'\nmodel = 'claude-haiku-4-5'\n"
            f"env.ANTHROPIC_BASE_URL = '{provider.url}'\n"
            "env.CLAUDE_CONFIG_DIR = '~/work'\nenv.ANTHROPIC_API_KEY = '${WORK_KEY}'"
        )
        key = {"WORK_KEY": "work-key"}
        assert "WORK_KEY is not set" in byre.refusal("new", "work", "-d")
        work, private = byre.new("work", "--headless", env=key), byre.new("claude", "--headless")
        other_shell = key | {
            "CLAUDE_CONFIG_DIR": str(world.home / "work"),
            "ANTHROPIC_BASE_URL": provider.url,
            "ANTHROPIC_AUTH_TOKEN": "stray",
        }
        for step in ("start", "wake", "restore"):
            for session in (work, private):
                if step == "wake":
                    byre.run("sleep", session)
                byre.run("send", session, f"{step} {session}", "--wait", env=other_shell)
            if step == "wake":
                byre.power_off()
                byre.run("restore", env=other_shell)
        for served, session, api_key in ((provider, work, "work-key"), (model, private, byre.env["ANTHROPIC_API_KEY"])):
            asked = [request for request in served.requests if request.tools]
            assert [(session in request.prompt, request.key) for request in asked] == [(True, api_key)] * 3
        assert "CLAUDE_CONFIG_DIR=" in byre.show(work)["resume_command"]


@pytest.mark.parametrize(
    "launch", [[agent, *mode] for agent in ("claude", "codex", "pi") for mode in ([], ["--headless"])], ids=" ".join
)
def test_usage_adds_up_and_leaves_out_what_is_unknown(byre, launch):
    session = byre.new(*launch)
    for _ in range(2):
        byre.ask(session, "hello")
    usage = byre.until(session, usage=lambda usage: usage.get("output_tokens") == 40)["usage"]
    assert (usage["input_tokens"], bool(usage["model"]), None in usage.values()) == (2400, True, False)
    assert byre.json("usage")[0]["usage"] == usage
    assert "2.4k" in byre.run("usage").stdout


def test_the_users_own_status_line_still_shows_and_tells_byre_the_cost(byre, world):
    settings = json.loads((world.home / ".claude/settings.json").read_text())
    world.write(".claude/settings.json", settings | {"statusLine": {"type": "command", "command": "echo my own line"}})
    session = byre.new("claude")
    byre.ask(session, "hello")
    assert byre.sees(session, "my own line")
    assert eventually(lambda: byre.show(session)["usage"].get("cost_usd")) > 0
