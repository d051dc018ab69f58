import pytest

from byre.agents.catalog import Catalog
from byre.config.settings import Settings
from byre.system.paths import Home


@pytest.fixture(scope="module")
def catalog():
    return Catalog(Home("", ""), Settings(), overrides=False)


@pytest.mark.parametrize(
    "argv",
    [
        ["codex", "-c", "x=1"],
        ["node", "--no-warnings", "/usr/bin/codex", "-c", "x=1"],
        ["bash", "-e", "/home/me/bin/codex", "-c", "x=1"],
    ],
)
def test_an_agent_is_recognised_through_its_interpreter(catalog, argv):
    agent, args = catalog.recognise(argv)
    assert (agent.name, args) == ("codex", ["-c", "x=1"])


@pytest.mark.parametrize("shell", ["sh -c", "bash -lc", "zsh -i -c", "bash --login -ce"])
@pytest.mark.parametrize("script", ["codex", "make; less notes/codex", "ls a/node_modules/@openai/codex/bin; read"])
def test_a_shell_whose_command_mentions_an_agent_is_none(catalog, shell, script):
    assert catalog.recognise([*shell.split(), script]) is None
