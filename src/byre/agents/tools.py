"""A tool's input, as a person who is asked to approve it needs to see it: readable, and with nothing left out."""

import json
import re
from typing import Any

from byre.agents.shapes import at, items, pretty, text
from byre.model.facts import Question

DENIED = "The user denied this."
# Agents mark a denied call only as failed, and say the rest in a short sentence of their own.
_DENIAL = re.compile(
    r"(\[operation cancelled] reason: )?(the )?user (has )?(denied|rejected|declined|doesn't want to proceed)"
    r"|(?!exit code|process exited)[^\n]{0,120}(denied|rejected|declined|cancell?ed) by (the )?user",
    re.IGNORECASE,
)
_SUBJECTS = ("command", "cmd", "file_path", "filePath", "path", "url", "plan")
_CHANGES = (
    ("old_string", "new_string"),
    ("oldString", "newString"),
    ("oldText", "newText"),
    ("old_str", "new_str"),
    ("", "content"),
    ("", "file_text"),
)


def describe(arguments: Any) -> str:
    """The command or the file first, then any change as lines of a diff, then whatever else was given."""
    if (asked := questions(arguments)) and all(question.text for question in asked):
        return "\n".join(line for question in asked for line in _question_lines(question))
    if isinstance(arguments, dict) and (commands := items(arguments, "commands")) and all(map(text, commands)):
        whole = arguments.get("command", "\n".join(commands))
        if all(command in str(whole) for command in commands):
            arguments = {key: value for key, value in arguments.items() if key != "commands"} | {"command": whole}
    subject = next((key for key in _SUBJECTS if text(arguments, key)), None)
    if subject is None:
        return pretty(arguments) if arguments else ""
    rest = {key: value for key, value in arguments.items() if key != subject}
    edits = [dict(edit) for edit in items(rest, "edits") if isinstance(edit, dict)]
    lines = [arguments[subject], *_take_change(rest)]
    changes = [line for edit in edits for line in _take_change(edit)]
    if edits and not any(edits) and len(edits) == len(rest["edits"]):
        del rest["edits"]
        lines += changes
    lines += [f"{key}: {json.dumps(value, ensure_ascii=False)}" for key, value in rest.items() if value is not None]
    return "\n".join(lines)


def is_denial(output: str) -> bool:
    """Whether a tool failed because it was not allowed to run."""
    return bool(_DENIAL.match(output))


def diff(old: str, new: str) -> list[str]:
    return [f"-{line}" for line in old.splitlines()] + [f"+{line}" for line in new.splitlines()]


def _take_change(fields: dict[str, Any]) -> list[str]:
    for old, new in _CHANGES:
        if isinstance(fields.get(new), str) and isinstance(fields.get(old, ""), str):
            return diff(fields.pop(old, ""), fields.pop(new))
    return []


def questions(arguments: Any) -> tuple[Question, ...]:
    """Those of a call of the question tool, which agents have in nearly one shape."""
    return tuple(
        Question(
            text(question, "question"),
            tuple(text(option, "label") for option in items(question, "options")),
            multiple=at(question, "multiSelect") is True,
            descriptions=descriptions(question),
        )
        for question in items(arguments, "questions")
    )


def descriptions(question: Any) -> tuple[str, ...]:
    return tuple(text(option, "description") for option in items(question, "options"))


def _question_lines(question: Question) -> list[str]:
    options = zip(question.options, question.descriptions, strict=True)
    return [question.text, *(f"  {label}" + f": {about}" * bool(about) for label, about in options)]
