"""Readable names for branches, and for their worktrees' folders."""

import itertools
import re
import unicodedata
from collections.abc import Collection, Iterator

from byre.git.program import Git
from byre.git.repository import HEADS
from byre.model.errors import ByreError

_LONGEST = 40  # Characters; a file system's 255 bytes hold that many in any script.
_MOST_WORDS = 6


def slug(text: str) -> str:
    """Its first words, in lower case. Empty if it has none."""
    text = re.sub("['’]", "", unicodedata.normalize("NFC", text[:1000]).lower())
    words = "".join(c if unicodedata.category(c)[0] in "LNM" else " " for c in text).split()[:_MOST_WORDS]
    while len(words) > 1 and len("-".join(words)) > _LONGEST:
        words.pop()
    return "-".join(words)[:_LONGEST]


def numbered(stem: str) -> Iterator[str]:
    return itertools.chain([stem], (f"{stem}-{number}" for number in itertools.count(2)))


def candidates(stem: str, existing: Collection[str]) -> Iterator[str]:
    # git cannot have both a branch `byre` and a branch `byre/x`.
    return numbered(("byre-" if "byre" in existing else "byre/") + stem)


def colliding(branch: str, existing: Collection[str]) -> str | None:
    """An existing branch whose name rules this one out. Case is ignored, as some file systems do."""
    prefix = branch.casefold() + "/"
    return next((o for o in existing if prefix.startswith(o.casefold() + "/") or o.casefold().startswith(prefix)), None)


def require_valid(git: Git, branch: str) -> None:
    too_long = any(len(part.encode()) > 200 for part in branch.split("/"))
    if (
        branch.startswith("-")
        or branch in ("HEAD", "@")
        or too_long
        or git.maybe("check-ref-format", HEADS + branch) is None
    ):
        hint = f", such as {slug(branch)!r}" if slug(branch) not in ("", "head") else ""
        raise ByreError("invalid", f"git does not allow {branch!r} as a branch's name; choose another{hint}")
