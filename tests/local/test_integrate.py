import codecs
import json
import subprocess
from pathlib import Path

import pytest

from byre.agents.builtin import ADAPTERS
from byre.agents.integration import Callback

HOOKS = ADAPTERS["claude"].integration
CALLBACK = Callback(["/old place/python"], ["/old place/python", "it's"], {})
OWN = {"hooks": [{"type": "command", "command": "echo 你好 }]"}]}
SETTINGS = {"env": {"KEY": "secret"}, "hooks": {"Stop": [OWN], "SessionStart": [OWN]}, "cost": 1.5}


@pytest.mark.parametrize(
    "before",
    [
        None,
        b"",
        b"{}",
        b"{\n}\n",
        b'{"hooks":{}}',
        b'{\n  "hooks": {\n    "SessionEnd": [ ]\n  }\n}',
        b'{"hooks": {"Stop": []}, "a": 1.50, "hooks": {"SessionStart": []}}',
        json.dumps(SETTINGS, separators=(",", ":")).encode(),
        codecs.BOM_UTF8 + json.dumps(SETTINGS, indent="\t", ensure_ascii=False).replace("\n", "\r\n").encode(),
    ],
)
def test_hooks_are_added_once_and_removed_without_a_trace(before):
    added = HOOKS.add(before, CALLBACK).content
    own = json.loads(before or "{}").get("hooks", {})
    for event in ("SessionStart", "SessionEnd"):
        assert json.loads(added)["hooks"][event][:-1] == own.get(event, [])
    assert added.count(b"\r\n") in (0, added.count(b"\n"))
    assert HOOKS.add(added, CALLBACK).content == added
    moved = HOOKS.add(added, Callback(["/new"], ["/new"], {})).content
    assert b"/old" not in moved
    assert HOOKS.remove(added).content == HOOKS.remove(moved).content == HOOKS.remove(before).content == before


def test_what_the_user_added_since_outlives_the_hooks():
    settings = json.loads(HOOKS.add(None, CALLBACK).content)
    settings["hooks"]["SessionStart"][0]["hooks"] += OWN["hooks"]
    left = HOOKS.remove(json.dumps(settings | {"theme": "dark"}, indent=4).encode()).content
    assert left.decode() == json.dumps({"hooks": {"SessionStart": [OWN]}, "theme": "dark"}, indent=4)


def test_a_hook_is_silent_and_succeeds_once_byre_is_gone():
    for [group] in json.loads(HOOKS.add(None, CALLBACK).content)["hooks"].values():
        done = subprocess.run(["/bin/sh", "-c", group["hooks"][0]["command"]], env={}, capture_output=True)
        assert (done.returncode, done.stdout, done.stderr) == (0, b"", b"")


def test_integrate_edits_one_file_of_one_account_and_refuses_what_it_cannot_keep(byre, world):
    byre.configure('[agents.work]\nlike = "claude"\nenv = { CLAUDE_CONFIG_DIR = "~/work" }\n')
    first_account = (world.home / ".claude/settings.json").read_bytes()
    kept, link = world.write("dotfiles/claude.json", SETTINGS), world.home / "work/settings.json"
    kept.chmod(0o640)
    link.parent.mkdir()
    link.symlink_to(kept)
    before = kept.read_bytes()

    assert byre.run("integrate", "work", "--dry-run").stdout.startswith(f"would edit {link}\n  + hook SessionStart")
    assert kept.read_bytes() == before
    assert "secret" not in byre.run("integrate", "work").stdout
    assert (link.is_symlink(), kept.stat().st_mode & 0o777, b"SessionEnd" in kept.read_bytes()) == (True, 0o640, True)
    assert (world.home / ".claude/settings.json").read_bytes() == first_account
    assert byre.json("integrate", "work")["action"] == "none"
    assert byre.json("integrate", "work", "--remove")["action"] == "edit"
    assert kept.read_bytes() == before

    for broken in (b'{"a": 1,}', b'{"hooks": []}'):
        kept.write_bytes(broken)
        assert "left as it is" in byre.refusal("integrate", "work", status=1)
        assert kept.read_bytes() == broken
    assert "only for claude, pi, work" in byre.refusal("integrate", "omp")

    extension = Path(byre.json("integrate", "pi")["path"])
    assert byre.json("integrate", "pi", "--remove")["action"] == "delete"
    assert not extension.parent.exists()
    world.write(extension, "// The user's own.")
    assert "byre did not write it" in byre.refusal("integrate", "pi", "--remove", status=1)
    assert byre.daemon_pid() is None
