"""A pull request as byre last saw it. GitLab calls it a merge request."""

from typing import Literal

from msgspec import Struct

PullState = Literal["open", "draft", "merged", "closed", "unknown"]
Checks = Literal["passed", "failed", "pending", "none", "unknown"]


class PullRequest(Struct, frozen=True, kw_only=True):
    number: int
    url: str
    state: PullState
    checks: Checks
    comments: int = 0  # Review comments that are unresolved, plus reviews that ask for changes.
    head: str = ""  # The commit that it had when it was last seen.
