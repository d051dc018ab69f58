"""Where the keyboard is, what becomes of keys that cannot be typed, and the Back button."""

import pytest
from playwright.sync_api import expect

from rig.browser import TYPING_PAUSE_MS, button, row, screen, seated
from rig.web import Relay

ECHO = 'echo ready; while read line; do echo "got $line."; done'


def has_keyboard(page):
    seated(page, "driver")
    expect(page.locator(".xterm textarea")).to_be_focused()


def test_keys_for_a_screen_that_is_not_shown_are_dropped_and_the_page_says_so(byre, web, open_page):
    for name in ("one", "two"):
        byre.command(ECHO, "-n", name)
    with Relay(web) as relay:
        page = open_page(by=relay)
        has_keyboard(page)
        relay.flowing.clear()
        row(page, "two").click()
        page.keyboard.type("too early\n")
        expect(page.locator(".notice")).to_contain_text("not typed: the screen was not shown yet")
        relay.flowing.set()
        has_keyboard(page)

        page.context.set_offline(True)
        expect(page.get_by_text("Reconnecting")).to_be_visible()
        page.keyboard.type("while away\n")
        expect(page.locator(".notice").last).to_contain_text("not typed: byre cannot be reached")
        page.context.set_offline(False)
        has_keyboard(page)
        page.wait_for_timeout(TYPING_PAUSE_MS)
        page.keyboard.type("seen\n")
        assert byre.sees("two", "got seen.").count("got") == 1

        other = open_page(phone=True)
        row(other, "two").tap()
        button(other, "Take over").tap()
        seated(page, "watcher")
        page.keyboard.type("x")
        expect(page.locator(".notice").last).to_contain_text("not typed: you are only watching")
    assert "got" not in byre.sees("one", "ready")


@pytest.mark.long
def test_every_way_to_a_terminal_gives_it_the_keyboard(byre, model, open_page):
    byre.ask(byre.new("claude", "-n", "asks"), "@@run:touch made")
    byre.command(ECHO, "-n", "other")
    page = open_page()
    has_keyboard(page)
    row(page, "asks").click()
    has_keyboard(page)

    row(page, "other").hover()
    page.mouse.down()
    page.mouse.move(100, 0, steps=3)
    page.mouse.up()
    expect(page.locator(".row .name")).to_have_text(["other", "asks"])
    has_keyboard(page)

    page.get_by_label("Message", exact=True).click()
    page.keyboard.press("Alt+Shift+A")
    has_keyboard(page)
    for way_back in (button(page, "Terminal").click, lambda: page.keyboard.press("Alt+Shift+V")):
        button(page, "Conversation").click()
        expect(page.get_by_label("Message", exact=True)).to_be_focused()
        way_back()
        has_keyboard(page)
    button(page, "Terminal").click()
    has_keyboard(page)
    expect(screen(page)).to_contain_text("touch made")
    page.keyboard.type("1")
    byre.wait("asks", "idle")
    assert (byre.world.project / "made").exists()


def test_back_closes_a_sheet_and_back_and_reload_keep_the_view(byre, model, open_page):
    byre.new("claude", "-n", "agent", ready=False)
    page = open_page(phone=True)
    terminal, dialog = button(page, "Terminal"), page.get_by_role("dialog")
    row(page, "agent").tap()
    terminal.tap()
    button(page, "Session menu").tap()
    expect(dialog).to_be_visible()
    page.go_back()
    expect(dialog).to_have_count(0)
    expect(terminal).to_have_attribute("aria-pressed", "true")

    button(page, "Session menu").tap()
    expect(dialog).to_be_visible()
    page.reload()
    expect(terminal).to_have_attribute("aria-pressed", "true")
    expect(dialog).to_have_count(0)
    page.go_back()  # A sheet that has gone costs no step.
    expect(row(page, "agent")).to_be_visible()
    page.go_forward()
    expect(terminal).to_have_attribute("aria-pressed", "true")
