"""Runs another program briefly. A program that is missing, fails or hangs gives an `Answer`, not an exception."""

import os
import shutil
import subprocess
from collections.abc import Mapping, Sequence
from typing import NamedTuple


class Answer(NamedTuple):
    output: str
    error: str | None  # One line if it failed.


def locate(program: str, env: Mapping[str, str]) -> str | None:
    return shutil.which(program, path=env.get("PATH", os.defpath))


def ask(
    argv: Sequence[str], env: Mapping[str, str], timeout: float = 20, given: bytes = b"", *, verbatim: bool = False
) -> Answer:
    """`given` is its input. Its output is stripped, unless `verbatim`."""
    name = os.path.basename(argv[0])
    try:
        done = subprocess.run(argv, env=env, input=given, capture_output=True, timeout=timeout)
    except subprocess.TimeoutExpired:
        return Answer("", f"{name} gave no answer in {timeout:g} s")
    except OSError as error:
        return Answer("", f"{name} cannot be run: {error.strerror}")
    last = done.stderr.decode(errors="replace").strip().rpartition("\n")[2].rstrip(".")
    complaint = (last or f"{name} exited with status {done.returncode}") if done.returncode else None
    output = done.stdout.decode(errors="replace")
    return Answer(output if verbatim else output.strip(), complaint)
