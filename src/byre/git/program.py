"""Running the user's git. Everything in this package blocks, and so belongs in a thread of its own.

What git prints for people changes between versions, so only its exit status and its plumbing are relied on.
"""

import os
import re
import shlex
import signal
import subprocess
import tempfile
import threading
from collections.abc import Iterable, Mapping
from contextlib import ExitStack
from typing import NamedTuple, Self

from msgspec import Struct
from msgspec.structs import replace

from byre.git import guard
from byre.model.errors import ByreError
from byre.system.commands import ask, locate
from byre.system.sandboxes import marked_around, path_outside
from byre.system.termination import kill_group
from byre.system.threads import waiting

OLDEST = (2, 38)  # The first with `merge-tree --write-tree`.
_TIMEOUT = 1800.0  # A checkout may have to download large files.

# A hook or a shell may have set these for some other repository.
_REPOSITORY_VARIABLES = re.compile(
    r"GIT_(DIR|WORK_TREE|INDEX_FILE|COMMON_DIR|NAMESPACE|PREFIX|OBJECT_DIRECTORY|ALTERNATE_\w+|\w+_PATHSPECS)"
)
# A read must not take the index's lock from an agent, or trust a cache that could hide a changed file.
_SETTINGS = (
    "diff.autoRefreshIndex=false",
    "status.showUntrackedFiles=all",
    "core.fsmonitor=false",
    "core.splitIndex=false",
)
_versions: dict[tuple[str, int], tuple[int, ...]] = {}  # By the program, and when it was last replaced.


class Outcome(NamedTuple):
    status: int
    output: bytes
    stderr: str


class Git(Struct, frozen=True):
    program: str
    folder: str
    env: Mapping[str, str]
    umask: int = 0o022
    holding: tuple[int, ...] = ()  # Descriptors of locks, which must last as long as git does.
    temporary: str | None = None  # The folder for byre's temporary files.
    settings: tuple[str, ...] = ()
    sandboxes: str | None = None  # byre's folder of them.
    guarded: dict[str, list[str]] = {}  # The settings for each marked folder that it has run in.
    in_git_folder: bool = False  # `folder` is a repository's git folder, not a checkout.

    @classmethod
    def find(
        cls,
        folder: str,
        env: Mapping[str, str],
        umask: int | None = None,
        temporary: str | None = None,
        sandboxes: str | None = None,
    ) -> Self:
        need = f"worktrees, diffs and merges need git {OLDEST[0]}.{OLDEST[1]} or newer"
        if "PATH" in env:
            env = {**env, "PATH": path_outside(sandboxes, env["PATH"])}
        if (program := locate("git", env)) is None:
            raise ByreError("missing", f"{need}, and there is no git on PATH; install it")
        version = _version(program, env)
        if version < OLDEST:
            found = f"is {'.'.join(map(str, version))}" if version else "does not tell its version"
            raise ByreError("missing", f"{need}, and {program} {found}; upgrade it")
        own = without_repository(env) | {"GIT_OPTIONAL_LOCKS": "0", "GIT_TERMINAL_PROMPT": "0"}
        return cls(program, folder, own, 0o022 if umask is None else umask, temporary=temporary, sandboxes=sandboxes)

    def at(self, folder: str) -> Self:
        return replace(self, folder=folder, in_git_folder=False)

    def inside(self, repository: str) -> Self:
        return replace(self, folder=repository, in_git_folder=True)

    def configured(self, *settings: str) -> Self:
        return replace(self, settings=(*self.settings, *settings))

    def given(self, **variables: str) -> Self:
        return replace(self, env={**self.env, **variables})

    @property
    def marked(self) -> str | None:
        """The folder of the sandbox that it runs in, if one has had it."""
        return None if self.in_git_folder else marked_around(self.sandboxes, self.folder)

    def _guard_settings(self) -> list[str]:
        if not (marked := self.marked):
            return []
        if marked not in self.guarded:
            found = replace(self, sandboxes=None).at(marked).attempt("config", "-z", "--get-regexp", guard.DRIVERS)
            self.guarded[marked] = [*guard.SETTINGS, *guard.tamed(found.output)]
        return self.guarded[marked]

    @property
    def _command(self) -> list[str]:
        settings = (
            *_SETTINGS,
            *self._guard_settings(),
            *self.settings,
            *["safe.bareRepository=all"] * self.in_git_folder,
        )
        return [self.program, *(word for setting in settings for word in ("-c", setting))]

    def attempt(self, *words: str, feed: bytes = b"", limit: int = -1) -> Outcome:
        """With `limit`, git is stopped once it has printed that many bytes."""
        return self._execute([*self._command, *words], feed, limit)

    def script(self, source: str, *arguments: str, feed: bytes = b"") -> Outcome:
        """Run a shell script in which `git` is this git. It runs to its end even if the daemon dies."""
        preamble = f'exec >&2; git() {{ command {shlex.join(self._command)} "$@"; }}\n'
        return self._execute(["/bin/sh", "-c", preamble + source, "sh", *arguments], feed, -1)

    @waiting()
    def _execute(self, argv: list[str], feed: bytes, limit: int) -> Outcome:
        env = self.env
        if (marked := self.marked) and self.sandboxes:
            if refusal := guard.refusal(marked, self.folder):
                return Outcome(128, b"", refusal)
            env = {**env, **guard.variables(self.sandboxes, marked, self.program)}
        with ExitStack() as stack:
            try:
                # Files, not pipes: git must be able to finish after the daemon has died, whatever it or a hook prints.
                given, errors = (stack.enter_context(tempfile.TemporaryFile(dir=self.temporary)) for _ in range(2))
                given.write(feed)
                given.seek(0)
            except OSError as error:
                raise ByreError("failed", f"cannot write in {self.temporary}: {error.strerror}") from None
            try:
                child = subprocess.Popen(
                    argv,
                    cwd=self.folder,
                    env=env,
                    umask=self.umask,
                    stdin=given,
                    stdout=subprocess.PIPE,
                    stderr=errors,
                    pass_fds=self.holding,
                    start_new_session=True,
                )
            except OSError as error:
                raise ByreError("missing", f"cannot run git in {self.folder}: {error.strerror}") from None
            except ValueError:
                raise ByreError("invalid", "a name or a message for git cannot hold a NUL character") from None
            output = _collect(child, limit)
            errors.seek(max(0, errors.seek(0, os.SEEK_END) - 2000))
            stderr = errors.read().decode(errors="replace").strip()
        return Outcome(0 if len(output) == limit else child.returncode, output, stderr)

    def run(self, *words: str, feed: bytes = b"", limit: int = -1) -> bytes:
        status, output, stderr = self.attempt(*words, feed=feed, limit=limit)
        if status:
            message = stderr or output.decode(errors="replace").strip() or f"status {status}"
            raise ByreError("failed", f"git {words[0]} failed in {self.folder}: {message.removeprefix('fatal: ')}")
        return output

    def line(self, *words: str, feed: bytes = b"") -> str:
        return os.fsdecode(self.run(*words, feed=feed)).removesuffix("\n")

    def maybe(self, *words: str) -> str | None:
        status, output, _ = self.attempt(*words)
        return None if status else os.fsdecode(output).removesuffix("\n")

    def fields(self, *words: str) -> list[str]:
        """The output of a command that was given -z."""
        return split(self.run(*words))

    def commit_of(self, reference: str) -> str | None:
        return self.maybe("rev-parse", "--verify", "--quiet", "--end-of-options", f"{reference}^{{commit}}")

    def contains(self, commit: str, ancestor: str) -> bool:
        return self.maybe("merge-base", "--is-ancestor", ancestor, commit) is not None


