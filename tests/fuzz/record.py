"""Record the seeds from the real agents: `PYTHONPATH=tests python -m fuzz.record [AGENT...]`."""

import gzip
import json
import re
import sys

from agents import drivers

from byre.agents.transcript_file import records
from byre.model.facts import RequestOpened, Settlement, Text, TurnEnded
from fuzz.target import SEEDS
from rig.world import World

PROMPTS = ["@@think:let me see", "@@run:touch one", "@@run:touch two", "@@write:note.txt", "@@fail:400", "@@say:hello"]
_PATH = re.compile(r"/(?:tmp|root|home|Users|private|usr|opt)/[^\s\"']*")


def shortened(value):
    if isinstance(value, dict):
        return {shortened(key): shortened(inner) for key, inner in value.items()}
    if isinstance(value, list):
        return [shortened(inner) for inner in value[:4]]
    return _PATH.sub("/project", value)[:120] if isinstance(value, str) else value


def save(name, lines):
    text = "".join(json.dumps(shortened(line)) + "\n" for line in lines)
    (SEEDS / f"{name}.jsonl.gz").write_bytes(gzip.compress(text.encode(), mtime=0))


def converse(run, lines):
    """What byre does is noted among what the agent says, in the words of `fuzz.agents`."""
    for prompt in PROMPTS + ["@@ask"] * (run.adapter.name == "claude"):
        lines.append({"byre": "prompt"})
        run.prompt(prompt)
        while isinstance(request := run.next((RequestOpened, TurnEnded)), RequestOpened):
            decision = "answer" if request.questions else "deny" if "two" in prompt else "approve"
            lines.append({"byre": decision})
            run.settle(request, Settlement(decision, "no" * (decision == "deny"), (("red",),) * len(request.questions)))
    lines.append({"byre": "prompt"})
    run.prompt("@@hold:forever")
    run.next(Text)
    lines.append({"byre": "interrupt"})
    run.interrupt()
    run.next(TurnEnded)


def record(agent):
    lines = []

    class Listening(drivers.Headless):
        def receive(self, message):
            lines.append(message)
            super().receive(message)

    with World() as world, Listening(world, agent) as run:
        converse(run.started(), lines)
        save(f"{agent}-protocol", lines)
        if run.adapter.reader:
            run.quit()
            save(
                f"{agent}-transcript",
                [line for _, line in records(run.adapter.transcript(run.store, run.conversation))],
            )


if __name__ == "__main__":
    for agent in sys.argv[1:] or ("claude", "codex", "pi", "gemini", "opencode"):
        record(agent)
