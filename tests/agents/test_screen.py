"""The rule format, and a user's overrides."""

import re
from pathlib import Path

import pytest

from byre.agents.screen import load_rules
from byre.model.errors import ByreError
from byre.model.reports import Sighting
from byre.terminal.emulator import Emulator
from byre.terminal.view import Span, View

AGENTS = ["claude", "codex", "pi", "gemini", "opencode"]
RULE = "─" * 40
CLAUDE_PROMPT = f"{RULE}\n❯\n{RULE}\n  ? for shortcuts"
READY = '[[rules]]\nid = "ready"\nactivity = "idle"\n'


def screen(text):
    emulator = Emulator(40, 12, 0)
    emulator.feed(text.replace("\n", "\r\n").encode())
    return emulator.view()


@pytest.fixture
def rules(tmp_path):
    def load(text, name="mine", like=None):
        (tmp_path / f"{name}.toml").write_bytes(text.encode())
        return load_rules(name, like, tmp_path)

    return load


def test_an_agent_without_rules_has_none(tmp_path):
    assert load_rules("shell", None, tmp_path / "absent") is None


def test_an_agent_like_another_gets_its_rules(tmp_path):
    assert load_rules("work", "claude", tmp_path).judge(screen(CLAUDE_PROMPT)) == Sighting("idle", "prompt")


@pytest.mark.parametrize("agent", AGENTS)
@pytest.mark.parametrize("text", ["", "$ ls\n1. Yes\n2. No\n$ ", "Traceback (most recent call last):\nError: 400"])
def test_another_programs_screen_is_not_recognised(tmp_path, agent, text):
    rules = load_rules(agent, None, tmp_path)
    assert (rules.judge(screen(text)), rules.draft(screen(text))) == (None, None)


@pytest.mark.parametrize("draft", ["", "unsent"])
def test_codexs_input_is_found_above_the_warning_that_it_leaves_there(tmp_path, draft):
    view = screen(f"› {draft}\n  before retrying startup initialization\n  ? for shortcuts\x1b[1;3H")
    assert load_rules("codex", None, tmp_path).draft(view) == draft


def test_an_override_replaces_the_rule_with_its_id(rules):
    mine = rules('[[rules]]\nid = "prompt"\nactivity = "working"\nregion = "input"', "claude")
    assert mine.judge(screen(CLAUDE_PROMPT)) == Sighting("working", "prompt")


def test_an_override_disables_a_rule_and_may_name_one_that_is_gone(rules):
    assert rules('disable = ["prompt", "gone"]', "claude").judge(screen(CLAUDE_PROMPT)) is None


def test_an_overridden_region_changes_the_packaged_rules_that_use_it(rules):
    mine = rules("[regions.input]\nstart = '^>>'", "claude")
    assert mine.judge(screen(">>hello")).rule == "prompt"
    assert mine.draft(screen(">>hello")) == "hello"


def test_an_agents_own_file_lies_over_that_of_the_agent_it_is_like(rules):
    rules(READY + 'priority = 99\nreason = "shared"\n[[rules]]\nid = "other"\nactivity = "error"', "claude")
    mine = rules(READY + 'priority = 99\nreason = "own"\nmatch = ["x"]', "work", like="claude")
    assert mine.judge(screen("x")).reason == "own"
    assert mine.judge(screen("y")).rule == "other"


def test_the_highest_priority_wins_then_the_earlier_rule(rules):
    mine = rules(
        READY
        + '[[rules]]\nid = "a"\nactivity = "working"\npriority = 1\nmatch = ["busy"]\n'
        + READY.replace("ready", "b")
    )
    assert mine.judge(screen("busy")).rule == "a"
    assert mine.judge(screen("calm")).rule == "ready"


def test_a_rule_can_declare_a_screen_unknown(rules):
    mine = rules(READY + '[[rules]]\nid = "pager"\nactivity = "unknown"\npriority = 1\nmatch = ["END"]')
    assert mine.judge(screen("(END)")) is None


def test_the_reason_is_quoted_from_the_screen_on_one_line(rules):
    mine = rules(READY + "reason = 'fallback'\nmatch = ['failed(?:: (?P<reason>.*\\n.*))?']")
    assert mine.judge(screen("failed: no\n   credit")).reason == "no credit"
    assert mine.judge(screen("failed")).reason == "fallback"


@pytest.mark.parametrize(
    ("keys", "rows"),
    [
        ("before = '^-'", "a - b c"),
        ("after = '^-'", "d e"),
        ("start = '^-'", "- d e"),
        ("before = '^-'\nafter = '^-'", "b c"),
        ("start = '^a'\nuntil = '^-'", "a"),
        ("last = 2", "d e"),
        ("above = 'b'", "a -"),
        ("below = 'b'\nbefore = 'e'", "c - d"),
        ("within = 'b'", "b"),
        ("last = 1\nholds_cursor = true\ncursor_visible = true", "e"),
        ("start = 'nowhere'", None),
        ("within = 'b'\nholds_cursor = true", None),
        ("cursor_visible = false", None),
        ("absent = ['b']", None),
        ("unless = ['^c$']", None),
    ],
)
def test_a_region_is_narrowed_by_its_keys(rules, keys, rows):
    regions = f"[regions.b]\nstart = '^b'\nuntil = '.'\n[regions.it]\n{keys}\n"
    sighting = rules(regions + READY + "region = 'it'\nmatch = ['(?s)(?P<reason>.*)']").judge(
        screen("a\n-\nb\nc\n-\nd\ne")
    )
    assert (sighting and sighting.reason) == rows


