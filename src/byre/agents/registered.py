"""An agent whose own files say which conversation each of its processes has open."""

from collections.abc import Container, Iterator
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from byre.agents import places
from byre.agents.adapter import Running
from byre.agents.defined import DefinedAgent
from byre.model.facts import Conversation, Fact
from byre.system import processes

_CLOCK_SLACK = 2.0


class Entry(NamedTuple):
    opened: float
    pid: int
    conversation: str


class RegisteredAgent(DefinedAgent, frozen=True):
    def entries(self, store: Path) -> Iterator[Entry]:
        """A killed agent leaves its own behind."""
        raise NotImplementedError

    def _live(self, store: Path) -> list[Entry]:
        """Newest first. An entry that is older than its pid's process was another's."""
        named = (entry for entry in self.entries(store) if 0 < entry.pid < 2**31 and self.is_id(entry.conversation))
        sound = (entry for entry in named if processes.identify(entry.pid))
        return sorted(
            (entry for entry in sound if entry.opened >= places.started_at(entry.pid) - _CLOCK_SLACK), reverse=True
        )

    def running(self, store: Path, among: Container[str] | None = None) -> list[Running]:
        return [
            Running(entry.pid, entry.conversation, self._is_interactive(entry.pid))
            for entry in self._live(store)
            if among is None or entry.conversation in among
        ]

    def _is_interactive(self, pid: int) -> bool:
        return processes.is_in_front(pid) and not self.is_one_off(processes.argv(pid)[1:])

    def inspect(self, pid: int, store: Path) -> list[Fact]:
        if places.as_seen_by(pid, store)[0] != pid:
            return self._inspect_sandboxed(pid, store)
        newest = {entry.pid: entry.conversation for entry in reversed(self._live(store))}
        inner = places.unwrap(pid, self.programs[0]) if newest else ()
        return [Conversation(newest[each]) for each in islice((each for each in inner if each in newest), 1)]

    def _inspect_sandboxed(self, pid: int, store: Path) -> list[Fact]:
        """Two sandboxes give out the same pids, so only entries that no other run can make tell anything."""
        for each in places.unwrap(pid, self.programs[0]) if self.confined.per_run else ():
            own_pid, own_store = places.as_seen_by(each, store)
            if own := [entry for entry in self.entries(own_store) if entry.pid == own_pid]:
                return [Conversation(newest) for newest in [max(own).conversation] if self.is_id(newest)]
        return []

    def left_stale_files(self, pid: int, store: Path) -> bool:
        return any(entry.pid == pid for entry in set(self.entries(store)) - set(self._live(store)))
