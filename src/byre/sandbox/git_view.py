"""The repository as a sandbox sees it: a git folder of its own, which borrows the real one's objects.

No git runs on that folder outside a sandbox, since its configuration is the agent's. `git_sync` carries commits across.
"""

import os
import re
import shutil
import sys
from contextlib import suppress
from pathlib import Path

import msgspec
from msgspec import Struct

from byre.git.program import Git, split
from byre.sandbox.mounts import Mounts
from byre.system.paths import replace_file
from byre.system.repository import git_folder_of, repository_of
from byre.system.sandboxes import private_git_folder

_SAFE = re.compile(
    r"user\.(name|email)|(author|committer|alias|init|pull|rebase|merge|diff|filter|branch|color|log|status|rerere"
    r"|index|feature|submodule|advice)\..*|remote\..*\.(url|fetch|promisor|partialclonefilter)|commit\.cleanup"
    r"|core\.(autocrlf|eol|safecrlf|filemode|symlinks|ignorecase|precomposeunicode|whitespace|commentchar|quotepath"
    r"|hookspath|excludesfile|attributesfile|sparsecheckout(cone)?)"
)
_USER_IN_URL = re.compile(r"(?<=://)[^/\s]*@")
_COPIED = ("info/exclude", "info/attributes", "info/sparse-checkout", "shallow", "index")


class Synced(Struct):
    """What both sides had when they last agreed."""

    head: str  # The sandbox's own branch, in full, or HEAD if none is checked out.
    tip: str | None
    references: dict[str, str]
    aside: tuple[str, str] | None = None  # Another branch that is checked out inside, and its commit.


class View:
    def __init__(self, place: str, top: str) -> None:
        self.place, self.top, self.repository = place, top, repository_of(top)
        self.git_folder = os.path.realpath(git_folder_of(top))
        self.private = f"{place}/git"
        self.private_own = private_git_folder(place, self.repository, self.git_folder)
        self._settings = f"{place}/repository"
        # Where parts of the real one appear. With mounts that need not change when the checkout moves.
        self._shown = "/run/byre/repository" if sys.platform == "linux" else self._settings

    @property
    def synced(self) -> Synced | None:
        with suppress(OSError, msgspec.DecodeError):
            return msgspec.msgpack.decode(Path(self.place, "synced").read_bytes(), type=Synced)
        return None

    def store(self, synced: Synced) -> None:
        replace_file(f"{self.place}/synced", msgspec.msgpack.encode(synced))

    def create(self, git: Git) -> None:
        """Nothing has run on it yet, so it is written directly."""
        shutil.rmtree(self.private, ignore_errors=True)
        own, private, now = Path(self.private_own), Path(self.private), outside_now(git)
        for folder in (private / "objects/info", private / "refs/heads", private / "refs/tags", own):
            folder.mkdir(parents=True, exist_ok=True)
        settings = [("core.repositoryformatversion", "1"), ("include.path", f"{self._shown}/config")]
        if (algorithm := git.line("rev-parse", "--show-object-format")) != "sha1":
            settings.append(("extensions.objectformat", algorithm))
        (private / "config").write_bytes(spelled([*settings, ("gc.auto", "0"), ("maintenance.auto", "false")]))
        (private / "objects/info/alternates").write_bytes(os.fsencode(f"{self._shown}/objects\n"))
        (private / "packed-refs").write_text("".join(f"{tip} {name}\n" for name, tip in sorted(now.references.items())))
        (private / "hooks").symlink_to(f"{self._shown}/hooks")
        (private / "HEAD").write_text("ref: refs/heads/-\n")
        (own / "HEAD").write_text(f"{now.tip}\n" if now.head == "HEAD" else f"ref: {now.head}\n")
        if own != private:
            (own / "commondir").write_text("../..\n")
            (own / "gitdir").write_bytes(os.fsencode(f"{self.top}/.git\n"))
        shared_indexes = [path.name for path in Path(self.git_folder).glob("sharedindex.*")]
        for name in (*_COPIED, *shared_indexes):
            is_own = name.startswith(("index", "sharedindex", "info/sparse"))
            source, target = (Path(self.git_folder), own) if is_own else (Path(self.repository), private)
            if (source / name).is_file():
                (target / name).parent.mkdir(exist_ok=True)
                shutil.copy2(source / name, target / name)
        self.store(now)

    def mount(self, mounts: Mounts) -> None:
        os.makedirs(self._settings, exist_ok=True)
        mounts.add("write", self.private, self.repository)
        mounts.add("read", self._settings, self._shown)
        for name in ("objects", "hooks", "lfs"):
            if os.path.isdir(real := f"{self.repository}/{name}"):
                _link(real, f"{self._settings}/{name}")
                mounts.add("read", real, f"{self._shown}/{name}")
        if os.path.isdir(modules := f"{self.git_folder}/modules"):
            mounts.add("read", modules, modules)
        show_alternates(self.repository, mounts)

    def write_settings(self, git: Git, mounts: Mounts) -> dict[str, str]:
        """The user's, without credentials. Returns the variables that lead to them."""
        os.makedirs(self._settings, exist_ok=True)
        local, personal = safe_settings(git, mounts)
        _update(f"{self._settings}/config", local)
        _update(f"{self._settings}/personal", personal)
        return {"GIT_CONFIG_GLOBAL": f"{self._shown}/personal", "BYRE_SANDBOX_GIT": self.private_own}


