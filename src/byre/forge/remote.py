"""Reads a remote's URL. A URL may hold a token, so nothing here keeps or repeats one."""

import re
from typing import NamedTuple

from byre.model.errors import ByreError

_URL = re.compile(r"(?P<scheme>[\w+]+)://(?:.*@)?(?P<host>\w[\w.-]*)(?::(?P<port>\d*))?/(?P<path>.*)")
# As for git, a slash before the first colon makes it a local path.
_LIKE_SCP = re.compile(r"(?=[^/]*:)(?:.*@)?(?P<host>\w[\w.-]*):(?!//)(?P<path>.*)")
_PATH = re.compile(r"[\w.+-]+(/[\w.+-]+)+")


class Remote(NamedTuple):
    host: str
    path: str  # owner/name, or group/subgroup/name.
    port: str = ""  # Only that of a web address: the port of ssh says nothing about the API.
    on_web: bool = False


def parse(url: str) -> Remote:
    url = url.strip()
    need = "pull requests need a remote on GitHub or GitLab"
    if url.startswith("file://") or not re.match(r"[^/]*:", url):
        raise ByreError("missing", f"{need}, and this one is a local path; change it with `git remote set-url`")
    found = _URL.fullmatch(url) or _LIKE_SCP.fullmatch(url)
    parts = found.groupdict("") if found else {}
    path = parts.get("path", "").strip("/").removesuffix(".git")
    if not _PATH.fullmatch(path):
        raise ByreError("missing", f"{need}, and this one's URL names no host, owner and repository; correct it")
    usual = {"http": "80", "https": "443"}.get(parts.get("scheme", "").lower())
    port = parts["port"] if usual and parts["port"] != usual else ""
    return Remote(parts["host"].lower(), path, port, usual is not None)
