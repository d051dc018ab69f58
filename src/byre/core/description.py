"""A session's record as every interface shows it."""

import shlex

from byre.model.names import one_line
from byre.model.records import SessionRecord, background_work, derive_state
from byre.model.session import Session as SessionInfo
from byre.model.workspace import WorkspaceRecord


def describe(
    record: SessionRecord, place: WorkspaceRecord | None, queued: int, turn: str | None, viewers: int, *, driven: bool
) -> SessionInfo:
    run, spec, is_running = record.run, record.spec, record.run.stop is None
    ending, workspace = run.evidence.ending, place and place.describe()
    command = spec.args[-1] if record.service else shlex.join(spec.args) if run.plain else ""
    work = None if record.owner else place  # A service or a shell has none of its own.
    return SessionInfo(
        id=record.id,
        name=record.name or record.default_name,
        agent=run.guest or spec.agent,
        mode=spec.mode,
        state=record.state,
        reason=f"moving to {record.leaving.to}" if record.leaving else one_line(derive_state(run)[1], 500),
        since=record.since,
        unread=record.attention.unread,
        cwd=spec.cwd,
        conversation=record.conversation,
        pid=run.process.pid if run.process and is_running else None,
        created=record.created,
        parent=record.parent,
        inside=spec.agent if run.guest else None,
        pane=run.place.label if run.place and is_running else None,
        title=(spec.earlier and spec.earlier.title) or record.first_prompt or run.title or one_line(command),
        branch=record.branch or (workspace.branch if workspace else None),
        closed=record.state == "ended" and run.intent == "close",
        exit_code=run.exit.code if run.exit else None,
        background=background_work(run),
        viewers=viewers,
        driven=driven,
        queued=queued,
        resets_at=ending.resets_at if ending and ending.limited else None,
        usage=record.usage,
        colour=record.colour,
        order=record.order or record.number,
        workspace=place.id if place and place.is_listed else None,
        root=workspace.root if workspace else None,
        base=workspace.base if workspace else None,
        changes=work.changes if work else None,
        unmerged=bool(work and record.state == "ended" and work.has_unmerged_work),
        check=work.check.result.state if work and work.check else None,
        pull_request=work.pull_request.shown if work and work.pull_request else None,
        port=workspace.port if workspace else None,
        ports=run.ports if run.jobs or is_running else (),
        owner=record.owner,
        service=record.service,
        conflicts=record.conflicts,
        turn=turn,
        task=record.task,
        sandbox=spec.sandbox is not None,
        unasked=run.unasked,
        fork_of=record.fork_of,
        mid_turn=record.mid_turn and record.state == "lost",
    )
