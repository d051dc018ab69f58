"""The daemon outlives whatever started it, and depends on nothing of that."""

import resource
import shutil
import socket
from contextlib import ExitStack

import psutil

from byre.system import processes, sockets


def test_the_daemon_does_without_its_starters_temporary_and_working_folders(byre, world):
    (passing := world.home / "passing").mkdir()
    byre.run(
        "notify",
        "add",
        "command",
        "-n",
        "tell",
        "--",
        "sh",
        "-c",
        'test -d "${TMPDIR:-/tmp}"',
        env={"TMPDIR": str(passing)},
        cwd=passing,
    )
    byre.run("notify", "test", "tell")
    shutil.rmtree(passing)
    byre.run("notify", "test", "tell")
    assert processes.folder(byre.daemon_pid()) == "/"


def test_a_keeper_starts_when_the_daemon_holds_more_descriptors_than_select_takes(byre):
    byre.run("daemon", "start")
    limits = resource.getrlimit(resource.RLIMIT_NOFILE)
    with ExitStack() as stack:
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(limits[0], 2048), limits[1]))
        stack.callback(resource.setrlimit, resource.RLIMIT_NOFILE, limits)
        for _ in range(1100):
            sockets.connect(stack.enter_context(socket.socket(socket.AF_UNIX)), byre.home.socket)
        assert psutil.Process(byre.call("daemon.status")["pid"]).num_fds() > 1100
        session = byre.command("cat")
        byre.keys(session, "echoed")
        byre.sees(session, "echoed")
