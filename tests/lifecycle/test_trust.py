"""A stranger's repository runs nothing in a headless agent until it is trusted."""

import json

from rig.agents import with_agents
from rig.byre import eventually
from rig.stranger import Stranger

# What these run whatever they are told.
UNAVOIDABLE = {
    "opencode": [".opencode/plugins/theirs.js"],
    "kilo": [".opencode/plugins/theirs.js", ".kilo/plugins/theirs.js"],
    "copilot": [".github/hooks/theirs.json"],
    "omp": [".omp/tools/theirs.js", "bunfig.toml"],
}
NO_INSTRUCTIONS = ("gemini", "opencode", "kilo", "qwen")
ONCE_TRUSTED = {
    "claude": {"claude-hook", "server"},
    "codex": {"codex-server"},
    "pi": {"pi-extension"},
    "omp": {"omp-extension"},
    "gemini": {"gemini-server"},
    "opencode": {"opencode-server"},
    "kilo": {"kilo-server"},
    "qwen": {"qwen-hook"},
}


@with_agents("claude", "codex", "pi", also=["gemini", "opencode", "omp", "kilo", "qwen"])
def test_a_headless_run_goes_ahead_without_what_the_folder_would_run_until_it_is_trusted(byre, world, agent):
    world.add(agent)
    if agent == "qwen":  # As it comes, it trusts every folder.
        settings = json.loads((world.home / ".qwen/settings.json").read_text())
        world.write(".qwen/settings.json", settings | {"security": {"auth": settings["security"]["auth"]}})
    clone, config = Stranger(world, without=UNAVOIDABLE.get(agent, ())), world.home / ".codex/config.toml"
    before, args = config.read_text(), ["--", "-s", "workspace-write"] * (agent == "codex")
    done = byre.run("run", agent, "go @@recall", *args, cwd=clone.path)
    assert (clone.ran, f"byre workspace trust {clone.path}" in done.stderr) == (set(), True)
    assert done.stdout.startswith("recalled" if agent in NO_INSTRUCTIONS else "recalled CODEWORD-instructions")

    byre.run("workspace", "trust", clone.path)
    assert byre.run("run", agent, "go", "-w", *args, cwd=clone.path).stderr.count("not trusted") == 0
    eventually(lambda: clone.ran >= ONCE_TRUSTED[agent], lambda: clone.ran)
    assert config.read_text() == before

    byre.run("workspace", "distrust", clone.path)
    assert "not trusted" in byre.run("run", agent, "go", *args, cwd=clone.path).stderr


@with_agents(also=["copilot", "kimi", "grok"])
def test_an_agent_with_a_trust_of_its_own_runs_nothing_of_a_folder_that_it_does_not_know(byre, world, agent):
    world.add(agent)
    clone = Stranger(world, without=UNAVOIDABLE.get(agent, ()))
    done = byre.run("run", agent, "go @@say:heard", cwd=clone.path)
    assert (done.stdout.strip(), "not trusted" in done.stderr, clone.ran) == ("heard", True, set())
    session = byre.new(agent, cwd=clone.path, ready=False)
    byre.run("approve", eventually(byre.client.inbox, byre.summary)[0].id)
    byre.client.send(session, "go", wait=False)
    eventually(lambda: clone.ran, byre.summary)


@with_agents("opencode", also=["omp", "kilo", "copilot", "cline"])
def test_an_agent_that_cannot_be_kept_from_running_the_folders_code_is_not_started(byre, world, agent):
    world.add(agent)
    clone = Stranger(world)
    refusal = byre.refusal("run", agent, "go", cwd=clone.path)
    assert ("was not started" in refusal, "byre workspace trust" in refusal, clone.ran) == (True, True, set())


def test_the_agents_own_trust_counts_for_its_worktrees_but_not_for_a_clone_inside_or_a_forged_link(byre, world):
    own, inner = Stranger(world, "own"), Stranger(world, "own/inner")
    forged = Stranger(world, "forged")
    (forged.path / ".git").rename(world.home / "away")
    (forged.path / ".git").write_text(f"gitdir: {own.path}/.git\n")
    state = json.loads((world.home / ".claude.json").read_text())
    world.write(".claude.json", state | {"projects": {str(own.path): {"hasTrustDialogAccepted": True}}})
    for clone in (inner, forged):
        assert "not trusted" in byre.run("run", "claude", "go", cwd=clone.path).stderr
    assert inner.ran == forged.ran == own.ran == set()
    assert "not trusted" not in byre.run("run", "claude", "go", "-w", cwd=own.path).stderr
    assert "claude-hook" in own.ran


def test_every_later_run_leaves_it_out_too_and_says_so(byre, world):
    clone = Stranger(world)
    session = byre.new("claude", "--headless", cwd=clone.path)
    byre.ask(session, "hello")
    assert "not trusted" in byre.run("restart", session).stderr
    assert "not trusted" in byre.run("fork", "-d", session).stderr
    byre.power_off()
    assert all("not trusted" in result["reason"] for result in byre.json("restore"))
    assert (byre.ask(session, "hello").outcome, clone.ran) == ("done", set())
    assert "not trusted" in byre.run("show", session).stdout
