"""Photographs the dashboard in kitty, with real agents: `PYTHONPATH=tests python tests/dashboard/screenshots.py DIR`.

The manual's picture is DIR/dark-wide.png.
"""

import os
import struct
import subprocess
import sys
import time
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from web.screenshots import SCRIPT, Stagehand, stage

from rig.byre import COMMAND, Byre, eventually
from rig.sshd import bridge_to
from rig.world import World

SCHEMES = {
    "dark": {
        "background": "#14161a",
        "foreground": "#dfe2e7",
        "color1": "#f07178",
        "color2": "#6fcf97",
        "color3": "#f2b84b",
        "color4": "#6ea8fe",
        "color5": "#c792ea",
        "color6": "#6cc7e6",
    },
    "light": {"background": "#ffffff", "foreground": "#1f2328", "color2": "#1a7f37", "color6": "#1b7c83"},
}
# For a simpler command, Claude Code would offer a lasting approval, and name the throwaway home in it.
SCRIPT["Drop the old sessions table"] = "@@run:psql \"$(cat .database)\" -c 'DROP TABLE legacy_sessions'"
SCRIPT["Add coupon codes"] = "@@run:seq 84 > coupons.py; seq 20 40 > cart.py"
SCRIPT["Backfill last year's orders"] = "@@hold:backfill"
SIZES = {"wide": (136, 38), "small": (80, 24)}


class Kitty:
    def __init__(self, env: dict[str, str], frame: Path) -> None:
        self._env = env
        self._frame = frame

    def _remote(self, *words: str) -> str:
        return subprocess.run(["kitty", "@", *words], env=self._env, capture_output=True, text=True).stdout

    def type(self, text: str) -> None:
        self._remote("send-text", text)

    def shoot(self, ready: str, path: Path) -> None:
        eventually(lambda: ready in self._remote("get-text"), lambda: self._remote("get-text"))
        time.sleep(1)  # For kitty to draw.
        assert self._env["HOME"] not in self._remote("get-text")
        path.write_bytes(png(self._frame.read_bytes()))


def png(dump: bytes) -> bytes:
    """From X's own format, without the black around the window."""
    header = struct.unpack(">25I", dump[:100])
    height, stride, start = header[5], header[12], header[0] + 12 * header[19]
    rows = [dump[start + y * stride : start + (y + 1) * stride] for y in range(height)]
    width = (len(rows[0].rstrip(b"\0")) + 3) // 4
    lines = []
    for row in filter(lambda row: any(row[:3]), rows):
        line = bytearray(1 + 3 * width)
        line[1::3], line[2::3], line[3::3] = (row[channel : 4 * width : 4] for channel in (2, 1, 0))
        lines.append(line)
    chunks = {
        b"IHDR": struct.pack(">2I5B", width, len(lines), 8, 2, 0, 0, 0),
        b"IDAT": zlib.compress(b"".join(lines), 9),
        b"IEND": b"",
    }
    framed = (struct.pack(">I", len(v)) + k + v + struct.pack(">I", zlib.crc32(k + v)) for k, v in chunks.items())
    return b"\x89PNG\r\n\x1a\n" + b"".join(framed)


@contextmanager
def kitty(world: World, scheme: str, size: tuple[int, int]) -> Iterator[Kitty]:
    told, tell = os.pipe()
    screen = ["-screen", "0", "2200x1400x24", "-fbdir", world.home / "tmp", "-nocursor", "-br", "-nolisten", "tcp"]
    with subprocess.Popen(["Xvfb", "-displayfd", str(tell), *screen], pass_fds=[tell], env=world.env) as display:
        address = f"unix:{world.home}/tmp/kitty-{scheme}-{size[0]}"
        env = world.env | {"DISPLAY": f":{int(os.read(told, 16))}", "KITTY_LISTEN_ON": address}
        options = SCHEMES[scheme] | {
            "allow_remote_control": "yes",
            "font_family": "JetBrains Mono",
            "font_size": 13,
            "remember_window_size": "no",
            "initial_window_width": f"{size[0]}c",
            "initial_window_height": f"{size[1]}c",
            "window_padding_width": 10,
            "dim_opacity": 0.6,
            "update_check_interval": 0,
        }
        command = [
            "kitty",
            "--listen-on",
            address,
            *(f"--override={name}={value}" for name, value in options.items()),
            COMMAND,
        ]
        with subprocess.Popen(command, env=env | {"LIBGL_ALWAYS_SOFTWARE": "1"}, cwd=world.project) as window:
            try:
                yield Kitty(env, world.home / "tmp/Xvfb_screen0")
            finally:
                window.terminate()
                window.wait()
                display.terminate()


def widen(byre: Byre, far: Byre) -> None:
    """To the page's cast, add a worktree and another machine."""
    world, shop = byre.world, byre.world.home / "code/shop"
    world.write("code/shop/cart.py", "".join(f"{number}\n" for number in range(8, 32)))
    for words in (["add", "."], ["commit", "-qm", "Add the cart"]):
        subprocess.run(["git", *words], cwd=shop, env=world.env, check=True)
    byre.new("pi", "-n", "coupons", "-C", shop, "-w")
    byre.ask("coupons", "Add coupon codes")
    byre.until("coupons", changes=bool)
    byre.call("sessions.seen", session="flaky log-in test")
    warehouse = far.world.write("warehouse/README.md", "").parent
    for name in ("backfill", "schema"):
        far.new("pi", "-n", name, "-C", warehouse)
    far.call("turns.send", session="backfill", text="Backfill last year's orders")
    far.ask("schema", "Describe each table")
    far.run("sleep", "schema")
    bridge = bridge_to(far)
    byre.run("host", "add", "devbox", "--", *bridge)


def photograph(world: World, folder: Path) -> None:
    for scheme in SCHEMES:
        for name, size in SIZES.items():
            with kitty(world, scheme, size) as terminal:
                terminal.shoot("y approve", folder / f"{scheme}-{name}.png")


if __name__ == "__main__":
    with Stagehand() as model, World(model) as world, Byre(world) as byre:
        stage(byre)
        with World(model) as there, Byre(there) as far:
            widen(byre, far)
            photograph(world, Path(sys.argv[1]))
