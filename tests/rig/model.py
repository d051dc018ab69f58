r"""A scripted model on loopback, so that real agents run with no key and no network.

The last directive in the newest user message picks the reply. Anything else, a tool's result too, gets "all done".

    @@say:TEXT       answer TEXT; \n is a new line     @@run:CMD     call the shell tool
    @@think:TEXT     think TEXT, then answer           @@bg:CMD      the same, in the background (Claude Code)
    @@size:N         answer with N bytes               @@write:PATH  write WRITTEN there with the agent's own tool
    @@slow:N         stream for N seconds              @@ask         ask "Which colour?" (not Pi; Codex after /plan)
    @@mute:N         be silent for N seconds           @@recall      list every CODEWORD-x in the conversation
    @@hold:NAME      stream "holding", wait for `Model.release(NAME)`, stream "released"
    @@fail:CODE      fail with that HTTP status        @@ask:many    the same, with several answers
    @@ask:two        ask that, and then "Which shade?"
    @@limit:SECONDS  fail with a usage limit until SECONDS after this line was first seen, then answer
    @@mcp:TOOL JSON  call that tool with those arguments, if the agent offers it

Some agents send a failed message again with the next one, so give that one a directive too.
Pi takes a command-line argument that starts with @ for a file, so put a word before the directive there.
"""

import contextlib
import json
import math
import re
import socket
import threading
import time
from collections.abc import Iterator
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any, Self

from rig.apis import Api, Request, Response, api_for
from rig.tools import WRITTEN, tool_call

__all__ = ["KEY", "WRITTEN", "Model", "Request"]

KEY = "scripted-key-0123456789-0123456789"
DIRECTIVE = re.compile(r"@@(\w+)(?::([^\n@]*))?")


class Model:
    """Serves from construction until `close`."""

    def __init__(self) -> None:
        self.requests: list[Request] = []  # In order of arrival, side requests included.
        self._changed = threading.Condition()
        self._held: set[str] = set()
        self._released: set[str] = set()
        self._resets: dict[str, int] = {}
        self._limits: list[tuple[str, int]] = []
        self._closed = threading.Event()
        self._server = _Server(self)
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, args=(0.05,), daemon=True).start()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        with self._changed:
            self._closed.set()
            self._changed.notify_all()
        self._server.stop()

    def release(self, name: str) -> None:
        """Let every `@@hold:NAME` finish, now and from now on."""
        with self._changed:
            self._released.add(name)
            self._changed.notify_all()

    def limit(self, account: str, seconds: float) -> None:
        """Give a usage limit to the requests with this key, or to those whose path has it."""
        self._limits.append((account, math.ceil(time.time() + seconds)))

    def wait_held(self, name: str, timeout: float = 60) -> None:
        """Return once an agent has been sent the first word of `@@hold:NAME`."""
        with self._changed:
            if not self._changed.wait_for(lambda: name in self._held, timeout):
                raise TimeoutError(f"no agent sent @@hold:{name} within {timeout} s")

    def wait_request(self, text: str, timeout: float = 60) -> Request:
        """The first request, past or future, whose prompt contains `text`."""
        with self._changed:
            found = self._changed.wait_for(lambda: [r for r in self.requests if text in r.prompt], timeout)
        if not found:
            raise TimeoutError(f"no agent sent {text!r} within {timeout} s")
        return found[0]

    def respond(self, api: Api, request: Request) -> Response:
        with self._changed:
            self.requests.append(request)
            self._changed.notify_all()
        for account, reset in self._limits:
            if (account == request.key or account in request.path) and time.time() < reset:
                return api.usage_limit(reset)
        verb, argument = [("", ""), *DIRECTIVE.findall(request.prompt)][-1]
        if verb == "fail":
            return api.failure(int(argument))
        if verb == "limit":
            line = [line for line in request.prompt.splitlines() if "@@limit" in line][-1]
            reset = self._resets.setdefault(line, math.ceil(time.time() + float(argument)))
            if time.time() < reset:
                return api.usage_limit(reset)
        may_ask = (
            verb != "run" or "`danger-full-access`" not in str(request.body).rpartition("`sandbox_mode` is")[2][:40]
        )
        if call := tool_call(verb, argument, request.tools, may_ask):
            return api.call(request, call)
        return api.answer(request, self._words(verb, argument, request), argument if verb == "think" else "")

    def _words(self, verb: str, argument: str, request: Request) -> Iterator[str]:
        match verb:
            case "say":
                yield argument.replace("\\n", "\n")
            case "size":
                size, line = int(argument), "0123456789 " * 6 + "abcdefghijklm\n"
                text = (line * (size // len(line) + 1))[:size]
                text = text[:-1] + "." if text else ""  # Agents trim a reply that ends in a blank.
                yield from (text[start : start + 65536] for start in range(0, size, 65536))
            case "slow":
                for count in range(round(float(argument) * 5)):
                    yield f"word{count} "
                    if self._closed.wait(0.2):
                        return
            case "hold":
                yield "holding "
                self._hold(argument.strip())
                yield "released"
            case "recall":
                yield "recalled " + " ".join(sorted(set(re.findall(r"CODEWORD-\w+", json.dumps(request.body)))))
            case "mute":
                self._closed.wait(float(argument))
                yield "all done"
            case _:
                yield "all done"

    def _hold(self, name: str) -> None:
        with self._changed:
            self._held.add(name)
            self._changed.notify_all()
            self._changed.wait_for(lambda: name in self._released or self._closed.is_set())


class _Server(ThreadingHTTPServer):
    request_queue_size = 128

    def __init__(self, model: Model) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.model = model
        self.connections: set[socket.socket] = set()

    def stop(self) -> None:
        self.shutdown()
        self.server_close()
        for connection in list(self.connections):
            with contextlib.suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)


class _Handler(BaseHTTPRequestHandler):
    """Only POST is served, so an agent that uses this as its proxy is refused."""

    server: _Server
    disable_nagle_algorithm = True

    def log_message(self, *_: Any) -> None:
        pass

    def handle(self) -> None:
        self.server.connections.add(self.connection)
        with contextlib.suppress(ConnectionError):  # An interrupted agent hangs up.
            super().handle()
        self.server.connections.discard(self.connection)

    def do_POST(self) -> None:
        body = self.rfile.read(int(self.headers.get("content-length", 0)))
        if "count_tokens" in self.path or "countTokens" in self.path:
            response = Response(200, {"input_tokens": 10, "totalTokens": 10})
        elif api := api_for(self.path):
            headers = {name.lower(): value for name, value in self.headers.items()}
            response = self.server.model.respond(api, api.read(self.path, headers, json.loads(body)))
        else:
            response = Response(404, {})
        self._send(response)

    def _send(self, response: Response) -> None:
        self.send_response(response.status)
        self.send_header("content-type", "application/json" if isinstance(response.body, dict) else "text/event-stream")
        for name, value in response.headers.items():
            self.send_header(name, value)
        self.end_headers()
        if isinstance(response.body, dict):
            self.wfile.write(json.dumps(response.body).encode())
            return
        for event in response.body:
            name = f"event: {event['type']}\n" if "type" in event else ""
            self.wfile.write(f"{name}data: {json.dumps(event)}\n\n".encode())
