"""Tasks from the command line, the Python client and MCP."""

import json
import subprocess

import pytest

from byre.cli.markdown_list import open_items
from byre.local.families import families
from rig.byre import eventually

LIST = """# Tonight

Some words that are no task.

- [ ] first
  - with a detail
- [x] done already

1. second

   ```
   - not an item
   ```
<!-- - left out -->
"""


def test_a_markdown_list_gives_its_open_items_with_what_is_under_them():
    assert open_items(LIST) == ["first\n- with a detail", "second\n\n```\n- not an item\n```"]


def test_children_follow_their_parent_and_an_urgent_one_lifts_it():
    def order(**parents):
        listed = families([{"id": name, "parent": parent} for name, parent in parents.items()])
        return [f"{depth}{session['id']}" for session, depth in listed]

    assert order(c="b", x=None, a=None, b="a", o="gone") == ["0a", "1b", "2c", "0x", "0o"]
    assert order(a="b", b="a", c="a", d="d") == ["0a", "0b", "0c", "0d"]


def test_a_task_is_added_awaited_read_and_picked_on_the_command_line(byre, project):
    add = ["task", "add", "--agent", "pi", "--check", "test -e made"]
    assert byre.run(*add, "-", "-n", "it", input="go @@run:touch made\n").stdout == "it\n"
    byre.run(*add, "go @@fail:400", "-n", "bad")
    assert byre.run("task", "wait", "it").stdout == "it: ready\n"
    assert "bad: failed" in byre.run("task", "wait", "bad", status=1).stdout
    assert "1 failed, 1 ready." in byre.run("task", "ls").stdout
    assert "byre task pick it it" in byre.run("task", "show", "it").stdout
    assert "merged it into main" in byre.run("task", "pick", "it").stdout and project("ls made")
    assert byre.client.cancel_task("bad").state == "cancelled"
    assert [(task.name, task.state) for task in byre.client.tasks()] == [("it", "merged"), ("bad", "cancelled")]


def test_a_list_is_added_however_it_was_saved_and_mistakes_are_named(byre, world, project):
    (world.project / "jobs.md").write_bytes(b"\xef\xbb\xbf" + LIST.replace("\n", "\r\n").encode())
    added = byre.json("task", "add", "--from", "jobs.md", "--agent", "pi", "--at", "in 1h")
    assert [byre.client.show_task(task["id"]).prompt for task in added] == open_items(LIST)
    assert "is queued" in byre.refusal("task", "wait", added[0]["id"], "--timeout", "0", status=124)
    assert "has no open item" in byre.refusal("task", "add", "--from", "b.txt")
    assert "takes no --pr" in byre.refusal("task", "ls", "--pr")


@pytest.mark.long
def test_an_agent_adds_a_task_by_mcp_and_its_session_is_listed_under_it(byre, world, project, tasks):
    subprocess.run(["claude", "mcp", "add", "byre", "--", "byre", "mcp"], env=world.env, cwd=world.project, check=True)
    options = ["--headless", "-n", "boss", "--env", "ENABLE_TOOL_SEARCH=false", "--", "--allowedTools", "mcp__byre"]
    byre.new("claude", *options)
    task = json.dumps({"prompt": "hello", "name": "child", "agents": ["claude"]})
    eventually(lambda: byre.ask("boss", f"go @@mcp:mcp__byre__add_task {task}") and tasks.states())
    assert [task.state for task in byre.client.wait_tasks("child")] == ["ready"]
    assert tasks.show("child")["timeout"] == 3600
    assert "\n└ child " in byre.run("ls").stdout
