"""Each message makes exactly one turn, and each caller gets exactly its own reply."""

import json
import signal
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from rig.agents import long, with_agents
from rig.byre import eventually, kill

MODES = {"terminal": [], "headless": ["--headless"]}


def everywhere(*quick):
    """Each agent in each mode. Those that are not named are long."""
    cases = [(agent, mode) for agent in ("claude", "codex", "pi") for mode in MODES]
    return pytest.mark.parametrize(
        ("agent", "mode"), [case if " ".join(case) in quick else long(*case) for case in cases]
    )


def prompts(model, marker):
    """What reached the model as the newest message, side requests aside."""
    return [request.prompt for request in model.requests if request.tools and marker in request.prompt]


@everywhere("claude terminal", "claude headless", "codex terminal", "pi headless")
def test_any_message_makes_one_turn_whose_reply_comes_back_whole(byre, model, agent, mode):
    session = byre.new(agent, *MODES[mode], "-p", "x", ready=False)
    awkward = ["two\nlines\x1b[201~ and 日本語 @@say:many\\nlines", "!touch ran @@say:bang", "@@say:slash\nends in \\"]
    assert [byre.ask(session, text).reply for text in awkward] == ["many\nlines", "bang", "slash"]
    assert len(byre.ask(session, "go @@size:200000").reply) == 200000
    assert byre.run("read", session, "--last").stdout.strip().startswith("0123456789")
    failed = byre.run("send", session, "go @@fail:400", "--wait", status=1)
    assert "the turn failed" in failed.stderr
    big = "@@say:big\n" + "0123456789 abcdefgh\n" * 49_990 + "the end"
    assert byre.run("send", session, "-", "--wait", input=big).stdout == "big\n"
    assert prompts(model, "the end")[0].count("0123456789 abcdefgh") == 49_990
    assert [len(prompts(model, marker)) for marker in ("日本語", "touch ran", "the end")] == [1, 1, 1]
    assert not (byre.world.project / "ran").exists()
    assert not byre.show(session)["unread"]


@everywhere("pi headless")
def test_callers_get_their_own_replies_while_the_daemon_is_killed(byre, model, agent, mode):
    session = byre.new(agent, *MODES[mode])

    def caller(name):
        return [byre.ask(session, f"turn @@say:{name}{count}.").reply for count in range(4)]

    with ThreadPoolExecutor() as pool:
        replies = {name: pool.submit(caller, name) for name in "abc"}
        for count in (2, 5, 9):
            eventually(lambda count=count: len(prompts(model, "turn")) >= count, byre.summary)
            byre.kill_daemon()
    expected = {name: [f"{name}{count}." for count in range(4)] for name in "abc"}
    assert {name: found.result() for name, found in replies.items()} == expected
    assert len(prompts(model, "turn")) == 12
    ended = [event.turn for event in byre.events() if event.type == "turn.ended"]
    assert len(ended) == len(set(ended)) == 12


@everywhere("claude terminal", "codex headless")
def test_a_running_turn_is_interrupted_and_a_queued_one_is_cancelled_or_goes_on(byre, model, agent, mode):
    session = byre.new(agent, *MODES[mode])
    timed_out = byre.json("send", session, "go @@hold:it", "--wait", "--timeout", "0.1", status=124)
    dropped, kept = (byre.json("send", session, f"go @@say:{word}") for word in ("dropped", "kept"))
    assert (dropped["phase"], dropped["waiting"]) == ("queued", "an earlier turn is not over")
    assert byre.json("cancel", dropped["id"])["outcome"] == "interrupted"
    model.wait_held("it")
    assert "interrupt" in byre.refusal("cancel", timed_out["id"], status=1)
    byre.run("interrupt", session)
    assert byre.json("wait", "--turn", timed_out["id"], status=1)["outcome"] == "interrupted"
    assert byre.run("wait", "--turn", kept["id"]).stdout == "kept\n"
    assert not prompts(model, "dropped")


