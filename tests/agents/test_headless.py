"""Each protocol against its real agent."""

import time

import pytest
from agents.drivers import Headless

from byre.agents.builtin import ADAPTERS
from byre.agents.transcript_file import facts as transcript_facts
from byre.model.facts import (
    Background,
    LaunchFailed,
    Question,
    Ready,
    RequestClosed,
    RequestOpened,
    Settlement,
    Text,
    Thinking,
    ToolCall,
    ToolResult,
    TurnEnded,
    TurnStarted,
    Used,
)
from byre.model.usage import Quota
from rig.agents import long, with_agents
from rig.world import World

# The first test to need OMP installs it.
OMP = pytest.param("omp", marks=[pytest.mark.long, pytest.mark.timeout(900)])
ASKING = {"omp": ["--approval-mode", "always-ask"]}
CHOICES = {
    "claude": {"model": "claude-sonnet-5-6", "permission_mode": "acceptEdits"},
    "codex": {"model": "scripted-2", "permission_mode": "never,read-only"},
    "pi": {"model": "scripted/scripted-2"},
    "omp": {"model": "scripted/scripted-2"},
    "gemini": {"model": "scripted-2", "permission_mode": "autoEdit"},
    "opencode": {"model": "scripted/scripted-1", "permission_mode": "plan"},
}


def start(world, agent, args=(), **choices):
    if agent == "omp" and not (world.bin / "omp").exists():
        world.add("omp")
    return Headless(world, agent, args, **choices)


@pytest.fixture(scope="module", params=["claude", "codex", "pi", OMP, "gemini", long("opencode")])
def running(request, npm_packages):
    with World(None, npm_packages) as world, start(world, request.param, ASKING.get(request.param, ())) as run:
        yield run.started(), world


@pytest.fixture
def run(running):
    """An agent between turns, which the tests of this file share."""
    running[0].forget()
    return running[0]


def test_each_prompt_gives_one_turn_however_it_ends(run):
    conversation = run.conversation

    assert run.ask("@@think:let me see").outcome == "done"
    assert "let me see" in "".join(thought.text for thought in run.all(Thinking))
    counted = (1200, 20) if getattr(run.protocol, "counts", True) else (0, 0)  # Or else its transcript is read.
    assert (run.said, run.usage.input_tokens, run.usage.output_tokens) == ("all done", *counted)

    ending = run.ask("@@slow:0.4")
    assert (ending.reply or run.said).strip() == run.said.strip() == "word0 word1"

    run.prompt("@@hold:forever")
    run.next(Text)
    run.interrupt()
    assert run.next(TurnEnded).outcome == "interrupted"

    ending = run.ask("@@fail:400")
    assert (ending.outcome, ending.limited) == ("failed", False)
    assert "scripted failure" in ending.error and "{" not in ending.error

    ending = run.ask("@@say:still here")
    assert (ending.outcome, ending.reply or run.said) == ("done", "still here")
    assert len(run.all(TurnStarted)) == len(run.all(TurnEnded)) == 5
    assert run.conversation == conversation

    def outcomes_in_transcript():
        read = transcript_facts(run.adapter.reader, run.adapter.transcript(run.store, conversation))
        return [fact.outcome for fact in read if isinstance(fact, TurnEnded)][-5:]

    if run.adapter.reader and run.adapter.reader.marks_endings:
        run.until(lambda: outcomes_in_transcript() == ["done", "done", "interrupted", "failed", "done"])


def test_a_tool_runs_only_once_it_is_approved(run, running):
    if run.adapter.name == "pi":
        assert run.ask("@@run:echo unasked").outcome == "done"  # It has no approvals.
        assert run.all(ToolResult)[0].output.strip() == "unasked"
        return
    _, world = running
    run.prompt("@@run:touch approved")
    request = run.next(RequestOpened)
    assert request.kind == "approval" and "touch approved" in request.summary and "touch approved" in request.detail
    assert not (world.project / "approved").exists()
    run.settle(request, Settlement("approve"))
    assert run.next(TurnEnded).outcome == "done"
    assert (world.project / "approved").exists()
    [call], [result] = run.all(ToolCall), run.all(ToolResult)
    assert "touch approved" in call.input and (result.id, result.failed) == (call.id, False)

    run.prompt("@@run:touch denied")
    run.settle(run.next(RequestOpened), Settlement("deny", "not on a Friday"))
    assert run.next(TurnEnded).outcome == "done"
    assert "not on a Friday" in str([request.body for request in world.model.requests])

    run.prompt("@@run:touch abandoned")
    run.next(RequestOpened)
    run.interrupt()
    assert run.next(TurnEnded).outcome == "interrupted"
    assert not (world.project / "denied").exists() and not (world.project / "abandoned").exists()

    if request.always:
        run.prompt("@@run:touch always")
        run.settle(run.next(RequestOpened), Settlement("always"))
        run.next(TurnEnded)
        (world.project / "always").unlink()
        run.prompt("@@run:touch always")
        assert isinstance(run.next((RequestOpened, TurnEnded)), TurnEnded)
        assert (world.project / "always").exists()


def tokens_of_only_turn(run):
    """An ACP agent's are counted from its transcript, so any from its protocol would count twice."""
    if run.adapter.acp is None:
        return run.usage.input_tokens
    facts = list(transcript_facts(run.adapter.reader, run.adapter.transcript(run.store, run.conversation)))
    began = max(place for place, fact in enumerate(facts) if isinstance(fact, TurnStarted))
    return sum(fact.usage.input_tokens or 0 for fact in (*run.facts, *facts[began:]) if isinstance(fact, Used))


