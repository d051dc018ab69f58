"""The page at a desk, on shells and plain commands: tabs, the list, the terminal, and coming back."""

import base64
import re

import pytest
from playwright.sync_api import expect

from rig.browser import button, row, screen, seated
from rig.byre import eventually, kill

ECHO = 'echo ready; while read line; do echo "got $line"; done'


def heading(page):
    return page.locator(".heading h2")


def command(page, words):
    page.keyboard.press("Alt+Shift+K")
    page.get_by_role("combobox").fill(words)
    page.keyboard.press("Enter")


@pytest.mark.long
def test_a_reload_keeps_the_seat_a_duplicate_asks_and_a_new_tab_picks_a_free_session(byre, web, open_page):
    for name in ("one", "two", "three"):
        byre.command(ECHO, "-n", name)
    page = open_page()
    row(page, "two").click()
    seated(page, "driver")
    page.reload()
    seated(page, "driver")
    expect(heading(page)).to_have_text("two")
    expect(page.locator(".xterm textarea")).to_be_focused()
    page.keyboard.type("reloaded\n")
    expect(screen(page)).to_contain_text("got reloaded")

    with page.context.expect_page() as opened:
        page.evaluate("void open(location.href)")  # Like a duplicate, it gets a copy of sessionStorage.
    duplicate = opened.value
    expect(duplicate.get_by_text("Another viewer drives this session")).to_be_visible()
    expect(screen(duplicate)).to_contain_text("got reloaded")
    seated(page, "driver")
    button(duplicate, "Take over").click()
    seated(duplicate, "driver")
    button(page, "Just watch").click()
    expect(duplicate.locator(".xterm textarea")).to_be_focused()
    duplicate.keyboard.type("taken\n")
    expect(screen(page)).to_contain_text("got taken")

    row(page, "one").click()
    byre.until("one", driven=True)
    fresh = page.context.new_page()
    fresh.goto(link := web.pairing_link())
    expect(heading(fresh)).to_have_text("three")
    # It was paired already, but others may have seen the link.
    assert web.post("pair", code=link.partition("=")[2]).status == 403
    fresh.close()

    button(duplicate, "Session menu").click()
    duplicate.get_by_role("button", name="Close session").click()
    expect(duplicate.get_by_role("dialog", name="Close session")).to_contain_text("It is running")
    button(duplicate, "Close session").click()
    expect(heading(duplicate)).to_have_text("three")
    button(duplicate, "Session menu").click()
    byre.call("sessions.close", session="three")
    expect(heading(duplicate)).to_have_text("one")
    expect(duplicate.get_by_role("dialog")).to_have_count(0)  # It must not pass to the neighbour.


@pytest.mark.long
def test_names_order_and_colours_are_shared_and_kept_and_the_page_recovers(byre, web, open_page):
    for name in "abc":
        byre.command(ECHO, "-n", name)
    byre.command(ECHO, "-n", "elsewhere", "-C", byre.world.home)
    page, other = open_page(), open_page(phone=True)
    seated(page, "driver")
    expect(page.locator(".workspaces h2")).to_have_text([re.compile("^project"), "~"])

    row(page, "a").hover()
    page.mouse.down()
    page.mouse.move(100, 790, steps=3)  # Far below the last row, and past another workspace.
    page.mouse.up()
    expect(other.locator(".row .name")).to_have_text(["b", "c", "a", "elsewhere"])
    web.call("sessions.move", session="c", to=-99)
    hostile = "<img src=x onerror=alert(1)>"
    row(page, "a").dblclick()
    page.get_by_label("Session name").fill(hostile)
    page.keyboard.press("Enter")
    button(page, "Session menu").click()
    expect(page.locator(".swatches [data-colour]")).to_have_count(5)
    button(page, "purple").click()
    expect(row(other, hostile)).to_have_attribute("data-colour", "purple")
    row(other, "b").click()
    button(other, "Type into the terminal").click()
    other.get_by_label("Text", exact=True).fill("delete")  # A word, and not the key of that name.
    button(other, "Type").click()
    button(other, "Enter").click()
    byre.sees("b", "got delete")
    assert web.post("sessions.colour", session="b", colour="mauve").status == 400

    byre.kill_daemon()
    expect(page.get_by_text("Reconnecting")).to_be_visible()
    byre.keys(hostile, "meanwhile", "Enter")
    expect(page.get_by_text("Reconnecting")).to_be_hidden()
    expect(screen(page)).to_contain_text("got meanwhile")
    assert [(one["name"], one["colour"]) for one in web.call("sessions.list")][:3] == [
        ("c", None),
        ("b", None),
        (hostile, "purple"),
    ]

    page.context.set_offline(True)
    expect(page.get_by_text("Reconnecting")).to_be_visible()
    web.call("sessions.rename", session="b", name="missed")
    page.context.set_offline(False)
    expect(page.get_by_text("Reconnecting")).to_be_hidden()
    expect(page.locator(".row .name")).to_have_text(["c", "missed", hostile, "elsewhere"])
    seated(page, "driver")
    page.keyboard.type("back\n")
    expect(screen(page)).to_contain_text("got back")
    assert screen(page).inner_text().count("got meanwhile") == 1

    byre.run("device", "revoke", "--all")
    expect(page).to_have_url(f"{web.url}/")
    page.get_by_label("Pairing code").fill("WRONG")
    page.keyboard.press("Enter")
    expect(page.get_by_role("alert")).to_contain_text("wrong, used or expired")
    page.get_by_label("Pairing code").fill(byre.call("devices.pair")["code"])
    page.keyboard.press("Enter")
    row(page, hostile).click()
    expect(screen(page)).to_contain_text("got back")


