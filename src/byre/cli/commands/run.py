"""Do one headless task: start an agent, ask, print the reply, close.

The session is closed on a timeout and on Ctrl-C too. Words after -- go to the agent.
"""

import os
import signal
import sys
import time
from argparse import ArgumentParser, Namespace

from byre.cli.messages import TIMED_OUT, how_to_settle, lasting_approvals, message, print_turn
from byre.cli.parser import add_timeout
from byre.cli.starting import add_launch_options, offer_trust, spec, start
from byre.cli.talk import Json, ask, note, report
from byre.client.channel import new_key
from byre.model.errors import ByreError

FORWARDS_ARGS = True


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
    add_launch_options(parser)


def run(args: Namespace) -> int:
    text = message(args.prompt)
    if not text.strip():
        raise ByreError("invalid", "the message is empty")
    exit_signals = {signal.SIGINT, signal.SIGTERM, signal.SIGHUP}
    for number in exit_signals:
        signal.signal(number, lambda number, _: sys.exit(128 + number))
    params = spec(args, args.agent) | {"name": args.name, "headless": True}
    if params["worktree"]:
        params["task"] = text
        if not args.json:
            offer_trust(params)
    signal.pthread_sigmask(signal.SIG_BLOCK, exit_signals)  # Until there is a session to close.
    session = _start_in_worktree(params) if params["worktree"] else start(params)
    try:
        signal.pthread_sigmask(signal.SIG_UNBLOCK, exit_signals)
        if session["pid"] is None:
            raise ByreError("failed", f"{args.agent} did not start: {session['reason']}")
        return _run_turn(args, session["id"], text)
    finally:
        signal.pthread_sigmask(signal.SIG_BLOCK, exit_signals)
        for remark in ask("sessions.close", session=session["id"]).get("notes", ()):
            note(remark)


def _start_in_worktree(params: Json) -> Json:
    """The first Ctrl-C is deferred until the session exists. A set-up may be slow, so a second exits at once."""
    pressed = []

    def defer(*_: object) -> None:
        pressed.append(True)
        signal.signal(signal.SIGINT, exit_handler)
        os.write(2, b"byre: closing the session once it has started; Ctrl-C again leaves it for `byre close`\n")

    exit_handler = signal.signal(signal.SIGINT, defer)
    signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGINT])
    session = start(params)
    signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
    signal.signal(signal.SIGINT, exit_handler)
    if pressed:
        signal.raise_signal(signal.SIGINT)
    return session


def _run_turn(args: Namespace, session: str, text: str) -> int:
    began = time.monotonic()
    policy = "deny" if args.on_request == "deny" else "return"
    turn = ask(
        "turns.send", session=session, text=text, key=new_key(), wait=True, timeout=args.timeout, on_request=policy
    )
    if request := None if turn["outcome"] else turn["request"]:
        settle = f"Settle it with {how_to_settle(request)}{lasting_approvals(request)}"
        note(f"waiting on a request: {request['summary']}\n  {settle}")
    if request or turn["limited"]:
        remaining = None if args.timeout is None else max(0, args.timeout - (time.monotonic() - began))
        turn = ask("turns.wait", turn=turn["id"], timeout=remaining, on_request="wait", through_limits=True)
    if turn["outcome"]:
        return print_turn(args, turn)
    report(args, turn, "")
    note("timed out, so the session was closed")
    return TIMED_OUT
