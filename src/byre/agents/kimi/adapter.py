"""Kimi Code: its files, and its way to fork."""

import hashlib
import os
import re
import shlex
import subprocess
from collections.abc import Iterator, Mapping
from pathlib import Path

from msgspec import structs

from byre.agents import foreign_json, places
from byre.agents.adapter import Command, Launch
from byre.agents.arguments import Arguments
from byre.agents.defined import DefinedAgent
from byre.agents.kimi.transcript import KimiTranscript
from byre.agents.shapes import text
from byre.model.errors import ByreError
from byre.model.names import one_line

_FORKS_WITHIN = 60
_LONGEST_NAME = 40


class Kimi(DefinedAgent, frozen=True):
    reader = KimiTranscript

    def _terminal(self, launch: Launch, args: Arguments) -> Command:
        if not launch.fork:
            return super()._terminal(launch, args)
        if launch.sandboxed:
            return self._forking_inside(launch, args)
        copy = self._copy(launch)
        return structs.replace(
            self._terminal(structs.replace(launch, conversation=copy, fork=False), args), conversation=copy
        )

    def _forking_inside(self, launch: Launch, args: Arguments) -> Command:
        """Outside, it would follow whatever links the sandbox has put among the conversation's files."""
        fresh = super()._terminal(structs.replace(launch, conversation=None, fork=False), args)
        source = shlex.quote(launch.conversation or "")
        fork = f"{shlex.join(launch.program)} fork --yes {source} </dev/null"
        copy = f"{fork} | grep -oE 'session_[0-9a-f-]{{36}}' | grep -vxF {source} | head -n 1"
        script = f'copy=$({copy}); exec "$@" --session "${{copy:?no copy of the conversation was made}}"'
        return structs.replace(fresh, argv=["/bin/sh", "-c", script, self.name, *fresh.argv])

    def _copy(self, launch: Launch) -> str:
        argv = [*launch.program, "fork", "--yes", launch.conversation or ""]
        try:
            done = subprocess.run(
                argv, env=launch.env, cwd=launch.cwd, input=b"", capture_output=True, timeout=_FORKS_WITHIN
            )
        except subprocess.TimeoutExpired:
            raise ByreError("timeout", f"`{self.name} fork` did not finish; try again") from None
        printed = (done.stdout + done.stderr).decode(errors="replace")
        copies = [found[0] for found in re.finditer(self.id_pattern, printed) if found[0] != launch.conversation]
        if done.returncode or not copies:
            raise ByreError("failed", f"`{self.name} fork` made no copy: {one_line(printed)}")
        return copies[0]

    def trust_decisions(self, env: Mapping[str, str]) -> dict[str, bool]:
        saved = places.folder(env, self.store_folder).glob("workspace-trust/*")
        return {text(foreign_json.read(path), "root"): True for path in saved}

    def shared_folders(self, store: Path, cwd: str) -> list[Path]:
        name = re.sub(r"[^a-z0-9._-]+", "-", os.path.basename(cwd).lower()).strip("-")[:_LONGEST_NAME].strip("-")
        return [store / "sessions" / f"wd_{'workspace' if name in ('', '.', '..') else name}_{_digest(cwd)}"]

    def transcripts_near(self, store: Path, folder: str) -> Iterator[tuple[str, Path]]:
        files = store.glob(f"sessions/wd_*_{_digest(folder)}/*/agents/main/wire.jsonl")
        return ((conversation, path) for path in files if (conversation := self.conversation_at(store, path)))

    def folder_beside(self, transcript: Path) -> str | None:
        return text(foreign_json.read(transcript.parents[2] / "state.json"), "cwd") or None


def _digest(folder: str) -> str:
    return hashlib.sha256(os.fsencode(folder)).hexdigest()[:12]