def test_a_retry_with_the_same_key_sends_nothing_twice(byre, model):
    session = byre.new("claude", "--headless")
    first = byre.json("send", session, "@@say:once", "--key", "k", "--wait")
    byre.kill_daemon()
    assert byre.json("send", session, "@@say:once", "--key", "k", "--wait") == first
    assert len(prompts(model, "once")) == 1


@with_agents("codex", also=["claude", "pi"])
def test_a_turn_is_never_merged_into_a_draft(byre, model, agent):
    session = byre.new(agent)
    byre.keys(session, "my draft @@say:mine")
    turn = byre.client.send(session, "go @@say:theirs", wait=False)
    eventually(lambda: byre.client.wait_turn(turn.id, timeout=0).waiting == "its input holds a draft")
    byre.keys(session, "Enter")
    assert byre.outcome(turn.id).reply == "theirs"
    assert "theirs" not in prompts(model, "my draft")[0]
    turns = [event.data for event in byre.events() if event.type == "turn.ended"]
    assert [(turn["origin"], turn["reply"]) for turn in turns] == [("other", "mine"), ("byre", "theirs")]


def test_a_turn_is_never_typed_into_the_trust_dialog(byre, world):
    (world.home / "untrusted").mkdir()
    session = byre.new("claude", "-C", world.home / "untrusted", ready=False)
    turn = byre.client.send(session, "@@say:trusted", wait=False)
    byre.wait(session, "blocked")
    (request,) = eventually(lambda: byre.json("inbox"))
    assert request["trust"]
    assert "queued, because the agent needs you first" in byre.start("wait", "--turn", turn.id).stderr.readline()
    eventually(lambda: byre.keys(session, "End") or "❯ Yes" in byre.read(session), byre.summary)
    eventually(lambda: byre.show(session)["state"] != "blocked" or byre.keys(session, "Enter"))
    assert byre.outcome(turn.id).reply == "trusted"
    assert byre.json("inbox") == []


@with_agents("claude", also=["codex", "pi"])
def test_a_turn_is_never_typed_into_a_menu_under_which_the_agent_reports_idle(byre, agent):
    session = byre.new(agent)
    byre.keys(session, "/model", "Enter")
    turn = byre.client.send(session, "go @@say:after the menu", wait=False)
    eventually(lambda: byre.client.wait_turn(turn.id, timeout=0).waiting == "a menu is open", byre.summary)
    byre.keys(session, "Escape")
    assert byre.outcome(turn.id).reply == "after the menu"


def test_nothing_is_typed_into_a_screen_that_is_not_recognised(byre, world):
    byre.configure("[agents.mine]\ncommand = ['bash', '-c', 'echo READY; read; clear; echo what now; read']")
    world.write("byre/screens/mine.toml", "version = 1\n[[rules]]\nid = 'prompt'\nactivity = 'idle'\nmatch = ['READY']")
    session = byre.new("mine")
    byre.keys(session, "Enter")
    byre.until(session, reason="its screen is not recognised")
    assert byre.client.send(session, "hello", timeout=0.5).waiting == "its screen is not recognised"


def test_without_a_transcript_the_reply_is_the_new_screen_text_and_says_so(byre):
    done = byre.run("send", byre.new("shell"), "sleep 2; echo $((6 * 7))", "--wait")
    assert " 42" in done.stdout or "\n42" in done.stdout
    assert "screen" in done.stderr


def test_a_line_that_the_terminal_would_cut_is_not_sent(byre):
    session = byre.command("cat")
    assert "never sent" in byre.refusal("send", session, "x" * 5000, "--wait", status=1)
    assert byre.read(session) == ""


def test_bad_messages_and_modes_are_refused_and_nothing_is_sent(byre):
    session = byre.new("shell")
    assert "10 MiB" in byre.refusal("send", session, "-", input="x" * ((10 << 20) + 1))
    assert "empty" in byre.refusal("send", session, " ")
    assert "UTF-8" in byre.refusal("send", session, "-", input=b"\xff\x00\xfe")
    assert "no headless mode" in byre.refusal("run", "shell", "hello")
    assert "no such turn" in byre.refusal("wait", "--turn", "nothing", status=1)
    assert "transcripts" in byre.refusal("read", session, "--transcript")
    assert not [event for event in byre.events() if event.turn]
    byre.run("close", session)
    assert "nothing was sent" in byre.refusal("send", session, "hello", status=1)


