"""The channels that are an HTTP request: a webhook, ntfy, and Web Push. Imported on first use."""

import asyncio
import json
import ssl
import time
from collections.abc import Mapping
from typing import NamedTuple
from urllib.parse import urlsplit

import aiohttp
import truststore

from byre import __version__
from byre.model.errors import ByreError
from byre.model.notice import Notice, Subscription
from byre.notify import network
from byre.notify.pauses import LONGEST_WAIT, Pauses
from byre.notify.payload import payload

_TIMEOUT = 10.0
_RETRY_DELAYS = (2.0, 15.0, 60.0)
_TAGS = {"blocked": "raising_hand", "finished": "white_check_mark", "failed": "x"}
_PUSH_TTL = 3600


class Options(NamedTuple):
    variables: Mapping[str, str]  # They name the proxy and the certificates.
    retry: bool
    pauses: Pauses


async def webhook(url: str, notice: Notice, link: str | None, options: Options) -> None:
    await _post(url, json.dumps(payload(notice, link)).encode(), {"Content-Type": "application/json"}, options)


async def ntfy(url: str, notice: Notice, link: str | None, options: Options) -> None:
    """Posts JSON to the server's root, since a session's name may not be valid in a header."""
    parts = urlsplit(url)
    root, _, topic = parts.path.rstrip("/").rpartition("/")
    message = {"topic": topic, "title": notice.title, "message": notice.body, "tags": [_TAGS[notice.occasion]]}
    extra = {"priority": 3 if notice.occasion == "finished" else 4} | ({"click": link} if link else {})
    await _post(parts._replace(path=f"{root}/").geturl(), json.dumps(message | extra).encode(), {}, options)


async def push(subscription: Subscription, key: str, notice: Notice, link: str | None, options: Options) -> None:
    """Raises ByreError("not_found") if the subscription has expired or was cancelled."""

    def encrypt_and_sign() -> tuple[bytes, dict[str, str]]:
        from byre.notify import push

        # Apple refuses a contact on localhost.
        page = urlsplit(link or "")
        contact = f"https://{page.hostname}" if page.scheme == "https" and "." in str(page.hostname) else None
        message = json.dumps(payload(notice, None), ensure_ascii=False).encode()
        return push.encrypt(subscription, message), push.sign(subscription, key, contact, time.time())

    body, signature = await asyncio.to_thread(encrypt_and_sign)
    headers = {"Content-Encoding": "aes128gcm", "TTL": str(_PUSH_TTL), "Urgency": "high"}
    await _post(subscription.endpoint, body, headers | signature, options)


async def _post(url: str, body: bytes, headers: Mapping[str, str], options: Options) -> None:
    """Retries only when it is certain that nothing was delivered."""
    host, proxy = urlsplit(url).hostname, network.proxy_for(url, options.variables)
    is_secure = any(address.startswith("https:") for address in (url.lower(), proxy or ""))
    context = await asyncio.to_thread(_ssl_context, options.variables) if is_secure else True
    for pause in (*_RETRY_DELAYS, None) if options.retry else (None,):
        await asyncio.sleep(options.pauses.left(url, time.time(), patience=LONGEST_WAIT * options.retry))
        try:
            async with (
                aiohttp.ClientSession(headers={"User-Agent": f"byre/{__version__}"}) as client,
                asyncio.timeout(_TIMEOUT),
                client.post(
                    url, data=body, headers=headers, allow_redirects=False, proxy=proxy, ssl=context
                ) as response,
            ):
                if response.status < 300:
                    return
                code = "not_found" if response.status in (404, 410) else "failed"
                failure = ByreError(code, f"{host} answered with status {response.status}")
                if response.status not in (429, 503):
                    raise failure
                options.pauses.note(url, response.headers.get("Retry-After"), time.time())
        except aiohttp.ClientConnectorCertificateError as error:
            why = getattr(error.certificate_error, "verify_message", None) or error.certificate_error
            hint = "add the channel again with SSL_CERT_FILE naming its authority"
            raise ByreError("failed", f"the certificate of {error.host} is not trusted ({why}); {hint}") from None
        except aiohttp.ClientHttpProxyError as error:
            raise ByreError("failed", f"the proxy refused to reach {host}, with status {error.status}") from None
        except aiohttp.ClientConnectorError as error:
            failure = ByreError("failed", f"cannot reach {error.host}: {error.os_error.strerror or error.os_error}")
        except TimeoutError:
            raise ByreError("failed", f"{host} gave no answer in {_TIMEOUT:g} s") from None
        except (aiohttp.ClientError, ValueError) as error:  # Their text may contain the secret URL.
            raise ByreError("failed", f"the request to {host} failed ({type(error).__name__})") from None
        if pause is None:
            raise failure
        await asyncio.sleep(pause)


def _ssl_context(variables: Mapping[str, str]) -> ssl.SSLContext:
    file, folders = variables.get("SSL_CERT_FILE"), variables.get("SSL_CERT_DIR")
    if not (file or folders):
        # On macOS, Python from python.org has no CA certificates.
        return truststore.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    try:
        # As for any OpenSSL program, each variable replaces only its own default.
        defaults = ssl.get_default_verify_paths()
        return ssl.create_default_context(cafile=file or defaults.cafile, capath=folders or defaults.capath)
    except OSError as error:
        raise ByreError("failed", f"cannot load the certificates in {file or folders}: {error.strerror}") from None
