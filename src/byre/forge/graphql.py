"""GraphQL through `gh api` or `glab api`. A request is JSON on stdin, where neither expands `@file` or `:branch`."""

import json
from collections.abc import Callable, Iterator, Mapping
from typing import Any, Generic, NamedTuple, TypeVar

import msgspec
from msgspec import Struct

from byre.forge.program import Program
from byre.forge.quoting import one_line
from byre.model.errors import ByreError

T = TypeVar("T")

NEXT_PAGE = "pageInfo { hasNextPage endCursor }"
_MOST_PAGES = 10


class Node(Struct, rename="camel"):
    """An object in an answer."""


class PageInfo(Node):
    has_next_page: bool
    end_cursor: str | None


class Page(Node, Generic[T]):
    nodes: list[T | None] | None  # What the user may not see is null.
    page_info: PageInfo | None = None


class Problem(Node):
    message: str
    type: str = ""
    path: list[str | int] | None = None


class _Answer(Node):
    data: dict[str, Any] | None = None
    errors: list[Problem] = []


class Reply(NamedTuple):
    data: dict[str, Any]
    problems: list[Problem]  # Those that were tolerated.


def items(page: Page[T] | None) -> list[T]:
    return [node for node in (page and page.nodes) or () if node is not None]


def pages(fetch: Callable[[str | None], Page[T] | None]) -> Iterator[T]:
    """`fetch` is given the cursor of the page before."""
    cursor = None
    for _ in range(_MOST_PAGES):
        page = fetch(cursor)
        yield from items(page)
        if not (page and page.page_info and page.page_info.has_next_page):
            return
        cursor = page.page_info.end_cursor


def request(
    program: Program, query: str, variables: Mapping[str, object], tolerate: Callable[[Problem], bool] = lambda _: False
) -> Reply:
    feed = json.dumps({"query": query, "variables": variables}).encode()
    options = ("--method", "POST", "--header", "Content-Type: application/json", "--input", "-")
    status, output, complaint = program.api("graphql", *options, feed=feed)
    try:
        answer = msgspec.json.decode(output, type=_Answer)
    except (msgspec.DecodeError, UnicodeDecodeError):
        answer = _Answer()
    # Both programs fail on any error in an answer, even if the rest of it is good.
    serious = [problem.message for problem in answer.errors if not tolerate(problem)]
    if answer.data and not serious and (answer.errors or not status):
        return Reply(answer.data, answer.errors)
    if answer.data and serious:
        raise ByreError("failed", f"{program.host} refused: {one_line('; '.join(serious))}")
    cause = one_line("; ".join(serious)) or complaint.rstrip(".") or "its answer cannot be read"
    way_out = f"try again later, or see `{program.name} auth status`"
    raise ByreError("unavailable", f"{program.name} failed to ask {program.host}: {cause}; {way_out}")


def read(program: Program, value: object, kind: type[T]) -> T:
    try:
        return msgspec.convert(value, kind, strict=False)  # GitLab's numbers are strings.
    except msgspec.ValidationError as error:
        raise ByreError("unavailable", f"the answer of {program.host} cannot be read: {error}") from None
