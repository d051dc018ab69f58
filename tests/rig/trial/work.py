"""What goes on during the trial: callers that send turns to agents, programs that count, and viewers."""

import random
import sys
import threading
import time
import traceback
from collections.abc import Callable

from byre.client import channel
from byre.model.errors import ByreError
from byre.system import processes
from rig.byre import PATIENCE, Byre, eventually
from rig.trial.ledger import Ledger, Message
from rig.viewer import Viewer

AGENTS = {f"{agent}-{mode}": (agent, mode) for agent in ("claude", "codex", "pi") for mode in ("terminal", "headless")}
HEADLESS = [name for name, (_, mode) in AGENTS.items() if mode == "headless"]
CLOCK = "clock"  # It counts from the start of the trial to its end.

# Each line is cut in the middle of a sequence, and padded so that a frozen viewer's terminal fills up.
_COUNT = """
import os, sys, time
name, last, pause = sys.argv[1], int(sys.argv[2]), float(sys.argv[3])
with open(name + ".starts", "a") as starts:
    starts.write("x")
for number in range(1, last + 1):
    os.write(1, b"\\x1b[m" * int(pause * 5000) + b"\\x1b[3")
    time.sleep(pause)
    os.write(1, b"%dm%d\\x1b[m\\n" % (number % 8, number))
    if os.path.exists(name + ".stop"):
        open(name + ".last", "w").write(str(number))
        input()
"""
_SLOW_REPLY = "word0 word1 word2 word3 word4"


