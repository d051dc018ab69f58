"""Moving a session, or a fork of it, to another account or agent of this machine.

The session's record changes in one commit, while it is stopped, so after a crash it is wholly the one or the other.
"""

import asyncio
import os
from contextlib import suppress
from copy import deepcopy
from pathlib import Path
from weakref import WeakKeyDictionary

from msgspec import Struct, field, structs

from byre.agents import environment, outside, secrets
from byre.agents.catalog import Agent
from byre.agents.configuration import Configuration
from byre.agents.program import find_program
from byre.api.origin import Origin
from byre.core.callers import Tell, environment_of, origin_of
from byre.core.session import Changed, Session
from byre.core.signals import Signals
from byre.lifecycle.planning import Plan, Planner
from byre.lifecycle.resumption import Start
from byre.lifecycle.supervisor import Reason, Supervisor
from byre.model.ending import Stop
from byre.model.errors import ByreError
from byre.model.records import LaunchSpec, RunRecord, SessionRecord
from byre.model.turn import TurnRecord
from byre.model.usage import Usage
from byre.moves import handover, restrictions, transcripts
from byre.runs.runs import Runs
from byre.system.paths import Home
from byre.turns import earlier
from byre.turns.conversation import Conversation
from byre.turns.turns import CONTINUE, Turns
from byre.workspaces.git_access import git_for, in_own_thread

_STARTS_WITHIN = 60.0


class Target(Struct):
    leaves: str  # The agent that it was worked out for.
    is_closed: bool
    agent: Agent
    spec: LaunchSpec
    env: dict[str, str]
    client: dict[str, str]  # `env`, without what the agent's own table sets.


