import base64
import json
import subprocess
import sys
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def xterm(npm_packages):
    """Plays bytes in a fresh xterm.js, and returns its screens, cursor and modes, and what it typed back."""
    command = [Path(sys.executable).with_name("node"), Path(__file__).with_name("xterm.cjs")]
    environment = {"NODE_PATH": str(Path(npm_packages, "node_modules"))}
    with subprocess.Popen(command, env=environment, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as node:

        def play(data, size):
            job = {"cols": size[0], "rows": size[1], "data": base64.b64encode(data).decode()}
            node.stdin.write(json.dumps(job).encode() + b"\n")
            node.stdin.flush()
            return json.loads(node.stdout.readline())

        yield play