class Work:
    def __init__(self, byre: Byre, ledger: Ledger, seed: int) -> None:
        self._byre = byre
        self._ledger = ledger
        self._seed = seed
        self._stopping = threading.Event()
        self._threads: list[threading.Thread] = []
        self.programs = {}  # The process of each session that must stay alive, by its name.
        self.viewers: list[Viewer] = []

    def start(self) -> None:
        byre = self._byre
        for name, (agent, mode) in AGENTS.items():
            byre.client.new(agent, name=name, headless=mode == "headless", cwd=byre.world.project)
        self._start_counter(CLOCK, 9500, 0.25)
        for name in (*AGENTS, CLOCK):
            self.settle(name)

    def begin(self) -> None:
        byre = self._byre
        self.viewers = [Viewer(byre, CLOCK), Viewer(byre, CLOCK, "--watch", size=(70, 20))]
        self.viewers.append(Viewer(byre, "claude-terminal"))
        byre.until(CLOCK, viewers=2)
        byre.until("claude-terminal", viewers=1)
        for name, step in [*((name, self._converse) for name in AGENTS), ("counter", self._count)]:
            self._threads.append(threading.Thread(target=self._repeat, args=(step, name), daemon=True))
            self._threads[-1].start()

    def finish(self) -> None:
        self._stopping.set()
        for thread in self._threads:
            thread.join()

    def settle(self, name: str) -> None:
        """Note the session's process, once it has one that is ready."""
        shown = self._byre.until(name, pid=bool, state=lambda state: name == CLOCK or state != "starting")
        self.programs[name] = processes.identify(shown["pid"])

    def bring_back(self, name: str) -> None:
        eventually(lambda: not processes.is_alive(self.programs[name]), f"the end of {name}")
        self._byre.until(name, pid=lambda pid: pid != self.programs[name].pid)
        self._byre.call("sessions.resume", session=name, origin=channel.origin(self._byre.env))
        self.settle(name)

    def check_alive(self, after: str) -> None:
        for name, process in self.programs.items():
            self._ledger.require(processes.is_alive(process), f"{name} died after: {after}")
        for viewer in self.viewers:
            self._ledger.require(viewer.is_attached, f"a viewer left after {after}: {viewer.shown[-300:]}")

    def reattach(self, name: str) -> None:
        for place, viewer in enumerate(self.viewers):
            if viewer.words[0] == name:
                viewer.close()
                self.viewers[place] = Viewer(self._byre, *viewer.words, "--take")

    def _repeat(self, step: Callable[[str, random.Random], None], name: str) -> None:
        dice = random.Random(f"{self._seed}:{name}")
        while not self._stopping.wait(dice.uniform(0, 3 if name == "counter" else 12)):
            try:
                step(name, dice)
            except Exception:
                self._ledger.require(False, f"{name}: {traceback.format_exc()}")
                return

    def _converse(self, name: str, dice: random.Random) -> None:
        queued = [self._send(name, slow=dice.random() < 0.4) for _ in range(dice.choice((1, 1, 2, 3)))]
        for message, turn in queued:
            self._collect(message, turn)

    def ask(self, name: str) -> None:
        self._collect(*self._send(name, slow=False))

    def _send(self, name: str, *, slow: bool) -> tuple[Message, str | None]:
        message = self._ledger.message(name, _SLOW_REPLY if slow else "reply-{}.")
        text = f"message-{message.number} " + ("@@slow:1" if slow else f"@@say:{message.reply}")
        try:
            # A caller that waits is retried by the client itself, with the same key.
            turn = self._byre.client.send(name, text, wait=message.number % 2 == 0, timeout=PATIENCE)
        except ByreError as error:
            message.outcome = "refused" if "nothing was sent" in error.message else "unknown"
            message.said, message.ended = error.message, time.monotonic()
            return message, None
        message.accepted = True
        return message, turn.id

    def _collect(self, message: Message, turn_id: str | None) -> None:
        if turn_id:
            try:
                turn = self._byre.client.wait_turn(turn_id, timeout=PATIENCE)
                message.outcome, message.said = turn.outcome or "unanswered", turn.error or turn.reply or turn.waiting
            except ByreError as error:
                message.outcome, message.said = "unknown", error.message
            message.ended = time.monotonic()

    def _start_counter(self, name: str, last: int, pause: float) -> None:
        argv = [sys.executable, "-ISc", _COUNT, name, str(last), str(pause)]
        self._byre.client.new("command", name=name, args=argv, cwd=self._byre.world.project)

    def _count(self, _: str, dice: random.Random) -> None:
        """One short program, so that starts and ends meet the faults too."""
        byre, ledger, began = self._byre, self._ledger, time.monotonic()
        name, last = f"counter-{dice.getrandbits(48):x}", dice.randint(1, 600)
        try:
            self._start_counter(name, last, 0.005)
            shown = byre.wait(name, "ended", "lost", "error")
            text = byre.read(name, 1000)
        except (ByreError, AssertionError) as error:
            shown, text = {"state": "refused", "reason": str(error)[:300], "exit_code": None}, ""
        starts = byre.world.project / f"{name}.starts"
        ledger.require(not starts.exists() or starts.read_text() in ("", "x"), f"{name} was started twice")
        if shown["exit_code"] == 0:
            ledger.count("counters ended")
            ledger.judge_numbers(name, text, last)
        else:
            ledger.count("counters refused or forgotten")
            harms = ledger.harms(name, began)
            excused = "database damaged" in harms or (harms and not starts.exists())
            ledger.require(excused, f"{name} is {shown['state']} ({shown['reason']}) during {sorted(harms)}")

    def check_clock(self) -> None:
        (self._byre.world.project / f"{CLOCK}.stop").touch()
        written = self._byre.world.project / f"{CLOCK}.last"
        last = eventually(lambda: written.exists() and written.read_text(), "the clock's last number")
        eventually(lambda: self._byre.read(CLOCK).split()[-1] == last, "the clock's last number on its screen")
        self._ledger.judge_numbers(CLOCK, self._byre.read(CLOCK, 10_000), int(last))
        for viewer in self.viewers[:2]:
            eventually(lambda viewer=viewer: b"m%s\x1b" % last.encode() in viewer.shown, "it on a viewer's terminal")
