"""Each stated limit, tried at it and just past it. `bench/limits.py` runs them all under caps; tests run the cheap."""

import sys
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psutil

from byre.model.errors import ByreError
from rig import puppet
from rig.byre import COMMAND, Byre, eventually
from rig.viewer import Viewer
from rig.web import Web

MIB = 1 << 20
refusal_times: list[float] = []  # For the benchmark.


def _refused(call: Callable[[], object], naming: str) -> None:
    began, error = time.monotonic(), None
    try:
        call()
    except ByreError as refusal:
        error = refusal
    refusal_times.append(time.monotonic() - began)
    assert error, f"nothing was refused past {naming}"
    assert naming in error.message, error


def _start(byre: Byre, *argv: str, name: str | None = None, size: tuple[int, int] | None = None) -> str:
    origin, cwd = {"env": byre.env, "size": size}, str(byre.world.project)
    return byre.call("sessions.new", agent="command", args=argv, name=name, cwd=cwd, origin=origin)["id"]


def _after_go(byre: Byre, source: str) -> str:
    """A program that runs `source` once there is a file `go`, and then makes the file `done`."""
    wait = "import os, sys, time\nwhile not os.path.exists('go'): time.sleep(0.02)\nout = sys.stdout.buffer.write\n"
    return _start(byre, sys.executable, "-ISc", f"{wait}{source}\nsys.stdout.flush(); open('done', 'w'); input()")


def _go(byre: Byre, until: str) -> None:
    (byre.world.project / "go").touch()
    eventually((byre.world.project / until).exists, until)


def message(byre: Byre) -> None:
    """10 MiB, of a character that JSON spells with six."""
    session = puppet.start(byre)
    assert byre.ask(session, "a " + "\x01" * (10 * MIB - 2)).reply == str(10 * MIB)
    _refused(lambda: byre.client.send(session, "b " + "x" * (10 * MIB - 1)), "10 MiB")
    _refused(lambda: byre.client.send(session, "é" * (5 * MIB + 1)), "10 MiB")
    _refused(lambda: byre.client.send(session, "x" * 70 * MIB), "10 MiB")
    assert puppet.heard(byre) == ["a"]


def pasted_message(byre: Byre) -> None:
    """10 MiB, through a terminal."""
    session = _start(byre, "sh", "-c", f"stty raw -echo; echo ready; head -c {10 * MIB} | wc -c; cat > /dev/null")
    byre.sees(session, "ready")
    byre.client.send(session, "x" * 10 * MIB, wait=False)
    byre.sees(session, str(10 * MIB))


def queued_turns(byre: Byre) -> None:
    session = puppet.start(byre)
    byre.client.send(session, "hold", wait=False)
    turns = [byre.client.send(session, str(number), wait=False) for number in range(1000)]
    _refused(lambda: byre.client.send(session, "more", wait=False), "1000 turns")
    _go(byre, "heard")
    assert {byre.outcome(turn.id).outcome for turn in turns[99::100]} == {"done"}  # Each takes two checkpoints.
    assert puppet.heard(byre) == ["hold", *map(str, range(1000))]


def queued_text(byre: Byre) -> None:
    session, text = puppet.start(byre), "x" * (8 << 20)
    byre.client.send(session, "hold", wait=False)
    for _ in range(7):
        byre.client.send(session, text, wait=False)
    _refused(lambda: byre.client.send(session, text + "x", wait=False), "64 MiB")


def name(byre: Byre) -> None:
    assert byre.show(_start(byre, "cat", name="é" * 200))["name"] == "é" * 200
    _refused(lambda: _start(byre, "cat", name="x" * 201), "200 characters")


def nesting(byre: Byre) -> None:
    """Each agent starts the next."""
    script = f"#!/bin/sh\necho >> depth\n{COMMAND} new -d nest 2> error || mv error refused\nexec cat"
    byre.world.write("bin/nest", script.replace("error", "error.$$")).chmod(0o755)
    byre.configure("[agents.nest]\ncommand = 'nest'")
    byre.client.new("nest", cwd=byre.world.project)
    eventually((byre.world.project / "refused").exists)
    assert "4 deep" in (byre.world.project / "refused").read_text()
    assert (byre.world.project / "depth").read_text() == "\n" * 4


