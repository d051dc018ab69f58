"""Readers and protocols on what the real agents cannot be made to write on demand."""

import ast
import json
import os
import random
from pathlib import Path

import msgspec
import pytest
from agents.drivers import stored

import byre.agents
from byre.agents import tools
from byre.agents.acp.client import AcpClient
from byre.agents.builtin import ADAPTERS
from byre.agents.claude.stream import ClaudeStream
from byre.agents.claude.transcript import ClaudeTranscript
from byre.agents.codex.app_server import CodexAppServer
from byre.agents.codex.transcript import CodexTranscript
from byre.agents.pi.rpc import PiRpc
from byre.agents.pi.transcript import PiTranscript
from byre.model.facts import Conversation, LaunchFailed, RequestOpened, Settlement, Status, TurnEnded, TurnStarted
from byre.system import processes

ID = "01a2acf8-6f50-76a0-a786-ef56ae659d44"
OTHER = "01a2acf8-8765-7ca3-b73a-deceddb8dff4"


def turns(reader, *records):
    facts = [fact for record in records for fact in reader.read(record)]
    return [fact for fact in facts if isinstance(fact, TurnStarted | TurnEnded)]


def test_a_message_that_qwen_code_takes_into_a_turn_is_answered_like_any_other():
    response = {"type": "system", "systemPayload": {"uiEvent": {"event.name": "qwen-code.api_response"}}}
    user, says = ({"type": role, "message": {"parts": [{"text": "words"}]}} for role in ("user", "assistant"))
    reader = ADAPTERS["qwen"].reader()
    turns(reader, user, response, says, user | {"subtype": "mid_turn_user_message"}, response, says)
    assert [fact.outcome for fact in reader.finish()] == ["done"]


def claude_says(words, stop="end_turn", **fields):
    message = {"id": "m", "content": [{"type": "text", "text": words}], "stop_reason": stop}
    return {"type": "assistant", "message": message, **fields}


def pi_message(role, words="", **fields):
    return {"type": "message", "message": {"role": role, "content": words, **fields}}


def codex_event(kind, **fields):
    return {"type": "event_msg", "payload": {"type": kind, **fields}}


class Anything(dict):
    """A JSON object that makes up each value when it is asked for, mostly from the words that the adapters look for."""

    def __init__(self, chance, words):
        super().__init__(present=True)
        self._chance, self._words = chance, words

    def get(self, key, default=None):
        return self[key]

    def __missing__(self, key):
        chance, nested = self._chance, lambda: Anything(self._chance, self._words)
        makers = (lambda: chance.choice(self._words), nested, lambda: [nested(), chance.choice(self._words), None])
        odd = chance.choice([None, True, 0, -1, 1e308, "", [], {}])
        self[key] = chance.choices([*makers, lambda: odd], [6, 3, 1, 2])[0]()
        return self[key]


def compared_words(agent):
    sources = (Path(byre.agents.__file__).parent / agent).glob("*.py")
    nodes = [node for path in sources for node in ast.walk(ast.parse(path.read_text()))]
    parts = (part for node in nodes if isinstance(node, ast.MatchValue | ast.Compare) for part in ast.walk(node))
    return sorted({part.value for part in parts if isinstance(part, ast.Constant) and isinstance(part.value, str)})


@pytest.mark.parametrize("agent", ["claude", "codex", "pi", "acp"])
def test_no_shape_of_message_raises_or_spoils_the_stored_state(agent):
    adapter, chance, words = ADAPTERS.get(agent, ADAPTERS["opencode"]), random.Random(1), compared_words(agent)
    protocol, reader = adapter.protocol(), adapter.reader and adapter.reader()
    for _ in range(8000):
        message = Anything(chance, words)
        facts = adapter.hear(message) + protocol.receive(message).facts + (reader.read(message) if reader else [])
        assert all(stored(fact) == fact for fact in facts if not isinstance(fact, RequestOpened))
        assert (stored(protocol), reader and stored(reader)) == (protocol, reader)


