"""Queue work to be done unattended, and pick among its results.

  add PROMPT [-- ARGS]   queue a task; - reads standard input, and ARGS go to
                         the agent
  add --from FILE        queue each open item of a Markdown list
  ls                     list them, those that need you first
  show TASK              compare its attempts
  wait [TASK…]           exits 0 for ready, and 1 for failed or cancelled
  cancel TASK…           stop it, or a schedule; its work is kept
  retry TASK…            queue a failed or cancelled task again
  pick TASK [SESSION]    merge one attempt, and discard the others

TASK is a name or an id, or HOST/TASK. An agent's name will do for SESSION.
"""

from __future__ import annotations

import os
import sys
from argparse import ArgumentParser, BooleanOptionalAction, Namespace

from byre.cli.parser import duration, folder
from byre.cli.talk import Json, ask, called, note, print_json, report
from byre.client.channel import new_key, origin
from byre.model.errors import EXIT_STATUS, ByreError

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

FORWARDS_ARGS = True
_ADDING = "from name agent check after at every host C base timeout max_cost sandbox"
# What each action takes: its words, the fewest and the most of them, and its options.
_ACTIONS = {
    "add": ("'PROMPT'", 0, 1, _ADDING.split()),
    "ls": ("", 0, 0, ["all"]),
    "show": ("TASK", 1, 1, []),
    "wait": ("[TASK…]", 0, sys.maxsize, ["timeout"]),
    "cancel": ("TASK…", 1, sys.maxsize, []),
    "retry": ("TASK…", 1, sys.maxsize, []),
    "pick": ("TASK [SESSION]", 1, 2, ["pr"]),
}


def declare(parser: ArgumentParser) -> None:
    parser.usage = "byre task [ACTION] [ARG …] [OPTION …]"
    parser.add_argument("action", nargs="?", default="ls", choices=list(_ACTIONS), metavar="ACTION", help="as above")
    parser.add_argument("words", nargs="*", metavar="ARG", help="as above")
    option = parser.add_argument
    listing = option("--from", metavar="FILE", help="with add: a Markdown list; - reads standard input")
    listing.complete = {"bash": "_shtab_compgen_files", "zsh": "_files"}  # type: ignore[attr-defined]
    option("-n", "--name", help="with add: name it")
    option("--agent", action="append", metavar="A,…", help="with add: each of these makes an attempt")
    option("--check", metavar="COMMAND", help="with add: this must pass, in place of the repository's check")
    option("--after", metavar="TASK", help="with add: start from this task's result")
    option("--at", metavar="TIME", help="with add: start at 02:00, 'tomorrow 9am', 'in 2h' or a date")
    option("--every", metavar="SCHEDULE", help="with add: repeat it, as in 6h, daily or '0 2 * * 1-5'")
    option("--host", metavar="H", help="with add: run it on another machine, or on `any` that has room")
    directory = option("-C", metavar="DIR", help="with add: the checkout; with --host H, a folder there")
    directory.complete = {"bash": "_shtab_compgen_dirs", "zsh": "_files -/"}  # type: ignore[attr-defined]
    option("--base", metavar="REF", help="with add: branch from this, and merge into it")
    option("--timeout", type=duration, metavar="S", help="with add: each attempt's time limit; with wait: exits 124")
    option("--max-cost", metavar="USD", help="with add: each attempt's cost limit")
    option("--sandbox", action=BooleanOptionalAction, help="with add: insist on a sandbox, or do without one")
    option("-a", "--all", action="store_const", const=True, help="with ls: also those that ended over a day ago")
    option("--pr", action="store_const", const=True, help="with pick: open a pull request, in place of merging")


def run(args: Namespace) -> int:
    action = args.action
    usage, fewest, most, options = _ACTIONS[action]
    if action != "add":
        args.words += args.passed
    if not fewest <= len(args.words) <= most:
        raise ByreError("invalid", f"write `{f'byre task {action} {usage}'.strip()}`")
    for option in (*_ADDING.split(), "all", "pr"):
        if getattr(args, option) is not None and option not in options:
            spelled = "-" * min(2, len(option)) + option.replace("_", "-")
            raise ByreError("invalid", f"`byre task {action}` takes no {spelled}")
    if action == "wait":
        return _wait(args)
    if action in ("cancel", "retry"):
        return _each(args)
    {"add": _add, "ls": _list, "show": _show, "pick": _pick}[action](args)
    return 0


def _ask(verb: str, **params: Any) -> Any:
    """Every call lends its environment to the tasks whose keys were lost with a daemon."""
    return ask(f"tasks.{verb}", **params, origin=origin())


