"""What the suite's tests do alike."""

from rig.byre import eventually


def start(byre, agent, mode, *args, **options):
    return byre.new(agent, "-n", "it", *["--headless"] * (mode == "headless"), "--", *args, **options)


def asking(world, profile, mode="terminal"):
    """Makes the agent ask before it runs a command, and returns the arguments for that."""
    return getattr(profile, "ask_first", lambda world, mode: [])(world, mode)


def reply(byre, session, message):
    turn = byre.ask(session, message)
    assert (turn.outcome, turn.source != "screen") == ("done", True), f"{turn}\n{byre.summary()}"
    return turn.reply.rstrip(" ")  # byre puts a blank after a last word that begins with "@".


def recalled(byre, session):
    return set(reply(byre, session, "go @@recall").split()[1:])


def only_request(byre):
    (request,) = eventually(byre.client.inbox, byre.summary)
    assert not request.needs_attach, f"{request}\n{byre.summary()}"
    return request


def settle(byre, verb, *words):
    """As a person would: a dialog that was still being drawn is looked at again."""
    while (done := byre.run(verb, only_request(byre).id, *words, status=None)).returncode:
        assert "replaced by another dialog" in done.stderr, done.stderr


def model_saw(model, text, byre):
    eventually(
        lambda: any(text in str(request.body) for request in model.requests), lambda: f"{text}\n{byre.summary()}"
    )
