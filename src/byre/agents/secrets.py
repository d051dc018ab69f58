"""Tells values that are plainly no secret from all others, and takes secrets out of command lines."""

import hashlib
import os
import re
from collections.abc import Iterator, Mapping, Sequence

from byre.model.errors import ByreError

PREFIX = "BYRE_SECRET_"  # Of a variable that stands for a secret in an argument.

_SECRET_NAME = r"(?:(?<!env_)(?<![a-z])key|api[-_]?key|token|secret|passw(?:or)?d|(?<![a-z])(?:pass|pin|otp|auth)"
_SECRET_NAME += r"|authorization|credentials?|cookie)"
_NAMES_A_SECRET = re.compile(rf"{_SECRET_NAME}(?![a-z])", re.IGNORECASE)
_PLAIN_VALUE = re.compile(
    r"|[0-9]{1,5}|true|false|yes|no|on|off|(?:\w+://)?(?:localhost|127\.0\.0\.1|0\.0\.0\.0)(?::[0-9]+)?/?",
    re.IGNORECASE,
)
_NAMES_A_SETTING = re.compile(
    r"(?:\w+_)?(?:ENV|ENVIRONMENT|MODE|LEVEL|DEBUG|TZ|REGION|PROFILE|PROJECT|HOST|PORT|MODEL|EFFORT|BRANCH|EDITOR|PAGER"
    r"|DIR|HOME|PATH|FILE|OUTPUT_TOKENS|THINKING_TOKENS|TIMEOUT|MS)"
)
_SETTING = re.compile(r"[\w./:+, -]{0,200}", re.ASCII)

_SECRET_OPTION = re.compile(rf"--(?!no-)(?P<name>[\w-]*{_SECRET_NAME})", re.IGNORECASE)
_QUOTED = r'(?P<value>(?:[^"\\]|\\.)+)'
_INSIDE_A_WORD = [
    re.compile(pattern, re.IGNORECASE)
    for pattern in (
        rf'(?<![\w-])(?P<name>[\w-]{{0,60}}{_SECRET_NAME})(?:"\s*:|\s*=)\s*"{_QUOTED}"',
        rf'"--(?P<name>[\w-]{{0,60}}{_SECRET_NAME})"\s*,\s*"{_QUOTED}"',
        rf"""(?<![\w-])(?P<name>[\w-]{{0,60}}{_SECRET_NAME})='?(?P<value>[^\s"'&;]+)""",
        r"(?P<name>bearer) (?P<value>(?=\S{0,200}[0-9_-])[\w.~+/=-]{6,})",
        r"""(?P<name>x-api-key): *(?P<value>[^\s"']+)""",
        r"""://[^\s/:@"']*:(?P<value>[^\s/@"']+)@""",
        r"(?<![\w-])(?P<value>(?:sk-|gh[pousr]_|github_pat_|glpat-|xox[abps]-|AIza)[\w-]{16,})",
    )
]
_TABLE = re.compile(r'(?:env|headers)"?\s*[:=]\s*\{(?:[^"{}]|"(?:[^"\\]|\\.)*")*\}')
_ENTRY = re.compile(rf'(?P<name>[\w-]+)"?\s*[:=]\s*"{_QUOTED}"')
_REFERENCE = re.compile(r"(?:\w+ )?\$(?:\w+|\{[^}]*\})")
_PLACEHOLDER = re.compile(rf"\$\{{({PREFIX}\w+)\}}")


def names_a_secret(name: str) -> bool:
    return bool(_NAMES_A_SECRET.search(name))


def is_plain(name: str, value: str) -> bool:
    """Whether a variable is plainly no secret: a port, a switch, a file, or a short value of a well-known kind."""
    if names_a_secret(name):
        return False
    if _NAMES_A_SETTING.fullmatch(name) and _SETTING.fullmatch(value):
        return True
    return bool(_PLAIN_VALUE.fullmatch(value)) or (value.isprintable() and value[:1] == "/" and os.path.exists(value))


def checksum(value: str, salt: str | None = None) -> str:
    """Enough to notice another value, and at 16 bits too little to find this one."""
    salt = os.urandom(4).hex() if salt is None else salt
    return f"{salt}:{hashlib.blake2b(os.fsencode(salt + value), digest_size=2).hexdigest()}"


def matches(value: str, stored: str) -> bool:
    return checksum(value, stored.partition(":")[0]) == stored


def conceal(args: Sequence[str]) -> tuple[list[str], dict[str, str]]:
    """The arguments with `${VARIABLE}` in place of each secret, and the values of those variables."""
    words, values = [], dict[str, str]()
    taken = needed_by(args)
    for before, word in zip(["", *args], args, strict=False):
        pieces, position = [], 0
        for start, end, name in sorted(_secrets_in(before, word), key=lambda found: (found[0], -found[1])):
            if start >= position and not _REFERENCE.fullmatch(word[start:end]) and PREFIX not in word[start:end]:
                variable = stem = PREFIX + re.sub(r"\W", "_", name.strip("-"), flags=re.ASCII).upper()
                while variable in taken:
                    variable = f"{stem}_{len(taken) + 1}" if variable == stem else f"{variable}_"
                taken.add(variable)
                values[variable] = word[start:end]
                pieces += [word[position:start], f"${{{variable}}}"]
                position = end
        words.append("".join(pieces) + word[position:])
    return words, values


def reveal(args: Sequence[str], values: Mapping[str, str]) -> list[str]:
    def look_up(found: re.Match[str]) -> str:
        if (name := found[1]) not in values:
            raise ByreError(
                "missing",
                f"its arguments held {name}, which byre never stores, so only the command line can start it",
                f"pass --env {name}=…",
            )
        return values[name]

    return [_PLACEHOLDER.sub(look_up, word) for word in args]


def needed_by(args: Sequence[str]) -> set[str]:
    return {name for word in args for name in _PLACEHOLDER.findall(word)}


def among(env: Mapping[str, str]) -> dict[str, str]:
    """The variables that stand for secrets in arguments."""
    return {name: value for name, value in env.items() if name.startswith(PREFIX)}


def _secrets_in(before: str, word: str) -> Iterator[tuple[int, int, str]]:
    if (option := _SECRET_OPTION.fullmatch(before)) and word[:1] not in ("", "-"):
        yield 0, len(word), option["name"]
    for pattern in _INSIDE_A_WORD:
        for found in pattern.finditer(word):
            yield *found.span("value"), found.groupdict().get("name", "value")
    for table in _TABLE.finditer(word):
        for entry in _ENTRY.finditer(word, word.index("{", table.start()), table.end()):
            if not is_plain(entry["name"], entry["value"]):
                yield *entry.span("value"), entry["name"]
