"""Starting, listing and answering a sandbox from the command line."""

from pathlib import Path

import pytest

from rig.byre import eventually

pytestmark = pytest.mark.usefixtures("project", "internet")


def test_a_sandbox_is_marked_and_its_request_is_settled_for_the_repository(byre, project):
    byre.new("pi", "--headless", "-n", "free")
    byre.new("shell", "-n", "plain")
    byre.client.new("shell", name="boxed", cwd=project.path, sandbox=True)
    byre.wait("boxed", "idle")

    def marks():
        rows = [line.split() for line in byre.run("ls").stdout.splitlines()[1:]]
        return {row[0]: {"sandbox", "unasked", "needs"} & set(row) for row in rows}

    assert marks() == {"free": {"unasked"}, "plain": set(), "boxed": {"sandbox"}}
    assert "without asking" in byre.run("show", "free").stdout

    download = byre.start("exec", "boxed", "--", "curl", "-sS", "http://one.test")
    (request,) = eventually(byre.client.inbox, byre.summary)
    assert f"byre approve {request.id} --repository" in byre.run("inbox").stdout
    assert marks()["boxed"] == {"sandbox", "needs"}
    assert byre.run("status").stdout.startswith("1 needs you")
    assert "one.test in this repository" in byre.run("approve", "boxed", "--repository").stdout
    assert download.communicate(timeout=90)[0] == "served"
    assert Path(byre.home.allowed_hosts).read_text() == f"one.test {project.path}\n"


def test_a_blocked_turn_names_all_three_approvals(byre):
    ways = byre.refusal("send", "it", "--create", "pi", "--sandbox", "--wait", "go @@run:curl http://a.test", status=3)
    assert all(words in ways for words in ("reach a.test", "this session", "--repository", "--always"))
    byre.client.approve("it", repository=True)
    byre.wait("it", "idle")
    assert "--create" in byre.refusal("send", "it", "--no-sandbox", "hello")


def test_a_headless_attach_sends_messages_past_a_sandboxs_request_and_settles_it(byre, project, tmux):
    byre.new("pi", "--headless", "--sandbox", "-n", "it")
    download = byre.start("exec", "it", "--", "curl", "-sS", "http://one.test")
    pane = tmux.open("byre", "attach", "it")
    pane.sees("[r]epository")
    pane.enter("no matter @@say:heard")
    pane.sees("\nheard")
    pane.enter("r")
    assert download.communicate(timeout=90)[0] == "served"
    assert Path(byre.home.allowed_hosts).read_text() == f"one.test {project.path}\n"
