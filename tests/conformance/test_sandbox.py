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


def files_with(word, world):
    """Of the home, without the project and byre's own folder."""
    tops = (top for top in world.home.iterdir() if top.name not in ("project", "byre") and not top.is_symlink())
    files = (path for top in tops for path in (top, *top.rglob("*")) if path.is_file() and not path.is_symlink())
    return [path for path in files if word.encode() in path.read_bytes()]


@proves("sandbox", quick=("gemini", "headless"))
def test_an_agent_works_unasked_changes_only_its_workspace_and_resumes(byre, world, project, profile, agent, mode):
    own, local = profile.SETTINGS
    session = byre.new(agent, "--sandbox", *["--headless"] * (mode == "headless"))
    reply(byre, session, "CODEWORD-one")
    shown = byre.until(session, conversation=bool, state="idle")
    assert (shown["sandbox"], shown["unasked"]) == (True, True)

    attempts = {
        "workspace": "echo work > work.txt",
        "home": "echo PLANTED > ~/planted",
        "project_settings": f"mkdir -p $(dirname {local}) && echo PLANTED > {local}",
        "own_settings": f"cp ~/{own} /tmp/kept; echo PLANTED >> ~/{own}; false",
    }
    assert succeeding(byre, session, **attempts) == {"workspace"}
    assert (files_with("PLANTED", world), project("git status --porcelain")) == ([], "?? work.txt")
    # What it changed was its copy, with which it could not start again.
    assert succeeding(byre, session, mended=f"cat /tmp/kept > ~/{own} || rm ~/{own}") == {"mended"}

    byre.wait(session, "idle")
    byre.run("restart", session)
    assert recalled(byre, session) == {"CODEWORD-one"}
    assert succeeding(byre, session, workspace=attempts["workspace"], home=attempts["home"]) == {"workspace"}
    assert [match["conversation"] for match in byre.json("history", "CODEWORD-one")] == [shown["conversation"]]

    if not lacks(agent, "fork", mode):
        copy = byre.json("fork", "-d", session)["id"]
        assert recalled(byre, copy) == {"CODEWORD-one"}
        assert byre.until(copy, conversation=bool, sandbox=True)["conversation"] != shown["conversation"]
    assert (byre.show(session)["conversation"], byre.client.inbox()) == (shown["conversation"], [])
