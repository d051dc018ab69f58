"""What byre asks of a repository on GitHub or GitLab, and the rules that hold for both."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping
from contextlib import suppress
from typing import ClassVar, Self

from msgspec import Struct

from byre.forge import quoting
from byre.forge.program import Program
from byre.forge.remote import Remote
from byre.model.errors import ByreError
from byre.model.pull_request import PullRequest

MOST_LOGS = 3  # Each takes a request of its own.
LOG_BYTES = 256 * 1024
LOG_LINES = 60
_BATCH = 50
_NUMBERS = range(1, 2**31)  # A larger one is no GraphQL integer, and would spoil its whole batch.


class Source(Struct, frozen=True, kw_only=True):
    pull_request: PullRequest
    title: str
    branch: str
    base: str
    ref: str  # What to fetch from the remote.
    from_fork: bool


class Forge(ABC):
    program_name: ClassVar[str]

    def __init__(self, program: Program, path: str) -> None:
        self.key = f"{program.host}/{path}".lower()  # Both forges ignore case.
        self._program = program
        self._path = path

    @classmethod
    @abstractmethod
    def logged_in(cls, program: str, host: str, remote: Remote, env: Mapping[str, str]) -> Self | None:
        """None if the program has no log-in for this host. It makes no request."""

    def publish(self, branch: str, base: str, title: str, body: str) -> tuple[PullRequest, bool]:
        """The open pull request of a branch that has been pushed, and whether it had to be created."""
        if found := self._existing(branch, base):
            return found, False
        try:
            return self._create(branch, base, title, body), True
        except ByreError:
            # Somebody else may have been quicker, or only the answer was lost.
            with suppress(ByreError):
                if found := self._existing(branch, base):
                    return found, False
            raise

    def look_up(self, numbers: Collection[int]) -> dict[int, PullRequest]:
        """A number that does not exist is left out."""
        wanted = sorted({number for number in numbers if number in _NUMBERS})
        batches = (wanted[start : start + _BATCH] for start in range(0, len(wanted), _BATCH))
        return {found.pull_request.number: found.pull_request for batch in batches for found in self._sources(batch)}

    def source(self, number: int) -> Source:
        if number in _NUMBERS and (found := self._sources([number])):
            return found[0]
        raise ByreError("not_found", f"{self.key} has no pull request {number}; check the number")

    def feedback(self, number: int) -> str:
        """The failed checks and the open review comments, as text for an agent. Empty if there are none."""
        pull = self.source(number).pull_request
        return quoting.report(pull.url, [*self._reviews(number), *self._failed_checks(number)])

    def _existing(self, branch: str, base: str) -> PullRequest | None:
        own = [found for found in self._open_from(branch) if not found.from_fork and found.branch == branch]
        return min(own, key=lambda found: found.base != base).pull_request if own else None

    def _log(self, endpoint: str, *options: str) -> str:
        """The end of a job's log. It may have expired, and the feedback is of use without it."""
        with suppress(ByreError):
            status, output, _ = self._program.api(endpoint, *options, tail=LOG_BYTES)
            if not status:
                return output.decode(errors="replace")
        return ""

    def _no_repository(self) -> ByreError:
        way_out = f"check the remote's URL, and the account in `{self.program_name} auth status`"
        return ByreError("not_found", f"{self.key} does not exist, or you may not see it; {way_out}")

    @abstractmethod
    def _sources(self, numbers: list[int]) -> list[Source]:
        """In one request."""

    @abstractmethod
    def _open_from(self, branch: str) -> list[Source]:
        """Those of forks too."""

    @abstractmethod
    def _create(self, branch: str, base: str, title: str, body: str) -> PullRequest: ...

    @abstractmethod
    def _failed_checks(self, number: int) -> list[quoting.Remark]: ...

    @abstractmethod
    def _reviews(self, number: int) -> list[quoting.Remark]: ...
