import re
import shlex
import subprocess
import sys
from pathlib import Path

from byre.agents.definition import Confined, Definition, Options, Untrusted, Variables
from byre.cli.parser import command_parser
from byre.config.settings import Settings

ROOT = Path(__file__).parents[2]
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])


def test_the_reference_is_what_the_code_generates():
    generated = subprocess.run([sys.executable, ROOT / "scripts/reference"], capture_output=True, text=True, check=True)
    assert (ROOT / "docs/reference.md").read_text() == generated.stdout, "run scripts/reference > docs/reference.md"


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_every_link_in_the_manual_leads_somewhere():
    broken = []
    for page in PAGES:
        for path, anchor in re.findall(r"\]\((?!\w+://)([^)#]*)#?([^)]*)\)", page.read_text()):
            target = page.parent / path if path else page
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append(f"{page.name}: {path}#{anchor}")
    assert broken == []


def test_every_setting_is_in_the_manual_and_its_example_loads(byre):
    manual = (ROOT / "docs/configuration.md").read_text()
    tables, both = (
        (Settings, Definition, Options, Untrusted, Variables, Confined),
        manual + (ROOT / "docs/definitions.md").read_text(),
    )
    keys = {key for table in tables for key in table.__struct_fields__} - {
        "agents",
        "name",
        "options",
        "variables",
        "untrusted",
    }
    assert [key for key in keys if not re.search(f"`{key}[` ]", both)] == []
    byre.configure(re.search(r"```toml\n(.*?)```", manual, re.DOTALL)[1])
    modes = {agent["name"]: agent["modes"] for agent in byre.call("agents.list")}
    assert [len(modes[name]) for name in ("work", "aider", "goose")] == [2, 1, 2]


def test_the_agent_in_the_guide_for_contributors_is_a_valid_definition(byre):
    definition = re.search(r"```toml\n(.*?)```", (ROOT / "CONTRIBUTING.md").read_text(), re.DOTALL)[1]
    byre.configure("[agents.moo]\ncommand = 'moo'\n" + re.sub(r"^\[", "[agents.moo.", definition, flags=re.MULTILINE))
    (moo,) = (agent for agent in byre.call("agents.list") if agent["name"] == "moo")
    assert (moo["modes"], moo["resumes"]) == (["terminal", "headless"], True)


def test_every_command_that_cannot_be_run_here_is_well_formed():
    blocks = [block for page in PAGES for block in re.findall(r"```text\n(.*?)```", page.read_text(), re.DOTALL)]
    lines = [
        shlex.split(line, comments=True) for block in blocks for line in block.splitlines() if line.startswith("byre ")
    ]
    commands = [words[1:] for words in lines if words[1:] and words[1] != "claude"]
    assert len(commands) > 10
    for name, *words in commands:
        command_parser(name).parse_intermixed_args(words[: words.index("--")] if "--" in words else words)
