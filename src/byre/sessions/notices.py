"""Deciding when a person is to be nudged. The `notice` event is committed with its mark, so each comes once.

The daemon that owns a session decides, since it alone knows who types and who waits. Any daemon may deliver.
"""

import asyncio
from collections.abc import Callable

from byre.model.names import one_line
from byre.model.notice import Notice, Occasion
from byre.model.request import RequestRecord
from byre.sessions.events import Events
from byre.sessions.registry import Entry, Registry
from byre.sessions.requests import Requests
from byre.sessions.turns import Turns
from byre.system.clock import clock

A_WHILE = 60.0  # Somebody who typed this recently is still there. A request this old has been overlooked.
_GRACE = 1.0  # For a caller to collect the reply, or for the next turn to begin.


class Notices:
    def __init__(self, registry: Registry, events: Events, turns: Turns, requests: Requests) -> None:
        self._registry = registry
        self._events = events
        self._turns = turns
        self._requests = requests
        self._due: set[Entry] = set()
        registry.on_change.append(self._changed)
        requests.on_open.append(self._opened)

    def start(self) -> None:
        for entry in self._registry:
            self._changed(entry)
        for record in self._requests.records:
            self._opened(record)

    def _changed(self, entry: Entry) -> None:
        if entry not in self._due and self._untold_ending(entry):
            self._due.add(entry)
            _later(_GRACE, lambda: self._consider_ending(entry))

    def _untold_ending(self, entry: Entry) -> tuple[Occasion, str] | None:
        record, run = entry.record, entry.record.run
        occasion = _occasion(entry)
        mark = f"{occasion} {run.id} {run.busy_at} {record.state == 'lost'}"
        return (occasion, mark) if occasion and mark != record.attention.told else None

    def _consider_ending(self, entry: Entry) -> None:
        self._due.remove(entry)
        if self._registry.get(entry.id) and (untold := self._untold_ending(entry)):
            occasion, entry.record.attention.told = untold
            self._registry.save(entry)
            if not _is_attended(entry, entry.since):
                self._tell(entry, occasion, (occasion == "finished" and entry.reply) or entry.shown.reason)

    def _opened(self, record: RequestRecord) -> None:
        _later(_GRACE, lambda: self._consider_request(record))

    def _consider_request(self, record: RequestRecord) -> None:
        request = record.request
        if record.closed or record.told or (entry := self._registry.get(request.session)) is None:
            return
        created = clock.from_wall(request.created)
        left = created + A_WHILE - clock.now()
        asked = min(created, entry.since) if entry.record.state == "blocked" else created
        if left > 0 and (_is_attended(entry, asked) or self._turns.is_awaited(request.turn)):
            _later(left, lambda: self._consider_request(record))
        else:
            self._requests.mark_told(record)
            self._tell(entry, "blocked", request.summary)

    def _tell(self, entry: Entry, occasion: Occasion, text: str) -> None:
        agent, text = entry.shown.agent, one_line(text[:2000], 200)
        notice = Notice(occasion=occasion, session=entry.id, name=entry.name, agent=agent, text=text)
        self._events.emit("notice", entry.id, notice)


def _later(delay: float, callback: Callable[[], None]) -> None:
    asyncio.get_running_loop().call_later(delay, callback)


def _is_attended(entry: Entry, since: float) -> bool:
    return clock.now() - entry.record.run.evidence.typed_at < A_WHILE or entry.awaited_at >= since


def _occasion(entry: Entry) -> Occasion | None:
    record = entry.record
    if record.state == "lost":
        # A machine that goes down loses them all, which `ls` says once.
        return None if entry.went_with_the_machine else "failed"
    if not record.attention.unread:
        return None
    if record.state == "error" or (record.state == "ended" and entry.shown.exit_code):
        return "failed"
    if record.state == "ended":
        return "finished"
    # A server that logs a line now and then has finished nothing.
    has_turns = entry.holds_agent or (entry.run is not None and entry.run.agent.is_shell)
    at_rest = record.state in ("idle", "background") and entry.is_running and not entry.queued
    return "finished" if has_turns and at_rest else None
