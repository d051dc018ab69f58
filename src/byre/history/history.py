"""Searching past conversations, and making a session of one that began outside byre."""

import asyncio
import os
from collections import defaultdict
from collections.abc import Mapping
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from msgspec import Struct, field, structs

from byre.agents import environment, matching, outside
from byre.agents.catalog import Agent
from byre.agents.configuration import Configuration
from byre.agents.recorded import readable
from byre.agents.transcript_facts import folder_of, is_provably_empty
from byre.api.results import ConversationPage
from byre.core.callers import Tell
from byre.core.registry import Registry
from byre.core.session import Session
from byre.git.choosing import project_folder
from byre.git.repository import is_main
from byre.history.reading import page_of
from byre.model.ending import Stop
from byre.model.errors import ByreError, no_such
from byre.model.history import Match, Query
from byre.model.records import LaunchSpec
from byre.model.words import Mode
from byre.model.workspace import is_within
from byre.runs.run import blank_run
from byre.store.journal import Journal
from byre.system import processes
from byre.system.clock import clock
from byre.system.paths import Home
from byre.system.repository import linked_checkouts, repository_of, top_of
from byre.system.tasks import TaskGroup

if TYPE_CHECKING:
    from byre.history.index_sync import IndexSync


class _Stored(NamedTuple):
    agent: Agent
    env: dict[str, str]  # It selects the store.
    store: Path
    conversation: str
    transcript: Path
    cwd: str | None