@pytest.mark.parametrize(
    ("style", "alarming"),
    [("31", True), ("93", True), ("38;5;211", True), ("38;2;213;132;130", True)]
    + [(style, False) for style in ("0", "32", "38;5;246", "38;5;75", "38;2;235;219;178", "38;2;215;175;255")],
)
def test_an_alarm_is_told_by_its_colour(rules, style, alarming):
    mine = rules(READY + "alarm = true\nmatch = ['Error']")
    assert bool(mine.judge(screen(f"first\n日本 \x1b[{style}mError\x1b[m: no"))) == alarming


@pytest.mark.parametrize(
    ("row", "draft"),
    [
        ("> \x1b[2mTry this", ""),
        ("> \x1b[7mT\x1b[27;2mry this", ""),
        ("> Ask me", ""),
        ("> \x1b[7mx", "x"),
        ("> /mo\x1b[2mdel", "/model"),
        ("> one\n\n  two", "one\n\ntwo"),
    ],
)
def test_a_placeholder_is_not_a_draft(rules, row, draft):
    mine = rules("[regions.input]\nstart = '^>'\n[draft]\nregion = 'input'\nmargin = 2\nplaceholder = ['^Ask me$']")
    assert mine.draft(screen(row)) == draft


def test_a_draft_ends_at_the_edge_of_its_box(rules):
    mine = rules("[regions.input]\nbefore = '='\n[draft]\nregion = 'input'\nbox = '=+'\nmargin = 1")
    assert mine.draft(screen("left |text   side bar\n     ========")) == "text"


def test_the_documented_example_works(rules):
    page = (Path(__file__).parents[2] / "docs/definitions.md").read_text().partition("## Screen rules")[2]
    mine = rules(re.search(r"```toml\n(.*?)```", page, re.DOTALL)[1])
    assert mine.judge(screen("Run make? [y/n]")) == Sighting("blocked", "confirm", "Run make?", "permission")
    assert mine.judge(screen("⠋ thinking\n>")).activity == "working"
    assert (mine.judge(screen("> hello")).activity, mine.draft(screen("> hello"))) == ("idle", "hello")


def test_a_file_may_have_a_bom_and_crlf(rules):
    assert rules("\ufeff" + READY.replace("\n", "\r\n")).judge(screen("")).rule == "ready"


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("[[rules", ["Expected"]),
        ("version = 2", ["version 1, not 2"]),
        ("rule = []", ["unknown field `rule`"]),
        ("rules = [1]", ["rule 1", "Expected `object`"]),
        ("[[rules]]\nactivity = 'idle'", ["rule 1", "`id`"]),
        (READY.replace("idle", "sleepy"), ["rule 'ready'", "sleepy"]),
        (READY + "mtach = ['x']", ["rule 'ready'", "mtach"]),
        (READY + "match = ['(']", ["rule 'ready'", "not a regular expression"]),
        (READY + "match = [1]", ["rule 'ready'", "regular expression"]),
        (READY + "match = ['(a+)+$']", ["rule 'ready'", "for ever"]),
        (READY + "match = ['(?:(a|aa))*$']", ["rule 'ready'", "for ever"]),
        (READY + "region = 'top'", ["rule 'ready'", "no region 'top'", "screen, title"]),
        (READY + "block = 'auth'", ["rule 'ready'", "blocked"]),
        (READY + "alarm = true", ["rule 'ready'", "needs `match`"]),
        (READY + READY, ["rule 'ready'", "same id"]),
        ("[regions.screen]", ["region 'screen'", "built in"]),
        ("[regions.a]\nlast = 0", ["region 'a'", "last"]),
        ("[regions.a]\nwithin = 'b'\n[regions.b]\nabsent = ['a']", ["region 'a'", "itself"]),
        ("[draft]\nregion = 'input'", ["[draft]", "no region 'input'"]),
    ],
)
def test_a_bad_file_is_refused_with_its_place_and_cause(rules, text, words):
    with pytest.raises(ByreError) as refusal:
        rules(text)
    assert refusal.value.code == "invalid"
    assert [word for word in ["mine.toml", *words] if word not in refusal.value.message] == []


def test_harmless_repeats_are_accepted(rules):
    assert rules(READY + r"match = ['(?:ab)+ [(+]+\(x+\)+ (?:c|d)?']").judge(screen("abab (+(xx)) c"))


@pytest.mark.parametrize("agent", AGENTS)
@pytest.mark.parametrize("filler", [" ", "x", "─", "▀", "(1 ", "❯ 1. ", "┃  ", "• Error: ", "esc ", "\n"])
def test_the_largest_screen_of_one_repeated_thing_is_judged_quickly(tmp_path, agent, filler):
    row = "" if filler == "\n" else (filler * 1000)[:999] + "."
    chrome = {
        "claude": [RULE, "❯", RULE],
        "codex": ["", "›", "", "  footer"],
        "pi": [RULE, "", RULE],
        "gemini": ["▄" * 40, " >", "▀" * 40],
        "opencode": ["", "  ┃", "  ┃  Build", "  ╹▀▀▀"],
    }[agent]
    rules = load_rules(agent, None, tmp_path)
    for lines in ([row] * 1000, [row] * 996 + chrome):
        view = View(lines, 1000, (2, 997), True, row, lambda y, lines=lines: [Span(lines[y])])
        rules.draft(view)
        sighting = rules.judge(view)  # A pattern that backtracks would not come back.
        assert sighting is None or sighting.activity != "blocked"
