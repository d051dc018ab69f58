"""The page keeps what is typed into its forms, and says what is going on."""

import pytest
from playwright.sync_api import expect

from rig.browser import button, row
from rig.byre import kill
from rig.work import agent, start, turn


def test_new_keeps_its_message_and_says_when_an_earlier_one_has_started(byre, world, open_page):
    page = open_page()
    form, message = page.get_by_role("dialog"), page.get_by_label("First message")
    button(page, "New").click()
    form.get_by_label("shell").check()
    message.fill("touch first")
    page.keyboard.press("Escape")
    expect(form).to_have_count(0)
    page.reload()
    button(page, "New").click()
    expect(message).to_have_value("touch first")

    page.route("**/sessions.new", lambda route: (route.fetch(), route.abort()), times=1)
    button(form, "Start").click()
    expect(form.get_by_role("alert")).to_contain_text("started only once")
    message.fill("touch second")
    button(form, "Start").click()
    expect(form.get_by_role("alert")).to_contain_text("shell-1 had been started before your last changes")
    expect(message).to_have_value("touch second")
    assert len(byre.json("ls")) == 1
    button(form, "Start").click()
    expect(page.locator(".heading h2")).to_have_text("shell-2")
    byre.until("shell-2", queued=0, turn=None)
    assert (world.home / "second").exists()

    row(page, "shell-2").dblclick()
    page.get_by_label("Session name").fill("kept")
    row(page, "shell-1").click()
    expect(row(page, "kept")).to_be_visible()
    row(page, "kept").dblclick()
    page.get_by_label("Session name").fill("dropped")
    page.keyboard.press("Escape")
    expect(page.locator(".heading h2")).to_have_text("kept")


@pytest.mark.long
def test_changes_follows_the_work_under_a_comment_and_agrees_with_the_list(byre, project, open_page):
    work = project.at(agent(byre, "it", "-w")["cwd"])
    start(byre, "other")
    turn(byre, "it", "sed -i.bak 3s/3/three/ a.txt; rm a.txt.bak")
    page = open_page()
    row(page, "it").click()
    button(page, "Changes").click()
    page.get_by_label("Comment on line 3").click()
    expect(comment := page.get_by_label("Comment", exact=True)).to_be_focused()
    comment.fill("Use a digit")
    turn(byre, "it", "rm a.txt; mkdir a.txt; echo inner > a.txt/inner")
    expect(page.get_by_label("a.txt/inner").locator("code")).to_have_text(["inner"])
    expect(page.get_by_label("a.txt", exact=True).locator(".line.removed").first).to_be_visible()
    expect(page.get_by_label("a.txt", exact=True).locator(".line.added")).to_have_count(0)
    expect(comment).to_be_focused()
    expect(page.locator(".comment")).to_contain_text("a.txt:3 three")

    row(page, "other").click()
    button(page, "Changes").click()
    expect(page.get_by_text("No changes")).to_be_visible()
    expect(comment).to_have_count(0)
    row(page, "it").click()
    expect(comment).to_have_value("Use a digit")

    # By hand, so that no turn ends and its counts of lines stay the same.
    work("git switch -qc renamed")
    project.commit("echo more >> a.txt")
    button(page, "Read the changes again").click()
    expect(page.locator(".route")).to_contain_text("renamed")
    expect(page.get_by_text("Conflicts with main")).to_be_visible()
    expect(row(page, "it")).to_contain_text("renamed")
    expect(row(page, "it")).to_contain_text("conflict in a.txt")


@pytest.mark.long
def test_a_fork_names_its_source_and_restore_offers_to_continue_a_turn(byre, model, open_page):
    agent(byre, "it")
    byre.ask("it", "hello")
    byre.run("fork", "it", "-n", "copy")
    assert "fork of it" in byre.run("ls", env={"COLUMNS": "200"}).stdout
    page = open_page()
    expect(row(page, "copy")).to_contain_text("fork of it")

    byre.client.send("it", "go @@hold:turn", wait=False), model.wait_held("turn")
    kill(byre.show("it")["pid"])
    expect(row(page, "it")).to_contain_text("was in mid-turn")
    button(page, "Restore").click()
    expect(page.get_by_role("dialog").get_by_role("listitem")).to_contain_text("was in mid-turn")
    button(page, "Restore and continue").click()
    expect(page.get_by_text("Restored 1 of 1.")).to_be_visible()
    model.wait_request("Continue from where")


@pytest.mark.long
def test_an_adoption_says_what_it_waits_for_and_can_be_called_off(byre, model, project, outside, open_page):
    page = open_page()
    pane = outside.open("claude", cwd=project.path)
    byre.run("status")  # Tells the daemon where to look. No list is asked for after this.
    page.locator(".row").click()
    expect(button(page, "Changes")).to_be_visible()
    session = outside.session(pane)
    byre.ask(session, "hello")
    byre.client.send(session, "go @@hold:turn", wait=False), model.wait_held("turn")
    pid = byre.wait(session, "working")["pid"]

    def adopt():
        button(page, "Session menu").click()
        button(page, "Adopt").click()

    adopt()
    expect(page.get_by_text("It is stopped and adopted once it is idle")).to_be_visible()
    button(page, "Call it off").click()
    expect(page.get_by_text("Called off the adoption")).to_be_visible()
    model.release("turn")
    assert byre.ask(session, "again").outcome == "done"
    assert byre.show(session)["pid"] == pid
    adopt()
    expect(page.get_by_text("Adopted claude-1.")).to_be_visible()
    assert byre.show(session)["mode"] == "terminal"
