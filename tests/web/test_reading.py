"""Reading and finding in long conversations, in a watcher's scrollback and in history; and sending on a bad network."""

import json
import re

import pytest
from playwright.sync_api import expect

from rig.browser import button, row, screen, seated
from rig.byre import eventually

CURRENT_MATCH = """() => {
    const [range] = CSS.highlights.get("current-match") ?? [];
    const {x, y} = range?.getBoundingClientRect() ?? {};
    const isInSight = range && document.elementFromPoint(x + 2, y + 4)?.contains(range.startContainer);
    return isInSight ? range.toString() : null;
}"""


def write_conversation(world, name, turns):
    """In Pi's format, which is quicker than having them."""
    records = [{"type": "session", "version": 3, "id": name, "cwd": str(world.project)}]
    usage = dict.fromkeys(("input", "output", "cacheRead", "cacheWrite", "totalTokens"), 0) | {"cost": {"total": 0}}
    for number in range(2 * turns):
        words = f"reply **{number // 2}** of {name}" if number % 2 else f"prompt {number // 2} of {name}"
        message = {"role": "assistant", "stopReason": "stop", "usage": usage} if number % 2 else {"role": "user"}
        message["content"] = [{"type": "text", "text": words}]
        record = {"type": "message", "id": str(number), "parentId": str(number - 1) if number else None}
        records.append(record | {"timestamp": f"2025-01-01T00:{number // 60:02}:{number % 60:02}Z", "message": message})
    world.write(f".pi/agent/sessions/--work--/2025-01-01_{name}.jsonl", "".join(f"{json.dumps(r)}\n" for r in records))


def top_of(locator):
    return round(locator.bounding_box()["y"])


@pytest.mark.long
def test_the_readers_place_is_kept_and_find_goes_to_a_reply_that_has_scrolled_off(byre, world, web, open_page):
    write_conversation(world, "long", 70)
    session = byre.call("sessions.resume", session="pi:long", origin={"env": byre.env})["id"]
    byre.until(session, state="idle")
    page = open_page()
    seated(page, "driver")
    button(page, "Conversation").click()
    prompts = page.locator(".prompt")
    expect(prompts).to_have_count(20)
    page.locator(".conversation").evaluate("view => view.scrollTo(0, 0)")
    expect(button(page, "Jump to the end")).to_be_visible()
    place = page.get_by_text("prompt 50 of long")
    top = top_of(place)
    button(page, "Show earlier turns").click()
    expect(prompts).to_have_count(40)
    assert top_of(place) == top

    page.context.set_offline(True)
    expect(page.locator(".offline")).to_be_visible()
    byre.ask(session, "while away")
    page.context.set_offline(False)
    expect(prompts).to_have_count(41)
    expect(page.locator(".offline, .failure")).to_have_count(0)
    byre.ask(session, "while here")
    expect(prompts).to_have_count(42)
    assert top_of(place) == top
    button(page, "Terminal").click()
    button(page, "Conversation").click()
    assert top_of(place) == top

    button(page, "Jump to the end").click()
    expect(prompts.last).to_be_in_viewport()
    place.scroll_into_view_if_needed()
    expect(button(page, "Jump to the end")).to_be_visible()
    page.get_by_label("Message", exact=True).fill("from the page")
    button(page, "Send").click()
    expect(prompts.filter(has_text="from the page")).to_be_in_viewport()

    byre.until(session, state="idle", queued=0)
    button(page, "Terminal").click()
    expect(screen(page)).to_contain_text("from the page")
    button(page, "Find in terminal").click()
    page.get_by_label("Find", exact=True).fill("Reply 3 of")
    expect(button(page, "1 in the conversation")).to_be_visible()
    page.keyboard.press("Enter")
    eventually(lambda: page.evaluate(CURRENT_MATCH) == "reply 3 of")
    expect(page.locator(".find output")).to_have_text("1 of 1")


