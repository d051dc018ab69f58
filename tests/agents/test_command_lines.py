"""What adapters make of the user's arguments. The programs here are scripts that only describe themselves."""

import json
import shlex
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from byre.agents.adapter import Launch
from byre.agents.arguments import Grammar
from byre.agents.builtin import ADAPTERS
from byre.agents.defined import DefinedAgent
from byre.model.errors import ByreError

ID = "01a2acf8-6f50-76a0-a786-ef56ae659d44"


@pytest.fixture
def launch(tmp_path):
    def make(line, about="2.1.358 --no-daemon", mode="terminal", **choices):
        program = tmp_path / "agent"
        if not program.exists() or about not in program.read_text():
            program.unlink(missing_ok=True)
            program.write_text(f"#!/bin/sh\necho asked >> probes; echo '{about}'\n")
            program.chmod(0o700)
        env = {"HOME": str(tmp_path)}
        return Launch(mode, [str(program)], shlex.split(line), tmp_path, env, tmp_path, ["hook", "a socket"], **choices)

    return make


def claude_settings(launch):
    argv = ADAPTERS["claude"].command_for(launch).argv
    assert argv.count("--settings") == 1
    value = argv[argv.index("--settings") + 1]
    return json.loads(value if value.startswith("{") else Path(value).read_text())


@given(st.lists(st.sampled_from(["-m", "--model=x", "-s", "--all", "--maybe", "--new", "--", "-", "a b", "c", ""])))
def test_parsing_loses_no_word(words):
    grammar = Grammar(switches="-s", valued="-m", optional="--maybe", variadic="--all")
    assert grammar.parse(words).words == words


@pytest.mark.parametrize(
    "line",
    [
        *("claude --version", "claude mcp list", "claude -p hi", "claude -cp hi", "claude --model opus update"),
        *("codex exec hi", "codex -m x login", "codex resume --help", "pi install x", "pi --mode json hi"),
        *("omp stats", "gemini -p hi", "gemini mcp list", "opencode run hi"),
    ],
)
def test_a_one_off_runs_untouched_and_never_headless(launch, line):
    agent, _, args = line.partition(" ")
    command = ADAPTERS[agent].command_for(launch(args))
    assert command.plain and command.argv[1:] == shlex.split(args) and not command.env
    with pytest.raises(ByreError, match="starts no conversation"):
        ADAPTERS[agent].command_for(launch(args, mode="headless"))


@pytest.mark.parametrize(
    ("line", "lasting", "conversation"),
    [
        ("claude --model opus 'fix it' --verbose", "--model opus --verbose", None),
        ("claude --dangerously-skip-permissions hello", "--dangerously-skip-permissions", None),
        ("claude --add-dir a b -- mcp", "--add-dir a b", None),
        ("claude --append-system-prompt -p -c", "--append-system-prompt -p", None),
        ("claude --from-the-future value --also-new 'fix it'", "--from-the-future value --also-new", None),
        (f"claude -w tree -r {ID} --effort=low", "--effort=low", ID),
        (f"claude --resume {ID} --fork-session", "", None),
        ("claude --resume 'a search'", "", None),
        (f"codex -m x resume {ID} 'go on' -s read-only", "-m x -s read-only", ID),
        (f"codex fork {ID} -i a.png b.png", "", None),
        ("codex -p work resume --last", "-p work", None),
        (f"pi --session /s/2026-12-25T11-32_{ID}.jsonl -nt @notes.md hello", "-nt", ID),
        (f"pi --fork {ID} -xt bash", "-xt bash", None),
        (f"omp --resume {ID} --yolo hello", "--yolo", ID),
        ("gemini -y -r latest -i 'fix it'", "-y", None),
        ("opencode ../there -s ses_1 --prompt hi", "../there", "ses_1"),
    ],
)
def test_later_runs_keep_the_options_and_drop_the_prompt(launch, line, lasting, conversation):
    agent, _, rest = line.partition(" ")
    adapter, args = ADAPTERS[agent], shlex.split(rest)
    assert (adapter.lasting_args(args), adapter.conversation_in(args)) == (shlex.split(lasting), conversation)
    command = adapter.command_for(launch(rest))
    assert not command.plain and command.argv[-len(args) :] == args


@pytest.mark.parametrize("agent", sorted(ADAPTERS.keys() - {"aider", "amp"}))
def test_the_resume_arguments_name_their_conversation(agent):
    named = next(filter(ADAPTERS[agent].is_id, [ID, f"session_{ID}", "ses_d3d39b3c2ffe"]))
    assert ADAPTERS[agent].conversation_in(ADAPTERS[agent].resume_args(named)) == named


