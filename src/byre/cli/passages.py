"""Conversations and requests, for a person to read."""

from collections.abc import Iterable

from rich.text import Text

from byre.cli import look
from byre.cli.messages import how_to_settle, lasting_approvals
from byre.cli.talk import Json
from byre.local import wording
from byre.model.names import one_line
from byre.model.printable import printable


def print_passages(passages: Iterable[Json]) -> None:
    out = look.console()
    for item in passages:
        out.print(wording.passage(item["role"], item["text"], wording.passage_label(item)), end="\n\n", soft_wrap=True)


def print_requests(requests: list[Json], names: dict[str, str]) -> None:
    out = look.console()
    for request in requests:
        away = "needs you in its pane" if request["observed"] else "needs you to attach"
        kind = away if request["needs_attach"] else "trust" if request["trust"] else request["kind"]
        kind = "sandbox" if request.get("address") else kind
        name = names.get(request["session"]) or request["session"]
        out.print(
            Text(f"▲ {request['id']}", "bold yellow"),
            Text(name, "bold"),
            f"· {kind} · {wording.age(request['created'])}",
        )
        out.print(wording.request_body(request), soft_wrap=True)
        ways = Text(f"  {how_to_settle(request)}{lasting_approvals(request)}", "dim")
        out.print(ways, end="\n" if request is requests[-1] else "\n\n")


def print_matches(matches: list[Json]) -> None:
    out = look.console()
    for match in matches:
        host = f"{match['host']}/" if match["host"] else ""
        labels = [one_line(match[field] or "") for field in ("name", "branch")]
        facts = [match["agent"], *labels, f"{wording.age(match['updated'])} ago", wording.place(match["cwd"] or "", 48)]
        live = Text(" · ") + Text("● live", "green") if match["live"] else ""
        out.print(Text(printable(match["title"]), "bold"), no_wrap=True, overflow="ellipsis")
        out.print(
            Text(f"  {host}{match['conversation']} · ", "dim") + " · ".join(filter(None, facts)) + live, soft_wrap=True
        )
        if match["snippet"]:
            snippet = Text(match["snippet"])
            for start, end in match["ranges"]:
                snippet.stylize("bold yellow", start, end)
            out.print(Text("  ") + snippet, soft_wrap=True)
    if not matches:
        print("No conversation matches.")
