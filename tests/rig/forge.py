"""A stand-in for GitHub or GitLab that the real gh and glab talk to, with a bare repository as the remote.

It answers only the fields that a query selects, and refuses one that it lacks. Their names are the real schemas'.
gh insists on TLS over TCP, so it is served on a Unix socket; glab is served on loopback.
"""

import contextlib
import json
import re
import socketserver
import subprocess
import threading
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler
from typing import NamedTuple

from rig import conda

TOKEN = "fake-forge-token"
_PAGE = 100


class Request(NamedTuple):
    path: str
    body: dict | None


class Comment(NamedTuple):
    text: str
    path: str | None
    line: int | None
    author: str
    resolved: bool


@dataclass
class Pull:
    number: int
    branch: str
    base: str
    title: str
    body: str
    from_fork: bool = False
    state: str = "open"
    draft: bool = False
    head: str = ""
    checks: str = "none"
    log: str = ""
    comments: list[Comment] = field(default_factory=list)
    objections: dict[str, str] = field(default_factory=dict)  # By the reviewer.


class ForgeServer:
    """`failing` is a status for every answer: 200 gives a page that is not JSON, and "hang" gives nothing."""

    def __init__(self, world, kind, host=None, path=None):
        self.world, self.kind = world, kind
        self.host = host or f"{kind}.test"
        self.path = path or {"github": "team/project", "gitlab": "team/tools/project"}[kind]
        self.url = f"https://{self.host}/{self.path}.git"
        self.program = world.bin / {"github": "gh", "gitlab": "glab"}[kind]
        self.bare = world.home / f"{kind}.git"
        self.pulls: list[Pull] = []  # Everybody's, in the order of their numbers, from 1.
        self.requests: list[Request] = []
        self.failing = None
        self.hides_checks = False  # As GitHub does from a token that may not read them.
        self.loses_answers = False  # A pull request is created, but the answer is a 502.
        self._lock, self._closing = threading.RLock(), threading.Event()
        self.program.symlink_to(conda.program(self.program.name))
        self.bare.mkdir()
        self.git("init", "-q", "--bare")
        self._api = _GitHub(self) if kind == "github" else _GitLab(self)
        self._server = self._api.listen()
        self._server.forge, self._server.daemon_threads = self, True
        world.env |= {"GH_TELEMETRY": "false", "GH_NO_UPDATE_NOTIFIER": "1"}
        world.env |= {"GLAB_SEND_TELEMETRY": "false", "GLAB_CHECK_UPDATE": "false"}
        self.log_in()
        threading.Thread(target=self._server.serve_forever, args=[0.02], daemon=True).start()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._closing.set()
        self._server.shutdown()
        self._server.server_close()

    def log_in(self, token=TOKEN):
        """With None, log out."""
        for name, settings in self._api.settings(self._server.server_address, token).items():
            self.world.write(f".config/{name}", settings).chmod(0o600)  # JSON is YAML too.

    def add_remote(self, checkout, name="origin"):
        for words in (["remote", "add", name, self.url], ["config", f"url.{self.bare}.insteadOf", self.url]):
            subprocess.run(["git", *words], cwd=checkout, env=self.world.env, check=True)

    def git(self, *words, check=True, feed=""):
        options = {"cwd": self.bare, "env": self.world.env, "input": feed, "capture_output": True, "text": True}
        done = subprocess.run(["git", *words], **options)
        assert not (check and done.returncode), f"{words}: {done.stdout}{done.stderr}"
        return done.stdout.strip()

    def open_pull(self, branch, base, from_fork=False, title="Their work", body=""):
        """Its number. A branch that was never pushed is made, with one commit that adds theirs.txt."""
        with self._lock:
            source = f"refs/heads/{branch}"
            if not self.commit_of(source):
                source = f"refs/forks/{branch}" if from_fork else source
                blob = self.git("hash-object", "-w", "--stdin", feed=f"{branch}\n")
                files = [line for line in self.git("ls-tree", base).splitlines() if not line.endswith("\ttheirs.txt")]
                tree = self.git("mktree", feed="\n".join([*files, f"100644 blob {blob}\ttheirs.txt\n"]))
                self.git("update-ref", source, self.git("commit-tree", tree, "-p", base, "-m", title))
            pull = Pull(len(self.pulls) + 1, branch, base, title, body, from_fork, head=self.commit_of(source))
            self.git("symbolic-ref", self.ref(pull.number), source)
            self.pulls.append(pull)
            return pull.number

    def set_checks(self, number, checks, log="assert 1 == 2"):
        self.pulls[number - 1].log, self.pulls[number - 1].checks = log, checks

    def comment(self, number, text, path=None, line=None, author="reviewer", resolved=False):
        self.pulls[number - 1].comments.append(Comment(text, path, line, author, resolved))

    def request_changes(self, number, text="", author="reviewer"):
        self.pulls[number - 1].objections[author] = text

    def close(self, number):
        self._end(self.pulls[number - 1], "closed")

    def merge(self, number, squash=False):
        with self._lock:
            pull = self.pulls[number - 1]
            base, head = f"refs/heads/{pull.base}", self.head(pull)
            tree = self.git("merge-tree", "--write-tree", base, head)
            parents = ["-p", base] if squash else ["-p", base, "-p", head]
            self.git("update-ref", base, self.git("commit-tree", tree, *parents, "-m", f"{pull.title} (#{number})"))
            self._end(pull, "merged")

    def ref(self, number):
        return f"refs/{'pull' if self.kind == 'github' else 'merge-requests'}/{number}/head"

    def commit_of(self, ref):
        return self.git("rev-parse", "--verify", "--quiet", ref, check=False)

    def head(self, pull):
        if pull.state == "open":
            pull.head = self.commit_of(self.ref(pull.number)) or pull.head
        return pull.head

    def _end(self, pull, state):
        with self._lock:
            self.git("update-ref", "--no-deref", self.ref(pull.number), self.head(pull))
            pull.state = state

    def _open_from(self, branch):
        return [pull for pull in reversed(self.pulls) if pull.branch == branch and pull.state == "open"]

    def _create(self, branch, base, title, body):
        if not all(self.commit_of(f"refs/heads/{name}") for name in (branch, base)):
            raise _Refusal("UNPROCESSABLE", "The branch does not exist")
        if any(pull.base == base and not pull.from_fork for pull in self._open_from(branch)):
            raise _Refusal("UNPROCESSABLE", "A pull request already exists")
        return self.pulls[self.open_pull(branch, base, title=title, body=body) - 1]

    def _answer(self, request, headers):
        self.requests.append(request)
        if self.failing == "hang":
            self._closing.wait()
        if self.failing:
            return 502 if self.failing == "hang" else self.failing, "<html>Something went wrong</html>"
        if TOKEN not in headers.get("Authorization", "") + headers.get("Private-Token", ""):
            return 401, {"message": "Bad credentials"}
        if job := re.search(self._api.log_path, request.path):
            return 200, self._api.log(self.pulls[int(job[1]) - 1].log)
        if not request.path.endswith("/graphql") or "json" not in headers.get("Content-Type", ""):
            return 404, {"message": "Not Found"}
        with self._lock:
            answer = _Query(**request.body).answer(self._api.root())
        return (502, "") if self.loses_answers and request.body["query"].startswith("mutation") else (200, answer)


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = b""
        if self.headers.get("Transfer-Encoding") == "chunked":
            while size := int(self.rfile.readline(), 16):
                body += self.rfile.read(size + 2)[:-2]
            self.rfile.readline()
        body += self.rfile.read(int(self.headers.get("Content-Length", 0)))
        status, answer = self.server.forge._answer(Request(self.path, json.loads(body or "null")), self.headers)
        content = (answer if isinstance(answer, str) else json.dumps(answer)).encode()
        with contextlib.suppress(ConnectionError):  # A program that ran out of time has hung up.
            self.send_response(status)
            self.send_header("Content-Type", "text/plain" if isinstance(answer, str) else "application/json")
            self.send_header("Content-Length", str(len(content)))
            self.end_headers()
            self.wfile.write(content)

    do_GET = do_POST

    def log_message(self, *_):
        pass


