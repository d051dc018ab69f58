import pytest

from rig import packages
from rig.model import Model
from rig.world import World


def pytest_configure(config):
    # A skipped test names the program that it lacks: always list those.
    config.option.reportchars += "s"


@pytest.fixture(scope="session")
def npm_packages():
    """The folder whose `node_modules` holds the pinned agents and xterm.js."""
    return packages.install()


@pytest.fixture
def model():
    with Model() as model:
        yield model


@pytest.fixture
def world(model, npm_packages):
    with World(model, npm_packages) as world:
        yield world
