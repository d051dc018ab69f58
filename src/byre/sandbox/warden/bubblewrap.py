"""The sandbox on Linux: namespaces, made by bubblewrap."""

import fcntl
import os
import socket
import stat
import threading
from collections.abc import Sequence
from contextlib import suppress
from functools import partial

from byre.sandbox.warden import beneath, company, relay, seccomp
from byre.sandbox.warden.policy import Mount, Policy, is_within

_ISOLATION = "--unshare-user --unshare-pid --unshare-ipc --unshare-uts --unshare-cgroup-try --cap-drop ALL"
_OWNER_OF_NAMESPACE = 0xB701
_LOOPBACK = ("localhost", "127.0.0.1", "::1")


class Bubblewrap:
    def __init__(self, policy: Policy, own: str, ports: range) -> None:
        self._policy = policy
        self._own = own
        self._ports = ports if policy.shares_network else range(0)
        self._network = _network_of_others(policy.place) if policy.shares_network else None
        local = {port: host for host, port in policy.hosts if host in _LOOPBACK and port > 1023 and port not in ports}
        self._outward = local
        self._asking = threading.Lock()
        self.descriptors: list[int] = []  # For the command.
        self.orders = {"listen": [0, *local]}

    def adapt(self, env: dict[str, str]) -> dict[str, str]:
        return env | {"TMPDIR": "/tmp"}

    def command(self, init: Sequence[str]) -> list[str]:
        policy, own = self._policy, self._own
        mounts = [*policy.mounts, ("read", own, own), *company.protections(policy, own)]
        mounts = sorted({mount[2]: mount for mount in mounts}.values(), key=lambda mount: mount[2].split("/"))
        reader, writer = os.pipe()
        os.write(writer, seccomp.program())
        os.close(writer)
        self.descriptors.append(reader)
        words = [*_ISOLATION.split(), *["--unshare-net"] * (self._network is None), "--die-with-parent", "--as-pid-1"]
        words += ["--uid", str(os.getuid()), "--gid", str(os.getgid()), "--seccomp", str(reader), "--chdir", "/"]
        words += ["--proc", "/proc", "--dev", "/dev", "--perms", "1777", "--tmpfs", "/tmp"]
        for index, mount in enumerate(mounts):
            words += self._mount(mount, mounts[:index])
        emptied = [word for kind, _, target in mounts if kind == "empty" for word in ("--remount-ro", target)]
        return [policy.program, *words, *emptied, "--remount-ro", "/", "--", *init]

    def _mount(self, mount: Mount, earlier: list[Mount]) -> list[str]:
        kind, source, target = mount
        if kind == "link":
            return ["--symlink", source, target]
        if kind == "empty":
            return ["--tmpfs", target]
        # By descriptor, or a sandbox that already runs could put a link in its place.
        self.descriptors.append(descriptor := os.open(source, os.O_PATH))
        if os.readlink(f"/proc/self/fd/{descriptor}") != source:
            raise OSError(f"{source} has been replaced by a link")
        around = next((each for each in reversed(earlier) if is_within(target, each[2])), None)
        if around and around[0] == "write" and around[2] != around[1]:
            base, path = around[1], os.path.relpath(target, around[2])
            if stat.S_ISDIR(os.fstat(descriptor).st_mode):
                beneath.make_folder(base, path)
            elif not stat.S_ISREG(beneath.mode_of(base, path)):
                beneath.write(base, path, b"")
        return ["--bind-fd" if kind == "write" else "--ro-bind-fd", str(descriptor), target]

    def prepare_child(self) -> None:
        if self._network is not None:
            import ctypes

            enter = ctypes.CDLL(None, use_errno=True).setns
            if enter(fcntl.ioctl(self._network, _OWNER_OF_NAMESPACE), 0) or enter(self._network, 0):
                raise OSError(ctypes.get_errno(), "cannot join the network of the workspace's other sandboxes")

    def connect(self, control: socket.socket, received: list[int]) -> socket.socket:
        """Open the ways in and out. Returns the listener for the proxy."""
        network, proxy, *outward = received
        if self._policy.shares_network:
            os.symlink(f"/proc/{os.getpid()}/fd/{network}", f"{self._own}/network")
        for (port, host), listener in zip(self._outward.items(), outward, strict=True):
            relay.serve(socket.socket(fileno=listener), partial(_lead_out, host, port))
        for port in self._ports:
            with suppress(OSError):  # A program outside has this one.
                relay.serve(
                    socket.create_server(("127.0.0.1", port), reuse_port=True), partial(self._lead_in, control, port)
                )
        return socket.socket(fileno=proxy)

    def _lead_in(self, control: socket.socket, port: int, client: socket.socket) -> None:
        for order, family, address in ((b"4", socket.AF_INET, "127.0.0.1"), (b"6", socket.AF_INET6, "::1")):
            with self._asking:
                control.sendall(order)
                made = socket.recv_fds(control, 1, 1)[1]
            for descriptor in made:
                with socket.socket(family, fileno=descriptor) as server:
                    if server.connect_ex((address, port)) == 0:
                        return relay.join(client, server)
        return None


def _lead_out(host: str, port: int, client: socket.socket) -> None:
    relay.join(client, socket.create_connection((host, port)))


def _network_of_others(place: str) -> int | None:
    for folder in company.live(place):
        with suppress(FileNotFoundError):
            return os.open(f"{folder}/network", os.O_RDONLY)
    return None
