"""Starting, marking and answering a sandbox in the dashboard."""

from pathlib import Path

import pytest

from rig.byre import eventually

pytestmark = pytest.mark.usefixtures("project", "internet")


def test_a_sandbox_is_started_and_its_requests_are_settled_in_each_way(byre, project, dashboard):
    byre.new("pi", "--headless", "-n", "free")
    board = dashboard()
    board.row("❯ free", "unasked")
    board.sees("any command without asking")
    board.type("cs\t\t\t\tboxed\t\t\ty\r")
    board.row("❯ boxed", "sandbox")
    byre.wait("boxed", "idle")

    for host, key in {"once": "y", "here": "T", "always": "Y", "never": "n"}.items():
        download = byre.start("exec", "boxed", "--", "curl", "-sS", f"http://{host}.test")
        board.row("❯ boxed", "needs you", f"reach {host}.test")
        board.row("byre", "1 needs you")
        board.sees("T this repository")
        board.keys(key)
        assert (download.communicate(timeout=90)[0] == "served") == (key != "n")
        eventually(lambda: not byre.client.inbox())
        board.lacks("needs you")
    assert Path(byre.home.allowed_hosts).read_text() == f"here.test {project.path}\nalways.test\n"


def test_a_sandboxs_request_comes_before_its_agents(byre, dashboard):
    byre.new("claude", "--sandbox", "-n", "it")
    byre.ask("it", "@@ask")
    board = dashboard()
    board.sees("a answer")
    download = byre.start("exec", "it", "--", "curl", "-sS", "http://one.test")
    board.sees("Sandbox, 1 of 2")
    board.sees("T this repository")
    board.keys("y")
    assert download.communicate(timeout=90)[0] == "served"
    board.sees("a answer")
