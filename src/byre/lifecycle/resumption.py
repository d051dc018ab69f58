"""Where a session's next run takes up its conversation, or why it cannot. All of this blocks."""

import os
import shlex
from pathlib import Path

from msgspec import Struct

from byre.agents import matching
from byre.agents.adapter import Adapter
from byre.agents.catalog import Agent
from byre.agents.program import require_folder
from byre.agents.transcript_facts import is_provably_empty
from byre.model.errors import ByreError
from byre.model.records import LaunchSpec, SessionRecord


class Start(Struct, frozen=True):
    conversation: str | None = None
    transcript: Path | None = None
    fork: bool = False
    follows_failure: bool = False  # The last run never got ready.
    reported: tuple[str, ...] = ()  # The command with which the program asked to be resumed.


def where_to_start(record: SessionRecord, spec: LaunchSpec, agent: Agent, store: str | None, fork: bool) -> Start:
    """`store` is the one that the next run's environment leads to."""
    adapter, conversation = agent.adapter, record.conversation
    if spec.began_in and not os.path.isdir(spec.cwd):  # The agent has removed its own worktree.
        spec.cwd, spec.began_in = spec.began_in, None
    repoint = f"byre workspace repoint {shlex.quote(spec.cwd)} NEW_FOLDER"
    require_folder(spec.cwd, f"put it back, or if it has moved, run `{repoint}` and try again")
    if fork and not adapter.can_fork:
        raise ByreError("unsupported", f"{agent.name} cannot fork a conversation")
    if not (adapter.resumes and (conversation or adapter.reader or fork)):
        return Start(reported=record.resume.argv if record.resume and spec.mode == "terminal" else ())
    spoken = bool(conversation and (record.first_prompt or record.spoken))
    stays = (
        not (store and spec.store)
        or adapter.is_recorded
        or os.path.realpath(store) == os.path.realpath(spec.store or "")
    )
    transcript = _transcript(agent, store, conversation, record.transcript if stays else None)
    if not (stays or transcript) and (spoken or record.forked_from):
        raise ByreError(
            "conflict",
            f"its conversation is in {spec.store}, and with these variables {agent.name} would look in {store}. "
            "Leave them as they were, or start a new session with them",
        )
    if conversation and not (adapter.reader and store):
        return Start(conversation, fork=fork) if spoken or record.forked_from else Start()
    if transcript and _was_cut_off_unwritten(record, adapter, transcript):
        return Start()
    if transcript and (record.first_prompt or not is_provably_empty(adapter, transcript)):
        return Start(conversation, transcript, fork or (record.moved and adapter.keeps_folder and adapter.can_fork))
    if conversation and record.transcribed and adapter.acp is not None and not (transcript or record.transcript):
        return Start(conversation, fork=fork)  # byre has never seen its store, so the agent must say.
    if conversation and record.transcribed:
        raise ByreError("missing", f"the transcript of conversation {conversation} is no longer in {store}")
    # A fork has no transcript of its own until its first message.
    if source := _transcript(agent, store, record.forked_from, None):
        return Start(record.forked_from, source, fork=True)
    if fork:
        raise ByreError("conflict", "there is no conversation to fork yet; start a new session")
    return Start()


def _was_cut_off_unwritten(record: SessionRecord, adapter: Adapter, transcript: Path) -> bool:
    """Its agent died before it had written its first message down, and has since refused to resume what there is."""
    is_refused = record.run.again and record.run.stop is not None and record.run.stop.state == "error"
    if not (is_refused and record.first_prompt and adapter.reader) or record.transcribed or record.forked_from:
        return False
    return not matching.first_prompt(adapter.reader, transcript)


def _transcript(agent: Agent, store: str | None, conversation: str | None, known: str | None) -> Path | None:
    if not (conversation and store):
        return None
    return (
        Path(known) if known and agent.adapter.has(Path(known)) else agent.adapter.transcript(Path(store), conversation)
    )
