"""The client's methods, each written once: a function that describes a call, for either client to make."""

import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Generic, Literal, TypeVar

import msgspec

from byre.api.moves import THIS_MACHINE
from byre.api.results import ConversationPage, Noted
from byre.api.shipping import Published, Ran
from byre.api.tasks import ANY_HOST
from byre.api.undo import TurnSummary, Undone
from byre.api.workspaces import Diff, Merged
from byre.client.channel import new_key
from byre.model.account import Account
from byre.model.host import Host
from byre.model.job import Job
from byre.model.request import Reply, Request
from byre.model.session import Session
from byre.model.task import Task, TaskDetails
from byre.model.turn import Turn
from byre.model.words import Mode, State
from byre.model.workspace import Check

Result = TypeVar("Result")
Folder = str | os.PathLike[str]


@dataclass(frozen=True)
class Call(Generic[Result]):
    method: str
    params: dict[str, Any]
    read: Callable[[Any], Result]
    starts: bool = False  # It may start a run or a command, which gets the client's environment.


def _as(kind: type[Result]) -> Callable[[Any], Result]:
    return lambda value: msgspec.convert(value, kind)


def _text(value: Any) -> str:
    return str(value["text"])


def _place(cwd: Folder, host: str | None) -> dict[str, Any]:
    return {"cwd": os.fspath(cwd) if host else os.path.abspath(cwd), "host": host}


def _if_given(**params: object) -> dict[str, Any]:
    """An older host refuses a field that it does not know."""
    return {name: value for name, value in params.items() if value is not None}


def new(
    agent: str,
    *,
    name: str | None = None,
    cwd: Folder = ".",
    headless: bool = False,
    args: Sequence[str] = (),
    model: str | None = None,
    system_prompt: str | None = None,
    env: Mapping[str, str] | None = None,
    worktree: bool = False,
    branch: str | None = None,
    base: str | None = None,
    pull_request: int | None = None,
    sandbox: bool | None = None,
    host: str | None = None,
) -> Call[Session]:
    """Start an agent. `env` is added to the client's environment. `sandbox` overrides config.toml.

    On a `host` it is added to the log-in environment there, and `cwd` starts from the home folder there.
    """
    params = {"agent": agent, "name": name, "headless": headless, "args": list(args), **_place(cwd, host)}
    params |= {"worktree": worktree, "branch": branch, "base": base, "pull_request": pull_request}
    options = {"model": model, "system_prompt": system_prompt, "env": dict(env or {}), "key": new_key()}
    return Call("sessions.new", params | options | _if_given(sandbox=sandbox), _as(Session), starts=True)


def sessions(*, all: bool = False) -> Call[list[Session]]:
    """The sessions, oldest first. `all` adds those that have ended."""
    return Call("sessions.list", {"all": all}, _as(list[Session]))


def show(session: str) -> Call[Session]:
    return Call("sessions.show", {"session": session}, _as(Session))


def send(
    session: str,
    text: str,
    *,
    wait: bool = True,
    timeout: float | None = None,
    key: str | None = None,
    create: str | None = None,
    cwd: Folder = ".",
    host: str | None = None,
    sandbox: bool | None = None,
    on_request: Literal["return", "wait", "deny"] = "return",
) -> Call[Turn]:
    """Queue a turn, and wait until it has an `outcome`, is blocked on a `request`, or the time is up.

    `create` names the agent for a headless session in `cwd` on `host`, which is made if none has this name.
    A second call with the same `key` sends nothing and gives the first one's turn.
    """
    params = {"session": session, "text": text, "wait": wait, "timeout": timeout, "on_request": on_request}
    spec = {"agent": create, **_place(cwd, host), **_if_given(sandbox=sandbox)} if create else None
    return Call("turns.send", params | {"key": key or new_key(), "create": spec}, _as(Turn), starts=True)


def wait_turn(
    turn: str, *, timeout: float | None = None, on_request: Literal["return", "wait"] = "return"
) -> Call[Turn]:
    return Call("turns.wait", {"turn": turn, "timeout": timeout, "on_request": on_request}, _as(Turn))


def wait(
    *sessions: str, until: Sequence[State] = (), any: bool = False, timeout: float | None = None
) -> Call[list[Session]]:
    """Wait until nothing is starting, queued or working. Raises ByreError("timeout") when the time is up."""
    params = {"sessions": sessions, "until": list(until), "any": any, "timeout": timeout}
    return Call("sessions.wait", params, _as(list[Session]))


def cancel(turn: str) -> Call[Turn]:
    return Call("turns.cancel", {"turn": turn}, _as(Turn))


def interrupt(session: str, *, turn: str | None = None) -> Call[Turn | None]:
    """Stop the running turn. With `turn`, only if it is that one."""
    return Call(
        "sessions.interrupt", {"session": session, "turn": turn}, lambda value: value and msgspec.convert(value, Turn)
    )


