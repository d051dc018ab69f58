"""Each agent in a sandbox. tests/sandbox has the boundary itself."""

import sys

import pytest

from conformance.steps import recalled, reply
from conformance.table import lacks, proves
from rig import require
from rig.sandbox import OrdinaryByre, succeeding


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
