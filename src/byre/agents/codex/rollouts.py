"""Codex's transcripts, and which of them a process is on."""

import re
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from pathlib import Path

from byre.agents import foreign_json
from byre.agents.shapes import at
from byre.model.facts import Conversation, WorksIn

ID = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")
_ROLLOUT = re.compile(rf"rollout-.*?({ID.pattern}).*\.jsonl")


def thread_of(path: Path) -> str | None:
    """None for a sub-agent's."""
    found = _ROLLOUT.fullmatch(path.name)
    return found[1] if found and path.is_file() and not _is_subagent(path) else None


def find(store: Path, conversation: str, *, anywhere: bool = True) -> Path | None:
    if not ID.fullmatch(conversation):
        return None
    days = ["**"]
    if conversation[14] == "7":
        # Such an id begins with its time of birth, and the file lies under that day in some time zone.
        with suppress(ValueError, OverflowError):
            born = datetime.fromtimestamp(int(conversation[:13].replace("-", ""), 16) / 1000, UTC)
            days = [f"{born + timedelta(days=shift):%Y/%m/%d}" for shift in (0, -1, 1)] + days * anywhere
    for day in days:
        if paths := list(store.glob(f"sessions/{day}/rollout-*-{conversation}*.jsonl")):
            return max(paths)
    return None


def current(files: list[Path]) -> Conversation | None:
    """Codex keeps earlier threads open after /new, /fork and /resume, but takes a fresh lock on the one it turns to.

    The lock is there before the first message, and the hidden thread that writes titles has none.
    Versions without locks are on the rollout that they wrote last.
    """
    rollouts = {found[1]: path for path in sorted(files) if (found := _ROLLOUT.fullmatch(path.name))}
    locks = {path.stem: path for path in files if path.parent.name == "thread-writer-locks" and ID.fullmatch(path.stem)}
    marks = locks or rollouts
    for thread in sorted(marks, key=lambda thread: _modified(marks[thread]), reverse=True):
        rollout = rollouts.get(thread)
        if rollout is None and not any(map(_is_in_turn, rollouts.values())):
            return Conversation(thread)
        if rollout is not None and not _is_subagent(rollout):
            return Conversation(thread, str(rollout))
    return None


def is_of_a_subagent(path: Path) -> bool:
    return bool(_ROLLOUT.fullmatch(path.name)) and _is_subagent(path, if_unwritten=False)


def worktree_of(store: Path, conversation: Conversation) -> list[WorksIn]:
    """The one that `--worktree` made. Until there is a transcript, only a note in its git folder tells."""
    for link in () if conversation.transcript else store.glob("worktrees/*/*/.git"):
        with suppress(OSError):
            folder = link.parent / link.read_text(errors="replace").removeprefix("gitdir: ").strip()
            if at(foreign_json.read(folder / "codex-thread.json"), "ownerThreadId") == conversation.id:
                return [WorksIn(str(link.parent))]
    return []


def _modified(path: Path) -> int:
    try:
        return path.stat().st_mtime_ns
    except OSError:
        return 0


def _is_in_turn(path: Path) -> bool:
    """A lock that appears in mid-turn with no rollout yet is a sub-agent's: a person cannot start a thread then."""
    try:
        with path.open("rb") as file:
            file.seek(max(0, path.stat().st_size - 65536))
            marks = re.findall(
                rb'"payload":\{"type":"(task_started|task_complete|turn_aborted|function_call)"', file.read()
            )
    except OSError:
        return False
    return bool(marks) and marks[-1] in (b"task_started", b"function_call")


def _is_subagent(path: Path, *, if_unwritten: bool = True) -> bool:
    try:
        with path.open("rb") as file:
            first = file.readline(1 << 20)
    except OSError:
        return False
    if (header := foreign_json.parse(first)) is None:
        return if_unwritten and not first.endswith(b"\n")  # Not written yet, and so not known to be a person's.
    source = at(header, "payload", "source")
    return isinstance(source, dict) and ("subagent" in source or "internal" in source)