class _Refusal(Exception):
    """Makes one field null, with a type and a message in the answer's errors."""


class _Query:
    """Enough of GraphQL. An object is a dict, in which a function stands for a field that takes arguments."""

    def __init__(self, query, variables):
        self._variables, self._errors, self._fragments = variables, [], {}
        self._words = re.findall(r"\.\.\.|\$?\w+|[{}()\[\]:]", query)[::-1]
        while self._words:
            heading = []
            while self._words[-1] != "{":
                heading.append(self._words.pop())
            self._fragments[heading[1] if heading[0] == "fragment" else None] = self._selection()

    def answer(self, root):
        data = self._select(root, self._fragments[None], [])
        return {"data": data} | ({"errors": self._errors} if self._errors else {})

    def _take(self, word):
        return self._words[-1] == word and self._words.pop()

    def _selection(self):
        """Each field's alias, name, arguments and selection. A fragment has no alias."""
        fields = []
        if not self._take("{"):
            return None
        while not self._take("}"):
            if self._take("..."):
                self._take("on")
                fields.append((None, self._words.pop(), {}, self._selection()))
                continue
            alias, arguments = self._words.pop(), {}
            name = self._words.pop() if self._take(":") else alias
            if self._take("("):
                while not self._take(")"):
                    key, _ = self._words.pop(), self._take(":")
                    arguments[key] = self._value()
            fields.append((alias, name, arguments, self._selection()))
        return fields

    def _value(self):
        if self._take("["):
            return list(iter(lambda: None if self._take("]") else self._value(), None))
        word = self._words.pop()
        return self._variables[word[1:]] if word[0] == "$" else int(word) if word.isdigit() else word

    def _select(self, value, fields, path):
        if fields is None or value is None:
            return value
        if isinstance(value, list):
            return [self._select(item, fields, [*path, index]) for index, item in enumerate(value)]
        chosen = {}
        for alias, name, arguments, inner in fields:
            if alias is None:
                if inner is None or value["__typename"] == name:
                    chosen |= self._select(value, inner or self._fragments[name], path)
                continue
            try:
                if name not in value:
                    raise _Refusal("undefinedField", f"Field '{name}' doesn't exist")
                found = value[name](**arguments) if callable(value[name]) else value[name]
                chosen[alias] = self._select(found, inner, [*path, alias])
            except _Refusal as refusal:
                self._errors.append({"type": refusal.args[0], "message": refusal.args[1], "path": [*path, alias]})
                chosen[alias] = None
        return chosen


