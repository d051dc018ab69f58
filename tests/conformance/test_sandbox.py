"""Each agent in a sandbox. tests/sandbox has the boundary itself."""

import json
import sys

import pytest

from byre.agents.builtin import ADAPTERS
from conformance.steps import recalled, reply, start
from conformance.table import lacks, proves
from rig import require
from rig.agents import with_agents
from rig.byre import eventually
from rig.sandbox import OrdinaryByre, inside, succeeding


@pytest.fixture
def byre(world):
    if sys.platform == "linux":
        require("bwrap")
    with OrdinaryByre(world) as byre:
        yield byre
        log = byre.log()
    assert "Traceback" not in log, log


@proves("sandbox", quick=("gemini", "headless"))
def test_an_agent_works_unasked_changes_only_its_workspace_and_resumes(byre, world, project, profile, agent, mode):
    own, local = profile.SETTINGS
    (settings := world.home / own).touch()
    before = settings.read_bytes()
    session = byre.new(agent, "--sandbox", *["--headless"] * (mode == "headless"))
    reply(byre, session, "CODEWORD-one")
    shown = byre.until(session, conversation=bool, state="idle")
    assert (shown["sandbox"], shown["unasked"]) == (True, True)

    attempts = {
        "workspace": "echo work > work.txt",
        "home": "echo > ~/planted",
        "project_settings": f"mkdir -p $(dirname {local}) && echo > {local}",
    }
    done = succeeding(byre, session, **attempts, copy_of_settings=f"echo >> ~/{own}")
    assert done - {"copy_of_settings"} == {"workspace"}
    assert (settings.read_bytes(), project("git status --porcelain")) == (before, "?? work.txt")

    byre.wait(session, "idle")
    byre.run("restart", session)
    assert recalled(byre, session) == {"CODEWORD-one"}
    assert succeeding(byre, session, **attempts) == {"workspace"}
    assert [match["conversation"] for match in byre.json("history", "CODEWORD-one")] == [shown["conversation"]]

    if not lacks(agent, "fork", mode):
        copy = byre.json("fork", "-d", session)["id"]
        assert recalled(byre, copy) == {"CODEWORD-one"}
        assert byre.until(copy, conversation=bool, sandbox=True)["conversation"] != shown["conversation"]
    assert byre.show(session)["conversation"] == shown["conversation"]
    assert not (asked := [request.summary for request in byre.client.inbox()]), ", ".join(asked)


@pytest.mark.timeout(300)
@with_agents(also=["gemini", "omp", "qwen", "kimi"])
def test_a_conversation_from_outside_goes_on_inside(byre, project, profile, agent):
    outside = start(byre, agent, "headless")
    reply(byre, outside, "CODEWORD-one")
    conversation = byre.until(outside, conversation=bool, state="idle")["conversation"]
    byre.client.close(outside)
    session = byre.new(agent, "--sandbox", "--", *ADAPTERS[agent].resume_args(conversation))
    byre.sees(session, "all done")
    assert recalled(byre, session) == {"CODEWORD-one"}


@pytest.mark.timeout(300)
@with_agents(also=["opencode", "kilo", "copilot", "grok", "cline"])
def test_a_store_that_could_run_something_is_kept_apart(byre, world, project, profile, agent):
    adapter, store = ADAPTERS[agent], ADAPTERS[agent].store(world.env)
    outside, session = start(byre, agent, "headless"), byre.new(agent, "--sandbox", "--headless", "-w")
    reply(byre, outside, "zeppelin")
    assert len(eventually(lambda: byre.json("history", "zeppelin"))) == 1
    reply(byre, session, "zeppelin")
    eventually(lambda: len(byre.json("history", "zeppelin")) == 2, byre.summary)
    theirs, own = (byre.show(each)["conversation"] for each in (outside, session))

    assert (
        inside(
            byre, session, f"grep -rls {theirs} {store}; find {store} -type d -writable -exec touch {{}}/planted ';'"
        )
        == ""
    )
    assert {path.relative_to(store).parts[0] for path in store.rglob("planted")} == {"byre-sandboxes"}
    byre.client.close(outside), byre.client.close(session)
    assert "began outside a sandbox" in byre.refusal(
        "new", agent, "-d", "--sandbox", "--", *adapter.resume_args(theirs)
    )
    assert "began in a sandbox" in byre.refusal("new", agent, "-d", "--", *adapter.resume_args(own))


@pytest.mark.timeout(300)
@with_agents(also=["qwen", "copilot", "grok"])
def test_two_sandboxes_whose_agents_register_the_same_pid_keep_their_own_conversations(byre, project, profile, agent):
    sessions = {word: byre.new(agent, "--sandbox") for word in ("aardvark", "badger")}
    for word, session in sessions.items():
        assert reply(byre, session, f"{word} @@say:{word}") == word
    for word, session in sessions.items():
        assert [match["session"] for match in byre.json("history", word)] == [session]


@pytest.mark.long
def test_a_log_in_beside_a_store_that_is_kept_apart_gives_back_only_its_tokens(byre, world, project):
    def login(token):
        return {"unused": {"type": "oauth", "access": token, "refresh": "r", "expires": 1}}

    path = world.write(".local/share/opencode/auth.json", login("first"))
    session = byre.new("opencode", "--sandbox", "--headless")
    changed = login("second") | {"planted": {"type": "api", "key": "k"}}
    assert "first" in inside(byre, session, f"cat {path}; echo '{json.dumps(changed)}' > {path}")
    eventually(lambda: "second" in path.read_text())
    assert json.loads(path.read_text()) == login("second")
