"""What long replies cost in disk and memory: `python bench/storage.py`. See docs/performance.md."""

import socket
import sys
import time
from contextlib import ExitStack
from pathlib import Path

import psutil

sys.path.append(str(Path(__file__).parent.parent / "tests"))

from byre.client import channel
from byre.system import sockets
from rig.byre import Byre
from rig.world import World

REPLIES, SIZE, READERS = 40, 1_000_000, 10


def main() -> None:
    with World() as world, Byre(world) as byre, ExitStack() as readers:
        for _ in range(REPLIES):
            session = byre.new("pi", "--headless")
            assert len(byre.ask(session, f"go @@size:{SIZE}").reply) >= SIZE * 0.99
            byre.client.close(session)
        daemon = psutil.Process(byre.daemon_pid())
        print(f"daemon after {REPLIES} replies: {daemon.memory_info().rss / 1e6:.0f} MB")
        oldest = next(since for since in range(10**6) if next(byre.client.events(since=since)).type != "reload")
        for _ in range(READERS):
            reader = readers.enter_context(socket.socket(socket.AF_UNIX))
            sockets.connect(reader, byre.home.socket)
            reader.sendall(channel.request("events.follow", {"since": oldest}, versioned=False))
        time.sleep(10)
        print(f"daemon with {READERS} stalled readers: {daemon.memory_info().rss / 1e6:.0f} MB")
        byre.run("daemon", "stop")
        for path in sorted(Path(byre.home.state).glob("byre.db*")):
            print(f"{path.name}: {path.stat().st_size / 1e6:.1f} MB")


if __name__ == "__main__":
    main()
