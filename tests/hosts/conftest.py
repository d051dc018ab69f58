import pytest

from rig import require
from rig.sshd import SSHD, Machine


@pytest.fixture
def machine(world, byre):
    """Another machine, which ssh here knows as `box`."""
    require("ssh")
    require(SSHD or "sshd")
    with Machine(world) as machine:
        machine.sshd.admit(world, "box")
        yield machine
        log = machine.byre.log()
    assert "Traceback" not in log, log


@pytest.fixture
def box(byre, machine):
    byre.client.add_host("box")
    return machine