def _link(real: str, path: str) -> None:
    """bubblewrap mounts the real folder on an empty one. Seatbelt has only links."""
    with suppress(FileExistsError):
        os.mkdir(path) if sys.platform == "linux" else os.symlink(real, path)


def _update(path: str, content: bytes) -> None:
    if not (os.path.exists(path) and Path(path).read_bytes() == content):
        replace_file(path, content)


def show_alternates(repository: str, mounts: Mounts) -> None:
    with suppress(OSError):
        for line in os.fsdecode(Path(repository, "objects/info/alternates").read_bytes()).splitlines():
            mounts.show(line)


def outside_now(git: Git) -> Synced:
    listed = git.run("for-each-ref", "--format=%(refname) %(objectname)", "refs/heads", "refs/tags", "refs/remotes")
    references = dict(line.split(" ") for line in listed.decode(errors="ignore").split("\n")[:-1])
    head = git.maybe("symbolic-ref", "--quiet", "HEAD") or "HEAD"
    return Synced(head, git.commit_of("HEAD") if head == "HEAD" else references.get(head), references)


def safe_settings(git: Git, mounts: Mounts) -> tuple[bytes, bytes]:
    """The repository's, and the user's own. The files that they name are shown."""
    fields, home = split(git.run("config", "--list", "--show-scope", "-z")), git.env.get("HOME", "")
    local, personal = list[tuple[str, str]](), list[tuple[str, str]]()
    for scope, setting in zip(fields[::2], fields[1::2], strict=True):
        key, has_value, value = setting.partition("\n")
        if scope != "command" and _SAFE.fullmatch(key):
            (local if scope in ("local", "worktree") else personal).append((key, value if has_value else "true"))
            if key in ("core.excludesfile", "core.attributesfile", "core.hookspath"):
                mounts.show(re.sub("^~(?=/)", lambda _: home, value))
    for name in ("ignore", "attributes"):
        mounts.show(f"{git.env.get('XDG_CONFIG_HOME') or f'{home}/.config'}/git/{name}")
    return spelled(local), spelled(personal)


def spelled(settings: list[tuple[str, str]]) -> bytes:
    def quoted(text: str) -> str:
        return '"' + text.replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n") + '"'

    lines = []
    for key, value in settings:
        section, *inner, name = key.split(".")
        subsection = f" {quoted('.'.join(inner))}" * bool(inner)
        lines.append(f"[{section}{subsection}]\n{name} = {quoted(_USER_IN_URL.sub('', value))}\n")
    return os.fsencode("".join(lines))
