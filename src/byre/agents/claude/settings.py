"""The settings that one launch of Claude Code gets on top of the user's: hooks, and a relay for the status line."""

import json
import re
import shlex
from contextlib import suppress
from pathlib import Path
from typing import Any

from byre.agents import probe
from byre.agents.adapter import Launch, Message
from byre.agents.arguments import Arguments
from byre.agents.shapes import items, table, text
from byre.system.repository import top_of
from byre.system.text_files import decode_text

# Each event with the first version that has it. One unknown event makes an older version reject all the settings.
_EVENTS = {
    "SessionStart": (1, 0, 62),
    "UserPromptSubmit": (1, 0, 62),
    "Stop": (1, 0, 62),
    "PermissionRequest": (2, 0, 45),
    "StopFailure": (2, 1, 78),
}
_LONGEST_INSTRUCTIONS = 24_000  # Characters. They go in an argument, which may have 128 KiB.
_WEEK = 7 * 24 * 3600


def for_terminal(launch: Launch, args: Arguments, store: Path) -> str | None:
    """The value for --settings, the user's own included. None leaves the command line alone."""
    given = args.value("--settings")
    inline = given is not None and given.lstrip().startswith("{")
    own = {} if given is None else _parse(given) if inline else _read_anchored(launch.cwd / given)
    version = probe.version(launch)
    events = [event for event, since in _EVENTS.items() if version >= since]
    if own is None or not events:
        return None  # Broken settings are for Claude Code to report, in its own words.

    hooks = table(own, "hooks")
    merged = own | {"hooks": hooks | {event: [*items(hooks, event), _hook(launch, event)] for event in events}}
    # Any status line, even an empty one, replaces the hints under the prompt: so there is ours only around theirs.
    line = _status_line(launch, args, store) | table(own, "statusLine")
    if command := text(line, "command"):
        merged["statusLine"] = line | {"command": shlex.join([*launch.hook, "--then", command])}
    if launch.sandboxed:
        merged["skipDangerousModePermissionPrompt"] = True
    if inline:
        return json.dumps(merged)
    path = launch.folder / "claude-settings.json"
    path.touch(0o600)
    path.write_text(json.dumps(merged))
    return str(path)


def instructions(cwd: Path) -> str:
    """The repository's CLAUDE.md files, which run nothing, but which Claude Code drops along with its settings."""
    cwd, texts = cwd.resolve(), []
    top = Path(top_of(str(cwd)) or cwd)
    for folder in reversed([cwd, *cwd.parents]):
        for path in (folder / "CLAUDE.md", folder / ".claude/CLAUDE.md"):
            with suppress(OSError, RuntimeError):
                if path.resolve().is_relative_to(top) and path.is_file():
                    with path.open("rb") as file:
                        content = decode_text(file.read(4 * _LONGEST_INSTRUCTIONS), "replace")
                    texts.append(f"The project's instructions, from {path}:\n\n{content}")
    return "\n\n".join(texts)[:_LONGEST_INSTRUCTIONS].replace("\0", "")


def _hook(launch: Launch, event: str) -> Message:
    if event == "PermissionRequest":
        return {"hooks": [{"type": "command", "command": shlex.join([*launch.hook, "--wait"]), "timeout": _WEEK}]}
    return {"hooks": [{"type": "command", "command": shlex.join(launch.hook)}]}


def _status_line(launch: Launch, args: Arguments, store: Path) -> Message:
    files = {
        "user": store / "settings.json",
        "project": launch.cwd / ".claude/settings.json",
        "local": launch.cwd / ".claude/settings.local.json",
    }
    sources = "" if args.has("--restricted --safe-mode") else args.value("--setting-sources")
    line: Message = {}
    for source, path in files.items():
        if sources is None or source in sources:
            line |= table(_read(path), "statusLine")
    return line


def _read_anchored(path: Path) -> Message | None:
    """A rule such as Edit(/src) starts from its file's folder, and has to keep its meaning in a copy elsewhere."""
    settings = _read(path)

    def anchor(rule: Any) -> Any:
        found = re.fullmatch(r"(Read|Edit|Write)\((/(?!/).*)\)", text(rule))
        return f"{found[1]}(/{path.parent.resolve()}{found[2]})" if found else rule

    for verdict in ("allow", "ask", "deny"):
        rules = items(settings, "permissions", verdict)
        rules[:] = map(anchor, rules)
    return settings


def _read(path: Path) -> Message | None:
    try:
        return _parse(decode_text(path.read_bytes()))
    except (OSError, ValueError):
        return None


def _parse(source: str) -> Message | None:
    try:
        settings = json.loads(source)
    except ValueError:
        return None
    return settings if isinstance(settings, dict) else None
