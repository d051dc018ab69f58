"""Requests that are read from a screen, and the keys that answer them."""

import pytest

from byre.model.errors import ByreError
from rig.agents import long
from rig.byre import eventually

TWO_CONFIRMATIONS = """
export default (pi) => pi.on("tool_call", async (_, { ui }) => {
    await ui.confirm("Leave the project?", "first");
    await ui.confirm("Run it?", "second");
});
"""


def start(byre, tmux, agent, *, observed):
    if not observed:
        return byre.new(agent)
    pane = tmux.open(agent)
    byre.env["TMUX"] = f"{pane.get('socket_path')},{pane.get('pid')},0"
    (found,) = eventually(lambda: byre.json("ls"))
    return byre.until(found["id"], state="idle", reason="")["id"]


def next_request(byre, *known):
    (request,) = eventually(lambda: [one for one in byre.client.inbox() if one.id not in known], byre.summary)
    return request


@pytest.mark.parametrize(
    ("agent", "observed"), [("codex", False), ("codex", True), long("gemini", False), long("gemini", True)]
)
def test_a_request_shows_the_dialog_that_is_there_and_outlasts_a_move_in_it(byre, tmux, world, agent, observed):
    session = start(byre, tmux, agent, observed=observed)
    byre.client.send(session, "go @@run:touch made", wait=False)
    request = next_request(byre)
    assert "touch made" in request.detail and "1. " in request.detail and "@@run" not in request.detail
    byre.client.keys(session, "Down", request=request.id)
    eventually(lambda: any(f"{pointer} 2. " in byre.read(session) for pointer in "›●"))
    byre.kill_daemon()
    byre.run("ls")  # It finds the pane again.
    byre.client.keys(session, "Up", "Enter", request=request.id)
    eventually((world.project / "made").exists)
    assert [event.data["id"] for event in byre.events() if event.type == "request.opened"] == [request.id]


@pytest.mark.parametrize(
    ("agent", "observed"), [("opencode", False), ("pi", True), long("opencode", True), long("pi", False)]
)
def test_a_dialog_that_follows_another_is_a_new_request_which_no_earlier_key_answers(
    byre, tmux, world, agent, observed
):
    world.write(".pi/agent/extensions/confirm.js", TWO_CONFIRMATIONS)
    texts = {"opencode": ("external directory", "$ touch"), "pi": ("Leave the project?", "Run it?")}[agent]
    session, made = start(byre, tmux, agent, observed=observed), world.home / "outside"
    byre.client.send(session, f"go @@run:touch {made}", wait=False)
    first = next_request(byre)
    byre.client.keys(session, "Enter", request=first.id)
    second = next_request(byre, first.id)
    assert [[text in request.detail for text in texts] for request in (first, second)] == [[True, False], [False, True]]
    for shown in (first.id, ""):
        with pytest.raises(ByreError, match="no key was pressed"):
            byre.client.keys(session, "Enter", request=shown)
    assert byre.client.inbox() == [second] and not made.exists()
    byre.run("keys", session, "Enter")
    eventually(made.exists)


def test_an_agent_may_not_interrupt_an_observed_session_that_waits_for_a_person(byre, tmux, world):
    world.write(".pi/agent/extensions/confirm.js", TWO_CONFIRMATIONS)
    session = start(byre, tmux, "pi", observed=True)
    byre.client.send(session, "go @@run:true", wait=False)
    request = next_request(byre)
    byre.configure(f"[agents.nosy]\ncommand = ['sh', '-c', 'byre interrupt {session}; cat']")
    byre.sees(byre.new("nosy", ready=False), "an agent may not")
    assert byre.client.inbox() == [request]
