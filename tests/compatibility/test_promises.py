"""Programs keep working, and data keeps opening."""

import json
import zipfile
from pathlib import Path

import pytest

from byre.system import processes
from compatibility import saved_home
from compatibility.surface import promised, surface
from rig.web import Web

each_format = pytest.mark.parametrize(
    "saved", sorted(Path(__file__).parent.glob("format-*")), ids=lambda path: path.name
)


def holds(now, before):
    """Fields may have been added."""
    if isinstance(before, dict):
        return all(key in now and holds(now[key], value) for key, value in before.items())
    if isinstance(before, list):
        return len(now) == len(before) and all(map(holds, now, before))
    return now == before


def test_nothing_public_is_removed_or_changed():
    assert sorted(line for line in promised() - surface() if not line.endswith(" is required")) == []


def test_what_is_added_is_promised_on_purpose_and_asks_nothing_new_of_old_callers():
    added, old = surface() - promised(), {line.partition(".")[0] for line in promised()}
    assert [line for line in added if line.endswith(" is required") and line.partition(".")[0] in old] == []
    assert sorted(added) == [], "if these are to be kept forever, run tests/compatibility/surface.py"


def test_the_json_that_commands_make_themselves_keeps_its_fields(byre, world):
    for slow_to_answer in ("gemini", "opencode"):
        (world.bin / slow_to_answer).unlink()
    session = byre.new("shell")
    cast = world.write(
        "a.cast", '{"version": 2, "width": 80, "height": 24}\n[0.1, "o", "\\u001b]7501;state=idle\\u0007"]\n'
    )
    for words, fields in {
        ("status",): "blocked error unread working background idle starting asleep lost",
        ("doctor",): "name status detail",
        ("integrate", "pi"): "agent path action",
        ("read", session): "text",
        ("explain", "--replay", cast, "--agent", "pi"): "t state",
    }.items():
        printed = json.loads(byre.run(*words, "--json", status=None).stdout.partition("\n")[0])
        assert set(fields.split()) <= set(printed[0] if isinstance(printed, list) else printed), (words, printed)


@each_format
def test_a_saved_home_opens_whole_and_its_sessions_come_back(byre, saved):
    before = saved_home.load(byre, (saved / "home.json").read_text())
    assert holds(byre.json("ls", "--all"), before["sessions"])
    assert holds({name: byre.call(name) for name in before["lists"]}, before["lists"])
    assert byre.outcome(before["turn"]).reply == "noted"
    assert ("last words" in byre.read("ended"), "noted" in byre.read("lost 数据")) == (True, True)
    assert byre.events()[0].type == "workspace.created"
    assert (
        Web(byre).fetch("POST", "/api/v1/daemon.status", "{}", {"Authorization": f"Bearer {before['token']}"}).status
        == 200
    )
    assert [result["action"] for result in byre.json("restore")] == ["resumed"]
    for name, word in {"lost 数据": "first", "asleep": "second"}.items():
        assert f"CODEWORD-{word}" in byre.ask(name, "go @@recall").reply
    assert byre.json("daemon", "status")["problems"] == []


@each_format
def test_an_old_keeper_is_spoken_to(byre, world, tmux, saved):
    zipfile.ZipFile(saved / "keeper.zip").extractall(world.home / "old")
    byre.patch_daemon(f"from byre.system import own; own.KEEPER[-1] = '{world.home}/old/byre/keeper/__main__.py'")
    session = byre.json("new", "-d", "--", "bash", "--norc")["id"]
    assert f"{world.home}/old/" in " ".join(processes.argv(byre.keeper_of(session)))
    byre.keys(session, "echo $((6 * 7))", "Enter")
    byre.sees(session, "42")
    byre.kill_daemon()
    pane = tmux.open("byre", "attach", session, cols=91, rows=23)
    pane.sees("42")
    pane.enter("stty size; exit 7")
    assert byre.until(session, state="ended")["exit_code"] == 7
    assert "23 91" in byre.read(session)
