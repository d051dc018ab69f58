"""Agents' headless protocols, hooks and transcripts. An input is lines of JSON."""

import tempfile
from functools import partial
from pathlib import Path

import msgspec
from recordings import stores

from byre.agents import transcript_file
from byre.agents.acp.client import AcpClient
from byre.agents.adapter import Adapter
from byre.agents.builtin import ADAPTERS
from byre.agents.shapes import text
from byre.agents.sources import JSON_LINES, parse_line
from byre.agents.transcript_facts import folder_of, is_provably_empty
from byre.model.facts import Ready, RequestClosed, RequestOpened, Settlement, Text, TurnEnded, TurnStarted, Unknown
from byre.model.records import Bookmark
from fuzz import rare_messages
from fuzz.json_lines import lines_of, mutation, recorded
from fuzz.target import Target, chance_of

DECISIONS = ("approve", "always", "deny", "answer")
_WRAPPING = 50  # Levels of records, events and calls that the daemon may put around a value.


def stored(value, kind=None):
    """What the next daemon reads."""
    wrapped = msgspec.to_builtins(value)
    for _ in range(_WRAPPING):
        wrapped = [wrapped]
    wrapped = msgspec.json.decode(msgspec.json.encode(wrapped))
    for _ in range(_WRAPPING):
        [wrapped] = wrapped
    return msgspec.convert(wrapped, kind or type(value))


def survives(value):
    again = stored(value)
    assert again == value, (value, again)
    return again


def settlement(request, decision):
    return Settlement(decision, "no" * (decision == "deny"), (("red",),) * len(request.questions))


def check_turns(facts, in_turn):
    """Starts and ends alternate. None allows either first."""
    for fact in facts:
        survives(fact)
        if isinstance(fact, TurnStarted | TurnEnded):
            assert in_turn != isinstance(fact, TurnStarted), f"{fact} is out of turn"
            in_turn = isinstance(fact, TurnStarted)
    return in_turn


def check_protocol(fresh, data):
    """A line such as {"byre": "prompt"} is something that the daemon does, if it may at that point."""
    protocol, ready, in_turn, asking = fresh(chance_of(data)), False, False, {}
    protocol.open()
    for message in filter(None, map(parse_line, data.split(b"\n"))):
        match text(message, "byre"):
            case "prompt" if ready and not in_turn:
                step = protocol.prompt("go")
            case "interrupt":
                step = protocol.interrupt()
            case decision if decision in DECISIONS and asking:
                request = stored(asking.popitem()[1])
                step = protocol.settle(request, settlement(request, decision))
            case _:
                step = protocol.receive(message)
        assert all(b"\n" not in msgspec.json.encode(sent) for sent in step.send)
        protocol, in_turn = survives(protocol), check_turns(step.facts, in_turn)
        for fact in step.facts:
            ready |= isinstance(fact, Ready)
            if isinstance(fact, RequestOpened):
                asking[fact.key] = fact
            elif isinstance(fact, RequestClosed):
                asking.pop(fact.key, None)


def check_hooks(data):
    for message in filter(None, map(parse_line, data.split(b"\n"))):
        for adapter in ADAPTERS.values():
            for fact in map(survives, adapter.hear(message)):
                for decision in DECISIONS if isinstance(fact, RequestOpened) else ():
                    assert parse_line(adapter.hook_answer(fact, settlement(fact, decision))) is not None


