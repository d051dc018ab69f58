"""Who may use the web server: paired devices, and the one-time codes that pair them. Only hashes are kept."""

import hashlib
import secrets
import time
from collections import deque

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
_KEY = "device "
SCRIPT = "byre web --json"  # The name of each device that is a script.


class TooManyGuesses(Exception):
    pass


class _Record(Struct):
    device: Device
    digest: str
    # It has only ever come by the Unix socket, which no other user can take.
    socket_only: bool = msgspec.field(default=False, name="sheltered")


def _digest(secret: str) -> str:
    # A token is 256 random bits, so a slow hash would add nothing.
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()


class DeviceRevoked(Signal, frozen=True):
    device: str


class Devices:
    def __init__(self, journal: Journal, signals: Signals) -> None:
        self._journal = journal
        stored = (body for key, body in journal.meta.items() if key.startswith(_KEY))
        self._records = {record.digest: record for record in (msgspec.convert(body, _Record) for body in stored)}
        self._signals = signals

    def all(self) -> list[Device]:
        return [record.device for record in self._records.values()]

    def add(self, name: str, *, by_socket: bool = False) -> tuple[Device, str]:
        """The new device, and its token, which is not stored."""
        token, now = secrets.token_urlsafe(32), time.time()
        record = _Record(
            Device(secrets.token_hex(4), clean_name(name) or "unnamed", now, now), _digest(token), by_socket
        )
        self._records[record.digest] = record
        self._journal.put("meta", _KEY + record.device.id, record, durable=True)
        return record.device, token

    def holder_of(self, token: str, *, by_socket: bool) -> Device | None:
        if (record := self._records.get(_digest(token))) is None:
            return None
        if record.socket_only and not by_socket:
            record.socket_only = False
            self._journal.put("meta", _KEY + record.device.id, record, durable=True)
        if time.time() - record.device.used > _NOTE_USE_EVERY:
            record.device = structs.replace(record.device, used=time.time())
            self._journal.put("meta", _KEY + record.device.id, record)
        return record.device

    def revoke_exposed(self, *, scripts: bool) -> list[Device]:
        """A browser gives its token to whoever answers at the page's address. A script does only when it is run."""
        exposed = [record.device for record in self._records.values() if not record.socket_only]
        return [self.revoke(device.id) for device in exposed if scripts or device.name != SCRIPT]

    def revoke(self, reference: str) -> Device:
        records = self._records.values()
        matches = [record for record in records if reference in (record.device.id, record.device.name)]
        if not matches:
            raise ByreError("not_found", f"there is no device {reference!r}; `byre device ls` lists them")
        if len(matches) > 1:
            ids = ", ".join(record.device.id for record in matches)
            raise ByreError("conflict", f"several devices are called {reference!r}; give one of the ids {ids}")
        device = self._records.pop(matches[0].digest).device
        self._journal.put("meta", _KEY + device.id, None, durable=True)
        self._signals.emit(DeviceRevoked(device.id))
        return device


class Codes:
    """Held in memory only. Wrong guesses are counted together, since behind a proxy all have one address."""

    def __init__(self) -> None:
        self._open: dict[str, tuple[float, str]] = {}  # By digest: when it expires, and the device's name.
        self._wrong: deque[float] = deque(maxlen=MOST_WRONG_CODES)

    def issue(self, name: str, now: float) -> str:
        code = "".join(secrets.choice(_CODE_LETTERS) for _ in range(_CODE_LENGTH))
        self._open = {digest: offer for digest, offer in self._open.items() if offer[0] > now}
        self._open[_digest(code)] = (now + CODE_LASTS, name)
        self._wrong.clear()  # A stranger's guesses must not lock out the person who has just asked for a code.
        return f"{code[:5]}-{code[5:]}"

    def spend(self, code: str) -> tuple[float, str] | None:
        return self._open.pop(_digest("".join(filter(str.isalnum, code)).upper()), None)

    def redeem(self, code: str, now: float) -> str:
        """The name that was given for the device, or an empty one."""
        if len(self._wrong) == MOST_WRONG_CODES and now - self._wrong[0] < _WRONG_CODES_WITHIN:
            raise TooManyGuesses
        expires, name = self.spend(code) or (now, "")
        if expires <= now:
            self._wrong.append(now)
            raise ByreError("forbidden", "that code is wrong, used or expired; `byre device pair` gives a new one")
        return name