def test_claudes_own_settings_are_merged_and_their_rules_keep_their_meaning(launch, tmp_path):
    mine = {"hooks": [{"type": "command", "command": "mine"}]}
    own = {"model": "x", "hooks": {"Stop": [mine]}, "permissions": {"deny": ["Read(/secret)", "Read(//etc)"]}}
    (tmp_path / "conf").mkdir()
    (tmp_path / "conf/own.json").write_text(json.dumps(own))
    merged = claude_settings(launch("--settings=conf/own.json"))
    assert merged["model"] == "x" and "statusLine" not in merged
    assert merged["hooks"]["Stop"] == [mine, {"hooks": [{"type": "command", "command": "hook 'a socket'"}]}]
    assert merged["permissions"]["deny"] == [f"Read(/{tmp_path.resolve()}/conf/secret)", "Read(//etc)"]


@pytest.mark.parametrize("value", ["missing.json", "{broken"])
def test_claude_is_left_to_report_broken_settings(launch, value):
    assert ADAPTERS["claude"].command_for(launch(f"--settings {value}")).argv[1:] == ["--settings", value]


def test_a_status_line_from_an_excluded_source_is_not_run(launch, tmp_path):
    (tmp_path / ".claude").mkdir()
    (tmp_path / ".claude/settings.local.json").write_text('{"statusLine": {"command": "local", "padding": 2}}')
    assert claude_settings(launch(""))["statusLine"] == {"command": "hook 'a socket' --then local", "padding": 2}
    assert "statusLine" not in claude_settings(launch("--setting-sources user"))


def test_older_versions_get_only_what_they_know_and_each_build_is_asked_once(launch, tmp_path):
    for _ in range(2):
        assert ADAPTERS["codex"].command_for(launch("", about="nothing new")).argv[1:] == []
    assert ADAPTERS["codex"].command_for(launch("", about="--no-daemon")).argv[1:] == ["--no-daemon"]
    assert (tmp_path / "probes").read_text().count("asked") == 2
    assert set(claude_settings(launch("", about="2.0.1"))["hooks"]) == {"SessionStart", "UserPromptSubmit", "Stop"}


@pytest.mark.parametrize(
    ("agent", "line", "mode", "gone"),
    [
        ("claude", "--dangerously-skip-permissions", "plan", "--dangerously-skip-permissions"),
        ("codex", "--yolo", "on-request,read-only", "--yolo"),
        ("codex", "-s danger-full-access", "read-only", "danger-full-access"),
        ("gemini", "-y", "default", "-y"),
    ],
)
def test_a_mode_that_the_user_left_does_not_come_back_with_the_arguments(launch, agent, line, mode, gone):
    argv = ADAPTERS[agent].command_for(launch(line, permission_mode=mode)).argv
    assert gone not in argv and mode.split(",")[-1] in argv


@pytest.mark.parametrize(
    ("agent", "line", "choices", "words"),
    [
        ("pi", "", {"permission_mode": "plan"}, "no permission mode"),
        ("gemini", "", {"conversation": ID, "fork": True}, "no fork"),
        ("opencode", "", {"system_prompt": "x"}, "no system prompt"),
        ("codex", "", {"permission_mode": "plan"}, "no permission mode 'plan'"),
        ("codex", "--profile work", {"mode": "headless"}, "no --profile"),
        ("claude", "hello", {"mode": "headless"}, "no 'hello'"),
    ],
)
def test_what_an_agent_cannot_do_is_refused_by_name(launch, agent, line, choices, words):
    with pytest.raises(ByreError, match=words):
        ADAPTERS[agent].command_for(launch(line, **choices))


def test_an_acp_agent_gets_its_words_only_when_headless(launch):
    adapter, terminal = DefinedAgent("own", acp=("acp",)), launch("--quiet")
    assert adapter.command_for(terminal).argv[1:] == ["--quiet"]
    command = adapter.command_for(replace(terminal, mode="headless"))
    assert command.argv[1:] == ["acp", "--quiet"] and command.protocol.open().send[0]["method"] == "initialize"


def test_only_codexs_shared_server_is_spared():
    shared = ADAPTERS["codex"].is_shared_server
    assert shared(["/x/codex", "app-server", "--listen", "unix://", "--managed-daemon"])
    assert shared(["/x/codex", "app-server", "daemon", "pid-update-loop"])
    assert not shared(["/x/codex", "app-server"]) and not shared(["sh", "app-server", "daemon"]) and not shared([])


def test_a_message_that_codex_would_keep_as_a_draft_is_refused():
    with pytest.raises(ByreError, match="1,048,576"):
        ADAPTERS["codex"].pasteable("x" * (2**20 + 1))
