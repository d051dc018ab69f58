"""What follows a usage limit: a move to a fallback, or else a question in the inbox."""

import asyncio
from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime

from msgspec import Struct, structs

from byre.agents.configuration import Configuration
from byre.core.callers import Tell, ignore_progress
from byre.core.events import Events
from byre.core.registry import Registry
from byre.core.session import Changed, Session
from byre.core.signals import Signals
from byre.lifecycle.supervisor import Reason
from byre.model.errors import ByreError
from byre.model.facts import Question, RequestOpened
from byre.model.request import Reply, Request, RequestRecord, fit_answers
from byre.model.turn import Turn
from byre.moves.accounts import Accounts
from byre.moves.agents import AgentMoves
from byre.system.commands import locate
from byre.turns.requests import Decision, Requests
from byre.turns.turns import Turns

WAIT = "wait for the reset"


class Limits(Struct):
    registry: Registry
    configuration: Configuration
    events: Events
    signals: Signals
    accounts: Accounts
    moves: AgentMoves
    turns: Turns
    requests: Requests
    _handling: set[Session] = set()

    def start(self) -> None:
        for session in self.registry:
            self.on_changed(Changed(session))

    def fallbacks(self, *agents: str | None) -> list[str]:
        """Those of these agents that are not known to be at a limit themselves."""
        catalog = self.configuration.catalog
        listed = (name for agent in agents if agent for name in catalog.running(agent, None).adapter.fallback)
        return [name for name in dict.fromkeys(listed) if not self.accounts.held_until(name)]

    def _fallbacks_of(self, session: Session) -> list[str]:
        agent = session.record.spec.agent
        return [name for name in self.fallbacks(agent, session.record.fell_back_from) if name != agent]

    def on_changed(self, signal: Changed) -> None:
        session = signal.session
        if session in self.moves.under_way:
            return
        cut_off = session.record.cut_off if session.state != "ended" else None
        if cut_off is None:
            for record in self.requests.own(session, "limit"):
                self.requests.close(session, record, "withdrawn: the session has moved on")
        elif _is_unhandled(session) and session not in self._handling:
            self._handling.add(session)
            session.tasks.spawn(self._handle(session))

    async def _handle(self, session: Session) -> None:
        cut_off, problems, agent = session.record.cut_off, [], session.record.spec.agent
        assert cut_off
        try:
            for name in self._fallbacks_of(session):
                try:
                    first = session.record.fell_back_from or agent
                    notes = await self.moves.switch(session, name, Reason(), fell_back_from=first)
                except ByreError as error:
                    problems.append(f"It could not fall back to {name}: {error.cause}")
                else:
                    message = "; ".join([f"{session.name}: {agent} met its usage limit", *notes])
                    self.events.emit("warning", session.id, {"message": message})
                if session.record.cut_off != cut_off or session.state == "ended":
                    return
            choices = [] if session.record.task else await self._choices(session)  # A task waits by itself.
            if session.record.cut_off == cut_off:
                self._ask(session, choices, problems)
        finally:
            if session.record.cut_off == cut_off:  # Also after a fault, which would only come again.
                session.set_cut_off(structs.replace(cut_off, is_handled=True))
            self._handling.discard(session)
            session.signal(Changed)

    async def _choices(self, session: Session) -> list[str]:
        """Other accounts of its agent come first."""
        env, spec, choices = session.env or {}, session.record.spec, []
        kind = self.configuration.catalog.running(spec.agent, spec.like).adapter.name
        agents = [each for each in self.configuration.catalog if each.name != spec.agent and not each.is_plain]
        installed = await asyncio.to_thread(lambda: [each for each in agents if locate(each.program(env)[0], env)])
        for agent in sorted(installed, key=lambda each: each.adapter.name != kind):
            with suppress(ByreError):
                if not self.accounts.held_until(agent.name):
                    choices.append((await self.moves.target(session, agent.name, None)).agent.name)
        return choices

    def _ask(self, session: Session, choices: list[str], problems: list[str]) -> None:
        for record in self.requests.own(session, "limit"):
            self.requests.close(session, record, "replaced by a later question")
        for problem in problems:
            self.events.emit("warning", session.id, {"message": f"{session.name}: {problem}"})
        resets_at = session.shown.resets_at
        may_wait = resets_at and not (session.record.task or self.turns.continues_at_reset(session))
        if options := (*choices, *[WAIT] * bool(may_wait)):
            until = f" until {datetime.fromtimestamp(resets_at):%a %H:%M}" if resets_at else ""
            text = f"{session.shown.agent} is at its usage limit{until}. How should it carry on?"
            detail = ["Another account gets this conversation, and another agent a handover."] * bool(choices)
            question = Question(text, options, free_text=False)
            opened = RequestOpened("", "question", text, "\n".join(detail + problems), (question,))
            self.requests.mark_told(self.requests.add_own(session, "limit", opened))  # As the failure of its turn.

    async def settle(
        self, record: RequestRecord, decision: Decision, texts: Sequence[str | Reply], tell: Tell
    ) -> Request:
        request, session = record.request, self.registry.find(record.request.session)
        if decision in ("approve", "always"):
            raise ByreError("invalid", "this is a question", f"use `byre answer {request.id} TEXT`")
        if decision == "answer" and (cut_off := session.record.cut_off):
            ((choice,),) = fit_answers(request.questions, texts)
            if choice != WAIT:
                for note in await self.moves.switch(session, choice, Reason(tell=tell)):
                    tell("progress", note)
            elif (session.shown.resets_at or 0) > session.clock.wall():
                session.set_cut_off(structs.replace(cut_off, waits=True))
            else:
                self.turns.go_on(session)
        if not record.closed:
            self.requests.close(session, record, "answered" if decision == "answer" else "denied")
        return request

    async def successor(self, turn: Turn, *, at_reset: bool, tell: Tell = ignore_progress) -> Turn | None:
        """The turn that carries this one on: after a fallback, or if the caller waits `at_reset`, after that."""
        if not (turn.limited and (session := self.registry.get(turn.session))):
            return None

        def is_due() -> bool:
            if not ((cut_off := session.record.cut_off) and cut_off.turn == turn.id) or session.state == "ended":
                return session in self.moves.under_way
            waits = at_reset and session.is_running and session.shown.resets_at
            falls_back = _is_unhandled(session) and (session in self.moves.under_way or self._fallbacks_of(session))
            return bool(falls_back or (waits and self.turns.continues_at_reset(session)))

        if is_due():
            tell("progress", f"{session.name} has met a usage limit, and will carry on")
        await self.signals.until(Changed, lambda: not is_due())
        return await self.turns.find(later) if (later := session.record.went_on.get(turn.id)) else None


def _is_unhandled(session: Session) -> bool:
    cut_off = session.record.cut_off
    is_down = not session.is_running and session.was_stopped_by_shutdown  # Nothing comes back unasked after a reboot.
    return bool(cut_off and not (cut_off.is_handled or session.is_observed or session.record.run.plain or is_down))
