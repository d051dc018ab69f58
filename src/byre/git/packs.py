"""Keeping commits outside their repository, and bringing them back after git has collected them."""

from collections.abc import Sequence

from byre.git.program import Git


def pack(git: Git, *revisions: str, limit: int = -1) -> bytes | None:
    """The objects that `git rev-list` finds for these words. None if they reach `limit` bytes."""
    objects = git.run("rev-list", "--objects", "--missing=allow-promisor", *revisions, "--")
    content = git.run("pack-objects", "--quiet", "--stdout", feed=objects, limit=limit)
    return None if len(content) == limit else content


def is_whole(git: Git, commits: Sequence[str]) -> bool:
    """Whether the repository has these commits, with all of their history and files."""
    return git.maybe("rev-list", "--quiet", "--objects", *commits, "--not", "--all", "--") is not None


def unpack(git: Git, content: bytes) -> None:
    git.configured("core.fsync=pack,pack-metadata").run("index-pack", "--stdin", feed=content)