def test_a_shell_is_started_used_lost_and_restored_from_the_page(byre, web, open_page):
    byre.world.write(".bashrc", "PS1='prompt$ '")
    page = open_page(permissions=["clipboard-read", "clipboard-write"], color_scheme="light")
    keyboard = page.keyboard
    button(page, "Start a session").click()
    expect(page.get_by_role("dialog")).to_be_visible()
    page.mouse.click(2, 2)
    expect(page.get_by_role("dialog")).to_have_count(0)
    button(page, "Start a session").click()
    page.get_by_label("First message").fill("long in the writing")
    page.mouse.click(2, 2)
    page.get_by_label("shell").check()
    expect(page.get_by_label("First message")).to_have_value("long in the writing")
    page.get_by_label("First message").clear()
    page.get_by_label("Folder").fill("~/nowhere")
    keyboard.press("Enter")
    expect(page.get_by_role("alert")).to_contain_text("no folder")
    page.get_by_label("Folder").fill("~/project/")
    keyboard.press("Enter")
    seated(page, "driver")
    expect(screen(page)).to_contain_text("prompt$")
    assert byre.show("shell-1")["cwd"] == str(byre.world.project)

    def run(line, shows):
        keyboard.insert_text(line)
        keyboard.press("Enter")
        expect(screen(page)).to_contain_text(shows)

    page.set_viewport_size({"width": 1000, "height": 600})
    rows = eventually(lambda: (count := screen(page).locator("> div").count()) < 36 and count)
    run(f"until [ $(tput lines) = {rows} ]; do :; done; echo 猫$((6*7))", "猫42")
    run("echo needle-$((1+1)); seq 300", "300")
    keyboard.press("Control+Shift+F")
    page.get_by_label("Find", exact=True).fill("needle-2")
    expect(page.locator(".find output")).to_have_text("1 of 1")
    expect(screen(page)).to_contain_text("needle-2")
    keyboard.press("Escape")
    expect(page.locator(".xterm textarea")).to_be_focused()
    keyboard.press("Control+C")
    expect(screen(page)).to_contain_text("^C")
    run("clear; echo needle-$((1+1))", "needle-2")
    line = screen(page).locator("> div").first.bounding_box()
    page.mouse.dblclick(line["x"] + 10, line["y"] + 5)
    page.mouse.move(line["x"] + 10, line["y"] + 100)  # xterm.js looks for links only on entering a line.
    keyboard.press("Control+C")
    eventually(lambda: page.evaluate("navigator.clipboard.readText()") == "needle-2")
    keyboard.type("clear; echo pasted-")
    keyboard.press("Control+V")
    expect(screen(page)).to_contain_text("echo pasted-needle-2")
    keyboard.press("Enter")

    copied = base64.b64encode("from a prögram".encode()).decode()
    run(
        rf"clear; printf '\e]52;c;{copied}\a\e]52;c;?\a{web.url}/icon.svg\n'; read -r; echo ${{#REPLY}} bytes",
        "icon.svg",
    )
    eventually(lambda: page.evaluate("navigator.clipboard.readText()") == "from a prögram")
    keyboard.press("Enter")
    expect(screen(page)).to_contain_text("0 bytes")  # The clipboard was not read back.
    corner = screen(page).bounding_box()
    page.mouse.move(corner["x"] + 40, corner["y"] + 8, steps=2)
    expect(page.locator(".xterm-cursor-pointer")).to_be_attached()
    with page.context.expect_page() as opened:
        page.mouse.click(corner["x"] + 40, corner["y"] + 8)
    expect(opened.value).to_have_url(f"{web.url}/icon.svg")
    opened.value.close()

    command(page, "dark theme")
    expect(page.locator("html")).to_have_attribute("data-theme", "dark")
    keyboard.press("Alt+Shift+O")
    byre.keys("shell-1", "clear; echo live-$((2+2))", "Enter")
    expect(page.locator(".tile")).to_contain_text("live-4")
    assert not byre.show("shell-1")["driven"]
    page.locator(".tile").click()
    seated(page, "driver")

    kill(byre.show("shell-1")["pid"])
    expect(row(page, "shell-1")).to_contain_text("lost")
    seated(page, "stopped")
    expect(screen(page)).to_contain_text("live-4")
    button(page, "Restore").click()
    seated(page, "driver")
    run("echo again-$((2+3))", "again-5")


