"""byre's web side, with terminado beside it: `python bench/web.py [echo] [flood] [page]`."""

import asyncio
import json
import shutil
import socket
import statistics
import subprocess
import sys
import time
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager

import aiohttp
import psutil
from echo import COLS, ECHOER, ROWS, coloured_lines, percentile, report

from rig.browser import DESK, chromium, paired, row, screen, seated
from rig.byre import Byre
from rig.web import Web
from rig.world import World

SESSIONS, WATCHED_FOR = 50, 10
ACK_BYTES, ACK_AFTER = 256 << 10, 0.02  # As the page does.
TERMINADO = """
import socket, sys, terminado, tornado.httpserver, tornado.ioloop, tornado.web
terminals = terminado.UniqueTermManager(shell_command=sys.argv[2:])
app = tornado.web.Application([("/", terminado.TermSocket, {"term_manager": terminals})])
listener = socket.socket(fileno=int(sys.argv[1]))
listener.setblocking(False)
tornado.httpserver.HTTPServer(app).add_socket(listener)
tornado.ioloop.IOLoop.current().start()
"""
# The delay of a timer is how long the page would keep a click or a key waiting.
STALLS = """async seconds => {
    const delays = [];
    for (const end = performance.now() + seconds * 1000; performance.now() < end; ) {
        const began = performance.now();
        await new Promise(done => setTimeout(done, 10));
        delays.push(performance.now() - began - 10);
    }
    return delays;
}"""


class Side:
    """A client that does for each server no more than its protocol asks."""

    def __init__(self, link: aiohttp.ClientWebSocketResponse, ours: bool) -> None:
        self.link, self.ours, self.unacknowledged = link, ours, 0

    async def type(self, text: str) -> None:
        await (self.link.send_bytes(text.encode()) if self.ours else self.link.send_str(json.dumps(["stdin", text])))

    async def read_until(self, marker: bytes) -> int:
        seen, count = b"", 0
        while marker not in seen:
            try:
                data = (await self.link.receive(ACK_AFTER if self.unacknowledged > 1000 else 60)).data
            except TimeoutError:
                if not self.unacknowledged:
                    raise
                await self.acknowledge()
                continue
            if not self.ours:
                kind, text = json.loads(data)
                data = text.encode() if kind == "stdout" else b""
            elif isinstance(data, str):
                continue
            seen, count = seen[-len(marker) :] + data, count + len(data)
            self.unacknowledged += len(data)
            if self.unacknowledged >= ACK_BYTES:
                await self.acknowledge()
        return count

    async def acknowledge(self) -> None:
        if self.ours:
            await self.link.send_json({"type": "ack", "bytes": self.unacknowledged})
        self.unacknowledged = 0


@asynccontextmanager
async def pair(web: Web, program: Sequence[str]) -> AsyncIterator[tuple[Side, Side]]:
    session = web.byre.json("new", "-d", "--", *program)["id"]
    with socket.create_server(("127.0.0.1", 0)) as listener:
        command = [sys.executable, "-c", TERMINADO, str(listener.fileno()), *program]
        peer = subprocess.Popen(command, env=web.byre.env, pass_fds=[listener.fileno()])
        try:
            async with aiohttp.ClientSession() as client:
                url = f"{web.url}/api/v1/terminal?session={session}&cols={COLS}&rows={ROWS}"
                ours = await client.ws_connect(url, protocols=["byre", f"bearer.{web.token}"], max_msg_size=0)
                theirs = await client.ws_connect(f"http://127.0.0.1:{listener.getsockname()[1]}/", max_msg_size=0)
                await theirs.send_json(["set_size", ROWS, COLS])
                sides = Side(ours, True), Side(theirs, False)
                for side in sides:
                    await side.read_until(b"READY")
                yield sides
        finally:
            peer.terminate()
            peer.wait()


