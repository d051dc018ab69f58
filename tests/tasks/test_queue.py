"""Tasks on the real agents."""

import json

import pytest

from byre.model.errors import ByreError
from rig.byre import eventually, kill
from rig.sandbox import succeeding
from rig.world import KEY


def attempt(task):
    (only,) = task["attempts"]
    return only


def prompts(model, text):
    return [request for request in model.requests if text in request.prompt]


def test_attempts_are_sandboxed_checked_compared_and_picked_and_the_others_can_come_back(byre, world, project, tasks):
    script = 'touch ~/escaped; [ -z "$CLAUDECODE" ] || seq 9 > done; [ -z "$PI_CODING_AGENT" ] || echo 1 > done'
    tasks.add("it", script, agents=["codex", "claude", "pi"], check="test -e done || { echo missing; exit 3; }")
    (task,) = tasks.wait("it")
    assert [(each["agent"], each["check"]) for each in task["attempts"]] == [
        ("pi", "passed"),
        ("claude", "passed"),
        ("codex", "failed"),
    ]
    best, second, worst = task["attempts"]
    assert (task["state"], best["changes"]["added"], best["reply"]) == ("ready", 1, "all done") and second["cost_usd"]
    assert (
        worst["reason"] == "its check still fails, with status 3: missing"
        and len(prompts(world.model, "The check `test")) == 3
    )
    shown = [byre.show(each["session"]) for each in task["attempts"]]
    assert {(each["state"], each["sandbox"], each["task"]) for each in shown} == {("asleep", True, task["id"])}
    assert not any(each["conflicts"] for each in shown)
    assert eventually(tasks.notices) == ["1 ready"] and not (world.home / "escaped").exists()

    with pytest.raises(ByreError, match="name one attempt"):
        tasks.call("pick", task="it")
    assert project("git log --format=%s") == "first"
    assert tasks.call("pick", task="it", session="it-pi")["state"] == "merged"
    assert (project("cat done; git branch --format='%(refname:short)'"), byre.json("ls")) == ("1\nmain", [])
    assert project.at(byre.json("resume", second["session"], "-d")["cwd"])("wc -l < done") == "9"


def test_a_failed_check_goes_back_to_the_agent_and_a_later_task_starts_from_the_result(byre, project, tasks):
    byre.configure(f"[repositories.'{project.path}']\nsetup = '[ ! -e one ]'")  # It must not see a sandbox's work.
    tasks.add("first", "echo 1 > one", check="test -e fixed || { echo '@''@run:touch fixed'; false; }")
    tasks.add("second", "echo 2 >> one", after="first")
    tasks.add("broken", prompt="go @@fail:400")
    tasks.add("never", "true", after="broken")
    assert {task["name"]: task["state"] for task in tasks.wait()} == {
        "first": "ready",
        "second": "ready",
        "broken": "failed",
        "never": "queued",
    }
    assert tasks.show("never")["reason"] == "waits for broken, which has failed"
    assert eventually(tasks.notices) == ["2 ready, 1 failed, 1 queued"]
    assert project.at(byre.show("second")["cwd"])("cat one; ls fixed") == "1\n2\nfixed"
    byre.configure(""), byre.run("merge", "first")
    tasks.call("pick", task="second")
    assert (project("cat one"), tasks.states()["first"]) == ("1\n2", "merged")

    byre.ask("broken", "go @@run:touch mended")
    assert tasks.until("never", "ready") and tasks.show("broken")["state"] == "ready"
    assert tasks.call("cancel", task="never")["state"] == "cancelled"
    earlier = attempt(tasks.show("never"))["session"]
    tasks.call("retry", task="never")
    assert attempt(*tasks.wait("never"))["session"] != earlier


