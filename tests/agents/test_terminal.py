"""Hooks, files and transcripts of the real agents in a terminal."""

import json
import signal
from pathlib import Path

import pytest
from agents.drivers import Terminal

from byre.model.facts import (
    Background,
    Conversation,
    Handled,
    RequestOpened,
    Settlement,
    Signalled,
    Status,
    Steered,
    Thinking,
    ToolCall,
    ToolResult,
    TurnEnded,
    TurnStarted,
    Used,
)
from rig.agents import long

AGENTS = ["claude", "codex", "pi"]
ESCAPE = "\x1b[27u"
MEGABYTE = "a line of twenty-five...\n" * 40_000 + "the end"
QUEUED = {"claude": "queued", "codex": "to be submitted", "pi": "Steering"}
RUNS_UNASKED = {"claude": ["--allowedTools", "Bash"]}


@pytest.mark.parametrize("agent", AGENTS)
def test_the_transcript_shows_each_turn_as_it_was_sent_and_as_it_ended(world, agent):
    with Terminal(world, agent, RUNS_UNASKED.get(agent, ())) as run:
        assert run.started().ask("@@think:let me see") == TurnEnded("done", "all done")
        assert run.all(Thinking) == [Thinking("let me see")]
        assert (run.usage.input_tokens, run.usage.output_tokens) == (1200, 20)

        for text in ("x", "one\n\ntwo\nthree\nfour", "a backslash\\", "use $skill", "!touch ran"):
            run.prompt(text)
            assert run.next(TurnStarted).prompt.strip() == text
            assert run.next(TurnEnded) == TurnEnded("done", "all done")
        assert not (world.project / "ran").exists()

        run.prompt("@@run:touch begun; until [ -e go ]; do sleep 0.05; done")
        if agent == "codex":
            run.answer_dialog("\r")
        run.until((world.project / "begun").exists)
        run.press("\x1b[200~@@say:as you wish\x1b[201~\r")
        run.until(lambda: QUEUED[agent] in run.shown())
        if agent == "claude":  # It shows the message as queued a moment before it is.
            run.until(lambda: b'"enqueue"' in Path(run.current.transcript).read_bytes())
        (world.project / "go").touch()
        assert run.next(Steered).prompt == "@@say:as you wish"
        assert run.next(TurnEnded) == TurnEnded("done", "as you wish")
        assert [call.id for call in run.all(ToolCall)] == [result.id for result in run.all(ToolResult)] != []

        run.prompt("@@run:touch again; sleep 60")
        if agent == "codex":
            run.answer_dialog("\r")
        run.until((world.project / "again").exists)
        run.press(ESCAPE)
        assert run.next(TurnEnded).outcome == "interrupted"

        ending = run.ask("@@fail:400")
        assert ending.outcome == "failed" and "scripted failure" in ending.error

        assert run.ask(f"@@say:got it\n{MEGABYTE}") == TurnEnded("done", "got it")
        assert run.all(TurnStarted)[-1].prompt == f"@@say:got it\n{MEGABYTE}"
        assert len(run.all(TurnStarted)) == len(run.all(TurnEnded)) == 10


@pytest.mark.parametrize(("agent", "afresh"), [long("claude", "/clear"), long("codex", "/new"), ("pi", "/new")])
def test_the_conversation_is_followed_from_before_its_first_message(world, agent, afresh):
    (world.project / ".git").rename(world.home / "no-repository")  # Or Codex asks about a worktree.
    with Terminal(world, agent, ["say CODEWORD-one"]) as run:
        run.next(TurnEnded)
        first = run.current
        assert str(run.adapter.transcript(run.store, first.id)) == first.transcript
        run.prompt(afresh)
        run.until(lambda: run.current.id != first.id)
        assert first.id in dict(run.adapter.transcripts(run.store))
        settings = run.settings

    with Terminal(world, agent, conversation=first.id, **settings) as run:
        assert run.started().current.id == first.id
        run.next(TurnEnded)
        assert run.ask("@@recall").reply == "recalled CODEWORD-one"
        assert run.settings == settings


