"""A hurried person on a bad network. The pauses here are that person's pace, or the length of the stall."""

import json
import time

from playwright.sync_api import expect

from byre.daemon.expiry import KEYS_LAST
from rig.browser import TYPING_PAUSE_MS, button, row, screen, seated
from rig.byre import eventually
from rig.web import Relay

ECHO = 'echo ready; while read line; do echo "got $line."; done'


def double_tap(page, control, gap):
    control.scroll_into_view_if_needed()
    expect(control).to_be_enabled()
    box = control.bounding_box()
    for _ in range(2):
        page.touchscreen.tap(box["x"] + box["width"] / 2, box["y"] + box["height"] / 2)
        page.wait_for_timeout(gap)


def test_a_double_tap_settles_cancels_and_interrupts_only_what_was_under_the_first(byre, model, world, open_page):
    for name in ("one", "two"):
        byre.ask(byre.new("claude", "--headless", "-n", name), f"@@run:touch {name}")
    phone = open_page(phone=True)
    phone.get_by_role("navigation").get_by_text("Inbox").tap()
    expect(phone.locator(".grants").first).to_have_text(
        "“Always” allows Bash(touch one *) in this project from now on."
    )
    double_tap(phone, button(phone, "Approve").first, 250)
    eventually((world.project / "one").exists)
    expect(button(phone, "Approve")).to_be_enabled()
    assert [request.summary for request in byre.client.inbox()] == ["Bash: touch two"]

    turns = [byre.client.send("one", f"@@hold:{name}", wait=False).id for name in "abcd"]
    model.wait_held("a")
    button(phone, "All sessions").tap()
    row(phone, "one").tap()
    expect(phone.locator(".queued")).to_have_count(3)
    double_tap(phone, button(phone, "Cancel this message").last, 120)
    double_tap(phone, button(phone, "Interrupt"), 250)
    model.wait_held("b")
    for name in "bc":
        model.release(name)
    assert [byre.outcome(turn).outcome for turn in turns] == ["interrupted", "done", "done", "interrupted"]


def test_a_held_shortcut_closes_one_session_and_a_busy_one_only_after_asking(byre, open_page):
    for name in "abc":
        byre.wait(byre.new("shell", "-n", name), "idle")
    page = open_page()
    seated(page, "driver")
    for key in ("Alt", "Shift", *["W"] * 30):  # A key that goes down again without coming up repeats.
        page.keyboard.down(key)
        page.wait_for_timeout(30)
    for key in ("W", "Shift", "Alt"):
        page.keyboard.up(key)
    expect(page.locator(".row .name")).to_have_text(["b", "c"])

    byre.keys("b", "sleep 777", "Enter")
    byre.until("b", at_stake=bool)
    pid = byre.show("b")["pid"]
    for verb in ("Restart", "Close"):
        button(page, "Session menu").click()
        page.get_by_role("dialog").get_by_role("button", name=verb).click()
        expect(page.get_by_role("dialog", name=f"{verb} session")).to_contain_text("sleep 777")
        assert byre.show("b")["pid"] == pid
        button(page, "Cancel" if verb == "Restart" else "Close session").click()
    expect(page.locator(".row .name")).to_have_text(["c"])


def test_keys_that_a_stall_held_up_are_dropped_and_the_page_says_so(byre, web, open_page):
    session = byre.command(ECHO, "-n", "echo")
    with Relay(web) as relay:
        desk, phone = open_page(by=relay), open_page(by=relay, phone=True)
        seated(desk, "driver")
        expect(screen(desk)).to_contain_text("ready")
        row(phone, "echo").tap()
        seated(phone, "watcher")
        relay.flowing.clear()
        button(phone, "Enter").tap()
        desk.keyboard.type("start of ")
        time.sleep(KEYS_LAST + 0.5)
        desk.keyboard.type("a line\n")
        relay.flowing.set()
        for page in (desk, phone):
            expect(page.locator(".notice")).to_contain_text("the connection stalled")
        desk.wait_for_timeout(TYPING_PAUSE_MS)
        desk.keyboard.type("afterwards\n")
        assert byre.sees(session, "got afterwards.").count("got") == 1


def test_a_number_typed_as_an_own_answer_reaches_the_agent_as_typed(byre, model, open_page):
    turn, page = byre.ask(byre.new("claude", "--headless"), "go @@ask"), open_page()
    page.get_by_label("Your own answer").fill("2")
    page.keyboard.press("Enter")
    assert byre.outcome(turn.id, on_request="wait").outcome == "done"
    assert '=\\"2\\"' in json.dumps(model.requests[-1].body["messages"][-1])