def without_repository(env: Mapping[str, str]) -> dict[str, str]:
    """Also without a temporary folder that is gone: a session can outlive the shell that it was started from."""
    gone = None if os.path.isdir(env.get("TMPDIR", "/")) else "TMPDIR"
    return {name: value for name, value in env.items() if name != gone and not _REPOSITORY_VARIABLES.fullmatch(name)}


def split(output: bytes) -> list[str]:
    return os.fsdecode(output).split("\0")[:-1]


def joined(paths: Iterable[str]) -> bytes:
    return b"".join(os.fsencode(path) + b"\0" for path in paths)


def legible(path: str) -> str:
    """A file's name need not be UTF-8, but what byre stores and sends must be."""
    return os.fsencode(path).decode(errors="replace")


def some(paths: Iterable[str], most: int = 10) -> str:
    names = sorted(map(legible, paths))
    return ", ".join(names[:most]) + f" and {len(names) - most} more" * (len(names) > most)


def _collect(child: subprocess.Popen[bytes], limit: int) -> bytes:
    def stop() -> None:
        kill_group(child, signal.SIGTERM)  # On SIGTERM, git removes its locks.

    assert child.stdout
    watchdog = threading.Timer(_TIMEOUT, stop)
    watchdog.daemon = True
    watchdog.start()
    with child:
        output = child.stdout.read(limit)
        if len(output) == limit:
            stop()
    watchdog.cancel()
    return output


def _version(program: str, env: Mapping[str, str]) -> tuple[int, ...]:
    key = (program, os.stat(program).st_ctime_ns)
    if key not in _versions and (found := re.search(r"\d+(\.\d+)+", ask([program, "--version"], env).output)):
        _versions[key] = tuple(map(int, found[0].split(".")))
    return _versions.get(key, ())