ONE_TURN = {
    ClaudeStream: lambda n: [
        {"type": "stream_event", "event": {"type": "message_start", "message": {"id": f"m{n}"}}},
        {"type": "control_request", "request_id": f"r{n}", "request": {"subtype": "can_use_tool"}},
        {"type": "result", "subtype": "success", "result": "hi"},
    ],
    CodexAppServer: lambda n: [
        {"method": "turn/started", "params": {"turn": {"id": f"t{n}"}}},
        {"method": "item/started", "params": {"item": {"type": "fileChange", "id": f"e{n}"}}},
        {"method": "turn/completed", "params": {"turn": {"status": "completed"}}},
    ],
    PiRpc: lambda n: [
        {"type": "agent_start"},
        {"type": "extension_ui_request", "id": f"r{n}", "method": "confirm"},
        {"type": "agent_end"},
    ],
    AcpClient: lambda n: [
        {"id": n, "method": "session/request_permission", "params": {"toolCall": {"toolCallId": f"c{n}"}}},
        {"id": f"session/prompt#{n}", "result": {"stopReason": "end_turn"}},
    ],
}


@pytest.mark.parametrize("kind", ONE_TURN)
def test_a_protocols_state_stays_flat_though_requests_and_tools_are_left_unfinished(kind):
    protocol, ends = kind(), 0
    if kind is ClaudeStream:
        protocol.ready = True
    for n in range(10_000):
        protocol.prompt("hello")
        ends += sum(isinstance(fact, TurnEnded) for m in ONE_TURN[kind](n) for fact in protocol.receive(m).facts)
    assert ends == 10_000 and len(msgspec.json.encode(protocol)) < 400


@pytest.mark.parametrize("kind", [CodexAppServer, AcpClient])
def test_an_unsupported_request_is_refused_so_that_nothing_hangs(kind):
    step = kind().receive({"id": 0, "method": "fs/read_text_file", "params": {}})
    assert not step.facts and [(reply["id"], reply["error"]["code"]) for reply in step.send] == [(0, -32601)]


def test_claudes_unsupported_request_is_refused_so_that_nothing_hangs():
    [reply] = ClaudeStream().receive({"type": "control_request", "request_id": "r", "request": {"subtype": "x"}}).send
    assert (reply["response"]["subtype"], reply["response"]["request_id"]) == ("error", "r")


def test_the_result_of_claudes_own_turn_is_not_taken_for_the_reply():
    stream = ClaudeStream(ready=True)
    stream.prompt("mine")
    own = {"type": "result", "subtype": "success", "result": "its own", "origin": {"kind": "task-notification"}}
    assert not any(isinstance(fact, TurnEnded) for fact in stream.receive(own).facts)
    assert (
        TurnEnded("done", "yours") in stream.receive({"type": "result", "subtype": "success", "result": "yours"}).facts
    )


def test_a_codex_sub_agents_turn_ends_nothing():
    server = CodexAppServer(thread="main")
    server.prompt("hello")
    assert not server.receive({"method": "turn/completed", "params": {"threadId": "sub", "turn": {}}}).facts


def test_approving_once_never_picks_an_acp_option_that_lasts():
    client, options = AcpClient(), [{"kind": "allow_always", "optionId": "forever"}]
    request = client.receive({"id": 7, "method": "session/request_permission", "params": {"options": options}}).facts[
        -1
    ]
    assert client.settle(request, Settlement("approve")).send[0]["result"] == {"outcome": {"outcome": "cancelled"}}


def test_an_acp_agent_that_cannot_resume_fails_the_launch():
    [failure] = AcpClient(session="old").receive({"id": "initialize#1", "result": {}}).facts
    assert isinstance(failure, LaunchFailed) and "cannot resume" in failure.reason


