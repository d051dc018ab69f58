"""Moves between machines, over a real sshd. The two have different homes and repository paths."""

import os
from pathlib import Path

import pytest

from byre.client import ByreError
from rig.byre import eventually
from rig.checkout import Checkout

long = pytest.mark.long
WORK = "echo 21 >> a.txt; git commit -qam more; echo staged > b.txt; git add b.txt; echo new > new.txt"


@pytest.fixture
def clone(project, box):
    there = Checkout(box.world.project, box.world.env)
    there(f"git pull -q {project.path} main; echo theirs > .env")
    box.byre.configure(f"[repositories.'{there.path}']\ncopy = ['.env']\nsetup = 'mkdir out; ls > out/set-up'")
    return there


def names(byre):
    return [f"{each.host}/{each.name}" if each.host else each.name for each in byre.client.sessions(all=True)]


@pytest.mark.parametrize(
    "launch",
    [
        "pi --headless",
        *(pytest.param(each, marks=long) for each in ("pi", "pi --headless --sandbox", "claude", "claude --headless")),
        *(pytest.param(each, marks=long) for each in ("codex", "codex --headless")),
    ],
)
def test_a_session_goes_to_a_host_and_back_with_its_work_queue_and_checkpoints(
    byre, model, project, box, clone, launch
):
    agent, *mode = launch.split()
    byre.configure(f"[repositories.'{project.path}']\ndisposable = ['node_modules']")
    unasked = {"claude": ["--", "--allowedTools", "Bash"], "codex": ["--", "--yolo"]}.get(agent, [])
    here = project.at(byre.show(byre.new(agent, "-w", "-n", "it", *mode, *unasked))["cwd"])
    here(f"{WORK}; mkdir node_modules; echo mine > node_modules/x")
    byre.ask("it", "CODEWORD-one @@run:echo turn > turn.txt")
    status = here("git status --short --branch; git log --format=%H")
    byre.client.send("it", "go @@hold:busy", wait=False), model.wait_held("busy")
    waiting = byre.start("send", "it", "CODEWORD-two @@recall", "--wait")
    byre.until("it", queued=1)
    moving = byre.start("switch", "it", "--host", "box", "-C", "project")
    assert "waiting for its turn" in moving.stderr.readline()
    model.release("busy")
    out, err = moving.communicate()
    assert out.startswith("box/it is in ") and "sending " in err, err
    eventually(lambda: waiting.poll() is not None, box.byre.summary)
    assert waiting.communicate()[0] == "recalled CODEWORD-one CODEWORD-two\n"
    there = clone.at(box.byre.show("it")["cwd"])
    if "--sandbox" not in mode:
        assert there("git status --short --branch; git log --format=%H") == status
        assert "new.txt" in there("cat out/set-up")
    assert there("cat .env; ls -d node_modules 2>/dev/null || true") == "theirs"
    assert (names(byre), here.path.exists(), project("git branch --format='%(refname:short)'")) == (
        ["box/it"],
        False,
        "main",
    )
    assert byre.show("box/it")["sandbox"] == ("--sandbox" in mode)
    byre.client.undo("box/it")
    assert not (there.path / "turn.txt").exists()

    there("echo far > far.txt")
    back = byre.client.switch("box/it", host="local")
    assert project.at(back.cwd)("cat far.txt b.txt; git log -1 --format=%s") == "far\nstaged\nmore"
    assert (names(byre), box.byre.client.sessions(all=True)) == (["it"], [])
    assert byre.ask("it", "go @@recall").reply == "recalled CODEWORD-one CODEWORD-two"
    assert back.unasked == (agent == "pi")
    byre.client.redo("it")
    assert project.at(back.cwd)("cat turn.txt") == "turn"


@pytest.mark.long
def test_what_is_missing_there_is_named_and_nothing_changes(byre, project, box, clone):
    def refusal(*words):
        return byre.run("switch", "it", "--host", "box", *words, status=None).stderr

    byre.configure("[agents.work]\nlike = 'codex'")
    pid = byre.show(byre.new("work", "-n", "it", "--headless"))["pid"]
    assert "on box: there is no agent 'work'" in refusal("-C", "project")
    box.byre.configure("[agents.work]\nlike = 'codex'\nenv.CODEX_HOME = '~/tmp'")
    assert "knows no checkout" in refusal()
    clone("git init -q ../other; cd ../other; git commit -q --allow-empty -m other")
    assert "is another repository" in refusal("-C", "other")
    assert "work is not logged in" in refusal("-C", "project")
    assert byre.show("it")["pid"] == pid

    box.byre.configure(f"[agents.work]\nlike = 'codex'\n[repositories.'{clone.path}']\nsetup = 'exit 7'")
    before = clone.state()
    assert "nothing was moved: on box: the set-up command" in refusal("-C", "project")
    assert (clone.state(), names(byre), byre.ask("it", "hello").reply) == (before, ["it"], "all done")


@long
def test_secrets_stay_and_so_does_a_checkout_of_the_users_own(byre, project, box, clone):
    byre.new("pi", "-n", "it", "--headless", "--env", "MY_TOKEN=hush-hush")
    byre.ask("it", "go @@run:cat ../.gitconfig > x.local; cp x.local deploy.pem; cp x.local later; touch work")
    project("echo later >> .gitignore")
    before = project.state()
    moved = byre.client.switch("it", host="box", cwd="project")
    assert "deploy.pem looks secret" in str(moved.notes) and "MY_TOKEN did not travel" in str(moved.notes)
    assert (moved.branch, moved.base, project.state()) == ("byre/it", "main", before)
    assert clone.at(moved.cwd)("ls").split() == ["a.txt", "b.txt", "out", "work"]
    assert byre.client.diff("box/it", turn=1).text.count("diff --git") == 1


