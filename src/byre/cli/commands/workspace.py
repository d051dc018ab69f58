"""Name the folders that sessions work in, and tidy up worktrees.

  add [DIR] [-n NAME]        make a folder a workspace; starting a session in it does so too
  ls                         list them
  rename WORKSPACE NAME      an empty NAME restores the default
  repoint WORKSPACE DIR      give it, or a subfolder that was renamed, a new folder; running sessions are closed
  remove WORKSPACE           forget it; only a worktree of byre's is deleted, and only if nothing would be lost
  prune                      remove every such worktree with no session, and forget folders that are gone
  trust [DIR], distrust      let the commands in its .byre.toml run, and headless agents load its hooks, or no longer

WORKSPACE is a name, an id or a folder.
"""

from argparse import ArgumentParser, Namespace
from typing import Any

from byre.cli.parser import folder
from byre.cli.talk import Json, ask, print_json, report
from byre.client.channel import origin
from byre.model.errors import ByreError
from byre.system.repository import top_of

# What each action takes: its words, of which one in brackets may be left out, and its options.
_ACTIONS = {
    "add": ("[DIR]", ["name"]),
    "ls": ("", []),
    "rename": ("WORKSPACE NAME", []),
    "repoint": ("WORKSPACE DIR", []),
    "remove": ("WORKSPACE", ["close", "ignored", "discard"]),
    "prune": ("", ["dry_run"]),
    "trust": ("[DIR]", []),
    "distrust": ("[DIR]", []),
}


def declare(parser: ArgumentParser) -> None:
    parser.add_argument("action", nargs="?", default="ls", choices=list(_ACTIONS), help="what to do")
    parser.add_argument("words", nargs="*", metavar="ARG", help="as above")
    parser.add_argument("-n", "--name", help="with add: name it")
    parser.add_argument("--close", action="store_true", help="with remove: close its sessions first")
    parser.add_argument("--ignored", action="store_true", help="with remove: let files that git ignores go")
    parser.add_argument("--discard", action="store_true", help="with remove: throw it and its branch away")
    parser.add_argument("--dry-run", action="store_true", help="with prune: only say what would go")


def run(args: Namespace) -> None:
    action, words = args.action, args.words
    usage, options = _ACTIONS[action]
    if len(words) != len(usage.split()) and (words or not usage.startswith("[")):
        raise ByreError("invalid", f"write `{f'byre workspace {action} {usage}'.strip()}`")
    for option in {"name", "close", "ignored", "discard", "dry_run"} - set(options):
        if getattr(args, option):
            raise ByreError("invalid", f"`byre workspace {action}` takes no --{option.replace('_', '-')}")
    words = words or ["."]
    if action == "ls":
        _list(args)
    elif action == "add":
        _describe(args, ask("workspaces.add", path=folder(words[0]), name=args.name))
    elif action == "rename":
        _describe(args, _ask_about("workspaces.rename", words[0], name=words[1]))
    elif action == "repoint":
        path = folder(words[1])
        workspace = _ask_about("workspaces.repoint", words[0], path=path, origin=origin())
        report(args, workspace, f"{words[0]} is now {path}")
    elif action == "remove":
        removal = _ask_about(
            "workspaces.remove", words[0], close=args.close, ignored=args.ignored, discard=args.discard, origin=origin()
        )
        report(args, removal, removal["note"])
    elif action == "prune":
        removals = ask("workspaces.prune", dry_run=args.dry_run, origin=origin())
        report(args, removals, "\n".join(removal["note"] for removal in removals) or "Nothing to prune.")
    else:
        _trust(args, folder(words[0]))


def _ask_about(method: str, workspace: str, **params: Any) -> Any:
    """A word that names no workspace may be a folder, relative to this one."""
    try:
        return ask(method, workspace=workspace, **params)
    except ByreError as error:
        if error.code != "not_found" or not workspace:
            raise
        try:
            return ask(method, workspace=folder(workspace), **params)
        except ByreError as second:
            raise (error if second.code == "not_found" else second) from None


def _describe(args: Namespace, workspace: Json) -> None:
    report(args, workspace, f"{workspace['name']} is {workspace['path']}")


def _list(args: Namespace) -> None:
    workspaces = ask("workspaces.list")
    if args.json:
        print_json(workspaces)
    else:
        from byre.cli.session_table import print_workspaces

        print_workspaces(workspaces, ask("sessions.list"))


def _trust(args: Namespace, path: str) -> None:
    trusted = args.action == "trust"
    root = ask("folders.trust", path=path, trusted=trusted)["root"]
    lines = [
        f"headless agents in {root} now start {'with' if trusted else 'without'} its hooks, servers and extensions"
    ]
    if not trusted:
        lines[0] += ", unless the agent itself trusts it"
    setup: Json = {"repository": root, "command": None, "trusted": True, "commands": {}}
    if top_of(path):
        setup = ask("workspaces.setup", path=path, origin=origin())
    if setup["commands"]:
        commands = list(setup["commands"].values()) if trusted else []
        setup = ask("workspaces.trust", path=path, commands=commands, origin=origin())
        verb = "run" if setup["trusted"] else "do not run"
        if setup["command"]:
            lines.append(f"new worktrees of {setup['repository']} {verb}: {setup['command']}")
        state = "may run" if setup["trusted"] else "may not run"
        lines += [f"{key} {state}: {command}" for key, command in setup["commands"].items() if key != "setup"]
        lines += setup["notes"]
    report(args, setup, "\n".join(lines))