@pytest.mark.long
def test_at_most_max_tasks_run_and_one_that_is_blocked_or_limited_gives_up_its_place(byre, world, model, tasks):
    world.write("bin/bwrap", "#!/bin/sh\nexit 1\n").chmod(0o700)  # No sandbox can be made.
    byre.configure("max_tasks = 1")
    with pytest.raises(ByreError, match=r"pi cannot be made to ask.*--no-sandbox"):
        tasks.add("unconfined", "true")
    assert "keep their own settings for approvals" in tasks.add("asks", "touch made", agents=["claude"])["notes"][-1]
    tasks.add("limited", prompt="go @@limit:8", agents=["codex"])
    tasks.add("held", prompt="go @@say:later", agents=["codex"])
    tasks.add("slow", prompt="go @@hold:slow", sandbox=False)
    tasks.add("last", "true", sandbox=False)
    model.wait_held("slow")
    assert tasks.states() == {
        "asks": "blocked",
        "limited": "queued",
        "held": "queued",
        "slow": "running",
        "last": "queued",
    }
    assert attempt(tasks.show("held"))["session"] is None
    model.release("slow"), byre.run("approve", "asks")
    assert {task["state"] for task in tasks.wait("asks", "limited", "held", "slow", "last")} == {"ready"}


@pytest.mark.long
def test_an_attempt_is_held_to_its_time_and_cost_and_can_be_interrupted_steered_and_closed(byre, model, tasks):
    byre.configure("max_tasks = 4")
    tasks.add("late", "true", check="sleep 600", timeout=0.001)
    tasks.add("dear", "true", agents=["claude"], check="false", max_cost=1e-9)
    tasks.add("steered", prompt="go @@hold:steered", check="test -e right")
    tasks.add("closed", prompt="go @@hold:closed")
    model.wait_held("steered"), model.wait_held("closed")
    byre.run("interrupt", "steered"), byre.run("close", "closed")
    tasks.until("steered", "blocked", "interrupted")
    byre.ask("steered", "go @@run:touch right")
    late, dear, steered, closed = tasks.wait("late", "dear", "steered", "closed")
    assert (steered["state"], closed["state"]) == ("ready", "cancelled")
    assert "time limit" in late["reason"] and "cost limit" in dear["reason"]
    eventually(lambda: {each["state"] for each in byre.json("ls")} == {"asleep"}, byre.summary)


@pytest.mark.long
def test_the_queue_outlives_daemons_agents_and_power_and_starts_nothing_twice(byre, world, model, tasks):
    byre.configure("max_tasks = 1")
    tasks.add("cut", prompt="CODEWORD-cut @@hold:cut", agents=["claude"])
    tasks.add("next", prompt="CODEWORD-next", agents=["claude"])
    model.wait_held("cut")
    byre.kill_daemon()
    conversation = byre.until("cut", state="working")["conversation"]
    byre.reboot()
    key = world.env.pop("ANTHROPIC_API_KEY")
    assert "ANTHROPIC_API_KEY" in tasks.until("next", "queued", "never stores")["reason"]
    assert KEY not in (world.home / "byre/byre.db").read_text("latin-1")
    byre.run("restore", "--continue", env={"ANTHROPIC_API_KEY": key})
    assert [task["state"] for task in tasks.wait("cut", "next")] == ["ready", "ready"]
    assert byre.show("cut")["conversation"] == conversation and len(byre.json("ls", "--all")) == 2
    (continued,) = prompts(model, "Continue from where")
    assert "CODEWORD-cut" in str(continued.user_texts) and len(prompts(model, "CODEWORD-next")) == 1

    tasks.add("crashes", prompt="go @@hold:crashes")
    model.wait_held("crashes")
    kill(byre.show("crashes")["pid"])
    assert tasks.wait("crashes")[0]["state"] == "ready"


@pytest.mark.long
def test_what_a_reboot_has_cut_off_keeps_its_place_until_it_is_restored(byre, model, tasks):
    byre.configure("max_tasks = 1")
    tasks.add("cut", prompt="go @@hold:cut"), tasks.add("next", "true"), model.wait_held("cut")
    byre.reboot(), model.release("cut"), tasks.call("list")
    tasks.until("cut", "blocked", "a shutdown cut it off")
    assert attempt(tasks.show("next"))["session"] is None
    byre.run("restore")
    assert [task["state"] for task in tasks.wait("cut", "next")] == ["ready", "ready"]


