"""`attach` on a headless session: the conversation as it streams, above a line to type in."""

import asyncio
import re
from contextlib import suppress
from pathlib import Path
from typing import Any

from prompt_toolkit import PromptSession
from prompt_toolkit.application import run_in_terminal
from prompt_toolkit.key_binding import KeyBindings, KeyPressEvent
from rich.text import Text

from byre.cli import look
from byre.cli.passages import print_passages
from byre.cli.talk import called
from byre.client.async_channel import call, follow
from byre.client.channel import new_key, origin
from byre.config.settings import Settings, load_settings
from byre.local import wording
from byre.model.errors import ByreError
from byre.model.printable import printable
from byre.system.paths import Home

_EARLIER_TURNS = 20
_TOOL_LINES = 8
_VERDICT = re.compile(r"(?:(y|yes)|(a|always)|(?:n|no)(?:[\s,:]+(.*))?)", re.IGNORECASE | re.DOTALL)


class _View:
    def __init__(self, session: dict[str, Any], watching: bool) -> None:
        self._session = session
        self._watching = watching
        self._requests: list[dict[str, Any]] = []
        self._answers: list[str] = []
        self._line = ""  # The agent's unfinished line, which is shown above the prompt until it is whole.
        self._role = "agent"
        self._out = look.console()
        self._prefix = _prefix()
        self._input: PromptSession[str] = PromptSession(
            self._prompt, key_bindings=self._bindings(), bottom_toolbar=self._toolbar, erase_when_done=True
        )

    def _bindings(self) -> KeyBindings:
        bindings = KeyBindings()

        @bindings.add("c-@" if self._prefix == " " else f"c-{self._prefix}", "d")
        def detach(event: KeyPressEvent) -> None:
            event.app.exit(exception=EOFError)

        @bindings.add("c-c")
        async def interrupt(event: KeyPressEvent) -> None:
            if event.current_buffer.text:
                event.current_buffer.reset()
            elif not self._watching:
                await self._try("sessions.interrupt", session=self._session["id"])

        @bindings.add("escape", "enter")
        def new_line(event: KeyPressEvent) -> None:
            event.current_buffer.insert_text("\n")

        return bindings

    def _prompt(self) -> str:
        ask = "› "
        if self._requests and (request := self._requests[0])["kind"] == "question":
            ask = f"answer {len(self._answers) + 1} › " if len(request["questions"]) > 1 else "answer › "
        elif self._requests:
            ask = "[y]es, " + "[a]lways, " * request["always"] + "[n]o and why › "
        return f"{printable(self._line)}\n" * bool(self._line) + ("watching " if self._watching else ask)

    def _toolbar(self) -> str:
        session, key = self._session, "Space" if self._prefix == " " else self._prefix
        queued = f" · {session['queued']} queued" * bool(session["queued"])
        return (
            f" {called(session)} · {wording.state(session).plain}{queued} · Ctrl-C interrupts · Ctrl-{key} d detaches"
        )

    async def _print(self, text: Text | str) -> None:
        await run_in_terminal(lambda: self._out.print(text, soft_wrap=True))

    async def _try(self, method: str, **params: Any) -> None:
        try:
            await call(method, params)
        except ByreError as error:
            await self._print(wording.passage("error", str(error)))

    async def show(self) -> bool:
        session = self._session["id"]
        since = (await call("daemon.status", {}))["last_event"]
        with suppress(ByreError):
            print_passages(await call("sessions.transcript", {"session": session, "turns": _EARLIER_TURNS}))
        for request in await call("requests.list", {}):
            if request["session"] == session:
                await self._open(request)
        tasks = [asyncio.create_task(self._listen(since)), asyncio.create_task(self._type())]
        done, pending = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
        for task in pending:
            task.cancel()
        await asyncio.gather(*pending, return_exceptions=True)
        if self._session["state"] == "ended":
            print("[the session has ended]")
        return done.pop().result()

    async def _type(self) -> bool:
        while True:
            try:
                text = await self._input.prompt_async()
            except EOFError:
                print("[detached]")
                return False
            if text.strip() and not self._watching:
                await self._enter(text)

    async def _enter(self, text: str) -> None:
        if not self._requests:
            await self._try("turns.send", session=self._session["id"], text=text, key=new_key(), origin=origin())
            return
        request = self._requests[0]
        if request["kind"] == "question":
            self._answers.append(text)
            if len(self._answers) >= len(request["questions"]):
                answers, self._answers = self._answers, []
                await self._try("requests.answer", request=request["id"], answers=answers)
        elif not (verdict := _VERDICT.fullmatch(text.strip())):
            await self._print(wording.passage("error", "a request is open: answer y, a or n first"))
        elif verdict[1] or verdict[2]:
            await self._try("requests.approve", request=request["id"], always=bool(verdict[2]))
        else:
            await self._try("requests.deny", request=request["id"], reason=verdict[3] or "")

    async def _listen(self, since: int) -> bool:
        """Returns whether the session has moved to a terminal."""
        async for event in follow({"since": since, "session": self._session["id"]}):
            kind, data = event["type"], event["data"]
            if kind.startswith("session."):
                self._session = data
                if data["mode"] != "headless" or data["state"] == "ended":
                    break
            elif kind in ("turn.text", "turn.thinking"):
                await self._stream(
                    "agent" if kind == "turn.text" else "thinking", data["text"], data.get("fresh", False)
                )
            elif kind != "turn.waiting":
                await self._stream("agent", "", fresh=True)
                await self._tell(kind, data)
            self._input.app.invalidate()
        return bool(self._session["mode"] != "headless")

    async def _stream(self, role: str, text: str, fresh: bool) -> None:
        if self._line and (fresh or role != self._role):
            await self._print(wording.passage(self._role, self._line))
            self._line = ""
        whole, newline, self._line = (self._line + text).rpartition("\n")
        self._role = role
        if newline:
            await self._print(wording.passage(role, whole))

    async def _tell(self, kind: str, data: dict[str, Any]) -> None:
        if kind == "turn.started":
            await self._print(wording.passage("user", data["prompt"]) + Text("\n"))
        elif kind == "turn.tool_call":
            await self._print(wording.passage("tool_call", data["input"], data["name"]))
        elif kind == "turn.tool_result":
            lines = data["output"].splitlines()
            await self._print(
                wording.passage("tool_result", "\n".join(lines[:_TOOL_LINES] + ["…"] * (len(lines) > _TOOL_LINES)))
            )
        elif kind == "turn.ended":
            await self._print(
                ""
                if data["outcome"] == "done"
                else wording.passage("error", data["error"] or data["outcome"]) + Text("\n")
            )
        elif kind == "request.opened":
            await self._open(data)
        elif kind == "request.closed":
            self._requests, self._answers = [request for request in self._requests if request["id"] != data["id"]], []
            await self._print(Text(f"  {data['how']}", "dim"))

    async def _open(self, request: dict[str, Any]) -> None:
        if all(known["id"] != request["id"] for known in self._requests):
            self._requests.append(request)
            await self._print(Text(f"▲ {request['kind']}\n", "bold yellow") + wording.request_body(request))


def _prefix() -> str:
    try:
        return load_settings(Path(Home.locate().config_file)).prefix_key
    except ByreError:
        return Settings().prefix_key


def converse(session: str, *, watching: bool) -> bool:
    """Returns whether the session has moved to a terminal, to which the caller should attach."""

    async def show() -> bool:
        return await _View(await call("sessions.show", {"session": session}), watching).show()

    return asyncio.run(show())
