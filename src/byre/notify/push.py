"""Web Push's cryptography. Slow to import, and it blocks."""

from base64 import urlsafe_b64encode
from functools import lru_cache
from urllib.parse import urlsplit

from cryptography.hazmat.primitives.serialization import Encoding, PublicFormat
from py_vapid import Vapid
from pywebpush import WebPusher, WebPushException

from byre.model.errors import ByreError
from byre.model.notice import Subscription

_SIGNATURE_TTL = 12 * 3600
_SIGN_EVERY = 3600  # Apple asks for no more than one token an hour.


def new_key() -> str:
    vapid = Vapid()
    vapid.generate_keys()
    return str(vapid.private_pem().decode())


def public_key(key: str) -> str:
    point = Vapid.from_pem(key.encode()).public_key.public_bytes(Encoding.X962, PublicFormat.UncompressedPoint)
    return urlsafe_b64encode(point).rstrip(b"=").decode()


def encrypt(subscription: Subscription, message: bytes) -> bytes:
    keys: dict[str, str | bytes] = {"p256dh": subscription.p256dh, "auth": subscription.auth}
    try:
        return bytes(WebPusher({"endpoint": subscription.endpoint, "keys": keys}).encode(message)["body"])
    except (WebPushException, ValueError):
        raise ByreError("invalid", "the subscription's keys are damaged; turn notifications off and on") from None


def sign(subscription: Subscription, key: str, contact: str | None, now: float) -> dict[str, str]:
    service = urlsplit(subscription.endpoint)
    period = int(now) // _SIGN_EVERY * _SIGN_EVERY
    return dict(_signed(f"{service.scheme}://{service.netloc}", key, contact, period))


@lru_cache(maxsize=64)
def _signed(audience: str, key: str, contact: str | None, since: int) -> dict[str, str]:
    claims = {"aud": audience, "sub": contact or "mailto:byre@example.com", "exp": since + _SIGNATURE_TTL}
    vapid = Vapid.from_pem(key.encode())
    vapid.conf["no-strict"] = True  # In strict mode it rejects an audience that has a port.
    return dict(vapid.sign(claims))
