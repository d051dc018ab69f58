"""A host that greets as byre does, sends what the file named on its command line holds, and answers nothing."""

import json
import os
import select
import sys
from pathlib import Path

from byre import __version__
from byre.daemon.hosts.link import BEAT, BEAT_EVERY, HEADER, MESSAGE, OPEN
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
while not select.select([0], [], [], BEAT_EVERY)[0] or os.read(0, 1 << 16):
    send(BEAT, 0)
