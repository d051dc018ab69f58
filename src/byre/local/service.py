"""`daemon install` and `uninstall`: puts the service files in place, and tells systemd or launchd."""

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

from byre.model.errors import ByreError
from byre.system import commands, linger, service, wsl
from byre.system.paths import Home, replace_file
from byre.system.platform import PLATFORM
from byre.system.service import DAEMON, RESTORE, Job

_MANAGER = PLATFORM.service_manager


class _Systemd:
    render = staticmethod(service.unit)

    def __init__(self, env: Mapping[str, str]) -> None:
        self._env = env
        config = env.get("XDG_CONFIG_HOME", "")
        self._folder = (Path(config) if os.path.isabs(config) else _user_home(env) / ".config") / "systemd/user"

    def path(self, name: str) -> Path:
        return self._folder / f"{name}.service"

    def problem(self) -> str | None:
        if (error := self._run("show", "--property=Version")) is None:
            return None
        if wsl.is_wsl(self._env):
            hint = "set systemd=true under [boot] in /etc/wsl.conf, then run `wsl --shutdown` in Windows"
        else:
            hint = "run this from a full log-in, not under su or sudo, or put `byre restore` in a log-in script"
        return f"systemd does not serve this user ({error}); {hint}"

    def prepare(self) -> list[str]:
        if not linger.require(self._env):
            return []
        return ["Turned lingering on, so that agents outlive your last log-out."]

    def activate(self, names: Sequence[str]) -> str | None:
        units = [f"{name}.service" for name in names]
        return self._run("daemon-reload") or self._run("enable", *units) or self._run("start", units[0])

    def remove(self, name: str) -> None:
        # The files are removed even if systemd does not answer.
        self._run("disable", "--now", f"{name}.service")
        (self._folder / f"default.target.wants/{name}.service").unlink(missing_ok=True)
        self.path(name).unlink()
        self._run("daemon-reload")

    def checks(self) -> list[tuple[bool, str]]:
        found = []
        if self.path(DAEMON).exists() and self._run("is-enabled", f"{DAEMON}.service"):
            found.append((False, "systemd does not have the service enabled; run `byre daemon install` again"))
        if lingers := linger.is_enabled(self._env):
            found.append((True, "agents outlive your last log-out"))
        elif lingers is not None:
            found.append((False, "systemd may stop agents at your last log-out; run: loginctl enable-linger"))
        return found

    def _run(self, *words: str) -> str | None:
        return commands.ask(["systemctl", "--user", *words], self._env).error


class _Launchd:
    render = staticmethod(service.plist)

    def __init__(self, env: Mapping[str, str]) -> None:
        self._env = env
        self._domain = f"gui/{os.getuid()}"

    def path(self, name: str) -> Path:
        return _user_home(self._env) / f"Library/LaunchAgents/{name}.plist"

    def problem(self) -> str | None:
        error = self._run("print", self._domain)
        return error and f"launchd has no desktop session for this user ({error}); log in at the Mac first"

    def prepare(self) -> list[str]:
        return []

    def activate(self, names: Sequence[str]) -> str | None:
        # Loading a job runs it, so the restore job is left for the next log-in, which loads the whole folder.
        if self._run("print", f"{self._domain}/{DAEMON}") is None:
            return self._run("kickstart", f"{self._domain}/{DAEMON}")
        return self._run("bootstrap", self._domain, str(self.path(DAEMON)))

    def remove(self, name: str) -> None:
        self._run("bootout", f"{self._domain}/{name}")
        self.path(name).unlink()

    def checks(self) -> list[tuple[bool, str]]:
        return []

    def _run(self, *words: str) -> str | None:
        return commands.ask(["launchctl", *words], self._env).error


def install(home: Home, env: Mapping[str, str], *, restore: bool, manager: str = _MANAGER) -> list[str]:
    """Replaces any earlier installation. Returns lines that say what was done."""
    system, jobs = _system(env, manager), service.jobs(home, restore=restore)
    if problem := system.problem():
        raise ByreError("missing", problem)
    lines = system.prepare()
    with _changing_files():
        lines += [_write(system, job) for job in jobs] + ([] if restore else _remove(system, RESTORE))
    if error := system.activate([job.name for job in jobs]):
        raise ByreError("failed", f"the service did not start: {error}. `byre daemon uninstall` removes its files")
    return [*lines, f"The daemon starts at log-in{', and lost sessions are restored then' if restore else ''}."]


def uninstall(home: Home, env: Mapping[str, str], *, manager: str = _MANAGER) -> list[str]:
    with _changing_files():
        lines = _remove(_system(env, manager), RESTORE, DAEMON)
    if not lines:
        return ["The service is not installed."]
    return [*lines, f"Agents keep running, and their sessions stay in {home.state}."]


def installed(env: Mapping[str, str], *, manager: str = _MANAGER) -> list[str]:
    return [str(path) for name in (DAEMON, RESTORE) if (path := _system(env, manager).path(name)).exists()]


def checks(env: Mapping[str, str], *, manager: str = _MANAGER) -> list[tuple[bool, str]]:
    """For `doctor`: whether each check passed, and its message. Having no service is not a failure."""
    system = _system(env, manager)
    if not system.path(DAEMON).exists():
        state = "no service: the daemon starts when needed, or with `byre daemon install` at log-in"
    elif system.path(RESTORE).exists():
        state = "the service is installed, and restores lost sessions at log-in"
    else:
        state = "the service is installed"
    return [(True, state), *system.checks()]


def _system(env: Mapping[str, str], manager: str) -> _Systemd | _Launchd:
    return _Launchd(env) if manager == "launchd" else _Systemd(env)


def _user_home(env: Mapping[str, str]) -> Path:
    return Path(env.get("HOME") or Path.home())


def _write(system: _Systemd | _Launchd, job: Job) -> str:
    path = system.path(job.name)
    path.parent.mkdir(parents=True, exist_ok=True)
    replace_file(str(path), system.render(job))
    return f"Wrote {path}"


def _remove(system: _Systemd | _Launchd, *names: str) -> list[str]:
    installed = [name for name in names if system.path(name).exists()]
    for name in installed:
        system.remove(name)
    return [f"Removed {system.path(name)}" for name in installed]


@contextmanager
def _changing_files() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise ByreError("failed", f"cannot change the service files: {error}") from None
