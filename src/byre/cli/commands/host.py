"""Add, list or remove other machines.

A host is reached by `ssh NAME byre bridge`, with your own ssh configuration and keys. Words after -- are another
command that runs `byre bridge` there, such as `docker exec -i box byre bridge`. Adding a host again reconnects it now.
Removing one leaves its agents running.
"""

from argparse import ArgumentParser, Namespace

from byre.cli.talk import Json, ask, note, report
from byre.client.channel import call, origin
from byre.model.errors import ByreError

FORWARDS_ARGS = True
_STYLES = {"up": "green", "connecting": "cyan", "slow": "yellow", "down": "bold red"}


def declare(parser: ArgumentParser) -> None:
    parser.add_argument("action", choices=["add", "ls", "remove"], nargs="?", default="ls", help="what to do")
    parser.add_argument("name", nargs="?", metavar="NAME", help="what ssh knows it as, and the HOST in HOST/SESSION")


def run(args: Namespace) -> None:
    if (args.name is None) != (args.action == "ls") or (args.passed and args.action != "add"):
        raise ByreError(
            "invalid", "write `byre host add NAME [-- COMMAND…]`, `byre host ls` or `byre host remove NAME`"
        )
    if args.action == "add":
        host = ask("hosts.add", name=args.name, command=args.passed, origin=origin())
        if host["reason"]:
            note(f"{host['name']}: {host['reason']}")
        report(args, host, f"{host['name']} is {host['state']}; `byre new AGENT --host {host['name']}` starts an agent")
    elif args.action == "remove":
        report(args, ask("hosts.remove", name=args.name), f"removed {args.name}; its agents go on running")
    elif (hosts := ask("hosts.list")) and not args.json:
        _print(hosts)
    else:
        report(args, hosts, "There are no hosts. `byre host add NAME` adds a machine that you reach with ssh.")


def _print(hosts: list[Json]) -> None:
    from rich.text import Text

    from byre.cli import look
    from byre.local import wording

    session_hosts = [session["host"] for session in call("sessions.list", {})]
    rows = [
        (
            host["name"],
            Text(host["state"], _STYLES[host["state"]]),
            wording.age(host["since"]),
            str(session_hosts.count(host["name"])),
            host["version"] or "",
        )
        for host in hosts
    ]
    look.print_table(["HOST", "STATE", "FOR", "SESSIONS", "VERSION"], rows)
    for host in hosts:
        if host["reason"]:  # Not cut to fit the table, since it ends with what to do.
            look.console().print(f"\n{host['name']}: {host['reason']}", soft_wrap=True)
