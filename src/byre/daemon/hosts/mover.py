"""Moves a session between two machines. This one, which has dialled, makes every call.

The source's release decides a move. Before it, any failure puts all back; after it, the move is only ever finished.
Each stage is stored first, so the next daemon, or this one once the link is back, goes on from there.
"""

import asyncio
import logging
import secrets
import time
from collections import defaultdict
from contextlib import suppress
from typing import Any, Literal

import msgspec
from msgspec import Struct, structs

from byre.api import moves as m
from byre.api import parameters as p
from byre.api.origin import Origin
from byre.api.results import Noted
from byre.daemon.dispatch import Caller, Handler
from byre.daemon.hosts.router import Router
from byre.model.account import Account
from byre.model.errors import ByreError
from byre.model.turn import Turn
from byre.store.journal import Journal
from byre.system.tasks import TaskGroup

log = logging.getLogger(__name__)

_KEY = "move "
_KEPT_FOR = 86400.0
_FIRST_PAUSE, _LONGEST_PAUSE = 0.5, 60.0
_ANSWERS_WITHIN, _UNDONE_WITHIN = 2.0, 30.0


class Move(Struct):
    id: str
    call: str | None  # The key of the call that asked for it.
    source: str | None  # None is this machine.
    target: str | None
    at: float
    stage: Literal["preparing", "prepared", "released", "landed", "done", "undone"] = "preparing"
    turns: list[str] = []  # Those that were queued.
    arrived: Noted | None = None

    @property
    def is_over(self) -> bool:
        return self.stage in ("done", "undone")


