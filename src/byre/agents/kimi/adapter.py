"""Kimi Code: its files, and its way to fork."""

import hashlib
import os
import re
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


class Kimi(DefinedAgent, frozen=True):
    reader = KimiTranscript

    def _terminal(self, launch: Launch, args: Arguments) -> Command:
        if not launch.fork:
            return super()._terminal(launch, args)
        copy = self._copy(launch)
        return structs.replace(
            self._terminal(structs.replace(launch, conversation=copy, fork=False), args), conversation=copy
        )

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

    def transcripts_near(self, store: Path, folder: str) -> Iterator[tuple[str, Path]]:
        digest = hashlib.sha256(os.fsencode(folder)).hexdigest()[:12]
        files = store.glob(f"sessions/wd_*_{digest}/*/agents/main/wire.jsonl")
        return ((conversation, path) for path in files if (conversation := self.conversation_at(store, path)))

    def folder_beside(self, transcript: Path) -> str | None:
        return text(foreign_json.read(transcript.parents[2] / "state.json"), "cwd") or None
