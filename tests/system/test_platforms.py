"""The portable implementation is judged by Linux's own. Of macOS's, only what it tells launchd can run here."""

import fcntl
import os
import plistlib
import pty
import socket
import subprocess
import sys
import threading
import tomllib
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import psutil
import pytest
from packaging.requirements import Requirement

import rig
from byre.store import database
from byre.system import sockets
from byre.system.platform import macos
from byre.system.platform.linux import Linux, PortableLinux
from rig.byre import eventually
from rig.stand_ins import StandIn

ROOT = Path(__file__).parents[2]
on_linux = pytest.mark.skipif(sys.platform != "linux", reason="Linux is the judge")


@on_linux
def test_both_implementations_tell_the_same_of_a_process_its_terminal_and_its_input():
    rig.require("lsof")
    near, far = pty.openpty()
    ours, theirs = socket.socketpair()
    starts = {
        "terminal": (["setsid", "--ctty", "cat"], far),
        "pipe": (["setsid", "cat"], subprocess.PIPE),
        "socket": (["setsid", "cat"], theirs),
    }
    children = {name: subprocess.Popen(argv, stdin=stdin) for name, (argv, stdin) in starts.items()}

    def facts(platform, pid):
        status, terminal = platform.status(pid), platform.terminal(pid)
        place = terminal and (terminal.path, terminal.device, terminal.foreground)
        return status.parent, status.started, status.stopped, place, platform.input_pipe(pid) is not None

    try:
        for name, child in children.items():
            eventually(lambda pid=child.pid: psutil.Process(pid).name() == "cat")
            place = (os.ttyname(far), os.fstat(far).st_rdev, child.pid) if name == "terminal" else None
            assert facts(PortableLinux(), child.pid) == facts(Linux(), child.pid)
            assert facts(PortableLinux(), child.pid)[3:] == (place, name != "terminal")
        assert len({PortableLinux().input_pipe(child.pid) for child in children.values()}) == 3
    finally:
        for child in children.values():
            child.kill()
            child.communicate()
        for end in (near, far, ours.detach(), theirs.detach()):
            os.close(end)
    assert PortableLinux().status(child.pid) is None


@on_linux
def test_a_process_stays_the_same_one_when_the_clock_is_set(monkeypatch):
    """The kernel's boot time moves with the clock, here as on macOS."""
    before, shown, boot = (
        PortableLinux().status(os.getpid()).started,
        psutil.Process().create_time(),
        psutil.boot_time(),
    )
    monkeypatch.setattr(psutil._psplatform, "boot_time", lambda: boot - 120)
    assert psutil.Process(os.getpid()).create_time() == pytest.approx(shown - 120)
    assert PortableLinux().status(os.getpid()).started == before


@on_linux
def test_threads_reach_sockets_at_long_paths_without_moving_the_process(tmp_path, monkeypatch):
    monkeypatch.setattr(sockets, "PLATFORM", PortableLinux())
    together, here = threading.Barrier(4), os.getcwd()

    class Meeting(socket.socket):
        def bind(self, path):
            together.wait()  # All four are in the middle of it.
            assert os.getcwd() == here
            super().bind(path)

    def serve(name):
        (folder := tmp_path / (name * 120)).mkdir()
        with Meeting(socket.AF_UNIX) as server, socket.socket(socket.AF_UNIX) as client:
            sockets.bind(server, f"{folder}/s")
            server.listen()
            sockets.connect(client, f"{folder}/s")
            return os.listdir(folder), os.path.lexists(os.path.dirname(server.getsockname()))

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(serve, "abcd")) == [(["s"], False)] * 4


def test_commits_and_files_ask_macos_to_reach_the_disk(tmp_path, monkeypatch):
    with closing(database.open_database(tmp_path / "db")[0]) as connection:
        assert connection.execute("PRAGMA fullfsync").fetchone() == (1,)
    asked = []
    monkeypatch.setattr(fcntl, "fcntl", lambda *call: asked.append(call))
    macos.MacOS().sync(7)
    assert asked == [(7, getattr(fcntl, "F_FULLFSYNC", 51))]


@pytest.mark.parametrize(
    ("session", "desktop", "started"), [("Background", True, True), ("Background", False, False), ("Aqua", True, False)]
)
def test_from_ssh_a_mac_starts_the_daemon_in_its_desktop_session_if_it_has_one(tmp_path, session, desktop, started):
    domain = f"gui/{os.getuid()}"
    behaviour = f"print({session!r}); sys.exit(args[0] == 'print' and (args[1] != {domain!r} or not {desktop}))"
    launchctl, env = StandIn(tmp_path / "bin/launchctl", behaviour), {"PATH": str(tmp_path / "bin")}
    assert macos.MacOS().start_in_desktop(["python", "-m", "daemon"], env, str(tmp_path)) == started
    orders = [call for call in launchctl.calls if call[0] not in ("print", "managername")]
    if started:
        job = plistlib.loads((path := tmp_path / "daemon.plist").read_bytes())
        assert orders == [["bootstrap", domain, str(path)], ["kickstart", f"{domain}/{job['Label']}"]]
        assert (job["ProgramArguments"], job["EnvironmentVariables"]) == (["python", "-m", "daemon"], env)
    else:
        assert orders == []


AS_A_MAC = """
from byre.system.platform import PLATFORM, macos
for name in ("has_desktop", "desktop_problem", "start_in_desktop"):
    setattr(PLATFORM, name, getattr(macos.MacOS(), name))
from byre.daemon import service
service._LOOK_FOR_DESKTOP = 0.05
"""
LAUNCHD = """
import os, plistlib, subprocess
if args[0] == "managername":
    print(os.environ.get("SESSION", "Background"))
elif args[0] == "print":
    sys.exit(args[1].count("/") > 1 or not os.path.exists(os.environ["HOME"] + "/logged in"))
elif args[0] == "kickstart":
    job = plistlib.load(open(os.environ["BYRE_HOME"] + "/daemon.plist", "rb"))
    env, quiet = job["EnvironmentVariables"] | {"SESSION": "Aqua"}, subprocess.DEVNULL
    subprocess.Popen(job["ProgramArguments"], env=env, stdout=quiet, stderr=quiet, start_new_session=True)
"""


@on_linux
def test_a_daemon_that_began_before_the_log_in_at_the_mac_makes_way_for_one_in_the_desktop(byre, world):
    StandIn(world.bin / "launchctl", LAUNCHD)
    byre.patch_daemon(AS_A_MAC)
    pid, first = byre.show(byre.command("cat"))["pid"], byre.call("daemon.status")
    assert "Keychain" in first["problems"][0]
    eventually(lambda: (world.bin / "launchctl.calls").read_text().count("print") > 1)
    world.write("logged in", "")
    eventually(lambda: byre.daemon_pid() not in (first["pid"], None))
    assert (byre.call("daemon.status")["problems"], byre.json("ls")[0]["pid"]) == ([], pid)


@pytest.mark.parametrize("machine", ["x86_64", "arm64"])
def test_only_an_intel_mac_is_held_to_a_cryptography_that_has_a_wheel_for_it(machine):
    def applying(lines):
        wanted = (Requirement(line) for line in lines if line.startswith("cryptography"))
        return [one for one in wanted if one.marker.evaluate({"sys_platform": "darwin", "platform_machine": machine})]

    limits = applying(tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"])
    (pin,) = applying((ROOT / "constraints.txt").read_text().splitlines())
    (version,) = (specifier.version for specifier in pin.specifier)
    assert all(limit.specifier.contains(version) for limit in limits)
    assert (int(version.partition(".")[0]) < 49) == bool(limits) == (machine == "x86_64")
