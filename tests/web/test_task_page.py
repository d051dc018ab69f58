"""Tasks on the page."""

import pytest
from playwright.sync_api import expect

from rig import require
from rig.browser import button, row
from rig.byre import eventually
from rig.checkout import Checkout
from rig.forge import ForgeServer
from rig.sshd import Machine
from rig.tasks import Tasks
from rig.work import agent, turn

# Pi passes with one line, and Claude Code with nine.
TWO_WAYS = '[ -z "$CLAUDECODE" ] || seq 9 > done; [ -z "$PI_CODING_AGENT" ] || echo 1 > done'
TOO_SMALL = """scope => [...scope.querySelectorAll("button:not(.gutter), select, textarea, input, .option")]
    .filter(each => each.type !== "checkbox" && each.getBoundingClientRect().height < 44).map(each => each.outerHTML)"""


@pytest.fixture
def tasks(byre, project):
    return Tasks(byre)


def begin(page, project, prompt):
    page.get_by_role("navigation").get_by_text("Tasks").click()
    button(page, "New task").click()
    form = page.get_by_role("dialog")
    form.get_by_label("Prompt").fill(prompt)
    form.get_by_label("Folder").fill(str(project.path))
    form.get_by_label("pi", exact=True).check()
    return form


def lose_next_answer(page):
    page.route("**/tasks.add", lambda route: (route.fetch(), route.abort()), times=1)


@pytest.mark.long
def test_a_phone_adds_a_task_once_and_merges_only_what_it_has_shown(byre, project, tasks, open_page):
    page = open_page(phone=True)
    form = begin(page, project, "go @@run:echo '<b>' > done")
    form.get_by_label("Name").fill("it")
    form.get_by_label("Folder").fill("/nowhere")
    button(form, "Add").click()
    expect(form.get_by_role("alert")).to_contain_text("/nowhere")
    expect(form.get_by_role("alert")).not_to_contain_text("-C")
    assert form.evaluate(TOO_SMALL) == []
    form.get_by_label("Folder").fill(str(project.path))
    lose_next_answer(page)
    button(form, "Add").click()
    expect(form.get_by_role("alert")).to_contain_text("cannot be reached")
    page.reload()
    button(page, "New task").click()
    button(form, "Add").click()
    expect(form).to_have_count(0)
    assert list(tasks.states()) == ["it"]

    page.get_by_role("region", name="ready").get_by_text("it", exact=True).click()
    expect(page.locator(".line.added code")).to_have_text(["<b>"])
    assert page.locator("main").evaluate(TOO_SMALL) == []
    button(page, "Merge").click()
    project.at(byre.show("it")["cwd"])("touch unseen")
    button(form, "Merge").click()
    expect(form.get_by_role("alert")).to_contain_text("Nothing was merged")
    assert "done" not in project.files()
    button(form, "Cancel").click()
    expect(page.get_by_role("region", name="unseen")).to_be_visible()
    button(page, "Merge").click()
    button(form, "Merge").click()
    expect(page.locator(".brief")).to_contain_text("merged")
    assert {"done", "unseen"} <= project.files().keys()


@pytest.mark.long
def test_an_edit_after_a_lost_answer_is_kept_and_a_task_is_trusted_cancelled_and_retried(project, tasks, open_page):
    project.commit("""echo 'check = "true"' > .byre.toml""")
    page = open_page()
    form = begin(page, project, "first words")
    form.get_by_label("Start at").fill("in 2h")
    button(form, "Add").click()
    expect(form).to_contain_text("check: true")
    form.get_by_label("Trust this").check()
    lose_next_answer(page)
    button(form, "Add").click()
    expect(form.get_by_role("alert")).to_contain_text("cannot be reached")
    form.get_by_label("Prompt").fill("second words")
    button(form, "Add").click()
    expect(form.get_by_role("alert")).to_contain_text("first-words had been added before your last changes")
    expect(form.get_by_label("Prompt")).to_have_value("second words")
    button(form, "Close").click()

    page.get_by_text("first-words", exact=True).click()
    button(page, "Cancel task").click()
    button(form, "Cancel task").click()
    button(page, "Retry").click()
    expect(page.locator(".brief")).to_contain_text("queued")
    assert tasks.states() == {"first-words": "queued"}


@pytest.mark.long
def test_attempts_are_compared_opened_and_offered_as_a_pull_request(byre, world, project, tasks, open_page):
    with ForgeServer(world, "github") as forge:
        forge.add_remote(world.project)
        project("git push -q origin main")
        page = open_page()
        tasks.add("it", TWO_WAYS, agents=["codex", "claude", "pi"], check="test -e done")
        page.get_by_text("The task queue has drained: 1 ready").click()
        page.get_by_text("2 of 3 passed").click()
        expect(page.locator(".attempt h3")).to_have_text(["pi", "claude", "codex"])
        claude = page.get_by_role("article", name="claude")
        expect(claude.locator(".line.added")).to_have_count(9)
        button(claude, "Session").click()
        expect(row(page, "it-claude")).to_have_attribute("aria-current", "true")
        page.go_back()
        button(claude, "PR: pull request").click()
        button(page, "Push").click()
        expect(claude).to_contain_text("Its pull request is http")
        eventually(lambda: [session["name"] for session in byre.json("ls")] == ["it-claude"])


@pytest.mark.long
def test_a_child_is_listed_under_its_parent_and_moves_with_it(byre, project, open_page):
    agent(byre, "elder"), agent(byre, "other")
    turn(byre, "elder", "byre task add hello -n child --agent pi")
    page = open_page()
    expect(page.locator(".row .name")).to_have_text(["elder", "child", "other"])
    expect(page.locator("[data-depth='1'] .name")).to_have_text(["child"])
    row(page, "elder").click()
    page.keyboard.press("Alt+Shift+K")
    page.get_by_role("option", name="Move down").click()
    expect(page.locator(".row .name")).to_have_text(["other", "elder", "child"])


@pytest.mark.long
def test_a_task_is_added_followed_and_merged_on_a_host(byre, world, project, open_page):
    require("ssh")
    with Machine(world) as box:
        box.sshd.admit(world, "box")
        byre.client.add_host("box")
        there = Checkout(box.world.home / "clone", box.world.env)
        project(f"git clone -q . {there.path}")
        page = open_page()
        form = begin(page, project, "far @@run:echo 1 > made")
        form.get_by_label("Machine").select_option("box")
        form.get_by_label("Folder").fill(str(there.path))
        form.get_by_label("Name").fill("far")
        button(form, "Add").click()
        page.get_by_role("region", name="ready").get_by_text("box/far").click()
        button(page, "Merge").click()
        button(form, "Merge").click()
        expect(page.locator(".brief")).to_contain_text("merged")
        assert there("cat made") == "1"
