"""What a turn did is taken back exactly, with real git and no daemon."""

import os
import random
import time

import pytest

from byre.git.program import Git
from byre.model.errors import ByreError
from byre.undo import reading, recording, store
from byre.undo.applying import apply_to_files, apply_to_git
from byre.undo.records import Effect, OpenTurn, PastTurn
from byre.undo.reverting import Reversal
from rig.checkout import FIRST, Checkout

GC = "git reflog expire --expire=now --all; git gc -q --prune=now"


class Desk:
    def __init__(self, home):
        (home / "repo").mkdir()
        (home / ".gitconfig").write_text("[user]\nname = T\nemail = t@example.com\n")
        self.do = Checkout(home / "repo", {"HOME": str(home), "PATH": os.environ["PATH"]})
        self.do.commit(f"git init -qb main; {FIRST}; mkdir d; echo deep > d/deep.txt")
        self.git = Git.find(str(self.do.path), self.do.env, temporary=str(home))
        self.store = store.Store(str(home / "undo/checkpoints.db"))

    def turn(self, script, quicker=""):
        """`quicker` is what the agent has done before the checkpoint is taken."""
        time.sleep(0.02 * bool(quicker))  # Files are stamped by a coarse clock.
        opened = OpenTurn(None, "", self.git.folder, time.time())
        time.sleep(0.02 * bool(quicker))
        self.do(quicker)
        recording.take_before(self.git, self.store, opened, has_begun=bool(quicker))
        self.do(script)
        past = PastTurn(self.store.next_number("s"), None, "", opened.top, None, opened.began, time.time(), Effect())
        past.unsure = opened.unsure
        latest = recording.take_after(self.git, self.store, opened.before, past, None)
        self.store.save(("s", past), (opened.top, latest))
        return past

    def toggle(self, past):
        """Returns the files that overlapped."""
        reversal = Reversal(self.git, self.store, None)
        past.last = reversal.reverse(past)
        reversal.require_room()
        apply_to_git(self.git, reversal.total)
        assert apply_to_files(self.git.folder, self.store, reversal.total, self.git.folder) == []
        return reversal.overlaps

    def state(self):
        return self.do.files(), self.do("git status --porcelain")


@pytest.fixture
def desk(tmp_path):
    return Desk(tmp_path.resolve())


DIRTY = "echo mine >> a.txt; echo notes > notes.txt; chmod 600 notes.txt; mkdir n; echo n > n/n"
CRLF = "printf '*.txt text eol=crlf\\n' > .gitattributes; git add -A; git commit -qm eol; rm *.txt; git checkout -q ."


@pytest.mark.parametrize(
    ("before", "script"),
    [
        (DIRTY, "git checkout -q .; git clean -fdq"),
        (DIRTY, "rm -rf ./*"),
        (DIRTY, "git stash -qu"),
        (DIRTY, "echo more >> notes.txt; git add -A"),
        (f"{DIRTY}; git add a.txt", "git mv b.txt c.txt; echo x >> a.txt"),
        ("", "chmod +x a.txt; rm b.txt; ln -s nowhere b.txt"),
        ("", "rm -r d a.txt; echo file > d; mkdir -p a.txt/in; echo x > a.txt/in/x"),
        ("", "mv d e; ln -s e d"),
        ("", "printf x > \"$(printf 'caf\\351\\n\"*')\"; echo > ':(glob)x'; : > empty"),
        ("", "cp -p b.txt .git/was; echo c > b.txt; touch -r .git/was b.txt"),
        ("git update-index --assume-unchanged a.txt; echo mine >> a.txt", "echo theirs > a.txt"),
        ("echo notes > notes.txt", "echo notes.txt >> .gitignore; echo changed > notes.txt"),
        ("mkdir n; echo n > n/n", "cd n; git init -q; echo m > n; cd ..; rm -rf n/.git"),
        (CRLF, "echo x >> a.txt; rm b.txt"),
        ("git checkout -q --orphan none; git rm -rq --cached .", "rm a.txt; echo x > new"),
        ("", "for n in $(seq 300); do echo $n > f$n; done; rm a.txt"),
    ],
)
def test_undo_gives_what_was_there_and_redo_what_the_turn_left(desk, before, script):
    desk.do(before)
    first = desk.state()
    past = desk.turn(script)
    second = desk.state()
    assert first != second and not past.gaps
    assert not desk.toggle(past) and desk.state() == first
    assert not desk.toggle(past) and desk.state() == second