def protocol_line(byre: Byre) -> None:
    session = puppet.start(byre)
    assert byre.ask(session, f"line {64 * MIB}").reply == "<long>"
    for length in (64 * MIB + 1, 200 * MIB):
        assert (reply := byre.ask(session, f"line {length}").reply) == "<>", (length, reply)


def transcript_line(byre: Byre) -> None:
    session = byre.new("pi", "--headless")
    byre.ask(session, "go @@say:early")
    byre.ask(session, "go @@say:late")
    byre.client.close(session)
    (path,) = (byre.world.home / ".pi").rglob("*.jsonl")
    content = path.read_text()
    record = next(line for line in content.splitlines() if '"assistant"' in line)
    for length, replies in ((64 * MIB, ["early", "late"]), (64 * MIB + 1, ["late"])):
        padded = record[:-1] + ', "padding": "' + "x" * (length - len(record) - 15) + '"}'
        assert len(padded) == length
        path.write_text(content.replace(record, padded))
        passages = byre.call("sessions.transcript", session=session)
        assert [passage["text"] for passage in passages if passage["role"] == "agent"] == replies, passages
        assert byre.client.last_reply(session) == "late"


def upload(byre: Byre) -> None:
    web = Web(byre)
    stored = web.fetch("POST", "/api/v1/uploads?name=fits", bytes(25 * MIB)).json
    assert Path(stored["path"]).stat().st_size == 25 * MIB
    began = time.monotonic()
    announced = web.fetch("POST", "/api/v1/uploads?name=big", None, {"Content-Length": str(25 * MIB + 1)})
    unannounced = web.fetch("POST", "/api/v1/uploads?name=big", iter([bytes(25 * MIB), b"x"]))
    refusal_times.append(time.monotonic() - began)
    assert announced.complaint == unannounced.complaint == (413, "an upload may have 25 MiB")
    assert len(list(Path(byre.home.uploads).iterdir())) == 1


def terminal_size(byre: Byre) -> None:
    for asked, (cols, rows) in {(1000, 1000): (1000, 1000), (1001, 65535): (1000, 1000), (19, 3): (20, 4)}.items():
        script = f"head -c {cols * (rows - 2)} /dev/zero | tr '\\0' x; echo; stty size; read line"
        session = _start(byre, "sh", "-c", script, size=asked)
        assert byre.sees(session, f"{rows} {cols}").count("x") == cols * (rows - 2)
        with Viewer(byre, session, size=asked) as viewer:
            eventually(lambda viewer=viewer, said=b"%d %d" % (rows, cols): said in viewer.shown)


def scrollback(byre: Byre) -> None:
    session = _start(byre, "sh", "-c", "seq 100000; read line")
    byre.sees(session, "100000")
    byre.run("daemon", "restart")
    kept = byre.read(session, 100_000).split()
    assert 10_000 <= len(kept) < 30_000, len(kept)
    assert kept == [str(number) for number in range(100_001 - len(kept), 100_001)]


def control_string(byre: Byre) -> None:
    """A clipboard write within 8 MiB reaches the driver, and a longer one goes nowhere."""
    write = "out(b'\\x1b]52;c;' + b'{}' * {} + b'\\a')\n"
    session = _after_go(byre, write.format("B", 8 * MIB + 1) + write.format("A", 8 * MIB - 100) + "out(b'after')")
    with Viewer(byre, session) as viewer:
        byre.until(session, viewers=1)
        _go(byre, "done")
        eventually(lambda: b"after" in viewer.shown)
        assert 8 * MIB - 100 < viewer.received < 9 * MIB, viewer.received
    assert byre.read(session) == "after"


