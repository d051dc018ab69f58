"""The format of screen.toml, and the laying of one such file over another."""

import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, TypeVar

import msgspec
from msgspec import Meta, Struct, field

from byre.model.errors import ByreError
from byre.model.words import Activity, Block

VERSION = 1
BUILT_IN_REGIONS = ("screen", "title")

Count = Annotated[int, Meta(ge=1)]
T = TypeVar("T")

_ESCAPE_OR_CLASS = re.compile(r"\\.|\[\^?\]?(?:\\.|[^\]\\])*\]", re.DOTALL)


class Pattern:
    """A regular expression in which ^ and $ stand for a row's ends."""

    def __init__(self, source: str) -> None:
        try:
            compiled = re.compile(source, re.MULTILINE)
        except (re.error, OverflowError, RecursionError) as error:
            raise ValueError(f"{source!r} is not a regular expression: {error}") from None
        if _repeats_a_choice(source):
            raise ValueError(f"{source!r} repeats a group that holds a repeat or a choice, which can take for ever")
        self.search, self.finditer, self.groups = compiled.search, compiled.finditer, compiled.groupindex


def _repeats_a_choice(source: str) -> bool:
    """Whether it has the shape of (a+)+ or (a|a)*, the source of exponential backtracking."""
    plain = _ESCAPE_OR_CLASS.sub("x", source).replace("(?", "(")
    open_groups = [False]
    for char, following in zip(plain, plain[1:] + " ", strict=False):
        if char == "(":
            open_groups.append(False)
        elif char == ")" and len(open_groups) > 1:
            chooses = open_groups.pop()
            if chooses and following in "*+{":
                return True
            open_groups[-1] |= chooses
        elif char in "*+?{|":
            open_groups[-1] = True
    return False


