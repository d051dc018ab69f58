"""Installs the pinned programs from conda-forge once, beside the npm packages."""

import shutil
import subprocess
from pathlib import Path

from rig import packages, require

# Those of a group are installed together, when one of them is first used.
GROUPS = [{"gh": "2.102.0", "glab": "1.91.0"}, {"ntfy": "2.21.0"}, {"actionlint": "1.7.12"}, {"geckodriver": "0.37.1"}]


def program(name: str) -> Path:
    """The pinned one, or without micromamba the machine's own."""
    if not shutil.which("micromamba"):
        return Path(require(name))
    group = next(group for group in GROUPS if name in group)
    pins = " ".join(f"{package}={version}" for package, version in group.items())
    return packages._once(pins, ", ".join(group), _create) / "env/bin" / name


def _create(folder: Path, pins: str) -> None:
    places = ["--root-prefix", str(folder / "root"), "--prefix", str(folder / "env")]
    command = ["micromamba", "create", "--yes", *places, "--override-channels", "-c", "conda-forge", *pins.split()]
    done = subprocess.run(command, capture_output=True, text=True)
    if done.returncode:
        raise RuntimeError(f"micromamba failed in {folder}:\n{done.stdout}{done.stderr}")
