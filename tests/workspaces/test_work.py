"""Reading a checkout's work, and telling whether two would merge."""

import pytest

from byre.git import snapshot
from byre.git.work import conflicts_between, render


def test_work_is_committed_staged_modified_and_untracked_and_reading_it_writes_nothing(bench, monkeypatch):
    monkeypatch.setattr(snapshot, "LARGEST_FILE", 1000)
    task = bench.add().commit("echo 1 > committed; git mv a.txt moved.txt")
    bench.main.commit("echo later > later")
    task(
        "echo 2 > staged; git add staged; rm b.txt; mkdir b.txt; echo 3 > 'b.txt/-new\né'; echo hidden > .env;"
        "printf '\\0' > logo; seq 1000 > large; git init -q inner; echo 4 > \"$(printf 'latin\\351')\""
    )
    before = bench.main.everything(), task.everything()
    assert [(f.path, f.status, f.added, f.removed, f.opaque) for f in bench.work(task).files] == [
        ("b.txt", "deleted", 0, 1, None),
        ("b.txt/-new\né", "added", 1, 0, None),
        ("committed", "added", 1, 0, None),
        ("inner", "added", 0, 0, "repository"),
        ("large", "added", 0, 0, "large"),
        ("latin\ufffd", "added", 1, 0, None),
        ("logo", "added", 0, 0, "binary"),
        ("moved.txt", "renamed", 0, 0, None),
        ("staged", "added", 1, 0, None),
    ]
    assert (bench.main.everything(), task.everything()) == before


def test_a_patch_past_the_limit_ends_with_a_whole_file(bench):
    task = bench.add()
    task("echo small > c; seq 100000 > d")
    work = bench.work(task)
    text, truncated = render(bench.scratch(task), work.fork, work.snapshot.commit, (), (), 1000, plain=True)
    assert truncated and text.endswith(b"+small\n")


def test_the_users_own_worktree_is_compared_with_the_main_branch_and_a_new_repository_with_nothing(bench):
    bench.main("git worktree add -q ../own")
    own = bench.main.at(bench.home / "own").commit("echo 1 > one")
    assert (bench.work(own).base, bench.work(own).touched) == ("refs/heads/main", {"one"})
    bench.main("git switch -q --orphan empty; echo 2 > two")
    assert bench.work(bench.main).touched == {"two"}


@pytest.mark.parametrize(
    ("ours", "theirs", "files"),
    [
        ("sed -i.local 1s/1/x/ a.txt", "sed -i.local 1s/1/y/ a.txt; git commit -qam y", ["a.txt"]),
        ("sed -i.local 1s/1/x/ a.txt", "sed -i.local 20s/2/y/ a.txt", []),
        ("echo x > 'new é'", "echo y > 'new é'", ["new é"]),
        ("echo same > new", "echo same > new", []),
        ("rm b.txt", "echo y > b.txt", ["b.txt"]),
        ("echo x > d", "mkdir d; echo y > d/f", ["d"]),
    ],
)
def test_work_clashes_where_git_could_not_merge_it(bench, ours, theirs, files):
    one, other = bench.add("one"), bench.add("other")
    one(ours), other(theirs)
    assert conflicts_between(bench.scratch(one), bench.work(one), bench.work(other)) == files


def test_what_the_base_did_in_between_is_no_clash_except_with_the_main_checkout(bench):
    early = bench.add("early")
    bench.main.commit("echo main > b.txt")
    late = bench.add("late")
    early("echo early > b.txt; echo same > c"), late("echo same > c")
    assert conflicts_between(bench.scratch(early), bench.work(early), bench.work(late)) == []
    assert conflicts_between(bench.scratch(early), bench.work(early), bench.work(bench.main)) == ["b.txt"]
