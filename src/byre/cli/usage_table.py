"""What sessions and accounts have used, for a person to read."""

from rich.text import Text

from byre.cli import look
from byre.cli.talk import Json, called
from byre.local import wording
from byre.model.names import one_line


def print_usage(sessions: list[Json]) -> None:
    if not any(session["usage"] for session in sessions):
        print("No session has told its usage yet.")
        return
    rows: list[list[Text | str]] = [
        [Text(one_line(called(session), 60), "bold"), *wording.usage_fields(session["usage"]).values()]
        for session in sessions
    ]
    total = {
        key: sum(known)
        for key in ("input_tokens", "output_tokens", "cost_usd")
        if (known := [session["usage"][key] for session in sessions if key in session["usage"]])
    }
    if len(sessions) > 1 and total:
        rows.append([Text("total", "dim"), *wording.usage_fields(total).values()])
    look.print_table(["NAME", *wording.usage_fields({})], rows, spare=["EFFORT"])


def print_accounts(accounts: list[Json]) -> None:
    """A column for each kind of quota."""
    if not accounts:
        print("No account has told its quota yet.")
        return
    windows = list(dict.fromkeys(quota["window"] for account in accounts for quota in account["quotas"]))
    rows: list[list[Text | str]] = [
        [
            Text(called({"host": account["host"], "name": account["agent"]}), "bold"),
            *(_quota(account, window) for window in windows),
            _limit(account),
            f"{wording.age(account['seen'])} ago",
        ]
        for account in accounts
    ]
    look.print_table(
        ["ACCOUNT", *(one_line(window, 20).upper() for window in windows), "LIMIT", "TOLD"], rows, spare=[]
    )


def _quota(account: Json, window: str) -> str:
    if (quota := next((each for each in account["quotas"] if each["window"] == window), None)) is None:
        return ""
    return f"{quota['used_percent']:.0f}%" + (f", resets {wording.clock(at)}" if (at := quota.get("resets_at")) else "")


def _limit(account: Json) -> Text:
    until = f" until {wording.clock(account['resets_at'])}" if account["resets_at"] else ""
    return Text(f"reached{until}" * account["limited"], "yellow")