class History(Struct, dict=True):
    home: Home
    registry: Registry
    journal: Journal
    configuration: Configuration
    tasks: TaskGroup
    _collecting: asyncio.Lock = field(default_factory=asyncio.Lock)

    @cached_property
    def _index_sync(self) -> "IndexSync":
        from byre.history.index_sync import IndexSync  # Imported late, since it would delay every restore.

        return IndexSync(Path(self.home.index), self.tasks)

    def _accounts(self, client: Mapping[str, str]) -> dict[Path, tuple[Agent, dict[str, str]]]:
        """Each store, with the agent that owns it and an environment that selects it."""
        catalog, accounts = self.configuration.catalog, {}
        agents = [agent for agent in catalog if readable(agent.adapter).reader]
        # The client's own store variables come last: it may be using a second account, or run inside an agent.
        folders = {name: client[name] for agent in agents if (name := agent.adapter.folder_variable or "") in client}
        base_env = {name: value for name, value in client.items() if name not in folders}
        wanted: dict[tuple[str, str | None], Agent] = {(agent.name, None): agent for agent in agents}
        for spec in (session.record.spec for session in self.registry):
            agent = catalog.running(spec.agent, spec.like)
            wanted.setdefault((agent.name, spec.variables.get(agent.adapter.folder_variable or "")), agent)
        for agent in agents:
            wanted.setdefault((agent.name, folders.get(agent.adapter.folder_variable or "")), agent)
        for (_, folder), agent in wanted.items():
            given = {variable: folder} if folder and (variable := agent.adapter.folder_variable) else {}
            try:
                env = environment.first_environment(agent, base_env, given)
            except ByreError:
                continue  # A required variable is missing, which starting the agent will report.
            if readable(agent.adapter).reader and (store := agent.adapter.store(env)) and store not in accounts:
                accounts[store] = (agent, env)
        return accounts

    async def search(self, query: Query, client: Mapping[str, str], tell: Tell) -> list[Match]:
        agents = {str(store): agent for store, (agent, _) in self._accounts(client).items()}
        if query.under:
            workspaces = filter(None, (session.workspace for session in self.registry))
            known = {record.path: record.worktree.root for record in workspaces if record.worktree}
            folders = await asyncio.to_thread(_worktree_folders, query.under, known, self.home.worktrees)
            query = structs.replace(query, worktrees=folders)
        moved = {part: session for session in self.registry for part in session.record.former}
        # The parts of a session that has moved count as one, which must not make the list look complete.
        limit, query = query.limit, structs.replace(query, limit=query.limit + len(moved), labels=self._labels(query))
        try:
            matches = await self._search(query, agents, tell)
        except ByreError as error:
            if error.code != "unavailable":
                raise
            matches = await self._search(query, agents, tell)  # The index was damaged, and is rebuilt now.
        adapters = {match.store: agents[match.store].adapter for match in matches}
        conversations = {match.conversation for match in matches}
        live = await asyncio.to_thread(outside.open_conversations, self.home, adapters, conversations)
        found: dict[object, Match] = {}
        for match in matches:
            part = (match.store, match.conversation)
            session = self.registry.holder_of(match.conversation, match.store) or moved.get(part)
            if session:
                match.session, match.name, match.branch = session.id, session.name, session.shown.branch
            match.live = bool(session and session.is_running) or part in live
            if session and (session.record.former or session.record.spec.earlier):
                match.agent, match.title = session.shown.agent, session.shown.title
                match.conversation = session.record.conversation or match.conversation
            found.setdefault(session or part, match)
        return list(found.values())[:limit]

    def _labels(self, query: Query) -> dict[str, str]:
        """Each session's name and branch. A default name must be typed whole, or "claude" would find them all."""
        labels: defaultdict[str, str] = defaultdict(str)
        for session in self.registry:
            name = session.name if session.record.name or session.name in query.words.split() else ""
            for conversation in filter(None, (session.record.conversation, *(id for _, id in session.record.former))):
                labels[conversation] += f"{name}\n{session.shown.branch or ''}\n"
        return labels

    async def _search(self, query: Query, agents: Mapping[str, Agent], tell: Tell) -> list[Match]:
        from byre.history.indexing import Source
        from byre.history.search import search

        adapters = {store: readable(agent.adapter) for store, agent in agents.items()}
        sources = [Source(agents[store].name, a.name, store, a.transcript_files) for store, a in adapters.items()]
        await self._index_sync.sync(sources, tell)
        return await asyncio.to_thread(search, self.home.index, query, list(agents))

    async def _locate(self, reference: str, client: Mapping[str, str]) -> _Stored:
        prefix, _, conversation = reference.rpartition(":")
        accounts = {store: found for store, found in self._accounts(client).items() if prefix in ("", found[0].name)}

        def find_transcripts() -> list[tuple[Path, Path, str | None]]:
            adapters = {store: readable(agent.adapter) for store, (agent, _) in accounts.items()}
            paths = ((store, adapter.transcript(store, conversation)) for store, adapter in adapters.items())
            return [(store, path, folder_of(adapters[store], path)) for store, path in paths if path]

        found = await asyncio.to_thread(find_transcripts) if conversation else []
        if not found:
            raise no_such("session or conversation", reference, "history")
        if len(found) > 1:
            choices = ", ".join(f"{accounts[store][0].name}:{conversation} in {store}" for store, _, _ in found)
            raise ByreError("conflict", f"that could mean any of: {choices}")
        ((store, transcript, cwd),) = found
        return _Stored(*accounts[store], store, conversation, transcript, cwd)

    async def read(self, reference: str, client: Mapping[str, str], count: int, before: str | None) -> ConversationPage:
        stored = await self._locate(reference, client)
        reader = readable(stored.agent.adapter).reader
        assert reader
        return await asyncio.to_thread(page_of, reader, stored.transcript, count, before)

    async def import_conversation(self, reference: str, client: Mapping[str, str]) -> Session:
        """A stopped session for the conversation, under the agent whose store holds it."""
        agent, env, store, conversation, transcript, cwd = await self._locate(reference, client)
        mode: Mode = "terminal" if agent.adapter.resume else "headless"
        spec = LaunchSpec(agent.name, mode, cwd or client.get("HOME", os.sep), agent.adapter.like, str(store))
        spec.args = agent.adapter.lasting_args(agent.adapter.args)
        spec.system_prompt = agent.adapter.system_prompt  # Not its model: the conversation names its own.
        environment.remember(spec, agent, env, {})
        return self._session_for(spec, conversation, str(transcript), Stop("ended", "it was last open outside byre"))

    async def collect_lost(self) -> None:
        """Make a lost session of each registered agent that has died."""
        if not os.path.isdir(self.home.outside):
            return

        def dead() -> list[tuple[Path, outside.Registration, str]]:
            return [
                (path, registration, self._first_prompt(registration))
                for path, registration in outside.registrations(self.home)
                if not processes.is_alive(registration.process)
            ]

        async with self._collecting:
            for path, found, first_prompt in await asyncio.to_thread(dead):
                if first_prompt:
                    self._mark_lost(found, first_prompt)
                if await self.journal.committed():
                    path.unlink(missing_ok=True)

    def _mark_lost(self, found: outside.Registration, first_prompt: str) -> None:
        stop = Stop("lost", "it died outside byre")
        session = self._session_for(found.spec, found.conversation, found.transcript, stop)
        if not session.is_running:
            self.registry.reopen(session)
            session.set_stop(stop, first_prompt=first_prompt)
        elif session.is_observed and session.record.run.process == found.process:
            session.mark_signalled()

    def _first_prompt(self, found: outside.Registration) -> str:
        """Empty if the conversation never had a message, in which case nothing was lost."""
        adapter = self.configuration.catalog.running(found.spec.agent, found.spec.like).adapter
        path = Path(found.transcript or os.devnull)
        if not path.is_file() and found.spec.store:
            path = adapter.transcript(Path(found.spec.store), found.conversation) or path
        if not (adapter.reader and path.is_file()) or is_provably_empty(adapter, path):
            return ""
        return matching.first_prompt(adapter.reader, path) or "…"

    def _session_for(self, spec: LaunchSpec, conversation: str, transcript: str | None, stop: Stop) -> Session:
        """The session that has this conversation. If there is none, a stopped one is made."""
        if session := self.registry.holder_of(conversation, spec.store):
            return session
        run = structs.replace(blank_run(clock.now()), stop=stop, released=True)
        record = self.registry.new_record(spec, run)
        is_spoken = self.configuration.catalog.running(spec.agent, spec.like).adapter.is_recorded
        return self.registry.add(
            structs.replace(
                record, conversation=conversation, transcript=transcript, state=stop.state, spoken=is_spoken
            )
        )


def _worktree_folders(folder: str, known: Mapping[str, str], home: str) -> tuple[str, ...]:
    """The counterpart of `folder` in each of its worktrees. `known` maps byre's worktrees to their source checkouts."""
    roots = dict(known)
    found: list[str] = []
    with suppress(OSError):
        if top := top_of(folder):
            repository = repository_of(top)
            roots = dict.fromkeys(linked_checkouts(repository) if is_main(top) else (), top) | roots
            if folder == top:  # Includes worktrees that have been removed.
                found.append(project_folder(os.path.realpath(home), top, repository))
    for path, root in roots.items():
        if is_within(root, folder):
            found.append(path)
        elif is_within(folder, root):
            found.append(path + folder[len(root) :])
    return tuple(found)