COUNT_CHIMES = """
    window.tones = 0;
    OscillatorNode.prototype.start = () => window.tones++;
    OscillatorNode.prototype.stop = () => {};
"""


@pytest.mark.long
def test_an_ending_lights_the_page_and_chimes_unless_it_is_touched(byre, web, open_page):
    for name in ("focused", "touched", "muted"):
        byre.command("echo ready; read", "-n", name)
    page = open_page(script=COUNT_CHIMES)
    page.clock.install()
    page.clock.pause_at(page.evaluate("Date.now()") / 1000 + 2)

    def finish(name):
        row(page, name).click()
        page.clock.run_for(200)
        expect(page).to_have_title(f"{name} · byre")
        byre.keys(name, "Enter")
        expect(page).to_have_title(f"(1) {name} · byre")
        expect(row(page, name)).to_contain_class("needs-attention")
        expect(page.locator("link[rel=icon]")).to_have_attribute("href", "/icon-attention.svg")

    def tones():
        page.clock.run_for(2000)
        return page.evaluate("tones")

    finish("focused")
    assert page.evaluate("document.hasFocus()")
    assert tones() == 2
    row(page, "focused").click()
    finish("touched")
    page.locator(".terminal-view").click()
    assert tones() == 2
    expect(page.locator("link[rel=icon]")).to_have_attribute("href", "/icon.svg")
    button(page, "Turn sound off").click()
    finish("muted")
    assert tones() == 2


def test_the_page_is_small_installable_and_runs_no_foreign_script(web, browser):
    with browser.new_context() as context:
        page, answers = context.new_page(), []
        page.on("requestfinished", answers.append)
        policy = page.goto(web.url).headers["content-security-policy"]
        expect(page.get_by_text("byre device pair")).to_be_visible()
        assert all(answer.url.startswith(web.url) for answer in answers)
        assert 100_000 < sum(answer.sizes()["responseBodySize"] for answer in answers) < 400_000
        assert {"default-src 'none'", "script-src 'self'", "img-src 'self'", "frame-ancestors 'none'"} <= {
            part.strip() for part in policy.split(";")
        }
        inject = "() => { try { document.body.innerHTML = '<b>x</b>' } catch (error) { return error.name } }"
        assert page.evaluate(inject) == "TypeError"
        problems = context.new_cdp_session(page).send("Page.getInstallabilityErrors")["installabilityErrors"]
        assert {problem["errorId"] for problem in problems} <= {"in-incognito"}


def test_a_command_that_failed_does_not_look_like_finished_work(byre, open_page):
    byre.wait(byre.command("exit 3", "-n", "build"), "ended")
    byre.command("cat", "-n", "other")
    page = open_page()
    expect(row(page, "build")).to_have_attribute("data-state", "error")
    expect(row(page, "build")).to_contain_text("exit 3")
