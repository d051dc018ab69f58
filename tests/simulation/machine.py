"""What outlives a daemon: keepers, each with a toy agent, and the database."""

import asyncio
import itertools
import json
import sqlite3
from collections import deque
from contextlib import nullcontext
from types import SimpleNamespace

from byre.agents import work
from byre.agents.adapter import Adapter, Protocol, Step
from byre.keeper import wire
from byre.model import facts
from byre.model.process import Process
from byre.runs import keeper_process, kept_run
from byre.runs.link import Welcome
from byre.store import journal
from byre.store.database import MIGRATIONS
from byre.system import processes, sockets
from byre.system.clock import Clock

_NO_REAL_PID = 1 << 23


class ToyProtocol(Protocol):
    """The agent speaks in facts."""

    def open(self):
        return Step(send=[{"hello": True}])

    def receive(self, message):
        return Step([getattr(facts, message["fact"])(*message["fields"])])

    def prompt(self, text):
        return Step(send=[{"prompt": text}])

    def interrupt(self):
        return Step(send=[{"interrupt": True}])

    def settle(self, request, settlement):
        return Step(send=[{"settle": request.key, "decision": settlement.decision}])


class Toy(Adapter):
    protocol = ToyProtocol


class Keeper:
    """A numbered stream, writes that happen once, and an agent that moves only when told to."""

    def __init__(self, machine, session):
        self.machine, self.session = machine, session
        self.pid = next(machine.pids)
        self.alive, self.released = True, False
        self.stream, self.taken, self.link = [], 0, None
        self.prompts, self.turn, self.asking = deque(), None, None

    def record(self, kind, payload):
        end = (self.stream[-1][1] if self.stream else 0) + len(payload)
        self.stream.append((kind, end, self.machine.clock.now(), payload))
        if self.link:
            self.link.post(*self.stream[-1])

    def take(self, kind, body):
        if kind == wire.WRITE and self.alive and wire.NUMBER.unpack_from(body)[0] > self.taken:
            (self.taken,) = wire.NUMBER.unpack_from(body)
            self.record(wire.WRITTEN, body[: wire.NUMBER.size])
            for _, line in wire.unpack_parts(body[wire.NUMBER.size :]):
                self._read(json.loads(line))
        elif kind == wire.END_INPUT:
            self.machine.loop.call_later(self.machine.loop.delay(), self.exit)
        elif kind == wire.RELEASE:
            self.released = True

    def exit(self, signal=None):
        if self.alive:
            self.alive = False
            self.record(wire.EXIT, json.dumps({"signal": signal} if signal else {"code": 0}).encode())

    # The agent.

    def _say(self, fact, *fields):
        self.record(wire.OUTPUT, json.dumps({"fact": fact, "fields": fields}).encode() + b"\n")

    def _read(self, message):
        if "hello" in message:
            self._say("Conversation", self.session)
            self._say("Ready")
        elif "prompt" in message:
            self.machine.prompts.append((self.session, message["prompt"]))
            self.machine.overlaps += bool(self.prompts or self.turn not in (None, ""))
            self.prompts.append(message["prompt"])
        elif "settle" in message:
            self.machine.answers.append((message["settle"], message["decision"]))
            self.asking = None if self.asking == message["settle"] else self.asking
        elif self.turn is not None:
            self.turn = self.asking = None
            self._say("TurnEnded", "interrupted")

    def work(self):
        """Begin the next turn, or finish this one."""
        if self.turn is None and self.prompts:
            self.turn = self.prompts.popleft()
            self._say("TurnStarted", self.turn)
            self._say("Text", "re ", True)
        elif self.turn is not None and not self.asking:
            self._say("Text", self.turn)
            self._say("TurnEnded", "done")
            self.turn = None

    def begin_by_itself(self):
        if self.turn is None and self.taken:
            self.turn = ""
            self._say("TurnStarted", None)

    def ask(self):
        if self.turn is not None and not self.asking:
            self.asking = f"request {next(self.machine.pids)}"
            self._say("RequestOpened", self.asking, "approval", self.asking)

    def withdraw(self):
        if self.asking:
            self._say("RequestClosed", self.asking)
            self.asking = None


class Link:
    """Keeps the order in each direction, after a delay."""

    def __init__(self, loop, keeper):
        self._loop, self._keeper, self._follower = loop, keeper, None
        self._due = {"in": 0.0, "out": 0.0}
        self.was_connected, self.is_empty, self.is_cut = keeper is not None, keeper is None, False

    def _later(self, direction, callback):
        self._due[direction] = max(self._due[direction] + 1e-6, self._loop.time() + self._loop.delay() / 10)
        self._loop.call_at(self._due[direction], lambda: self.is_cut or callback())

    def follow(self, offset, follower):
        self._follower = follower
        if self._keeper is None:
            self._later("in", follower.hung_up)
            return
        self._keeper.link = self
        for record in self._keeper.stream:
            if record[1] > offset or record[0] == wire.EXIT:
                self.post(*record)
        self.post(wire.CURRENT, 0, 0.0, b"")

    def post(self, *record):
        self._later("in", lambda: self._follower and self._follower.take(*record))

    def send(self, kind, body=b""):
        if self._keeper:
            self._later("out", lambda: self._keeper.take(kind, body))

    def close(self):
        self._follower = None


class Machine:
    def __init__(self, loop, monkeypatch):
        self.loop = loop
        self.clock = Clock(wall=lambda: 1.8e9 + loop.time(), monotonic=loop.time)
        self.pids = itertools.count(_NO_REAL_PID)
        self.keepers, self.links = {}, []
        self.prompts, self.answers, self.overlaps = [], [], 0  # What the agents have been given.
        self.database = _in_memory()
        for script in MIGRATIONS:
            self.database.executescript(script)

        replace = monkeypatch.setattr
        replace(journal, "open_database", lambda path: (self.database, None))
        replace(journal.Journal, "schedule_upkeep", lambda journal: None)
        replace(kept_run, "Link", SimpleNamespace(open=self._connect))
        replace(sockets, "listen", lambda path: nullcontext())
        replace(keeper_process, "orders_for", lambda record, *_: record.id)
        replace(keeper_process, "start_keeper", self._start_keeper)
        replace(processes, "identify", lambda pid: Process(pid, 0, processes.boot_id()))
        replace(processes, "is_alive", lambda process: any(each.pid == process.pid for each in self.agents))
        replace(processes, "send_signal", self._signal)
        replace(processes, "descendants", lambda *_: [])
        replace(work, "survey", lambda *_: SimpleNamespace(jobs=[]))

    @property
    def agents(self):
        return [keeper for keeper in self.keepers.values() if keeper.alive]

    def _start_keeper(self, folder, listener, session):
        self.keepers[folder] = Keeper(self, session)

    def _signal(self, process, number):
        for keeper in self.agents:
            if keeper.pid == process.pid:
                keeper.exit(int(number))

    async def _connect(self, folder):
        await asyncio.sleep(self.loop.delay())
        keeper = keeper if (keeper := self.keepers.get(folder)) and not keeper.released else None
        self.links.append(link := Link(self.loop, keeper))
        return link, keeper and Welcome(keeper.pid, keeper.pid, False, keeper.taken, {"env": {}}, None)

    def cut_off_daemon(self):
        """Whatever it had not committed or delivered is lost."""
        self.database.backup(copy := _in_memory())
        self.database = copy
        while self.links:
            self.links.pop().is_cut = True


def _in_memory():
    return sqlite3.connect(":memory:", isolation_level=None)
