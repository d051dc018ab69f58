"""What a sandbox, a host or a forge sends: proxy requests, parcels, remotes' addresses and reviewers' words."""

import re
import socket
import tempfile
from contextlib import suppress
from unittest.mock import patch
from zipfile import ZipFile

import msgspec

from byre.api.moves import Outline
from byre.forge import quoting, remote
from byre.git.carrying import Work
from byre.model.errors import ByreError
from byre.model.usage import Usage
from byre.moves import parcel
from byre.sandbox.warden import proxy
from byre.sandbox.warden.policy import Policy
from byre.undo import carrying
from byre.undo.records import Change, Effect, PastTurn
from fuzz.target import Target, splicing

_REQUESTS = [
    b"CONNECT allowed.test:443 HTTP/1.1\r\nHost: allowed.test\r\n\r\n",
    b"POST http://allowed.test/a?b HTTP/1.1\r\nHost: other.test\r\nContent-Length: 2\r\n\r\nhi",
    b"GET http://other.test:8080/ HTTP/1.1\r\n\r\n",
]
_HTTP = ["allowed.test", "other.test", "@", ":", "443", "[", "]", "::1", "\r\n", "\n", " ", "/", "\\", "#", "%2e", "."]
_HTTP += ["Host: other.test\r\n", "Transfer-Encoding: chunked\r\n", "Content-Length: 9\r\n", "Proxy-X: y\r\n"]


def check_proxy(data):
    """Nothing is really connected to: the server is one end of a pair, which nobody answers."""
    policy = Policy()
    policy.hosts = [("allowed.test", 0)]
    for env in ({}, {"all_proxy": "http://me:secret@upstream.test"}):
        (client, inside), (server, outside), reached = socket.socketpair(), socket.socketpair(), []

        def connect(*where, reached=reached, server=server, **_):
            reached.append(where)
            return server

        with (
            client,
            inside,
            server,
            outside,
            patch.multiple(proxy, _connect=connect, _through=connect, _is_local=lambda address: True),
            patch.multiple(proxy.relay, join=lambda *_: None, pump=lambda *_: None),
        ):
            inside.sendall(data), inside.shutdown(socket.SHUT_WR)
            outside.sendall(b"HTTP/1.1 200 OK\r\n\r\n" * bool(env and data.startswith(b"CONNECT ")))
            proxy.Proxy(policy, env, lambda *_: False).attend(client)
            assert env or reached in ([], [("allowed.test", 80)], [("allowed.test", 443)])
            if reached and (env or not data.startswith(b"CONNECT ")):
                head = outside.recv(1 << 16).partition(b"\r\n\r\n")[0]
                assert not head or re.fullmatch(
                    rb"allowed\.test(:80|:443)?", b"".join(re.findall(rb"(?i)\r\nhost: *([^\r]*)", head))
                )
            client.shutdown(socket.SHUT_WR)
            assert b"secret" not in inside.recv(1 << 16)


def _manifest():
    commit, blank = "0" * 40, dict.fromkeys(("model", "system_prompt", "permission_mode", "conversation", "base"))
    names = dict.fromkeys(("name", "agent", "kind", "branch", "subfolder"), "pi")
    outline = Outline(
        **blank | names,
        mode="headless",
        args=[],
        asks=True,
        sandbox=False,
        size=(80, 24),
        first_commit=commit,
        commits=[],
    )
    effect = Effect([Change(b"a/b", None, None)], heads=(commit, commit), index={b"c": ("", "")})
    return parcel.Manifest(
        outline=outline,
        work=Work(commit, commit, commit),
        title="",
        first_prompt="",
        colour=None,
        usage=Usage(),
        untold=[],
        queue=[parcel.Message("1", "hello", False)],
        transcript=parcel.Transcript("c", True, "sessions", ["c.jsonl"]),
        turns=[PastTurn(1, None, "", "/top", None, 0.0, 1.0, effect)],
    )


def _parcels():
    with tempfile.NamedTemporaryFile() as file:
        parcel.write(file.name, _manifest(), b"PACK", {"c": lambda: tempfile.TemporaryFile()}, [b"content"])  # noqa: SIM115
        return [file.read(), msgspec.msgpack.encode(_manifest())]


def check_parcel(data):
    """The data is the archive, or the manifest in a sound one, since a checksum would stop most changes to that."""
    with tempfile.NamedTemporaryFile(buffering=0) as file, suppress(ByreError):
        if data.startswith(b"PK"):
            file.write(data)
        else:
            with ZipFile(file, "w") as archive:
                for name, content in (("manifest", data), ("pack", b""), ("files/0", b"")):
                    archive.writestr(name, content)
        with parcel.opened(file.name) as opened:
            assert isinstance(opened.pack + b"".join(opened.contents), bytes)
            for source in opened.files.values():
                source().close()
            carrying.require_plain(opened.manifest.turns)
            for change in (change for turn in opened.manifest.turns for change in turn.work.changes):
                assert not re.search(rb"(?i)^/|(^|/)(\.\.|\.git)(/|$)", change.path.replace(b"\n", b" "))


def check_remote(data):
    url = data.decode(errors="replace")
    try:
        found = remote.parse(url)
    except ByreError as error:
        assert "hush" not in error.message
    else:
        assert re.fullmatch(r"\w[\w.-]*", found.host) and found.path in url and "@" not in found.path


def check_feedback(data):
    words = data.decode(errors="replace").split("|")
    remarks = [quoting.failed_check(word, word, word, word * 40) for word in words]
    remarks += [quoting.thread(word, 1, [(word, word)]) for word in words]
    report = quoting.report("https://forge.test/1", remarks)
    own = {remark.heading for remark in remarks}
    assert len(report.encode()) <= quoting.MOST_BYTES and not re.search(r"[\0-\x08\x0b-\x1f]", report)
    for line in filter(None, report.splitlines()[1:]):
        assert line.startswith(">") or line in own or line.endswith("more did not fit; see the pull request.")


def _target(check, seeds, files, words):
    return Target(check, seeds, files, splicing(lambda chance: chance.choice(words).encode()))


TARGETS = {
    "proxy": _target(check_proxy, lambda: _REQUESTS, ("sandbox/warden/proxy.py",), _HTTP),
    "parcel": _target(check_parcel, _parcels, ("moves/parcel.py", "undo/carrying.py"), ["..", "/", ".git", "\0", "\1"]),
    "remote": _target(
        check_remote,
        lambda: [b"https://me:hush@forge.test:8443/a/b.git", b"git@forge.test:a/b/c"],
        ("forge/remote.py",),
        ["@", ":", "/", "//", "ssh://", ".git", "hush", "\n", "-"],
    ),
    "feedback": _target(
        check_feedback,
        lambda: [b"one\ntwo|\x1b[31mred"],
        ("forge/quoting.py",),
        ["|", "\n", "\r", "\u2028", "\x85", "\x1b]0;", "\a", "> ", "é" * 200, "A check failed:"],
    ),
}
