"""The short form of `bench/faults.py`. It is a process of its own, since it adopts orphans and mounts a disk."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the trial needs /proc and a subreaper")

TRIAL = Path(__file__).parents[2] / "bench/faults.py"
FAULTS = ("daemon kills", "keepers killed", "viewers frozen", "disk filled", "database damaged", "package replaced")


@pytest.mark.timeout(400)
@pytest.mark.parametrize("disk", [[], pytest.param(["--no-mount"], marks=pytest.mark.long)], ids=["best", "size limit"])
def test_nothing_dies_is_lost_doubled_or_leaks_under_every_fault(disk):
    with subprocess.Popen([sys.executable, TRIAL, "--kills", "15", *disk], stdout=subprocess.PIPE, text=True) as trial:
        try:
            report = trial.communicate()[0]
        finally:
            trial.terminate()
    assert trial.returncode == 0, report
    for counted in (*FAULTS, "turns done", "numbers checked"):
        assert re.search(rf"(?m)^ *[1-9]\d* {counted}$", report), report


@pytest.mark.long
@pytest.mark.timeout(900)
def test_no_task_is_lost_or_started_twice_under_kills_and_power_cuts():
    trial = subprocess.run([sys.executable, TRIAL, "--tasks", "20"], capture_output=True, text=True)
    assert trial.returncode == 0 and " 20 tasks ready" in trial.stdout, trial.stdout + trial.stderr


@pytest.mark.long
@pytest.mark.timeout(900)
def test_undo_sandboxes_tasks_and_moves_lose_nothing_under_kills():
    trial = subprocess.run([sys.executable, TRIAL, "--work", "25"], capture_output=True, text=True)
    assert trial.returncode == 0 and " steps: machine" in trial.stdout, trial.stdout + trial.stderr