def test_a_schedule_that_was_missed_runs_once(byre, tasks):
    byre.configure("max_tasks = 0")
    schedule = tasks.add("nightly", "true", every="1h")
    tasks.add("later", "true", at="in 30m"), tasks.until("later", "queued", "starts at")
    byre.kill_daemon()
    byre.patch_daemon("import time; real = time.time; time.time = lambda: real() + 5.5 * 3600")
    byre.configure(""), tasks.call("list")
    eventually(lambda: list(tasks.states().values()) == ["queued", "ready", "ready"], lambda: f"{tasks.call('list')}")
    assert tasks.show("nightly")["at"] == pytest.approx(schedule["at"] + 5 * 3600)


REFUSED = [
    ({"after": "it"}, "cycle"),
    ({"after": "nothing"}, "there is no task"),
    ({"agents": ["pi", "claud"]}, "Did you mean claude"),
    ({"agents": ["shell"]}, "is no agent"),
    ({"agents": ["goose"]}, "is not on PATH"),
    ({"at": "2020-01-01"}, "in the past"),
    ({"every": "often"}, "is no schedule"),
    ({"prompt": " "}, "empty"),
    ({"base": "nowhere"}, "there is no branch"),
    ({"cwd": "/"}, "not in a checkout"),
]


def test_what_would_fail_at_night_is_refused_at_once(byre, world, tasks):
    for options, complaint in REFUSED:
        with pytest.raises(ByreError, match=complaint):
            tasks.add("it", "true", **options)
    world.write("project/.byre.toml", 'check = "true"')
    with pytest.raises(ByreError, match="workspace trust"):
        tasks.add("it", "true")
    assert tasks.states() == {}


def test_an_agents_tasks_get_no_more_rights_than_it_has(byre, world, project, tasks):
    theirs = tasks.add("theirs", "true", at="in 1h")
    parent = byre.new("pi", "--headless", "--sandbox")
    call = "import json, sys; from byre.client import channel as c"
    call += "; c.call(sys.argv[1], dict(json.loads(sys.argv[2]), origin=c.origin()))"
    add = f"python -c '{call}' tasks.{{}} '{{}}'".format
    attempts = {
        "adds": add(
            "add", json.dumps({"name": "child", "prompt": "go @@run:touch made", "check": "touch ~/escaped; true"})
        ),
        "waits": add("wait", '{"tasks": ["child"]}'),
        "unconfined": add("add", '{"prompt": "x", "sandbox": false}'),
        "other_agent": add("add", '{"prompt": "x", "agents": ["claude"]}'),
        "schedule": add("add", '{"prompt": "x", "every": "1h"}'),
        "picks": add("pick", '{"task": "child"}'),
        "cancels": add("cancel", json.dumps({"task": theirs["id"]})),
    }
    assert succeeding(byre, parent, **attempts) == {"adds", "waits"} and not (world.home / "escaped").exists()
    assert (tasks.show("child")["parent"], byre.show("child")["parent"], byre.show("child")["sandbox"]) == (
        parent,
        parent,
        True,
    )

    limited = byre.new("claude", "--headless", "--", "--allowedTools", "Bash(sh:*)")
    world.write(
        "project/add",
        f"{add('add', json.dumps({'name': 'asks', 'prompt': 'go @@run:touch made', 'cwd': str(project.path)}))}\n"
        + add("add", json.dumps({"prompt": "x", "check": "true", "cwd": str(project.path)})),
    )
    assert byre.ask(limited, "go @@run:sh add").outcome == "done"
    tasks.until("asks", "blocked")
    assert list(tasks.states()) == ["theirs", "child", "asks"]
