import signal

import pytest
from msgspec import structs

from byre.model.driver import seat
from byre.model.ending import Circumstances, Exit, ending
from byre.model.errors import ByreError
from byre.model.eviction import SleepCandidate, eviction_order, why_awake
from byre.model.facts import Question
from byre.model.request import fit_answers


@pytest.mark.parametrize(
    ("exit", "run", "state"),
    [
        (Exit(signal=signal.SIGKILL), Circumstances(intent="close"), "ended"),
        (Exit(code=143), Circumstances(intent="sleep"), "asleep"),
        (None, Circumstances(), "lost"),
        (Exit(signal=signal.SIGSEGV), Circumstances(plain=True), "lost"),
        (Exit(signal=signal.SIGINT), Circumstances(plain=True, prompted=True), "ended"),
        (Exit(code=0, interrupted=True), Circumstances(), "lost"),
        (Exit(code=0), Circumstances(signalled=True), "lost"),
        (Exit(code=1), Circumstances(ready=False), "error"),
        (Exit(code=127, failure="cannot run it"), Circumstances(plain=True), "error"),
        (Exit(code=1), Circumstances(), "lost"),
        (Exit(code=1), Circumstances(plain=True, ready=False), "ended"),
        (Exit(code=0), Circumstances(), "ended"),
    ],
)
def test_how_a_run_ended(exit, run, state):
    assert ending(exit, run).state == state


def test_only_a_free_seat_or_taking_it_makes_a_driver():
    assert [seat(wish, driven=True) for wish in ("drive", "any", "take", "watch")] == [
        None,
        "watcher",
        "driver",
        "watcher",
    ]
    assert [seat(wish, driven=False) for wish in ("drive", "any", "watch")] == ["driver", "driver", "watcher"]


@pytest.mark.parametrize(
    "change",
    [
        *({"state": state} for state in ("starting", "working", "blocked", "background", "error")),
        *({flag: True} for flag in ("driven", "draft", "turns", "has_background_work")),
        *({flag: False} for flag in ("resumable", "recognised")),
    ],
    ids=str,
)
def test_only_an_idle_agent_with_nothing_to_lose_is_put_to_sleep(change):
    oldest, old, recent = (SleepCandidate(id=str(age), state="idle", used_at=age) for age in (1, 2, 3))
    oldest = structs.replace(oldest, **change)
    assert why_awake(oldest)
    assert eviction_order([recent, oldest, old]) == [old, recent]


COLOUR = Question("Colour?", ("Red", "Blue, dark"), free_text=False)
FILE = Question("File?", ("README", "readme", "  docs"), free_text=False)
TOPPINGS = Question("Toppings?", ("Egg", "Ham", "Kale"), multiple=True)


@pytest.mark.parametrize(
    ("questions", "texts", "answers"),
    [
        ([COLOUR], ["red"], (("Red",),)),
        ([COLOUR], ["2"], (("Blue, dark",),)),
        ([FILE], ["README"], (("README",),)),
        ([FILE], ["  docs"], (("  docs",),)),
        ([TOPPINGS], ["egg", "3"], (("Egg", "Kale"),)),
        ([TOPPINGS], ["none, thanks"], (("none, thanks",),)),
        ([COLOUR, TOPPINGS], ["Blue, dark", "1, ham"], (("Blue, dark",), ("Egg", "Ham"))),
    ],
)
def test_questions_take_choices_several_choices_or_free_text(questions, texts, answers):
    assert fit_answers(questions, texts) == answers


@pytest.mark.parametrize("texts", [["green"], ["3"], ["Red", "Red"], []])
def test_an_answer_that_fits_no_question_is_refused(texts):
    with pytest.raises(ByreError, match="Colour"):
        fit_answers([COLOUR], texts)
