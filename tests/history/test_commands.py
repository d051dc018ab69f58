import shutil
import signal
import subprocess
from pathlib import Path

import pytest

from byre.agents.builtin import ADAPTERS
from rig.byre import eventually, kill


def outside_byre(world, *command, cwd=None, **env):
    subprocess.run(command, cwd=cwd or world.project, env=world.env | env, input=b"", check=True, capture_output=True)


def titles(byre, *words, **options):
    return [match["title"] for match in byre.json("history", *words, **options)]


@pytest.mark.long
@pytest.mark.timeout(900)
def test_conversations_from_outside_are_found_and_each_is_resumed_by_its_own_agent(byre, world):
    world.add("omp")
    second, elsewhere = world.home / "second", world.project / "a folder"
    shutil.copytree(world.home / ".pi/agent", second)
    elsewhere.mkdir()
    byre.configure('[agents.work]\nlike = "pi"\nenv = { PI_CODING_AGENT_DIR = "~/second" }\n')
    assert titles(byre) == []

    said = {agent: f"CODEWORD-{agent}" for agent in ("claude", "codex", "pi", "omp", "work")}
    said["codex"] += " 数据库连接失败"
    for agent, option in {"claude": "-p", "codex": "exec", "pi": "-p", "omp": "-p"}.items():
        outside_byre(world, agent, option, said[agent])
        assert titles(byre)[0] == said[agent]
    outside_byre(world, "pi", "-p", said["work"], cwd=elsewhere, PI_CODING_AGENT_DIR=str(second))
    matches = {match["agent"]: match for match in byre.json("history", "codeword")}
    assert [(agent, match["title"]) for agent, match in matches.items()] == [*said.items()][::-1]
    assert not any(match["live"] or match["session"] for match in matches.values())
    assert len(titles(byre, env={"PI_CODING_AGENT_DIR": str(second)})) == 5
    assert titles(byre, "连接") == [said["codex"]]
    assert titles(byre, "--agent", "pi,claude", "--since", "24h") == [said["pi"], said["claude"]]
    assert titles(byre, "--here", cwd=elsewhere) == titles(byre, "--limit", "1") == [said["work"]]
    assert titles(byre, "--since", "0") == []

    assert "no session or conversation" in byre.refusal("resume", f"pi:{matches['omp']['conversation']}", status=None)
    sessions = byre.json("resume", *(matches[agent]["conversation"] for agent in ("pi", "omp", "work")))
    assert [(session["agent"], session["cwd"]) for session in sessions] == [
        ("pi", str(world.project)),
        ("omp", str(world.project)),
        ("work", str(elsewhere)),
    ]
    for session in sessions:
        assert byre.ask(session["id"], "@@recall").reply == "recalled " + said[session["agent"]]
    live = {match["session"] for match in byre.json("history", "recall") if match["live"]}
    assert live == {session["id"] for session in sessions}


def test_a_conversation_open_elsewhere_is_live_and_an_empty_one_leaves_nothing(byre, world, tmux):
    empty = byre.new("claude")
    byre.run("close", empty)
    assert (titles(byre), list(world.home.glob(".claude/projects/*/*.jsonl"))) == ([], [])

    tmux.open("codex", "--no-daemon", "keep CODEWORD-open").sees("all done")
    [match] = eventually(lambda: byre.json("history", "all done"))
    assert (match["live"], match["session"]) == (True, None)
    assert "● live" in byre.run("history").stdout
    byre.run("resume", match["conversation"], "-d", status=1)

    [writer] = ADAPTERS["codex"].writers(Path(match["store"]), match["conversation"])
    kill(writer, signal.SIGKILL)
    eventually(lambda: not byre.json("history")[0]["live"])
    session = byre.json("resume", f"codex:{match['conversation']}")
    assert byre.ask(session["id"], "@@recall").reply == "recalled CODEWORD-open"


def test_damage_to_a_transcript_is_mentioned_once_and_to_the_index_never(byre, archive):
    byre.env["PI_CODING_AGENT_DIR"] = str(archive.folder / "pi")
    path = archive.write("a", "apple")
    assert titles(byre, "apple") == ["apple"]
    with path.open("ab", buffering=0) as file:
        file.write(b"rubbish\n" + archive.line("pear"))
        assert f"{path} can be searched: 1 damaged line" in byre.run("history", "pear").stderr
        file.write(archive.line("plum"))
        done = byre.run("history", "plum")
    assert ("apple" in done.stdout, done.stderr) == (True, "")

    for ruin in (b"rubbish" * 1000, b""):
        Path(byre.home.index).write_bytes(ruin)
        assert titles(byre, "plum") == ["apple"]
    byre.kill_daemon()
    path.unlink()
    assert titles(byre) == []


def test_names_and_branches_are_found_a_cut_list_says_so_and_reading_resumes_nothing(byre, world):
    subprocess.run(["git", "checkout", "-qb", "fix/flaky-login"], cwd=world.project, env=world.env, check=True)
    outside_byre(world, "pi", "-p", "from outside @@say:an old reply")
    byre.ask(byre.new("pi", "--headless", "-n", "billing"), "about invoices")
    eventually(lambda: byre.json("ls")[0]["branch"])
    for words in ("billing", "flaky", "fix/flaky-login", "billing invoices"):
        assert titles(byre, words) == ["about invoices"], words
    assert titles(byre, "billing", "outside") == []
    assert "these are the newest 1" in byre.run("history", "--limit", "1").stderr
    assert not byre.run("history", "--limit", "2").stderr

    (match,) = byre.json("history", "outside")
    assert "\nan old reply" in byre.run("read", match["conversation"], "--transcript").stdout
    assert [session["name"] for session in byre.json("ls", "--all")] == ["billing"]
    assert "no session or conversation" in byre.refusal("read", "nothing", "--transcript", status=None)