class AgentMoves(Struct):
    home: Home
    configuration: Configuration
    signals: Signals
    runs: Runs
    planner: Planner
    supervisor: Supervisor
    turns: Turns
    under_way: set[Session] = set()
    _clients: WeakKeyDictionary[Session, dict[str, str]] = field(default_factory=WeakKeyDictionary)

    # Where it goes.

    def _old(self, session: Session) -> Agent:
        return self.configuration.catalog.running(session.record.spec.agent, session.record.spec.like)

    async def target(self, session: Session, name: str, origin: Origin | None) -> Target:
        """Refuses whatever can be known beforehand, with nothing changed."""
        require_movable(session)
        self.configuration.require_sound()
        spec, old, new = deepcopy(session.record.spec), self._old(session), self.configuration.catalog.get(name)
        if new.is_plain:
            raise ByreError("invalid", f"{name} is no agent, and cannot take a conversation over")
        if is_same_kind := old.adapter.name == new.adapter.name:
            must_ask, spec.args = restrictions.asks(spec, old), restrictions.own_args(spec, old)
            spec = restrictions.for_same_kind(spec, new, must_ask=must_ask)
        else:
            spec = restrictions.for_other_kind(spec, old, new)
        if not is_same_kind or spec.model in (None, old.adapter.model):
            spec.model = new.adapter.model
        if spec.system_prompt in (None, old.adapter.system_prompt):
            spec.system_prompt = new.adapter.system_prompt
        client, given = await self._variables(session, spec, origin)
        spec.agent, spec.like, spec.given = new.name, new.adapter.like, []
        spec.args, hidden = secrets.conceal(spec.args)
        env = environment.first_environment(new, client, given | hidden)
        environment.remember(spec, new, env, given | hidden)
        if spec.sandbox:
            named = (*given, *new.adapter.env)
            spec.sandbox = structs.replace(spec.sandbox, agent=new.name, like=new.adapter.like, given=named)
        elif new.adapter.sandbox:
            spec.sandbox = await self.planner.sandboxes.choose(spec, new, env, True, given)
        spec.store = await vet(self.planner, new, spec, env, origin)
        return Target(old.name, session.shown.closed, new, spec, env, client)

    async def _variables(
        self, session: Session, new: LaunchSpec, origin: Origin | None
    ) -> tuple[dict[str, str], dict[str, str]]:
        """Its environment without what led to its account, and the variables in that which were given to it alone."""
        spec, adapter = session.record.spec, self._old(session).adapter
        of_account = {adapter.folder_variable, *adapter.variables.credentials, *adapter.variables.stored}
        unused = secrets.needed_by(spec.args) - secrets.needed_by(new.args)
        dropped = {*adapter.env, *unused, *(name for name in spec.given if name in of_account)}
        own = session.env or {name: value for name, value in spec.variables.items() if value is not None}
        client = (origin and origin.env) or self._clients.get(session)
        if client is None:
            client = await environment_of(None) if dropped or session.env is None else {}
        names = [name for name in spec.given if name not in dropped]
        if lost := [name for name in names if name not in own]:
            raise ByreError("missing", f"it had its own {', '.join(lost)}", "first give that to `byre resume --env`")
        kept = {name: value for name, value in own.items() if name not in dropped}
        return client | kept, {name: own[name] for name in names}

    # Its conversation.

    async def _copy(self, session: Session, target: Target) -> tuple[str, Path, list[str]] | None:
        """None if the same conversation cannot go on there."""
        record, adapter, store = session.record, target.agent.adapter, target.spec.store
        is_same_kind = self._old(session).adapter.name == adapter.name
        if not (is_same_kind and store and (found := await asyncio.to_thread(transcripts.find, adapter, record))):
            return None
        conversation, path = found
        if _is_same_store(record.spec, target.spec):
            return conversation, path, []
        writers = await asyncio.to_thread(outside.writers, self.home, adapter, store, conversation)
        if writers or self.runs.registry.writer_of(conversation, store, session):
            raise ByreError("conflict", f"{target.agent.name} has a copy of this conversation open; quit that first")
        folder = Path(store, path.parent.relative_to(record.spec.store or ""))
        files = await asyncio.to_thread(transcripts.files_of, path)
        return conversation, *await asyncio.to_thread(
            transcripts.copy, adapter, conversation, files, Path(store), folder
        )

    async def _hand_over(self, session: Session, target: Target, purpose: handover.Purpose) -> str | None:
        """The message, unless nothing has been said yet. The target's spec is given the record."""
        old, spec = self._old(session), target.spec
        if not (passages := await Conversation(session, old, self.turns).whole()):
            if session.record.first_prompt or session.record.spoken:
                raise ByreError("unsupported", f"byre cannot read this conversation of {old.name} to hand it over")
            return None
        until, title = session.clock.wall(), session.shown.title
        cost = (spec.earlier.cost_usd if spec.earlier else 0.0) + (session.record.usage.cost_usd or 0.0)
        kept = await asyncio.to_thread(earlier.keep, self.home.handovers, passages, until, title)
        spec.earlier = structs.replace(kept, cost_usd=cost)
        files, tree = "git is not installed.", session.workspace.worktree if session.workspace else None
        with suppress(ByreError):
            git = await git_for(self.home, spec.cwd, origin_of(session))
            files = await in_own_thread(handover.state_of_files, git, tree.base if tree else None)
        return await asyncio.to_thread(handover.compose, old.name, passages, files, spec.earlier.record, purpose)

    async def _carry(self, session: Session, target: Target) -> tuple[SessionRecord, str | None, list[str]]:
        """Its record as it will be, its first message there, and notes for the user."""
        record, name = session.record, target.agent.name
        new, is_cut_off = structs.replace(record, spec=target.spec, resume=None), record.cut_off is not None
        message, notes = CONTINUE if is_cut_off else None, list[str]()
        if copied := await self._copy(session, target):
            conversation, path, notes = copied
            new.transcript = str(path) if conversation == record.conversation else None
            new.usage = record.usage.counts()
        elif self._old(session).adapter.name != target.agent.adapter.name or not _is_same_store(record.spec, new.spec):
            message = await self._hand_over(session, target, "go on" if is_cut_off else "wait")
            new.forget_conversation()
            new.forked_from, new.usage = None, Usage()
            notes = [_about_handover(target)] if message else []
        if record.conversation and record.spec.store:
            new.former = tuple(dict.fromkeys((*record.former, (record.spec.store, record.conversation))))
        return new, message, notes + [f"{name} carries on with the turn that met the limit"] * is_cut_off

    # The move.

    async def switch(
        self, session: Session, name: str, reason: Reason, *, force: bool = False, fell_back_from: str | None = None
    ) -> list[str]:
        """Returns notes for the user."""
        if name == session.record.spec.agent:  # Perhaps by an earlier try of this call.
            await self.supervisor.start(session, reason)
            return []
        if session in self.under_way:
            raise ByreError("busy", f"{session.name!r} is being switched already")
        self.under_way.add(session)
        try:
            with session.hold(f"it is moving to {name}"):
                target = await self.target(session, name, reason.origin)
                if not (force or session.is_between_turns):
                    await until_between_turns(session, self.signals, reason.tell)
                    target = await self.target(session, name, reason.origin)  # Its mode may have changed.
                return await session.tasks.finish(self._move(session, target, reason, fell_back_from))
        finally:
            self.under_way.discard(session)
            session.signal(Changed)

    async def _move(self, session: Session, target: Target, reason: Reason, fell_back_from: str | None) -> list[str]:
        with session.hold(f"it is moving to {target.agent.name}"):  # Also once the caller has hung up.
            async with self.supervisor.prepared(session, reason), session.lock:
                session.require_here()
                if session.record.spec.agent != target.leaves or session.shown.closed > target.is_closed:
                    raise ByreError("conflict", f"{session.name!r} was switched or closed meanwhile")
                last = deepcopy(session.record.run)
                if self.runs.of(session):
                    await self.runs.stop(session, "restart")
                before, env = structs.replace(session.record), session.env
                opening: TurnRecord | None = None
                try:
                    new, message, notes = await self._carry(session, target)
                    session.become(structs.replace(new, fell_back_from=fell_back_from), target.env)
                    opening = self.turns.go_on(session, message) if message else None
                    await self.supervisor.launch(session, await self.planner.again(session, reason.origin))
                    await self._until_started(session)
                except (ByreError, OSError) as error:
                    if opening and opening.turn.phase == "queued":
                        await self.turns.cancel(opening.turn.id)
                    await self.runs.stop(session, "restart")
                    session.become(before, env)
                    await self._put_back(session, last, reason)
                    failure = error if isinstance(error, ByreError) else ByreError("failed", str(error))
                    raise failure.reworded(f"it stays with {before.spec.agent}: {failure.cause}") from None
        self._clients[session] = target.client
        return [*notes, *session.record.run.notes]

    async def _put_back(self, session: Session, last: RunRecord, reason: Reason) -> None:
        """As it stood in its `last` run, with any usage limit that holds its queue."""
        session.set_stop(last.stop or Stop("lost", "stopped for a move that failed"))
        if last.intent == "close":
            session.intend("close")
        with suppress(ByreError):
            if last.stop is None:
                plan = await self.planner.again(session, reason.origin)
                plan.run.evidence.ending, plan.run.evidence.turn_at = last.evidence.ending, last.evidence.turn_at
                await self.supervisor.launch(session, plan)

    async def _until_started(self, session: Session) -> None:
        with suppress(TimeoutError):
            async with asyncio.timeout(_STARTS_WITHIN):
                await self.signals.until(Changed, lambda: session.state != "starting")
        if not session.is_running:
            raise ByreError("failed", f"{session.record.spec.agent} did not start: {session.shown.reason}")

    async def fork(
        self, source: Session, agent: str, name: str | None, key: str | None, reason: Reason
    ) -> tuple[Session, list[str]]:
        async with self.supervisor.prepared(source, reason):
            target, start, message = await self.target(source, agent, reason.origin), Start(), None
            if copied := await self._copy(source, target) if target.agent.adapter.can_fork else None:
                start, notes = Start(copied[0], copied[1], fork=True), copied[2]
            elif message := await self._hand_over(source, target, "wait"):
                notes = [_about_handover(target)]
            else:
                raise ByreError("conflict", "there is no conversation to fork yet; start a new session")

            async def plan() -> Plan:
                return await self.planner.for_spec(target.spec, target.env, reason.origin, start)

            session = await self.supervisor.fork_as(source, plan, name, key, start.conversation)
        if message and session.is_running:
            await self.turns.send(session, message, "handover")
        return session, [*notes, *session.record.run.notes]