def test_racing_callers_create_one_headless_session_and_the_next_spawn_resumes_it(byre, world):
    name = "chat 🐄/日本"
    assert "not on PATH" in byre.refusal("send", name, "hi", "--create", "claude", env={"PATH": "/nowhere"})
    racers = [byre.start("send", name, f"CODEWORD-{n} @@say:{n}", "--create", "claude", "--wait") for n in range(4)]
    assert [racer.communicate()[0] for racer in racers] == ["0\n", "1\n", "2\n", "3\n"]
    (session,) = byre.json("ls", "--all")
    assert (session["name"], session["mode"], len(byre.keepers())) == (name, "headless", 1)
    kill(session["pid"])
    byre.wait(name, "lost")
    assert byre.run("send", name, "@@recall", "--create", "claude", "--wait").stdout.count("CODEWORD") == 4
    assert byre.show(name)["conversation"] == session["conversation"]


def test_a_spawn_that_failed_can_be_retried(byre, world):
    world.write("bin/flaky", '#!/bin/sh\n[ -e mended ] && exec pi "$@"\necho out of cheese >&2; exit 1').chmod(0o755)
    byre.configure("[agents.flaky]\nlike = 'pi'\ncommand = 'flaky'")
    assert "out of cheese" in byre.refusal("send", "bot", "hi", "--create", "flaky", "--wait", status=1)
    (world.project / "mended").touch()
    assert byre.run("send", "bot", "go @@say:there", "--create", "flaky", "--wait").stdout == "there\n"


def test_when_a_headless_agent_dies_its_turn_fails_with_the_text_so_far_and_the_queue_goes_on(byre, model):
    session = byre.new("pi", "--headless")
    cut = byre.client.send(session, "go @@hold:it", wait=False)
    caller = byre.start("send", session, "go @@say:next", "--wait")
    byre.until(session, queued=1)
    next(event for event in byre.client.events(since=0) if event.type == "turn.text")
    pid = byre.show(session)["pid"]
    byre.kill_daemon()
    kill(pid, signal.SIGKILL)
    cut = byre.outcome(cut.id)
    assert (cut.outcome, cut.reply.strip(), "SIGKILL" in cut.error) == ("failed", "holding", True)
    assert caller.communicate()[0] == "next\n"


GARBLED = r"""#!/usr/bin/env python
# Speaks Claude Code's protocol with the faults that the real one will not produce.
import json, os, sys, time
def say(message, end="\n"):
    for piece in (text := json.dumps(message) + end)[:9], text[9:]:
        os.write(1, piece.encode()); time.sleep(0.02)
if "--version" in sys.argv:
    sys.exit(print("2.1.358"))
for line in sys.stdin:
    message = json.loads(line)
    if message["type"] == "control_request":
        say({"type": "control_response", "response": {"subtype": "success", "request_id": message["request_id"]}})
        continue
    os.write(1, b'not json\n\xff\n[1]\n\r\n{"type": "novel"}\n{"type": "assistant", "message": 7}\n')
    delta = {"type": "text_delta", "text": "streamed"}
    say({"type": "stream_event", "event": {"type": "content_block_delta", "delta": delta}})
    if "crash" in line:
        sys.exit("the last of stderr")
    say({"type": "result", "subtype": "success", "result": ""}, end="" if "last" in line else "\n")
    if "last" in line:
        break
"""


def test_broken_lines_are_skipped_and_an_unfinished_last_line_is_read(byre, world):
    world.write("bin/garbled", GARBLED).chmod(0o755)
    byre.configure("[agents.garbled]\nlike = 'claude'\ncommand = 'garbled'")
    session = byre.new("garbled", "--headless")
    world.write(f".claude/projects/any/{byre.show(session)['conversation']}.jsonl", '{"type": "user"}')
    turns = [byre.ask(session, text) for text in ("first", "crash", "last")]
    assert [(turn.outcome, turn.reply) for turn in turns] == [
        ("done", "streamed"),
        ("failed", "streamed"),
        ("done", "streamed"),
    ]
    assert "the last of stderr" in turns[1].error