def keys(session: str, *keys: str, request: str | None = None) -> Call[Session]:
    """Press keys by tmux's names, such as Enter and C-c. Any other word is typed.

    With `request`, only if that one is still open; with an empty one, only if none is.
    """
    return Call("sessions.keys", {"session": session, "keys": keys, "request": request}, _as(Session))


def read(session: str, *, lines: int | None = None) -> Call[str]:
    """The screen, or the last `lines` lines with scrollback."""
    return Call("sessions.read", {"session": session, "lines": lines}, _text)


def last_reply(session: str) -> Call[str]:
    return Call("sessions.last", {"session": session}, _text)


def conversation(
    session: str, *, turns: int = 20, before: str | None = None, after: str | None = None
) -> Call[ConversationPage]:
    """The last `turns` turns, those `before` a page's `earlier`, or what has come `after` its `next`."""
    params = {"session": session, "turns": turns, "before": before, "after": after}
    return Call("sessions.conversation", params, _as(ConversationPage))


def inbox() -> Call[list[Request]]:
    return Call("requests.list", {}, _as(list[Request]))


def approve(request: str, *, always: bool = False, repository: bool = False) -> Call[Request]:
    """`repository` allows the `address` that a sandbox asks for from now on, in its session's repository."""
    params = {"request": request, "always": always} | _if_given(repository=repository or None)
    return Call("requests.approve", params, _as(Request))


def deny(request: str, reason: str = "") -> Call[Request]:
    return Call("requests.deny", {"request": request, "reason": reason}, _as(Request))


def answer(request: str, *answers: str | Reply) -> Call[Request]:
    """One answer for each question. A string may be a label or a number; a `Reply` is taken exactly as it is."""
    return Call("requests.answer", {"request": request, "answers": msgspec.to_builtins(answers)}, _as(Request))


def switch(
    session: str,
    to: Mode | None = None,
    *,
    agent: str | None = None,
    host: str | None = None,
    cwd: Folder | None = None,
    force: bool = False,
) -> Call[Noted]:
    """Move it `to` a mode, to another account or `agent`, or to a `host`, whose checkout is `cwd`.

    "local" is this machine. On another machine it has another id.
    """
    folder = cwd and (os.path.abspath(cwd) if host == THIS_MACHINE else os.fspath(cwd))
    params = {"session": session, "to": to, "agent": agent, "host": host, "cwd": folder, "force": force}
    return Call("sessions.switch", params | {"key": new_key()}, _as(Noted), starts=True)


def fork(session: str, *, name: str | None = None, agent: str | None = None) -> Call[Noted]:
    """A new session from a copy of its conversation, with the same account and agent or with `agent`."""
    params = {"session": session, "name": name, "agent": agent, "key": new_key()}
    return Call("sessions.fork", params, _as(Noted), starts=True)


def accounts() -> Call[list[Account]]:
    return Call("accounts.list", {}, _as(list[Account]))


def close(session: str, *, discard: bool = False) -> Call[Session]:
    """`discard` throws its worktree and its branch away. `resume` brings them back for 14 days."""
    return Call("sessions.close", {"session": session, "discard": discard}, _as(Session))


def resume(session: str) -> Call[Session]:
    return Call("sessions.resume", {"session": session}, _as(Session), starts=True)


def adopt(session: str, *, timeout: float | None = None) -> Call[Session]:
    """Bring an observed session inside byre, once it is idle."""
    return Call("sessions.adopt", {"session": session, "timeout": timeout}, _as(Session), starts=True)


def focus(session: str) -> Call[Session]:
    """Bring an observed session's pane to the front."""
    return Call("sessions.focus", {"session": session}, _as(Session), starts=True)


def jobs(session: str | None = None) -> Call[list[Job]]:
    """The background work of one session, or of all on this machine."""
    return Call("jobs.list", {"session": session}, _as(list[Job]))


def stop_job(session: str, pid: int) -> Call[Job]:
    return Call("jobs.stop", {"session": session, "pid": pid}, _as(Job))


def diff(session: str, *paths: str, limit: int = 1 << 20, turn: int | Literal["last"] | None = None) -> Call[Diff]:
    """A session's work against its base, or one turn's: its `files`, and up to `limit` bytes of patch as `text`."""
    return Call(
        "sessions.diff", {"session": session, "paths": paths, "limit": limit, "turn": turn}, _as(Diff), starts=True
    )


def merge(
    session: str,
    *,
    commit: bool = False,
    squash: bool = False,
    close: bool = False,
    message: str | None = None,
    reviewed: str | None = None,
    check: bool = True,
) -> Call[Merged]:
    """Merge a session's work into its base branch. On a conflict or a failed check it raises, and changes nothing.

    `reviewed` is the `range` of a diff: the merge is then refused if the work has changed since.
    """
    params = {"session": session, "commit": commit, "squash": squash, "close": close, "message": message}
    return Call("sessions.merge", params | {"reviewed": reviewed, "check": check}, _as(Merged), starts=True)


def turns(session: str) -> Call[list[TurnSummary]]:
    return Call("sessions.turns", {"session": session}, _as(list[TurnSummary]))


