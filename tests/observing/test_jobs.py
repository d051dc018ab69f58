import subprocess

import pytest
from msgspec import structs

from byre.agents import work
from byre.agents.catalog import Catalog
from byre.config.settings import Settings
from byre.model.job import JobRecord
from byre.system import processes
from rig.byre import eventually, kill


@pytest.mark.orphans
def test_a_shell_is_background_for_a_job_behind_its_prompt_and_after_it_is_quit(byre):
    session = byre.new("shell")
    byre.keys(session, "echo $((6 * 7))x; sleep 600", "Enter")
    byre.sees(session, "42x")
    assert byre.json("jobs") == []
    byre.keys(session, "C-c")
    byre.keys(session, "(setsid sleep 601 > /dev/null 2>&1 &)", "Enter")
    assert byre.wait(session, "background")["background"] == ["sleep 601"]
    assert byre.json("wait", session)[0]["state"] == "background"
    assert "left alone" in byre.refusal("jobs", "--stop", byre.show(session)["pid"], status=None)
    byre.keys(session, "exit", "Enter")
    byre.until(session, pid=None, state="background")
    byre.kill_daemon()
    assert "sleep 601" in byre.run("jobs").stdout
    byre.run("jobs", session, "--stop", byre.json("jobs")[0]["pid"])
    byre.wait(session, "ended")
    assert byre.states(session)[-2:] == ["background", "ended"]


@pytest.mark.orphans
def test_a_headless_agent_is_background_for_an_orphan_and_still_takes_turns(byre):
    session = byre.new("pi", "--headless")
    byre.ask(session, "go @@run:nohup sleep 600 > /dev/null 2>&1 &")
    assert byre.wait(session, "background")["reason"] == "sleep 600"
    assert byre.ask(session, "go @@say:here").reply == "here"
    kill(byre.json("jobs")[0]["pid"])
    assert byre.wait(session, "idle")["background"] == []


def test_an_observed_agent_that_is_replaced_is_background_while_its_work_and_leases_live(byre, outside, toy):
    pane = outside.open("toy")
    session = outside.session(pane)
    pane.enter("setsid sleep 602 & byre lease -m 'the build' -- sleep 603 &")
    byre.until(session, state="background", background=lambda work: sorted(work) == ["sleep 602", "the build"])
    outside.sweep_later(byre.show(session)["pid"])
    for pid in (byre.show(session)["pid"], byre.daemon_pid()):
        assert "not work" in byre.refusal("lease", "--session", session, "--pid", pid)
    for words in (["--pid", "0"], ["--pid", "x"], ["--pid", 2**31 - 1], [], ["--pid", "5", "--", "true"]):
        assert byre.run("lease", "--session", session, *words, status=None).returncode in (1, 2)
    assert "--session" in byre.refusal("lease", "--", "true")
    pane.enter("exit")
    byre.until(session, pid=None, state="background")
    pane.enter("toy")
    assert outside.session(pane) != session
    lease, orphan = sorted(byre.json("jobs", session), key=lambda job: not job["leased"])
    kill(lease["pid"])
    byre.until(session, background=["sleep 602"])
    byre.run("jobs", "--stop", orphan["pid"])
    assert (processes.identify(orphan["pid"]), byre.wait(session, "ended")["reason"]) == (None, "quit")


def test_a_lease_on_a_reused_pid_or_a_zombie_has_lapsed(byre):
    catalog = Catalog(byre.home, Settings())

    def surviving(process):
        return work.survey(catalog, work.Roots(None, None, False, [JobRecord(process, "x", leased=True)], ())).jobs

    with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as child:
        process = processes.identify(child.pid)
        assert surviving(process)
        assert not surviving(structs.replace(process, started=process.started - 1))
        assert not surviving(structs.replace(process, boot="another"))
        assert not surviving(structs.replace(process, pid=-1))
        child.stdin.close()
        eventually(lambda: not surviving(process))


@pytest.mark.parametrize("name", ["pyright-langserver", "weather"])
def test_a_server_is_no_work_whatever_it_is_called(byre, world, outside, toy, name):
    world.write(f"bin/{name}", "#!/bin/sh\nread -r request\n").chmod(0o755)
    session = outside.session(outside.open("toy"))
    byre.keys(session, f"coproc {name} --stdio", "Enter", "sleep 300 &", "Enter")
    assert [job["description"] for job in eventually(lambda: byre.json("jobs"))] == ["sleep 300"]


def test_a_hook_that_waits_for_an_approval_is_no_job(byre):
    session = byre.new("claude")
    assert byre.ask(session, "@@run:touch made").request
    assert any("hook.py" in " ".join(processes.argv(process.pid)) for process in byre.family())
    assert byre.json("jobs") == []
