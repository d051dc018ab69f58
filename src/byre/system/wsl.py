"""Detects WSL, and whether Windows programs can be run from it. Changes nothing."""

from collections.abc import Mapping
from pathlib import Path

from byre.system.text_files import decode_text

ROOT = Path("/")
_RULE = ":WSLInterop:M::MZ::/init:PF"
_REGISTER = f"echo '{_RULE}' | sudo tee /proc/sys/fs/binfmt_misc/register"
_PERSIST = f"sudo mkdir -p /etc/binfmt.d && echo '{_RULE}' | sudo tee /etc/binfmt.d/WSLInterop.conf"
_RULE_FOLDERS = ("etc/binfmt.d", "usr/local/lib/binfmt.d", "usr/lib/binfmt.d", "lib/binfmt.d")


def is_wsl(env: Mapping[str, str], root: Path = ROOT) -> bool:
    # A container on Docker Desktop has the same kernel, and a WSL user may have built another: look for WSL's init.
    kernel = "microsoft" in _read(root / "proc/sys/kernel/osrelease").lower()
    return bool(env.get("WSL_DISTRO_NAME")) or (kernel and (root / "run/WSL").is_dir())


def drives(root: Path = ROOT) -> list[Path]:
    """Where the Windows drives are mounted."""
    mounts = _setting(root, "automount", "root") or "/mnt"
    return sorted((root / mounts.lstrip("/")).glob("[a-z]"))


def interop_problem(root: Path = ROOT) -> str | None:
    """Why no Windows program can run now, and what to do about it."""
    if _setting(root, "interop", "enabled").lower() == "false":
        return "WSL interop is off; set enabled=true under [interop] in /etc/wsl.conf and restart WSL"
    # With systemd, some versions of WSL call it WSLInterop-late.
    entries = sorted((root / "proc/sys/fs/binfmt_misc").glob("WSLInterop*"))
    if any(not _read(entry).startswith("disabled") for entry in entries):
        return None
    if entries:
        return f"WSL interop is disabled; run: echo 1 | sudo tee /proc/sys/fs/binfmt_misc/{entries[0].name}"
    return f"WSL interop is not registered, so Windows programs cannot run; run: {_REGISTER}"


def checks(env: Mapping[str, str], root: Path = ROOT) -> list[tuple[bool, str]]:
    """For `doctor`: whether each passes, and what to say. Empty outside WSL."""
    if not is_wsl(env, root):
        return []
    problem = interop_problem(root)
    now = (problem is None, problem or "WSL interop works")
    rules = (rule for folder in _RULE_FOLDERS for rule in (root / folder).glob("*.conf"))
    if any(line.lstrip().startswith(":WSLInterop") for rule in rules for line in _read(rule).splitlines()):
        return [now, (True, "WSL interop is registered again at each start")]
    return [now, (False, f"WSL interop can vanish at a restart, since no binfmt.d file registers it; run: {_PERSIST}")]


def _setting(root: Path, section: str, key: str) -> str:
    import configparser  # Only `doctor` needs it.

    parser = configparser.ConfigParser(strict=False, interpolation=None, inline_comment_prefixes=("#",))
    try:
        parser.read_string(_read(root / "etc/wsl.conf"))
    except configparser.Error:
        return ""
    return parser.get(section, key, fallback="").strip('"')


def _read(path: Path) -> str:
    try:
        return decode_text(path.read_bytes(), "replace")
    except OSError:
        return ""
