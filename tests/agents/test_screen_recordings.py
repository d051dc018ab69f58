"""The packaged rules against the real agents."""

import functools
import gzip
import itertools
import math
import re
from dataclasses import dataclass, field

import pytest
from recordings import cast
from recordings.cast import Truth
from recordings.scenes import scenes_for
from recordings.subjects import SUBJECTS

from byre.agents.screen import load_rules
from byre.model.reports import Sighting
from byre.runs.dialogs import Dialog, read_dialog

# At a turn's edges the agents themselves paint a bare prompt for a frame or two. Readers of the screen wait this out.
BARE_PROMPT = 0.3

every_recording = pytest.mark.parametrize(
    "path", cast.recordings(), ids=lambda path: path.name.removesuffix(".cast.gz")
)


@dataclass
class Stretch:
    """From one marker up to the next, whose time, truth and screen these are."""

    frames: list[tuple[float, str]] = field(default_factory=list)  # The recognised ones: time and activity.
    submitted: bool = False
    time: float = 0
    truth: Truth | None = None
    sighting: Sighting | None = None
    draft: str | None = None
    dialog: Dialog | None = None


def rules_for(path):
    return load_rules(cast.agent_of(path), None, cast.FOLDER)


@functools.cache
def stretches(path):
    rules, found = rules_for(path), [Stretch()]
    for event, view in cast.replay(path):
        stretch, sighting = found[-1], rules.judge(view)
        if event.kind == "m":
            stretch.time, stretch.truth = event.time, Truth.parse(event.data)
            stretch.sighting, stretch.draft = sighting, rules.draft(view)
            stretch.dialog = read_dialog(view, rules, "", by_screen=True)
            found.append(Stretch())
        elif event.kind == "i":
            stretch.submitted |= event.data in ("\r", "\x1b") or (len(event.data) == 1 and bool(found[-2].truth.block))
        elif sighting:
            stretch.frames.append((event.time, sighting.activity))
    return found[:-1]


def test_every_scene_of_every_subject_is_recorded():
    wanted = {
        f"{s.name}-{cols}-{scene}.cast.gz" for s in SUBJECTS for cols in s.widths for scene in scenes_for(s, cols)
    }
    assert {path.name for path in cast.recordings()} == wanted


@every_recording
def test_each_marked_screen_gets_its_true_state(path):
    seen = [(s.time, s.sighting.activity if s.sighting else "starting") for s in stretches(path)]
    assert seen == [(s.time, s.truth.activity) for s in stretches(path)]


@every_recording
def test_a_dialog_is_told_by_its_kind_and_has_no_input_region(path):
    dialogs = [s for s in stretches(path) if s.truth.block]
    assert [(s.time, s.sighting.block) for s in dialogs] == [(s.time, s.truth.block) for s in dialogs]
    assert [s.time for s in dialogs if s.draft is not None and s.truth.block != "auth"] == []


@every_recording
def test_a_request_can_be_answered_and_no_option_that_grants_more_is_taken_for_a_plain_yes(path):
    for stretch in stretches(path):
        dialog, block = stretch.dialog, stretch.truth.block
        if block == "question":
            (question,) = dialog.request("", block).questions
            assert (question.text, question.options) == ("Which colour?", ("Red", "Blue"))
        elif block == "permission" or (block and "-trust." in path.name):
            assert dialog.is_about_trust == (block == "dialog")
            yes, no = dialog.menu.find("approve"), dialog.menu.find("deny")
            assert not re.search("(?i)always|again|session|remember|parent|switch", yes.label)
            assert no is None or re.match("No|Deny|Reject|Don", no.label)
            assert re.search("approved|refused|notes|(?i:trust)", "".join(dialog.text.split())), dialog.text


@every_recording
def test_a_dialog_stays_the_same_while_its_selection_moves_and_differs_from_the_next(path):
    for before, after in itertools.pairwise(stretches(path)):
        if before.truth.block == after.truth.block == "permission":
            assert before.dialog.fingerprint == after.dialog.fingerprint
    asked = [s for before, s in itertools.pairwise(stretches(path)) if s.truth.block and not before.truth.block]
    assert len({s.dialog.fingerprint for s in asked}) == len(asked)


@every_recording
def test_the_draft_is_what_was_typed(path):
    known = [s for s in stretches(path) if s.truth.draft is not None]
    assert [(s.time, s.draft) for s in known] == [(s.time, s.truth.draft) for s in known]


@every_recording
def test_the_state_does_not_flicker_between_markers(path):
    """From one true state to the next it may pass through `working`, and it never turns back."""
    if path.match("gemini-*-trust.*"):
        pytest.xfail("Gemini CLI paints its whole prompt before the trust dialog replaces it")
    found = stretches(path)
    for before, stretch in itertools.pairwise(found):
        route = [before.truth.activity, *["working"] * stretch.submitted, stretch.truth.activity]
        changes = [next(same) for _, same in itertools.groupby(stretch.frames, key=lambda frame: frame[1])]
        for (at, activity), (until, _) in itertools.pairwise([*changes, (math.inf, "")]):
            if activity == "idle" and stretch.submitted and until - at < BARE_PROMPT:
                continue
            assert activity in route, f"{activity} at {at} s, on the way to {stretch.truth.label}"
            del route[: route.index(activity)]


@every_recording
def test_a_recording_names_no_folder_but_its_throwaway_home(path):
    assert not re.search(rb"/(?:root|home|Users|work)/", gzip.decompress(path.read_bytes()))
