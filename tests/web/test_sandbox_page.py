"""Starting, marking and answering a sandbox in the page."""

from pathlib import Path

import pytest
from playwright.sync_api import expect

from rig.browser import button, row, screen, seated
from rig.byre import eventually

pytestmark = pytest.mark.usefixtures("project", "internet")


def test_a_sandbox_is_started_and_asks_over_a_terminal_that_still_takes_keys(byre, project, open_page):
    byre.new("pi", "--headless", "-n", "free")
    page = open_page()
    expect(row(page, "free").locator(".reach")).to_have_text("unasked")
    button(page, "New").click()
    page.get_by_label("shell").check()
    page.get_by_label("Name", exact=True).fill("boxed")
    page.get_by_role("combobox", name="Sandbox").select_option("yes")
    button(page, "Start").click()
    expect(page.locator(".heading .reach")).to_have_text("sandbox")
    seated(page, "driver")
    byre.wait("boxed", "idle")

    download = byre.start("exec", "boxed", "--", "curl", "-sS", "http://one.test")
    expect(row(page, "boxed")).to_contain_text("needs you")
    assert page.title().startswith("(1)")
    screen(page).click(position={"x": 10, "y": 400}, force=True)
    page.keyboard.type("echo $((6 * 7))\n")
    expect(screen(page)).to_contain_text("42")
    button(page, "For this repository").click()
    assert download.communicate(timeout=90)[0] == "served"
    assert Path(byre.home.allowed_hosts).read_text() == f"one.test {project.path}\n"


def test_on_a_phone_a_sandboxs_request_is_denied_with_one_tap_beside_its_agents(byre, open_page):
    byre.new("claude", "--sandbox", "-n", "it")
    byre.ask("it", "@@ask")
    download = byre.start("exec", "it", "--", "curl", "-sS", "http://one.test")
    page = open_page(phone=True)
    row(page, "it").tap()
    expect(page.locator(".request")).to_contain_text(["reach one.test", "Which colour?"])
    button(page, "Deny").tap()
    assert "is not allowed" in download.communicate(timeout=90)[0]
    eventually(lambda: [request.kind for request in byre.client.inbox()] == ["question"])
