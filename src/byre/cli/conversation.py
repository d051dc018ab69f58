"""`attach` on a headless session: the conversation as it streams, above a line to type in."""

import asyncio
import re
import subprocess
import sys
from collections.abc import Awaitable
from pathlib import Path

from prompt_toolkit import PromptSession
from prompt_toolkit.application import run_in_terminal
from prompt_toolkit.buffer import Buffer
from prompt_toolkit.key_binding import KeyBindings, KeyPressEvent
from rich.text import Text

from byre.cli import look
from byre.cli.talk import Json, called
from byre.client.async_channel import ask, follow
from byre.client.channel import new_key, origin
from byre.client.interrupts import interrupt_shown
from byre.config.settings import Settings, load_settings
from byre.local import wording
from byre.local.guard import IN_VIEW_FOR, Guard
from byre.model.errors import ByreError
from byre.model.printable import printable
from byre.system.paths import Home

_EARLIER_TURNS = 20
_TOOL_LINES = 8
_BETWEEN_READS = 0.03
_REQUEST_CHANGED = "nothing was done: the request changed as you typed. Look again; ↑ brings your line back"
_QUOTED = re.compile(r'"([^"]+)"')
_BARE_VERDICTS = ("y", "yes", "a", "always", "n", "no")
_REPOSITORY = ("r", "repository")
_VERDICT = re.compile(r"(?:(y|yes)|(a|always)|(?:n|no)(?:[\s,:]+(.*))?)", re.IGNORECASE | re.DOTALL)


