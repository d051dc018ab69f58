"""When a notification is sent. Each test ends on one that must come, which shows that none came before it."""

from rig.byre import eventually, kill


def shorten_the_minute(byre, seconds):
    byre.patch_daemon(f"from byre.notify import notices; notices.ATTENDED_FOR = {seconds}")


def heard(receiver):
    notice = receiver.next("/hook").json
    return notice["title"], notice["body"]


def considered(byre, session):
    """Returns once a later session's ending has been announced."""
    marker = byre.command("true")
    eventually(lambda: any(event.type == "notice" and event.session == marker for event in byre.events()))
    return [event.data["occasion"] for event in byre.events() if event.type == "notice" and event.session == session]


def test_each_request_ending_and_failure_is_told_once_even_across_daemons(byre, receiver):
    byre.run("notify", "add", "webhook", f"{receiver.url}/hook", "--text")
    session = byre.new("claude", "-n", "api")
    byre.run("send", session, "go @@run:touch made")
    assert heard(receiver) == ("api needs you", "Bash: touch made")
    byre.kill_daemon()
    byre.run("approve", byre.json("inbox")[0]["id"])
    assert heard(receiver)[0] == "api finished"
    byre.kill_daemon()
    byre.run("send", session, "go @@say:all-done")
    assert heard(receiver) == ("api finished", "all-done")
    byre.run("send", session, "go @@fail:400")
    assert heard(receiver)[0] == "api failed"
    kill(byre.show(session)["pid"])
    title, body = heard(receiver)
    assert (title, "SIGKILL" in body) == ("api failed", True)
    byre.kill_daemon()
    byre.command("exit 3", "-n", "job")
    assert heard(receiver)[0] == "job failed"


def test_whoever_types_or_waits_is_not_told(byre):
    session = byre.new("pi")
    assert byre.ask(session, "go @@say:collected").reply == "collected"
    byre.run("send", session, "go @@say:awaited")
    byre.run("wait", session)
    assert considered(byre, session) == []
    byre.keys(session, "go @@slow:1", "Enter")
    byre.until(session, state="working")
    byre.until(session, state="idle", unread=True)
    assert considered(byre, session) == []


def test_a_request_that_its_caller_leaves_unanswered_is_told_after_a_while(byre, receiver):
    shorten_the_minute(byre, 8)
    byre.run("notify", "add", "webhook", f"{receiver.url}/hook")
    session = byre.new("claude", "--headless", "-n", "api")
    request = byre.ask(session, "go @@run:touch secret").request
    assert heard(receiver) == ("api needs you", "claude")
    (notice,) = [event for event in byre.events() if event.type == "notice"]
    assert notice.at >= request.created + 8
