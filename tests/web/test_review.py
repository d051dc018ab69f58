"""Worktrees and other machines in the page."""

import shlex

import pytest
from playwright.sync_api import expect

from rig.browser import button, row
from rig.byre import COMMAND, Byre, eventually, kill
from rig.checkout import FIRST, Checkout
from rig.forge import ForgeServer
from rig.work import agent, start, turn
from rig.world import World

HOSTILE = "<img src=x onerror=alert(1)>"


def test_on_a_phone_work_is_started_reviewed_commented_on_and_merged(byre, world, open_page):
    project = Checkout(world.project, world.env).commit(f"{FIRST}; echo 'setup = \"touch ready.local\"' > .byre.toml")
    rival = byre.call("sessions.new", args=["sleep", "600"], name="rival", cwd=str(world.project), worktree=True)
    project.at(rival["cwd"])("sed -i.local 3s/3/other/ a.txt")
    page = open_page(phone=True)
    button(page, "New").click()
    page.get_by_role("combobox", name="Agent").select_option("pi")
    page.get_by_label("Name", exact=True).fill("task")
    page.get_by_label("Headless").check()
    page.get_by_label("Worktree:").check()
    page.get_by_label("Trust this").check()
    page.get_by_label("Base").fill("nowhere")
    button(page, "Start").click()
    expect(page.get_by_role("alert")).to_contain_text("no branch, tag or commit 'nowhere'")
    page.get_by_label("Base").fill("")
    button(page, "Start").click()
    expect(page.locator(".heading h2")).to_have_text("task")
    task = project.at(byre.show("task")["cwd"])
    task(f"test -e ready.local; echo '{HOSTILE}' > '{HOSTILE}'; seq 50000 > huge; printf '\\0' > logo.png")
    task("printf %0999999d 0 > minified")
    byre.ask("task", "@@run:sed -i.bak 3s/3/three/ a.txt; rm a.txt.bak")
    expect(page.get_by_text("Conflicts with rival in a.txt")).to_be_visible()

    answers = []
    page.on("response", lambda response: "sessions.diff" in response.url and answers.append(response))
    button(page, "Changes").click()
    expect(page.get_by_label(HOSTILE).locator("code")).to_have_text(HOSTILE)
    expect(page.get_by_label("logo.png")).to_contain_text("A binary file")
    for name in ("Check", "PR: pull request"):  # Neither lies under another button.
        button(page, name).click(trial=True)
    page.get_by_label("huge").get_by_role("button").click()
    for name in ("huge", "minified"):
        expect(page.get_by_label(name)).to_contain_text("Too large to show")
    assert sum(len(answer.body()) for answer in answers) < 20_000
    assert page.evaluate("document.querySelector('.changes').scrollWidth <= innerWidth")

    page.get_by_label("a.txt").locator(".line.added").tap()
    page.get_by_label("Comment", exact=True).fill("Use a digit. @@run:sed -i.bak 3s/three/33/ a.txt; rm a.txt.bak")
    button(page, "Send comment").click()
    expect(page.get_by_label("a.txt").locator(".line.added code")).to_have_text("33")
    assert any("a.txt:3\n\n> three\n\nUse a digit." in request.prompt for request in world.model.requests)

    byre.wait("task", "idle")
    button(page, "Merge").click()
    page.get_by_label("Commit message").fill("Count to 33")
    byre.ask("task", "@@run:head -c 30000000 /dev/zero > late")
    button(page.get_by_role("dialog"), "Merge").click()
    expect(page.get_by_role("alert")).to_contain_text("changed since it was shown")
    button(page, "Look again").click()
    expect(page.get_by_label("late", exact=True)).to_be_attached()
    button(page, "Merge").click()
    page.get_by_label("Squash").check()
    page.get_by_label("Then close").check()
    button(page.get_by_role("dialog"), "Merge").click()
    expect(page.get_by_text("Removed the worktree")).to_be_visible()
    assert project("git log -1 --format=%s; sed -n 3p a.txt") == "Count to 33\n33"
    expect(row(page, "rival")).to_contain_text("byre/rival")