async def echo(web: Web) -> None:
    times: tuple[list[float], list[float]] = ([], [])
    async with pair(web, ECHOER) as sides:
        for _ in range(10):
            for side, found in zip(sides, times, strict=True):
                for _ in range(100):
                    await asyncio.sleep(0.003)
                    began = time.perf_counter()
                    await side.type("~")
                    await side.read_until(b"~")
                    found.append((time.perf_counter() - began) * 1e3)
                await side.acknowledge()
    report("key echo, median", *map(statistics.median, times), "ms", "terminado", "≤ 1")
    report("key echo, 99th percentile", *(percentile(side, 0.99) for side in times), "ms", "terminado", "none")


async def flood(web: Web) -> None:
    path = web.byre.world.write("flood", coloured_lines(200_000))
    size, shown = path.stat().st_size, []
    rates: tuple[list[float], list[float]] = ([], [])
    async with pair(web, ["sh", "-c", f"echo READY; while read n; do cat {path}; echo DONE$n; done"]) as sides:
        for number in range(3):
            for side, found in zip(sides, rates, strict=True):
                began = time.perf_counter()
                await side.type(f"{number}\r")
                shown.append(await side.read_until(b"DONE%d" % number) / size)
                found.append(size / 1e6 / (time.perf_counter() - began))
                await side.acknowledge()
                await asyncio.sleep(0.5)
    report("flood of coloured lines", *map(statistics.median, rates), "MB/s", "terminado", "≥ 1")
    print(f"  bytes that reached the client, per byte printed: byre {min(shown[::2]):.2f}")


def page(web: Web) -> None:
    byre, path = web.byre, web.byre.world.write("flood", coloured_lines(20_000))
    programs = {"flood": ["sh", "-c", f"read go; while :; do cat {path}; done"], "echo": ECHOER}
    programs |= {f"quiet-{number}": ["sh", "-c", "seq 100; exec cat"] for number in range(SESSIONS - 2)}
    for name, program in programs.items():
        byre.call("sessions.new", name=name, args=program, cwd="/", origin={"env": byre.env})
    with chromium(shutil.which("chromium") or "chromium") as browser, browser.new_context(**DESK) as context:
        loaded = []
        context.on("requestfinished", loaded.append)
        tab = paired(context, web)
        size = sum(request.sizes()["responseBodySize"] for request in loaded if "/api/" not in request.url)
        print(f"first load: {size / 1e3:.0f} KB compressed   target < 400")
        tools, system = context.new_cdp_session(tab), browser.new_browser_cdp_session()

        def memory() -> str:
            tools.send("HeapProfiler.collectGarbage")
            own = [
                one["id"]
                for one in system.send("SystemInfo.getProcessInfo")["processInfo"]
                if one["type"] == "renderer"
            ]
            return f"{max(psutil.Process(pid).memory_full_info().uss for pid in own) / 1e6:.0f}"

        def watch(what: str) -> None:
            delays, sizes = [], []
            for _ in range(3):
                delays += tab.evaluate(STALLS, WATCHED_FOR / 3)
                sizes.append(memory())
            stalls = f"median {statistics.median(delays):.0f} ms, 99th percentile {percentile(delays, 0.99):.0f} ms"
            print(f"  {what:22} stalls: {stalls}; the tab's private memory: {', '.join(sizes)} MB", flush=True)

        print(
            f"the page with {SESSIONS} sessions, one of them flooding, drawn without a GPU (target: stalls < 100 ms):"
        )
        seated(tab, "driver")
        byre.keys("flood", "Enter")
        watch("driving the flood")
        tab.get_by_role("navigation").get_by_text("Overview").click()
        watch("the overview")
        row(tab, "echo").click()
        screen(tab).get_by_text("READY").wait_for()
        watch("another session")


def main() -> None:
    for part in (echo, flood, page):
        if part.__name__ in sys.argv or len(sys.argv) == 1:
            with World() as world, Byre(world) as byre:
                if work := part(Web(byre)):
                    asyncio.run(work)


if __name__ == "__main__":
    main()
