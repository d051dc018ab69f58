"""The inbox: every session's open requests. Each is settled once, by whoever is first, and never by byre itself."""

import asyncio
import secrets
from collections.abc import Callable, Sequence
from typing import Literal

from byre.model.errors import ByreError
from byre.model.facts import Fact, RequestClosed, RequestOpened, Settlement, TurnEnded
from byre.model.names import one_line
from byre.model.request import Request, RequestRecord, fit_answers
from byre.sessions.events import Events
from byre.sessions.registry import Channel, Entry, Registry
from byre.sessions.screen_run import ScreenRun
from byre.sessions.turns import Turns
from byre.store.journal import Journal
from byre.system.clock import clock

Decision = Literal["approve", "always", "deny", "answer"]

# A dialog and the hook that can answer it come at nearly the same time, in either order.
_HOOK_LAG = 3.0
_CLOSED = {"approve": "approved", "always": "approved for good", "deny": "denied", "answer": "answered"}
_UNATTENDED = "Nobody is here to approve this. Do without it."


class Requests:
    def __init__(self, registry: Registry, journal: Journal, events: Events, turns: Turns) -> None:
        self._registry = registry
        self._journal = journal
        self._events = events
        self._turns = turns
        self._open: dict[str, RequestRecord] = journal.load("open_requests", RequestRecord)
        self._timers: dict[str, asyncio.TimerHandle] = {}
        self._answered_at: dict[str, float] = {}
        self.on_open: list[Callable[[RequestRecord], None]] = []
        registry.on_change.append(self._reconcile)
        registry.on_fact.append(self._heard)

    def all(self) -> list[Request]:
        return [record.request for record in self._open.values() if self._registry.get(record.request.session)]

    @property
    def records(self) -> list[RequestRecord]:
        return list(self._open.values())

    def mark_told(self, record: RequestRecord) -> None:
        record.told = True
        self._journal.put("open_requests", record.request.id, record)

    def _of(self, entry: Entry) -> list[RequestRecord]:
        return [record for record in self._open.values() if record.request.session == entry.id]

    def _heard(self, entry: Entry, fact: Fact, at: float, channel: Channel) -> None:
        if isinstance(fact, RequestOpened):
            dialogs = [record for record in self._of(entry) if record.opened is None]
            for dialog in dialogs:
                self._close(entry, dialog, "replaced by a request that can be answered from here")
            self._add(entry, fact, at, answerable=True).told = any(dialog.told for dialog in dialogs)
        elif isinstance(fact, RequestClosed | TurnEnded):
            for record in self._of(entry):
                over = at >= clock.from_wall(record.request.created) if isinstance(fact, TurnEnded) else False
                if record.opened and (over or (isinstance(fact, RequestClosed) and record.opened.key == fact.key)):
                    self._close(entry, record, "withdrawn by the agent")

    def _add(self, entry: Entry, opened: RequestOpened, at: float, *, answerable: bool) -> RequestRecord:
        active = self._turns.queue(entry).active
        request = Request(
            id=secrets.token_hex(4),
            session=entry.id,
            kind=opened.kind,
            summary=one_line(opened.summary),
            detail=opened.detail,
            questions=opened.questions,
            always=opened.always,
            needs_attach=not answerable,
            turn=active.turn.id if active else None,
            created=clock.to_wall(at),
            observed=entry.is_observed,
        )
        record = self._open[request.id] = RequestRecord(request, entry.record.run.id, opened if answerable else None)
        self._journal.put("open_requests", request.id, record)
        self._events.emit("request.opened", entry.id, request, request.turn)
        if active and active.deny_requests and answerable:
            asyncio.get_running_loop().call_soon(self._deny_unattended, entry, record)
        else:
            self._tell_turn(entry)
        for listener in self.on_open:
            listener(record)
        return record

    def _deny_unattended(self, entry: Entry, record: RequestRecord) -> None:
        if not record.closed:
            self._settle(entry, record, Settlement("deny", _UNATTENDED))

    def _close(self, entry: Entry, record: RequestRecord, how: str) -> None:
        request, record.closed = record.request, how
        del self._open[request.id]
        if record.opened and entry.run and entry.run.record.id == record.run:
            entry.run.release_hook(record.opened.key)
        self._journal.delete("open_requests", request.id)
        self._journal.put("closed_requests", request.id, how)
        self._events.emit("request.closed", entry.id, {"id": request.id, "how": how}, request.turn)
        self._tell_turn(entry)

    def _tell_turn(self, entry: Entry) -> None:
        requests = [record.request for record in self._of(entry)]
        if active := self._turns.queue(entry).active:
            active.turn.request = requests[0] if requests else None
            self._journal.put("open_turns", active.turn.id, active)
            self._turns.moved(active)

    def _reconcile(self, entry: Entry) -> None:
        """In a terminal, only the state tells that a dialog has opened, or that the keyboard has answered it."""
        run, now = entry.record.run, clock.now()
        for record in self._of(entry):
            if record.run != run.id or run.stop:
                self._close(entry, record, "stale: the run that asked has stopped")
        if not isinstance(entry.run, ScreenRun) or run.stop:
            return
        verdict, records = entry.run.verdict, self._of(entry)
        blocked = run.activity == "blocked"
        for record in records:
            if blocked and not record.shown:
                record.shown = True
                self._journal.put("open_requests", record.request.id, record)
            elif (blocked and not record.opened and record.request.summary != one_line(run.reason)) or (
                not blocked
                and (record.shown or (entry.run.current and now > clock.from_wall(record.request.created) + _HOOK_LAG))
            ):
                self._close(entry, record, "settled at the keyboard")
            elif not blocked:
                self._reconcile_later(entry)
        if blocked and not self._of(entry):
            hook_due = (
                run.hooked and entry.run.agent.adapter.asks_by_hook and verdict.block in ("permission", "question")
            )
            if hook_due and now < max(entry.since, self._answered_at.get(entry.id, 0.0)) + _HOOK_LAG:
                self._reconcile_later(entry)
            else:
                kind: Literal["approval", "question"] = "question" if verdict.block == "question" else "approval"
                with entry.run.screen as emulator:
                    dialog = RequestOpened("", kind, run.reason, emulator.text())
                self._add(entry, dialog, now, answerable=False).shown = True

    def _reconcile_later(self, entry: Entry) -> None:
        def again() -> None:
            del self._timers[entry.id]
            self._reconcile(entry)

        if entry.id not in self._timers:
            self._timers[entry.id] = asyncio.get_running_loop().call_later(_HOOK_LAG / 6, again)

    async def settle(self, reference: str, decision: Decision, reason: str = "", texts: Sequence[str] = ()) -> Request:
        record = await self._find(reference)
        request, entry = record.request, self._registry.get(record.request.session)
        assert entry
        if request.needs_attach:
            way = "focus" if request.observed else "attach"
            raise ByreError("unsupported", f"byre cannot answer this dialog safely; use `byre {way} {entry.id}`")
        if request.kind == "question" and decision in ("approve", "always"):
            raise ByreError("invalid", f"this is a question; use `byre answer {request.id} TEXT`")
        if request.kind == "approval" and decision == "answer":
            raise ByreError("invalid", f"this asks for approval; use `byre approve {request.id}` or `byre deny`")
        if decision == "always" and not request.always:
            raise ByreError("unsupported", "the agent offers no lasting approval for this; approve it without --always")
        answers = fit_answers(request.questions, texts) if decision == "answer" else ()
        self._settle(entry, record, Settlement(decision, reason, answers))
        self._registry.seen(entry)
        return request

    def _settle(self, entry: Entry, record: RequestRecord, settlement: Settlement) -> None:
        run, opened = entry.run, record.opened
        assert run and opened
        self._answered_at[entry.id] = clock.now()
        record.opened = None  # From here on, nothing else releases or withdraws it.
        self._close(entry, record, _CLOSED[settlement.decision])
        run.settle(opened, settlement)
        self._reconcile_later(entry)

    async def _find(self, reference: str) -> RequestRecord:
        matches = [self._open[request.id] for request in self.all() if reference and request.id.startswith(reference)]
        if len(matches) == 1:
            return matches[0]
        if matches:
            raise ByreError("conflict", f"{reference!r} could mean any of {', '.join(m.request.id for m in matches)}")
        if how := await self._journal.get("closed_requests", reference, str):
            raise ByreError("conflict", f"request {reference} is no longer open: it was {how}")
        raise ByreError("not_found", f"there is no request {reference!r}; `byre inbox` lists the open ones")
