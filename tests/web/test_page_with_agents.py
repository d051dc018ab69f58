"""The page on real agents: conversations, the composer, the inbox, the status strip, and a phone."""

import json
import os
import re
from pathlib import Path

import psutil
import pytest
from playwright.sync_api import expect

from rig.browser import button, row, screen, seated
from rig.byre import eventually
from rig.model import WRITTEN

PASTE_IMAGE = """box => {
    const clipboardData = new DataTransfer();
    clipboardData.items.add(new File(["picture"], "../<b>shot 1.png", {type: "image/png"}));
    box.dispatchEvent(new ClipboardEvent("paste", {clipboardData, bubbles: true, cancelable: true}));
}"""
# As iOS does it: the page keeps its size, and less of it can be seen.
RAISE_KEYBOARD = """() => {
    Object.defineProperty(visualViewport, "height", {value: 400});
    visualViewport.dispatchEvent(new Event("resize"));
}"""


def size_of(terminal):
    descriptor = os.open(terminal, os.O_RDONLY | os.O_NOCTTY)
    try:
        return os.get_terminal_size(descriptor)
    finally:
        os.close(descriptor)


def send(page, text):
    page.get_by_label("Message", exact=True).fill(text)
    button(page, "Send").click()
    expect(page.get_by_label("Message", exact=True)).to_have_value("")


def test_a_headless_conversation_streams_stays_text_and_takes_what_the_composer_has(byre, model, web, open_page):
    byre.new("claude", "--headless", "-n", "talk")
    byre.command("cat", "-n", "other")
    page = open_page()
    box, passages = page.get_by_label("Message", exact=True), page.locator(".passages")
    strip = page.get_by_label("Status", exact=True)
    expect(passages).to_contain_text("Nothing has been said")
    expect(strip).not_to_contain_text(re.compile(r"\$|%| in\b"))

    box.press_sequentially("first")
    box.press("Shift+Enter")
    keyboard = page.context.new_cdp_session(page)
    keyboard.send("Input.imeSetComposition", {"text": "ねこ", "selectionStart": 2, "selectionEnd": 2})
    keyboard.send("Input.dispatchKeyEvent", {"type": "rawKeyDown", "key": "Enter", "windowsVirtualKeyCode": 229})
    keyboard.send("Input.insertText", {"text": "猫 @@hold:one"})
    box.evaluate(PASTE_IMAGE)
    expect(page.locator(".chip")).to_have_count(1)
    page.locator("[type=file]").set_input_files({"name": "notes.txt", "mimeType": "text/plain", "buffer": b"notes"})
    expect(page.locator(".chip")).to_have_count(2)
    row(page, "other").click()
    expect(box).to_have_value("")
    page.reload()
    row(page, "talk").click()
    expect(box).to_have_value("first\n猫 @@hold:one")
    box.press("Enter")
    first, second, *paths = model.wait_request("@@hold:one").prompt.splitlines()[-4:]
    assert (first, second) == ("first", "猫 @@hold:one")
    assert [Path(path).read_text() for path in paths] == ["picture", "notes"]

    expect(passages).to_contain_text("holding")
    send(page, "never mind")
    expect(page.locator(".queued")).to_contain_text("an earlier turn is not over")
    page.reload()  # In mid-turn, when the transcript has none of the reply.
    button(page, "Cancel this message").click()
    expect(page.locator(".queued")).to_have_count(0)
    expect(passages.locator(".markdown")).to_have_text(["holding"])
    model.release("one")
    expect(passages.locator(".markdown")).to_have_text(["holding released"])

    fetched = []
    page.on("request", lambda request: fetched.append(request.url))
    hostile = f"<img src={model.url}/a onerror=alert(1)> ![pic]({model.url}/b) [run](javascript:alert(1)) \x1b[2J"
    send(page, rf"@@say:**bold** {hostile}\n\n<script>alert(1)</script>\n\n- [site](https://example.com)")
    reply = passages.locator(".markdown").last
    expect(reply).to_contain_text("<script>alert(1)</script>")
    expect(reply.locator("strong")).to_have_text("bold")
    expect(reply.locator("a")).to_have_text(["Image: pic", "site"])
    expect(passages.locator("img, script")).to_have_count(0)
    send(page, "@@think:pondering")
    send(page, "@@run:pwd")
    expect(passages.locator("summary")).to_have_text(["Thinking", re.compile("Bash.*pwd")])
    expect(passages.locator(".folded .markdown, .result")).to_have_count(0)
    passages.locator("summary").last.click()
    expect(passages.locator(".result")).to_contain_text(str(byre.world.project))
    byre.until("talk", state="idle", queued=0)
    expect(passages.locator(".prompt")).to_have_count(4)
    assert all(url.startswith(web.url) for url in fetched)

    usage = byre.show("talk")["usage"]
    expect(strip).to_contain_text(re.compile(rf"{re.escape(usage['model'])}.*context .*% of .* in, .* out.*\$"))
    expect(strip).to_contain_text(f"claude {usage['version']}")
    page.keyboard.press("Alt+Shift+K")
    page.get_by_role("combobox").fill("put to sleep")
    page.keyboard.press("Enter")
    button(page, "Wake").click()
    woken = byre.until("talk", state="idle")["usage"]
    assert woken["output_tokens"] == usage["output_tokens"] and "context_window" not in woken
    expect(strip).not_to_contain_text("% of")

    byre.call("sessions.close", session="talk")
    page.get_by_role("navigation").get_by_text("History").click()
    page.get_by_label("Search history").fill("released")
    expect(page.locator(".matches mark")).to_have_text("released")
    button(page, "Resume").click()
    expect(passages).to_contain_text("holding released")