@with_agents("claude", "codex", "pi", also=["gemini", "omp", "opencode"])
def test_a_conversation_is_resumed_and_forked_with_its_settings(world, agent):
    instructions = {} if agent in ("gemini", "opencode") else {"system_prompt": "Speak like a heron."}
    with start(world, agent, **CHOICES[agent], **instructions) as first:
        first.started().ask("CODEWORD-one")
        first.quit()
    assert first.settings == CHOICES[agent]
    asked = world.model.wait_request("CODEWORD-one")
    assert asked.model == CHOICES[agent]["model"].removeprefix("scripted/")
    assert instructions.get("system_prompt", "") in asked.system

    for fork in (False, True) if ADAPTERS[agent].forks else (False,):
        with start(world, agent, conversation=first.conversation, fork=fork, **first.settings) as later:
            later.started().ask("@@recall")
            later.quit()
        assert [text.text for text in later.all(Text)] == ["recalled CODEWORD-one"]
        assert (later.conversation != first.conversation) == fork
        assert (later.settings, tokens_of_only_turn(later)) == (first.settings, 1200)


@pytest.mark.parametrize("agent", ["claude", "codex"])
def test_a_missing_conversation_fails_the_launch(world, agent):
    missing = "11111111-1111-4111-8111-111111111111"
    with start(world, agent, conversation=missing) as run:
        assert missing in run.next(LaunchFailed).reason
        assert not run.all(Ready)


@pytest.mark.parametrize("agent", ["claude", "codex"])
def test_a_usage_limit_comes_with_its_reset_time_and_quota(world, agent):
    if agent == "claude":  # Only a subscription has limits.
        world.env["CLAUDE_CODE_OAUTH_TOKEN"] = world.env.pop("ANTHROPIC_API_KEY")
    with start(world, agent) as run:
        ending = run.started().ask("@@limit:5000")
        run.quit()
    assert (ending.outcome, ending.limited) == ("failed", True)
    assert ending.resets_at == pytest.approx(time.time() + 5000, abs=60)
    assert run.usage.quotas == (Quota("5h", 100, ending.resets_at),)
    assert ending in transcript_facts(run.adapter.reader, run.adapter.transcript(run.store, run.conversation))


@pytest.mark.parametrize(
    ("agent", "args"),
    [("claude", []), ("codex", ["--enable", "default_mode_request_user_input", "--sandbox", "read-only"])],
)
def test_questions_and_edits_are_shown_whole_and_answered(world, agent, args):
    with start(world, agent, args) as run:
        run.started().prompt("@@ask")
        request = run.next(RequestOpened)
        asked = Question("Which colour?", ("Red", "Blue"), descriptions=("warm", "cool"))
        assert (request.kind, request.questions) == ("question", (asked,))
        run.settle(request, Settlement("answer", answers=(("Mauve",),)))
        run.next(TurnEnded)
        assert "Mauve" in str(world.model.requests[-1].body)

        run.prompt(f"@@write:{world.project}/new.txt")
        request = run.next(RequestOpened)
        assert "new.txt" in request.summary and "written by the agent" in request.detail
        run.interrupt()
        assert run.next(RequestClosed).key == request.key


def test_claude_reports_background_work_and_the_turn_that_follows_it(world):
    with start(world, "claude", ["--allowedTools", "Bash"]) as run:
        assert run.started().ask("@@bg:until [ -e go ]; do sleep 0.05; done").outcome == "done"
        assert len(run.all(Background)[-1].tasks) == 1
        (world.project / "go").touch()
        assert run.next(TurnStarted).prompt is None
        assert run.next(TurnEnded) == TurnEnded("done", "all done")
        assert run.all(Background)[-1].tasks == ()

        before = run.conversation
        run.ask("/clear")
        assert run.conversation != before


def test_pi_extension_dialogs_are_requests_and_retries_stay_in_their_turn(world):
    extension = """export default (pi) => pi.registerCommand("quiz", {handler: async (_, {ui}) =>
        ui.notify(`${await ui.confirm("Go on?", "It is late.")} ${await ui.select("Which?", ["a", "b"])}`)});"""
    settings = {"defaultProvider": "scripted", "defaultModel": "scripted-1", "retry": {"baseDelayMs": 1}}
    world.write(".pi/agent/settings.json", settings)
    with start(world, "pi", ["-e", str(world.write("quiz.js", extension))]) as run:
        run.started().prompt("/quiz")
        request = run.next(RequestOpened)
        assert (request.kind, request.detail) == ("approval", "Go on?\nIt is late.")
        run.settle(request, Settlement("approve"))
        request = run.next(RequestOpened)
        assert request.questions == (Question("Which?", ("a", "b"), free_text=False),)
        run.settle(request, Settlement("answer", answers=(("b",),)))
        assert (run.next(TurnEnded).outcome, run.said) == ("done", "true b")

        assert run.ask("@@limit:5000").limited
        assert len(world.model.requests) > 1 and len(run.all(TurnStarted)) == 2


def test_an_interrupt_right_behind_its_prompt_still_stops_the_turn(run):
    run.prompt("@@hold:forever")
    run.interrupt()
    assert run.next(TurnEnded).outcome == "interrupted"
    assert (run.ask("@@say:next").outcome, run.said) == ("done", "next")
