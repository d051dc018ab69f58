"""Finding this machine's checkout of a repository that another machine names by its first commit."""

from contextlib import suppress

from byre.api.origin import Origin
from byre.git.repository import first_commit
from byre.model.errors import ByreError
from byre.system.paths import Home
from byre.workspaces.git_access import git_for, in_own_thread
from byre.workspaces.workspaces import Workspaces


async def find_clone(home: Home, workspaces: Workspaces, commit: str, origin: Origin) -> str:
    for record in workspaces:
        with suppress(ByreError):
            if not record.worktree:
                git = await git_for(home, record.path, origin)
                if await in_own_thread(first_commit, git) == commit:
                    return record.path
    raise ByreError(
        "missing",
        "byre knows no checkout of this repository; name its folder",
        "use -C, or `byre workspace add` it there",
    )