def test_claudes_reply_is_its_whole_last_message_and_no_sub_agents():
    terminal = {"entrypoint": "cli", "version": "2.1.358"}
    assert turns(
        ClaudeTranscript(),
        {"type": "user", "message": {"content": "hello"}},
        claude_says("one", **terminal),
        claude_says("aside", isSidechain=True),
        {"type": "user", "isMeta": True, "message": {"content": "a reminder"}},
        {"type": "user", "isCompactSummary": True, "message": {"content": "a summary"}},
        claude_says("two", **terminal),
        {"type": "system", "subtype": "turn_duration"},
    ) == [TurnStarted("hello"), TurnEnded("done", "one\ntwo")]


def test_an_old_transcript_without_ends_is_closed_by_the_next_prompt():
    reply = {"type": "response_item", "payload": {"type": "message", "role": "assistant", "content": [{"text": "hi"}]}}
    first, second = codex_event("user_message", message="one"), codex_event("user_message", message="two")
    assert turns(CodexTranscript(), first, reply, second) == [
        TurnStarted("one"),
        TurnEnded("done", "hi"),
        TurnStarted("two"),
    ]


def test_a_reader_started_inside_a_turn_gives_only_its_end():
    assert turns(ClaudeTranscript(), claude_says("hi")) == [TurnEnded("done", "hi")]


def test_an_error_that_pi_retries_ends_the_turn_only_when_pi_rests():
    prompt, overloaded = pi_message("user", "hello"), pi_message("assistant", stopReason="error", errorMessage="529")
    success = pi_message("assistant", "hi", stopReason="stop")
    assert turns(PiTranscript(), prompt, overloaded, success) == [TurnStarted("hello"), TurnEnded("done", "hi")]

    reader, limit = PiTranscript(), "You have hit your usage limit. Try again in ~2 min."
    assert (
        len(turns(reader, prompt, pi_message("assistant", stopReason="error", errorMessage=limit, timestamp=5000))) == 1
    )
    assert (reader.rest(), reader.rest()) == ([TurnEnded("failed", "", limit, True, 125)], [])


def test_a_tools_input_is_shown_with_nothing_left_out():
    edit = {"file_path": "a.py", "old_string": "x\ny", "new_string": "z", "replace_all": True}
    assert tools.describe(edit) == "a.py\n-x\n-y\n+z\nreplace_all: true"
    assert tools.describe({"path": "a.py", "edits": [{"oldText": "x", "newText": "y"}]}) == "a.py\n-x\n+y"
    assert json.loads(tools.describe({"query": "why"})) == {"query": "why"}


def test_claudes_file_for_an_earlier_owner_of_the_pid_is_ignored(tmp_path):
    (tmp_path / "sessions").mkdir()
    started = processes.identify(os.getpid()).started
    for claimed, expected in ((started, [Conversation(ID), Status("working")]), (started - 1, [])):
        record = {"sessionId": ID, "procStart": str(claimed), "status": "busy"}
        (tmp_path / f"sessions/{os.getpid()}.json").write_text(json.dumps(record))
        assert ADAPTERS["claude"].inspect(os.getpid(), tmp_path) == expected


def test_a_codex_sub_agent_is_neither_the_runs_conversation_nor_in_its_history(tmp_path):
    day = tmp_path / "sessions/2026/12/25"
    day.mkdir(parents=True)
    own, sub = day / f"rollout-t-{ID}.jsonl", day / f"rollout-t-{OTHER}.jsonl"
    with own.open("a") as first, sub.open("a") as second:
        print(json.dumps({"payload": {"source": "cli"}}), file=first, flush=True)
        print(json.dumps({"payload": {"source": {"subagent": "review"}}}), file=second, flush=True)
        os.utime(own, (0, 0))
        assert ADAPTERS["codex"].inspect(os.getpid(), tmp_path) == [Conversation(ID, str(own.resolve()))]
    assert list(ADAPTERS["codex"].transcripts(tmp_path)) == [(ID, own)]
