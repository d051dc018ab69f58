"""The ways in which real repositories are set up. Each goes from `new -w` to a merge, and leaves nothing behind."""

from pathlib import Path

import pytest

from byre.model.errors import ByreError
from rig import require
from rig.byre import Byre
from rig.checkout import FIRST, Checkout, hook
from rig.work import close, diff, merge, start
from rig.world import World

COMMIT = "git add -A; git commit -qm more"
PLAIN = f"git init -q top; cd top; mkdir sub; {FIRST}; echo s > sub/s; {COMMIT}"
SOURCE = f"{PLAIN}; cd ..; mv top source; git -C source config uploadpack.allowFilter true"
BARE = f"{SOURCE}; git clone -q --bare source .bare; echo 'gitdir: ./.bare' > .git"
FILTERED = "echo '*.txt filter=%s' > .gitattributes; git add --renormalize .; " + COMMIT

# How each is made, the folder to start in, and the checkout of main.
LAYOUTS = {
    "git-crypt": (f"{PLAIN}; git-crypt init; {FILTERED % 'git-crypt diff=git-crypt'}", "top", "top"),
    "git-lfs": (f"{PLAIN}; git lfs install --local; {FILTERED % 'lfs diff=lfs merge=lfs -text'}", "top", "top"),
    "a filter": (
        f"{PLAIN}; git config filter.x.clean 'tr 0-9 A-J'; git config filter.x.smudge 'tr A-J 0-9'; {FILTERED % 'x'}",
        "top",
        "top",
    ),
    "the root of a bare layout": (f"{BARE}; git worktree add -q top main", ".", "top"),
    "a checkout in a bare layout": (f"{BARE}; git worktree add -q top main", "top/sub", "top"),
    "a bare layout with no checkout": (BARE, ".", None),
    "a bare repository": (f"{SOURCE}; git clone -q --bare source top.git", "top.git", None),
    "a worktree of the user's": (
        f"{SOURCE}; cd source; git switch -qc other; git worktree add -q ../top main",
        "top",
        "top",
    ),
    "a submodule": (
        f"{SOURCE}; git init -q outer; cd outer; git -c protocol.file.allow=always submodule -q add ../source top",
        "outer/top",
        "outer/top",
    ),
    "a repository with an untidy submodule": (
        f"{SOURCE}; {PLAIN}; git -c protocol.file.allow=always submodule -q add ../source lib; {COMMIT}; "
        "git config submodule.recurse true; git config submodule.lib.ignore dirty; touch lib/built",
        "top",
        "top",
    ),
    "a separate git folder": (f"{SOURCE}; git clone -q --separate-git-dir store source top", "top/sub", "top"),
    "a link for .git": (f"{PLAIN}; mv .git ../store; ln -s ../store .git", "top", "top"),
    "a linked folder": (f"{PLAIN}; ln -s top ../link", "link/sub", "top"),
    "core.worktree": (f'{PLAIN}; git config core.worktree "$PWD"', "top", "top"),
    "settings for each worktree": (
        f'{PLAIN}; git config extensions.worktreeConfig true; git config --worktree core.worktree "$PWD"',
        "top",
        "top",
    ),
    "a sparse checkout": (f"{PLAIN}; git sparse-checkout set --sparse-index elsewhere", "top", "top"),
    "a partial clone": (f'{SOURCE}; git clone -q --filter=blob:none --sparse "file://$PWD/source" top', "top", "top"),
    "a shallow clone": (
        f'{SOURCE}; git -C source commit -q --allow-empty -m 2; git clone -q --depth 1 "file://$PWD/source" top',
        "top",
        "top",
    ),
    "borrowed objects": (f"{SOURCE}; git clone -q --shared source top", "top", "top"),
    "sha256": (f"export GIT_DEFAULT_HASH=sha256; {PLAIN}", "top", "top"),
    "unusual settings": (
        f"{PLAIN}; for pair in core.splitIndex=true feature.manyFiles=true core.autocrlf=input core.fileMode=false "
        "color.ui=always log.showSignature=true merge.autoStash=true diff.noprefix=true commit.cleanup=strip "
        "core.editor=false branch.main.mergeOptions=--no-commit status.branch=true; "
        'do git config "${pair%=*}" "${pair#*=}"; done',
        "top",
        "top",
    ),
}
# byre takes no path for these that it does not take for another.
ALIKE = ("a filter", "a bare repository", "a link for .git", "core.worktree", "a shallow clone", "borrowed objects")


@pytest.fixture(scope="module")
def byre(npm_packages):
    """One daemon serves them all."""
    with World(npm_packages=npm_packages) as world, Byre(world) as byre:
        yield byre
        assert "Traceback" not in byre.log(), byre.log()


