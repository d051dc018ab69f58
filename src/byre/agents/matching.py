"""Tells which conversation an agent in a terminal has open, where no file or hook names it.

A conversation is taken only if one alone fits. The signs, best first: it has the message that byre has just sent; its
open turn began as the agent set to work, and that prompt is on the screen; its last turn is on the screen; or it is
empty and new, and the screen has just lost the last one.
"""

import functools
import os
from collections.abc import Container, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from msgspec import Struct

from byre.agents import transcript_file
from byre.agents.adapter import Adapter, TranscriptReader
from byre.agents.sources import Stamp
from byre.agents.transcript_facts import folder_of
from byre.model.facts import Conversation, TurnEnded, TurnStarted
from byre.model.names import one_line
from byre.model.turn import resembles

SPACING = 10.0  # First messages in one folder are sent at least this far apart, unless the earlier has been matched.
_DISTINCTIVE = 60  # So many letters in a row are no coincidence.
_MOST_OLDER = 100
_SEEN_LATE, _STAMPED_LATE, _ROUNDING = 3.0, 30.0, 0.01
_JUST_NOW = 10.0


class Clues(Struct, frozen=True):
    """Times are wall time, as in transcripts."""

    folder: str
    started: float
    now: float
    screen: str
    is_idle: bool
    current: str | None = None
    taken: Container[str | None] = ()
    rivals: Sequence[str] = ()  # The screens of the agents in this folder whose conversations are not known.
    prodded: Sequence[float] = ()  # When it was given Enter, or was seen to set to work.
    sent: tuple[float, str] | None = None


class LastTurn(NamedTuple):
    prompt: str = ""
    at: float = 0.0
    ending: TurnEnded | None = None  # None while it is open.


class _Candidate(NamedTuple):
    conversation: Conversation
    modified: float
    turn: LastTurn


def identify(adapter: Adapter, store: Path, clues: Clues) -> Conversation | None:
    candidates, screen = list(_candidates(adapter, store, clues)), _letters(clues.screen)
    for sign in (_has_the_message, _began_with_its_work, _is_shown, _is_new_and_empty):
        if fitting := [found.conversation for found in sign(candidates, clues, screen)]:
            stays = any(found.id == clues.current for found in fitting)
            return fitting[0] if len(fitting) == 1 and not stays else None
    return None


def _has_the_message(candidates: list[_Candidate], clues: Clues, screen: str) -> list[_Candidate]:
    if clues.sent is None:
        return []
    at, message = clues.sent
    is_contested = _has_rival(message, clues)
    latest = at + (SPACING if is_contested else _STAMPED_LATE)
    return [
        found
        for found in candidates
        if at - _ROUNDING <= found.turn.at < latest
        and resembles(message, found.turn.prompt)
        and not (is_contested and clues.current not in (None, found.conversation.id))
    ]


def _began_with_its_work(candidates: list[_Candidate], clues: Clues, screen: str) -> list[_Candidate]:
    fitting = [
        found
        for found in candidates
        if any(at - _SEEN_LATE <= found.turn.at <= at + _STAMPED_LATE for at in clues.prodded)
        and _shows(screen, found.turn.prompt)
        and not _has_rival(found.turn.prompt, clues)
    ]
    # The same words may have been said before a /clear.
    own = max((found.turn.at for found in fitting if found.conversation.id == clues.current), default=0.0)
    is_earlier = own < max(clues.prodded, default=0.0) - _SEEN_LATE
    return [found for found in fitting if found.turn.at > own] if is_earlier else fitting


def _is_shown(candidates: list[_Candidate], clues: Clues, screen: str) -> list[_Candidate]:
    shown = [found for found in candidates if clues.is_idle and _shows_turn(screen, found.turn)]
    return [
        found for found in shown if found.modified >= clues.started or found.conversation.id == clues.current
    ] or shown


def _is_new_and_empty(candidates: list[_Candidate], clues: Clues, screen: str) -> list[_Candidate]:
    own = next((found.turn for found in candidates if found.conversation.id == clues.current), None)
    if not (clues.is_idle and own and own.prompt) or clues.rivals or _shows(screen, own.prompt):
        return []
    since = max(clues.now - _JUST_NOW, own.at)
    return [found for found in candidates if found.turn == LastTurn() and found.modified > since]


def _has_rival(prompt: str, clues: Clues) -> bool:
    return any(_shows(_letters(screen), prompt) for screen in clues.rivals)


def _shows(screen: str, prompt: str) -> bool:
    letters = _letters(prompt)
    return bool(letters) and (letters[:_DISTINCTIVE] in screen or letters[-_DISTINCTIVE:] in screen)


def _shows_turn(screen: str, turn: LastTurn) -> bool:
    reply = _letters(turn.ending.reply if turn.ending else "")[-_DISTINCTIVE:]
    return bool(reply) and reply in screen and (len(reply) == _DISTINCTIVE or _shows(screen, turn.prompt))


def _candidates(adapter: Adapter, store: Path, clues: Clues) -> Iterator[_Candidate]:
    assert adapter.reader
    stamped = [
        (stamp.modified_ns / 1e9, conversation, path, stamp)
        for conversation, path in adapter.transcripts_near(store, clues.folder)
        if conversation not in clues.taken and (stamp := adapter.reader.source.stamp(path))
    ]
    recent = sum(modified >= clues.started for modified, *_ in stamped)
    for modified, conversation, path, stamp in sorted(stamped, reverse=True)[: recent + _MOST_OLDER]:
        with suppress(OSError):
            if turn := _last_turn_in(clues.folder, adapter, path, stamp):
                yield _Candidate(Conversation(conversation, str(path)), modified, turn)


@functools.lru_cache(1000)
def _last_turn_in(folder: str, adapter: Adapter, path: Path, stamp: Stamp) -> LastTurn | None:
    """Only the ends of its texts. None if the conversation began elsewhere."""
    if not (adapter.reader and (began_in := folder_of(adapter, path)) and _is_same(began_in, folder)):
        return None
    prompt, at, ending = last_turn(adapter.reader, path)
    ending = ending and TurnEnded(ending.outcome, ending.reply[-4000:])
    return LastTurn(prompt if len(prompt) < 8000 else prompt[:4000] + prompt[-4000:], at, ending)


def _is_same(folder: str, other: str) -> bool:
    return "\0" not in folder and os.path.realpath(folder) == os.path.realpath(other)


def last_turn(reader: type[TranscriptReader], path: Path) -> LastTurn:
    turn, state = LastTurn(), reader()
    records = reader.source.records(path, transcript_file.turns_back(reader, path, 1))
    facts = [fact for _, record in records for fact in state.read(record)]
    for fact in facts + state.finish():
        if isinstance(fact, TurnStarted):
            turn = LastTurn(fact.prompt or "", fact.at or 0.0)
        elif isinstance(fact, TurnEnded):
            reply = fact.reply or transcript_file.last_reply(reader, path) or ""
            turn = turn._replace(ending=TurnEnded(fact.outcome, reply, fact.error, fact.limited, fact.resets_at))
    return turn


def first_prompt(reader: type[TranscriptReader], path: Path) -> str:
    with suppress(OSError):
        for fact in transcript_file.facts(reader, path):
            if isinstance(fact, TurnStarted) and fact.prompt:
                return one_line(fact.prompt)
    return ""


def _letters(text: str) -> str:
    """What is left the same by wrapping, and by rendering Markdown."""
    return "".join(filter(str.isalnum, text))