@pytest.mark.long
def test_earlier_turns_stay_in_view_and_a_failure_is_found_on_coming_back(byre, web, open_page):
    session = byre.new("pi", "--headless", "-n", "talk")
    byre.command("cat", "-n", "other")
    for number in range(22):
        byre.ask(session, f"number {number}")
    page = open_page()
    prompts = page.locator(".prompt")
    expect(prompts).to_have_count(20)
    button(page, "Show earlier turns").click()
    expect(prompts).to_have_text([f"number {number}" for number in range(22)])
    expect(button(page, "Show earlier turns")).to_have_count(0)
    byre.kill_daemon()
    byre.ask(session, "number 22")
    expect(prompts).to_have_text([f"number {number}" for number in range(23)])

    row(page, "other").click()
    assert byre.ask(session, "go @@fail:400").outcome == "failed"
    row(page, "talk").click()
    expect(prompts.last).to_have_text("go @@fail:400")
    expect(page.locator(".passages .failure")).to_have_count(1)


def test_the_status_strip_shows_what_is_known_and_nothing_else(byre, open_page):
    byre.command("cat")
    page = open_page(timezone_id="UTC", locale="en-GB")
    figures = page.get_by_label("Status", exact=True).locator("li")
    expect(figures).to_have_text(["command"])
    usage = {"model": "<m>", "effort": "high", "version": "1.2", "input_tokens": 1500, "output_tokens": 0}
    usage |= {"context_tokens": 50_000, "context_window": 200_000, "cost_usd": 0.5}
    usage["quotas"] = [{"window": "5h", "used_percent": 30, "resets_at": 3600}, {"window": "7d", "used_percent": 100}]
    listed = [session | {"usage": usage} for session in byre.call("sessions.list")]
    page.route("**/sessions.list", lambda route: route.fulfill(body=json.dumps(listed)))
    page.route_web_socket("**/events?*", lambda socket: None)
    page.reload()
    quotas = [re.compile("^5h quota 70% left, resets 1 Jan.* 0?1:00$"), "7d quota 0% left"]
    expect(figures).to_have_text(
        ["<m>", "effort high", "context 25% of 200K", *quotas, "1.5K in, 0 out", "$0.50", "command 1.2"]
    )