def require_movable(session: Session) -> None:
    session.require_own("move")
    session.require_here()
    if session.record.run.plain:
        raise ByreError("unsupported", f"{session.name!r} is a shell or a plain command, with no conversation to move")


async def until_between_turns(session: Session, signals: Signals, tell: Tell) -> None:
    if session.is_working:
        tell("progress", "waiting for its turn to end" + ", which needs an answer" * (session.state == "blocked"))
    await signals.until(Changed, lambda: session.is_between_turns)
    if session.shown.closed:
        raise ByreError("conflict", f"{session.name!r} was closed meanwhile")


async def vet(
    planner: Planner, agent: Agent, spec: LaunchSpec, env: dict[str, str], origin: Origin | None
) -> str | None:
    """Refuses an agent that could not start, or is not logged in. Returns its store."""
    planner.discard(plan := await planner.for_spec(spec, env, origin, Start(), trial=True))

    def lacks_login() -> bool:
        return agent.adapter.lacks_login(find_program(agent, agent.program(env), spec.cwd, env), env)

    if await asyncio.to_thread(lacks_login):
        raise ByreError(
            "missing",
            f"{agent.name} is not logged in; start it in a terminal, and log in",
            f"`byre {agent.name}` starts it",
        )
    return plan.spec.store


def _is_same_store(one: LaunchSpec, other: LaunchSpec) -> bool:
    return bool(one.store and other.store and os.path.realpath(one.store) == os.path.realpath(other.store))


def _about_handover(target: Target) -> str:
    record = target.spec.earlier.record if target.spec.earlier else ""
    return f"this is a handover: {target.agent.name} begins a new conversation, from an excerpt of {record}"
