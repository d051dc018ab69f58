"""Formatting shared by the command line and the dashboard. A state is a word and a sign, never a colour alone."""

import os
import textwrap
import time
from collections.abc import Iterable, Mapping
from itertools import chain, repeat
from typing import Any, Literal

from rich.text import Text

from byre.model.names import one_line
from byre.model.printable import printable

# In the order in which a list shows them.
STATES = {
    "blocked": ("▲", "needs you", "bold yellow"),
    "error": ("✗", "error", "bold red"),
    "unread": ("●", "unread", "bold green"),
    "lost": ("!", "lost", "magenta"),
    "working": ("▶", "working", "cyan"),
    "background": ("◐", "background", "blue"),
    "starting": ("…", "starting", "cyan"),
    "idle": ("○", "idle", ""),
    "asleep": ("☾", "asleep", "dim"),
    "ended": ("·", "ended", "dim"),
}
_CHECKS = {
    None: ("", ""),
    "running": ("… checking", "cyan"),
    "passed": ("✓ check passed", "green"),
    "failed": ("✗ check failed", "bold red"),
}
_ROLES = {
    "user": ("› ", "bold"),
    "agent": ("", ""),
    "thinking": ("∴ ", "dim italic"),
    "tool_call": ("→ ", "cyan"),
    "tool_result": ("← ", "dim"),
    "error": ("✗ ", "red"),
}
# A sign for where no word fits, a style, and the meaning.
_REACHES = {
    "sandbox": ("▣", "dim", "it runs in a sandbox"),
    "unasked": ("△", "dim yellow", "it runs any command without asking, outside a sandbox"),
}


def note_requests(sessions: Iterable[dict[str, Any]], requests: Iterable[dict[str, Any]]) -> None:
    """A sandbox can ask for an address in any state. Its session is then shown as one that is blocked."""
    asking = {request["session"]: request["summary"] for request in requests if request.get("address")}
    for session in sessions:
        session["asking"] = asking.get(session["id"], "")


def needs_you(session: dict[str, Any]) -> bool:
    return session["state"] == "blocked" or bool(session.get("asking"))


def display_state(session: dict[str, Any]) -> str:
    if needs_you(session):
        return "blocked"
    return "unread" if session["state"] == "idle" and session["unread"] else str(session["state"])


def urgency(session: dict[str, Any]) -> int:
    return list(STATES).index(display_state(session))


def state(session: dict[str, Any], *, brief: bool = False) -> Text:
    sign, word, style = STATES[display_state(session)]
    if display_state(session) == "unread" and not brief:
        word = "idle, unread"
    elif session["unread"] and session["state"] in ("background", "ended"):
        word += ", unread"
    return Text(f"{sign} {word}", style)


def age(since: float) -> str:
    seconds = max(0, int(time.time() - since))
    for unit, length in (("d", 86400), ("h", 3600), ("m", 60)):
        if seconds >= length:
            return f"{seconds // length}{unit}"
    return f"{seconds}s"


def clock(moment: float) -> str:
    return time.strftime("%H:%M" if abs(moment - time.time()) < 72000 else "%b %d %H:%M", time.localtime(moment))


def place(path: str, limit: int = 32) -> str:
    home = os.path.expanduser("~")
    short = one_line("~" + path[len(home) :] if f"{path}/".startswith(f"{home}/") else path, 4096)
    return short if len(short) <= limit else "…" + short[1 - limit :]


def origin(session: dict[str, Any], names: Mapping[str, str]) -> str:
    """Empty unless it is a fork. `names` are by id, and may lack a session that is gone."""
    source = session["fork_of"]
    return "" if not source else f"fork of {one_line(names[source], 40)}" if source in names else "a fork"


def counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'s' * (count != 1)}"


def changes(totals: dict[str, int] | None) -> Text:
    if not (totals and totals["files"]):
        return Text()
    if not (totals["added"] or totals["removed"]):
        return Text(counted(totals["files"], "file"), "dim")
    return Text.assemble((f"+{totals['added']}", "green"), " ", (f"-{totals['removed']}", "red"))


def addresses(session: dict[str, Any]) -> list[str]:
    return [f"http://{session['host'] or 'localhost'}:{port}" for port in session["ports"]]


def has_crashed(session: dict[str, Any]) -> bool:
    return bool(session["service"] and session["exit_code"] and not session["closed"])


def _reach(session: dict[str, Any]) -> str:
    if session.get("sandbox"):
        return "sandbox"
    # A shell or a command is expected to run anything.
    if not session.get("unasked") or session["agent"] in ("shell", "command") or session["state"] == "ended":
        return ""
    return "unasked" * (session["pid"] is not None or session["state"] in ("starting", "asleep"))


def reach(session: dict[str, Any], form: Literal["sign", "word", "meaning"] = "word") -> Text:
    """Whether it is in a sandbox, or has nothing to hold it back. Empty for an agent that asks first."""
    if not (word := _reach(session)):
        return Text()
    sign, style, meaning = _REACHES[word]
    return Text(
        {"sign": sign, "word": word, "meaning": f"{word}: {meaning}" if word == "unasked" else meaning}[form], style
    )


