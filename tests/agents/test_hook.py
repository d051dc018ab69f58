"""The script that agents run as their hook."""

import contextlib
import socket
import subprocess
import sys

import pytest

from byre.agents import hook

MESSAGE = b'{"prompt": "' + b"x" * 300_000 + b'"}'


@pytest.fixture
def keeper(tmp_path):
    """A listening socket whose path is too long to be an address."""
    folder = tmp_path / ("deep" * 40)
    folder.mkdir()
    with contextlib.chdir(folder), socket.create_server("hooks", family=socket.AF_UNIX) as server:
        yield server, folder / "hooks"


def start(tmp_path, address, *options):
    (tmp_path / "input").write_bytes(MESSAGE)
    with (tmp_path / "input").open("rb") as message:
        command = [sys.executable, "-I", "-S", hook.__file__, address, *options]
        return subprocess.Popen(command, cwd=tmp_path, stdin=message, stdout=subprocess.PIPE, stderr=subprocess.STDOUT)


def receive(server, answer=b""):
    connection, _ = server.accept()
    with connection, connection.makefile("rb") as stream:
        header = stream.read(5)
        message = stream.read(int.from_bytes(header[1:], "big"))
        connection.sendall(answer)
    return header[:1], message


@pytest.mark.parametrize(("options", "kind", "answer"), [([], b"H", b""), (["--wait"], b"W", b'{"ok": true}')])
def test_the_whole_message_is_delivered_and_the_answer_printed(tmp_path, keeper, options, kind, answer):
    process = start(tmp_path, keeper[1], *options)
    assert receive(keeper[0], answer) == (kind, MESSAGE)
    assert (process.communicate()[0], process.returncode) == (answer, 0)


def test_a_missing_keeper_goes_unnoticed(tmp_path):
    process = start(tmp_path, tmp_path / "gone/hooks", "--wait")
    assert (process.communicate()[0], process.returncode) == (b"", 0)


def test_the_users_command_runs_as_if_alone_and_does_not_wait_for_the_keeper(tmp_path, keeper):
    process = start(tmp_path, keeper[1], "--then", "cmp - input && echo same; exit 3")
    assert (process.communicate()[0], process.returncode) == (b"same\n", 3)
    assert receive(keeper[0]) == (b"H", MESSAGE)


def test_the_message_is_delivered_though_the_users_command_ignores_it(tmp_path, keeper):
    process = start(tmp_path, keeper[1], "--then", "echo mine")
    assert receive(keeper[0]) == (b"H", MESSAGE)
    assert process.communicate()[0] == b"mine\n"
