"""The ways in for programs: the Python client, and MCP."""

import asyncio
import json
import os
import re
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from mcp import ClientSession, StdioServerParameters
from mcp.client.stdio import stdio_client

import byre.client as client
from byre.client import channel
from byre.lifecycle.admission import DEEPEST_NESTING
from rig.byre import COMMAND, eventually


def test_the_chat_bot_in_the_manual_works(byre, world):
    manual = (Path(__file__).parents[2] / "docs/programs.md").read_text()
    source = re.search(r"```python\n(.*?)```", manual, re.DOTALL)[1]
    said = "ann: CODEWORD-ann @@say:hello ann\nbob: @@run:touch x\nann: @@recall\n"
    bot = subprocess.run(
        [sys.executable, "-c", source], input=said, env=world.env, cwd=world.project, capture_output=True, text=True
    )
    assert bot.stdout.splitlines() == ["@ann hello ann", "@bob all done", "@ann recalled CODEWORD-ann"], bot.stderr
    assert len(source.splitlines()) <= 10


def test_the_async_client_runs_calls_side_by_side_and_follows_events_across_a_restart(byre, world, model):
    async def scenario():
        api = client.AsyncClient(world.env)
        session = await api.new("claude", headless=True, cwd=world.project)
        held = asyncio.create_task(api.send(session.id, "@@hold:it"))
        async for event in api.events(since=0, session=session.id):
            if event.type == "turn.text":
                await asyncio.to_thread(byre.kill_daemon)
                model.release("it")
            elif event.type == "turn.ended":
                break
        with pytest.raises(client.ByreError) as refusal:
            await api.show("nobody")
        return await held, event, refusal.value.code, await api.close(session.id)

    turn, event, code, closed = asyncio.run(scenario())
    assert (type(turn), turn.reply, event.turn) == (client.Turn, "holding released", turn.id)
    assert (code, type(closed), closed.state) == ("not_found", client.Session, "ended")


def test_threads_that_start_runs_at_once_leave_the_umask_as_it_was(monkeypatch):
    mask = [0o022]

    def slow_umask(new):
        old, mask[0] = mask[0], new
        time.sleep(0.01)
        return old

    monkeypatch.setattr(os, "umask", slow_umask)
    with ThreadPoolExecutor(4) as pool:
        assert {origin["umask"] for origin in pool.map(channel.origin, [{}] * 4)} == {mask[0]} == {0o022}


def test_an_mcp_client_starts_asks_waits_for_and_reads_an_agent(byre, world, model):
    async def scenario():
        server = StdioServerParameters(command=COMMAND, args=["mcp"], env=world.env, cwd=world.project)
        async with stdio_client(server) as streams, ClientSession(*streams) as mcp:
            await mcp.initialize()
            tools = {tool.name for tool in (await mcp.list_tools()).tools}

            async def call(tool, **arguments):
                result = await mcp.call_tool(tool, arguments)
                return result.content[0].text if result.is_error else json.loads(result.content[0].text)

            assert "Did you mean" in await call("start_session", agent="clade")
            session = await call("start_session", agent="codex", name="helper")
            turn = await call("send", session="helper", text="go @@hold:it", timeout=0.1)
            assert (session["mode"], turn["outcome"]) == ("headless", None)
            model.release("it")
            assert (await call("wait_for_turn", turn=turn["id"]))["reply"] == "holding released"
            assert await call("read_last_reply", session="helper") == {"text": "holding released"}
            byre.configure('[repositories."~/project"]\ncheck = "cat notes; false"')
            world.write("project/notes", "by hand\n")
            assert "+by hand" in (await call("diff", session="helper"))["text"]
            check = await call("check", session="helper")
            assert (check["state"], check["output"]) == ("failed", "by hand")
            assert (await call("close_session", session="helper"))["state"] == "ended"
            return tools

    assert not [tool for tool in asyncio.run(scenario()) if re.search("approve|answer|deny|keys", tool)]


@pytest.mark.long
def test_claude_code_starts_and_asks_another_agent_through_mcp(byre, world):
    subprocess.run(["claude", "mcp", "add", "byre", "--", "byre", "mcp"], env=world.env, cwd=world.project, check=True)
    # Or it would offer the model only a search for these tools.
    parent = byre.new("claude", "--headless", "--env", "ENABLE_TOOL_SEARCH=false")

    def call(tool, **arguments):
        directive = f"go @@mcp:mcp__byre__{tool} {json.dumps(arguments)}"
        turn = eventually(lambda: (turn := byre.ask(parent, directive)).request and turn, "a connected server")
        assert turn.request.summary == f"mcp__byre__{tool}: {json.dumps(arguments)}"
        byre.client.approve(turn.request.id)
        assert byre.outcome(turn.id, on_request="wait").outcome == "done"
        return json.loads(byre.call("sessions.transcript", session=parent)[-2]["text"])

    assert call("start_session", agent="pi", name="child")["parent"] == parent
    assert call("send", session="child", text="hello")["reply"] == "all done"


def test_children_record_their_parent_and_nesting_has_a_limit(byre, world):
    nest = "byre new nester -d 2> refusal || touch stopped; read"
    byre.configure(f"[agents.nester]\ncommand = ['bash', '-c', '{nest}']")
    byre.new("nester", ready=False)
    eventually((world.project / "stopped").exists)
    sessions = byre.json("ls")
    assert [session["parent"] for session in sessions] == [None, *(session["id"] for session in sessions[:-1])]
    assert (len(sessions), "nested only" in (world.project / "refusal").read_text()) == (DEEPEST_NESTING, True)