def standing(session: dict[str, Any]) -> list[Text]:
    """Where its work stands, and where it can be reached. Any of these may be empty."""
    return [
        Text("✗ crashed" * has_crashed(session), "bold red"),
        Text("unmerged" * session["unmerged"], "yellow"),
        Text(*_CHECKS[session["check"]]),
        pull_request(session["pull_request"]),
        Text(" ".join(addresses(session)), "blue"),
    ]


def pull_request(pull: dict[str, Any] | None) -> Text:
    if not pull:
        return Text()
    said = [f"#{pull['number']} {pull['state']}"]
    is_open = pull["state"] in ("open", "draft")
    said += [f"checks {pull['checks']}"] * (is_open and pull["checks"] != "none")
    said += [counted(pull["comments"], "comment")] * bool(is_open and pull["comments"])
    return Text(", ".join(said), "red" if has_feedback(pull) else "magenta" if pull["state"] == "merged" else "")


def has_feedback(pull: dict[str, Any] | None) -> bool:
    return bool(pull and pull["state"] in ("open", "draft") and (pull["checks"] == "failed" or pull["comments"]))


def turn_cells(turn: dict[str, Any]) -> list[Text]:
    marks = ["undone"] * turn["undone"] + ["committed"] * turn["committed"] + ["not all covered"] * bool(turn["notes"])
    return [
        Text(str(turn["number"]), "bold"),
        Text(clock(turn["began"]), "dim"),
        changes(turn["changes"]),
        Text(one_line(", ".join(turn["files"]), 40), "dim"),
        Text(", ".join(marks), "yellow"),
        Text(one_line(turn["prompt"]), "dim" if turn["undone"] else ""),
    ]


def passage_label(item: dict[str, Any]) -> str | None:
    """The tool that was called, what went wrong with it, or that a reply is not the agent's own record."""
    if item.get("from_screen"):
        return "from the screen"
    label: str | None = item.get("outcome") if item["role"] == "tool_result" else item["tool"]
    return "denied" if item.get("denied") else label


def passage(role: str, text: str, label: str | None = None) -> Text:
    mark, style = _ROLES["error" if role == "tool_result" and label else role]
    lines = printable(f"{label}: {text}" if label else text).rstrip("\n").split("\n")
    return Text(mark + f"\n{' ' * len(mark)}".join(lines), style)


def reference(match: dict[str, Any]) -> str:
    """What resumes or reads a conversation from history."""
    host = f"{match['host']}/" if match["host"] else ""
    return str(match["session"] or f"{host}{match['agent']}:{match['conversation']}")


def options(question: dict[str, Any]) -> list[tuple[str, str]]:
    """Each label with its description, which may be empty."""
    return list(zip(question["options"], chain(question["descriptions"], repeat("")), strict=False))


def request_body(request: dict[str, Any]) -> Text:
    """Never shortened: the user must see all of what they approve."""
    lines = [request["summary"]]
    if request["needs_attach"]:
        lines += [line for line in request["detail"].splitlines() if line.strip() not in ("", request["summary"])]
    elif request["detail"] and request["detail"] not in request["summary"] and not request["questions"]:
        subject, _, rest = request["detail"].partition("\n")
        is_named = rest and request["summary"].endswith(f": {subject}") and rest.startswith(("+", "-"))
        lines.append(rest if is_named else request["detail"])
    if request["always"]:
        lines.append(f"“Always” allows {request['grants']}.")
    for question in request["questions"]:
        lines += [question["text"]] * (question["text"] != request["summary"])
        for number, (option, description) in enumerate(options(question), 1):
            lines.append(f"  {number}. {option}" + f" — {description}" * bool(description))
        lines += ["  (several are allowed)"] * question["multiple"]
    return Text(textwrap.indent(printable("\n".join(lines)), "  "))


def agent(session: dict[str, Any]) -> str:
    if session["mode"] == "observed":
        return f"{session['agent']} observed" + f" in {session['pane']}" * bool(session["pane"])
    where = f" in {session['inside']}" if session["inside"] else " headless" if session["mode"] == "headless" else ""
    return str(session["agent"] + where)


def usage_fields(usage: dict[str, Any]) -> dict[str, str]:
    context, window = usage.get("context_tokens"), usage.get("context_window")
    quotas = [
        f"{quota['window']}: {max(0, 100 - quota['used_percent']):.0f}% left"
        + (f" until {clock(quota['resets_at'])}" if quota.get("resets_at") else "")
        for quota in usage.get("quotas", [])
    ]
    return {
        "MODEL": one_line(usage.get("model", ""), 40),
        "EFFORT": one_line(usage.get("effort", ""), 12),
        "TOKENS IN": _tokens(usage.get("input_tokens")),
        "TOKENS OUT": _tokens(usage.get("output_tokens")),
        "CONTEXT": f"{context / window:.0%} of {_tokens(window)}" if context and window else _tokens(context),
        "COST": f"${usage['cost_usd']:.2f}" if "cost_usd" in usage else "",
        "QUOTA": one_line(", ".join(quotas)),
    }


def _tokens(count: int | None) -> str:
    if count is None:
        return ""
    return f"{count / 1e6:.3g}M" if count >= 999_500 else f"{count / 1e3:.3g}k" if count >= 1000 else str(count)
