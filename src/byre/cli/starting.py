"""The options with which a session is started, for `new`, `run` and `send --create`."""

from argparse import ArgumentParser, BooleanOptionalAction, Namespace

from byre.cli.parser import add_env, count, folder, given_env
from byre.cli.talk import Json, called, has_terminal, hear, note, report
from byre.cli.trusting import ask_for_trust, can_ask
from byre.client import channel
from byre.model.errors import ByreError


def add_launch_options(parser: ArgumentParser) -> None:
    directory = parser.add_argument("-C", dest="cwd", metavar="DIR", help="the folder to work in")
    directory.complete = {"bash": "_shtab_compgen_dirs", "zsh": "_files -/"}  # type: ignore[attr-defined]
    parser.add_argument("-w", "--worktree", action="store_true", help="work on a branch and in a worktree of its own")
    parser.add_argument("--branch", metavar="B", help="the worktree's branch, new or not; implies -w")
    parser.add_argument("--base", metavar="REF", help="branch from this, and merge into it; implies -w")
    parser.add_argument("--pr", type=_number, metavar="N", help="work on this pull request's branch; implies -w")
    parser.add_argument(
        "--sandbox", action=BooleanOptionalAction, help="run it in a sandbox, or not, whatever config.toml says"
    )
    parser.add_argument("--model", metavar="M", help="the model, in the agent's own spelling")
    parser.add_argument("--system-prompt", metavar="TEXT", help="add to the agent's system prompt")
    parser.add_argument("--host", metavar="H", help="start it on another machine; DIR is then a folder there")
    add_env(parser)


def _number(text: str) -> int:
    return count(text.lstrip("#!"))


def spec(args: Namespace, agent: str | None) -> Json:
    return {
        "agent": agent,
        "args": args.passed,
        "cwd": args.cwd if args.host else folder(args.cwd or "."),
        "host": args.host,
        "worktree": args.worktree or args.branch is not None or args.base is not None or bool(args.pr),
        "pull_request": args.pr,
        "branch": args.branch,
        "base": args.base,
        "model": args.model,
        "system_prompt": args.system_prompt,
        "env": given_env(args),
        # An older host refuses a field that it does not know.
        **({} if args.sandbox is None else {"sandbox": args.sandbox}),
    }


def start(params: Json, colours: str = "") -> Json:
    origin = channel.origin() | {"colours": colours}
    session = channel.call("sessions.new", params | {"key": channel.new_key(), "origin": origin}, hear=hear)
    for text in session.get("notes", ()):
        note(text)
    return dict(session)


def offer_trust(params: Json) -> None:
    """Ask whether to trust a repository's commands. Where nobody can be asked, its set-up is skipped, with a note."""
    if params["worktree"] and can_ask():
        ask_for_trust(params["cwd"] or "~", params["host"])


def start_and_attach(params: Json) -> int:
    from byre.cli import viewer

    if params.get("worktree"):  # The set-up may print and may need Ctrl-C, so it runs outside raw mode.
        with viewer.raw_mode():
            typed = viewer.ask_colours()
        return viewer.attach(start(params, typed)["id"], "any", typed)
    # Raw mode lasts from the colour query to the start, so that a late reply is not echoed.
    with viewer.raw_mode():
        typed = viewer.ask_colours()
        session = start(params, typed)
    return viewer.attach(session["id"], "any", typed)


def add_detach(parser: ArgumentParser) -> None:
    parser.add_argument(
        "-d", "--detach", action="store_true", help="do not attach: print the session's name once it runs"
    )


def attaches(args: Namespace) -> bool:
    return not (args.detach or args.json) and has_terminal()


def present(args: Namespace, session: Json) -> int:
    """Attach to a session that was just started, or say that it was."""
    if attaches(args):
        from byre.cli import viewer

        return viewer.attach(session["id"])
    report(args, session, called(session))
    require_started(session)
    return 0


def require_started(session: Json) -> None:
    if session["state"] == "error" and session["pid"] is None:
        raise ByreError("failed", f"{called(session)} did not start: {session['reason']}")