@with_agents("claude", "codex", "pi", also=["opencode"])
def test_every_headless_agent_tells_its_turns_in_one_vocabulary(byre, agent):
    session = byre.new(agent, "--headless")
    thought, tool = byre.ask(session, "go @@think:hmm"), byre.ask(session, "go @@run:touch made")
    if tool.request:
        byre.client.approve(tool.request.id)
    assert byre.outcome(tool.id).reply == "all done"

    def kinds(turn):
        return [event.type for event in byre.events() if event.turn == turn.id and event.type != "turn.waiting"]

    assert list(dict.fromkeys(kinds(thought))) == [
        "turn.queued",
        "turn.started",
        "turn.thinking",
        "turn.text",
        "turn.ended",
    ]
    assert {"turn.tool_call", "turn.tool_result"} < set(kinds(tool))
    assert ("request.opened" in kinds(tool)) == (agent != "pi")


def test_run_prints_the_reply_and_closes_also_on_a_timeout_and_on_ctrl_c(byre, model):
    assert byre.run("run", "codex", "-", input="\ufeffgo @@say:answer\r\n").stdout == "answer\n"
    byre.run("run", "claude", "@@hold:slow", "--timeout", "1", status=124)
    interrupted = byre.start("run", "claude", "@@hold:it")
    model.wait_held("it")
    interrupted.send_signal(signal.SIGINT)
    assert interrupted.wait() == 130
    assert [session["state"] for session in byre.json("ls", "--all")] == ["ended"] * 3
    eventually(lambda: not byre.keepers())


@pytest.mark.parametrize("opted_in", [False, True])
def test_a_usage_limit_holds_the_queue_and_shows_its_reset(byre, model, opted_in):
    byre.configure(f"continue_after_limit = {json.dumps(opted_in)}")
    session = byre.new("codex", "--headless")
    limited, held = (byre.client.send(session, text, wait=False) for text in ("go @@limit:4", "go @@say:later"))
    assert byre.outcome(limited.id).outcome == "failed"
    resets_at = next(event.data["resets_at"] for event in byre.events() if event.data.get("state") == "error")
    if not opted_in:
        assert "resets" in byre.run("ls").stdout
        waiting = byre.client.wait_turn(held.id, timeout=max(0, resets_at - time.time()) + 1.5)
        assert waiting.waiting == "a usage limit holds the queue"
        byre.run("send", session, "go on")
    assert byre.outcome(held.id).reply == "later"
    assert bool(prompts(model, "Continue from")) == opted_in


def test_what_was_queued_for_an_agent_in_a_shell_is_never_run_by_that_shell(byre, world):
    byre.configure('[agents.toy]\ncommand = "toy"\n')
    world.write("bin/toy", "#!/bin/bash\necho toy is ready\nwhile read -r; do :; done\n").chmod(0o755)
    session = byre.new("shell")
    byre.keys(session, "toy", "Enter")
    byre.until(session, agent="toy")
    byre.keys(session, "a draft holds the queue")
    queued = byre.client.send(session, "please remove `touch ran`", wait=False)
    byre.keys(session, "C-c")
    assert byre.outcome(queued.id).error == "it was never sent: toy has left the shell"
    assert "42" in byre.ask(session, "echo $((6 * 7))").reply
    assert not (world.project / "ran").exists()


def test_a_message_that_the_agent_puts_back_after_an_interrupt_does_not_hold_up_the_queue(byre, model):
    session = byre.new("claude")
    cut = byre.client.send(session, "go @@mute:60", wait=False)
    model.wait_request("@@mute")
    byre.run("interrupt", session)
    assert byre.outcome(cut.id).outcome == "interrupted"
    assert byre.ask(session, "@@say:next").reply == "next"
    assert "@@mute" not in prompts(model, "@@say:next")[0]
