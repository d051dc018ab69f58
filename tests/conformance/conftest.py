import pytest

from rig import profiles


@pytest.fixture
def profile(world, agent):
    world.add(agent)
    return profiles.of(agent)
