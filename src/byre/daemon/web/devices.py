"""Who may use the web server: paired devices, and the one-time codes that pair them. Only hashes are kept."""

import hashlib
import secrets
import time
from collections import deque
from typing import Literal

import msgspec
from msgspec import Struct, structs

from byre.api.results import Device
from byre.core.signals import Signal, Signals
from byre.model.errors import ByreError
from byre.model.names import clean_name
from byre.store.journal import Journal

CODE_LASTS = 300.0
MOST_WRONG_CODES, _WRONG_CODES_WITHIN = 5, 60.0
_CODE_LETTERS = "23456789ABCDEFGHJKMNPQRSTVWXYZ"  # None that a person could take for another.
_CODE_LENGTH = 10
_NOTE_USE_EVERY = 60.0
# Apart, so that an older byre, which would give a view-only device every right, does not know it.
_KEY, _VIEW_ONLY_KEY = "device ", "view-only device "
_LOSSES_KEY, _MOST_LOSSES = "lost tokens", 100
SCRIPT = "byre web --json"  # The name of each device that is a script.

Loss = Literal["revoked", "exposed"]  # By a person, or by byre since another program may have had the port.


class TooManyGuesses(Exception):
    pass


class _Record(Struct):
    device: Device
    digest: str
    # It has only ever come by the Unix socket, which no other user can take.
    socket_only: bool = msgspec.field(default=False, name="sheltered")

    @property
    def key(self) -> str:
        return (_VIEW_ONLY_KEY if self.device.view_only else _KEY) + self.device.id


class Offer(Struct, frozen=True):
    """What a code pairs."""

    name: str = ""  # Empty: the browser names itself.
    view_only: bool = False


def _digest(secret: str) -> str:
    # A token is 256 random bits, so a slow hash would add nothing.
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()


class DeviceRevoked(Signal, frozen=True):
    """Or its rights have changed. Whatever it holds by the old ones must end."""

    device: str


class Devices:
    def __init__(self, journal: Journal, signals: Signals) -> None:
        self._journal = journal
        stored = (body for key, body in journal.meta.items() if key.startswith((_KEY, _VIEW_ONLY_KEY)))
        self._records = {record.digest: record for record in (msgspec.convert(body, _Record) for body in stored)}
        self._losses = msgspec.convert(journal.meta.get(_LOSSES_KEY, {}), dict[str, Loss])  # By digest.
        self._signals = signals

    def all(self) -> list[Device]:
        return [record.device for record in self._records.values()]

    def add(self, name: str, *, by_socket: bool = False, view_only: bool = False) -> tuple[Device, str]:
        """The new device, and its token, which is not stored."""
        token, now = secrets.token_urlsafe(32), time.time()
        device = Device(secrets.token_hex(4), clean_name(name) or "unnamed", now, now, view_only)
        record = _Record(device, _digest(token), by_socket)
        self._records[record.digest] = record
        self._journal.put("meta", record.key, record, durable=True)
        return record.device, token

    def holder_of(self, token: str, *, by_socket: bool) -> Device | None:
        if (record := self._records.get(_digest(token))) is None:
            return None
        if record.socket_only and not by_socket:
            record.socket_only = False
            self._journal.put("meta", record.key, record, durable=True)
        if time.time() - record.device.used > _NOTE_USE_EVERY:
            record.device = structs.replace(record.device, used=time.time())
            self._journal.put("meta", record.key, record)
        return record.device

    def loss_of(self, token: str) -> Loss | None:
        return self._losses.get(_digest(token))

    def set_view_only(self, device: str, view_only: bool) -> None:
        record = self._find(device)
        if record.device.view_only != view_only:
            self._journal.put("meta", record.key, None, durable=True)
            record.device = structs.replace(record.device, view_only=view_only)
            self._journal.put("meta", record.key, record, durable=True)
            self._signals.emit(DeviceRevoked(device))

    def revoke_exposed(self, *, scripts: bool) -> list[Device]:
        """A browser gives its token to whoever answers at the page's address. A script does only when it is run."""
        exposed = [record.device for record in self._records.values() if not record.socket_only]
        return [self.revoke(device.id, "exposed") for device in exposed if scripts or device.name != SCRIPT]

    def revoke(self, reference: str, why: Loss = "revoked") -> Device:
        record = self._records.pop(self._find(reference).digest)
        self._losses = dict([*self._losses.items(), (record.digest, why)][-_MOST_LOSSES:])
        self._journal.put("meta", _LOSSES_KEY, self._losses)
        self._journal.put("meta", record.key, None, durable=True)
        self._signals.emit(DeviceRevoked(record.device.id))
        return record.device

    def get(self, device: str) -> Device:
        return self._find(device).device

    def _find(self, reference: str) -> _Record:
        records = self._records.values()
        by_id = [record for record in records if record.device.id == reference]  # A browser chooses its own name.
        matches = by_id or [record for record in records if record.device.name == reference]
        if not matches:
            raise ByreError("not_found", f"there is no device {reference!r}; `byre device ls` lists them")
        if len(matches) > 1:
            ids = ", ".join(record.device.id for record in matches)
            raise ByreError("conflict", f"several devices are called {reference!r}; give one of the ids {ids}")
        return matches[0]


class Codes:
    """Held in memory only. Wrong guesses are counted together, since behind a proxy all have one address."""

    def __init__(self) -> None:
        self._open: dict[str, tuple[float, Offer]] = {}  # By digest, with when it expires.
        self._wrong: deque[float] = deque(maxlen=MOST_WRONG_CODES)

    def issue(self, offer: Offer, now: float) -> str:
        code = "".join(secrets.choice(_CODE_LETTERS) for _ in range(_CODE_LENGTH))
        self._open = {digest: entry for digest, entry in self._open.items() if entry[0] > now}
        self._open[_digest(code)] = (now + CODE_LASTS, offer)
        self._wrong.clear()  # A stranger's guesses must not lock out the person who has just asked for a code.
        return f"{code[:5]}-{code[5:]}"

    def spend(self, code: str) -> tuple[float, Offer] | None:
        return self._open.pop(_digest("".join(filter(str.isalnum, code)).upper()), None)

    def redeem(self, code: str, now: float) -> Offer:
        if len(self._wrong) == MOST_WRONG_CODES and now - self._wrong[0] < _WRONG_CODES_WITHIN:
            raise TooManyGuesses
        expires, offer = self.spend(code) or (now, Offer())
        if expires <= now:
            self._wrong.append(now)
            raise ByreError("forbidden", "that code is wrong, used or expired; `byre device pair` gives a new one")
        return offer
