"""An agent that is killed in its first moments leaves what it cannot start from. The tests make that state by hand."""

import sqlite3
import time
from contextlib import closing
from pathlib import Path

import pytest

from rig.byre import eventually, kill


def test_a_conversation_whose_first_message_was_never_written_begins_again(byre, world, model):
    session = byre.new("claude", "--headless")
    byre.client.send(session, "go @@hold:first", wait=False), model.wait_held("first")
    (transcript,) = eventually(lambda: list(world.home.glob(".claude/projects/*/*.jsonl")))
    kill(byre.show(session)["pid"]), byre.wait(session, "lost")
    transcript.write_text('{"type": "queue-operation", "operation": "enqueue", "content": "go"}\n')
    byre.run("resume", session, "-d", status=None)
    assert "No conversation found" in byre.wait(session, "error")["reason"]
    assert byre.ask(session, "again").reply == "all done"


@pytest.mark.long
def test_a_sandboxed_codex_that_was_killed_while_filling_its_index_starts_again(byre, project):
    session = byre.new("codex", "--headless", "--sandbox")
    byre.ask(session, "CODEWORD-one"), byre.run("sleep", session)
    (index,) = Path(byre.home.sandboxes).glob("*/agents/*/state_*.sqlite")
    with closing(sqlite3.connect(index)) as database, database:
        database.execute("UPDATE backfill_state SET status = 'running', updated_at = ?", (int(time.time()),))
    byre.run("resume", session, "-d", status=None)
    assert "backfill" in byre.wait(session, "error")["reason"]
    assert byre.ask(session, "go @@recall").reply == "recalled CODEWORD-one"
