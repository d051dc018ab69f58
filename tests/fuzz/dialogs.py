"""Agents' screens, as the rules read them and as their dialogs are taken apart. The first line names the agent."""

from contextlib import closing
from functools import cache

import msgspec
from recordings import cast

from byre.agents.configuration import Configuration
from byre.runs.dialogs import read_dialog
from byre.system.paths import Home
from byre.terminal.emulator import Emulator
from byre.terminal.sequences import SequenceFilter
from fuzz.target import Target, splicing

_WORDS = ["\n", " ", "│", "❯ ", "› ", "● ", "1. ", "2. ", "Yes", "No", "─" * 100, "\x1b[2m", "\x1b[44m", "\x1b[A", "内"]


@cache
def _rules():
    return {agent.name.encode(): agent.rules for agent in Configuration(Home("/nowhere", "/nowhere")).catalog}


def _seeds():
    paths = {cast.agent_of(path): path for path in cast.recordings() if "-100-dialogs" in path.name}
    return [
        "\n".join([agent, *view.lines]).encode()
        for agent, path in paths.items()
        for event, view in cast.replay(path)
        if event.kind == "m" and event.data.startswith("blocked")
    ]


def check(data):
    agent, _, screen = data.partition(b"\n")
    if rules := _rules().get(agent):
        with closing(Emulator(100, 40, 0)) as emulator:
            emulator.feed(SequenceFilter().feed(screen.replace(b"\n", b"\r\n")).parsed)
            view = emulator.view()
            rules.judge(view), rules.draft(view)
            dialog = read_dialog(view, rules, "why", by_screen=True)
            assert dialog == read_dialog(view, rules, "why", by_screen=True)
            assert b"\\u001b" not in msgspec.json.encode(dialog.text)


TARGETS = {
    "dialogs": Target(
        check,
        _seeds,
        ("agents/menus.py", "agents/screen.py", "runs/dialogs.py"),
        splicing(lambda chance: chance.choice(_WORDS).encode()),
        12_000,
    )
}