def _list(args: Namespace) -> None:
    tasks = _ask("list", all=bool(args.all))
    if args.json:
        print_json(tasks)
    else:
        from byre.cli.task_table import print_tasks

        print_tasks(tasks)


def _show(args: Namespace) -> None:
    task = _ask("show", task=args.words[0])
    if args.json:
        print_json(task)
    else:
        from byre.cli.task_details import print_task

        print_task(task)


def _wait(args: Namespace) -> int:
    tasks = _ask("wait", tasks=list(dict.fromkeys(args.words)), timeout=args.timeout)
    lines = (f"{called(task)}: {task['state']}" + f" ({task['reason']})" * bool(task["reason"]) for task in tasks)
    report(args, tasks, "\n".join(lines) or "No task is under way.")
    return int(any(task["state"] in ("failed", "cancelled") for task in tasks))


def _each(args: Namespace) -> int:
    """One that is refused does not stop the others."""
    done, status = [], 0
    for reference in dict.fromkeys(args.words):
        try:
            done.append(_ask(args.action, task=reference))
        except ByreError as error:
            note(str(error))
            status = EXIT_STATUS.get(error.code, 1)
    verb = "cancelled" if args.action == "cancel" else "queued"
    report(args, done, "\n".join(line for task in done for line in (f"{verb} {called(task)}", *task["notes"])))
    return status


def _pick(args: Namespace) -> None:
    task = _ask("pick", task=args.words[0], session=(*args.words, None)[1], pull_request=bool(args.pr))
    report(args, task, "\n".join(task["notes"]))


def _add(args: Namespace) -> None:
    from byre.cli.messages import message
    from byre.cli.trusting import ask_for_trust, can_ask

    if bool(args.words) == ((source := getattr(args, "from")) is not None):
        raise ByreError("invalid", "write `byre task add 'PROMPT'`, or `byre task add --from FILE`")
    params = _options(args) | ({"prompt": message(args.words[0])} if args.words else {"prompts": _items(source)})
    verb = "add" if args.words else "add_list"
    try:
        added = _ask(verb, **params)
    except ByreError as error:
        where = (params["like"], None) if args.host == "any" else (params["cwd"], args.host)
        if error.code != "forbidden" or args.json or not (where[0] and can_ask() and ask_for_trust(*where)):
            raise
        added = _ask(verb, **params)
    tasks = [added] if args.words else added
    report(args, added, "\n".join(map(called, tasks)))
    for text in tasks[0].get("notes", ()):
        note(text)
    if tasks[0]["at"] and not args.json:
        import time

        note(time.strftime("it starts on %a %b %d at %H:%M", time.localtime(tasks[0]["at"])))


def _options(args: Namespace) -> Json:
    agents = [name.strip() for names in args.agent or () for name in names.split(",") if name.strip()]
    if args.agent and not agents:
        raise ByreError("invalid", "--agent takes names, such as claude,codex")
    if args.passed and len(set(agents)) != 1:
        raise ByreError("invalid", "the words after -- are for one agent; name it with --agent")
    if args.timeout == 0:
        raise ByreError("invalid", "--timeout is each attempt's time limit, such as 30m, and cannot be 0")
    is_there = args.host not in (None, "any") and args.C is not None
    here = None if is_there else folder(args.C or ".")
    return {
        **{name: getattr(args, name) for name in ("name", "check", "after", "at", "every", "host", "base", "timeout")},
        "agents": agents,
        "args": {agents[0]: args.passed} if args.passed else {},
        "cwd": args.C if is_there else None if args.host else here,
        "like": here if args.host else None,
        "sandbox": args.sandbox,
        "max_cost": None if args.max_cost is None else _dollars(args.max_cost),
        "key": new_key(),
    }


def _dollars(text: str) -> float:
    try:
        if 0 < (amount := float(text.removeprefix("$"))) <= 1e9:
            return amount
    except ValueError:
        pass
    raise ByreError("invalid", f"--max-cost takes US dollars, such as 2.50, and not {text!r}")


def _items(path: str) -> list[str]:
    from byre.cli.markdown_list import open_items
    from byre.cli.messages import message, read_text

    if path == "-":
        text, path = message(path), "standard input"
    else:
        try:
            with open(os.path.expanduser(path), "rb") as file:
                text = read_text(file, path)
        except OSError as error:
            raise ByreError("invalid", f"cannot read {path}: {error.strerror}") from None
    if not (items := open_items(text)):
        raise ByreError("invalid", f"{path} has no open item; begin each task's line with '- ', '1. ' or '- [ ] '")
    return items
