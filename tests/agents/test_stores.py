"""The readers against what each real agent wrote, whole and damaged."""

import hashlib
import json
import sqlite3
from contextlib import closing

import pytest
from recordings import stores

from byre.agents import matching, transcript_file
from byre.agents.builtin import ADAPTERS
from byre.agents.transcript_facts import folder_of, is_provably_empty
from byre.model.facts import ToolCall, ToolResult, TurnEnded, TurnStarted, Unknown, Used
from byre.model.records import Bookmark
from conformance.table import AGENTS
from rig.apis import FAILURE, INPUT_TOKENS

every_agent = pytest.mark.parametrize("agent", AGENTS)


def unpacked(agent, store):
    folder = stores.unpack(agent, store)
    ((conversation, path),) = ADAPTERS[agent].transcripts(store)
    return ADAPTERS[agent], conversation, path, folder


def followed(reader, path, mark=None):
    found, mark = transcript_file.follow(reader, path, mark or Bookmark(0))
    rest, mark = transcript_file.follow(reader, path, mark, resting=True)
    return [fact for _, fact in found + rest], mark


def contents(folder):
    return {path: hashlib.sha256(path.read_bytes()).digest() for path in folder.rglob("*") if path.is_file()}


@every_agent
def test_each_turn_is_read_as_it_went_and_nothing_is_written(tmp_path, agent):
    adapter, conversation, path, folder = unpacked(agent, tmp_path)
    before = contents(tmp_path)
    facts, mark = followed(adapter.reader, path)
    prompts = [fact.prompt.strip() for fact in facts if isinstance(fact, TurnStarted)]
    endings = [fact for fact in facts if isinstance(fact, TurnEnded)]
    for (prompt, outcome, reply), read, ending in zip(stores.TURNS, prompts, endings, strict=True):
        if (agent, outcome) == ("kilo", "failed"):  # With the next message it deletes the failure.
            continue
        assert (read, ending.outcome, reply if reply is None else ending.reply) == (prompt, outcome, reply)
        assert (FAILURE in ending.error) == (outcome == "failed")
    ((call,), (result,)) = ([fact for fact in facts if isinstance(fact, kind)] for kind in (ToolCall, ToolResult))
    assert ("tee printed" in call.input, result.id, "printed-42" in result.output) == (True, call.id, True)
    spent = sum(fact.usage.input_tokens or 0 for fact in facts if isinstance(fact, Used) and fact.adds)
    assert spent in (4 * INPUT_TOKENS, 5 * INPUT_TOKENS)  # Some count the request that was cut short.
    assert [fact for fact in facts if isinstance(fact, Unknown)] == followed(adapter.reader, path, mark)[0] == []
    assert (adapter.transcript(tmp_path, conversation), folder_of(adapter, path)) == (path, folder)
    assert transcript_file.last_reply(adapter.reader, path) == "Recovered"
    assert not is_provably_empty(adapter, path)
    assert contents(tmp_path) == before


@every_agent
def test_no_id_leads_out_of_the_store(tmp_path, agent):
    adapter = unpacked(agent, tmp_path)[0]
    assert [adapter.transcript(tmp_path, name) for name in ("*", "..", "../x", "", "a\0b", "x" * 5000)] == [None] * 6


@pytest.mark.parametrize("agent", ["gemini", "opencode", "kilo", "kimi", "cline", "copilot", "grok"])
def test_a_conversation_is_taken_only_on_evidence(tmp_path, agent):
    adapter, conversation, path, folder = unpacked(agent, tmp_path)
    at = matching.last_turn(adapter.reader, path).at

    def found(screen="", folder=folder, **clues):
        match = matching.identify(adapter, tmp_path, matching.Clues(folder, 0, at + 100, screen, True, **clues))
        return match is not None and match.id == conversation

    assert found(sent=(at - 1, "task 5")) and found("> task 5", prodded=[at]) and found("> task 5\n● Recovered")
    assert not found(sent=(at + 1, "task 5")) and not found(sent=(at - 1, "another"))
    assert not found("> task 5") and not found("Recovered") and not found("> task 5", prodded=[at - 100])
    assert not found("> task 5", prodded=[at], rivals=["> task 5"])
    assert not found("task 5 Recovered", taken={conversation}) and not found("task 5 Recovered", folder="/elsewhere")


def test_a_message_that_opencode_is_still_writing_is_read_once_it_is_whole(tmp_path):
    adapter, _, path, _ = unpacked("opencode", tmp_path)
    with closing(sqlite3.connect(path.parent, isolation_level=None)) as database:
        key, whole = database.execute("SELECT id, data FROM message ORDER BY time_created DESC").fetchone()
        database.execute(
            "UPDATE message SET data = json_remove(data, '$.time.completed', '$.finish') WHERE id = ?", [key]
        )
        early, mark = followed(adapter.reader, path)
        assert isinstance(early[-1], TurnStarted)
        # The user has taken the first turn back.
        database.execute("DELETE FROM message WHERE id IN (SELECT id FROM message ORDER BY time_created LIMIT 2)")
        database.execute("UPDATE message SET data = ? WHERE id = ?", [whole, key])
        assert followed(adapter.reader, path, mark)[0][-1] == TurnEnded("done", "Recovered")


@pytest.mark.parametrize("harm", ["garbage", "half", "locked"])
def test_a_store_that_cannot_be_read_is_reported_and_costs_no_other_conversation(byre, world, harm):
    paths = {
        agent: unpacked(agent, ADAPTERS[agent].store(world.env))[2] for agent in ("opencode", "cline", "kimi", "kilo")
    }
    files = [paths["opencode"].parent, paths["cline"]]
    whole = [file.read_bytes() for file in files]
    with closing(sqlite3.connect(files[0], isolation_level=None)) as holder:
        if harm == "locked":
            holder.executescript("PRAGMA locking_mode = EXCLUSIVE; BEGIN EXCLUSIVE; DELETE FROM part WHERE 0")
        for file, content in list(zip(files, whole, strict=True))[harm == "locked" :]:
            file.write_bytes(content[: len(content) // 3] if harm == "half" else b"\xff" * 5000)
        done = byre.run("history", "--json", "Recovered")
    assert {match["agent"] for match in json.loads(done.stdout)} == {"kimi", "kilo"}
    assert [str(file) in done.stderr for file in files] == [True, True], done.stderr
    for file, content in zip(files, whole, strict=True):
        file.write_bytes(content)
    assert {match["agent"] for match in byre.json("history", "Recovered")} == set(paths)
