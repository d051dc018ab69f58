"""GitHub and GitHub Enterprise, through gh."""

import re
from collections.abc import Mapping
from typing import Any, Self, TypeVar

from byre.forge import graphql, quoting
from byre.forge.forge import LOG_LINES, MOST_LOGS, Forge, Source
from byre.forge.graphql import NEXT_PAGE, Node, Page, Problem, items, pages
from byre.forge.program import Program
from byre.forge.remote import Remote
from byre.model.pull_request import Checks, PullRequest, PullState

T = TypeVar("T")

_STATES: dict[str, PullState] = {"OPEN": "open", "MERGED": "merged", "CLOSED": "closed"}
_CHECKS: dict[str, Checks] = {
    "SUCCESS": "passed",
    "FAILURE": "failed",
    "ERROR": "failed",
    "PENDING": "pending",
    "EXPECTED": "pending",
}
_FAILURES = ("FAILURE", "ERROR", "TIMED_OUT", "STARTUP_FAILURE", "ACTION_REQUIRED", "CANCELLED")
_ENTERPRISE_TOKENS = ("GH_ENTERPRISE_TOKEN", "GITHUB_ENTERPRISE_TOKEN")

_FRAGMENT = """fragment pull on PullRequest {
  number url state isDraft title headRefName headRefOid baseRefName isCrossRepository
  commits(last: 1) { nodes { commit { statusCheckRollup { state } } } }
  reviewThreads(last: 100) { nodes { isResolved } }
  latestOpinionatedReviews(last: 100) { nodes { state } }
}"""
_OPEN = f"""pullRequests(headRefName: $branch, states: [OPEN], first: 100, after: $after) {{
  nodes {{ ...pull }} {NEXT_PAGE}
}}"""
_CREATE = "mutation($input: CreatePullRequestInput!) { createPullRequest(input: $input) { pullRequest { ...pull } } }"
_REVIEWS = """pullRequest(number: $number) {
  latestOpinionatedReviews(last: 100) { nodes { state author { login } body } }
  reviewThreads(last: 100) {
    nodes { isResolved path line originalLine comments(first: 30) { nodes { author { login } body } } }
  }
}"""
_CONTEXTS = f"""pullRequest(number: $number) {{ commits(last: 1) {{ nodes {{ commit {{ statusCheckRollup {{
  state
  contexts(first: 100, after: $after) {{
    nodes {{
      ... on CheckRun {{ name conclusion detailsUrl title summary databaseId }}
      ... on StatusContext {{ context state targetUrl description }}
    }}
    {NEXT_PAGE}
  }}
}} }} }} }} }}"""


class _Author(Node):
    login: str


class _Comment(Node):
    """Or a review."""

    state: str = ""
    author: _Author | None = None
    body: str = ""

    @property
    def said(self) -> tuple[str, str]:
        return self.author.login if self.author else "a deleted account", self.body


class _Thread(Node):
    is_resolved: bool
    path: str | None = None
    line: int | None = None
    original_line: int | None = None  # A thread on code that has changed since has no other.
    comments: Page[_Comment] | None = None


class _Check(Node):
    name: str = ""
    conclusion: str | None = None
    details_url: str | None = None
    title: str | None = None
    summary: str | None = None
    database_id: int | None = None
    # A commit status, the older kind of check, has these instead.
    context: str = ""
    state: str = ""
    target_url: str | None = None
    description: str | None = None


class _Rollup(Node):
    state: str
    contexts: Page[_Check] | None = None


class _Commit(Node):
    status_check_rollup: _Rollup | None


class _PullCommit(Node):
    commit: _Commit


class _Activity(Node, kw_only=True):
    commits: Page[_PullCommit] | None = None
    review_threads: Page[_Thread] | None = None
    latest_opinionated_reviews: Page[_Comment] | None = None

    @property
    def rollup(self) -> _Rollup | None:
        return next((last.commit.status_check_rollup for last in items(self.commits)), None)

    @property
    def unresolved(self) -> list[_Thread]:
        return [thread for thread in items(self.review_threads) if not thread.is_resolved]

    @property
    def objections(self) -> list[_Comment]:
        return [review for review in items(self.latest_opinionated_reviews) if review.state == "CHANGES_REQUESTED"]


class _Pull(_Activity):
    number: int
    url: str
    state: str
    is_draft: bool
    title: str
    head_ref_name: str
    head_ref_oid: str
    base_ref_name: str
    is_cross_repository: bool


class _Created(Node):
    pull_request: _Pull


