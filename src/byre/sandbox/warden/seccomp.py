"""The system calls by which a program could reach past its namespaces, as a filter for the kernel."""

import errno
import os
import struct

# By machine: its number among architectures, and those of ioctl, socket, add_key, request_key and keyctl.
_MACHINES = {
    "x86_64": (0xC000003E, 16, 41, 248, 249, 250),
    "aarch64": (0xC00000B7, 29, 198, 217, 218, 219),
    "riscv64": (0xC00000F3, 29, 198, 217, 218, 219),
}
_IO_URING_SETUP = 425  # It makes sockets with no call to `socket`.
_X32 = 0x40000000
_TIOCSTI, _TIOCLINUX = 0x5412, 0x541C  # They type into the user's terminal.
_AF_VSOCK = 40  # It reaches the host of a virtual machine, such as Windows from WSL.

_LOAD, _IF_EQUAL, _IF_AT_LEAST, _RETURN = 0x20, 0x15, 0x35, 0x06
_CALL, _ARCHITECTURE, _FIRST_ARGUMENT, _SECOND_ARGUMENT = 0, 4, 16, 24
_ALLOW, _FAIL = 0x7FFF0000, 0x50000

_Instruction = tuple[int, int, int, int]


def program() -> bytes:
    if (machine := os.uname().machine) not in _MACHINES:
        raise OSError(f"it is not made for {machine} processors")
    architecture, ioctl, socket, *keyring = _MACHINES[machine]
    code: list[_Instruction] = [
        (_LOAD, 0, 0, _ARCHITECTURE),
        (_IF_EQUAL, 1, 0, architecture),
        (_RETURN, 0, 0, _FAIL | errno.ENOSYS),
        (_LOAD, 0, 0, _CALL),
        (_IF_AT_LEAST, 0, 1, _X32),
        (_RETURN, 0, 0, _FAIL | errno.ENOSYS),
        *_failing(errno.ENOSYS, *keyring, _IO_URING_SETUP),
        *_in_call(ioctl, _SECOND_ARGUMENT, _failing(errno.EPERM, _TIOCSTI, _TIOCLINUX)),
        *_in_call(socket, _FIRST_ARGUMENT, _failing(errno.EAFNOSUPPORT, _AF_VSOCK)),
        (_RETURN, 0, 0, _ALLOW),
    ]
    return b"".join(struct.pack("=HBBI", *instruction) for instruction in code)


def _failing(error: int, *values: int) -> list[_Instruction]:
    return [each for value in values for each in ((_IF_EQUAL, 0, 1, value), (_RETURN, 0, 0, _FAIL | error))]


def _in_call(call: int, argument: int, tests: list[_Instruction]) -> list[_Instruction]:
    return [(_IF_EQUAL, 0, len(tests) + 2, call), (_LOAD, 0, 0, argument), *tests, (_RETURN, 0, 0, _ALLOW)]
