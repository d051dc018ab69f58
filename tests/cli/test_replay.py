import gzip
import json
from pathlib import Path

import pytest

from byre.agents.catalog import Catalog
from byre.config.settings import Settings
from byre.local.replay import replay
from byre.system.paths import Home

RECORDINGS = Path(__file__).parent.parent / "recordings"
TURNS = sorted(RECORDINGS.glob("*-turns.cast.gz")) + sorted(RECORDINGS.glob("*-dialogs.cast.gz"))


@pytest.mark.parametrize("path", TURNS, ids=lambda path: path.name)
def test_a_recording_of_a_real_agent_replays_to_its_true_states(path, tmp_path):
    agent = Catalog(Home(str(tmp_path), str(tmp_path)), Settings()).get(path.name.partition("-")[0])
    # The markers say what the screen shows, which a report would outrank.
    unreported = gzip.decompress(path.read_bytes()).replace(b"]7501;", b"]7599;")
    (tmp_path / "cast").write_bytes(unreported)
    changes = replay(tmp_path / "cast", agent)
    events = [json.loads(line) for line in unreported.splitlines()[1:]]
    wrong = []
    for at, kind, label in events:
        if kind == "m":
            # A screen must hold still for a moment before it is believed.
            around = [change["state"] for change in changes if change["t"] <= at][-1:]
            around += [change["state"] for change in changes if at < change["t"] <= at + 1.2]
            wrong += [(at, label, around)] * (label.split()[0] not in around)
    assert wrong == []


def test_in_a_replay_too_a_report_beats_the_screen(byre):
    lines = byre.run(
        "explain", "--replay", RECORDINGS / "claude-2.1.358-100-turns.cast.gz", "--agent", "claude", "--json"
    ).stdout
    assert {change["source"] for change in map(json.loads, lines.splitlines()) if change["state"] == "working"} == {
        "report"
    }


CAST = [{"version": 2, "width": 80, "height": 24}, [0.1, "o", "$ "], [5, "i", "make\r"]]
CAST += [[5 + tenth / 10, "o", "compiling\r\n"] for tenth in range(30)] + [[20, "r", "60x20"]]
CAST += [[20 + tenth / 10, "o", "redraw"] for tenth in range(14)]


def test_replay_needs_no_daemon_and_reads_a_file_as_people_save_it(byre, world):
    path = world.write("make.cast", "\ufeff" + "\r\n\r\n".join(map(json.dumps, CAST)))
    lines = byre.run("explain", "--replay", path, "--agent", "shell", "--json").stdout.splitlines()
    changes = [(change["t"], change["state"]) for change in map(json.loads, lines)]
    assert changes == [(0, "starting"), (1.6, "idle"), (pytest.approx(6.75, abs=0.11), "working"), (9.4, "idle")]
    assert byre.daemon_pid() is None


def test_a_file_that_is_no_recording_is_refused_with_its_line(byre, world):
    path = world.write("bad.cast", json.dumps(CAST[0]) + "\n[1, 2]\n")
    assert "line 2" in byre.refusal("explain", "--replay", path, "--agent", "shell")
    path.write_bytes(b"\x1f\x8b\x08" + bytes(7) + b"\xff" * 9)  # A damaged gzip file.
    assert "line 1" in byre.refusal("explain", "--replay", path, "--agent", "shell")
    assert "cannot read" in byre.refusal("explain", "--replay", "nowhere.cast", "--agent", "shell")