class GitHub(Forge):
    program_name = "gh"

    @classmethod
    def logged_in(cls, program: str, host: str, remote: Remote, env: Mapping[str, str]) -> Self | None:
        if env.get("GH_HOST", "").lower() != host:
            # gh would send these to any host at all.
            env = {name: value for name, value in env.items() if name not in _ENTERPRISE_TOKENS}
        gh = Program(program, host, env)
        return cls(gh, remote.path) if gh.value("auth", "token", "--hostname", host) else None

    def _sources(self, numbers: list[int]) -> list[Source]:
        fields = " ".join(f"n{number:d}: pullRequest(number: {number:d}) {{ ...pull }}" for number in numbers)
        found, problems = self._repository(fields)
        pulls = self._read(found, dict[str, _Pull | None])
        return [_source(pull, problems) for pull in pulls.values() if pull]

    def _open_from(self, branch: str) -> list[Source]:
        problems: list[Problem] = []

        def fetch(after: str | None) -> Page[_Pull]:
            found, more = self._repository(_OPEN, "$branch: String!, $after: String", branch=branch, after=after)
            problems.extend(more)
            return self._read(found.get("pullRequests"), Page[_Pull])

        return [_source(pull, problems) for pull in pages(fetch)]

    def _create(self, branch: str, base: str, title: str, body: str) -> PullRequest:
        repository = self._repository("id").data.get("id")
        given = {"repositoryId": repository, "headRefName": branch, "baseRefName": base, "title": title, "body": body}
        data, problems = graphql.request(self._program, f"{_CREATE} {_FRAGMENT}", {"input": given}, _hides_checks)
        return _source(self._read(data.get("createPullRequest"), _Created).pull_request, problems).pull_request

    def _failed_checks(self, number: int) -> list[quoting.Remark]:
        def fetch(after: str | None) -> Page[_Check] | None:
            found = self._repository(_CONTEXTS, "$number: Int!, $after: String", number=number, after=after).data
            rollup = self._read(found.get("pullRequest"), _Activity).rollup
            return rollup.contexts if rollup else None

        failed = [check for check in pages(fetch) if (check.conclusion or check.state) in _FAILURES]
        failed.sort(key=lambda check: check.conclusion == "CANCELLED")  # Mostly because another one failed.
        return [
            quoting.failed_check(
                check.name or check.context,
                check.details_url or check.target_url or "",
                "\n".join(filter(None, [check.title, check.summary, check.description])),
                self._job_log(check) if index < MOST_LOGS else "",
            )
            for index, check in enumerate(failed)
        ]

    def _job_log(self, check: _Check) -> str:
        if not check.database_id or "/actions/runs/" not in (check.details_url or ""):
            return ""
        endpoint = f"repos/{self._path}/actions/jobs/{check.database_id}/logs"
        # A newer gh prints a coloured log only with this option, and an older one does not know it.
        log = self._log(endpoint, "--allow-escape-sequences") or self._log(endpoint)
        lines = [re.sub(r"^\ufeff?\d{4}-\S+Z ", "", line) for line in log.splitlines()]
        # What follows the last error is the runner's clean-up.
        end = max((index + 1 for index, line in enumerate(lines) if line.startswith("##[error]")), default=len(lines))
        return "\n".join(lines[:end][-LOG_LINES:])

    def _reviews(self, number: int) -> list[quoting.Remark]:
        found = self._repository(_REVIEWS, "$number: Int!", number=number).data
        pull = self._read(found.get("pullRequest"), _Activity)
        return [quoting.request_for_changes(*review.said) for review in pull.objections] + [
            quoting.thread(thread.path, thread.line or thread.original_line, [c.said for c in items(thread.comments)])
            for thread in pull.unresolved
        ]

    def _repository(self, fields: str, declared: str = "", **variables: Any) -> graphql.Reply:
        owner, _, name = self._path.partition("/")
        query = f"""query($owner: String!, $name: String! {declared}) {{
          repository(owner: $owner, name: $name) {{ {fields} }}
        }} {_FRAGMENT if "...pull" in fields else ""}"""
        data, problems = graphql.request(
            self._program,
            query,
            {"owner": owner, "name": name, **variables},
            lambda problem: problem.type == "NOT_FOUND" or _hides_checks(problem),
        )
        if data.get("repository") is None:
            raise self._no_repository()
        return graphql.Reply(self._read(data["repository"], dict[str, Any]), problems)

    def _read(self, value: object, kind: type[T]) -> T:
        return graphql.read(self._program, value, kind)


def _hides_checks(problem: Problem) -> bool:
    """A fine-grained token may be allowed to read pull requests, but not their checks."""
    return problem.type == "FORBIDDEN" and "commits" in (problem.path or ())


def _source(pull: _Pull, problems: list[Problem]) -> Source:
    state = _STATES.get(pull.state, "unknown")
    absent: Checks = "unknown" if any(map(_hides_checks, problems)) else "none"
    return Source(
        pull_request=PullRequest(
            number=pull.number,
            url=pull.url,
            state="draft" if state == "open" and pull.is_draft else state,
            checks=_CHECKS.get(pull.rollup.state, "unknown") if pull.rollup else absent,
            comments=len(pull.unresolved) + len(pull.objections),
            head=pull.head_ref_oid,
        ),
        title=pull.title,
        branch=pull.head_ref_name,
        base=pull.base_ref_name,
        ref=f"refs/pull/{pull.number}/head",
        from_fork=pull.is_cross_repository,
    )
