"""An agent gains no rights by starting another, or by talking to one."""

import json
import subprocess

import pytest

from byre.agents import rights
from byre.agents.catalog import Catalog
from byre.agents.rights import Rights
from byre.config.settings import Settings
from byre.system.paths import Home
from rig.byre import eventually


@pytest.fixture
def agent(tmp_path):
    own = {"yolo": {"like": "claude", "args": ["--dangerously-skip-permissions"]}}
    return Catalog(Home(str(tmp_path), str(tmp_path)), Settings(agents=own)).get


@pytest.mark.parametrize(
    ("child", "args"),
    [
        ("claude", ["--allowedTools", "Bash"]),
        ("claude", ["--allowed-tools=Bash(rm:*)"]),
        ("claude", ["--permission-mode", "acceptEdits"]),
        ("claude", ["--settings", "{}"]),
        ("claude", ["--an-option-of-next-week"]),
        ("claude", ["mcp", "add", "x"]),
        ("yolo", []),
        ("codex", ["-c", "approval_policy=never"]),
        ("codex", ["--yolo"]),
        ("gemini", ["-y"]),
        ("pi", []),
        ("opencode", []),
        ("shell", []),
        ("command", ["touch", "x"]),
    ],
)
def test_what_could_give_a_child_more_rights_is_noticed(agent, child, args):
    assert rights.excess(Rights(agent("claude"), ["--allowedTools", "mcp__byre"]), agent(child), args)


def test_a_child_gets_its_parents_mode_and_limits_or_else_a_mode_in_which_it_asks(agent):
    parent = Rights(agent("claude"), ["--disallowedTools", "Read", "--allowedTools", "mcp__byre"], "plan")
    args = ["--model", "haiku", "--allowedTools", "mcp__byre"]
    assert rights.excess(parent, agent("claude"), args) is None
    limited = ["--permission-mode", "plan", *args, "--disallowedTools", "Read"]
    assert rights.confine(parent, agent("claude"), args) == limited
    assert rights.confine(parent, agent("codex"), []) == ["--sandbox", "read-only", "--ask-for-approval", "on-request"]


def test_an_agent_that_may_only_call_byres_tools_gets_no_command_run_unasked(byre, world):
    subprocess.run(["claude", "mcp", "add", "byre", "--", "byre", "mcp"], env=world.env, cwd=world.project, check=True)
    world.write(".claude/settings.json", {"permissions": {"defaultMode": "acceptEdits"}})
    limits = ["--allowedTools", "mcp__byre", "--permission-mode", "default"]
    parent = byre.new("claude", "--headless", "--env", "ENABLE_TOOL_SEARCH=false", "--", *limits)
    byre.new("shell", "-n", "mine")

    def call(tool, **arguments):
        def result():
            byre.ask(parent, f"go @@mcp:mcp__byre__{tool} {json.dumps(arguments)}")
            passage = byre.call("sessions.transcript", session=parent)[-2]
            return passage["role"] == "tool_result" and passage["text"]

        return eventually(result, "a connected server")

    assert "may not start" in call("start_session", agent="claude", args=["--allowedTools", "Bash"])
    assert "may not start" in call("start_session", args=["touch", "escaped"], headless=False)
    assert "may not give orders" in call("send", session="mine", text="touch escaped")
    assert json.loads(call("start_session", agent="claude", name="child"))["parent"] == parent
    assert json.loads(call("send", session="child", text="hello"))["reply"] == "all done"
    assert byre.ask("child", "go @@write:escaped").request
    assert ([s["name"] for s in byre.json("ls")][1:], (world.project / "escaped").exists()) == (
        ["mine", "child"],
        False,
    )