def _connection(nodes):
    def page(first=_PAGE, last=None, after=None):
        assert max(first, last or 0) <= _PAGE
        start = max(0, len(nodes) - last) if last else int(after or 0)
        end = start + (last or first)
        return {"nodes": nodes[start:end], "pageInfo": {"hasNextPage": end < len(nodes), "endCursor": str(end)}}

    return page


class _GitHub:
    def __init__(self, forge):
        self._forge = forge
        self.log_path = rf"/repos/{forge.path}/actions/jobs/(\d+)/logs$"

    def listen(self):
        return socketserver.ThreadingUnixStreamServer(str(self._forge.world.home / "github.sock"), _Handler)

    def settings(self, address, token):
        account = {"user": "me", "oauth_token": token, "users": {"me": {"oauth_token": token}}}
        hosts = {self._forge.host: account} if token else {}
        return {"gh/config.yml": {"version": "1", "http_unix_socket": address}, "gh/hosts.yml": hosts}

    def log(self, text):
        lines = [*text.split("\n"), "##[error]Process completed with exit code 1.", "Post job cleanup."]
        return "".join(f"2025-01-01T00:00:00.0000000Z {line}\n" for line in lines)

    def root(self):
        return {"repository": self._repository, "createPullRequest": self._create}

    def _repository(self, owner, name):
        if f"{owner}/{name}".lower() != self._forge.path:
            raise _Refusal("NOT_FOUND", f"Could not resolve to a Repository with the name '{owner}/{name}'.")
        return {"id": "R_1", "pullRequest": self._numbered, "pullRequests": self._open}

    def _numbered(self, number):
        if number > len(self._forge.pulls):
            raise _Refusal("NOT_FOUND", f"Could not resolve to a PullRequest with the number of {number}.")
        return self._pull(self._forge.pulls[number - 1])

    def _open(self, headRefName, states, **paging):
        assert states == ["OPEN"]
        return _connection([self._pull(pull) for pull in self._forge._open_from(headRefName)])(**paging)

    def _create(self, input):
        assert input["repositoryId"] == "R_1"
        pull = self._forge._create(input["headRefName"], input["baseRefName"], input["title"], input["body"])
        return {"pullRequest": self._pull(pull)}

    def _pull(self, pull):
        threads = [
            {"isResolved": c.resolved, "path": c.path or "README.md", "line": c.line, "originalLine": c.line}
            | {"comments": _connection([{"author": {"login": c.author}, "body": c.text}])}
            for c in pull.comments
        ]
        reviews = [{"state": "APPROVED", "author": None, "body": "Looks fine"}] + [
            {"state": "CHANGES_REQUESTED", "author": {"login": author}, "body": text}
            for author, text in pull.objections.items()
        ]
        return {
            "number": pull.number,
            "url": f"https://{self._forge.host}/{self._forge.path}/pull/{pull.number}",
            "state": pull.state.upper(),
            "isDraft": pull.draft,
            "title": pull.title,
            "headRefName": pull.branch,
            "headRefOid": lambda: self._forge.head(pull),
            "baseRefName": pull.base,
            "isCrossRepository": pull.from_fork,
            "commits": _connection([{"commit": {"statusCheckRollup": lambda: self._rollup(pull)}}]),
            "reviewThreads": _connection(threads),
            "latestOpinionatedReviews": _connection(reviews),
        }

    def _rollup(self, pull):
        if self._forge.hides_checks:
            raise _Refusal("FORBIDDEN", "Resource not accessible by personal access token")
        if pull.checks == "none":
            return None
        state = {"passed": "SUCCESS", "failed": "FAILURE", "pending": "PENDING"}[pull.checks]
        url = f"https://{self._forge.host}/{self._forge.path}/actions/runs/1/job/{pull.number}"
        run = {"__typename": "CheckRun", "name": "tests", "conclusion": None if state == "PENDING" else state}
        run |= {"detailsUrl": url, "title": None, "summary": None, "databaseId": pull.number}
        status = {"__typename": "StatusContext", "context": "lint", "state": "SUCCESS"}
        status |= {"targetUrl": None, "description": None}
        return {"state": state, "contexts": _connection([status, run])}


