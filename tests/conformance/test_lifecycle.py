"""The conversation outlives the process."""

import signal

from conformance.steps import recalled, reply, start
from conformance.table import lacks, proves
from rig.byre import eventually, kill


@proves("sleep", "restore", "switch", "fork", together=True)
def test_a_conversation_goes_on_after_a_sleep_a_kill_a_switch_and_in_a_fork(byre, profile, agent):
    session, told = start(byre, agent, "terminal"), set()
    for mode, other in (("terminal", "headless"), ("headless", "terminal")):
        told.add(f"CODEWORD-{mode}")
        assert reply(byre, session, f"CODEWORD-{mode} @@recall").split()[1:] == sorted(told)
        conversation = byre.until(session, conversation=bool, state="idle", mode=mode)["conversation"]
        byre.run("sleep", session)
        assert recalled(byre, session) == told

        if lacks(agent, "fork", mode):
            refusal = byre.run("fork", "-d", session, status=None)
            assert refusal.returncode and "cannot fork" in refusal.stderr
        else:
            copy = byre.json("fork", "-d", session)["id"]
            assert reply(byre, copy, "CODEWORD-copy @@recall").split()[1:] == sorted({*told, "CODEWORD-copy"})
            assert byre.until(copy, conversation=bool)["conversation"] != conversation
            byre.client.close(copy)

        if mode == "terminal":
            kill(byre.show(session)["pid"], signal.SIGTERM)
            byre.wait(session, "lost")
        else:
            byre.power_off()
        # The process under a killed wrapper has the conversation open a moment longer.
        restored = eventually(lambda: [each for each in byre.json("restore") if "open outside" not in each["reason"]])
        assert [(each["session"]["id"], each["action"]) for each in restored] == [(session, "resumed")]
        assert recalled(byre, session) == told
        byre.run("switch", session, "--to", other)
    assert recalled(byre, session) == told
    assert byre.show(session)["conversation"] == conversation
