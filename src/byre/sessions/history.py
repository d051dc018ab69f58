"""Conversations that no session holds: finding them, and taking one up."""

import asyncio
import os
from collections.abc import Mapping
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec import structs

from byre.agents import environment, matching, outside
from byre.agents.catalog import Agent
from byre.agents.configuration import Configuration
from byre.agents.transcript_facts import folder_of, is_provably_empty
from byre.git.choosing import project_folder
from byre.git.repository import is_main
from byre.model.ending import Stop
from byre.model.errors import ByreError
from byre.model.history import Match, Query
from byre.model.records import Recipe
from byre.model.workspace import is_within
from byre.sessions.planning import blank_run
from byre.sessions.registry import Entry, Registry
from byre.store.journal import Journal
from byre.system import processes
from byre.system.paths import Home
from byre.system.repository import linked_checkouts, repository_of, top_of

if TYPE_CHECKING:
    from byre.sessions.catching_up import CatchingUp, Tell


class History:
    def __init__(self, home: Home, registry: Registry, journal: Journal, configuration: Configuration) -> None:
        self._home = home
        self._registry = registry
        self._configuration = configuration
        self._journal = journal
        self._collecting = asyncio.Lock()

    @cached_property
    def _catching_up(self) -> "CatchingUp":
        from byre.sessions.catching_up import CatchingUp  # The index's modules would delay every restore.

        return CatchingUp(Path(self._home.index))

    def _accounts(self, client: Mapping[str, str]) -> dict[Path, tuple[Agent, dict[str, str]]]:
        """Each store, with the agent that holds it and an environment that leads there."""
        catalog, accounts = self._configuration.catalog, {}
        agents = [agent for agent in catalog if agent.adapter.reader]
        # The folders that the client's own variables name come last: it may be on a second account, or inside one.
        folders = {name: client[name] for agent in agents if (name := agent.adapter.folder_variable or "") in client}
        plain = {name: value for name, value in client.items() if name not in folders}
        wanted: dict[tuple[str, str | None], Agent] = {(agent.name, None): agent for agent in agents}
        for recipe in (entry.record.recipe for entry in self._registry):
            agent = catalog.running(recipe.agent, recipe.like)
            wanted.setdefault((agent.name, recipe.variables.get(agent.adapter.folder_variable or "")), agent)
        for agent in agents:
            wanted.setdefault((agent.name, folders.get(agent.adapter.folder_variable or "")), agent)
        for (_, folder), agent in wanted.items():
            given = {variable: folder} if folder and (variable := agent.adapter.folder_variable) else {}
            try:
                env = environment.first_environment(agent, plain, given)
            except ByreError:
                continue  # It lacks a variable here. Its own launch will say which.
            if agent.adapter.reader and (store := agent.adapter.store(env)) and store not in accounts:
                accounts[store] = (agent, env)
        return accounts

    async def search(self, query: Query, client: Mapping[str, str], tell: "Tell") -> list[Match]:
        agents = {str(store): agent for store, (agent, _) in self._accounts(client).items()}
        if query.under:
            known = {
                e.workspace.path: e.workspace.worktree.root
                for e in self._registry
                if e.workspace and e.workspace.worktree
            }
            folders = await asyncio.to_thread(_in_worktrees, query.under, known, self._home.worktrees)
            query = structs.replace(query, worktrees=folders)
        try:
            matches, live = await self._search(query, agents, tell)
        except ByreError as error:
            if error.code != "unavailable":
                raise
            matches, live = await self._search(query, agents, tell)  # It found the index damaged, which is now rebuilt.
        for match in matches:
            entry = self._registry.holder_of(match.conversation, match.store)
            match.session = entry.id if entry else None
            match.live = bool(entry and entry.is_running) or (match.store, match.conversation) in live
        return matches

    async def _search(
        self, query: Query, agents: Mapping[str, Agent], tell: "Tell"
    ) -> tuple[list[Match], set[tuple[str | None, str]]]:
        from byre.store import search
        from byre.store.indexing import Source

        await self._catching_up.now([Source(a.name, a.adapter.name, store) for store, a in agents.items()], tell)

        def look() -> tuple[list[Match], set[tuple[str | None, str]]]:
            matches = search.search(self._home.index, query, list(agents))
            adapters = {match.store: agents[match.store].adapter for match in matches}
            return matches, outside.open_conversations(self._home, adapters, {match.conversation for match in matches})

        return await asyncio.to_thread(look)

    async def take_up(self, reference: str, client: Mapping[str, str]) -> Entry:
        """A stopped session for the conversation, under the agent whose store holds it."""
        prefix, _, conversation = reference.rpartition(":")
        accounts = {store: found for store, found in self._accounts(client).items() if prefix in ("", found[0].name)}

        def look() -> list[tuple[Path, Path, str | None]]:
            paths = ((store, agent.adapter.transcript(store, conversation)) for store, (agent, _) in accounts.items())
            return [(store, path, folder_of(path)) for store, path in paths if path]

        found = await asyncio.to_thread(look) if conversation else []
        if not found:
            raise ByreError(
                "not_found", f"there is no session or conversation {reference!r}; `byre history` lists them"
            )
        if len(found) > 1:
            choices = ", ".join(f"{accounts[store][0].name}:{conversation} in {store}" for store, _, _ in found)
            raise ByreError("conflict", f"that could mean any of: {choices}")
        ((store, transcript, cwd),) = found
        agent, env = accounts[store]
        recipe = Recipe(agent.name, "terminal", cwd or client.get("HOME", os.sep), agent.settings.like, str(store))
        recipe.args = agent.adapter.lasting_args(agent.settings.args)
        recipe.system_prompt = agent.settings.system_prompt  # Not its model: the conversation names its own.
        environment.remember(recipe, agent, env, {})
        return self._keep(recipe, conversation, str(transcript), Stop("ended", "it was last open outside byre"))

    async def collect_lost(self) -> None:
        """Make a lost session of each registered agent that has died."""
        if not os.path.isdir(self._home.outside):
            return

        def dead() -> list[tuple[Path, outside.Registration, str]]:
            found = [item for item in outside.registrations(self._home) if not processes.is_alive(item[1].process)]
            return [(path, registration, self._first_prompt(registration)) for path, registration in found]

        async with self._collecting:
            for path, found, first_prompt in await asyncio.to_thread(dead):
                stop = Stop("lost", "it died outside byre")
                entry = self._keep(found.recipe, found.conversation, found.transcript, stop) if first_prompt else None
                if entry and entry.is_observed and entry.is_running:
                    entry.record.run.signalled |= entry.record.run.process == found.process
                elif entry and not entry.is_running:
                    record = entry.record
                    if record.state == "ended" and self._registry.named(entry.name):
                        record.name = ""
                    record.run.stop, record.run.intent, record.first_prompt = stop, None, first_prompt
                    self._registry.changed(entry, durable=True)
                if await self._journal.committed():
                    path.unlink(missing_ok=True)

    def _first_prompt(self, found: outside.Registration) -> str:
        """Empty for a conversation that never had a message, of which nothing was lost."""
        adapter = self._configuration.catalog.running(found.recipe.agent, found.recipe.like).adapter
        path = Path(found.transcript or os.devnull)
        if not path.is_file() and found.recipe.store:
            path = adapter.transcript(Path(found.recipe.store), found.conversation) or path
        if not (adapter.reader and path.is_file()) or is_provably_empty(adapter, path):
            return ""
        return matching.first_prompt(adapter.reader, path) or "…"

    def _keep(self, recipe: Recipe, conversation: str, transcript: str | None, stop: Stop) -> Entry:
        """The session that holds a conversation from outside. It is made, stopped, if there is none."""
        if entry := self._registry.holder_of(conversation, recipe.store):
            return entry
        run = structs.replace(blank_run(), stop=stop, released=True)
        record = self._registry.new_record(recipe, run)
        record.conversation, record.transcript, record.state = conversation, transcript, stop.state
        return self._registry.add(record)


def _in_worktrees(folder: str, known: Mapping[str, str], home: str) -> tuple[str, ...]:
    """The same folder in each worktree that came from it. `known` gives the checkout that each of byre's came from."""
    roots = dict(known)
    found: list[str] = []
    with suppress(OSError):
        if top := top_of(folder):
            repository = repository_of(top)
            roots = dict.fromkeys(linked_checkouts(repository) if is_main(top) else (), top) | roots
            if folder == top:  # With those that were removed long ago.
                found.append(project_folder(os.path.realpath(home), top, repository))
    for path, root in roots.items():
        if is_within(root, folder):
            found.append(path)
        elif is_within(folder, root):
            found.append(path + folder[len(root) :])
    return tuple(found)