class _GitLab:
    def __init__(self, forge):
        self._forge = forge
        self.log_path = rf"/projects/{forge.path.replace('/', '%2F')}/jobs/(\d+)/trace$"

    def listen(self):
        return socketserver.ThreadingTCPServer(("127.0.0.1", 0), _Handler)

    def settings(self, address, token):
        account = {"api_protocol": "http", "api_host": f"127.0.0.1:{address[1]}", "token": token or ""}
        return {"glab-cli/config.yml": {"hosts": {self._forge.host: account}}}

    def log(self, text):
        return f"section_start:1:step_script\r\x1b[0K{text}\n\x1b[31;1mERROR: Job failed: exit code 1\x1b[0;m\n"

    def root(self):
        return {"project": self._project, "mergeRequestCreate": self._create}

    def _project(self, fullPath):
        if fullPath.lower() != self._forge.path:
            return None
        return {"mergeRequests": self._list, "mergeRequest": lambda iid: (self._list([iid])["nodes"] or [None])[0]}

    def _list(self, iids=None, sourceBranches=None, state=None, **paging):
        if iids is None:
            assert state == "opened"
            pulls = self._forge._open_from(*sourceBranches)
        else:
            pulls = [pull for pull in self._forge.pulls if str(pull.number) in iids]
        return _connection([self._pull(pull) for pull in pulls])(**paging)

    def _create(self, input):
        assert input["projectPath"].lower() == self._forge.path
        try:
            pull = self._forge._create(*(input[k] for k in ("sourceBranch", "targetBranch", "title", "description")))
        except _Refusal as refusal:
            return {"errors": [refusal.args[1]], "mergeRequest": None}
        return {"errors": [], "mergeRequest": self._pull(pull)}

    def _pull(self, pull):
        event = {"system": True, "author": None, "body": "added 1 commit", "position": None}
        discussions = [{"resolvable": False, "resolved": False, "notes": _connection([event])}]
        for c in pull.comments:
            position = {"filePath": c.path, "newLine": c.line, "oldLine": None} if c.path else None
            note = {"system": False, "author": {"username": c.author}, "body": c.text, "position": position}
            discussions.append({"resolvable": True, "resolved": c.resolved, "notes": _connection([note, event])})
        states = {"approver": "APPROVED"} | dict.fromkeys(pull.objections, "REQUESTED_CHANGES")
        reviewers = [{"username": name, "mergeRequestInteraction": {"reviewState": s}} for name, s in states.items()]
        return {
            "iid": str(pull.number),
            "webUrl": f"https://{self._forge.host}/{self._forge.path}/-/merge_requests/{pull.number}",
            "state": "opened" if pull.state == "open" else pull.state,
            "draft": pull.draft,
            "title": pull.title,
            "sourceBranch": pull.branch,
            "targetBranch": pull.base,
            "sourceProjectId": 2 if pull.from_fork else 1,
            "targetProjectId": 1,
            "diffHeadSha": lambda: self._forge.head(pull),
            "headPipeline": None if pull.checks == "none" else self._pipeline(pull),
            "resolvableDiscussionsCount": len(pull.comments),
            "resolvedDiscussionsCount": sum(c.resolved for c in pull.comments),
            "discussions": _connection(discussions),
            "reviewers": _connection(reviewers),
        }

    def _pipeline(self, pull):
        job = {"id": f"gid://gitlab/Ci::Build/{pull.number}", "name": "tests", "allowFailure": False}
        job |= {"webPath": f"/{self._forge.path}/-/jobs/{pull.number}", "failureMessage": None}
        failed = [job | {"name": "lint", "allowFailure": True}] + [job] * (pull.checks == "failed")
        return {
            "status": {"passed": "SUCCESS", "failed": "FAILED", "pending": "RUNNING"}[pull.checks],
            "path": f"/{self._forge.path}/-/pipelines/{pull.number}",
            "project": {"fullPath": self._forge.path},
            "jobs": lambda statuses, retried, **paging: _connection(failed)(**paging),
        }
