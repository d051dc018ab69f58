import pytest

from byre.agents.codex.adapter import Codex
from byre.agents.cut_replies import is_recorded

CUT = "\n\n■ Conversation interrupted - use /feedback\n\n› Ask Codex\n  footer"


@pytest.mark.parametrize(
    ("screen", "reply"),
    [
        ("› go\n\n• One\n\n  two" + CUT, "One\n\ntwo"),
        ("  the rest" + CUT, "…the rest"),
        ("• Earlier\n\n› go" + CUT, ""),
        ("› go\n\n• Ran make\n  └ done" + CUT, ""),
        ("› go\n\n• Earlier" + CUT + "\n\n› Ask Codex", None),
        ("› go\n\n• Still streaming\n\n› Ask Codex", None),
    ],
)
def test_only_the_reply_above_the_newest_turns_interruption_is_read(screen, reply):
    assert Codex.cut_reply.read(screen) == reply


def test_a_message_that_the_transcript_has_is_not_taken_again():
    assert is_recorded("I will run make.\n  ▸ Ran make", "I will run `make`.")
    assert not is_recorded("It failed, since", "I will run `make`.")
    assert not is_recorded("It failed, since", "")
