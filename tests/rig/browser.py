"""The system's Chromium, driven by Playwright."""

from collections.abc import Iterator
from contextlib import contextmanager

from playwright.sync_api import Browser, BrowserContext, Locator, Page, expect, sync_playwright

from rig.web import Relay, Web

DESK = {"viewport": {"width": 1360, "height": 820}}
PHONE = {"viewport": {"width": 390, "height": 780}, "is_mobile": True, "has_touch": True, "device_scale_factor": 2}
PATIENCE_MS = 60_000
TYPING_PAUSE_MS = 750  # Once a key has been dropped, the page takes no more until the person has stopped typing.

expect.set_options(timeout=PATIENCE_MS)


@contextmanager
def chromium(program: str) -> Iterator[Browser]:
    """Without a GPU the page draws its terminals as elements, whose text can be read."""
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program, args=["--disable-gpu", "--disable-3d-apis"])
        yield browser
        browser.close()


def paired(context: BrowserContext, web: Web | Relay) -> Page:
    context.set_default_timeout(PATIENCE_MS)
    page = context.new_page()
    page.goto(web.pairing_link())
    expect(page.locator(".frame")).to_be_visible()
    return page


def button(scope: Page | Locator, name: str) -> Locator:
    return scope.get_by_role("button", name=name, exact=True)


def row(page: Page, name: str) -> Locator:
    return page.locator(".row").filter(has=page.get_by_text(name, exact=True))


def screen(page: Page) -> Locator:
    return page.locator(".terminal-view .xterm-rows")


def seated(page: Page, seat: str) -> None:
    expect(page.locator(".terminal-view")).to_have_attribute("data-seat", seat)
