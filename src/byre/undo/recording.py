"""The blocking halves of recording a turn: the checkpoint before it, and what it did."""

from itertools import takewhile

from byre.git import packs
from byre.git.program import Git
from byre.model.workspace import Worktree
from byre.system.threads import taking_turns
from byre.undo import reading
from byre.undo.comparing import compare, rewind
from byre.undo.records import Change, Checkpoint, Effect, OpenTurn, PastTurn, alike
from byre.undo.store import Store

_MOST_GAPS = 200


def take_latest(git: Git, store: Store) -> None:
    store.save((git.folder, reading.take(git, store, store.one(Checkpoint, git.folder))))


@taking_turns()
def take_before(git: Git, store: Store, opened: OpenTurn, *, has_begun: bool) -> None:
    earlier = store.one(Checkpoint, git.folder)
    opened.before = reading.take(git, store, earlier)
    if has_begun:
        opened.unsure = rewind(git, store, earlier, opened.before, opened.began)


@taking_turns()
def take_after(git: Git, store: Store, before: Checkpoint, turn: PastTurn, own: Worktree | None) -> Checkpoint:
    """Fills in what the turn did. `own` is the checkout, if it is a worktree that byre made."""
    after = reading.take(git, store, before)
    found = compare(git, store, before, after)
    turn.work = Effect(found.changes, after.branch)
    turn.gaps = dict(list(found.gaps.items())[:_MOST_GAPS])
    folders = (path for path, seen in after.files.items() if seen.gap == "ignored" and path.endswith(b"/"))
    turn.ignored_folders = sorted(folders, key=len)[:_MOST_GAPS]
    unsure = set(turn.unsure)
    turn.unsure = [path for path, at in found.changed_at.items() if path in unsure or at > turn.ended]
    stays = before.branch == after.branch and before.head == after.head
    if before.head and after.head and (stays or (own and _keep_commits(git, store, before, after, turn, own))):
        turn.work.heads, turn.work.index = (before.head, after.head), found.index
    else:
        turn.keeps_commits = not stays
    if not stays and _was_merged_into(git, before.head):
        turn.shared_with.append("`byre merge`")
    return after


def _was_merged_into(git: Git, since: str | None) -> bool:
    log = git.maybe("log", "--walk-reflogs", "-100", "--no-show-signature", "--format=%H %gs", "HEAD", "--") or ""
    moves = takewhile(lambda move: move[0] != since, (line.partition(" ") for line in log.split("\n")))
    return any(action.startswith("byre merge") for _, _, action in moves)


def compare_without_git(store: Store, before: Checkpoint, turn: PastTurn) -> None:
    """For a turn that broke its checkout. What was uncommitted exists nowhere else."""
    saved = {path: seen.version for path, seen in before.files.items() if seen.version}
    now = reading.Disk(turn.top, store).read(saved)
    changes = (Change(path, saved[path], now[path].version) for path in sorted(saved))
    turn.work = Effect([change for change in changes if not alike(change.old, change.new)])


def _keep_commits(git: Git, store: Store, before: Checkpoint, after: Checkpoint, turn: PastTurn, own: Worktree) -> bool:
    if not (before.branch == after.branch == own.branch and own.made_branch and git.commit_of(before.head or "")):
        return False
    not_base = f"^{git.commit_of(own.base) or own.start}"
    made = git.line("rev-list", "--topo-order", f"{before.head}..{after.head}", not_base, "--").split()
    content = packs.pack(git, f"{before.head}...{after.head}", not_base, limit=reading.MOST_BYTES)
    turn.first_commit, turn.pack = made[-1] if made else None, store.add(content) if content else None
    return content is not None
