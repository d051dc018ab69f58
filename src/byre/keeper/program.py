"""Starting the run's program, on a terminal or on pipes."""

import fcntl
import os
import resource
import struct
import termios

from byre.keeper.lean import signal

_IUTF8 = 0o40000  # The same on Linux and macOS; termios names it only from Python 3.13.


def set_size(terminal: int, cols: int, rows: int) -> None:
    fcntl.ioctl(terminal, termios.TIOCSWINSZ, struct.pack("HHHH", rows, cols, cols * 8, rows * 16))


class Program:
    """`size` is None for a headless run. A descriptor is -1 once it is closed, or if the mode has none."""

    def __init__(
        self, argv: list[str], cwd: str, env: dict[str, str], size: list[int] | None, umask: int, open_files: int
    ) -> None:
        if size:
            self.output, theirs = os.openpty()
            self.input, self.errors = os.dup(self.output), -1
            set_size(self.output, *size)
            modes = termios.tcgetattr(theirs)
            modes[0] |= _IUTF8
            termios.tcsetattr(theirs, termios.TCSANOW, modes)
            standard = [theirs] * 3
        else:
            (stdin, self.input), (self.output, stdout), (self.errors, stderr) = os.pipe(), os.pipe(), os.pipe()
            standard = [stdin, stdout, stderr]
        failures, failure_end = os.pipe()
        self.pid = os.fork()
        if self.pid == 0:
            try:
                _exec(argv, cwd, env, standard, umask, open_files)
            except (OSError, ValueError) as error:
                os.write(
                    failure_end,
                    f"cannot run {argv[0]}: {getattr(error, 'strerror', error)}".encode(errors="replace"),
                )
            finally:
                os._exit(127)
        os.close(failure_end)
        self.failure = os.read(failures, 4096).decode(errors="replace")
        os.close(failures)
        # Holding the terminal's far end keeps what the program wrote last readable after it has gone.
        self._far_end = standard[0] if size else -1
        for descriptor in [] if size else standard:
            os.close(descriptor)
        for descriptor in (self.input, self.output, self.errors):
            if descriptor >= 0:
                os.set_blocking(descriptor, False)

    def close(self, *ends: str) -> None:
        for end in ends or ("input", "output", "errors", "_far_end"):
            if (descriptor := getattr(self, end)) >= 0:
                os.close(descriptor)
                setattr(self, end, -1)


def _exec(argv: list[str], cwd: str, env: dict[str, str], standard: list[int], umask: int, open_files: int) -> None:
    os.setsid()
    if os.isatty(standard[0]):
        fcntl.ioctl(standard[0], termios.TIOCSCTTY, 0)
    for number, descriptor in enumerate(standard):
        os.dup2(descriptor, number)
    # Ignored and blocked signals survive exec, and these are the daemon's, not the user's.
    for number in signal.valid_signals() - {signal.SIGKILL, signal.SIGSTOP}:
        signal.signal(number, signal.SIG_DFL)
    signal.pthread_sigmask(signal.SIG_SETMASK, [])
    resource.setrlimit(resource.RLIMIT_NOFILE, (open_files, resource.getrlimit(resource.RLIMIT_NOFILE)[1]))
    os.umask(umask)
    os.chdir(cwd)
    os.execve(argv[0], argv, env)
