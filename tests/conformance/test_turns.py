"""Turns, and what is known of them afterwards."""

from byre.agents.builtin import ADAPTERS
from conformance.steps import recalled, reply, start
from conformance.table import AGENTS, PAGE, current_page, lacks, proves
from rig import packages
from rig.apis import FAILURE, INPUT_TOKENS
from rig.byre import eventually

ODD = (
    "**Two**  blanks, `code`, <b>ü</b> and 語\\n\\n| not | a table\\n"
    + "".join(f"word{number} " for number in range(40))
    + "ends"
)


@proves("state", "exact replies", "conversation view", "history", "tokens")
def test_each_turn_is_told_as_it_went_and_can_be_read_and_found(byre, world, model, profile, agent, mode):
    session = start(byre, agent, mode)
    first = f"zeppelin @@say:{ODD}"
    assert reply(byre, session, first) == ODD.replace("\\n", "\n")
    conversation = byre.until(session, conversation=bool, state="idle")["conversation"]
    tokens = byre.until(session, usage=lambda usage: usage.get("input_tokens"))["usage"]["input_tokens"]
    assert tokens == INPUT_TOKENS

    held = byre.client.send(session, "go @@hold:turn", wait=False)
    model.wait_held("turn")
    byre.wait(session, "working")
    byre.client.interrupt(session)
    assert byre.outcome(held.id).outcome == "interrupted"
    model.release("turn")

    failed = byre.ask(session, "go @@fail:400")
    assert (failed.outcome, FAILURE in failed.error) == ("failed", True), failed
    assert FAILURE in byre.wait(session, "error")["reason"]
    assert reply(byre, session, "!go @@say:mended") == "mended"
    byre.until(session, state="idle", conversation=conversation)
    assert byre.json("explain", session)["unknown"] == []

    byre.client.close(session)
    said = [(p["role"], p["text"].strip(" \u200b")) for p in byre.json("read", session, "--transcript")]
    assert said[:2] == [("user", first), ("agent", ODD.replace("\\n", "\n"))]
    assert [text for role, text in said if role == "user"][1:] == [
        "go @@hold:turn",
        "go @@fail:400",
        "!go @@say:mended",
    ]
    assert said[-1] == ("agent", "mended") and byre.client.last_reply(session).strip() == "mended"
    (match,) = byre.json("history", "zeppelin")
    assert (match["agent"], match["conversation"], match["cwd"]) == (agent, conversation, str(world.project))


@proves("followed through clear", "followed through resume", modes=["terminal"])
def test_the_conversation_is_followed_when_a_person_changes_it(byre, profile, agent):
    session = start(byre, agent, "terminal")
    reply(byre, session, "aardvark CODEWORD-one @@say:the first has been heard")
    first = byre.until(session, conversation=bool, state="idle")["conversation"]
    assert byre.ask(session, profile.CLEAR).outcome == "done"
    byre.until(session, conversation=lambda now: now != first, state="idle")
    byre.keys(session, "badger CODEWORD-two", "Enter")
    second = byre.until(session, conversation=lambda now: now not in (None, first))["conversation"]
    eventually(lambda: byre.json("history", "badger"), byre.summary)
    assert recalled(byre, session) == {"CODEWORD-two"}

    if lacks(agent, "followed through resume"):
        assert not hasattr(profile, "RESUME")
        return
    for step in profile.RESUME:
        if isinstance(step, str):
            byre.sees(session, step)
        else:
            byre.keys(session, *(key.format(id=first) for key in step))
    byre.until(session, conversation=first, state="idle")
    byre.run("restart", session)
    assert recalled(byre, session) == {"CODEWORD-one"}
    assert {match["conversation"] for match in byre.json("history", "CODEWORD")} == {first, second}


def test_the_table_in_the_manual_is_that_of_this_suite():
    assert PAGE.read_text() == current_page()
    pins = {name: version for table in (packages.PINS, *packages.APART.values()) for name, version in table.items()}
    assert [name for name in AGENTS if pins[ADAPTERS[name].packages[0]] not in (ADAPTERS[name].tested, "latest")] == []
