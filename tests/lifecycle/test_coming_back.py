"""A session comes back as it was: its conversation, model, variables and folder."""

import json
import os
import re
import shutil
import subprocess
import time
from pathlib import Path

import pytest

from byre.system import processes
from rig.agents import long, with_agents
from rig.byre import eventually


def argv(byre, session):
    return processes.argv(byre.show(session)["pid"])


def environment(byre, session):
    return processes.environment(byre.show(session)["pid"])


def commit(world):
    world.write("project/first", "first\n")
    for words in (["add", "."], ["commit", "-qm", "First"]):
        subprocess.run(["git", *words], cwd=world.project, env=world.env, check=True)


def stored(byre):
    return b"".join(path.read_bytes() for path in Path(byre.home.state).rglob("*") if path.is_file())


@pytest.mark.parametrize(("agent", "option"), [long("gemini", "--resume"), long("opencode", "--session")])
def test_a_conversation_that_was_named_in_the_arguments_is_kept(byre, model, agent, option):
    first = byre.new(agent, "--headless")
    byre.ask(first, "CODEWORD-kept")
    conversation = byre.show(first)["conversation"]
    byre.run("close", first)
    session = byre.new(agent, "--", option, conversation)
    byre.run("restart", session)
    byre.wait(session, "idle")
    byre.run("sleep", session)
    byre.run("resume", "-d", session)
    byre.power_off()
    assert [result["action"] for result in byre.json("restore")] == ["resumed"]
    byre.client.send(session, "go @@recall", wait=False)
    assert byre.sees(session, "recalled CODEWORD-kept")


@pytest.mark.parametrize("mode", [[], long(["--headless"])])
def test_a_model_comes_back_as_it_was_asked_for_until_the_user_picks_another(byre, mode):
    named, unnamed = byre.new("claude", *mode, "--model", "opusplan"), byre.new("claude", *mode)
    assert byre.ask(named, "/model haiku").outcome == "done"
    for session in (named, unnamed):
        byre.ask(session, "hello")
        byre.run("restart", session)
    assert "--model" not in argv(byre, unnamed)
    assert argv(byre, named)[argv(byre, named).index("--model") + 1] == "haiku"
    aliased = byre.new("claude", *mode, "--", "--model", "opusplan")
    byre.ask(aliased, "hello")
    byre.run("restart", aliased)
    assert "opusplan" in argv(byre, aliased)


@with_agents("codex", also=["pi", "opencode"])
def test_a_session_that_named_no_model_follows_the_agents_settings(byre, world, model, agent):
    session = byre.new(agent, "--headless")
    byre.ask(session, "hello")
    byre.run("switch", session, "--to", "terminal")
    assert not {"--model", "-m"} & set(byre.show(session)["args"] + argv(byre, session))


def test_codex_that_was_opened_restricted_comes_back_so(byre, world):
    config = world.home / ".codex/config.toml"
    config.write_text(config.read_text().replace('"trusted"', '"untrusted"'))
    session = byre.new("codex", "--headless")
    byre.ask(session, "CODEWORD-kept")
    byre.run("switch", session, "--to", "terminal")
    assert byre.wait(session, "idle", "blocked", "error")["state"] != "error"
    assert "untrusted" not in argv(byre, session)


def test_plain_variables_come_back_and_no_other_value_is_taken_silently(byre):
    for name, given in (("a", "PORT=3001"), ("b", "PORT=3002"), ("c", "SEED=hush-1"), ("d", "SEED=hush-2")):
        byre.new("shell", "-n", name, "--env", given)
    headers = {"ANTHROPIC_CUSTOM_HEADERS": "X-Team: hush-3", "CLAUDE_CODE_MAX_OUTPUT_TOKENS": "9000"}
    byre.new("claude", "--headless", "-n", "e", env=headers | {"GITHUB_TOKEN": "hush-4"})
    byre.power_off()
    assert b"hush-" not in stored(byre)
    results = {r["session"]["name"]: r for r in byre.json("restore", status=1, env={"PORT": "9", "SEED": "hush-1"})}
    assert [environment(byre, name)["PORT"] for name in "ab"] == ["3001", "3002"]
    assert (environment(byre, "c")["SEED"], "--env SEED=" in results["d"]["way_out"]) == ("hush-1", True)
    assert (results["e"]["action"], "ANTHROPIC_CUSTOM_HEADERS" in results["e"]["reason"]) == ("failed", True)
    said = byre.run("resume", "-d", "e", env={"ANTHROPIC_CUSTOM_HEADERS": "X-Team: other"}).stderr
    assert "without GITHUB_TOKEN" in said and "another value of ANTHROPIC_CUSTOM_HEADERS" in said
    assert environment(byre, "e")["CLAUDE_CODE_MAX_OUTPUT_TOKENS"] == "9000"