def slow_viewer(byre: Byre) -> None:
    """Within 4 MiB it gets every byte, and past that it is skipped ahead."""
    for flood, whole in ((4 * MIB - 100_000, True), (40 * MIB, False)):
        session = _after_go(byre, f"out(b'\\r' * {flood} + b'after')")
        with Viewer(byre, session) as viewer:
            byre.until(session, viewers=1)
            viewer.freeze()
            _go(byre, "done")
            byre.sees(session, "after")
            viewer.thaw()
            eventually(lambda viewer=viewer: b"after" in viewer.shown)
            assert flood < viewer.received if whole else viewer.received < 5 * MIB, viewer.received
        for file in ("go", "done"):
            (byre.world.project / file).unlink()


def held_output(byre: Byre) -> None:
    """With the daemon away, a terminal run drops nothing within 16 MiB, and its keeper grows no further past it."""
    for flood, first in ((15 * MIB, "first"), (17 * MIB, "[byre:"), (200 * MIB, "[byre:")):
        session = _after_go(byre, f"out(b'first\\n' + b'\\r' * {flood} + b'last')")
        keeper = psutil.Process(byre.show(session)["pid"]).parent()
        byre.kill_daemon()
        _go(byre, "done")
        assert keeper.memory_info().rss < 50 * MIB
        assert byre.sees(session, "last").split()[0] == first
        for file in ("go", "done"):
            (byre.world.project / file).unlink()


def paused_headless_run(byre: Byre) -> None:
    """With the daemon away it is paused at 16 MiB, and drops nothing."""
    session = puppet.start(byre)
    turn, agent = byre.client.send(session, "flood 24", wait=False), psutil.Process(byre.show(session)["pid"])
    eventually(lambda: puppet.heard(byre))
    byre.kill_daemon()
    _go(byre, "flooded-16")
    # Each would wake the other, so that both sleep only if the keeper has stopped reading.
    eventually(lambda: all(_rests(process) for process in (agent, agent.parent(), agent)))
    assert not (byre.world.project / "flooded-18").exists()
    assert byre.outcome(turn.id).reply.split() == [str(number) for number in range(24)]


def _rests(process: psutil.Process) -> bool:
    return process.status() == psutil.STATUS_SLEEPING


def kept_events(byre: Byre) -> None:
    """The last 20,000. A client that is further behind is told to reload."""
    byre.ask(puppet.start(byre), "pieces 21000")
    byre.run("daemon", "restart")  # A new daemon prunes soon after its first commit.
    _start(byre, "cat")
    eventually(lambda: next(byre.client.events(since=0)).type == "reload")
    since = byre.call("daemon.status")["last_event"] - 19_990
    assert next(byre.client.events(since=since)).seq == since + 1


def running_sessions(byre: Byre) -> None:
    room = 500 - byre.call("daemon.status")["running"]
    with ThreadPoolExecutor(4) as pool:
        sessions = list(pool.map(lambda _: _start(byre, "cat"), range(room)))
    _refused(lambda: _start(byre, "cat"), "max_sessions")
    byre.kill_daemon()
    for session in sessions:
        byre.keys(session, session)
    for session in sessions:
        byre.sees(session, session)
    byre.client.close(sessions[0])
    _start(byre, "cat")


def ended_sessions(byre: Byre) -> None:
    first = _start(byre, "true")
    byre.wait(first, "ended")
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda _: _start(byre, "true"), range(999)))
    eventually(lambda: len(list(Path(byre.home.runs).iterdir())) == byre.call("daemon.status")["running"])
    last = _start(byre, "cat")
    assert byre.show(first)["state"] == "ended"
    byre.client.close(last)
    _start(byre, "cat")
    ended = [session["id"] for session in byre.call("sessions.list", all=True) if not session["pid"]]
    assert (len(ended), first in ended) == (1000, False)


ALL = [
    *(message, pasted_message, queued_turns, queued_text, name, nesting, protocol_line, transcript_line, upload),
    *(terminal_size, scrollback, control_string, slow_viewer, held_output, paused_headless_run, kept_events),
    *(running_sessions, ended_sessions),
]
