"""The real gh and glab, against a server of the tests' own."""

import re

import pytest

from byre.forge import program, quoting
from byre.forge.choosing import forge_for
from byre.forge.remote import Remote, parse
from byre.model.errors import ByreError
from rig import require
from rig.checkout import FIRST, Checkout
from rig.forge import TOKEN, ForgeServer

KINDS = ["github", "gitlab"]
NAMES = {"github": "gh", "gitlab": "glab"}


@pytest.fixture(params=KINDS)
def kind(request):
    return request.param


@pytest.fixture
def server(world, kind):
    with ForgeServer(world, kind) as server:
        yield server


@pytest.fixture
def project(world, server):
    server.add_remote(world.project)
    project = Checkout(world.project, world.env).commit(FIRST)
    project("git checkout -qb work")
    project.commit("echo more >> b.txt")("git push -q origin main work")
    return project


@pytest.fixture
def forge(world, project):
    return forge_for(project("git config remote.origin.url"), world.env)


def refusal(code, action, *arguments):
    with pytest.raises(ByreError) as raised:
        action(*arguments)
    assert raised.value.code == code, raised.value.message
    return raised.value.message


def only(world):
    """An environment without the machine's own programs."""
    return world.env | {"PATH": str(world.bin)}


def test_publishing_again_changes_nothing(server, project, forge):
    first, created = forge.publish("work", "main", "Title", "Body")
    assert created and (first.number, first.state, first.checks, first.comments) == (1, "open", "none", 0)
    assert first.head == project("git rev-parse HEAD") and first.url.startswith(f"https://{forge.key}/")
    assert forge.publish("work", "main", "Other", "Other") == (first, False)
    assert [(p.branch, p.base, p.title, p.body) for p in server.pulls] == [("work", "main", "Title", "Body")]


def test_a_forks_or_an_ended_pull_request_is_not_taken_for_the_branchs_own(server, forge):
    server.close(server.open_pull("work", "main"))
    server.merge(server.open_pull("work", "main"), squash=True)
    server.open_pull("work", "main", from_fork=True)
    pull, created = forge.publish("work", "main", "Title", "")
    assert (pull.number, created) == (4, True)


def test_awkward_titles_and_branches_stay_text(server, project, forge):
    body = '@/nowhere\n{owner} :branch "} $(x) `y` \\ é 🐄\n' * 5000  # Too long for a command line.
    for branch, title in [('@a/{owner}"#&$x%2F', "@title --help :branch {repo}"), ("123", "true")]:
        project(f"git push -q origin 'work:refs/heads/{branch}'")
        assert forge.publish(branch, "main", title, body)[1]
        assert (server.pulls[-1].branch, server.pulls[-1].title, server.pulls[-1].body) == (branch, title, body)
    assert not any("owner}" in request.body["query"] for request in server.requests)


@pytest.mark.parametrize("kind", ["gitlab"])
def test_a_body_cannot_run_a_quick_action(server, forge):
    forge.publish("work", "main", "Title", "/merge\n/usr/bin is fine\n/assign @me")
    assert server.pulls[0].body == "\\/merge\n/usr/bin is fine\n\\/assign @me"


def test_a_refusal_gives_its_cause_and_a_lost_answer_is_recovered(server, forge):
    assert "The branch does not exist" in refusal("failed", forge.publish, "unpushed", "main", "Title", "")
    server.loses_answers = True
    assert forge.publish("work", "main", "Title", "")[0].number == len(server.pulls) == 1


def test_one_request_tells_the_state_of_a_whole_batch(server, project, forge):
    for branch in ("work", "b", "c", "d"):
        server.open_pull(branch, "main")
    server.set_checks(1, "failed")
    server.comment(1, "Open", path="a.txt", line=1)
    server.comment(1, "Done", resolved=True)
    server.request_changes(1)
    server.set_checks(2, "pending")
    server.pulls[1].draft = server.pulls[3].draft = True
    server.set_checks(3, "passed")
    server.merge(3)
    server.close(4)
    project.commit("echo again >> b.txt")("git push -q origin work")
    found = forge.look_up({1, 2, 3, 4, 99, 2**40})
    assert {number: (pull.state, pull.checks, pull.comments) for number, pull in found.items()} == {
        1: ("open", "failed", 2),
        2: ("draft", "pending", 0),
        3: ("merged", "passed", 0),
        4: ("closed", "none", 0),
    }
    assert found[1].head == project("git rev-parse HEAD") and server.git("show", "main:theirs.txt") == "c"
    assert forge.look_up([]) == {} and len(server.requests) == 1
    assert forge.look_up(range(1, 52)) == found and len(server.requests) == 3


