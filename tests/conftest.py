import os
import sys

import pytest

from byre.system.platform import PLATFORM
from rig import packages, require
from rig.byre import Byre
from rig.checkout import FIRST, Checkout
from rig.model import Model
from rig.outside import Outside
from rig.sandbox import Site
from rig.tmux import Tmux
from rig.world import World


def pytest_configure(config):
    # A skipped test names the program that it lacks: always list those.
    config.option.reportchars += "s"


def pytest_runtest_setup(item):
    if item.get_closest_marker("orphans") and not PLATFORM.adopts_orphans:
        pytest.skip("a keeper cannot adopt orphans here")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    """Linux can run every test, so in CI a skip there fails. The exception is the pass that imitates macOS."""
    report = yield
    is_expected = item.get_closest_marker("orphans") and not PLATFORM.adopts_orphans
    is_skipped = report.skipped and not hasattr(report, "wasxfail")
    if is_skipped and os.environ.get("CI") and sys.platform == "linux" and not is_expected:
        report.outcome, report.longrepr = "failed", f"CI allows no skip: {report.longrepr}"
    return report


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


@pytest.fixture
def byre(world):
    with Byre(world) as byre:
        yield byre
        log = byre.log()
    assert "Traceback" not in log, log


@pytest.fixture
def tmux(world, byre):
    require("tmux")
    with Tmux(world) as tmux:
        yield tmux


@pytest.fixture
def outside(byre, tmux):
    outside = Outside(byre, tmux)
    yield outside
    outside.close()


@pytest.fixture
def receiver():
    from rig.receiver import Receiver  # Its cryptography is slow to import.

    with Receiver() as receiver:
        yield receiver


@pytest.fixture
def project(world):
    """The world's project, with a commit."""
    return Checkout(world.project, world.env).commit(FIRST, "first")


@pytest.fixture
def internet(world):
    """A proxy of the test's own, which answers for every host."""
    if sys.platform == "linux":
        require("bwrap")
    require("curl")
    with Site() as site:
        world.env["http_proxy"] = site.url
        yield site