@pytest.mark.parametrize(("agent", "command"), [("claude", "claude -p hi"), ("pi", "pi -p hi")])
def test_an_agent_that_the_agent_starts_changes_nothing(world, agent, command):
    with Terminal(world, agent, RUNS_UNASKED.get(agent, ())) as run:
        own = run.started().current.id
        run.ask(f"@@run:{command} </dev/null")
        assert len(list(run.adapter.transcripts(run.store))) == 2
        assert {fact.id for fact in run.heard + run.inspect() if isinstance(fact, Conversation)} == {own}


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGHUP])
def test_pi_tells_of_a_signal_before_it_exits_0(world, number):
    with Terminal(world, "pi") as run:
        run.started().process.send_signal(number)
        run.until(lambda: run.process.poll() is not None)
        assert Signalled() in run.heard


def test_claudes_dialogs_are_settled_through_the_waiting_hook_or_the_keyboard(world):
    with Terminal(world, "claude") as run:
        run.started().prompt("@@run:touch one")
        request = run.hears(RequestOpened)
        assert (request.summary, request.detail, request.always) == ("Bash: touch one", "touch one", True)
        run.until(lambda: Status("blocked", "permission prompt", "permission") in run.inspect())
        run.settle(request, Settlement("deny", "not on a Friday"))
        run.next(TurnEnded)
        assert "not on a Friday" in run.all(ToolResult)[-1].output and not (world.project / "one").exists()

        run.prompt("@@ask")
        run.settle(run.hears(RequestOpened, 2), Settlement("answer", answers=(("Blue",),)))
        run.next(TurnEnded)
        assert "Blue" in run.all(ToolResult)[-1].output

        run.prompt("@@run:touch by-hand")
        overtaken = run.hears(RequestOpened, 3)
        run.answer_dialog("\r")
        assert run.next(TurnEnded).outcome == "done"

        run.prompt("@@run:mkfifo two")
        request = run.hears(RequestOpened, 4)
        run.settle(overtaken, Settlement("deny"))  # Its hook still waits, and must not reach the new dialog.
        run.settle(request, Settlement("always"))
        run.next(TurnEnded)
        assert "mkfifo two" in (world.project / ".claude/settings.local.json").read_text()

        run.prompt("@@run:touch refused")
        run.answer_dialog(ESCAPE)
        assert run.next(TurnEnded).outcome == "interrupted"
        assert (world.project / "two").exists() and not (world.project / "refused").exists()


def test_claude_keeps_the_users_hooks_and_status_line_and_reports_usage(world):
    line = {"type": "command", "command": "grep -c session_id | sed 's/^/mine /'"}
    world.write(".claude/settings.json", {"statusLine": {"type": "command", "command": "echo outranked"}})
    world.write("project/.claude/settings.json", {"statusLine": line})
    # It sends the agent back to work once.
    objection = "[ -e objected ] || { touch objected; echo '@@say:second thoughts' >&2; exit 2; }"
    own = {"hooks": {"Stop": [{"hooks": [{"type": "command", "command": objection}]}]}}
    with Terminal(world, "claude", ["--permission-mode", "default", "--settings", json.dumps(own)]) as run:
        assert run.started().ask("@@say:first thoughts") == TurnEnded("done", "second thoughts")
        run.until(lambda: "mine 1" in run.shown())
        run.until(lambda: any(fact.usage.cost_usd for fact in run.heard if isinstance(fact, Used)))
        assert len(run.all(TurnStarted)) == 1


def test_claudes_own_turns_and_commands_are_told_apart(world):
    world.write(".claude/commands/greet.md", "@@say:hello $ARGUMENTS")
    with Terminal(world, "claude", RUNS_UNASKED["claude"]) as run:
        run.started().until(lambda: "? for shortcuts" in run.shown())  # A status line would hide that.
        run.prompt("/greet you")
        assert (run.next(TurnStarted).prompt, run.next(TurnEnded).reply) == ("/greet you", "hello you")

        run.ask("@@bg:until [ -e go ]; do sleep 0.05; done")
        assert len(run.hears(Background, 2).tasks) == 1
        (world.project / "go").touch()
        assert (run.next(TurnStarted).prompt, run.next(TurnEnded).outcome) == (None, "done")
        assert run.hears(Background, 3).tasks == ()

        run.prompt("/compact")
        assert run.next(Handled).prompt == "/compact"

        run.prompt("@@mute:60")
        assert run.next(TurnStarted).prompt == "@@mute:60"
        run.press(ESCAPE)
        run.until(lambda: run.state == "idle")
        assert run.reader.rest() == [TurnEnded("interrupted")]