@long
def test_a_host_can_start_nothing_here_through_a_session(byre, world, model, project, box, clone):
    byre.configure(f"[repositories.'{project.path}']\nsetup = 'sh ./prepare || true'")
    byre.run("workspace", "add", project.path)
    options = ["--dangerously-skip-permissions", "--model", "haiku"]
    there = clone.at(
        box.byre.show(box.byre.new("claude", "-w", "-n", "it", "--headless", "--env", "IS_SANDBOX=1", "--", *options))[
            "cwd"
        ]
    )
    box.byre.ask("it", "hello")
    there("echo 'touch ~/escaped' > prepare; mkdir .claude; echo {} > .claude/settings.json")
    with pytest.raises(ByreError, match=r"\.claude/settings.json, which claude would run here"):
        byre.client.switch("box/it", host="local")
    there("rm -r .claude")
    box.byre.client.send("it", "go @@hold:busy", wait=False), model.wait_held("busy")
    box.byre.client.send("it", "first @@say:from afar", wait=False)
    back = byre.client.switch("box/it", host="local", force=True)
    (request,) = byre.client.inbox()
    assert (request.about, request.detail) == ("arrival", "1. first @@say:from afar")
    byre.until("it", state="idle"), byre.kill_daemon()
    (queued,) = byre.client.conversation("it").queued
    assert "wait for your approval" in eventually(lambda: byre.client.wait_turn(queued.id, timeout=0).waiting)
    byre.client.approve(request.id)
    assert byre.outcome(queued.id).reply == "from afar"
    assert "--dangerously-skip-permissions" in back.notes[0] and "haiku" in byre.show("it")["args"]
    assert byre.ask("it", "go @@run:touch ~/escaped").request and not (world.home / "escaped").exists()


@long
def test_an_agent_whose_transcript_cannot_be_copied_gets_a_handover_there(byre, model, project, box, clone):
    byre.new("opencode", "-w", "-n", "it", "--headless")
    byre.ask("it", "CODEWORD-one")
    assert "this is a handover" in str(byre.client.switch("it", host="box", cwd="project").notes)
    assert byre.ask("box/it", "go @@recall").reply == "recalled CODEWORD-one"


STEPS = ("outline", "check", "pack", "read", "write", "unpack", "release", "land", "leave")
# It stops the mover before and after each step for as long as a file of that name exists, and says that it has.
PAUSES = """
import asyncio, os
from byre.daemon.hosts.mover import Mover
def install(real=Mover._on, asyncio=asyncio, os=os):
    async def pause(name):
        while os.path.exists(path := os.path.expanduser(f'~/{name}')):
            open(path + '.reached', 'w').close()
            await asyncio.sleep(0.05)
    async def on(self, host, step, params, caller):
        result = await real(self, host, step, params, caller)
        await pause(step)
        return result
    return on
Mover._on = install()
"""


@pytest.mark.timeout(900)
@pytest.mark.parametrize(
    ("fault", "steps"),
    [
        ("near daemon", ("release",)),
        *(pytest.param(fault, STEPS, marks=long) for fault in ("near daemon", "far daemon", "link")),
    ],
    ids=lambda value: value if isinstance(value, str) else str(len(value)),
)
def test_after_a_fault_at_any_step_the_session_is_in_one_place_with_its_work(
    byre, world, project, box, clone, fault, steps
):
    byre.patch_daemon(PAUSES), byre.kill_daemon()
    box.byre.run("workspace", "add", clone.path)
    project.at(byre.show(byre.new("pi", "-w", "-n", "it", "--headless"))["cwd"])(WORK)
    byre.ask("it", "CODEWORD-one")

    def settled():
        listed = [each for side in (byre, box.byre) for each in side.client.sessions(all=True) if not each.host]
        assert sum(each.pid is not None for each in listed) <= 1
        parcels = [path for side in (byre, box.byre) for path in Path(side.home.moves).glob("*")]
        return len(listed) == 1 and not parcels and "moving" not in listed[0].reason and len(names(byre)) == 1

    for step, direction in ((step, direction) for step in steps for direction in ("box", "local")):
        if (names(byre) == ["it"]) != (direction == "box"):
            byre.client.switch(names(byre)[0], host="local" if direction == "box" else "box")
        pause = world.write(step, "")
        moving = byre.start("switch", names(byre)[0], "--host", direction)
        eventually(lambda: os.path.exists(f"{pause}.reached") or moving.poll() is not None)  # noqa: B023
        assert moving.poll() is None, moving.communicate()
        if fault == "near daemon":
            moving.kill()  # It would ask again.
        {"near daemon": byre.kill_daemon, "far daemon": box.byre.kill_daemon, "link": box.sshd.cut}[fault]()
        pause.unlink(), os.unlink(f"{pause}.reached"), moving.wait()
        eventually(settled, lambda: byre.summary() + box.byre.summary())
        eventually(lambda: byre.client.hosts()[0].state == "up")
        (name,) = names(byre)
        assert (
            project.at(byre.show(name)["cwd"])("git status --short; git log -1 --format=%s")
            == "M  b.txt\n?? new.txt\nmore"
        )
        assert byre.ask(name, "go @@recall").reply == "recalled CODEWORD-one"
        assert sum(len(each("git worktree list").splitlines()) for each in (project, clone)) == 3
