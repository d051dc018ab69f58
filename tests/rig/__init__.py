"""Real agents on a scripted model, in a throwaway home. Only `require` needs pytest."""

import os
import shutil


def require(program: str) -> str:
    """The path of a system program. Without it the test is skipped, or fails under CI, where a skip would go unseen."""
    import pytest

    if path := shutil.which(program):
        return path
    stop = pytest.fail if os.environ.get("CI") else pytest.skip
    raise stop(f"{program} is not installed")
