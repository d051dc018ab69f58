"""Keeps byre's git from running what a sandboxed program has left in its folder.

That folder's own git folder is out of the program's reach. Hooks in the checkout are not, nor is the configuration of
a repository that it has made inside, in which git would run a second git to ask for its status.
"""

import os
import re
import shlex
from contextlib import suppress

from byre.model.errors import ByreError
from byre.system import own
from byre.system.paths import replace_file
from byre.system.repository import git_folder_of, repository_of, top_of

SETTINGS = ("core.hooksPath=/dev/null", "submodule.recurse=false", "safe.bareRepository=explicit")
DRIVERS = r"^(filter\..*\.(clean|smudge|process)|merge\..*\.driver)$"
_STANDS_ALONE = re.compile(r'"?(/usr/[\w/]+/|/opt/homebrew/bin/)?git[- ](lfs|crypt)"?( [\w%=-]+)*')
_NO_GIT_IN_SUBMODULES = b"""#!/bin/sh
[ "$GIT_DIR" != .git ] || [ "$(pwd -P)" = "$BYRE_TOP" ] || exit 0
unset GIT_EXEC_PATH
exec "$BYRE_GIT" "$@"
"""


def refusal(marked: str, folder: str) -> str | None:
    top = top_of(os.path.realpath(folder))
    if top and top.startswith(f"{marked}/") and not _is_worktree_of(top, marked):
        return f"fatal: a sandbox in {marked} may have made the repository {top}, so byre runs no git there"
    return None


def _is_worktree_of(top: str, marked: str) -> bool:
    """Then its configuration is the real repository's."""
    with suppress(OSError):
        its = os.path.realpath(git_folder_of(top))
        return top_of(marked) == marked and os.path.dirname(its) == f"{repository_of(marked)}/worktrees"
    return False


def tamed(drivers: bytes) -> list[str]:
    """Settings in place of the user's `DRIVERS`, any of which might run a script of the checkout."""
    settings = []
    for key, _, command in (os.fsdecode(entry).partition("\n") for entry in drivers.split(b"\0")[:-1]):
        if key.startswith("merge."):
            settings.append(f"{key}=false")  # A conflict.
        elif command and not _STANDS_ALONE.fullmatch(command):
            # git quotes the file's name itself, so that must be an argument.
            script = command.replace("%f", '"$1"').replace("%%", "%")
            words = shlex.join([*own.IN_SANDBOX, "-", "/bin/sh", "-c", script, "sh"])
            settings.append(f"{key}={words}" if key.endswith(".process") else f"{key}={words.replace('%', '%%')} %f")
    return settings


def variables(sandboxes: str, marked: str, program: str) -> dict[str, str]:
    """git looks for its helpers, and for itself, in GIT_EXEC_PATH first."""
    if not os.access(script := f"{sandboxes}/bin/git", os.X_OK):
        try:
            os.makedirs(f"{sandboxes}/bin", exist_ok=True)
            replace_file(script, _NO_GIT_IN_SUBMODULES)
            os.chmod(script, 0o700)
        except OSError as error:
            raise ByreError("failed", f"cannot write {script}: {error.strerror}") from None
    return {"GIT_EXEC_PATH": f"{sandboxes}/bin", "BYRE_GIT": program, "BYRE_TOP": marked}
