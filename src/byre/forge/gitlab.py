"""GitLab, hosted or self-hosted, through glab."""

import re
from collections.abc import Mapping
from typing import Any, Self, TypeVar
from urllib.parse import quote, urljoin

from byre.forge import graphql, quoting
from byre.forge.forge import LOG_LINES, MOST_LOGS, Forge, Source
from byre.forge.graphql import NEXT_PAGE, Node, Page, items, pages
from byre.forge.program import Program
from byre.forge.remote import Remote
from byre.model.errors import ByreError
from byre.model.pull_request import Checks, PullRequest, PullState

T = TypeVar("T")

# It is locked only while it is being merged.
_STATES: dict[str, PullState] = {"opened": "open", "locked": "open", "merged": "merged", "closed": "closed"}
_UNDER_WAY = "CREATED WAITING_FOR_RESOURCE WAITING_FOR_CALLBACK PREPARING PENDING RUNNING SCHEDULED MANUAL CANCELING"
_CHECKS: dict[str, Checks] = {"SUCCESS": "passed", "FAILED": "failed", "CANCELED": "failed", "SKIPPED": "none"}
_CHECKS |= dict.fromkeys(_UNDER_WAY.split(), "pending")
_OF_DEFAULT_HOST = ("GITLAB_TOKEN", "GITLAB_ACCESS_TOKEN", "OAUTH_TOKEN", "GITLAB_API_HOST")
# GitLab obeys a line such as `/merge` or `/close` in a description.
_QUICK_ACTION = re.compile(r"^(?=/\w+(\s|$))", re.MULTILINE)
_LOG_MARKS = re.compile(r"^\d{4}-\S+Z \w\w[OE][ +]|section_(start|end):\d+:\S+\r", re.MULTILINE)

_FIELDS = """iid webUrl state draft title sourceBranch targetBranch sourceProjectId targetProjectId diffHeadSha
  headPipeline { status } resolvableDiscussionsCount resolvedDiscussionsCount
  reviewers { nodes { username mergeRequestInteraction { reviewState } } }"""
_NUMBERED = f"mergeRequests(iids: $iids, first: 50) {{ nodes {{ {_FIELDS} }} }}"
_OPEN = f"""mergeRequests(sourceBranches: [$branch], state: opened, first: 100, after: $after) {{
  nodes {{ {_FIELDS} }} {NEXT_PAGE}
}}"""
_CREATE = f"""mutation($input: MergeRequestCreateInput!) {{
  mergeRequestCreate(input: $input) {{ errors mergeRequest {{ {_FIELDS} }} }}
}}"""
_REVIEWS = f"""mergeRequest(iid: $iid) {{
  webUrl
  reviewers {{ nodes {{ username mergeRequestInteraction {{ reviewState }} }} }}
  discussions(first: 100, after: $after) {{
    nodes {{
      resolvable resolved
      notes(first: 30) {{ nodes {{ system author {{ username }} body position {{ filePath newLine oldLine }} }} }}
    }}
    {NEXT_PAGE}
  }}
}}"""
_JOBS = """mergeRequest(iid: $iid) {
  webUrl
  headPipeline {
    status path project { fullPath }
    jobs(statuses: [FAILED], retried: false, first: 100) { nodes { id name allowFailure webPath failureMessage } }
  }
}"""


class _Interaction(Node):
    review_state: str | None


class _User(Node):
    username: str
    merge_request_interaction: _Interaction | None = None


class _Position(Node):
    file_path: str
    new_line: int | None
    old_line: int | None


class _Note(Node):
    system: bool
    author: _User | None
    body: str
    position: _Position | None


class _Discussion(Node):
    resolvable: bool
    resolved: bool
    notes: Page[_Note]


class _Job(Node):
    id: str | None
    name: str | None
    allow_failure: bool
    web_path: str | None
    failure_message: str | None


class _Project(Node):
    full_path: str


class _Pipeline(Node):
    status: str
    path: str | None = None
    project: _Project | None = None  # A fork's pipeline runs in the fork.
    jobs: Page[_Job] | None = None


class _Activity(Node, kw_only=True):
    web_url: str
    head_pipeline: _Pipeline | None = None
    reviewers: Page[_User] | None = None
    discussions: Page[_Discussion] | None = None

    @property
    def objectors(self) -> list[str]:
        reviews = ((user.username, user.merge_request_interaction) for user in items(self.reviewers))
        return [name for name, review in reviews if review and review.review_state == "REQUESTED_CHANGES"]


class _Merge(_Activity):
    iid: int
    state: str
    draft: bool
    title: str
    source_branch: str
    target_branch: str
    source_project_id: int | None
    target_project_id: int
    diff_head_sha: str | None  # A new one has none until GitLab has prepared its diff.
    resolvable_discussions_count: int | None
    resolved_discussions_count: int | None


class _Created(Node):
    errors: list[str]
    merge_request: _Merge | None