def undo(session: str, *, to: int | None = None, force: bool = False, dry_run: bool = False) -> Call[Undone]:
    """Take back the last turn that changed files, or all after turn `to`. With warnings, it raises unless forced."""
    params = {"session": session, "to": to, "force": force, "dry_run": dry_run, "key": new_key()}
    return Call("sessions.undo", params, _as(Undone))


def redo(session: str, *, force: bool = False, dry_run: bool = False) -> Call[Undone]:
    params = {"session": session, "force": force, "dry_run": dry_run, "key": new_key()}
    return Call("sessions.redo", params, _as(Undone))


def serve(session: str, name: str | None = None, *, stop: bool = False) -> Call[list[Session]]:
    """Start or stop one service, or all. Each is a session, with its `ports` once it listens."""
    return Call("sessions.serve", {"session": session, "name": name, "stop": stop}, _as(list[Session]), starts=True)


def exec(session: str, *command: str, timeout: float | None = None) -> Call[Ran]:
    """Run a command to its end, in the session's folder and environment."""
    return Call("sessions.exec", {"session": session, "command": command, "timeout": timeout}, _as(Ran), starts=True)


def check(session: str, *, timeout: float | None = None) -> Call[Check]:
    return Call("sessions.check", {"session": session, "timeout": timeout}, _as(Check), starts=True)


def pull_request(session: str, *, commit: bool = False, message: str | None = None) -> Call[Published]:
    """Push a session's work, and open or update its pull request."""
    params = {"session": session, "commit": commit, "message": message}
    return Call("sessions.publish", params, _as(Published), starts=True)


def send_back(session: str, what: Literal["check", "pull_request"]) -> Call[Turn]:
    """Queue a message with its failed check, or with its pull request's failed checks and open comments."""
    return Call("sessions.send_back", {"session": session, "what": what, "key": new_key()}, _as(Turn), starts=True)


def add_task(
    prompt: str,
    *,
    name: str | None = None,
    agents: Sequence[str] = (),
    args: Mapping[str, Sequence[str]] | None = None,
    cwd: Folder | None = None,
    base: str | None = None,
    check: str | None = None,
    after: str | None = None,
    at: str | None = None,
    every: str | None = None,
    timeout: float | None = None,
    max_cost: float | None = None,
    sandbox: bool | None = None,
    host: str | None = None,
    key: str | None = None,
) -> Call[TaskDetails]:
    """Queue a prompt. Each of `agents` makes an attempt, with its `args`, for at most `timeout` seconds.

    With a named `host`, `cwd` is a folder there; without `cwd`, this folder's repository is looked for there.
    """
    is_found_there = host == ANY_HOST or (host and cwd is None)
    place = {"like": os.path.abspath(cwd or "."), "host": host} if is_found_there else _place(cwd or ".", host)
    params = {"prompt": prompt, "name": name, "agents": agents, "args": dict(args or {}), "key": key or new_key()}
    options = _if_given(base=base, check=check, after=after, at=at, every=every)
    limits = _if_given(timeout=timeout, max_cost=max_cost, sandbox=sandbox)
    return Call("tasks.add", params | place | options | limits, _as(TaskDetails), starts=True)


def tasks(*, all: bool = False) -> Call[list[Task]]:
    """The tasks, oldest first. `all` adds those that were merged or cancelled over a day ago."""
    return Call("tasks.list", {"all": all}, _as(list[Task]), starts=True)


def show_task(task: str) -> Call[TaskDetails]:
    return Call("tasks.show", {"task": task}, _as(TaskDetails), starts=True)


def wait_tasks(*tasks: str, timeout: float | None = None) -> Call[list[Task]]:
    """Wait until they have finished, or until this machine's queue has drained. Raises ByreError("timeout")."""
    return Call("tasks.wait", {"tasks": tasks, "timeout": timeout}, _as(list[Task]), starts=True)


def cancel_task(task: str) -> Call[TaskDetails]:
    return Call("tasks.cancel", {"task": task}, _as(TaskDetails), starts=True)


def retry_task(task: str) -> Call[TaskDetails]:
    return Call("tasks.retry", {"task": task}, _as(TaskDetails), starts=True)


def pick(
    task: str, session: str | None = None, *, pull_request: bool = False, reviewed: str | None = None
) -> Call[TaskDetails]:
    """Merge one attempt, or open its pull request, and discard the others. `reviewed` is as for `merge`."""
    params = {"task": task, "session": session, "pull_request": pull_request, "reviewed": reviewed}
    return Call("tasks.pick", params, _as(TaskDetails), starts=True)


def hosts() -> Call[list[Host]]:
    return Call("hosts.list", {}, _as(list[Host]))


def add_host(name: str, command: Sequence[str] = ()) -> Call[Host]:
    """Connect to another machine: over ssh, or by a `command` that runs `byre bridge` there."""
    return Call("hosts.add", {"name": name, "command": list(command)}, _as(Host), starts=True)


def remove_host(name: str) -> Call[Host]:
    return Call("hosts.remove", {"name": name}, _as(Host))
