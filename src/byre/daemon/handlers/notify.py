"""The operations on notification channels."""

import asyncio
import os

from msgspec import Struct, structs

from byre.api.notify import AddChannel, OneChannel, Push, Renew, Subscribe
from byre.api.parameters import Nothing
from byre.daemon.dispatch import Caller
from byre.daemon.guard_rail import GuardRail
from byre.daemon.web.devices import DeviceRevoked
from byre.model.errors import ByreError
from byre.model.notice import Channel, ChannelRecord, Notice
from byre.notify.channels import channel_for, push_channel
from byre.notify.notifier import Notifier

MOST_CHANNELS = 50
_TEST = Notice(occasion="finished", session="", name="A test of notifications", agent="byre", text="")


class NotifyHandlers(Struct):
    guard: GuardRail
    notifier: Notifier

    async def notify_add(self, params: AddChannel, caller: Caller) -> Channel:
        self.guard.require_person(caller, "add a channel for notifications")
        env = (params.origin and params.origin.env) or os.environ
        record = channel_for(params, env)
        if record.channel.name in self.notifier.channels:
            raise ByreError("conflict", f"there is a channel {record.channel.name!r}; remove it, or name this with -n")
        self._keep(record)
        self.notifier.learn_credentials(record, env)
        return record.channel

    def _keep(self, record: ChannelRecord) -> None:
        if len(self.notifier.channels.keys() | {record.channel.name}) > MOST_CHANNELS:
            raise ByreError("conflict", f"there are {MOST_CHANNELS} channels; `byre notify remove` drops one")
        self.notifier.keep(record)

    async def notify_list(self, params: Nothing, caller: Caller) -> list[Channel]:
        return [record.channel for record in self.notifier.channels.values()]

    def _find(self, name: str) -> ChannelRecord:
        if record := self.notifier.channels.get(name):
            return record
        raise ByreError("not_found", f"there is no channel {name!r}; `byre notify ls` lists them")

    async def notify_remove(self, params: OneChannel, caller: Caller) -> Channel:
        self.guard.require_person(caller, "remove a channel for notifications")
        channel = self._find(params.channel).channel
        self.notifier.drop(channel.name)
        return channel

    async def notify_test(self, params: OneChannel, caller: Caller) -> Channel:
        record = self._find(params.channel)
        await self.notifier.send(record, _TEST, retry=False)
        return record.channel

    def _of(self, device: str | None) -> ChannelRecord | None:
        return next((record for record in self.notifier.channels.values() if device and record.device == device), None)

    def on_revoked(self, signal: DeviceRevoked) -> None:
        self._forget_device(signal.device)

    def _forget_device(self, device: str | None) -> None:
        if record := self._of(device):
            self.notifier.drop(record.channel.name)

    async def push_status(self, params: Nothing, caller: Caller) -> Push:
        key = await self.notifier.push_key()
        record = self._of(caller.device)
        lapsed = record is not None and record.subscription is None
        return Push(await asyncio.to_thread(_public, key), record.channel if record else None, lapsed)

    async def push_subscribe(self, params: Subscribe, caller: Caller) -> Push:
        if caller.device is None:
            raise ByreError("invalid", "only a paired browser can subscribe; turn notifications on in the page")
        record = push_channel(params, caller.device)
        await asyncio.to_thread(_check_keys, record)
        self._keep(record)
        return await self.push_status(params, caller)

    async def push_renew(self, params: Renew, caller: Caller) -> Push:
        """It never brings back a channel that somebody has removed."""
        if (record := self._of(caller.device)) and record.device:
            wanted = Subscribe(**structs.asdict(params), on=record.channel.on, text=record.channel.text)
            renewed = push_channel(wanted, record.device)
            await asyncio.to_thread(_check_keys, renewed)
            if renewed.subscription != record.subscription and self._of(caller.device) is record:
                # In place, so that the notices that wait for this channel are still sent.
                record.channel, record.subscription = renewed.channel, renewed.subscription
                self.notifier.keep(record)
        return await self.push_status(params, caller)

    async def push_unsubscribe(self, params: Nothing, caller: Caller) -> Push:
        self._forget_device(caller.device)
        return await self.push_status(params, caller)


def _public(key: str) -> str:
    from byre.notify import push

    return push.public_key(key)


def _check_keys(record: ChannelRecord) -> None:
    from byre.notify import push

    assert record.subscription
    push.encrypt(record.subscription, b"{}")
