"""Random turns, edits by hand, undos, redos, discards, collections and daemon kills.

`SEEDS=100 STEPS=200` makes it a long run, and `FIRST_SEED` repeats a failure.
"""

import re

import pytest
from workspaces.test_nothing_is_lost import FIRST_SEED, SEEDS, STEPS, Run

from rig.work import agent, turn

GC = "git reflog expire --expire=now --all; git gc -q --prune=now"


class Night(Run):
    def __init__(self, byre, project, seed):
        super().__init__(byre, project, seed)
        self.work, self.by_hand, self.undos = project.at(agent(byre, "it", "-w")["cwd"]), set(), 0
        self.made = 0

    def state(self):
        return self.work.files(), self.work("git rev-parse HEAD")

    def present(self):
        return set(re.findall(r"line-\d+-", str(self.work.files())))

    def script(self):
        self.made += 1
        line, path = f"line-{self.made}-", self.random.choice(["a.txt", "a.txt", "b.txt", "notes", "d/new"])
        place = self.random.randint(1, 20) if path == "a.txt" else 1
        return (
            line,
            f"mkdir -p d; echo >> {path}; sed -i '{place}i {line}' {path}; grep -q {line} {path}",
        )

    def edit_by_hand(self):
        line, script = self.script()
        self.history.append(f"by hand: {script}")
        self.work(script)
        self.by_hand.add(line)

    def take_turn(self):
        commit = "git add -A; git commit -qm work"
        ending = self.random.choice(
            ["true", "true", commit, f"{commit} --amend", "rm -rf d notes", "git checkout -q ."]
        )
        script = f"{self.script()[1]}; {ending}".replace("--amend", "--amend" * self.has_commits())
        self.history.append(f"turn: {script}")
        before = self.state()
        turn(self.byre, "it", script)
        after = self.state()
        if after != before and self.random.random() < 0.4:
            assert "refused" not in self.plain("sessions.undo") and self.state() == before
            assert "refused" not in self.plain("sessions.redo") and self.state() == after

    def has_commits(self):
        return bool(self.work("git rev-list main..HEAD"))

    def plain(self, method, **params):
        return self.call(method, session="it", key=f"key-{len(self.history)}", **params)

    def toggle(self):
        """Whatever it overwrites, the opposite brings back. Unforced, it takes no edit that was made by hand."""
        verb, opposite = self.random.choice([("undo", "redo")] * 2 + [("redo", "undo")])
        turns = self.byre.call("sessions.turns", session="it")
        far = {"to": self.random.randint(0, len(turns))} if verb == "undo" and self.random.random() < 0.3 else {}
        before, force = self.state(), self.random.random() < 0.5
        done = self.plain(f"sessions.{verb}", force=force, **far)
        if "refused" in done:
            assert self.state() == before
            return
        self.undos += 1
        later = [each["number"] for each in turns if each["number"] > done["turns"][0] and not each["undone"]]
        if verb == "undo" or not later:
            after = self.state()
            back = {"to": done["turns"][0] - 1} if opposite == "undo" else {}
            assert "refused" not in self.plain(f"sessions.{opposite}", **back) and self.state() == before
            if self.random.random() < 0.6:
                assert "refused" not in self.plain(f"sessions.{verb}", **far) and self.state() == after

    def discard(self):
        before = self.state()
        assert "refused" not in self.call("sessions.close", session="it", discard=True)
        self.project(GC)
        assert "refused" not in self.call("sessions.resume", session="it") and self.state() == before

    def collect(self):
        self.history.append("gc")
        self.project(GC)

    def step(self):
        weights = {self.take_turn: 6, self.edit_by_hand: 4, self.toggle: 5, self.discard: 1, self.collect: 1}
        (action,) = self.random.choices([*weights], [*weights.values()])
        if self.random.random() < 0.12:
            with self.killing():
                action()
        else:
            action()


@pytest.mark.timeout(180 + STEPS * 4)
@pytest.mark.parametrize("seed", range(FIRST_SEED, FIRST_SEED + SEEDS))
def test_undo_then_redo_changes_nothing_and_no_edit_is_beyond_reach(byre, project, seed):
    night = Night(byre, project, seed)
    try:
        for _ in range(STEPS):
            night.step()
        # Every edit by hand is on the disk, or comes back by undoing or by redoing.
        seen = night.present()
        for verb in ("redo", "undo", "redo"):
            while "refused" not in night.plain(f"sessions.{verb}", force=True):
                seen |= night.present()
        assert night.by_hand <= seen and night.by_hand and night.undos
    except AssertionError as error:
        error.add_note("\n".join(night.history))
        raise