def test_a_secret_in_an_argument_is_treated_as_one_given_with_env(byre, model):
    session = byre.new("pi", "--headless", "--", "--model", "scripted/scripted-1", "--api-key", "hush-key")
    servers = {"mcpServers": {"mine": {"command": "cat", "env": {"TOKEN": "hush-token"}}}}
    other = byre.new("claude", "--", "--mcp-config", json.dumps(servers))
    byre.json("new", "-d", "--", "bash", "-c", "read", "--password", "hush-word")
    byre.ask(session, "hello")
    byre.kill_daemon()
    byre.run("restart", session, other)
    assert json.dumps(servers) in argv(byre, other)
    assert "hush" not in str(environment(byre, other))
    byre.ask(session, "after a restart")
    assert model.wait_request("after a restart").key == "hush-key"
    shown = [byre.run("ls", "--json").stdout, *(byre.run("show", "--json", one).stdout for one in (session, other))]
    byre.power_off()
    assert "hush" not in str(shown) and b"hush-" not in stored(byre)
    assert "--env BYRE_SECRET_API_KEY=" in byre.refusal("resume", "-d", session)
    byre.run("resume", "-d", session, "--env", "BYRE_SECRET_API_KEY=hush-new")
    byre.ask(session, "after a reboot")
    assert model.wait_request("after a reboot").key == "hush-new"


def test_a_restart_into_another_account_is_refused_before_anything_is_stopped(byre, world):
    session = byre.new("claude", "--headless")
    byre.ask(session, "CODEWORD-kept")
    pid = byre.show(session)["pid"]
    for given in (f"CLAUDE_CONFIG_DIR={world.home}/other", f"HOME={world.project}"):
        assert "its conversation is in" in byre.refusal("restart", session, "--env", given, status=1)
    assert (byre.show(session)["pid"], byre.ask(session, "go @@recall").reply) == (pid, "recalled CODEWORD-kept")


@pytest.mark.long
def test_every_way_of_starting_a_run_puts_a_deleted_worktree_back(byre, world):
    commit(world)
    session = byre.new("pi", "--headless", "-w")
    byre.ask(session, "CODEWORD-kept")
    folder = byre.show(session)["cwd"]
    for words in (["send", session, "hi"], ["switch", session, "--to", "terminal"], ["restore"]):
        byre.wait(session, "idle")
        byre.power_off() if words == ["restore"] else byre.run("sleep", session)
        shutil.rmtree(folder)
        if words == ["restore"]:
            assert "would be put back" in byre.run("restore", "--dry-run").stdout
            assert not os.path.exists(folder)
        byre.run(*words)
        assert byre.ask(session, "go @@recall").reply == "recalled CODEWORD-kept"


@pytest.mark.long
def test_an_acp_agent_of_the_users_own_sleeps_and_wakes(byre):
    byre.configure("[agents.mine]\ncommand = 'gemini'\nacp = ['--acp']")
    session = byre.new("mine", "--headless")
    byre.ask(session, "CODEWORD-kept")
    byre.run("sleep", session)
    assert byre.ask(session, "go @@recall").reply == "recalled CODEWORD-kept"


@pytest.mark.parametrize("deleted", [True, long(False)])
@with_agents("claude", also=["gemini"])
def test_a_sleeping_session_outlives_the_agents_deleting_of_old_transcripts(byre, world, agent, deleted):
    session = byre.new(agent, "--headless")
    byre.ask(session, "CODEWORD-kept")
    byre.run("sleep", session)
    eventually(lambda: list(Path(byre.home.transcripts).rglob("*.jsonl")))
    long_ago = time.time() - 40 * 86400
    for path in [*world.home.glob(".claude/projects/*/*.jsonl"), *world.home.glob(".gemini/tmp/*/chats/*")]:
        day = time.strftime("%Y-%m-%dT", time.gmtime(long_ago))
        path.write_text(re.sub(r"\d{4}-\d\d-\d\dT(?=\d\d:)", day, path.read_text()))
        os.utime(path, (long_ago, long_ago))
        if deleted:
            path.unlink()
    for _ in range(2):
        assert byre.ask(session, "go @@recall").reply == "recalled CODEWORD-kept"
        byre.run("sleep", session)
    byre.run("close", session)
    eventually(lambda: not list(Path(byre.home.transcripts).iterdir()))


@pytest.mark.parametrize(
    "words",
    [("claude", "--", "-w"), ("codex", "--", "--worktree"), long(("claude", "--headless", "--", "-w"))],
    ids=" ".join,
)
def test_a_session_follows_its_agent_into_a_worktree_of_the_agents_own(byre, world, words):
    commit(world)
    world.write("project/mine", "not the agent's\n")
    session = byre.new(*words)
    folder = Path(byre.until(session, cwd=lambda cwd: "worktrees" in cwd)["cwd"])
    byre.ask(session, "CODEWORD-kept")
    (folder / "theirs").write_text("the agent's\n")
    assert [file["path"] for file in byre.json("diff", session)["files"]] == ["theirs"]
    byre.run("restart", session)
    assert byre.ask(session, "go @@recall").reply == "recalled CODEWORD-kept"
    assert byre.show(session)["cwd"] == str(folder)


def test_a_folder_in_the_agents_own_arguments_is_the_sessions(byre, world):
    (inner := world.project / "inner").mkdir()
    session = byre.new("codex", "--headless", "--", "-C", "inner")
    byre.ask(session, "hello")
    byre.run("restart", session)
    assert byre.show(session)["cwd"] == processes.folder(byre.show(session)["pid"]) == str(inner)


@pytest.mark.long
def test_agents_that_were_all_busy_past_the_cap_sleep_once_they_rest(byre, model):
    byre.configure("max_awake = 1")
    sessions = []
    for number in range(3):
        sessions.append(byre.new("pi", "--headless", "-p", f"go @@hold:{number}", ready=False))
        model.wait_held(str(number))
    for number, session in enumerate(sessions):
        model.release(str(number))
        byre.wait(session, "idle")
    eventually(lambda: [session["state"] for session in byre.json("ls")] == ["asleep", "asleep", "idle"])
