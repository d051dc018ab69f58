"""What the turn queue and the inbox need of a run, whatever its mode."""

from abc import ABC, abstractmethod
from typing import Literal, NamedTuple

from byre.model.facts import RequestOpened, Settlement
from byre.model.turn import TurnRecord
from byre.model.words import Outcome


class Over(NamedTuple):
    outcome: Outcome
    reply: str = ""
    error: str = ""


Progress = Over | Literal["accepted"] | None


class Driver(ABC):
    """Hands turns to an agent: over its protocol, or by typing."""

    needs_watching = False  # The agent may never say that it has taken a turn, or finished it.

    def check(self, message: str = "") -> None:  # noqa: B027
        """Raise ByreError if there is no point in queueing this message, or in trying to reach the agent."""

    @abstractmethod
    def obstacle(self) -> str | None:
        """Why an agent that is idle cannot be handed a turn right now."""

    def refusal(self, message: str) -> str | None:
        """Why this message could not arrive whole and as one."""
        return None

    @abstractmethod
    def hand_over(self, record: TurnRecord, message: str) -> None: ...

    def is_start_of(self, record: TurnRecord, message: str, prompt: str, at: float) -> bool:
        """Whether the turn that the agent began with `prompt` is the one that it was handed."""
        return True

    def watch(self, record: TurnRecord, message: str, said: list[str]) -> Progress:
        """What has become of a turn, as far as can be told without the agent's word. `said` is its newest message."""
        return None

    def by_appearance(self, record: TurnRecord) -> Over:
        """How a turn has ended, when the agent's own account of that cannot be read."""
        raise NotImplementedError

    @property
    def reads_cut_replies(self) -> bool:
        """`watch` ends a turn that has a `cut_at`, with what the screen shows of its reply."""
        return False

    def turn_over(self, message: str, outcome: Outcome) -> None:  # noqa: B027
        """A turn that it was handed has ended."""

    @abstractmethod
    def interrupt(self) -> None: ...

    @abstractmethod
    def settle(self, request: RequestOpened, settlement: Settlement | None) -> None:
        """With no settlement, the request has been closed in some other way."""
