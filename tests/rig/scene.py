"""Sessions, requests, work and a task, so that every view of the page has something to show."""

from rig.byre import kill
from rig.tasks import Tasks
from rig.work import agent, start, turn

REPLY = r"A [link](https://example.com) and `code`.\n\n```\nfenced\n```\n\n| a | b |\n| - | - |\n| 1 | 2 |"


def stage(byre, project):
    project.commit("""printf 'check = "! ls good"' > .byre.toml""")
    tasks = Tasks(byre)
    for name, prompt in (("approval", "@@run:touch made"), ("question", "go @@ask")):
        byre.ask(byre.new("claude", "--headless", "-n", name), prompt)
    byre.client.send("approval", "a queued message", wait=False)
    project.at(start(byre, "rival")["cwd"])("echo other > a.txt")
    agent(byre, "work", "-w")
    turn(byre, "work", "echo good > good; sed -i 3s/3/three/ a.txt")
    byre.ask("work", f"@@say:{REPLY}")
    byre.wait(byre.command("exit 3", "-n", "failed"), "ended")
    kill(byre.show(byre.command("cat", "-n", "gone"))["pid"])
    cut_off = agent(byre, "cut off")
    byre.client.send("cut off", "@@hold:cut", wait=False)
    byre.world.model.wait_held("cut")
    kill(cut_off["pid"])
    byre.command("echo ready; cat", "-n", "plain")
    tasks.add("chore", "echo 1 > done", check="true")
    tasks.wait("chore")
