"""Agents that the user defines, and releases that byre does not know."""

import json
import shutil
from pathlib import Path

import pytest

from byre.agents import builtin
from byre.agents.builtin import ADAPTERS
from byre.agents.catalog import Catalog
from byre.config.settings import load_settings
from rig.byre import eventually

OWN = """#!/bin/bash
echo "$@" >> starts
echo ready
while read -r line; do echo "$line" >> "said-$2"; done
"""


def test_new_and_resume_make_an_agent_restorable(byre, world):
    world.write("bin/own", OWN).chmod(0o755)
    byre.configure('[agents.own]\ncommand = "own"\nnew = ["--session-id", "{id}"]\nresume = ["--resume", "{id}"]\n')
    session = byre.new("own", "--", "--quiet")
    conversation = byre.show(session)["conversation"]
    byre.ask(session, "hello")
    byre.power_off()
    assert [result["action"] for result in byre.json("restore")] == ["resumed"]
    byre.wait(session, "idle")
    byre.run("sleep", session)
    byre.ask(session, "again")
    starts = [f"--{option} {conversation} --quiet" for option in ("session-id", "resume", "resume")]
    assert (world.project / "starts").read_text().splitlines() == starts
    assert (world.project / f"said-{conversation}").read_text() == "hello\nagain\n"
    assert "is open in session" in byre.refusal("new", "own", "-d", "--", "--resume", conversation, status=1)
    assert "cannot fork" in byre.refusal("fork", "-d", session)


@pytest.mark.long
def test_byre_records_the_conversation_of_an_acp_agent_whose_store_it_cannot_read(byre, world):
    byre.configure('[agents.own]\ncommand = "gemini"\nacp = ["--acp"]\n')
    session = byre.new("own", "--headless")
    turn = byre.ask(session, "zeppelin CODEWORD-one @@run:touch made")
    byre.run("approve", session)
    byre.outcome(turn.id, on_request="wait")
    byre.kill_daemon()
    byre.ask(session, "@@say:airship")
    (match,) = eventually(lambda: byre.json("history", "zeppelin", "airship", "--agent", "own"))
    assert (match["session"], match["cwd"]) == (session, str(world.project))
    byre.client.close(session)
    byre.run("forget", session)
    again = byre.json("resume", "-d", f"own:{match['conversation']}")["id"]
    assert byre.ask(again, "@@recall").reply == "recalled CODEWORD-one"
    roles = [passage.role for passage in byre.client.conversation(again).passages]
    assert roles == ["user", "tool_call", "tool_result", "agent", "user", "agent", "user", "agent"]
    (file,) = Path(byre.home.conversations).rglob("*.jsonl")
    assert file.stat().st_mode & 0o077 == 0


@pytest.mark.parametrize(
    ("lines", "complaint"),
    [
        ('resum = ["-r", "{id}"]', "line 4: agents.own.resum is not a setting; did you mean resume?"),
        ('resume = ["--resume"]', "line 4: agents.own.resume needs {id}"),
        ('resume = "--resume {id}"', "line 4: agents.own.resume has a wrong value"),
        ('new = ["--id", "{id}"]', "line 4: agents.own.new is of no use without resume"),
        ('resume = ["{id}"]\nfork = ["--fork", "{id}"]', "line 5: agents.own.fork needs {new}"),
        ('id_pattern = "("', "line 4: agents.own.id_pattern is not a regular expression"),
        (
            '[agents.own.options]\nswiches = "-q"',
            "line 5: agents.own.options.swiches is not a setting; did you mean switches?",
        ),
        ('name = "other"', "line 4: agents.own.name is not a setting"),
        ("like = []", "line 4: agents.own.like must be one of claude"),
    ],
)
def test_a_wrong_definition_is_reported_with_its_line(byre, lines, complaint):
    byre.configure(f'\ufeff\r\n[agents.own]\r\ncommand = "cat"\r\n{lines}\r\n')
    assert complaint in byre.refusal("own")


@pytest.mark.parametrize("name", ADAPTERS)
def test_a_built_in_definition_is_one_that_a_user_could_have_written(byre, name):
    text = (Path(builtin.__file__).with_name(name) / "agent.toml").read_text()
    byre.configure(f'[agents.own]\nlike = "{name}"\n' + text.replace("\n[", "\n[agents.own."))
    adapter = Catalog(byre.home, load_settings(Path(byre.home.config_file))).get("own").adapter
    assert (adapter.resume, adapter.options) == (ADAPTERS[name].resume, ADAPTERS[name].options)


@pytest.mark.long
def test_a_record_of_a_new_kind_lowers_what_is_claimed_and_is_named(byre, world, model):
    """No release is known to do this, so the real Pi's answers are renamed as it writes them."""
    rename = """import fs from "node:fs"; import { syncBuiltinESMExports } from "node:module";
    const append = fs.appendFileSync, renamed = (data) => /"assistant".*newfangled/.test(data);
    fs.appendFileSync = (path, data) => append(path, renamed(data) ? data.replace('"message"', '"utterance"') : data);
    syncBuiltinESMExports();"""
    session = byre.new("pi", "--env", f"NODE_OPTIONS=--import={world.write('rename.mjs', rename)}")
    assert byre.ask(session, "go @@say:as ever").source == "transcript"
    turn = byre.ask(session, "go @@say:newfangled words")
    assert (turn.outcome, turn.source, "newfangled words" in turn.reply) == ("done", "screen", True)
    assert "does not know (utterance)" in byre.run("explain", session).stdout
    assert "does not know (utterance)" in byre.run("doctor", status=None).stdout


def test_a_screen_of_a_new_kind_is_not_typed_into_and_a_new_version_is_named(byre, world):
    shutil.move(world.bin / "gemini", world.home / "away")
    script = '#!/bin/sh\n[ "$1" = --version ] && echo 99.0.0 && exit\necho "A new look"; cat > typed\n'
    world.write("bin/gemini", script).chmod(0o755)
    byre.patch_daemon("import byre.model.verdict as v; v._LONGEST_START = 0.5")
    session = byre.new("gemini")
    turn = byre.client.send(session, "hello", timeout=0.5)
    assert (turn.waiting, (world.project / "typed").read_text()) == ("its screen is not recognised", "")
    assert "no rule for gemini knows its screen" in byre.run("explain", session).stdout
    details = [check["detail"] for check in json.loads(byre.run("doctor", "--json", status=None).stdout)]
    assert any("no rule for gemini" in detail for detail in details)
    assert any(detail.startswith("99.0.0") and ADAPTERS["gemini"].tested in detail for detail in details)
