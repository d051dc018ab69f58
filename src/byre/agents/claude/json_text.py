"""Edits valid JSON as text, so that all else stays as the user wrote it. `remove` undoes `append` byte for byte."""

import json
import re
from collections.abc import Sequence
from typing import NamedTuple

Route = Sequence[str | int]  # Keys and indexes, from the root.
_SPACE = re.compile(r"[ \t\r\n]*")
_DECODER = json.JSONDecoder()


class _Member(NamedTuple):
    name: str | int
    start: int
    value: int
    end: int


def append(text: str, container: Route, key: str | None, value: object) -> str:
    """With a last member added to an object or, if `key` is None, to an array."""
    opening = _locate(text, container)
    members = _members(text, opening)
    newline = _newline(text)
    unit = found[1] if (found := re.search(r"\n([ \t]+)\S", text)) else "  "
    if members:
        at, comma, tail = members[-1].end, ",", ""
        lead = text[len(text[: members[-1].start].rstrip()) : members[-1].start]
    elif container and "\n" not in text.strip():
        at, comma, lead, tail = opening + 1, "", "", ""
    else:
        at, comma, tail = opening + 1, "", newline + _margin(text, opening)
        lead = tail + unit
    margin = newline + lead.rpartition("\n")[2]
    spelled = json.dumps(value, indent=unit if "\n" in lead else None).replace("\n", margin)
    name = "" if key is None else f"{json.dumps(key)}: "
    return f"{text[:at]}{comma}{lead}{name}{spelled}{tail}{text[at:]}"


def remove(text: str, route: Route) -> str:
    opening = _locate(text, route[:-1])
    members = _members(text, opening)
    index = members.index(_named(members, route[-1]))
    if index:
        return text[: members[index - 1].end] + text[members[index].end :]
    if len(members) > 1:
        return text[: members[0].start] + text[members[1].start :]
    rest = text[members[0].end :]
    if "\n" in text[opening : members[0].start]:
        rest = rest.removeprefix(_newline(text) + _margin(text, opening))
    return text[: opening + 1] + rest


def _locate(text: str, route: Route) -> int:
    at = _skip(text, 0)
    for name in route:
        at = _named(_members(text, at), name).value
    return at


def _named(members: list[_Member], name: str | int) -> _Member:
    """Of a repeated key, the last counts."""
    return next(member for member in reversed(members) if member.name == name)


def _members(text: str, opening: int) -> list[_Member]:
    members: list[_Member] = []
    at = _skip(text, opening + 1)
    while text[at] not in "]}":
        start, name = at, len(members)
        if text[opening] == "{":
            name, at = _DECODER.raw_decode(text, at)
            at = _skip(text, _skip(text, at) + 1)
        end = _DECODER.raw_decode(text, at)[1]
        members.append(_Member(name, start, at, end))
        at = _skip(text, end)
        at = _skip(text, at + 1) if text[at] == "," else at
    return members


def _skip(text: str, at: int) -> int:
    return found.end() if (found := _SPACE.match(text, at)) else at


def _newline(text: str) -> str:
    return "\r\n" if "\r\n" in text else "\n"


def _margin(text: str, at: int) -> str:
    line = text[text.rfind("\n", 0, at) + 1 : at]
    return line[: len(line) - len(line.lstrip())]
