"""Types every `sh` block of the manual into a real terminal, page by page, with real agents."""

import re
from contextlib import ExitStack
from pathlib import Path

import pytest

from rig.accounts import second_account
from rig.byre import eventually
from rig.forge import ForgeServer
from rig.sshd import Machine
from rig.stagehand import Stagehand
from rig.stand_ins import StandIn

ROOT = Path(__file__).parents[2]
BLOCK = re.compile(r"```sh\n(.*?)```", re.DOTALL)
PAGES = [page for page in sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]) if BLOCK.search(page.read_text())]
# What the scripted model does when it is given the manual's prompts.
SCRIPT = {
    "port the cart": "@@run:touch cart.py",
    "document the cart": "@@run:touch CART.md",
    "fix the flaky": "@@run:touch fixed.py",
    "drop the old table": "@@run:rm a.txt",
    "about the colour": "@@ask",
}
ATTACHES = re.compile(r"byre (claude|attach)\b")
UNSETTLED = ("starting", "working")


@pytest.fixture
def model():
    with Stagehand(SCRIPT) as model:
        yield model


def set_the_scene(page, byre, project, tmux, stack):
    """What the page takes for granted."""
    world, text = byre.world, page.read_text()
    world.env["BROWSER"] = "true"
    StandIn(world.bin / "systemctl"), StandIn(world.bin / "make")
    byre.run("web", "--port", "0", "--no-open")
    if "--agent work" in text:
        byre.configure(second_account(world, "claude"))
    if "devbox" in text:
        machine = stack.enter_context(Machine(world))
        machine.sshd.admit(world, "devbox")
        project.at(machine.world.project)(f"git pull -q {world.project}")
        machine.byre.run("workspace", "add")
        byre.run("host", "add", "devbox")
    if "byre pr cart" in text:
        world.write("project/.byre.toml", re.search(r"```toml\n(.*?)```", text, re.DOTALL)[1])
        forge = stack.enter_context(ForgeServer(world, "github"))
        forge.add_remote(project.commit("true").path), project("git push -q origin main")
    if "byre adopt" in text:
        tmux.open("claude")
        pane = tmux.open("byre", "ls")
        eventually(lambda: pane.enter("byre ls") or byre.call("sessions.list", states=["idle"]))


def is_settled(byre):
    """A person would wait until the agents have reacted. Tasks are left to themselves."""
    sessions = [session for session in byre.call("sessions.list") if not (session["task"] or session["service"])]
    return not any(session["state"] in UNSETTLED or session["queued"] for session in sessions)


@pytest.mark.timeout(400)
@pytest.mark.parametrize(
    "page", [pytest.param(page, id=page.name, marks=[pytest.mark.long] * (page.name != "README.md")) for page in PAGES]
)
def test_the_commands_of_a_page_work_in_their_order(byre, project, tmux, page):
    with ExitStack() as stack:
        set_the_scene(page, byre, project, tmux, stack)
        pane = tmux.open("export", "GIT_PAGER=cat", *(f"{name}={value}" for name, value in byre.env.items()), rows=50)
        for number, line in enumerate("".join(BLOCK.findall(page.read_text())).splitlines()):
            command = line.partition(" #")[0].strip()
            pane.enter(f"clear; {command}; echo {number} ended: $?.")
            if command == "byre":
                pane.sees("quit"), pane.keys("q")
            elif ATTACHES.match(command):
                eventually(lambda: any(s["driven"] and s["state"] == "idle" for s in byre.call("sessions.list")))
                pane.detach()
            ended = eventually(lambda n=number: re.search(rf"{n} ended: (\d+)\.", pane.screen()), pane.screen)
            assert ended[1] == "0", f"{command}\n{pane.screen()}"
            if "uninstall" not in command:
                eventually(lambda: is_settled(byre), byre.summary)
