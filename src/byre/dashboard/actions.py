"""What the keys do to sessions."""

import asyncio
from functools import partial
from typing import Any

import msgspec
from rich.text import Text

from byre.client import channel
from byre.client.async_channel import ask
from byre.client.interrupts import interrupt_shown
from byre.dashboard import keys, request_card
from byre.dashboard.background import background
from byre.dashboard.board import Request, Session, is_outside, is_running
from byre.dashboard.dialogs.answer import Answer
from byre.dashboard.dialogs.dialog import Line, Reading, Sheet, Work
from byre.dashboard.dialogs.history import History, Match
from byre.dashboard.dialogs.message import Message
from byre.dashboard.dialogs.start import Start
from byre.dashboard.lines import label, prose
from byre.dashboard.move_actions import MoveActions
from byre.dashboard.task_actions import TaskActions
from byre.local import wording
from byre.model.errors import ByreError
from byre.model.request import Reply

_BUSY = {
    "starting": "It is still starting.",
    "working": "It is working. Closing stops it in the middle of its turn.",
    "blocked": "It is in the middle of a turn, and waits for you.",
    "background": "Work that it started still runs, and will be stopped.",
}


class Actions(TaskActions, MoveActions):
    # Looking.

    async def attach(self) -> None:
        session = self._reachable
        if is_outside(session):
            went = f"Went to {session['pane']}."
            self._do(partial(self._call, went, "sessions.focus", session=session["id"], origin=channel.origin()))
        elif session["state"] == "blocked" and session["mode"] == "terminal":
            self.notice.tell(f"Attaching to {session['name']}…")
            background(self.app, partial(self._attach_once_quiet, session), replacing="attach")
        elif is_running(session) or session["state"] == "asleep":
            self.lend("attach", session["id"])
        elif session["conversation"]:
            self._do(partial(self._resume, session["id"]), f"Resuming {session['name']}…")
        else:
            resume = partial(self._resume, session["id"])
            what = label(session["title"] or session["agent"])
            await self._confirm(f"Start {session['name']} again?", [what], {"y": ("start it", resume)})

    async def _attach_once_quiet(self, session: Session) -> None:
        """A second Enter, or one that is still held, would answer the agent's dialog."""
        while not self.guard.is_quiet:
            await asyncio.sleep(0.05)
        if self.board.chosen == session["id"] and len(self.app.screen_stack) == 1:
            self.app.call_later(self.lend, "attach", session["id"])

    async def _resume(self, reference: str) -> None:
        self._started(await ask("sessions.resume", session=reference, origin=self._origin()), "Resumed")

    def _started(self, session: Session, verb: str) -> None:
        self.show(session)
        if session["state"] == "error" and session["pid"] is None:
            self.notice.warn(f"{session['name']} did not start: {session['reason']}")
        else:
            notes = session.get("notes", [])
            self.notice.tell(" ".join([f"{verb} {session['name']}. Enter attaches.", *notes]), lasting=bool(notes))

    async def history(self) -> None:
        async def resume(match: Match) -> None:
            if (session := self.board.sessions.get(match["session"])) and is_running(session):
                self.show(session)
            else:
                await self._resume(wording.reference(match))

        await self.app.push_screen(History(self.board, self.palette, resume))

    async def help(self) -> None:
        await self.app.push_screen(Sheet("Keys", keys.manual))

    # Requests.

    def _request(self, kind: str | None = None, *, at_once: bool = False) -> Request:
        """A key that settles it `at_once` must have come after the user could read it."""
        session, request = self._reachable, self.card.request
        if request is None:
            raise ByreError("invalid", f"no request is open for {session['name']}")
        if request["needs_attach"]:
            raise ByreError("unsupported", "byre cannot answer this dialog safely; Enter takes you to it")
        if kind and request["kind"] != kind:
            way = "a question: a answers it" if request["kind"] == "question" else "an approval: y or n settles it"
            raise ByreError("invalid", f"this is {way}")
        if at_once and not self.card.accepts_key():
            raise ByreError("conflict", "nothing was done: this request is new. Read it, then press again")
        return request

    async def approve(self, *, always: bool = False) -> None:
        request = self._request("approval", at_once=True)
        if always and not request["always"]:
            raise ByreError("unsupported", "the agent offers no narrow rule for this; y approves it once")
        done = f"Approved{' for good' * always}: {request['summary']}" + f". It allows {request['grants']}." * always
        await self._approve(request, "Y" if always else "y", done, always=always)

    async def _approve(self, request: Request, key: str, done: str, **scope: bool) -> None:
        approve = partial(self._call, done, "requests.approve", request=request["id"], **scope)
        if self.card.is_whole:
            self._do(approve, f"Approving: {request['summary']}")
        else:
            choice = ("next page, and at the end approve" + " for good" * any(scope.values()), approve)
            body = partial(request_card.body, request)
            await self.app.push_screen(Reading(f"Approval for {self._session['name']}", body, {key: choice}))

    async def approve_always(self) -> None:
        await self.approve(always=True)

    async def approve_for_repository(self) -> None:
        request = self._request("approval", at_once=True)
        if not (address := request.get("address")):
            raise ByreError("unsupported", "only a sandbox's request can be approved for a repository; y approves this")
        await self._approve(request, "T", f"This repository's sandboxes may reach {address}.", repository=True)

    async def deny(self) -> None:
        request = self._request()

        async def deny(reason: str) -> None:
            await self._call(f"Denied: {request['summary']}", "requests.deny", request=request["id"], reason=reason)

        if request["about"] == "limit":
            self._request(at_once=True)
            self._do(partial(self._call, "Dismissed. M still moves it.", "requests.deny", request=request["id"]))
            return
        if request.get("address") or request["trust"] or request["about"]:  # Nobody would hear a reason.
            self._request(at_once=True)
            self._do(partial(deny, ""), f"Denying: {request['summary']}")
            return
        reasons, heading = self.outbox.reasons, f"Deny: {request['summary']}"
        typed, keep = reasons.get(request["id"], ""), partial(reasons.__setitem__, request["id"])
        await self.app.push_screen(Line(heading, "deny", deny, typed, "why, if you like", keep=keep))

    async def _answer(self, request: Request, answers: list[str | Reply]) -> None:
        said = (word for one in answers for word in ((*one.chosen, one.text) if isinstance(one, Reply) else (one,)))
        done = f"Answered: {', '.join(filter(None, said))}"
        await self._call(done, "requests.answer", request=request["id"], answers=msgspec.to_builtins(answers))

    async def answer(self) -> None:
        request = self._request("question")
        draft = self.outbox.answers[request["id"]]
        await self.app.push_screen(Answer(self._session["name"], request, draft, partial(self._answer, request)))

    async def choose(self, number: int) -> None:
        request = self._request("question", at_once=True)
        if not (chosen := request_card.quick_options(request)[number - 1 : number]):
            raise ByreError("invalid", f"{number} alone does not answer this; a shows the choices")
        self._do(partial(self._answer, request, [Reply(tuple(chosen))]), f"Answering: {chosen[0]}")

    # Turns.

    async def send(self) -> None:
        await self.app.push_screen(Message(self._session, self.outbox))

    async def take_back(self) -> None:
        self._do(partial(self.outbox.take_back, self._session))

    async def interrupt(self) -> None:
        session = self._reachable
        if session["state"] not in ("working", "blocked"):
            raise ByreError("conflict", f"no turn is running in {session['name']}")

        async def interrupt() -> None:
            await interrupt_shown(session)
            self.notice.tell(f"Interrupted {session['name']}.")

        self._do(interrupt, f"Interrupting {session['name']}…")

    # Lifecycle.

    async def start(self) -> None:
        asked: set[str] = set()

        async def start(params: dict[str, Any]) -> Session:
            if params["worktree"] and params["cwd"] not in asked:
                await self._offer_trust(params["cwd"], params["host"], "Without that, it starts with no set-up.")
                asked.add(params["cwd"])
            session: Session = await ask("sessions.new", **params, origin=self._origin())
            self._started(session, "Started")
            return session

        if not self.board.loaded:
            raise ByreError("unavailable", "the daemon has not answered yet")
        await self.app.push_screen(Start(self.board, start))

    async def fork(self) -> None:
        session = self._reachable
        if not session["conversation"]:
            raise ByreError("invalid", f"{session['name']} has no conversation to fork")
        params = {"session": session["id"], "key": channel.new_key(), "origin": self._origin()}

        async def fork(name: str) -> None:
            self._started(await ask("sessions.fork", name=name.strip() or None, **params), "Forked it as")

        await self.app.push_screen(Line(f"Fork {session['name']}", "fork", fork, empty="the copy's name, if you like"))

    async def rename(self) -> None:
        session = self._session

        async def rename(name: str) -> None:
            await ask("sessions.rename", session=session["id"], name=name)

        await self.app.push_screen(Line("Rename", "rename", rename, session["name"], "empty restores the default"))

    async def sleep(self) -> None:
        name, session = self._session["name"], self._session["id"]
        self._do(partial(self._call, f"{name} is asleep.", "sessions.sleep", session=session), f"Stopping {name}…")

    async def close(self) -> None:
        session = self._session
        if is_outside(session):
            raise ByreError("unsupported", "this session runs in another terminal; quit it there, or adopt it")

        warned = session["state"] in _BUSY

        async def close(discard: bool = False) -> None:
            nonlocal warned
            if not warned and (at_stake := (await ask("sessions.show", session=session["id"]))["at_stake"]):
                warned = True
                raise ByreError("busy", f"{at_stake}. Press {'D' if discard else 'y'} again to close it all the same")
            await self._call(f"Closed {session['name']}.", "sessions.close", session=session["id"], discard=discard)
            self.outbox.keep(session, "")

        risks = [
            _BUSY.get(session["state"]),
            session["queued"] and f"{wording.counted(session['queued'], 'queued message')} will not be sent.",
            self.outbox.draft(session) and "Your draft for it will be dropped.",
        ]
        lines = [Text(f"▲ {risk}", f"bold {self.palette.amber}") for risk in risks if risk]
        kept = "Its conversation stays in history." if session["conversation"] else "It has no conversation to resume."
        choices: dict[str, tuple[str, Work]] = {"y": ("close it", close)}
        if session["base"] and not session["owner"]:
            choices["D"] = ("close it and discard its work", partial(close, True))
            kept += " For 14 days, resuming it brings discarded work back."
        await self._confirm(f"Close {session['name']}?", [*lines, Text(kept)], choices)

    async def adopt(self) -> None:
        session = self._session
        if call_off := self.board.adoptions.get(session["id"]):
            call_off()
            self.notice.tell(f"Called off the adoption of {session['name']}, unless it had begun.")
        elif is_outside(session):
            self._do(partial(self._adopt, session))
        else:
            raise ByreError("invalid", "this session does not run in another terminal")

    async def _adopt(self, session: Session) -> None:
        task = asyncio.current_task()
        assert task
        self.board.adoptions[session["id"]] = task.cancel  # The daemon stops waiting when the call is hung up.
        self.redraw()
        try:
            name = session["name"]
            await self._call(f"Adopted {name}.", "sessions.adopt", session=session["id"], origin=self._origin())
        finally:
            del self.board.adoptions[session["id"]]
            self.redraw()

    async def restore(self) -> None:
        lost = [one for one in self.board.present if one["state"] == "lost" and not self.board.is_stale(one)]

        async def restore(go_on: bool) -> None:
            results = await ask("sessions.restore", origin=self._origin(), **{"continue": go_on})
            for host in dict.fromkeys(session["host"] for session in lost if session["host"]):
                results += await ask("sessions.restore", host=host, **{"continue": go_on})
            left = [result for result in results if result["action"] in ("skipped", "failed")]
            said = [f"Restored {len(results) - len(left)} of {len(results)}." if results else "Nothing was lost."]
            said += [f"{result['session']['name']}: {result['reason']}" for result in left]
            self.notice.tell("\n".join(said), lasting=bool(left))

        if not lost:
            self._do(partial(restore, False), "Restoring…")  # The daemon also knows of agents that died outside byre.
            return
        choices: dict[str, tuple[str, Work]] = {"y": ("restore", partial(restore, False))}
        if any(one["mid_turn"] for one in lost):
            choices["g"] = ("and tell those that were in mid-turn to go on", partial(restore, True))
        mid_turn = ("was in mid-turn  ", self.palette.amber)
        lines = [
            Text.assemble(label(one["name"], "bold"), "  ", *[mid_turn] * one["mid_turn"], prose(one["reason"], "dim"))
            for one in lost
        ]
        await self._confirm(f"Restore {wording.counted(len(lost), 'lost session')}?", lines, choices)
