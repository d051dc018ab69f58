"""A host that greets as byre does, and then sends what the file named on its command line holds."""

import json
import sys
from pathlib import Path

from byre import __version__
from byre.daemon.hosts.link import HEADER, MESSAGE, OPEN
from byre.daemon.hosts.protocol import Greeting


def send(kind, stream, message=None):
    data = b"" if message is None else json.dumps(message).encode()
    sys.stdout.buffer.write(HEADER.pack(kind, stream, len(data)) + data)
    sys.stdout.flush()


sys.stdout.buffer.write(Greeting(__version__, "home", "daemon").encode())
sys.stdout.flush()
sys.stdin.buffer.read(HEADER.size)
for message in json.loads(Path(sys.argv[1]).read_text()):
    if message["type"] == "Call":
        send(OPEN, 2)
    send(MESSAGE, 2 if message["type"] == "Call" else 1, message)
sys.stdin.buffer.read()
