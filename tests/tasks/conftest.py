import pytest

from rig.tasks import Tasks


@pytest.fixture
def tasks(byre, project):
    return Tasks(byre)
