"""Tasks on a host."""

import pytest

from byre.client import ByreError
from rig.byre import PATIENCE, eventually
from rig.checkout import Checkout


@pytest.mark.long
def test_a_task_goes_to_a_host_that_has_its_repository_and_outlives_the_link(byre, model, project, box):
    def add(name, prompt, **options):
        return byre.client.add_task(prompt, name=name, agents=["pi"], cwd=project.path, host="any", **options)

    assert add("near", "hello", at="in 1h").host is None
    assert "knows no checkout" in byre.refusal("task", "add", "hello", "--agent", "pi", "--host", "box")
    there = Checkout(box.world.home / "clone", box.world.env)
    project(f"git clone -q . {there.path}")
    box.byre.run("workspace", "add", there.path)

    assert add("again", "hello", at="in 1h", key="first").host == "box"
    box.byre.configure("max_tasks = 0")
    assert add("again", "hello", at="in 1h", key="first").host == "box"
    box.byre.configure(""), byre.client.cancel_task("box/again")

    far = add("far", "go @@hold:far", check="touch checked")
    assert (far.host, far.cwd) == ("box", str(there.path))
    assert add("next", "go @@run:touch made", after="box/far").host == "box"
    model.wait_held("far")
    box.sshd.cut(), model.release("far")
    assert [task.state for task in box.byre.client.wait_tasks(timeout=PATIENCE)] == ["ready", "ready"]
    eventually(lambda: [task.state for task in byre.client.tasks()] == ["queued", "cancelled", "ready", "ready"])
    notices = eventually(lambda: [event.data for event in byre.events() if event.type == "notice"])
    assert [(notice["host"], notice["name"]) for notice in notices] == [("box", "2 ready")]

    (attempt,) = byre.client.show_task("box/next").attempts
    assert byre.run("task", "wait", "box/next").stdout == "box/next: ready\n"
    assert "byre task pick box/next box/next" in byre.run("task", "show", "box/next").stdout
    with pytest.raises(ByreError, match="name one attempt"):
        byre.client.pick("box/next", "other")
    assert byre.client.pick("box/next", attempt.session).state == "merged" and there("ls made checked")
    assert byre.run("task", "pick", "box/far", "box/far").stdout
