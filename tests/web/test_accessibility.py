"""Every view and sheet can be read, and hit with a finger."""

import pytest
from playwright.sync_api import expect

from rig.audit import Audit
from rig.browser import button, row, seated
from rig.scene import stage

SCREENS = {"phone": {"phone": True}, "desk": {}, "tablet": {"has_touch": True}}


class Tour(Audit):
    def __init__(self, page):
        super().__init__(page)
        self.page = page

    def see(self, words):
        expect(self.page.get_by_text(words).locator("visible=true").first).to_be_visible()
        expect(self.page.locator("[data-guard][aria-disabled=true]")).to_have_count(0)  # It is dimmed, and exempt.
        self.look(words)

    def home(self):
        self.page.locator(".notice .icon-button").evaluate_all("all => all.forEach(each => each.click())")
        self.page.evaluate("location.hash = '#/'")

    def place(self, name, words):
        self.home()
        self.page.get_by_role("navigation").get_by_text(name).click()
        self.see(words)

    def session(self, name, words):
        self.home()
        row(self.page, name).click()
        self.see(words)

    def press(self, name, words):
        button(self.page, name).first.click()
        self.see(words)

    def sheet(self, command, words):
        """By a button's name, or else from the palette."""
        if button(self.page, command).count():
            button(self.page, command).click()
        else:
            self.page.keyboard.press("Alt+Shift+K")
            self.page.get_by_role("combobox", name="Session or command").fill(command)
            self.page.get_by_role("option").first.click()
        expect(self.page.get_by_role("dialog")).to_contain_text(words)
        self.see(words)
        self.page.keyboard.press("Escape")
        expect(self.page.get_by_role("dialog")).to_have_count(0)


def test_the_list_a_terminal_and_its_menu_on_a_phone(byre, open_page):
    byre.command("echo ready; cat", "-n", "plain")
    tour = Tour(open_page(phone=True))
    tour.see("plain")
    tour.session("plain", "Watching")
    tour.sheet("Session menu", "Rename")
    tour.assert_clean()


@pytest.mark.long
@pytest.mark.timeout(900)
@pytest.mark.parametrize("screen", SCREENS)
def test_every_view_and_sheet(byre, project, model, open_page, screen):
    page = open_page(**SCREENS[screen])
    tour = Tour(page)
    tour.see("Start a session")
    stage(byre, project)
    tour.home()
    tour.see("were lost")
    tour.sheet("Restore", "in mid-turn")
    tour.place("Inbox", "Approve")
    tour.press("Deny…", "Back")
    tour.place("Overview", "touch made")
    tour.place("History", "Open")
    page.get_by_title("Read it").filter(has_text="echo good").click()
    tour.see("all done")
    tour.place("Tasks", "chore")
    tour.sheet("New task", "Prompt")
    page.locator(".task").click()
    tour.see("Merge")
    tour.sheet("Merge", "Cancel")

    tour.session("approval", "a queued message")
    page.get_by_text("a queued message").click()
    tour.look("an open message")
    tour.sheet("Close session", "Cancel")
    tour.session("question", "Answer")
    tour.session("failed", "This session has ended")
    tour.session("gone", "This session was lost")
    tour.session("work", "fenced")
    page.locator("summary").first.click()
    page.keyboard.press("Alt+Shift+F")
    page.get_by_label("Find", exact=True).fill("fenced")
    tour.see("2 of 2")
    page.keyboard.press("Escape")
    for command, words in {"Move…": "Cancel", "Fork with": "Cancel", "Session menu": "Rename"}.items():
        tour.sheet(command, words)
    tour.press("Changes", "three")
    for command, words in {"Check": "Trust them", "Merge": "Squash", "PR: pull request": "Cancel"}.items():
        tour.sheet(command, words)
    tour.sheet("Undo", "Cancel")
    page.locator(".line.added .gutter").first.click()
    tour.see("Send comment")

    tour.session("plain", "plain")
    seated(page, "watcher" if screen == "phone" else "driver")
    if screen == "phone":
        tour.sheet("Type into the terminal", "Type")
    page.keyboard.press("Alt+Shift+F")
    page.get_by_label("Find", exact=True).fill("ready")
    tour.see("1 of 1")
    page.keyboard.press("Escape")
    page.keyboard.press("Alt+Shift+R")
    tour.look("renaming")
    page.keyboard.press("Escape")
    page.keyboard.press("Alt+Shift+K")
    tour.see("Next that needs you")
    page.keyboard.press("Escape")
    sheets = {"New session": "First message", "Accounts": "Close", "Notifications": "this device", "Keyboard": "Copy"}
    for command, words in sheets.items():
        tour.sheet(command, words)

    page.context.set_offline(True)
    page.keyboard.press("Alt+Shift+J")
    page.keyboard.type("x")
    tour.see("Reconnecting")
    page.context.set_offline(False)
    byre.run("device", "revoke", "--all")
    expect(page).to_have_url(byre.call("web.on")["url"] + "/")
    tour.see("This device was revoked")
    tour.assert_clean()