class _View:
    def __init__(self, session: Json, watching: bool) -> None:
        self._session = session
        self._watching = watching
        self._requests: list[Json] = []
        self._answers: list[str | dict[str, str]] = []
        self._guard, self._turn_guard = Guard(), Guard()
        # When the line was begun: the request that it would answer, and whether that had only just come or gone.
        self._begun: tuple[str | None, bool] | None = None
        self._line = ""  # The agent's unfinished line, which is shown above the prompt until it is whole.
        self._cursor: str | None = None
        self._printed: dict[str, int] = {}  # How much of each passage's text, by its id.
        self._changed, self._reading = asyncio.Event(), asyncio.Lock()
        self._out = look.console()
        self._prefix = _prefix()
        self._input: PromptSession[str] = PromptSession(
            self._prompt, key_bindings=self._bindings(), bottom_toolbar=self._toolbar, erase_when_done=True
        )
        self._input.default_buffer.on_text_changed += self._edited

    @property
    def _open_request(self) -> str | None:
        return self._requests[0]["id"] if self._requests else None

    def _edited(self, line: Buffer) -> None:
        self._begun = (self._begun or (self._open_request, self._guard.target_is_new)) if line.text else None

    def _set_requests(self, requests: list[Json]) -> None:
        before, self._requests = self._open_request, requests
        if self._open_request != before:
            self._answers = []
            self._guard.target_changed()
            asyncio.get_running_loop().call_later(IN_VIEW_FOR + 0.01, self._input.app.invalidate)

    def _bindings(self) -> KeyBindings:
        bindings = KeyBindings()

        prefix = "c-@" if self._prefix == " " else f"c-{self._prefix}"

        @bindings.add(prefix, "e")
        async def shell(event: KeyPressEvent) -> None:
            command = [sys.executable, "-P", "-m", "byre", "exec", self._session["id"]]
            await run_in_terminal(lambda: subprocess.call(command), in_executor=True)

        @bindings.add(prefix, "d")
        def detach(event: KeyPressEvent) -> None:
            event.app.exit(exception=EOFError)

        @bindings.add("<sigint>")  # Ctrl-C while a line is being printed, when the terminal is not raw.
        @bindings.add("c-c")
        async def interrupt(event: KeyPressEvent) -> None:
            repeat = self._guard.is_repeat("c-c")
            if event.current_buffer.text:
                event.current_buffer.text = ""
            elif self._watching or repeat:
                return
            elif self._turn_guard.target_is_new:
                await self._print(wording.passage("error", "nothing was interrupted: that turn had just ended"))
            else:
                await self._report(interrupt_shown(self._session))

        @bindings.add("escape", "enter")
        def new_line(event: KeyPressEvent) -> None:
            event.current_buffer.insert_text("\n")

        return bindings

    def _prompt(self) -> str:
        prompt = "› "
        if self._requests and self._guard.target_is_new:
            prompt = "… "
        elif self._requests and (request := self._requests[0])["kind"] == "question":
            prompt = f"answer {len(self._answers) + 1} › " if len(request["questions"]) > 1 else "answer › "
        elif self._requests and request.get("address"):
            prompt = "[y]es for this session, for this [r]epository, [a]lways, [n]o › "
        elif self._requests:
            prompt = "[y]es, " + "[a]lways, " * request["always"] + "[n]o and why › "
        return f"{printable(self._line)}\n" * bool(self._line) + ("watching " if self._watching else prompt)

    def _toolbar(self) -> str:
        session, key = self._session, "Space" if self._prefix == " " else self._prefix
        queued = f" · {session['queued']} queued" * bool(session["queued"])
        return (
            f" {called(session)} · {wording.state(session).plain}{queued} · Ctrl-C interrupts · Ctrl-{key} d detaches"
        )

    async def _print(self, text: Text | str) -> None:
        await run_in_terminal(lambda: self._out.print(text, soft_wrap=True))

    async def _report(self, work: Awaitable[object]) -> None:
        try:
            await work
        except ByreError as error:
            await self._print(wording.passage("error", str(error)))

    async def show(self) -> bool:
        session = self._session["id"]
        since = (await ask("daemon.status"))["last_event"]
        await self._report(self._print_new())
        for request in await ask("requests.list"):
            if request["session"] == session:
                await self._show_request(request)
        tasks = [asyncio.create_task(work) for work in (self._listen(since), self._type(), self._read_changes())]
        done, pending = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
        for task in pending:
            task.cancel()
        await asyncio.gather(*pending, return_exceptions=True)
        if self._session["state"] == "ended":
            print("[the session has ended]")
        return done.pop().result()

    async def _type(self) -> bool:
        while True:
            self._begun = None
            try:
                text = await self._input.prompt_async()
            except EOFError:
                print("[detached]")
                return False
            if text.strip() and not self._watching:
                await self._report(self._enter(text))

    async def _enter(self, text: str) -> None:
        intended, just_changed = self._begun or (self._open_request, self._guard.target_is_new)
        # A line begun as a message is sent as one even if a request has opened since, unless it is a bare verdict.
        word, of_sandbox = text.strip().lower(), bool(self._requests and self._requests[0].get("address"))
        is_verdict = word in _BARE_VERDICTS or (of_sandbox and word in _REPOSITORY)
        # A sandbox's request takes no reason, and the agent may be free to hear a message meanwhile.
        is_message = intended is None or (of_sandbox and intended == self._open_request)
        if self._requests and (own := self._requests[0]).get("about") == "limit" and intended == self._open_request:
            options = own["questions"][0]["options"]  # Any other line is a message, as it is once the limit has lifted.
            is_message, is_verdict = not (word.isdecimal() or word in map(str.lower, options)), False
        if is_message and not (is_verdict and (just_changed or self._requests)):
            await ask("turns.send", session=self._session["id"], text=text, key=new_key(), origin=origin())
            return
        if just_changed or intended != self._open_request:
            raise ByreError("conflict", _REQUEST_CHANGED)
        request = self._requests[0]
        if request["kind"] == "question":
            quoted = _QUOTED.fullmatch(text.strip())
            self._answers.append({"text": quoted[1]} if quoted else text)
            if len(self._answers) >= len(request["questions"]):
                answers, self._answers = self._answers, []
                await ask("requests.answer", request=request["id"], answers=answers)
        elif of_sandbox and word in _REPOSITORY:
            await ask("requests.approve", request=request["id"], repository=True)
        elif not (verdict := _VERDICT.fullmatch(text.strip())):
            raise ByreError("invalid", "a request is open: answer y, a or n first")
        elif verdict[1] or verdict[2]:
            await ask("requests.approve", request=request["id"], always=bool(verdict[2]))
        else:
            await ask("requests.deny", request=request["id"], reason=verdict[3] or "")

    async def _listen(self, since: int) -> bool:
        """Returns whether the session has moved to a terminal."""
        async for event in follow({"since": since, "session": self._session["id"]}):
            kind, data = event["type"], event["data"]
            if kind.startswith("session."):
                if self._session["turn"] not in (None, data["turn"]):
                    self._turn_guard.target_changed()
                self._session = data
                if data["mode"] != "headless" or data["state"] == "ended":
                    await self._report(self._print_new())
                    break
            elif kind.startswith("turn."):
                self._changed.set()
            elif kind == "request.opened":
                await self._report(self._print_new())  # The call that it is about comes first.
                await self._show_request(data)
            elif kind == "request.closed":
                self._set_requests([request for request in self._requests if request["id"] != data["id"]])
                await self._print(Text(f"  {data['how']}", "dim"))
            self._input.app.invalidate()
        return bool(self._session["mode"] != "headless")

    async def _read_changes(self) -> bool:
        while True:
            await self._changed.wait()
            self._changed.clear()
            await self._report(self._print_new())
            await asyncio.sleep(_BETWEEN_READS)

    async def _print_new(self) -> None:
        async with self._reading:
            page = await ask(
                "sessions.conversation", session=self._session["id"], turns=_EARLIER_TURNS, after=self._cursor
            )
            self._cursor, self._line = page["next"], ""
            if lines := [line for passage in page["passages"] + page["live"] for line in self._unprinted(passage)]:
                await self._print(Text("\n").join(lines))
            self._input.app.invalidate()

    def _unprinted(self, passage: Json) -> list[Text]:
        role, printed = passage["role"], self._printed.get(passage["id"])
        text = passage["text"][printed:]
        if passage["partial"]:
            whole, newline, self._line = text.rpartition("\n")
            text = whole + newline
        if not text and (printed is not None or role != "tool_call"):
            return []
        self._printed[passage["id"]] = (printed or 0) + len(text)
        if role == "tool_result" and len(lines := text.splitlines()) > _TOOL_LINES:
            text = "\n".join([*lines[:_TOOL_LINES], "…"])
        shown = wording.passage(role, text, wording.passage_label(passage))
        if role == "user":
            return [Text(), shown, Text()]
        # A passage drops its last newlines, but those between the parts of one must stay.
        return [shown] + [Text()] * (passage["partial"] and text.endswith("\n\n"))

    async def _show_request(self, request: Json) -> None:
        if all(known["id"] != request["id"] for known in self._requests):
            self._set_requests([*self._requests, request])
            await self._print(Text(f"▲ {request['kind']}\n", "bold yellow") + wording.request_body(request))
            if any(question["options"] and question["free_text"] for question in request["questions"]):
                await self._print(Text('  Type a number, or your own words: "in quotes" if they look like one.', "dim"))


def _prefix() -> str:
    try:
        return load_settings(Path(Home.locate().config_file)).prefix_key
    except ByreError:
        return Settings().prefix_key


def converse(session: str, *, watching: bool) -> bool:
    """Returns whether the session has moved to a terminal, to which the caller should attach."""

    async def show() -> bool:
        return await _View(await ask("sessions.show", session=session), watching).show()

    return asyncio.run(show())
