"""Conversations and requests, for a person to read."""

import textwrap
from collections.abc import Iterable
from typing import Any

from rich.text import Text

from byre.cli import look
from byre.cli.messages import how_to_settle
from byre.cli.talk import printable

_ROLES = {
    "user": ("› ", "bold"),
    "agent": ("", ""),
    "thinking": ("∴ ", "dim italic"),
    "tool_call": ("→ ", "cyan"),
    "tool_result": ("← ", "dim"),
    "error": ("✗ ", "red"),
}


def passage(role: str, text: str, tool: str | None = None) -> Text:
    mark, style = _ROLES[role]
    lines = printable(f"{tool}: {text}" if tool else text).rstrip("\n").split("\n")
    return Text(mark + f"\n{' ' * len(mark)}".join(lines), style)


def print_passages(passages: Iterable[dict[str, Any]]) -> None:
    out = look.console()
    for item in passages:
        out.print(passage(**item), end="\n\n", soft_wrap=True)


def request_body(request: dict[str, Any]) -> Text:
    """Never shortened: what is approved must have been shown whole."""
    lines = [request["summary"]]
    if request["needs_attach"]:
        lines += [line for line in request["detail"].splitlines() if line.strip()][-12:]
    elif request["detail"] and request["detail"] not in request["summary"] and not request["questions"]:
        lines.append(request["detail"])
    for question in request["questions"]:
        lines += [question["text"]] * (question["text"] != request["summary"])
        lines += [f"  {number}. {option}" for number, option in enumerate(question["options"], 1)]
        lines += ["  (several are allowed)"] * question["multiple"]
    return Text(textwrap.indent(printable("\n".join(lines)), "  "))


def print_requests(requests: list[dict[str, Any]], names: dict[str, str]) -> None:
    out = look.console()
    for request in requests:
        away = "needs you in its pane" if request["observed"] else "needs you to attach"
        kind = away if request["needs_attach"] else request["kind"]
        name = names.get(request["session"], request["session"])
        out.print(
            Text(f"▲ {request['id']}", "bold yellow"), Text(name, "bold"), f"· {kind} · {look.age(request['created'])}"
        )
        out.print(request_body(request), soft_wrap=True)
        out.print(Text(f"  {how_to_settle(request)}", "dim"), end="\n" if request is requests[-1] else "\n\n")


def print_matches(matches: list[dict[str, Any]]) -> None:
    out = look.console()
    for match in matches:
        facts = [match["agent"], f"{look.age(match['updated'])} ago", look.place(match["cwd"] or "", 48)]
        live = Text(" · ") + Text("● live", "green") if match["live"] else ""
        out.print(Text(printable(match["title"]), "bold"), no_wrap=True, overflow="ellipsis")
        out.print(Text(f"  {match['conversation']} · ", "dim") + " · ".join(filter(None, facts)) + live, soft_wrap=True)
        if match["snippet"]:
            snippet = Text(match["snippet"])
            for start, end in match["ranges"]:
                snippet.stylize("bold yellow", start, end)
            out.print(Text("  ") + snippet, soft_wrap=True)
    if not matches:
        print("No conversation matches.")
