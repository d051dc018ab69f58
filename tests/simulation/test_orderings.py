"""Callers, agents and crashes act in an order that a seed picks, and the core's promises hold throughout."""

import asyncio
import logging
import random
from collections import Counter, defaultdict
from contextlib import suppress

import msgspec
import pytest

from byre.api.parameters import New, Send
from byre.core.callers import ignore_progress
from byre.core.session import Changed
from byre.lifecycle.supervisor import Reason
from byre.model.errors import ByreError
from byre.model.events import Event
from byre.turns.steps import Step, TurnSteps
from rig.agents import long
from simulation.daemon import Daemon
from simulation.loop import VirtualLoop
from simulation.machine import Machine

NAMES = ("a", "b", "c")
MOVES = {
    "send": 12,
    "send_again": 2,
    "cancel": 2,
    "interrupt": 1,
    "answer_twice": 5,
    "hold": 2,
    "restart": 1,
    "refused_restart": 1,
    "sleep": 2,
    "resume": 3,
    "close": 0.5,
    "agent_works": 25,
    "agent_asks": 6,
    "agent_withdraws": 1,
    "agent_begins_by_itself": 2,
    "agent_crashes": 1,
    "daemon_dies": 2,
}


class Story:
    def __init__(self, chance, machine):
        self.chance, self.machine = chance, machine
        self.broken = []  # Promises, as they are found broken.
        self.messages = []  # Each is a session's name and a text, which is also its key.
        self.promised = {}  # By text, the turn that a caller was told is on disk.
        self.cancelled, self.decided = set(), defaultdict(list)
        self.steps_done = defaultdict(list)  # By session, in this daemon.
        self.handed_over = set()

    async def start_daemon(self):
        steps = TurnSteps([self.step("before")], [self.step("after")])
        self.daemon = Daemon(self.machine, steps, max_awake=2)
        self.steps_done.clear()
        await self.daemon.start()
        self.handed_over = {turn.id for turn in self.open_turns() if turn.phase != "queued"}
        self.daemon.signals.on(Changed, self.check_hand_over)

    def open_turns(self):
        return [record.turn for session in self.daemon.registry for record in self.daemon.turns.queue(session).records]

    def step(self, name):
        async def run(session, turn):
            await asyncio.sleep(self.machine.loop.delay())
            if self.chance.random() < 0.03:
                self.steps_done[session.id].append((f"failed {name}", turn and turn.id))
                raise ByreError("failed", f"the step {name} failed")
            self.steps_done[session.id].append((name, turn and turn.id))

        return Step(name, run)

    def check_hand_over(self, signal):
        session = signal.session
        sent = self.daemon.turns.queue(session).sent
        if sent and sent.turn.id not in self.handed_over:
            self.handed_over.add(sent.turn.id)
            if session.holds or session.record.run.intent:
                self.broken.append(f"{sent.turn.prompt} was handed to a session that was held or being stopped")
            if self.steps_done[session.id][-1:] != [("before", sent.turn.id)]:
                self.broken.append(f"{sent.turn.prompt} was handed over after {self.steps_done[session.id][-2:]}")

    def call(self, work):
        """As a client would: it hears the answer once that is committed, and never if the daemon dies first."""

        async def attempt():
            with suppress(ByreError):
                await work()

        self.daemon.tasks.spawn(attempt())

    async def move(self, name):
        session = self.chance.choice(list(self.daemon.registry))
        if name.startswith("agent_"):
            if agents := self.machine.agents:
                getattr(self, name)(self.chance.choice(agents))
        elif name == "daemon_dies":
            self.machine.cut_off_daemon()
            self.daemon.tasks.cancel()
            await asyncio.sleep(self.machine.loop.delay())
            await self.start_daemon()
        else:
            self.call(lambda: getattr(self, name)(self.daemon, session))

    # Callers.

    async def send(self, daemon, session):
        self.messages.append((session.id, f"message {len(self.messages)}"))
        await self._send(daemon, *self.messages[-1])

    async def send_again(self, daemon, session):
        if self.messages:
            await self._send(daemon, *self.chance.choice(self.messages))

    async def _send(self, daemon, session, text):
        turn = await daemon.sender.send(Send(session=session, text=text, key=text), 0, ignore_progress)
        self.promised[text] = turn.id

    async def cancel(self, daemon, session):
        if queued := daemon.turns.queue(session).queued:
            turn = await daemon.turns.cancel(self.chance.choice(queued).turn.id)
            await daemon.journal.committed()
            self.cancelled.add(turn.prompt)

    async def interrupt(self, daemon, session):
        daemon.turns.interrupt(session)

    async def answer_twice(self, daemon, session):
        async def answer(request, decision):
            await asyncio.sleep(self.machine.loop.delay())
            await daemon.requests.settle(await daemon.requests.find(request.id), decision)
            await daemon.journal.committed()
            self.decided[request.summary].append(decision)

        for request in daemon.requests.all()[:1]:
            self.call(lambda request=request: answer(request, "approve"))
            self.call(lambda request=request: answer(request, "deny"))

    async def hold(self, daemon, session):
        with session.hold("it is being merged"):
            await asyncio.sleep(self.chance.random())

    async def restart(self, daemon, session):
        await daemon.supervisor.start(session, Reason(replaces=True))

    async def refused_restart(self, daemon, session):
        run, stops = session.record.run, daemon.runs.stop
        refused = asyncio.current_task()

        async def stop(*args):
            if asyncio.current_task() is refused:
                self.broken.append(f"run {run.id} was stopped for a restart that was then refused")
            await stops(*args)

        daemon.runs.stop = stop
        await daemon.supervisor.start(session, Reason(given={"REFUSE": ""}, replaces=True))

    async def sleep(self, daemon, session):
        await daemon.sleep.put_to_sleep(session)

    async def resume(self, daemon, session):
        await daemon.supervisor.start(session, Reason())

    async def close(self, daemon, session):
        await daemon.runs.close(session)

    # Agents.

    def agent_works(self, agent):
        agent.work()

    def agent_asks(self, agent):
        agent.ask()

    def agent_withdraws(self, agent):
        agent.withdraw()

    def agent_begins_by_itself(self, agent):
        agent.begin_by_itself()

    def agent_crashes(self, agent):
        agent.exit(9)

    # The whole story.

    async def tell(self, length):
        await self.start_daemon()
        for name in NAMES:
            await self.daemon.supervisor.create(New(name=name), "", None, ignore_progress)
        for name in self.chance.choices(list(MOVES), list(MOVES.values()), k=length):
            await self.move(name)
            await asyncio.sleep(self.machine.loop.delay())
            running = Counter(agent.session for agent in self.machine.agents)
            assert max(running.values(), default=0) <= 1, "a session has two agents"
        for _ in range(2 * len(self.messages) + 20):  # With nothing more going wrong, all comes to rest.
            for agent in self.machine.agents:
                agent.work()
            await self.move("answer_twice")
            await asyncio.sleep(1)
        self.check_the_end()
        self.daemon.tasks.cancel()
        await asyncio.sleep(1)

    def check_the_end(self):
        machine, daemon = self.machine, self.daemon
        rows = machine.database.execute("SELECT body FROM events ORDER BY id")
        events = [msgspec.json.decode(body, type=Event) for (body,) in rows]
        ends = [event.data for event in events if event.type == "turn.ended"]
        ended = {turn["id"]: turn for turn in ends}
        given = [text for _, text in machine.prompts]
        assert self.broken == []

        # Turns.
        assert self.open_turns() == []
        assert len(ended) == len(ends), "a turn ended twice"
        assert set(self.promised.values()) <= set(ended), "a turn was lost"
        assert len(given) == len(set(given)), "a message was given twice"
        assert not self.cancelled & set(given)
        assert machine.overlaps == 0, "an agent was given a message during another"
        for session in daemon.registry:
            queued = [e.data["prompt"] for e in events if e.type == "turn.queued" and e.session == session.id]
            own = [text for owner, text in machine.prompts if owner == session.id]
            assert own == [text for text in queued if text in own], "messages were reordered"
        for turn in ends:
            if turn["origin"] == "byre" and turn["outcome"] == "done":
                assert turn["reply"] == f"re {turn['prompt']}"
            assert not (turn["error"].startswith("it was never sent") and turn["prompt"] in given)

        # Steps: what this daemon began, it has finished.
        for session, done in self.steps_done.items():
            began = {turn for name, turn in done if name == "before" and ended.get(turn, {}).get("source")}
            assert began <= {turn for name, turn in done if name.endswith("after")}, (session, done)

        # Requests.
        assert daemon.requests.all() == []
        assert max(Counter(key for key, _ in machine.answers).values(), default=0) <= 1, "answered twice"
        for key, decisions in self.decided.items():
            assert len(decisions) == 1
            assert dict(machine.answers).get(key, decisions[0]) == decisions[0]

        # Runs.
        assert {agent.session for agent in machine.agents} == {each.id for each in daemon.registry if each.is_running}
        assert {each.state for each in daemon.registry} <= {"idle", "asleep", "lost", "ended"}
        assert len(machine.agents) <= 2


@pytest.mark.parametrize("seeds", [range(25), *(long(range(first, first + 100)) for first in (25, 125, 225))], ids=str)
def test_every_message_and_answer_arrives_once_and_in_order(seeds, monkeypatch, caplog):
    for seed in seeds:
        chance = random.Random(seed)
        with monkeypatch.context() as patches, asyncio.Runner(loop_factory=lambda c=chance: VirtualLoop(c)) as runner:
            try:
                runner.run(Story(chance, Machine(runner.get_loop(), patches)).tell(300))
                assert [record for record in caplog.records if record.levelno >= logging.ERROR] == []
            except BaseException as error:
                error.add_note(f"with the seed {seed}")
                raise
