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


@pytest.mark.parametrize(
    ("running", "expected"),
    [
        ("/bin/bash /home/me/bin/helper -v", ("mine", ["-v"])),
        ("helper --quick -v", ("quick", ["-v"])),
        ("/venv/bin/python3.12 /venv/bin/aider --no-git a.py", ("aider", ["a.py"])),
        ("python -m aider a.py", ("aider", ["a.py"])),
        ("node /opt/script/cli.js", ("script", [])),
        ("ssh box helper", ("far", [])),
        *((other, None) for other in ("mine", "node /opt/other/cli.js", "ssh box", "bash", "python3", "less helper")),
    ],
)
def test_an_agent_that_the_user_defines_is_recognised_by_its_command(running, expected):
    commands = {"mine": "helper", "quick": "helper --quick", "aider": "aider --no-git", "far": "ssh box helper"}
    commands |= {"script": "node /opt/script/cli.js", "inline": "bash -c 'read'", "repl": "python3"}
    settings = Settings(agents={name: {"command": command} for name, command in commands.items()})
    found = Catalog(Home("", ""), settings, overrides=False).recognise(running.split())
    assert (found and (found[0].name, found[1])) == expected
