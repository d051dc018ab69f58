"""Follows a run's conversation by its screen and its agent's store, where nothing names it."""

import asyncio
from collections import deque
from collections.abc import Iterable
from pathlib import Path

from byre.agents import matching, places
from byre.model.facts import Cleared, Fact
from byre.model.process import Process
from byre.runs.console import Console
from byre.runs.run import Run

_TRANSCRIPT_TRAILS, _SCREEN_TRAILS = 3.0, 1.5
_LINES = 200


class ConversationFinder:
    def __init__(self, run: Run, console: Console, peers: Iterable[Run]) -> None:
        self._run = run
        self._console = console
        self._peers = peers
        self._clock = run.session.clock
        self._prodded: deque[float] = deque(maxlen=4)
        self._looked_at = self._named_at = 0.0
        self._known = run.session.record.conversation
        self._has_shown_one = run.evidence.turn_at > 0

    def _rivals(self) -> list[Run]:
        """The other agents in this folder whose conversations are not known."""
        spec = self._run.session.record.agent_spec
        return [
            peer
            for peer in self._peers
            if peer is not self._run and peer.console and peer.session.is_running
            if not peer.session.record.conversation
            and ((other := peer.session.record.agent_spec).store, other.cwd) == (spec.store, spec.cwd)
        ]

    def obstacle(self) -> str | None:
        """Two conversations that began with the same words at the same moment could not be told apart."""
        if self._run.session.record.conversation or not self._run.agent.adapter.anonymous:
            return None
        since = self._clock.now() - matching.SPACING
        is_contested = any(rival.evidence.prompted_at > max(since, 0) for rival in self._rivals())
        return "another session in this folder is beginning its conversation" if is_contested else None

    async def follow(self, process: Process, store: Path | None) -> None:
        for fact in await self._find(process, store):
            self._run.note(fact, self._clock.now(), "file")
            self._known = self._run.session.record.conversation

    async def _find(self, process: Process, store: Path | None) -> list[Fact]:
        run, stored, now = self._run, self._run.session.record, self._clock.now()
        if not (store and run.agent.adapter.reader and run.evidence.ready):
            return []
        if stored.conversation != self._known:  # A file has named another, and the screen may be yet to follow.
            self._known, self._named_at = stored.conversation, now
            self._prodded.clear()
        self._note_prods()
        if now < self._named_at + _SCREEN_TRAILS:
            return []
        if (sighting := run.evidence.sighting) and sighting.blank:
            return [Cleared()] if self._has_shown_one and stored.conversation else []
        self._has_shown_one |= sighting is not None and sighting.activity != "blocked"
        is_idle = run.record.activity in ("idle", "error")
        is_followed = stored.conversation and run.evidence.turn_at and not run.evidence.ending and not is_idle
        if is_followed or (
            is_idle and self._looked_at > max(self._console.last_output, run.caught_up_at) + _TRANSCRIPT_TRAILS
        ):
            return []
        self._looked_at, current = now, stored.conversation
        found = await asyncio.to_thread(matching.identify, run.agent.adapter, store, self._clues(process, is_idle))
        is_free = found and found.id not in self._taken()
        return [found] if found and is_free and current == stored.conversation and not run.record.stop else []

    def _note_prods(self) -> None:
        run = self._run
        entered = 0.0 if run.record.drafting else run.evidence.typed_at
        working = run.session.since if run.record.activity in ("working", "blocked") else 0.0
        for at in sorted((run.evidence.prompted_at, entered, working)):
            if at > max(self._prodded, default=self._named_at):
                self._prodded.append(at)

    def _taken(self) -> set[str | None]:
        others = (peer.session for peer in self._peers if peer is not self._run and peer.session.is_running)
        return {self._run.session.record.forked_from, *(other.record.conversation for other in others)}

    def _clues(self, process: Process, is_idle: bool) -> matching.Clues:
        evidence, stored, to_wall = self._run.evidence, self._run.session.record, self._clock.to_wall
        message = self._console.last_message if evidence.typed_at < evidence.prompted_at else ""
        return matching.Clues(
            stored.agent_spec.cwd,
            started=places.started_at(process.pid) - 1,
            now=self._clock.wall(),
            screen=self._console.text(None if is_idle else _LINES),
            is_idle=is_idle,
            current=stored.conversation,
            taken=self._taken() - {stored.conversation},
            rivals=[
                rival.console.text(_LINES) for rival in self._rivals() if rival.console and rival.session.record.spoken
            ],
            prodded=[to_wall(at) for at in self._prodded],
            sent=(to_wall(evidence.prompted_at), message) if message else None,
        )
