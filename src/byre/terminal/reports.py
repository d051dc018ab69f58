"""Parsers for what a program reports about itself: OSC 7501 (status) and OSC 7577 (how to resume it).

Each takes the body after the number and its semicolon, skips keys that it does not know, and
discards the whole report for any other fault.
"""

import base64
import hashlib
import hmac
import re

import msgspec

from byre.model.reports import ResumeReport, StatusReport

MAX_REPORT_BYTES = 4096

CONTROL_CHARACTERS = re.compile("[\x00-\x1f\x7f-\x9f]")
_KINDS = ("permission", "question", "auth")


def parse_status(body: bytes) -> StatusReport | None:
    try:
        pairs = _pairs(body)
        report = {
            "state": pairs.get("state"),
            "id": pairs.get("id", ""),
            "kind": pairs["kind"] if pairs.get("kind") in _KINDS else None,
            "app": pairs.get("app", ""),
            "title": _decode(pairs.get("title", "")),
            "message": _decode(pairs.get("msg", "")),
        }
        return msgspec.convert(report, StatusReport)
    except (ValueError, msgspec.ValidationError):
        return None


def parse_resume(body: bytes, token: str) -> ResumeReport | None:
    """Only a holder of `token` can name a command: output that merely passes through the terminal cannot."""
    signed, _, mac = body.rpartition(b":mac=")
    expected = hashlib.sha256(signed + b":" + token.encode()).hexdigest().encode()
    if not token or not hmac.compare_digest(mac.lower(), expected):
        return None
    try:
        pairs = _pairs(signed)
        pid = int(pairs["pid"])
        if not 0 < pid < 2**32:
            return None
        if pairs.get("clear") == "1":
            return ResumeReport(pid)
        argv = tuple(_decode(word) for word in pairs["argv"].split(","))
        cwd = _decode(pairs.get("cwd", ""))
    except (ValueError, KeyError):
        return None
    program = argv[0]
    # A relative path would mean something else in the process that resumes it.
    findable = program.startswith("/") or (program and "/" not in program and not program.startswith("-"))
    return ResumeReport(pid, argv, cwd) if findable and (not cwd or cwd.startswith("/")) else None


def _pairs(body: bytes) -> dict[str, str]:
    if len(body) > MAX_REPORT_BYTES:
        raise ValueError("too long")
    parts = (pair.partition("=") for pair in _printable(body).split(":"))
    return {key.strip(): value.strip() for key, equals, value in parts if equals}


def _decode(value: str) -> str:
    bare = value.rstrip("=")
    return _printable(base64.b64decode(bare + "=" * (-len(bare) % 4), validate=True))


def _printable(data: bytes) -> str:
    text = data.decode()
    if CONTROL_CHARACTERS.search(text):
        raise ValueError("control character")
    return text
