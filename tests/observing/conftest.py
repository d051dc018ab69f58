import os

import pytest


@pytest.fixture
def toy(byre, world):
    """An agent that is known by its name alone. It runs each line that it reads, as an agent runs a command."""
    byre.configure('[agents.toy]\ncommand = "toy"\n')
    path = world.write("bin/toy", '#!/bin/bash\necho "toy is ready"\nwhile read -r line; do eval "$line"; done\n')
    os.chmod(path, 0o755)
    return path