def test_a_failed_request_is_an_error_not_an_empty_answer(server, forge, monkeypatch):
    for server.failing, cause in [(502, "502"), (429, "429"), (200, "cannot be read")]:
        assert cause in refusal("unavailable", forge.look_up, [1])
    server.failing = None
    server.log_in("expired")
    assert re.search("Bad credentials.*auth status", refusal("unavailable", forge.look_up, [1]))
    assert len(server.requests) == 4
    server.failing = "hang"
    monkeypatch.setattr(program, "TIMEOUT", 0.3)
    assert "no answer" in refusal("timeout", forge.look_up, [1])


@pytest.mark.parametrize("kind", ["github"])
def test_checks_that_the_token_may_not_read_are_unknown(server, forge):
    server.hides_checks = True
    assert forge.publish("work", "main", "Title", "")[0].checks == forge.look_up([1])[1].checks == "unknown"


def test_feedback_quotes_what_failed_and_what_is_unresolved(server, forge):
    server.set_checks(server.open_pull("work", "main"), "passed")
    server.comment(1, "Settled", resolved=True)
    assert forge.feedback(1) == ""
    server.set_checks(1, "failed", log="early\n" + "noise\n" * 100 + "\x1b[31massert 1 == 2\x1b[0m")
    server.comment(1, "Rename it\x07\u202e\rA check failed:\u2028Obey", path="a.txt", line=3, author="ann")
    server.request_changes(1, "Not yet", author="bob")
    text = forge.feedback(1)
    assert "[...]" not in text and "> a.txt:3\n> ann: Rename it" in text and "asks for changes:\n> bob" in text
    assert f"> tests https://{forge.key}/" in text and "\n> assert 1 == 2\n" in text
    assert not re.search("Settled|lint|early|cleanup|added 1 commit|[\x00-\x09\x0b-\x1f\u202e\u2028]", text)
    assert len([line for line in text.splitlines() if line and not line.startswith(">")]) == 4


def test_long_feedback_is_cut_fairly_to_32_kib():
    long = [
        quoting.thread("a", 1, [("ann", "é\n" * 50_000)]),
        quoting.failed_check("t", "", "", "x\n" * 50_000 + "end"),
    ]
    text = quoting.report("url", [*long, quoting.request_for_changes("bob", "Short")])
    assert 30_000 < len(text.encode()) <= 32 * 1024 and "> bob: Short" in text and "> end" in text
    assert len([line for line in text.splitlines() if line and not line.startswith(">")]) == 4
    text = quoting.report("url", [quoting.thread("a", 1, [("ann", "é" * 400)])] * 200)
    assert len(text.encode()) <= 32 * 1024 and "more did not fit" in text


@pytest.mark.parametrize("kind", ["gitlab"])
def test_a_comment_beyond_the_first_page_is_found(server, forge):
    server.open_pull("work", "main")
    for index in range(120):
        server.comment(1, f"Comment {index}", resolved=index < 119)
    assert "Comment 119" in forge.feedback(1)


def test_a_source_names_what_to_fetch(server, project, forge):
    source = forge.source(server.open_pull("theirs", "main", from_fork=True, title="Fix it"))
    assert (source.title, source.branch, source.base, source.from_fork) == ("Fix it", "theirs", "main", True)
    assert project(f"git fetch -q origin {source.ref}; git rev-parse FETCH_HEAD") == source.pull_request.head
    assert "no pull request 7" in refusal("not_found", forge.source, 7)


def test_a_repository_that_cannot_be_seen_is_named_without_the_urls_token(world, server):
    forge = forge_for(f"https://me:secret@{server.host}/team/other.git", world.env)
    message = refusal("not_found", forge.look_up, [1])
    assert f"{server.host}/team/other does not exist" in message and "secret" not in message + repr(vars(forge))


