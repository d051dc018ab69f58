"""Keys and interrupts for a session on a host are judged there."""

import signal
import time

import pytest

from byre.daemon.expiry import KEYS_LAST
from byre.model.errors import ByreError
from byre.system import processes
from rig.byre import eventually
from rig.web import Web

ASK = 'for what in one two; do read -p "Run $what? [y/n] " answer; echo "$what: $answer."; done; cat'


def test_keys_that_are_late_or_meant_for_another_request_do_not_reach_a_host(byre, box):
    session = f"box/{box.byre.command(ASK)}"
    (first,) = eventually(byre.client.inbox)
    stamp = byre.call("sessions.stamp", session=session)
    with Web(byre).terminal(session) as terminal:
        terminal.sees("Run one?")
        there = processes.identify(box.byre.daemon_pid())
        processes.send_signal(there, signal.SIGSTOP)
        terminal.type(b"late\r")
        time.sleep(KEYS_LAST + 0.5)  # The length of the stall.
        processes.send_signal(there, signal.SIGCONT)
        assert terminal.until_closed()
    with pytest.raises(ByreError, match="stalled"):
        byre.call("sessions.keys", session=session, keys=["y", "Enter"], request=first.id, stamp=stamp)
    byre.client.keys(session, "n", "Enter", request=first.id)
    assert "one: n." in byre.sees(session, "Run two?")
    with pytest.raises(ByreError, match="no key was pressed"):
        byre.client.keys(session, "y", "Enter", request=first.id)
    with pytest.raises(ByreError, match="nothing was interrupted"):
        byre.client.interrupt(session, turn="box/0123456789abcdef")