class Conditions(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    match: tuple[Pattern, ...] = ()
    unless: tuple[Pattern, ...] = ()
    present: tuple[str, ...] = ()
    absent: tuple[str, ...] = ()
    cursor_visible: bool | None = None


class Region(Conditions, frozen=True, kw_only=True):
    """The keys that narrow it apply in the order in which they are declared here."""

    within: str = "screen"
    above: str | None = None
    below: str | None = None
    before: Pattern | None = None
    after: Pattern | None = None
    start: Pattern | None = None
    until: Pattern | None = None
    last: Count | None = None
    holds_cursor: bool = False

    def needs(self) -> list[str]:
        return [name for name in (self.within, self.above, self.below, *self.present, *self.absent) if name]


class Choices(Struct, frozen=True, forbid_unknown_fields=True):
    """How a dialog is answered. It is an approval if one of its options approves, and otherwise a question."""

    region: str
    option: Pattern
    subject: Pattern | None = None
    approve: Pattern | None = None
    always: Pattern | None = None
    deny: Pattern | None = None
    hint: Pattern | None = None
    skip: Pattern | None = None
    unless: tuple[Pattern, ...] = ()
    cancel: str = "Escape"
    moves: tuple[str, str] = ("Up", "Down")
    highlighted: bool = False
    shaded: bool = False
    own_words: Literal["opens", "ready"] | None = None
    pastes: bool = True

    def __post_init__(self) -> None:
        for key, group in (("option", "label"), ("subject", "subject"), ("always", "grants")):
            if (pattern := getattr(self, key)) and group not in pattern.groups:
                raise ValueError(f"`{key}` needs a group (?P<{group}>…)")


class Rule(Conditions, frozen=True, kw_only=True):
    id: Annotated[str, Meta(min_length=1)]
    activity: Activity | Literal["unknown"]
    priority: int = 0
    region: str = "screen"
    alarm: bool = False
    block: Block | None = None
    reason: str = ""
    shows: str = "screen"
    trust: bool = False
    choices: Choices | None = None
    follows: Literal["choice", "own_words"] | None = None
    blank: bool = False

    def __post_init__(self) -> None:
        for key in ("block", "trust", "choices", "follows"):
            if getattr(self, key) and self.activity != "blocked":
                raise ValueError(f'`{key}` needs activity = "blocked"')
        if self.alarm and not self.match:
            raise ValueError("`alarm` needs `match`")

    def needs(self) -> list[str]:
        return [self.region, self.shows, *self.present, *self.absent, *([self.choices.region] if self.choices else [])]


class Draft(Struct, frozen=True, forbid_unknown_fields=True):
    region: str
    box: Pattern | None = None
    margin: Annotated[int, Meta(ge=0)] = 0
    placeholder: tuple[Pattern, ...] = ()
    suggestion: Literal["italic", "coloured"] | None = None


class _File(Struct, forbid_unknown_fields=True):
    version: int = VERSION
    disable: list[str] = []
    regions: dict[str, Any] = {}
    rules: list[Any] = []
    draft: Any = None


class Rulebook(Struct):
    """Every region that it names exists, and none is defined by way of itself."""

    regions: dict[str, Region] = field(default_factory=dict)
    rules: dict[str, Rule] = field(default_factory=dict)
    draft: Draft | None = None

    def overlay(self, document: dict[str, Any], path: Path) -> None:
        if document.get("version", VERSION) != VERSION:
            raise ByreError("invalid", f"{path}: this byre reads version {VERSION}, not {document['version']!r}")
        file = _convert(document, _File, str(path))
        for name, table in file.regions.items():
            if name in BUILT_IN_REGIONS:
                raise ByreError("invalid", f"{path}, region {name!r}: it is built in; choose another name")
            self.regions[name] = _convert(table, Region, f"{path}, region {name!r}")
        for name in file.regions:
            self._check_names(self.regions[name].needs(), f"{path}, region {name!r}")
        for name in file.regions:
            if name in _reachable(self.regions, name):
                raise ByreError("invalid", f"{path}, region {name!r}: it is defined by way of itself")
        # An unknown id is let pass: a rule that an upgrade removed must not break the user's file.
        for rule_id in file.disable:
            self.rules.pop(rule_id, None)
        self.rules |= self._read_rules(file.rules, path)
        if file.draft is not None:
            self.draft = _convert(file.draft, Draft, f"{path}, [draft]")
            self._check_names([self.draft.region], f"{path}, [draft]")

    def _read_rules(self, tables: list[Any], path: Path) -> dict[str, Rule]:
        rules: dict[str, Rule] = {}
        for number, table in enumerate(tables, 1):
            label = table.get("id", number) if isinstance(table, dict) else number
            where = f"{path}, rule {label!r}"
            rule = _convert(table, Rule, where)
            if rule.id in rules:
                raise ByreError("invalid", f"{where}: an earlier rule in this file has the same id")
            self._check_names(rule.needs(), where)
            rules[rule.id] = rule
        return rules

    def _check_names(self, names: Iterable[str], where: str) -> None:
        known = [*BUILT_IN_REGIONS, *self.regions]
        for name in names:
            if name not in known:
                raise ByreError("invalid", f"{where}: there is no region {name!r}; there are {', '.join(known)}")


def _reachable(regions: Mapping[str, Region], name: str) -> set[str]:
    found: set[str] = set()
    waiting = regions[name].needs()
    while waiting:
        if (other := waiting.pop()) in regions and other not in found:
            found.add(other)
            waiting += regions[other].needs()
    return found


def _convert(table: object, kind: type[T], where: str) -> T:
    try:
        return msgspec.convert(table, kind, dec_hook=_pattern)
    except msgspec.ValidationError as error:
        raise ByreError("invalid", f"{where}: {str(error).replace('`$.', '`')}") from None


def _pattern(_: type, source: object) -> Pattern:
    if not isinstance(source, str):
        raise TypeError("Expected a regular expression in quotes")
    return Pattern(source)
