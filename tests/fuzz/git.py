"""byre's reading of git's output. That is always well formed, so the real git is run, and the names are fuzzed."""

import os
import tempfile
from pathlib import Path

from byre.git.program import Git, legible
from byre.git.repository import branches, checkouts, current_branch
from byre.git.status import hidden_changes, read_status
from byre.git.work import changed_files
from fuzz.target import Target, splicing

_WORDS = [b"(detached)", b"(initial)", b"refs/heads/", b"HEAD", b"? ", b"! ", b"1 ", b"# branch.head ", b":100644 "]
_WORDS += [*(bytes([byte]) for byte in b'\0\0\0\0\t\n\r "\\*-:~\xff'), "猫\u2028\x85".encode()]
_SEEDS = [b"main\0a b\0:c\td\0? e\n\0\xff\0! f", b'caf\xc3\xa9/1\0-\0*\0"\0 \0\\']


def _names(data):
    """A branch, and five files. The last letter keeps them apart."""
    branch, *files = (os.fsdecode(word[:100]) for word in (data + bytes(5)).split(b"\0")[:6])
    return branch, [f"{name.replace('/', '')}{number}" for number, name in enumerate(files)]


def check(data):
    branch, (edited, moved, deleted, new, hidden) = _names(data)
    with tempfile.TemporaryDirectory() as folder:
        top = Path(folder).resolve()
        env = {"PATH": os.environ["PATH"], "HOME": folder, "GIT_CONFIG_NOSYSTEM": "1", "GIT_LITERAL_PATHSPECS": "1"}
        env |= {f"GIT_{who}_{what}": "a" for who in ("AUTHOR", "COMMITTER") for what in ("NAME", "EMAIL")}
        git = Git("git", str(top), env)
        if git.attempt("init", "--template=", f"--initial-branch={branch}").status:
            git.run("init", "--template=", f"--initial-branch={(branch := 'main')}")

        def commit():
            git.run("add", "--all")
            git.run("-c", "maintenance.auto=false", "commit", "--quiet", "--message=m")
            return git.line("rev-parse", "HEAD")

        for number, name in enumerate((edited, moved, deleted, hidden)):
            (top / name).write_text(f"{number}\n" * 3)
        first = commit()
        git.run("update-index", "--assume-unchanged", "--", hidden)
        (top / hidden).write_text("other\n")
        (top / edited).write_bytes(b"\0")
        (top / moved).rename(top / new)
        (top / deleted).unlink()

        status = read_status(git, with_ignored=True)
        assert (status.head, status.branch, status.modified, status.untracked) == (first, branch, [edited], [new])
        assert set(status.deleted) == {moved, deleted}
        assert (hidden_changes(git), status.ignored) == ([hidden], [])
        assert (current_branch(git), branches(git)) == (branch, {branch})
        assert [(found.path, found.head, found.branch) for found in checkouts(git)] == [(str(top), first, branch)]
        files = changed_files(git, first, commit())
        assert {file.path: (file.status, file.old_path, file.removed, file.opaque) for file in files} == {
            legible(edited): ("modified", None, 0, "binary"),
            legible(new): ("renamed", legible(moved), 0, None),
            legible(deleted): ("deleted", None, 3, None),
        }


TARGETS = {
    "git": Target(check, lambda: _SEEDS, ("git/status.py",), splicing(lambda chance: chance.choice(_WORDS)), 100)
}