@pytest.fixture
def place(byre, tmp_path):
    return Checkout(tmp_path.resolve(), byre.env)


@pytest.mark.parametrize("layout", [pytest.param(name, marks=[pytest.mark.long] * (name in ALIKE)) for name in LAYOUTS])
def test_work_goes_from_a_new_worktree_into_main_in(byre, place, layout):
    script, folder, top = LAYOUTS[layout]
    if layout.startswith("git-"):
        require(layout)
    place(script)
    session = start(byre, layout, cwd=str(place.path / folder))
    assert session["cwd"].endswith("/sub") == folder.endswith("/sub")
    task = place.at(session["cwd"].removesuffix("/sub"))
    assert task("tail -1 a.txt; git status --porcelain") == "20"
    task("echo 21 >> a.txt; mkdir new; echo 22 > new/c.txt")
    assert [file["path"] for file in diff(byre, layout)["files"]] == ["a.txt", "new/c.txt"]

    # main moves on, so that this is a true merge, and one that a hook has a say in.
    task('git update-ref refs/heads/main "$(git commit-tree -p main -m later main^{tree})"')
    task(hook("commit-msg", 'printf "\\n\\nChecked" >> "$1"'))
    assert merge(byre, layout, commit=True, close=True)["notes"] == [f"removed the worktree {task.path} and its branch"]
    there = place.at(place.path / (top or folder))
    assert there("git log -1 --format=%b main; git rev-list --merges --count main").split() == ["Checked", "1"]
    assert there("git ls-tree --name-only main new/") == "new/c.txt"
    if top:
        assert there("tail -1 a.txt; git status --porcelain") == "21"
    if layout.startswith("git-"):
        assert there("cat new/c.txt") == "22" != there("git cat-file blob main:new/c.txt")


def test_git_may_be_told_to_find_no_bare_repository_by_itself(byre, place):
    place(f"{PLAIN}; printf '[include]\npath = ~/.gitconfig\n[safe]\nbareRepository = explicit' > ../settings")
    origin = {"env": byre.env | {"GIT_CONFIG_GLOBAL": f"{place.path}/settings"}}
    place.at(start(byre, "explicit", cwd=f"{place.path}/top", origin=origin)["cwd"]).commit("echo 1 > one")
    assert "kept the branch" in close(byre, "explicit")
    assert merge(byre, "explicit", origin=origin)["files"] == ["one"]


def test_a_checkout_stands_although_its_hook_fails_and_is_taken_back_if_a_filter_does(byre, place):
    place(f"{PLAIN}; {hook('post-checkout', 'echo $1 $3 > seen.local; echo no such tool; exit 1')}")
    top = place.at(place.path / "top")
    session = start(byre, "hooked", cwd=str(top.path))
    assert session["notes"] == ["the post-checkout hook failed with status 1: no such tool"]
    assert (Path(session["cwd"]) / "seen.local").read_text() == f"{'0' * 40} 1\n"
    assert close(byre, "hooked").startswith("removed")

    top("git config filter.x.required true; git config filter.x.clean cat; git config filter.x.smudge false")
    top(FILTERED % "x")
    before = top.state()
    with pytest.raises(ByreError, match=r"(?s)no worktree was made.*smudge filter x failed"):
        start(byre, "filtered", cwd=str(top.path))
    assert top.state() == before


def test_a_filter_that_gives_another_blob_each_time_is_not_taken_for_a_change(byre, place):
    place(f"{PLAIN}; git config filter.x.clean 'echo $$; cat'; git config filter.x.smudge 'tail -n +2'")
    task = place.at(start(byre, "salted", cwd=f"{place.path}/top")["cwd"])
    task("echo 'secret filter=x' > .gitattributes; echo word > secret")
    merge(byre, "salted", commit=True)
    assert place("cat top/secret") == "word"


def test_the_users_own_checkouts_are_compared_with_the_right_branch(byre, place):
    place(f"{BARE}; git worktree add -q -b own own; git clone -q --separate-git-dir store source apart")
    place.at(place.path / "own").commit("echo 1 > one")
    for name in ("own", "apart"):
        start(byre, name, cwd=f"{place.path}/{name}", worktree=False)
    assert [(found["base"], len(found["files"])) for found in (diff(byre, "own"), diff(byre, "apart"))] == [
        ("main", 1),
        ("HEAD", 0),
    ]
    assert merge(byre, "own")["files"] == ["one"]
    start(byre, "at the root", cwd=str(place.path), worktree=False)
    assert "is a bare repository" in byre.refusal("diff", "at the root")
