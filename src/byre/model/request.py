"""An approval or a question that an agent waits on."""

from collections.abc import Sequence
from typing import Literal

from msgspec import Struct

from byre.model.errors import ByreError
from byre.model.facts import Question, RequestOpened


class Request(Struct, frozen=True, kw_only=True):
    id: str
    session: str
    kind: Literal["approval", "question"]
    summary: str
    detail: str  # The whole command or edit.
    questions: tuple[Question, ...]
    always: bool  # It can be approved for good.
    needs_attach: bool  # A dialog that byre cannot answer safely: a person must attach.
    turn: str | None
    created: float
    observed: bool = False  # Its session is in another terminal's pane, where the person must go instead.
    grants: str = ""  # With `always`: what that allows from then on, in words.
    trust: bool = False  # It asks whether to trust a folder. Approving lets the code in that folder run.
    address: str | None = None  # A sandbox asks to reach this. It can also be allowed for the repository.
    limit: bool = False  # byre itself asks how to go on after a usage limit. Denying it changes nothing.


class RequestRecord(Struct, omit_defaults=True):
    request: Request
    run: str
    opened: RequestOpened | None  # None for a dialog that is known only from the state.
    shown: bool = False  # The session has been seen blocked on it.
    told: bool = False  # A notice has gone out for it.
    closed: str = ""  # How it ended.
    dialog: str = ""  # For one that was read from the screen, what tells it from the next.


class Reply(Struct, frozen=True, forbid_unknown_fields=True):
    """The answer to one question, taken exactly as it is given."""

    chosen: tuple[str, ...] = ()  # Labels of its options.
    text: str = ""  # The person's own words.


def fit_answers(questions: Sequence[Question], texts: Sequence[str | Reply]) -> tuple[tuple[str, ...], ...]:
    """Match a person's words to the questions: one text each, or several choices for a lone question.

    A choice is given by its label or its number. Where several are allowed, commas separate them too.
    """
    if len(questions) == 1 and questions[0].multiple and texts:
        return (tuple(dict.fromkeys(choice for text in texts for choice in _fit(questions[0], text))),)
    if len(texts) != len(questions):
        asked = "; ".join(question.text for question in questions)
        raise ByreError(
            "invalid", f"give one answer for each question, {len(questions)} in all, and quote each: {asked}"
        )
    return tuple(_fit(question, text) for question, text in zip(questions, texts, strict=True))


def _fit(question: Question, text: str | Reply) -> tuple[str, ...]:
    if isinstance(text, Reply):
        return _exactly(question, text)
    for parts in ([text], text.split(",")) if question.multiple else ([text],):
        choices = [choice for part in parts if (choice := _choice(question, part)) is not None]
        if len(choices) == len(parts):
            return tuple(choices)
    if question.free_text and text.strip():
        return (text,)
    options = ", ".join(f"{number} {option}" for number, option in enumerate(question.options, 1))
    raise ByreError(
        "invalid", f"{text!r} does not answer {question.text!r}" + (f"; choose from {options}" * bool(options))
    )


def _exactly(question: Question, reply: Reply) -> tuple[str, ...]:
    own = (reply.text,) if reply.text.strip() else ()
    parts = (*dict.fromkeys(reply.chosen), *own)
    if unknown := [label for label in reply.chosen if label not in question.options]:
        problem = f"has no option {unknown[0]!r}"
    elif own and not question.free_text:
        problem = "takes no free text"
    elif not parts or (len(parts) > 1 and not question.multiple):
        problem = "takes at least one answer" if question.multiple else "takes one answer"
    else:
        return parts
    options = f"; its options are {', '.join(question.options)}" * bool(question.options)
    raise ByreError("invalid", f"{question.text!r} {problem}{options}")


def _choice(question: Question, word: str) -> str | None:
    if word in question.options:
        return word
    labels = {option.strip().casefold(): option for option in question.options}
    numbers = {str(number): option for number, option in enumerate(question.options, 1)}
    return (numbers | labels).get(word.strip().casefold())