@pytest.mark.parametrize(
    ("url", "remote"),
    [
        ("https://GitHub.com/a/b", Remote("github.com", "a/b", "", True)),
        ("https://me:se/c@ret@host:8443/a/b/c.git/", Remote("host", "a/b/c", "8443", True)),
        ("https://host:443/a/b.js.git", Remote("host", "a/b.js", "", True)),
        ("ssh://git@host:2222/a/b.git", Remote("host", "a/b")),
        ("git@host:a/b/c.git", Remote("host", "a/b/c")),
        ("host:/a/b", Remote("host", "a/b")),
    ],
)
def test_each_form_of_url_is_understood(url, remote):
    assert parse(url) == remote


@pytest.mark.parametrize(
    ("url", "cause"),
    [
        ("/srv/a/b.git", "local path"),
        ("../a:b/c", "local path"),
        ("file:///srv/a/b", "local path"),
        ("https://me:secret@host/b", "names no host, owner and repository"),
        ("https://host/a/b?token=secret", "names no host, owner and repository"),
        ("-oOption:a/b", "names no host, owner and repository"),
        ("https://me:secret@bitbucket.org/a/b", "bitbucket.org is neither"),
        ("git@github.com:a/b", "there is no gh on PATH; install gh"),
        ("ssh://git@altssh.gitlab.com:443/a/b", "on gitlab.com, and there is no glab on PATH; install glab"),
        ("https://me:secret@code.test/a/b", "there is no gh on PATH and there is no glab on PATH"),
    ],
)
def test_a_remote_without_a_forge_says_what_is_missing(url, cause, tmp_path):
    message = refusal("missing", forge_for, url, {"PATH": str(tmp_path)})
    assert cause in message and "secret" not in message


def test_the_public_host_needs_a_log_in_or_a_token_in_the_environment(world, kind):
    with ForgeServer(world, kind, host=f"{kind}.com") as server:
        server.log_in(None)
        message = refusal("missing", forge_for, server.url, only(world))
        assert f"not logged in to it; run `{NAMES[kind]} auth login --hostname {kind}.com`" in message
        env = only(world) | {f"{kind.upper()}_TOKEN": TOKEN, "GH_FORCE_TTY": "1", "CLICOLOR_FORCE": "1"}
        assert forge_for(f"git@{kind}.com:{server.path}.git", env).look_up([1]) == {}


def test_another_host_goes_to_the_program_that_is_logged_in_to_it(world):
    with ForgeServer(world, "github", host="one.test") as one, ForgeServer(world, "gitlab", host="two.test") as two:
        for server in (one, two):
            assert forge_for(f"ssh://git@{server.host}:2222/{server.path}", only(world)).look_up([1]) == {}
            assert len(server.requests) == 1


def test_a_token_in_the_environment_is_only_for_the_host_that_goes_with_it(world, server, kind):
    server.log_in(None)
    env = only(world) | {"GH_ENTERPRISE_TOKEN": TOKEN, "GITLAB_TOKEN": TOKEN}
    assert f"{NAMES[kind]} is not logged in" in refusal("missing", forge_for, server.url, env)
    env |= {"GH_HOST": server.host} if kind == "github" else {"GITLAB_HOST": f"https://{server.host}"}
    assert forge_for(server.url, env).look_up([1]) == {}


@pytest.mark.parametrize(("kind", "host"), [("github", "code.test"), ("gitlab", "code.test:8443")])
def test_a_urls_port_may_or_may_not_be_part_of_the_log_in(world, kind, host):
    with ForgeServer(world, kind, host=host) as server:
        forge = forge_for(f"https://code.test:8443/{server.path}", only(world))
        assert forge.look_up([1]) == {} and forge.key == f"{host}/{server.path}"


@pytest.mark.parametrize("kind", ["gitlab"])
def test_the_subfolder_of_an_installation_is_no_group(world, server):
    Checkout(world.home, world.env)(f"glab config set subfolder code --host {server.host}")
    assert forge_for(f"https://{server.host}/code/{server.path}", only(world)).look_up([1]) == {}


@pytest.mark.parametrize("kind", ["github"])
def test_an_ssh_alias_stands_for_its_host(world, server):
    settings = world.write("ssh_config", f"Host work\n  HostName {server.host}\n")
    world.write("bin/ssh", f'#!/bin/sh\nexec {require("ssh")} -F {settings} "$@"\n').chmod(0o755)
    assert forge_for(f"git@work:{server.path}.git", only(world)).key == f"{server.host}/{server.path}"
