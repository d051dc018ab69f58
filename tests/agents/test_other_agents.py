"""Built-in agents that have only a definition. These two can run without an account."""

import pytest

from rig import packages, require
from rig.byre import eventually
from rig.sandbox import succeeding

pytestmark = [pytest.mark.long, pytest.mark.timeout(900)]


def add(world, requirement, *programs):
    require("python3.12")
    folder = packages.install_python(requirement)
    for program in programs:
        (world.bin / program).symlink_to(folder / "bin" / program)


def test_mistral_vibe_works_headless_and_goes_on_in_a_terminal(byre, world):
    add(world, "mistral-vibe==3.0.2", "vibe", "vibe-acp")
    settings = f"""active_model = "scripted"
    enable_telemetry = false
    enable_update_checks = false
    enable_auto_update = false
    models = [{{ name = "scripted-1", provider = "scripted", alias = "scripted" }}]
    [[providers]]
    name = "scripted"
    api_base = "{world.model.url}"
    api_key_env_var = "ANTHROPIC_API_KEY"
    api_style = "anthropic"
    """
    world.write(".vibe/config.toml", settings)
    session = byre.new("vibe", "--headless")
    assert byre.ask(session, "zeppelin CODEWORD-one @@say:heard").reply == "heard"
    turn = byre.ask(session, '@@run:python3 -c \'open("made", "w")\'')
    byre.client.approve(turn.request.id)
    assert byre.outcome(turn.id).outcome == "done" and (world.project / "made").exists()
    byre.power_off()
    byre.run("restore")
    assert byre.ask(session, "@@recall").reply == "recalled CODEWORD-one"
    assert [match["session"] for match in eventually(lambda: byre.json("history", "zeppelin"))] == [session]
    byre.run("switch", session, "--to", "terminal")
    byre.sees(session, "recalled CODEWORD-one")

    require("bwrap")
    confined = byre.new("vibe", "--headless", "--sandbox")
    assert byre.ask(confined, "CODEWORD-two").outcome == "done"
    assert succeeding(byre, confined, workspace="touch work", home="touch ~/planted") == {"workspace"}
    byre.run("restart", confined)
    assert (byre.ask(confined, "@@recall").reply, byre.client.inbox()) == ("recalled CODEWORD-two", [])


def test_aider_takes_a_turn_and_what_it_lacks_is_refused(byre, world):
    add(world, "aider-chat==0.86.2", "aider")
    off = ("check-update", "show-release-notes", "show-model-warnings", "gitignore")
    world.write(".aider.conf.yml", dict.fromkeys(off, False) | {"analytics-disable": True})
    world.env |= {"ANTHROPIC_API_BASE": world.model.url, "LITELLM_LOCAL_MODEL_COST_MAP": "True"}
    session = byre.new("aider", "--model", "anthropic/scripted-1")
    byre.sees(session, "Repo-map")
    byre.client.send(session, "hello", wait=False)
    byre.sees(session, "all done")
    assert "no headless mode" in byre.refusal("switch", session, "--to", "headless")
    assert "cannot fork" in byre.refusal("fork", "-d", session)

    require("bwrap")
    options = ["--sandbox", "--env", "LITELLM_LOCAL_MODEL_COST_MAP=True", "--model", "anthropic/scripted-1"]
    byre.sees(confined := byre.new("aider", *options), "Repo-map")
    byre.client.send(confined, "hello", wait=False)
    byre.sees(confined, "all done")
    assert byre.client.inbox() == []
