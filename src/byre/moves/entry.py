"""Whether a session from another machine can go on here, and as what. Nothing is changed.

A host is not trusted. What comes from one gets no rights that it asks for, and starts nothing by itself.
"""

import asyncio
import os
from collections.abc import Sequence

from msgspec import Struct

from byre.agents import environment, outside, secrets
from byre.agents.catalog import Agent
from byre.agents.configuration import Configuration
from byre.api.moves import Outline
from byre.api.origin import Origin
from byre.core.registry import Registry
from byre.git import carrying
from byre.git.program import Git
from byre.lifecycle.admission import Admission
from byre.lifecycle.planning import Planner
from byre.model.errors import ByreError
from byre.model.names import clean_name
from byre.model.records import LaunchSpec
from byre.moves import restrictions
from byre.moves.agents import vet
from byre.system.paths import Home
from byre.workspaces.clones import find_clone
from byre.workspaces.commands import Commands
from byre.workspaces.git_access import git_for, in_own_thread


class Admitted(Struct):
    agent: Agent
    spec: LaunchSpec  # As it would run in the checkout itself.
    env: dict[str, str]
    git: Git  # In that checkout.
    commits: list[str]  # Those of the outline that are here.
    notes: list[str]


class Entry(Struct):
    home: Home
    registry: Registry
    configuration: Configuration
    commands: Commands
    planner: Planner
    admission: Admission

    async def admit(self, outline: Outline, cwd: str | None, vouched: Sequence[str] | None, origin: Origin) -> Admitted:
        """`vouched` is as in `moves.check`."""
        self.configuration.require_sound()
        agent, workspaces = self.configuration.catalog.get(outline.agent), self.commands.workspaces
        if agent.is_plain or agent.adapter.name != outline.kind:
            raise ByreError("conflict", f"{agent.name} is another program here; give it the same `like` on both")
        self.admission.require_place(clean_name(outline.name), None)
        cwd = cwd or await find_clone(self.home, workspaces, outline.first_commit, origin)
        git = await git_for(self.home, (await workspaces.existing(cwd)).path, origin)
        git = git.at((await self.commands.describe(git)).repository)
        if not (commits := await in_own_thread(carrying.among, git, outline.commits)):
            raise ByreError("invalid", f"{git.folder} is another repository: it has none of this session's history")
        spec, notes = _spec(outline, agent, git.folder, is_trusted=vouched is None)
        if vouched is not None and not outline.sandbox and (foreign := set(outline.queued) - set(vouched)):
            raise ByreError(
                "forbidden",
                f"{len(foreign)} of its queued messages did not come from this machine, and a host may start nothing "
                "here; let them finish there, or cancel them",
            )
        spec.args, hidden = secrets.conceal(spec.args)
        env = environment.first_environment(agent, origin.env or {}, hidden)
        environment.remember(spec, agent, env, hidden)
        spec.sandbox = await self.planner.sandboxes.choose(spec, agent, env, outline.sandbox or None, hidden)
        spec.store = await vet(self.planner, agent, spec, env, origin)
        await self.require_no_holder(agent, spec.store, outline.conversation)
        return Admitted(agent, spec, env, git, commits, notes)

    async def require_no_holder(self, agent: Agent, store: str | None, conversation: str | None) -> None:
        holder = self.registry.holder_of(conversation, store) if conversation else None
        if holder and holder.state != "ended":
            raise ByreError("conflict", f"session {holder.name!r} has a copy of this conversation; close that first")
        if await asyncio.to_thread(outside.writers, self.home, agent.adapter, store, conversation):
            raise ByreError("conflict", "a copy of this conversation is open outside byre; quit that agent first")


def _spec(outline: Outline, agent: Agent, cwd: str, *, is_trusted: bool) -> tuple[LaunchSpec, list[str]]:
    adapter, must_ask, notes = agent.adapter, outline.asks, []
    spec = LaunchSpec(agent.name, outline.mode, cwd, adapter.like, args=outline.args, size=outline.size)
    spec.model, spec.permission_mode = outline.model or adapter.model, outline.permission_mode
    spec.system_prompt = outline.system_prompt or adapter.system_prompt
    if os.path.isabs(outline.subfolder) or ".." in outline.subfolder.split("/"):
        raise ByreError("invalid", "it works outside its checkout")
    if not is_trusted:
        spec, dropped = restrictions.from_a_host(spec, agent)
        notes += [f"it runs without {' '.join(dropped)}, since a host cannot give rights here"] * bool(dropped)
        must_ask |= not outline.sandbox and adapter.asking_mode is not None
        notes += ["it asks for approvals here"] * (must_ask and not outline.asks)
    return restrictions.for_same_kind(spec, agent, must_ask=must_ask), notes
