"""`byre history` beside `grep -r`, on generated transcripts: `python bench/history.py [--megabytes N]`."""

import argparse
import itertools
import json
import random
import shlex
import statistics
import subprocess
import sys
import time
import uuid
from collections.abc import Callable, Iterator, Mapping
from datetime import UTC, datetime
from functools import partial
from pathlib import Path

from echo import ECHOER, percentile, report, terminal

from rig.byre import COMMAND, Byre
from rig.world import World

NEEDLE = "xylophonist"  # In one conversation of fifty.
_SEARCHES = (
    NEEDLE,
    "absentword",
    "内存",
    "function",
    "the",
    "test error return",
    """'"the file"'""",
    "--since 24h",
    "",
)
_STATUS = (COMMAND, "daemon", "status", "--json")
_COMMON = "the to and of in is that for it with this file test function error return value change should not"
_SYLLABLES = [first + second for first in "bcdfghklmnprstvw" for second in "aeiou"]
Record = dict[str, object]
Turn = tuple[str, str, str, str]  # A prompt, a command, its output and the reply.


class _Writer:
    """Text whose words are as unevenly common as real ones, with some Chinese and ever new identifiers."""

    def __init__(self, seed: int) -> None:
        self.random = random.Random(seed)
        rare = ("".join(self.random.choices(_SYLLABLES, k=self.random.randint(2, 4))) for _ in range(60_000))
        words = [*_COMMON.split(), *rare]
        words[300], words[3000] = "数据库连接失败", "修复内存泄漏"
        weights = list(itertools.accumulate(1 / rank for rank in range(1, len(words) + 1)))
        self._pool = self.random.choices(words, cum_weights=weights, k=1_000_000)

    def text(self, mean: int) -> str:
        count = 3 + int(self.random.expovariate(1 / mean))
        start = self.random.randrange(len(self._pool) - count)
        return f"{' '.join(self._pool[start : start + count])} {self.random.getrandbits(32):08x}."

    def turn(self) -> Turn:
        return self.text(40), f"grep -r {self.text(5)}", self.text(1200), self.text(150)


def _claude(turn: Turn, cwd: str, conversation: str) -> Iterator[Record]:
    prompt, command, output, reply = turn
    call = {"type": "tool_use", "id": "call", "name": "Bash", "input": {"command": command}}
    result = {"type": "tool_result", "tool_use_id": "call", "content": output}
    shared = {"isSidechain": False, "cwd": cwd, "sessionId": conversation, "version": "2.1.358", "gitBranch": "main"}
    usage = {"input_tokens": 1200, "cache_read_input_tokens": 50_000, "output_tokens": 20}
    agent = {"role": "assistant", "model": "scripted", "usage": usage}
    for message in (
        {"role": "user", "content": prompt},
        agent | {"content": [call], "stop_reason": "tool_use"},
        {"role": "user", "content": [result]},
        agent | {"content": [{"type": "text", "text": reply}], "stop_reason": "end_turn"},
    ):
        yield {"type": message["role"], "message": message, "uuid": conversation, **shared}


