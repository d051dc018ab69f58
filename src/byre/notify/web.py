"""The channels that are an HTTP request: a webhook, ntfy, and Web Push. Imported on first use."""

import asyncio
import json
import time
from collections.abc import Mapping
from urllib.parse import urlsplit

import aiohttp

from byre import __version__
from byre.model.errors import ByreError
from byre.model.notice import Notice, Subscription
from byre.notify.payload import payload

_TIMEOUT = 10.0
_PAUSES = (2.0, 15.0, 60.0)
_TAGS = {"blocked": "raising_hand", "finished": "white_check_mark", "failed": "x"}
_PUSH_LASTS = 3600


async def webhook(url: str, notice: Notice, link: str | None, *, patient: bool) -> None:
    await _post(url, json.dumps(payload(notice, link)).encode(), {"Content-Type": "application/json"}, patient)


async def ntfy(url: str, notice: Notice, link: str | None, *, patient: bool) -> None:
    """As JSON to the server's root, so that no name has to fit into a header."""
    parts = urlsplit(url)
    root, _, topic = parts.path.rstrip("/").rpartition("/")
    message = {"topic": topic, "title": notice.title, "message": notice.body, "tags": [_TAGS[notice.occasion]]}
    extra = {"priority": 3 if notice.occasion == "finished" else 4} | ({"click": link} if link else {})
    await _post(parts._replace(path=f"{root}/").geturl(), json.dumps(message | extra).encode(), {}, patient)


async def push(subscription: Subscription, key: str, notice: Notice, link: str | None, *, patient: bool) -> None:
    """Raises ByreError("not_found") if the browser has given the subscription up."""

    def seal() -> tuple[bytes, dict[str, str]]:
        from byre.notify import push

        # Apple refuses a contact on localhost.
        page = urlsplit(link or "")
        contact = f"https://{page.hostname}" if page.scheme == "https" and "." in str(page.hostname) else None
        message = json.dumps(payload(notice, None), ensure_ascii=False).encode()
        return push.encrypt(subscription, message), push.sign(subscription, key, contact, time.time())

    body, signature = await asyncio.to_thread(seal)
    headers = {"Content-Encoding": "aes128gcm", "TTL": str(_PUSH_LASTS), "Urgency": "high"}
    await _post(subscription.endpoint, body, headers | signature, patient)


async def _post(url: str, body: bytes, headers: Mapping[str, str], patient: bool) -> None:
    """Tries again only where it is certain that nothing was delivered."""
    host = urlsplit(url).hostname
    for pause in (*_PAUSES[: len(_PAUSES) * patient], None):
        try:
            async with (
                aiohttp.ClientSession(headers={"User-Agent": f"byre/{__version__}"}) as client,
                asyncio.timeout(_TIMEOUT),
                client.post(url, data=body, headers=headers, allow_redirects=False) as response,
            ):
                if response.status < 300:
                    return
                code = "not_found" if response.status in (404, 410) else "failed"
                failure = ByreError(code, f"{host} answered with status {response.status}")
                if response.status not in (429, 503):
                    raise failure
        except aiohttp.ClientConnectorError as error:
            failure = ByreError("failed", f"cannot reach {host}: {error.os_error.strerror or error.os_error}")
        except TimeoutError:
            raise ByreError("failed", f"{host} gave no answer in {_TIMEOUT:g} s") from None
        except (aiohttp.ClientError, ValueError) as error:  # Their text may hold the whole address.
            raise ByreError("failed", f"the request to {host} failed ({type(error).__name__})") from None
        if pause is None:
            raise failure
        await asyncio.sleep(pause)