@pytest.mark.long
def test_sessions_are_grouped_by_host_and_one_that_is_down_says_so(byre, world, web, open_page, npm_packages):
    with World(world.model, npm_packages) as far, Byre(far) as there:
        far.write(".bash_profile", f"export PATH={shlex.quote(far.env['PATH'])}")
        project = Checkout(far.project, far.env).commit(FIRST)
        variables = shlex.join(f"{name}={value}" for name, value in far.env.items())
        bridge = f"test ! -e {far.home}/off && exec env -i {variables} {COMMAND} bridge"
        byre.run("host", "add", "box", "--", "sh", "-c", bridge)
        page = open_page()
        button(page, "New").click()
        page.get_by_label("shell").check()
        page.get_by_label("Machine").select_option("box")
        page.get_by_label("Folder").fill("~/project")
        page.get_by_label("Name", exact=True).fill("far")
        page.get_by_label("Worktree:").check()
        button(page, "Start").click()
        box = page.get_by_role("region", name="box")
        expect(box.locator(".row")).to_contain_text("byre/far")
        project.at(there.show("far")["cwd"])("echo afar > b.txt")
        button(page, "Changes").click()
        expect(page.locator(".line.added code")).to_have_text("afar")
        expect(page.get_by_label("Comment on line 1")).to_be_disabled()  # A shell would run it.
        assert "+afar" in byre.run("diff", "box/far").stdout
        assert "box/far " in byre.run("ls").stdout

        kill(there.show("far")["pid"])
        button(page, "Restore").click()
        expect(page.get_by_text("Restored 1 of 1.")).to_be_visible()

        far.write("off", "")
        there.kill_daemon()
        expect(box).to_contain_text("down")
        expect(page.get_by_text("box cannot be reached.", exact=True)).to_be_visible()
        expect(box.locator(".row")).to_contain_text("far")
        byre.run("host", "remove", "box")
        expect(box).to_have_count(0)


@pytest.mark.long
def test_work_is_checked_undone_served_offered_and_discarded(byre, world, model, project, open_page):
    project.commit("""printf 'check = "! ls bad"\\n[services]\\ndev = "echo serving; cat"' > .byre.toml""")
    with ForgeServer(world, "github") as forge:
        forge.add_remote(world.project)
        project("git push -q origin main")
        work = project.at(agent(byre, "task", "-w")["cwd"])
        turn(byre, "task", "echo good > good")
        turn(byre, "task", "echo wrong > bad")
        page = open_page()
        dialog = page.get_by_role("dialog")
        button(page, "Changes").click()
        button(page, "Check").click()
        expect(dialog).to_contain_text("check: ! ls bad")
        button(dialog, "Trust them").click()
        expect(row(page, "task")).to_contain_text("check failed")
        button(page, "Send to pi").click()
        eventually(lambda: "! ls bad" in model.requests[-1].prompt)

        byre.until("task", state="idle", queued=0)
        page.get_by_label("Turn", exact=True).select_option("2")
        expect(page.locator(".line.added code")).to_have_text(["wrong"])
        work("echo mine >> bad")
        button(page, "Undo from here").click()
        expect(dialog).to_contain_text("Later edits to bad")
        button(dialog, "Undo anyway").click()
        expect(button(page, "Redo")).to_be_visible()
        page.get_by_label("Turn", exact=True).select_option("")
        expect(page.locator(".line.added code")).to_have_text(["good"])

        button(page, "PR: pull request").click()
        button(dialog, "Push").click()
        expect(page.get_by_role("link", name="Pull request #1 open")).to_be_visible()
        for command, sign in (("Start services", "task:dev"), ("Open a shell here", "task:shell")):
            button(page, "Session menu").click()
            dialog.get_by_text(command).click()
            expect(row(page, sign)).to_be_visible()
        page.wait_for_url(f"**/{byre.show('task:shell')['id']}")  # The row comes before the page goes there.
        row(page, "task").first.click()
        button(page, "Session menu").click()
        button(dialog, "Discard its work").click()
        button(dialog, "Discard session").click()
        eventually(lambda: byre.json("ls") == [] and not work.path.exists())


def test_a_merge_asks_about_an_untrusted_check_and_then_goes_on(byre, project, open_page):
    project.commit("""echo 'check = "true"' > .byre.toml""")
    project.at(start(byre, "task")["cwd"])("touch good")
    page = open_page()
    button(page, "Changes").click()
    button(page, "Merge").click()
    button(page.get_by_role("dialog"), "Merge").click()
    button(page, "Trust them").click()
    eventually(lambda: "good" in project.files())
