"""The bookkeeping that every transcript reader shares: which turn is open, and how it would end."""

from collections.abc import Iterable

from msgspec import structs

from byre.agents.adapter import TranscriptReader
from byre.model.facts import Fact, Text, TurnEnded, TurnStarted, Used
from byre.model.usage import Usage


class TurnReader(TranscriptReader):
    open: bool | None = None  # None until the first boundary: reading may have begun inside a turn.
    ending: TurnEnded | None = None  # How the open turn ends if nothing more comes. None while it is in mid-work.
    reply: str = ""  # The open turn's newest message.

    def rest(self) -> list[Fact]:
        return self._end(self.ending or TurnEnded("interrupted")) if self.open else []

    def finish(self) -> list[Fact]:
        return self.rest() if self.ending and not self.marks_endings else []

    def _begin(self, prompt: str | None, at: float | None) -> list[Fact]:
        facts = self.rest()
        self.open = True
        return [*facts, TurnStarted(prompt, at)]

    def _work(self, at: float | None) -> list[Fact]:
        """The agent is at work, so a turn is open and goes on."""
        facts = self._begin(None, at) if self.open is False else []
        self.open, self.ending = True, None
        return facts

    def _say(self, words: str, fresh: bool = True) -> list[Fact]:
        if not words:
            return []
        if self.reply and not fresh:
            self.reply += f"\n{words}"
            return [Text(f"\n{words}")]
        self.reply = words
        return [Text(words, fresh=True)]

    def _end(self, ending: TurnEnded) -> list[Fact]:
        facts: list[Fact] = [] if self.open is False else [structs.replace(ending, reply=ending.reply or self.reply)]
        self.open, self.ending, self.reply = False, None, ""
        return facts


def only_tokens(facts: Iterable[Fact]) -> list[Fact]:
    """Of what a sub-agent's records say, nothing else is the session's."""
    spent = (fact for fact in facts if isinstance(fact, Used) and fact.adds)
    return [
        structs.replace(used, usage=Usage(input_tokens=used.usage.input_tokens, output_tokens=used.usage.output_tokens))
        for used in spent
    ]