@pytest.mark.long
def test_a_phone_reads_settles_and_sends_without_disturbing_the_desk(byre, model, open_page):
    session, project = byre.new("claude", "-n", "work"), byre.world.project
    desk, phone = open_page(), open_page(phone=True)
    seated(desk, "driver")
    desk.keyboard.type("upper")
    desk.keyboard.press("Shift+Enter")
    desk.keyboard.type("lower")
    expect(screen(desk)).to_contain_text("lower")
    desk.keyboard.press("Enter")
    assert "upper\nlower" in model.wait_request("lower").prompt
    terminal = psutil.Process(byre.until(session, state="idle")["pid"]).terminal()
    size = size_of(terminal)

    tail = "a-long-name-" * 15
    byre.client.send(session, f"@@run:touch {tail}approved", wait=False)
    phone.get_by_role("navigation").get_by_text("Inbox").tap()
    expect(phone.locator(".detail")).to_have_text(f"touch {tail}approved")
    button(phone, "Approve").tap()
    expect(phone.get_by_text("No agent is waiting")).to_be_visible()
    byre.until(session, state="idle")
    assert (project / f"{tail}approved").exists()

    button(phone, "All sessions").tap()
    row(phone, "work").tap()
    expect(phone.locator(".prompt").first).to_have_text("upper\nlower")
    phone.evaluate(RAISE_KEYBOARD)
    composer = phone.locator(".composer").bounding_box()
    assert composer["y"] + composer["height"] <= 400
    phone.reload()
    send(phone, f"@@write:{project}/<b>.txt")
    expect(phone.locator(".request .detail")).to_contain_text("<b>.txt")
    expect(phone.locator(".request .added").first).to_have_text(f"+{WRITTEN.splitlines()[0]}")
    button(phone, "Deny…").tap()
    phone.get_by_label("Reason").fill("not that file")
    button(phone, "Deny").tap()
    expect(phone.locator(".request")).to_have_count(0)
    byre.until(session, state="idle")
    assert any("not that file" in json.dumps(request.body) for request in model.requests)

    send(phone, "@@ask")
    phone.get_by_label("Blue").tap()
    button(phone, "Answer").tap()
    expect(screen(desk)).to_contain_text(re.compile(r"Which colour\?\s+→\s+Blue"))
    send(phone, "@@run:touch always")
    button(phone, "Always").tap()
    eventually((project / "always").exists)
    settled = [event.data["how"] for event in byre.events() if event.type == "request.closed"]
    assert [how for how in settled if "replaced" not in how] == ["approved", "denied", "answered", "approved for good"]

    send(phone, "@@hold:long")
    button(phone, "Terminal").tap()
    seated(phone, "watcher")
    model.wait_held("long")
    byre.until(session, state="working")
    button(phone, "Esc").tap()
    expect(screen(phone)).to_contain_text("Interrupted")
    assert phone.evaluate("document.documentElement.scrollWidth") == 390
    seated(desk, "driver")
    assert size_of(terminal) == size


@pytest.mark.long
def test_the_menu_restarts_switches_and_forks_and_an_observed_session_is_marked(byre, tmux, web, open_page):
    session = byre.new("pi", "-n", "first")
    byre.ask(session, "go @@say:remember-me")
    page, before = open_page(), byre.show(session)

    def choose(item):
        button(page, "Session menu").click()
        page.get_by_role("dialog").get_by_role("button", name=item, exact=True).click()

    choose("Restart")
    byre.until(session, state="idle", pid=lambda pid: pid not in (None, before["pid"]))
    expect(screen(page)).to_contain_text("remember-me")
    choose("Switch to headless")
    byre.until(session, mode="headless", state="idle", conversation=before["conversation"])
    choose("Fork")
    expect(page.locator(".row")).to_have_count(2)
    expect(page).not_to_have_url(re.compile(session))

    pane = tmux.open("pi")
    outside = {"TMUX": f"{pane.get('socket_path')},{pane.get('pid')},0"}
    (found,) = eventually(lambda: [one for one in byre.json("ls", env=outside) if one["mode"] == "observed"])
    expect(row(page, found["name"])).to_contain_text("observed")
    row(page, found["name"]).click()
    send(page, "go @@say:seen-from-outside")
    expect(page.locator(".passages").get_by_text("seen-from-outside", exact=True)).to_be_visible()


def test_several_choices_and_an_own_answer_reach_the_agent(byre, model, web, open_page):
    session = byre.new("claude", "--headless")
    turn, page = byre.ask(session, "go @@ask:many"), open_page()
    page.get_by_label("Blue").check()
    page.get_by_label("Red").check()
    page.get_by_label("Your own answer").fill("Teal")
    button(page, "Answer").click()
    assert byre.outcome(turn.id, on_request="wait").outcome == "done"
    assert "Blue, Red, Teal" in json.dumps(model.requests[-1].body["messages"][-1])
