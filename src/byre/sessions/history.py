"""Conversations that no session holds: finding them, and taking one up."""

import asyncio
import json
import os
import sys
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path

from msgspec import structs

from byre.agents import environment, outside, transcript_file
from byre.agents.catalog import Agent
from byre.agents.configuration import Configuration
from byre.agents.transcript_facts import folder_of, is_provably_empty
from byre.model.ending import Stop
from byre.model.errors import ByreError
from byre.model.facts import TurnStarted
from byre.model.history import Match, Query
from byre.model.names import one_line
from byre.model.records import Recipe
from byre.sessions.planning import blank_run
from byre.sessions.registry import Entry, Registry
from byre.sessions.tasks import spawn
from byre.store import search
from byre.store.journal import Journal
from byre.system import processes
from byre.system.paths import Home


class History:
    def __init__(self, home: Home, registry: Registry, journal: Journal, configuration: Configuration) -> None:
        self._home = home
        self._registry = registry
        self._configuration = configuration
        self._journal = journal
        self._collecting = asyncio.Lock()
        self._indexing = asyncio.Lock()

    def _accounts(self, client: Mapping[str, str]) -> dict[Path, tuple[Agent, dict[str, str]]]:
        """Each store, with the agent that holds it and an environment that leads there."""
        catalog, accounts = self._configuration.catalog, {}
        wanted: list[tuple[Agent, dict[str, str]]] = [(agent, {}) for agent in catalog]
        for entry in self._registry:
            recipe = entry.record.recipe
            agent = catalog.running(recipe.agent, recipe.like)
            if (variable := agent.adapter.folder_variable) and (value := recipe.variables.get(variable)):
                wanted.append((agent, {variable: value}))
        for agent, given in wanted:
            try:
                env = environment.first_environment(agent, client, given)
            except ByreError:
                continue  # It lacks a variable here. Its own launch will say which.
            if agent.adapter.reader and (store := agent.adapter.store(env)) and store not in accounts:
                accounts[store] = (agent, env)
        return accounts

    async def search(self, query: Query, client: Mapping[str, str], tell: Callable[[str, object], None]) -> list[Match]:
        accounts = self._accounts(client)
        # The index goes on being built if the caller gives up.
        await asyncio.shield(spawn(self._index(accounts, tell)))
        matches = await asyncio.to_thread(search.search, Path(self._home.index), query)
        adapters = {str(store): agent.adapter for store, (agent, _) in accounts.items()}

        def mark(match: Match) -> Match:
            entry = self._registry.holder_of(match.conversation, match.store)
            adapter = adapters.get(match.store)
            live = bool(entry and entry.is_running) or bool(
                adapter and outside.writers(self._home, adapter, match.store, match.conversation)
            )
            return structs.replace(match, session=entry.id if entry else None, live=live)

        return await asyncio.to_thread(lambda: [mark(match) for match in matches])

    async def _index(self, accounts: Mapping[Path, tuple[Agent, object]], tell: Callable[[str, object], None]) -> None:
        """In a process of its own, which cannot slow a key's echo by holding the interpreter."""
        stores = [
            {"agent": agent.name, "like": agent.adapter.name, "store": str(store)}
            for store, (agent, _) in accounts.items()
        ]
        async with self._indexing:
            pipe = asyncio.subprocess.PIPE
            command = (sys.executable, "-P", "-m", "byre.store.indexer", self._home.index)
            indexer = await asyncio.create_subprocess_exec(
                *command, stdin=pipe, stdout=pipe, stderr=asyncio.subprocess.DEVNULL
            )
            assert indexer.stdin and indexer.stdout
            indexer.stdin.write(json.dumps(stores).encode())
            indexer.stdin.close()
            async for line in indexer.stdout:
                tell("progress", json.loads(line))
            if await indexer.wait():
                tell("warning", "the search index could not be brought up to date, so results may be missing")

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
                if entry and not entry.is_running:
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
        with suppress(OSError):
            for fact in transcript_file.facts(adapter.reader, path):
                if isinstance(fact, TurnStarted) and fact.prompt:
                    return one_line(fact.prompt)
        return "…"

    def _keep(self, recipe: Recipe, conversation: str, transcript: str | None, stop: Stop) -> Entry:
        """The session that holds a conversation from outside. It is made, stopped, if there is none."""
        if entry := self._registry.holder_of(conversation, recipe.store):
            return entry
        run = structs.replace(blank_run(), stop=stop, released=True)
        record = self._registry.new_record(recipe, run)
        record.conversation, record.transcript, record.state = conversation, transcript, stop.state
        return self._registry.add(record)