def check_transcript(adapter, data):
    """Following a file as it grows, with the bookmark stored in between, finds what reading it whole does."""
    kind, cut = adapter.reader, chance_of(data).randint(0, len(data))
    with tempfile.NamedTemporaryFile(buffering=0) as file:
        path, followed = Path(file.name), []
        mark = Bookmark(-1e12, file.name, 0)
        for part in (data[:cut], data[cut:]):
            file.write(part)
            found, mark = transcript_file.follow(kind, path, mark)
            followed += [fact for _, fact in found if not isinstance(fact, Unknown)]
            mark = survives(mark)
        whole = list(transcript_file.facts(kind, path))
        assert followed == whole
        last, _ = transcript_file.follow(kind, path, mark, resting=True)
        assert not check_turns(whole + [fact for _, fact in last], None), "a turn never ends"

        late, _ = transcript_file.follow(kind, path, Bookmark(mark.latest - 1))  # As for a run that resumes it.
        check_turns([fact for _, fact in late], None)

        forward = [record for _, record in kind.source.records(path)]
        assert forward == [record for _, record in kind.source.records_backward(path)][::-1]
        assert transcript_file.turns_back(kind, path, 1) <= len(data)
        stored([transcript_file.last_reply(kind, path), folder_of(adapter, path)], list[str | None])
        if is_provably_empty(adapter, path):
            assert not any(isinstance(fact, Text | TurnStarted) for fact in whole)


def _acp(chance):
    wanted = chance.choice([{}, {}, {"model": "scripted-2", "mode": "plan"}])
    return AcpClient(session=chance.choice(["", "", "old"]), fork=chance.random() < 0.3, wanted=wanted)


def _target(check, seeds, *files):
    covers = tuple(f"agents/{name}.py" for name in (*files, "tools", "failures"))
    return Target(check, seeds, covers[: len(files)], mutation(seeds, covers), longest=12_000)


def _protocol(name, fresh, recordings, *files):
    def seeds():
        found = [seed for agent in recordings for seed in recorded(f"{agent}-protocol")]
        handshake = found[0].partition(b'{"byre"')[0] + b'{"byre": "prompt"}\n'
        return found + [handshake + rare for rare in rare_messages.PROTOCOLS[name]]

    return _target(partial(check_protocol, fresh), seeds, *files)


def _transcript(name, *files):
    def seeds():
        return recorded(f"{name}-transcript", 6) + rare_messages.TRANSCRIPTS[name]

    shared = (f"{name}/transcript", "turn_reader", "transcript_file")
    return _target(partial(check_transcript, ADAPTERS[name]), seeds, *shared, *files)


def _stored(name):
    """Its seeds are the records that the real agent wrote, as lines, however it keeps them."""
    adapter = ADAPTERS[name]

    class Reader(adapter.reader):
        source = JSON_LINES

    class AsLines(Adapter, frozen=True):
        reader = Reader

    def seeds():
        with tempfile.TemporaryDirectory() as store:
            stores.unpack(name, Path(store))
            ((_, path),) = adapter.transcripts(Path(store))
            records = [record for _, record in adapter.reader.source.records(path)]
        return [lines_of(*records[first : first + 6]) for first in range(0, len(records), 4)]

    return _target(partial(check_transcript, AsLines(name)), seeds, f"{name}/transcript", "turn_reader")


def _plain(name):
    return lambda _: ADAPTERS[name].protocol()


TARGETS = {
    "claude-protocol": _protocol("claude", _plain("claude"), ["claude"], "claude/stream", "claude/requests"),
    "codex-protocol": _protocol("codex", _plain("codex"), ["codex"], "codex/app_server", "codex/requests", "jsonrpc"),
    "pi-protocol": _protocol("pi", _plain("pi"), ["pi"], "pi/rpc", "pi/messages"),
    "acp-protocol": _protocol("acp", _acp, ["gemini", "opencode"], "acp/client", "acp/tool_calls", "jsonrpc"),
    "hooks": _target(check_hooks, lambda: rare_messages.HOOKS, "claude/hooks", "claude/requests", "pi/state"),
    "claude-transcript": _transcript("claude", "claude/messages"),
    "codex-transcript": _transcript("codex", "codex/limits"),
    "pi-transcript": _transcript("pi", "pi/messages"),
    **{
        f"{name}-transcript": _stored(name)
        for name in ("gemini", "opencode", "copilot", "qwen", "kimi", "grok", "cline")
    },
}
