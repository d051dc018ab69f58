"""An agent gains no rights through another, unless a person has approved that very call.

This wraps the router, so it holds for calls to other machines too.
"""

import re
from collections import defaultdict, deque
from collections.abc import Sequence
from functools import partial

import msgspec
from msgspec import structs

from byre.agents import foreign_json, rights
from byre.agents.catalog import COMMAND
from byre.agents.configuration import Configuration
from byre.agents.rights import Rights
from byre.api import parameters as p
from byre.api.results import Details
from byre.api.tasks import TaskOptions
from byre.core.registry import Registry
from byre.core.session import Session
from byre.daemon.dispatch import Caller, Handler, Table
from byre.model.errors import ByreError
from byre.model.names import clean_name
from byre.model.request import Request, RequestRecord
from byre.runs import inspection
from byre.runs.runs import Runs
from byre.turns.requests import RequestListed, Requests

_REMEMBERED = 8
_VARIABLES = "variables could give it more rights"
_COMMAND = re.compile(r"(?:^|[;&|(])\s*\S*byre\s+(?:new|run|send|keys|restart|resume|task)\s", re.MULTILINE)


class Delegation:
    def __init__(
        self, registry: Registry, runs: Runs, configuration: Configuration, requests: Requests, table: Table
    ) -> None:
        self._registry = registry
        self._runs = runs
        self._configuration = configuration
        self._handlers: dict[str, Handler] = dict(table)
        self._asked: defaultdict[str, deque[RequestRecord]] = defaultdict(lambda: deque(maxlen=_REMEMBERED))
        for record in requests.records:
            self.on_request_listed(RequestListed(record))
        table.update({"sessions.new": self._new, "turns.send": self._send, "sessions.keys": self._keys})
        table.update({name: partial(self._restart, name) for name in ("sessions.restart", "sessions.resume")})
        table.update({name: partial(self._add_tasks, name) for name in ("tasks.add", "tasks.add_list")})

    def on_request_listed(self, signal: RequestListed) -> None:
        self._asked[signal.record.request.session].append(signal.record)

    def _limited_agent(self, caller: Caller) -> tuple[Session, Rights] | None:
        """The agent that makes this call, unless it may do anything anyway."""
        registry, configuration = self._registry, self._configuration
        if configuration.settings.agents_may_approve or not (session := registry.containing(caller.pid)):
            return None
        own = inspection.rights_of(session, self._runs, configuration.catalog)
        return None if own.unasked else (session, own)

    async def _new(self, new: p.New, caller: Caller) -> object:
        if limited := self._limited_agent(caller):
            new = self._confined(new, *limited)
        return await self._handlers["sessions.new"](new, caller)

    async def _send(self, send: p.Send, caller: Caller) -> object:
        if limited := self._limited_agent(caller):
            if send.create and not await self._is_a_name(send.session, caller):
                send = structs.replace(send, create=self._confined(send.create, *limited))
            else:
                await self._require_no_gain(send.session, [send.text], caller, limited[0])
                send = structs.replace(send, create=None)
        return await self._handlers["turns.send"](send, caller)

    async def _restart(self, name: str, restart: p.Restart, caller: Caller) -> object:
        if restart.env and (limited := self._limited_agent(caller)):
            self._require_approved(limited[0], "restart", [*restart.env], "set variables", _VARIABLES)
        return await self._handlers[name](restart, caller)

    async def _add_tasks(self, name: str, options: TaskOptions, caller: Caller) -> object:
        if limited := self._limited_agent(caller):
            session, own = limited
            if options.check or options.every or (options.sandbox is False):
                words = [word for word in (options.check, options.every) if word]
                why = "a check, a schedule or a missing sandbox could give it more rights"
                self._require_approved(session, "add_task", words, "add that task", why)
            agents = options.agents or [own.agent.name]
            wanted = {agent: p.New(agent=agent, args=options.args.get(agent, [])) for agent in agents}
            args = {agent: self._confined(new, session, own, "add_task").args for agent, new in wanted.items()}
            options = structs.replace(options, agents=agents, args=args)
        return await self._handlers[name](options, caller)

    async def _keys(self, keys: p.Keys, caller: Caller) -> object:
        if limited := self._limited_agent(caller):
            await self._require_no_gain(keys.session, keys.keys, caller, limited[0])
        return await self._handlers["sessions.keys"](keys, caller)

    def _confined(self, new: p.New, session: Session, own: Rights, tool: str = "start_session") -> p.New:
        child = self._configuration.catalog.get(new.agent or COMMAND)
        why = _VARIABLES if new.env else rights.excess(own, child, new.args)
        if new.sandbox is not None and not session.record.spec.sandbox:
            why = "a sandbox asks nothing" if new.sandbox else "it would leave out the user's sandbox"
        if why is None:
            return structs.replace(new, args=rights.confine(own, child, new.args))
        self._require_approved(session, tool, [new.agent or "", *new.args, *new.env], "start that", why)
        return new

    async def _show(self, reference: str, caller: Caller) -> Details:
        shown = await self._handlers["sessions.show"](p.OneSession(session=reference), caller)
        return msgspec.convert(shown, Details, from_attributes=True)

    async def _is_a_name(self, reference: str, caller: Caller) -> bool:
        """Of a session that has not ended, so that nothing would be created."""
        try:
            found = await self._show(reference, caller)
        except ByreError as error:
            if error.code != "not_found":
                raise
            return False
        return found.state != "ended" and clean_name(reference) in (found.name, f"{found.host}/{found.name}")

    async def _require_no_gain(self, reference: str, words: Sequence[str], caller: Caller, session: Session) -> None:
        target = await self._show(reference, caller)
        # Its own children were let through when they were started.
        if target.unasked and target.parent != session.id and target.id != session.id:
            why = "it runs commands without asking"
            self._require_approved(session, "send", [reference, *words], f"give orders to {target.name!r}", why)

    def _require_approved(self, session: Session, tool: str, words: Sequence[str], what: str, why: str) -> None:
        """Denied requests need not be excluded: after a denial, the same call would be asked about again."""
        asked = self._asked[session.id]
        if not (found := next((r for r in asked if r.closed and _is_about(r.request, tool, words)), None)):
            raise ByreError(
                "forbidden",
                f"an agent may not {what}, because {why}. Ask the user, who can do it, approve this call when "
                "asked about it, or set agents_may_approve",
            )
        asked.remove(found)


def _is_about(request: Request, tool: str, words: Sequence[str]) -> bool:
    """Whether it asked about a call of byre's tool or command, and showed all these words."""
    if re.search(rf"^\S*{tool}\b|^[^:]*\bMCP\b[^:]*\b{tool}\b", request.summary):
        arguments = foreign_json.parse_start(request.detail[max(0, request.detail.find("{")) :])
        values = arguments.values() if isinstance(arguments, dict) else ()
        shown = [word for value in values for word in (value if isinstance(value, list) else [value])]
        return all(word in shown for word in words if word)
    return bool(_COMMAND.search(request.detail)) and all(word in request.detail for word in words)