@pytest.mark.long
def test_a_watcher_reads_and_searches_the_scrollback(byre, web, open_page):
    session = byre.command("echo needle-$((1+1)); seq 300; exec cat", "-n", "log")
    byre.sees(session, "300")
    phone = open_page(phone=True)
    row(phone, "log").tap()
    seated(phone, "watcher")
    button(phone, "Scrollback").tap()
    phone.get_by_label("Find", exact=True).fill("needle-2")
    eventually(lambda: phone.evaluate(CURRENT_MATCH) == "needle-2")
    button(phone, "Stop finding").tap()
    expect(phone.locator(".scrollback")).to_have_count(0)


@pytest.mark.long
def test_history_says_that_there_is_more_and_shows_a_conversation_without_resuming_it(byre, world, web, open_page):
    write_conversation(world, "old-and-long", 30)
    for number in range(55):
        write_conversation(world, f"short-{number}", 1)
    page = open_page()
    page.get_by_role("navigation").get_by_text("History").click()
    results, words = page.locator(".matches li"), page.get_by_label("Search history")
    expect(results).to_have_count(50)
    button(page, "Show older ones").click()
    expect(results).to_have_count(56)
    expect(button(page, "Show older ones")).to_have_count(0)

    words.fill('"prompt 2 of"')
    expect(results).to_have_count(1)
    button(page, "prompt 0 of old-and-long").click()
    eventually(lambda: page.evaluate(CURRENT_MATCH) == "prompt 2 of")
    page.reload()
    expect(page.locator(".prompt")).to_have_count(20)
    assert byre.json("ls", "--all") == []
    page.go_back()
    expect(words).to_have_value('"prompt 2 of"')
    expect(results).to_have_count(1)


def test_a_message_is_sent_once_or_comes_back_whatever_the_network_does(byre, model, web, open_page):
    session = byre.new("pi", "--headless", "-n", "talk")
    byre.command("cat", "-n", "other")
    page = open_page()
    box, queue, held = page.get_by_label("Message", exact=True), page.locator(".queued"), []

    def send(text, network=None):
        if network:
            page.route("**/turns.send", network, times=1)
        box.fill(text)
        box.press("Enter")

    send("lost answer", lambda route: (route.fetch(), route.abort()))
    expect(page.locator(".markdown")).to_have_count(1)
    send("stalled", lambda route: held.append(route))
    expect(queue).to_contain_text("no answer yet")
    button(page, "Take this message back").click()
    expect(box).to_have_value("stalled")
    assert held[0].fetch().json()["outcome"] == "interrupted"

    send("@@hold:turn")
    send(long := "word " * 100 + "\nthe end")
    expect(queue).to_contain_text("an earlier turn is not over")
    queue.get_by_role("button", expanded=False).first.click()
    expect(queue.locator(".detail")).to_have_text(long)
    expect(page.locator(".prompt")).to_have_text(["lost answer", "@@hold:turn"])

    row(page, "other").click()
    page.reload()
    expect(row(page, "talk")).to_be_visible()
    byre.client.close(session)
    page.get_by_role("button", name=re.compile("Your message to talk is a draft again")).click()
    expect(box).to_have_value(long)
    expect(page.locator(".returned")).to_contain_text("it was never sent")


@pytest.mark.long
def test_a_question_describes_its_options_and_keeps_a_typed_answer(byre, web, open_page):
    byre.ask(byre.new("claude", "--headless", "-n", "talk"), "@@ask")
    page = open_page()
    expect(page.locator(".option small")).to_have_text(["warm", "cool"])
    page.get_by_label("Your own answer").fill("a shade of green")
    page.get_by_role("navigation").get_by_text("Inbox").click()
    page.reload()
    expect(page.get_by_label("Your own answer")).to_have_value("a shade of green")
    button(page, "Answer").click()
    eventually(lambda: not page.evaluate("JSON.stringify(localStorage).includes('green')"))
    assert "a shade of green" in eventually(
        lambda: byre.until("talk", state="idle") and byre.run("read", "talk", "--transcript").stdout
    )
