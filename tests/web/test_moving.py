"""Moving and forking a session from the page."""

import re

import pytest
from playwright.sync_api import expect

from rig import require
from rig.accounts import second_account
from rig.browser import button, row
from rig.checkout import Checkout
from rig.sshd import Machine
from rig.world import KEY

pytestmark = pytest.mark.long


def choose(page, item):
    button(page, "Session menu").click()
    button(page.get_by_role("dialog"), item).click()
    return page.get_by_role("dialog")


def test_a_limit_is_answered_and_a_move_is_refused_called_off_and_made(byre, world, model, open_page):
    byre.configure(second_account(world, "claude"))
    byre.new("claude", "-n", "it")
    model.limit(KEY, 3600)
    byre.ask("it", "CODEWORD-one")
    page = open_page()
    card = page.locator(".request")
    expect(card).to_contain_text("Usage limit")
    card.get_by_label("work").check()
    button(card, "Answer").click()
    model.wait_request("Continue from where"), byre.until("it", agent="work", state="idle")

    byre.client.send("it", "go @@hold:busy", wait=False), model.wait_held("busy")
    form = choose(page, "Move…")
    expect(form.locator(".option", has_text="claude")).to_contain_text("at its limit")
    form.get_by_label("pi", exact=True).check()
    button(form, "Move").click()
    expect(form.get_by_role("alert")).to_contain_text("cannot be made to ask")
    form.get_by_label("codex").check()
    button(form, "Move").click()
    button(form, "Leave it waiting").click()
    expect(page.locator(".trouble")).to_contain_text("It moves to codex when its turn ends.")
    button(page, "Call it off").click()
    expect(page.get_by_text("Called off the move")).to_be_visible()
    model.release("busy"), byre.wait("it", "idle")

    form = choose(page, "Fork with another agent…")
    form.get_by_label("codex").check()
    button(form, "Fork").click()
    expect(page.get_by_text("this is a handover")).to_be_visible()
    assert [each.agent for each in byre.client.sessions()] == ["work", "codex"]


def test_a_phone_follows_a_session_to_a_host_and_back(byre, world, project, open_page):
    require("ssh")
    with Machine(world) as box:
        box.sshd.admit(world, "box"), byre.client.add_host("box")
        Checkout(box.world.project, box.world.env)(f"git pull -q {project.path} main")
        byre.new("pi", "-n", "it", "--headless"), byre.ask("it", "CODEWORD-one")
        page = open_page(phone=True)
        row(page, "it").tap()
        form = choose(page, "Move…")
        button(form, "Machine").tap()
        button(form, "Move").tap()
        expect(form.get_by_role("alert")).to_contain_text("knows no checkout")
        expect(form.get_by_role("alert")).not_to_contain_text("-C")
        form.get_by_label("Its checkout there").fill("project")
        button(form, "Move").tap()
        expect(page.get_by_text("Moved it to box.")).to_be_visible()
        expect(page).to_have_url(re.compile(f"session/{byre.show('box/it')['id']}$"))

        back = byre.client.switch("box/it", host="local")
        expect(page).to_have_url(re.compile(f"session/{back.id}$"))
        expect(page.locator(".pane")).to_contain_text("CODEWORD-one")
