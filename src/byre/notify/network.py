"""A channel's proxy and certificate settings. A proxy's credentials are never stored."""

import os
import re
from collections.abc import Iterable, Mapping
from urllib.parse import urlsplit

from byre.model.errors import ByreError

_PROXIES = ("https_proxy", "HTTPS_PROXY", "http_proxy", "HTTP_PROXY", "all_proxy", "ALL_PROXY")
_NO_PROXY = ("no_proxy", "NO_PROXY")
# byre reads the first two. The rest are for a command.
_CERTIFICATES = ("SSL_CERT_FILE", "SSL_CERT_DIR", "CURL_CA_BUNDLE", "REQUESTS_CA_BUNDLE", "NODE_EXTRA_CA_CERTS")
_CREDENTIALS = re.compile(r"^(\w+://)?.*@")
HIDDEN = "***@"


def variables_in(env: Mapping[str, str]) -> dict[str, str]:
    found = {name: env[name] for name in (*_PROXIES, *_NO_PROXY, *_CERTIFICATES) if env.get(name)}
    for name in found.keys() & _CERTIFICATES:
        found[name] = os.pathsep.join(os.path.join(env.get("PWD", "/"), path) for path in found[name].split(os.pathsep))
    return {name: value for name, value in found.items() if value.isprintable()}


def usable(variables: Mapping[str, str]) -> dict[str, str]:
    return {name: value for name, value in variables.items() if name not in _PROXIES or _is_http(value)}


def _is_http(proxy: str) -> bool:
    return "://" not in proxy or proxy.startswith(("http://", "https://"))


def without_credentials(variables: Mapping[str, str]) -> dict[str, str]:
    return {name: _mask(value) if name in _PROXIES else value for name, value in variables.items()}


def with_credentials(variables: Mapping[str, str], environments: Iterable[Mapping[str, str]]) -> dict[str, str]:
    """Each proxy gets its credentials back from the first environment that names the same one."""
    restored: dict[str, str] = {}
    for env in environments:
        restored = {_mask(env[name]): env[name] for name in _PROXIES if HIDDEN not in env.get(name, HIDDEN)} | restored
    return {name: restored.get(value, value) if name in _PROXIES else value for name, value in variables.items()}


def lacking_credentials(variables: Mapping[str, str]) -> list[str]:
    return [name for name in _PROXIES if HIDDEN in variables.get(name, "")]


def _mask(proxy: str) -> str:
    return _CREDENTIALS.sub(rf"\1{HIDDEN}", proxy)


def proxy_variable(url: str, variables: Mapping[str, str]) -> str | None:
    """The proxy variable that applies to this URL, by curl's rules."""
    from urllib.request import proxy_bypass_environment  # type: ignore[attr-defined]

    parts = urlsplit(url)
    exceptions = next((variables[name] for name in _NO_PROXY if name in variables), "")
    if proxy_bypass_environment(parts.netloc.rpartition("@")[2], {"no": exceptions}):
        return None
    names = (name for name in _PROXIES if name.lower() in (f"{parts.scheme}_proxy", "all_proxy") and name in variables)
    return next(names, None)


def proxy_for(url: str, variables: Mapping[str, str]) -> str | None:
    if (name := proxy_variable(url, variables)) is None:
        return None
    if not _is_http(proxy := variables[name]):
        raise ByreError(
            "unsupported",
            f"{name} names no HTTP proxy, and byre can use no other; add the channel with {name} unset, "
            "or as a `command` that runs curl",
        )
    return proxy if "://" in proxy else f"http://{proxy}"
