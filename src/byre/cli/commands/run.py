"""Do one headless task: start an agent, ask, print the reply, close.

The session is closed on a timeout and on Ctrl-C too. Words after -- go to the agent.
"""

import os
import signal
import sys
import time
from argparse import ArgumentParser, Namespace
from typing import Any

from byre.cli.messages import TIMED_OUT, conclude, how_to_settle, message
from byre.cli.parser import add_timeout
from byre.cli.starting import add_recipe, spec, start
from byre.cli.talk import ask, note, report
from byre.client.channel import new_key
from byre.model.errors import ByreError

PASSES_ON = True


def declare(parser: ArgumentParser) -> None:
    parser.add_argument("agent", metavar="AGENT", help="one that has a headless mode")
    parser.add_argument("prompt", metavar="PROMPT", help="the task; - reads standard input")
    parser.add_argument("-n", "--name", help="name the session while it lasts")
    parser.add_argument(
        "--on-request",
        choices=["wait", "deny"],
        default="wait",
        help="wait for somebody to settle each request (the default), or deny it",
    )
    add_timeout(parser, "give up")
    add_recipe(parser)


def run(args: Namespace) -> int:
    text = message(args.prompt)
    if not text.strip():
        raise ByreError("invalid", "the message is empty")
    leaving = {signal.SIGINT, signal.SIGTERM, signal.SIGHUP}
    for number in leaving:
        signal.signal(number, lambda number, _: sys.exit(128 + number))
    params = spec(args, args.agent) | {"name": args.name, "headless": True}
    if params["worktree"]:
        params["task"] = text
    signal.pthread_sigmask(signal.SIG_BLOCK, leaving)  # Until there is a session to close.
    session = _start_in_worktree(params) if params["worktree"] else start(params)
    try:
        signal.pthread_sigmask(signal.SIG_UNBLOCK, leaving)
        if session["pid"] is None:
            raise ByreError("failed", f"{args.agent} did not start: {session['reason']}")
        return _work(args, session["id"], text)
    finally:
        signal.pthread_sigmask(signal.SIG_BLOCK, leaving)
        for said in ask("sessions.close", session=session["id"]).get("notes", ()):
            note(said)


def _start_in_worktree(params: dict[str, Any]) -> dict[str, Any]:
    """A set-up command may take long, so a second Ctrl-C leaves at once. A first one stays pending."""
    pressed = []

    def put_off(*_: object) -> None:
        pressed.append(True)
        signal.signal(signal.SIGINT, leave)
        os.write(2, b"byre: closing the session once it has started; Ctrl-C again leaves it for `byre close`\n")

    leave = signal.signal(signal.SIGINT, put_off)
    signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGINT])
    session = start(params)
    signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
    signal.signal(signal.SIGINT, leave)
    if pressed:
        signal.raise_signal(signal.SIGINT)
    return session


def _work(args: Namespace, session: str, text: str) -> int:
    began = time.monotonic()
    policy = "deny" if args.on_request == "deny" else "return"
    turn = ask(
        "turns.send", session=session, text=text, key=new_key(), wait=True, timeout=args.timeout, on_request=policy
    )
    if not turn["outcome"] and (request := turn["request"]):
        note(f"waiting on a request: {request['summary']}\n  Settle it with {how_to_settle(request)}")
        left = None if args.timeout is None else max(0, args.timeout - (time.monotonic() - began))
        turn = ask("turns.wait", turn=turn["id"], timeout=left, on_request="wait")
    if turn["outcome"]:
        return conclude(args, turn)
    report(args, turn, "")
    note("timed out, so the session was closed")
    return TIMED_OUT