def test_a_checkpoint_writes_nothing_to_the_repository_and_outlives_its_history(desk):
    desk.do(DIRTY)
    files, own = desk.do.files(), desk.do.at(desk.do.path / ".git").everything()
    past = desk.turn("rm a.txt b.txt notes.txt")
    assert desk.do.at(desk.do.path / ".git").everything() == own
    desk.do(f"git commit -qa --amend -m other; {GC}")
    desk.toggle(past)
    assert (desk.do.files(), (desk.do.path / "notes.txt").stat().st_mode & 0o777) == (files, 0o600)


def test_later_edits_stay_unless_they_overlap_and_then_redo_brings_them_back(desk):
    past = desk.turn("sed -i 2s/2/two/ a.txt; echo new > new.txt")
    desk.do("sed -i 19s/19/nineteen/ a.txt; echo mine > b.txt; chmod 600 a.txt")
    assert not desk.toggle(past)
    assert desk.do("sed -n '2p;19p' a.txt; cat b.txt; ls; ls -l a.txt | cut -c1-10").split() == [
        *("2", "nineteen", "mine", "a.txt", "b.txt", "d", "-rw-------")
    ]
    desk.toggle(past)
    desk.do("sed -i 2s/two/zwei/ a.txt; echo mine >> new.txt")
    edited = desk.state()
    assert desk.toggle(past) == {b"a.txt", b"new.txt"}
    assert desk.do("sed -n '2p;19p' a.txt").split() == ["2", "nineteen"]
    assert not desk.toggle(past) and desk.state() == edited


def test_what_is_not_covered_is_named_and_never_deleted(desk):
    desk.do("echo KEY > .env; mkdir out; echo old > out/old; git init -q inner; echo i > inner/i")
    large = reading.LARGEST_FILE + 1
    past = desk.turn(f": > .gitignore; echo more >> .env; rm -rf inner/.git; head -c {large} /dev/zero > large")
    assert past.gaps == {
        b".env": "ignored",
        b"out/old": "ignored",
        b"inner/i": "repository",
        b"inner/": "repository",
        b"large": "large",
    }
    desk.toggle(past)
    assert {".env", "out/old", "inner/i", "large"} <= desk.do.files().keys()


def test_nothing_is_written_through_a_link_or_over_what_could_not_be_saved(desk, tmp_path):
    past = desk.turn("rm -r d b.txt")
    desk.do(f"mkdir {tmp_path}/outside; ln -s {tmp_path}/outside d")
    with pytest.raises(ByreError, match="where d is now"):
        desk.toggle(past)
    past.last = None
    desk.do(f"rm d; head -c {reading.LARGEST_FILE + 1} /dev/zero > b.txt")
    with pytest.raises(ByreError, match=r"no room for b\.txt"):
        desk.toggle(past)


def test_a_checkpoint_that_comes_late_is_corrected_and_says_which_files_it_is_unsure_of(desk):
    desk.do(DIRTY)
    desk.turn("true")
    desk.do("echo by hand > d/deep.txt")
    first = desk.state()
    past = desk.turn("echo later > b.txt", quicker="rm notes.txt; git checkout -q a.txt")
    assert sorted(past.unsure) == [b"a.txt", b"notes.txt"]
    desk.toggle(past)
    assert desk.state() == first


def test_small_edits_to_a_long_file_add_little_and_the_oldest_turns_make_room(desk, monkeypatch):
    words = random.Random(1)
    (desk.do.path / "long").write_text("".join(f"{words.random()}\n" for _ in range(50_000)))
    desk.turn("echo first > b.txt")
    desk.store.trim(set())
    size = desk.store.size
    for number in range(10):
        desk.turn(f"sed -i '{number * 4000 + 1}i inserted' long")
    desk.store.trim(set())
    assert desk.store.size - size < 300_000

    for _ in range(4):
        last = desk.turn("head -c 500000 /dev/urandom > long")
    monkeypatch.setattr(store, "LARGEST", 2_000_000)
    desk.store.trim(set())
    expired = [bool(turn.failure) for turn in desk.store.load(PastTurn, "s")]
    assert (desk.store.size < 2_000_000, expired[0], expired[-1], expired) == (True, True, False, sorted(expired)[::-1])
    assert not desk.toggle(last)
