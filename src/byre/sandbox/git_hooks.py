"""Runs the user's git hooks and filters in a sandbox, while byre works on what one has written.

git is pointed at a folder of scripts, each of which runs this module with the real hook.
"""

import os
import shlex
import subprocess
import sys

import msgspec

from byre.agents.configuration import Configuration
from byre.git.program import Git, without_repository
from byre.git.repository import fingerprint
from byre.model.errors import ByreError
from byre.model.records import Boundary
from byre.sandbox.confining import Confiner, Job
from byre.system import own
from byre.system.paths import Home, replace_file
from byre.system.sandboxes import path_outside

_BOUNDARY = "BYRE_SANDBOX_BOUNDARY"
_OF_GIT = ("GIT_DIR", "GIT_INDEX_FILE", "GIT_EDITOR", "GIT_REFLOG_ACTION")
_EDITS_MESSAGE = ("prepare-commit-msg", "commit-msg")
_COMMAND = shlex.join(own.IN_SANDBOX)
_SCRIPT = '#!/bin/sh\nexec {command} {event} {hook} "$@"\n'


def confine_hooks(git: Git, hooks: str, boundary: Boundary, place: str) -> Git:
    """`hooks` is the folder of the real ones."""
    scripts = f"{place}/hooks/{fingerprint(hooks)}"
    names = {name for name in (os.listdir(hooks) if os.path.isdir(hooks) else ()) if "." not in name}
    names = {name for name in names if os.path.isfile(path := f"{hooks}/{name}") and os.access(path, os.X_OK)}
    os.makedirs(scripts, exist_ok=True)
    for name in set(os.listdir(scripts)) - names:
        os.unlink(f"{scripts}/{name}")
    for name in names:
        script = _SCRIPT.format(command=_COMMAND, event=shlex.quote(name), hook=shlex.quote(f"{hooks}/{name}"))
        replace_file(f"{scripts}/{name}", os.fsencode(script))
        os.chmod(f"{scripts}/{name}", 0o700)
    settings = [f"core.hooksPath={scripts}"]
    # Newer gits take hooks from their configuration too.
    for entry in git.attempt("config", "-z", "--get-regexp", r"^hook\..*\.command$").output.split(b"\0")[:-1]:
        key, _, command = os.fsdecode(entry).partition("\n")
        settings.append(f"{key}={_COMMAND} - " + shlex.join(["/bin/sh", "-c", f'{command} "$@"', "sh"]))
    return git.configured(*settings).given(**{_BOUNDARY: msgspec.json.encode(boundary).decode()})


def run(event: str, argv: list[str]) -> int:
    home, cwd = Home.locate(), os.getcwd()
    configuration = Configuration(home)
    confiner = Confiner(home, configuration.settings, configuration.catalog)
    told = os.environ.get(_BOUNDARY)
    boundary = msgspec.json.decode(told, type=Boundary) if told else Boundary(os.environ["BYRE_TOP"])
    env = {name: value for name, value in os.environ.items() if name not in ("GIT_CONFIG_PARAMETERS", "GIT_EXEC_PATH")}
    env["PATH"] = path_outside(home.sandboxes, env.get("PATH", os.defpath))
    read = [os.path.dirname(argv[0]).removesuffix("/_")]
    if formats := event == "pre-commit" and cwd == boundary.folder:  # It may change files, and stage them.
        job = Job(cwd=cwd, env=(env := without_repository(env)), read=read)
        argv = ["/bin/sh", "-c", 'git add --all && exec "$@"', "sh", *argv]
    else:
        write = [os.path.abspath(argv[1])] if event in _EDITS_MESSAGE else []
        job = Job(cwd=cwd, env=env, named=_OF_GIT, checkout=cwd, reads_only=True, read=read, write=write)
    confined = confiner.confine(boundary, job)
    status = subprocess.call([*confined.prefix, *argv], env=env | confined.env)
    return status or (subprocess.call(["git", "add", "--update"]) if formats else 0)


if __name__ == "__main__":
    try:
        sys.exit(run(sys.argv[1], sys.argv[2:]))
    except ByreError as error:
        sys.exit(f"byre: {error}")
