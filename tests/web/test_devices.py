"""Devices that may only look, and devices that have been revoked."""

import re
from contextlib import suppress

import pytest
from playwright.sync_api import expect

from byre.api.operations import OPERATIONS
from byre.daemon.web import view_only
from byre.daemon.web.server import Server
from rig.browser import button, row
from rig.byre import eventually
from rig.scene import stage
from rig.web import Web

# But for those that only lead somewhere or unfold something.
CONTROLS = """() => [...document.querySelectorAll("button, input, select, textarea")]
    .filter(each => each.checkVisibility() && !each.disabled && !each.closest("fieldset:disabled"))
    .filter(each => !each.matches("nav *, footer *, .segments *, .row, .task, .link, h3 *, .tile *, [aria-expanded]"))
    .map(each => (each.ariaLabel ?? each.textContent).trim())"""
READING = {
    *("All sessions", "All tasks", "Session", "Open", "Copy", "Turn", "Read the changes again", "Dismiss"),
    *("Find in terminal", "Find in conversation", "Scrollback", "Terminal input", "Search history"),
}


def test_a_view_only_device_is_refused_every_route_that_is_not_listed(byre, web):
    viewer, session = web.view_only(), byre.command("cat")
    byre.kill_daemon()
    assert [device["view_only"] for device in byre.json("device", "ls")] == [False, True]
    assert "view only" in byre.run("device", "ls").stdout.splitlines()[2]
    eventually(lambda: viewer.post("sessions.list").status == 200)

    def is_refused(route):
        with viewer.open(route.method, f"{route.path}?name=a&session={session}") as response:
            return response.status == 403 and view_only.REFUSAL.encode() in response.read()

    routes = [route for route in Server(*[None] * 5).routes() if route.path.startswith("/api/")]
    admitted = {route.kwargs.get("name") for route in routes if not is_refused(route)}
    assert admitted == view_only.ROUTES | {"pair"}
    assert {name for name in admitted & set(OPERATIONS) if not OPERATIONS[name].reads} == {"pairing.spend", "jobs.list"}


def test_a_view_only_device_cannot_have_git_run_a_command(byre, world, web):
    session, made = byre.command("cat"), world.home / "made"
    monitor = {"GIT_CONFIG_COUNT": "1", "GIT_CONFIG_KEY_0": "core.fsmonitor", "GIT_CONFIG_VALUE_0": f"touch {made}"}
    git = world.write("fake/git", f"#!/bin/sh\n: >{made}\nexit 1")
    git.chmod(0o755)
    origin = {"env": byre.env | monitor | {"PATH": f"{git.parent}:{byre.env['PATH']}"}}
    web.view_only().call("sessions.diff", session=session, origin=origin)
    assert not made.exists()
    web.post("sessions.diff", session=session, origin=origin)
    assert made.exists()


def test_a_view_only_terminal_neither_types_nor_resizes_nor_marks_as_read(byre, web):
    viewer = web.view_only()
    session = byre.command('echo ready; read line; echo "got $line $(stty size)."')
    with viewer.terminal(session, wish="take", cols=33, rows=11) as page:
        page.hears(type="seated", role="watcher")
        page.sees("ready")
        cols, rows = next(told["size"] for told in page.told if told["type"] == "size")
        page.type(b"intruder")
        page.tell(type="new_line")
        page.tell(type="resize", cols=44, rows=12)
        page.tell(type="no such order")  # It closes the socket, once all the rest has been handled.
        assert page.until_closed()
    byre.keys(session, "owner", "Enter")
    byre.until(session, state="ended", unread=True)
    with viewer.terminal(session) as page:
        page.sees(f"got owner {rows} {cols}.")
    assert "got owner" in viewer.call("sessions.read", session=session)["text"]
    assert cols > 44 and byre.show(session)["unread"]


def test_a_paired_browser_gets_the_rights_of_the_link_that_it_opens(byre):
    web = Web(byre)

    def open_link(**options):
        code = byre.call("devices.pair", **options)["code"]
        with suppress(ConnectionError):  # What it holds by its old rights is cut, this call included.
            web.post("pairing.spend", code=code)
        assert web.post("pair", code=code).status == 403
        return web.call("pairing.show")["view_only"]

    assert [open_link(), open_link(view_only=True)] == [False, True]
    web.call("pairing.spend", code="WRONG")
    assert web.post("sessions.new", args=["cat"]).status == 403
    assert not open_link()


@pytest.mark.long
@pytest.mark.parametrize("phone", [False, True])
def test_a_view_only_page_offers_nothing_that_would_be_refused(byre, project, model, web, open_page, phone):
    stage(byre, project)
    page, refused, offered = open_page(by=web.view_only(), phone=phone), [], set()
    page.on("response", lambda response: response.status == 403 and refused.append(response.url))

    def see(words):
        expect(page.get_by_text(words).locator("visible=true").first).to_be_visible()
        offered.update(page.evaluate(CONTROLS))

    def visit(target, words):
        page.evaluate("location.hash = '#/'")
        target.click()
        see(words)

    see("View only")
    for name, words in {"Inbox": "Which colour?", "History": "touch made", "Tasks": "chore"}.items():
        visit(page.get_by_role("navigation").get_by_text(name), words)
    page.locator(".task").click()
    see("all done")
    for name, words in {"approval": "a queued message", "gone": "was lost", "plain": "Watching"}.items():
        visit(row(page, name), words)
    button(page, "Scrollback").click()
    expect(page.locator(".scrollback")).to_contain_text("ready")
    visit(row(page, "work"), "fenced")
    button(page, "Changes").click()
    see("three")
    page.keyboard.press("Alt+Shift+K")
    expect(page.get_by_role("option", name="Overview")).to_be_visible()
    expect(page.get_by_role("option", name=re.compile("New|Rename|Close|Restore|Fork"))).to_have_count(0)
    assert offered - READING == set()
    assert refused == []


def test_a_revoked_browser_is_told_so_and_keeps_nothing(byre, web, open_page):
    byre.command("cat", "-n", "secret-name")
    page = open_page()
    page.get_by_label("Message", exact=True).fill("secret draft")
    other = page.context.new_page()
    other.goto(page.url)
    expect(other).to_have_title("secret-name · byre")
    byre.run("device", "revoke", "--all")
    for tab in (page, other):
        expect(tab).to_have_url(f"{web.url}/")
        expect(tab.get_by_role("status")).to_contain_text("This device was revoked")
        expect(tab).to_have_title("byre")
        assert "secret" not in tab.evaluate("JSON.stringify([localStorage, sessionStorage])") + tab.content()
    page.get_by_label("Pairing code").fill(byre.call("devices.pair")["code"])
    page.keyboard.press("Enter")
    expect(page.get_by_label("Message", exact=True)).to_have_value("")
