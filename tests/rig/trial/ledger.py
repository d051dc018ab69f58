"""What was asked, what came of it, and which faults may excuse a turn that did not end well."""

import contextlib
import math
import re
import threading
import time
from collections import Counter
from dataclasses import dataclass, field

from rig.model import Model

EVERY_SESSION = "*"


@dataclass
class Message:
    number: int
    session: str
    reply: str  # The one that the model will give.
    began: float = field(default_factory=time.monotonic)
    ended: float = math.inf
    outcome: str = "unanswered"  # The turn's, or `refused` if byre said that nothing was sent, or `unknown`.
    said: str = ""  # The reply or the error.
    accepted: bool = False  # `send` returned the turn.


@dataclass
class Harm:
    kind: str
    session: str
    began: float = field(default_factory=time.monotonic)
    ended: float = math.inf


class Ledger:
    def __init__(self, model: Model) -> None:
        self.counts: Counter[str] = Counter()
        self.violations: list[str] = []
        self._model = model
        self._messages: list[Message] = []
        self._harms: list[Harm] = []
        self._heard: Counter[int] = Counter()
        self._lock = threading.Lock()

    def count(self, what: str, many: int = 1) -> None:
        with self._lock:
            self.counts[what] += many

    def require(self, holds: object, otherwise: str) -> None:
        if not holds:
            self.violations.append(otherwise)
            print(f"{time.strftime('%T')} VIOLATION: {otherwise}", flush=True)

    def message(self, session: str, reply: str) -> Message:
        with self._lock:
            number = len(self._messages)
            self._messages.append(Message(number, session, reply.format(number)))
            return self._messages[-1]

    @contextlib.contextmanager
    def harm(self, kind: str, session: str = EVERY_SESSION):
        self._harms.append(harm := Harm(kind, session))
        self.count(kind)
        try:
            yield
        finally:
            harm.ended = time.monotonic()

    def harms(self, session: str, began: float, ended: float = math.inf) -> set[str]:
        return {
            harm.kind
            for harm in self._harms
            if harm.session in (session, EVERY_SESSION) and harm.began <= ended and began <= harm.ended
        }

    def read_model_log(self) -> None:
        """Empties it, since each request holds its whole conversation."""
        while self._model.requests:
            request = self._model.requests.pop(0)
            # An agent may put a message that was cut short before the next one.
            if request.tools and (numbers := re.findall(r"message-(\d+)", request.prompt)):
                self._heard[int(numbers[-1])] += numbers.count(numbers[-1])

    def judge_turns(self) -> None:
        self.read_model_log()
        for message in self._messages:
            heard, harms = self._heard[message.number], self.harms(message.session, message.began, message.ended)
            told = f"{message}, heard {heard} times, during {sorted(harms)}"
            self.count(f"turns {message.outcome}")
            self.require(heard <= 1, f"a turn was doubled: {told}")
            if message.outcome == "done":
                self.require(heard and message.said.strip() == message.reply, f"a turn has the wrong reply: {told}")
            elif message.outcome == "refused":
                self.require(not heard, f"a refused turn was sent: {told}")
                self.require(harms, f"a turn was refused for no reason: {told}")
            else:
                excuses = {"database damaged"}
                if message.outcome in ("failed", "interrupted"):
                    excuses.add("keepers killed")
                elif message.outcome == "unknown" and not message.accepted:
                    excuses.add("disk filled")
                self.require(harms & excuses, f"a turn was lost: {told}")

    def judge_numbers(self, name: str, text: str, last: int | None) -> None:
        """With no `last`, the program was cut short, and any beginning will do."""
        shown = text.split()
        wanted = [str(number) for number in range(1, (len(shown) if last is None else last) + 1)]
        first = next((at for at, pair in enumerate(zip(shown, wanted, strict=False)) if pair[0] != pair[1]), len(shown))
        around = shown[max(0, first - 2) : first + 3]
        self.require(shown == wanted, f"{name} shows {len(shown)} of {len(wanted)} numbers; at {first + 1}: {around}")
        self.count("numbers checked", len(shown))
