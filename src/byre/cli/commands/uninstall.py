"""Remove byre's service, integrations and state, and keep your work.

It lists all that it would do, and asks. Running agents are stopped, and it prints each one's own resume command.
Unmerged work, your settings and the agents' conversations stay. Other machines are left as they are.
"""

import os
from argparse import ArgumentParser, Namespace

from byre.cli.commands.daemon import call_if_running
from byre.cli.talk import Json, ask, confirm, has_terminal
from byre.client.channel import origin
from byre.model.errors import ByreError
from byre.model.printable import printable
from byre.system.paths import Home

HAS_JSON = False


def declare(parser: ArgumentParser) -> None:
    parser.add_argument("--yes", action="store_true", help="do not ask")


def run(args: Namespace) -> int:
    from byre.local import service, uninstall

    home, env = Home.locate(), os.environ
    remains = ask("daemon.wind_up", origin=origin()) if uninstall.state_of(home) else {}
    plan = [f"would stop {name}" for name in remains.get("running", {}).values()]
    plan += [f"would cancel the task {name}" for name in remains.get("tasks", ())]
    plan += [f"would remove the service {path}" for path in service.installed(env)]
    plan += [
        f"would remove the integration in {c.path}" for c in uninstall.remove_integrations(home, env, dry_run=True)
    ]
    plan += remains.get("removed", ())
    if remains:
        plan.append(f"would delete the sessions, checkpoints, uploads, devices and channels in {home.state}")
    if any(str(path.parent) == home.discarded for path in uninstall.state_of(home)):
        plan.append(f"would delete the work that you have discarded, in {home.discarded}")
    own = [f"kept {path}: {what}" for path, what in uninstall.users_own(home).items()]
    if plan:
        _say(*plan, *(line.replace("kept", "would keep", 1) for line in (*remains.get("kept", ()), *own)))
        if not (args.yes or has_terminal()):
            raise ByreError("invalid", "nothing was removed, since nobody can be asked", "give --yes")
        if not (args.yes or confirm("Uninstall byre?")):
            return 1
        _remove(home, remains)
    _say(*own, "Only the program is left. Remove it as you installed it, such as with `pipx uninstall byre`.")
    return 0


def _remove(home: Home, shown: Json) -> None:
    from byre.local import service, uninstall

    remains = ask("daemon.wind_up", shown=list(shown["running"]), origin=origin()) if shown else {}
    _say("", *remains.get("removed", ()), *remains.get("kept", ()))
    if commands := remains.get("resume"):  # Before anything that could fail, since the sessions have now ended.
        _say("", "To go on without byre:", *(f"  {command}  # {name}" for name, command in commands.items()), "")
    uninstall.remove_integrations(home, os.environ, dry_run=False)
    if shown:
        ask("web.off")
    service.uninstall(home, os.environ)
    call_if_running("daemon.stop")
    uninstall.delete_state(home, keeps_sandboxes=bool(remains.get("keeps_sandboxes")))


def _say(*lines: str) -> None:
    print(*map(printable, lines), sep="\n", flush=True)
