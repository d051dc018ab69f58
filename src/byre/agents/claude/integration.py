"""Two hooks in the user's settings.json, by which a Claude Code outside byre registers itself.

Each hook's command ends in a comment. It marks the hook as byre's, and names the outermost thing that was made
to hold it, which is therefore to go with it.
"""

import codecs
import json
import re
import shlex
from collections.abc import Iterator
from typing import NamedTuple

from byre.agents.claude import json_text
from byre.agents.integration import Callback, Edit, Integration
from byre.agents.shapes import at, items, table, text

# A signal ends a session for the reason "other".
_BY_THE_USER = "clear|resume|logout|prompt_input_exit|bypass_permissions_disabled"
_HOOKS = {"SessionStart": ("enter", {}), "SessionEnd": ("withdraw", {"matcher": _BY_THE_USER})}
_MADE = ("entry", "event", "hooks", "object", "file")  # Innermost first.
_MARK = re.compile(rf" # byre added this ({'|'.join(_MADE)})\Z")
_BLANK = "{}\n"


class _Ours(NamedTuple):
    event: str
    group: int
    hook: int
    command: str
    made: str


class ClaudeHooks(Integration):
    file = "settings.json"
    takes_effect = "It applies to each Claude Code that starts from now on."

    def add(self, content: bytes | None, callback: Callback) -> Edit:
        wanted = {event: _command(callback, verb) for event, (verb, _) in _HOOKS.items()}
        if sorted((hook.event, hook.command) for hook in _ours(_split(content)[1])) == sorted(wanted.items()):
            return Edit(content)
        cleared = self.remove(content)
        mark, source = _split(cleared.content)
        made = "file" if cleared.content is None else "" if source.strip() else "object"
        source = _BLANK + source if made else source
        for event, command in wanted.items():
            source, made = _with_hook(source, event, command, made), ""
        added = [f"+ hook {event}: {command}" for event, command in wanted.items()]
        return Edit(mark + source.encode(), [*cleared.details, *added])

    def remove(self, content: bytes | None) -> Edit:
        mark, source = _split(content)
        if not (ours := list(_ours(source))):
            return Edit(content)
        details = [f"- hook {hook.event}: {hook.command}" for hook in ours]
        reach = max(_MADE.index(hook.made) for hook in ours)
        for hook in reversed(ours):
            group: json_text.Route = ["hooks", hook.event, hook.group]
            is_alone = len(json.loads(source)["hooks"][hook.event][hook.group]["hooks"]) == 1
            source = json_text.remove(source, group if is_alone else [*group, "hooks", hook.hook])
            if hook.made != "entry" and not at(json.loads(source), "hooks", hook.event):
                source = json_text.remove(source, group[:2])
        if reach >= _MADE.index("hooks") and not json.loads(source)["hooks"]:
            source = json_text.remove(source, ["hooks"])
        if reach >= _MADE.index("object") and not json.loads(source):
            return Edit(None if _MADE[reach] == "file" else mark + source.removeprefix(_BLANK).encode(), details)
        return Edit(mark + source.encode(), details)


def _command(callback: Callback, verb: str) -> str:
    """It prints nothing, which would reach the model, and succeeds even if byre is gone."""
    return f'[ -n "$BYRE_SESSION" ] || {shlex.join([*callback.register, verb])} "$PPID" >/dev/null 2>&1 || true'


def _split(content: bytes | None) -> tuple[bytes, str]:
    """The byte order mark, and the text."""
    mark = codecs.BOM_UTF8 if content and content.startswith(codecs.BOM_UTF8) else b""
    try:
        source = (content or b"")[len(mark) :].decode()
        settings = json.loads(source) if source.strip() else {}
    except (ValueError, RecursionError) as error:
        raise ValueError(f"it is not valid JSON ({error})") from None
    if not isinstance(settings, dict) or not isinstance(hooks := settings.get("hooks", {}), dict):
        raise ValueError('it must hold an object, in which "hooks" is one too')
    if odd := [event for event in _HOOKS if not isinstance(hooks.get(event, []), list)]:
        raise ValueError(f"hooks.{odd[0]} must be a list")
    return mark, source


def _ours(source: str) -> Iterator[_Ours]:
    hooks = table(json.loads(source), "hooks") if source.strip() else {}
    for event in _HOOKS:
        for group, listed in enumerate(items(hooks, event)):
            for number, hook in enumerate(items(listed, "hooks")):
                if found := _MARK.search(command := text(hook, "command")):
                    yield _Ours(event, group, number, command[: found.start()], found[1])


def _with_hook(source: str, event: str, command: str, made: str) -> str:
    def group(otherwise: str) -> dict[str, object]:
        hook = {"type": "command", "command": f"{command} # byre added this {made or otherwise}"}
        return {**_HOOKS[event][1], "hooks": [hook]}

    settings = json.loads(source)
    if "hooks" not in settings:
        return json_text.append(source, [], "hooks", {event: [group("hooks")]})
    if event not in settings["hooks"]:
        return json_text.append(source, ["hooks"], event, [group("event")])
    return json_text.append(source, ["hooks", event], None, group("entry"))