class GitLab(Forge):
    program_name = "glab"

    @classmethod
    def logged_in(cls, program: str, host: str, remote: Remote, env: Mapping[str, str]) -> Self | None:
        glab = Program(program, host, env)
        if any(name in env for name in _OF_DEFAULT_HOST):
            default = glab.value("config", "get", "host").lower() or "gitlab.com"
            if default.rpartition("://")[2].partition("/")[0] != host:
                # glab would use these for any host at all.
                glab = Program(program, host, {name: env[name] for name in env if name not in _OF_DEFAULT_HOST})
        if not glab.value("config", "get", "token", "--host", host):
            return None
        path = remote.path
        if remote.on_web and host != "gitlab.com" and path.count("/") > 1:
            path = path.removeprefix(glab.value("config", "get", "subfolder", "--host", host).strip("/") + "/")
        return cls(glab, path)

    def _sources(self, numbers: list[int]) -> list[Source]:
        found = self._project(_NUMBERED, Page[_Merge], "$iids: [String!]", iids=list(map(str, numbers)))
        return list(map(_source, items(found)))

    def _open_from(self, branch: str) -> list[Source]:
        def fetch(after: str | None) -> Page[_Merge]:
            return self._project(_OPEN, Page[_Merge], "$branch: String!, $after: String", branch=branch, after=after)

        return list(map(_source, pages(fetch)))

    def _create(self, branch: str, base: str, title: str, body: str) -> PullRequest:
        given = {"projectPath": self._path, "sourceBranch": branch, "targetBranch": base, "title": title}
        given["description"] = _QUICK_ACTION.sub(r"\\", body)
        data = graphql.request(self._program, _CREATE, {"input": given}).data
        created = graphql.read(self._program, data.get("mergeRequestCreate"), _Created)
        if created.merge_request is None:
            raise ByreError("failed", f"{self._program.host} refused: {quoting.one_line('; '.join(created.errors))}")
        return _source(created.merge_request).pull_request

    def _failed_checks(self, number: int) -> list[quoting.Remark]:
        merge = self._project(_JOBS, _Activity, "$iid: String!", iid=str(number))
        if (pipeline := merge.head_pipeline) is None:
            return []
        remarks = [
            quoting.failed_check(
                job.name or "job",
                urljoin(merge.web_url, job.web_path or pipeline.path),
                job.failure_message or "",
                self._job_log(pipeline, job) if index < MOST_LOGS else "",
            )
            for index, job in enumerate(job for job in items(pipeline.jobs) if not job.allow_failure)
        ]
        if not remarks and _CHECKS.get(pipeline.status) == "failed":  # It was cancelled, or its file is invalid.
            return [quoting.failed_check("pipeline", urljoin(merge.web_url, pipeline.path), pipeline.status.lower())]
        return remarks

    def _job_log(self, pipeline: _Pipeline, job: _Job) -> str:
        if not pipeline.project or not (build := re.search(r"Ci::Build/(\d+)$", job.id or "")):
            return ""
        log = self._log(f"projects/{quote(pipeline.project.full_path, safe='')}/jobs/{build[1]}/trace")
        return "\n".join(_LOG_MARKS.sub("", log).splitlines()[-LOG_LINES:])

    def _reviews(self, number: int) -> list[quoting.Remark]:
        remarks: list[quoting.Remark] = []

        def fetch(after: str | None) -> Page[_Discussion] | None:
            merge = self._project(_REVIEWS, _Activity, "$iid: String!, $after: String", iid=str(number), after=after)
            if after is None:
                remarks.extend(quoting.request_for_changes(name, "") for name in merge.objectors)
            return merge.discussions

        threads = [_thread(found) for found in pages(fetch) if found.resolvable and not found.resolved]
        return remarks + threads

    def _project(self, field: str, kind: type[T], declared: str, **variables: Any) -> T:
        query = f"query($path: ID!, {declared}) {{ project(fullPath: $path) {{ found: {field} }} }}"
        project = graphql.request(self._program, query, {"path": self._path, **variables}).data.get("project")
        if not isinstance(project, dict):
            raise self._no_repository()
        return graphql.read(self._program, project.get("found"), kind)


def _thread(discussion: _Discussion) -> quoting.Remark:
    notes = [note for note in items(discussion.notes) if not note.system]
    said = [(note.author.username if note.author else "a deleted account", note.body) for note in notes]
    if notes and (place := notes[0].position):
        return quoting.thread(place.file_path, place.new_line or place.old_line, said)
    return quoting.thread(None, None, said)


def _source(merge: _Merge) -> Source:
    state = _STATES.get(merge.state, "unknown")
    unresolved = (merge.resolvable_discussions_count or 0) - (merge.resolved_discussions_count or 0)
    return Source(
        pull_request=PullRequest(
            number=merge.iid,
            url=merge.web_url,
            state="draft" if state == "open" and merge.draft else state,
            checks=_CHECKS.get(merge.head_pipeline.status, "unknown") if merge.head_pipeline else "none",
            comments=unresolved + len(merge.objectors),
            head=merge.diff_head_sha or "",
        ),
        title=merge.title,
        branch=merge.source_branch,
        base=merge.target_branch,
        ref=f"refs/merge-requests/{merge.iid}/head",
        from_fork=merge.source_project_id != merge.target_project_id,
    )