def _codex(turn: Turn, cwd: str, conversation: str) -> Iterator[Record]:
    prompt, command, output, reply = turn
    call = {"type": "function_call", "name": "exec_command", "arguments": json.dumps({"cmd": command})}
    for kind, payload in (
        ("event_msg", {"type": "task_started"}),
        ("turn_context", {"cwd": cwd, "model": "scripted", "approval_policy": "on-request"}),
        ("response_item", {"type": "message", "role": "user", "content": [{"type": "input_text", "text": prompt}]}),
        ("event_msg", {"type": "user_message", "message": prompt}),
        ("response_item", call),
        ("response_item", {"type": "function_call_output", "output": output}),
        (
            "response_item",
            {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": reply}]},
        ),
        ("event_msg", {"type": "task_complete", "last_agent_message": reply}),
    ):
        yield {"type": kind, "payload": payload}


def _pi(turn: Turn, cwd: str, conversation: str) -> Iterator[Record]:
    prompt, command, output, reply = turn
    call = {"type": "toolCall", "id": "call", "name": "bash", "arguments": {"command": command}}
    for message in (
        {"role": "user", "content": [{"type": "text", "text": prompt}]},
        {"role": "assistant", "content": [call], "stopReason": "toolUse"},
        {"role": "toolResult", "toolCallId": "call", "content": [{"type": "text", "text": output}]},
        {"role": "assistant", "content": [{"type": "text", "text": reply}], "stopReason": "stop"},
    ):
        yield {"type": "message", "message": message}


_AGENTS = {
    "claude": (".claude", "projects/-work/{}.jsonl", _claude),
    "codex": (".codex", "sessions/2026/01/01/rollout-2026-01-01T00-00-00-{}.jsonl", _codex),
    "pi": (".pi/agent", "sessions/--work--/2026-01-01T00-00-00-000Z_{}.jsonl", _pi),
}


def generate(home: Path, size: int, seed: int = 0) -> list[dict[str, str]]:
    """Writes about `size` bytes of transcripts where the agents keep them in `home`. Returns the indexer's input."""
    writer, written = _Writer(seed), 0
    for number, agent in enumerate(itertools.cycle(_AGENTS)):
        if written >= size:
            break
        store, name, spell = _AGENTS[agent]
        conversation, cwd = str(uuid.UUID(int=writer.random.getrandbits(128), version=4)), f"/work/{number % 40}"
        turns = [writer.turn() for _ in range(1 + int(writer.random.lognormvariate(3, 1)))]
        if number % 50 == 0:
            turns.append((f"ask the {NEEDLE}", *writer.turn()[1:]))
        header = {"id": conversation, "cwd": cwd}
        headers = {"codex": [{"type": "session_meta", "payload": header}], "pi": [{"type": "session", **header}]}
        records = [*headers.get(agent, []), *(record for turn in turns for record in spell(turn, cwd, conversation))]
        when = {"timestamp": datetime.fromtimestamp(1_767_225_600 + 600 * number, UTC).isoformat()}
        path = home / store / name.format(conversation)
        path.parent.mkdir(parents=True, exist_ok=True)
        lines = (json.dumps(when | record, ensure_ascii=False, separators=(",", ":")) + "\n" for record in records)
        written += path.write_bytes("".join(lines).encode())
    return [{"agent": agent, "like": agent, "store": str(home / store)} for agent, (store, *_) in _AGENTS.items()]


def _index(database: Path, stores: list[dict[str, str]]) -> str:
    started = time.perf_counter()
    # Through a small parent, because a child's peak memory starts from that of the process that made it.
    parent = "import resource as r, subprocess as s, sys; s.run(sys.argv[1:], check=True, stdout=s.DEVNULL); "
    parent += "u = r.getrusage(r.RUSAGE_CHILDREN); print(u.ru_utime + u.ru_stime, u.ru_maxrss)"
    command = [sys.executable, "-c", parent, sys.executable, "-P", "-m", "byre.history.indexer", str(database)]
    processor, peak = map(float, subprocess.check_output(command, input=json.dumps(stores).encode()).split())
    megabytes = peak / (1e6 if sys.platform == "darwin" else 1e3)
    return f"{time.perf_counter() - started:.1f} s ({processor:.1f} s of CPU), peak memory {megabytes:.0f} MB"


def _medians(actions: Mapping[str, Callable[[], object]], rounds: int) -> dict[str, float]:
    """The actions take turns, so that a change in the machine's speed is shared by all."""
    times: dict[str, list[float]] = {name: [] for name in actions}
    for _ in range(rounds):
        for name, action in actions.items():
            started = time.perf_counter()
            action()
            times[name].append(time.perf_counter() - started)
    return {name: statistics.median(taken) for name, taken in times.items()}


def _compare(byre: Byre, folders: list[str]) -> None:
    def run(*command: str, env: Mapping[str, str] = byre.env) -> None:
        subprocess.run(command, env=env, stdout=subprocess.DEVNULL, check=True)

    # grep at its fastest for a word that it must look for everywhere: cached files, a fixed string, the C locale.
    peers = {"grep": partial(run, "grep", "-rlF", NEEDLE, *folders, env=byre.env | {"LC_ALL": "C"})}
    peers["status"] = partial(run, *_STATUS)
    growing = next(Path(folders[-1]).rglob("*.jsonl"))

    def after_a_turn() -> None:
        with growing.open("a") as file:
            file.writelines(json.dumps(record) + "\n" for record in _pi(turn, "", ""))
        run(COMMAND, "history", NEEDLE, "--json")

    turn = _Writer(1).turn()
    searches = {words: partial(run, COMMAND, "history", *shlex.split(words), "--json") for words in _SEARCHES}
    medians = _medians(peers | searches | {f"{NEEDLE}, each time after a new turn": after_a_turn}, 21)
    print(f"grep -rlF {NEEDLE}: {(grep := medians.pop('grep')) * 1000:.0f} ms")
    print(f"byre daemon status, for what any command costs: {medians.pop('status') * 1000:.0f} ms")
    for words, taken in medians.items():
        print(f"byre history {words}: {taken * 1000:.0f} ms, {grep / taken:.1f} times as fast (target: 10)")


def _echo_while_indexing(byre: Byre) -> None:
    """Leaves the daemon's own index built."""
    session = byre.json("new", "-d", "--", *ECHOER)["id"]
    with terminal([COMMAND, "attach", session], byre.env) as user:
        user.read_until(b"READY")
        quiet, busy = user.echo_times(1500), []
        search = byre.start("history", NEEDLE)
        while search.poll() is None:
            busy += user.echo_times(20)
        quiet += user.echo_times(1500)
    byre.run("close", session)
    for what, share, target in (("median", 0.5, "≤ 1.2"), ("99th percentile", 0.99, "none")):
        during, without = percentile(busy, share) * 1e3, percentile(quiet, share) * 1e3
        report(f"key echo while indexing, {what}", during, without, "ms", "without", target)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--megabytes", type=int, default=1000)
    full = parser.parse_args().megabytes
    for megabytes in (full / 4, full):
        with World() as world, Byre(world) as byre:
            stores, database = generate(world.home, int(megabytes * 1e6)), world.home / "alone.db"
            files = len(list(world.home.rglob("*.jsonl")))
            print(f"{megabytes:g} MB in {files} files: {_index(database, stores)}", flush=True)
            print(f"  index of {database.stat().st_size / 1e6:.0f} MB; with nothing new: {_index(database, stores)}")
            if megabytes == full:
                _echo_while_indexing(byre)
                _compare(byre, [store["store"] for store in stores])


if __name__ == "__main__":
    main()
