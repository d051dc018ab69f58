import sys

import pytest

from rig import require
from rig.sandbox import OrdinaryByre, Site


@pytest.fixture
def byre(world):
    if sys.platform == "linux":
        require("bwrap")
    require("curl")
    with OrdinaryByre(world) as byre:
        yield byre
        log = byre.log()
    assert "Traceback" not in log, log


@pytest.fixture
def site():
    with Site() as site:
        yield site


@pytest.fixture
def internet(world, site):
    """The user's proxy."""
    proxy = f"http://me:s%40cret@127.0.0.1:{site.port}"
    world.env |= {"HTTPS_PROXY": proxy, "http_proxy": proxy}
    return site
