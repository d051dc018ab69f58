"""Keeps byre's git from running what a sandboxed program has left in its folder.

That folder's own git folder is out of the program's reach. Hooks in the checkout are not, nor is the configuration of
a repository that it has made inside, in which git would run a second git to ask for its status.
"""

import os

from byre.model.errors import ByreError
from byre.system.paths import replace_file
from byre.system.repository import top_of

SETTINGS = ("core.hooksPath=/dev/null", "submodule.recurse=false", "safe.bareRepository=explicit")
_NO_GIT_IN_SUBMODULES = b"""#!/bin/sh
[ "$GIT_DIR" != .git ] || [ "$(pwd -P)" = "$BYRE_TOP" ] || exit 0
unset GIT_EXEC_PATH
exec "$BYRE_GIT" "$@"
"""


def refusal(marked: str, folder: str) -> str | None:
    top = top_of(os.path.realpath(folder))
    if top and top.startswith(f"{marked}/"):
        return f"fatal: a sandbox in {marked} may have made the repository {top}, so byre runs no git there"
    return None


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