class Mover(Struct):
    router: Router
    routed: dict[str, Handler]
    journal: Journal
    tasks: TaskGroup
    _moves: dict[str, Move] = {}
    _settling: dict[str, asyncio.Task[None]] = {}
    _locks: defaultdict[str, asyncio.Lock] = msgspec.field(default_factory=lambda: defaultdict(asyncio.Lock))

    def start(self) -> None:
        for key, body in list(self.journal.meta.items()):
            if key.startswith(_KEY):
                move = msgspec.convert(body, Move)
                if move.is_over and time.time() - move.at > _KEPT_FOR:
                    self.journal.delete("meta", key)
                else:
                    self._moves[move.id] = move
                    self._keep_trying(move)

    async def _save(self, move: Move) -> None:
        self._moves[move.id] = move
        self.journal.put("meta", _KEY + move.id, move, durable=True)
        if not await self.journal.committed(durable=True):
            raise ByreError("failed", f"byre {self.journal.failure}; free some space")

    async def _on(self, host: str | None, step: str, params: Struct, caller: Caller) -> Any:
        remote = None if host is None else self.router.roster.named(host)
        return await self.router.on(remote, params, f"moves.{step}", caller)

    def _is_known(self, host: str | None) -> bool:
        return host is None or any(remote.name == host for remote in self.router.roster)

    async def sessions_switch(self, params: p.Switch, caller: Caller) -> object:
        if [params.to, params.agent, params.host].count(None) != 2 or (params.cwd and params.host is None):
            raise ByreError("invalid", "name one of a mode, an agent or a host to switch to; a folder goes with a host")
        if params.host is None:
            return await self.routed["sessions.switch"](params, caller)
        self.router.guard.require_person(caller, "move a session")
        for earlier in [move for move in self._moves.values() if params.key and move.call == params.key]:
            with suppress(ByreError):
                await self.tasks.finish(self._settle(earlier, params.origin, caller))
            if earlier.stage != "undone":
                return self._result(earlier)
        source, session = self.router.roster.split(params.session)
        target = None if params.host == m.THIS_MACHINE else self.router.roster.named(params.host)
        if source is target:
            raise ByreError("invalid", f"{params.session!r} is on {target.name if target else 'this machine'} already")
        leaves, reaches = (remote.name if remote else None for remote in (source, target))
        move = Move(secrets.token_hex(16), params.key, leaves, reaches, time.time())
        try:
            await self._prepare(move, session, params, caller)
        except BaseException as error:
            self._keep_trying(move, params.origin)
            if not isinstance(error, ByreError):
                raise
            if (undoing := self._settling.get(move.id)) and (source is None or source.is_up):
                await asyncio.wait(
                    [undoing], timeout=_UNDONE_WITHIN if target is None or target.is_up else _ANSWERS_WITHIN
                )
            why = error.cause.partition(", so this may or may not")[0]
            raise error.reworded(f"nothing was moved: {why}") from None
        try:
            await self.tasks.finish(self._settle(move, params.origin, caller))
        except ByreError as error:
            log.warning("move %s: %s", move.id, error)
        finally:
            self._keep_trying(move, params.origin)
        return self._result(move)

    def _result(self, move: Move) -> Noted:
        if move.arrived:
            return move.arrived
        if move.stage in ("preparing", "undone"):
            raise ByreError("conflict", "nothing was moved: the session was used, closed or restarted meanwhile")
        raise ByreError(
            "unavailable",
            "the move was cut off, and byre will finish or undo it as soon as it can",
            "`byre ls` tells which",
        )

    async def _prepare(self, move: Move, session: str, params: p.Switch, caller: Caller) -> None:
        origin, key, to = params.origin, move.id, move.target or "the machine that dialled"
        outline: m.Outline = await self._on(
            move.source, "outline", m.AskOutline(session=session, origin=origin), caller
        )
        listed = self.router.roster.named(move.source).mirror.find(session) if move.source else None
        if listed and (listed.agent, listed.sandbox) != (outline.agent, outline.sandbox):
            raise ByreError("conflict", f"{move.source} now describes it otherwise than it has listed it; look again")
        check = m.Check(outline=outline, cwd=params.cwd, is_trusted=move.source is None, origin=origin)
        landing: m.Landing = await self._on(move.target, "check", check, caller)
        await self._save(move)
        pack = m.Pack(key=key, session=session, to=to, commits=landing.commits, force=params.force, origin=origin)
        packed: m.Packed = await self._on(move.source, "pack", pack, caller)
        for offset in range(0, packed.size, m.PIECE):
            caller.notify("progress", f"sending {packed.size / 1e6:.2f} MB: {100 * offset // packed.size} %")
            data = await self._on(move.source, "read", m.Piece(key=key, offset=offset), caller)
            await self._on(move.target, "write", m.Piece(key=key, offset=offset, data=data[: m.PIECE]), caller)
        caller.notify("progress", f"preparing a worktree of {landing.checkout}")
        unpack = m.Unpack(
            key=key,
            cwd=landing.checkout,
            digest=packed.digest,
            outline=outline,
            is_trusted=check.is_trusted,
            origin=origin,
        )
        await self._on(move.target, "unpack", unpack, caller)
        move.stage, move.turns = "prepared", packed.turns
        await self._save(move)

    async def _settle(self, move: Move, origin: Origin | None, caller: Caller) -> None:
        """Finish it or undo it. It raises if a machine cannot be reached, and may then be called again."""
        one = m.OneMove(key=move.id, origin=origin)

        async def step(host: str | None, name: str) -> Any:
            return await self._on(host, name, one, caller) if self._is_known(host) else None

        async with self._locks[move.id]:
            if move.stage == "prepared":
                move.stage = "released" if await step(move.source, "release") else "preparing"
                await self._save(move)
            if move.stage == "released":
                try:
                    move.arrived = await self._on(move.target, "land", one, caller)
                    move.stage = "landed"
                except ByreError as error:
                    if error.code != "not_found":  # The host has been removed, or has lost what it was given.
                        raise
                    move.stage = "preparing"
                await self._save(move)
            if move.stage == "landed":
                notes = await step(move.source, "leave") or ()
                notes = [f"on {move.source}: {note}" if move.source else note for note in notes]
                move.arrived = move.arrived and structs.replace(move.arrived, notes=(*move.arrived.notes, *notes))
                move.stage = "done"
                await self._save(move)
            if move.stage == "preparing":
                aborts = (step(host, "abort") for host in (move.source, move.target))
                for outcome in await asyncio.gather(*aborts, return_exceptions=True):
                    if isinstance(outcome, BaseException):
                        raise outcome
                move.stage = "undone"
                await self._save(move)

    def _keep_trying(self, move: Move, origin: Origin | None = None) -> None:
        async def try_again() -> None:
            pause = _FIRST_PAUSE
            while not move.is_over:
                try:
                    await self._settle(move, origin, Caller())
                except ByreError as error:
                    log.warning("move %s: %s", move.id, error)
                    away = [
                        each
                        for each in self.router.roster
                        if each.name in (move.source, move.target) and not each.is_up
                    ]
                    await asyncio.sleep(_FIRST_PAUSE if away else (pause := min(2 * pause, _LONGEST_PAUSE)))
                    for remote in away:
                        with suppress(ByreError):
                            await remote.reach(patient=True)

        if move.id in self._moves and not move.is_over and move.id not in self._settling:
            self._settling[move.id] = self.tasks.spawn(try_again())
            self._settling[move.id].add_done_callback(lambda _: self._settling.pop(move.id))

    # Whoever waits for a queued turn follows it.

    async def turns_send(self, params: p.Send, caller: Caller) -> Turn:
        turn: Any = await self.routed["turns.send"](params, caller)
        through: Literal["return", "wait"] = "return" if params.on_request == "return" else "wait"
        if params.wait and self._place_of(turn.id) != turn.id:
            return await self.turns_wait(p.WaitTurn(turn=turn.id, timeout=params.timeout, on_request=through), caller)
        return turn  # type: ignore[no-any-return]

    async def turns_wait(self, params: p.WaitTurn, caller: Caller) -> Turn:
        while True:
            turn: Any = await self.routed["turns.wait"](
                structs.replace(params, turn=self._place_of(params.turn)), caller
            )
            if self._place_of(turn.id) == turn.id:
                return turn  # type: ignore[no-any-return]

    def _place_of(self, turn: str) -> str:
        """Its id on the machine that it has moved to."""
        for move in sorted(self._moves.values(), key=lambda move: move.at):
            host, _, own = turn.rpartition("/")
            if move.arrived and (host or None) == move.source and own in move.turns:
                turn = f"{move.target}/{own}" if move.target else own
        return turn

    async def accounts_list(self, params: p.Nothing, caller: Caller) -> list[Account]:
        async def ask(remote: Any) -> Any:
            with suppress(ByreError):
                return await self.router.on(remote, params, "accounts.list", caller)
            return []

        self.router.warn(caller)
        lists = await asyncio.gather(*map(ask, [None, *(remote for remote in self.router.roster if remote.is_up)]))
        return [account for accounts in lists for account in accounts]
