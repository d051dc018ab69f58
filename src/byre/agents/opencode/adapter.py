"""opencode: its command line and its database."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from byre.agents import apart, places
from byre.agents.adapter import Command, Launch
from byre.agents.arguments import Arguments
from byre.agents.defined import DefinedAgent
from byre.agents.opencode import database
from byre.agents.opencode.transcript import OpencodeTranscript

_IGNORED = "node_modules\npackage.json\npackage-lock.json\nbun.lock\n.gitignore"


class Opencode(DefinedAgent, frozen=True):
    reader = OpencodeTranscript

    def _command(self, launch: Launch, args: Arguments) -> Command:
        if launch.sandboxed:
            self._ready_settings(launch.env)
        return super()._command(launch, args)

    def _ready_settings(self, env: Mapping[str, str]) -> None:
        """It exits if it cannot make its folder of settings, or the .gitignore in each. Inside, they are read-only."""
        name = self.store_folder.rpartition("/")[2]
        main = places.folder(env, f"${{XDG_CONFIG_HOME:-~/.config}}/{name}")
        main.mkdir(parents=True, exist_ok=True)
        for folder in (main, places.folder(env, f"~/.{name}"), Path(env.get(f"{name.upper()}_CONFIG_DIR") or main)):
            with suppress(OSError), (folder / ".gitignore").open("x") as file:
                file.write(_IGNORED)

    def folder_in(self, args: Sequence[str]) -> str | None:
        return next(iter(self.options.parse(args).positionals), None)

    def without_folder(self, args: Sequence[str]) -> list[str]:
        return self.options.parse(args).options().words

    def unavoidable(self, files: Sequence[Path]) -> Iterator[Path]:
        """It loads a project's plugins even with --pure, and with the project's configuration turned off."""
        for path in files:
            yield from (*path.glob("plugin/*"), *path.glob("plugins/*"))
            for settings in (path, *path.glob("*.json"), *path.glob("*.jsonc")):
                # JSON may spell any letter of a key as an escape.
                if settings.is_file() and re.search(rb'"plugins?"|\\u00[4-7]', settings.read_bytes()):
                    yield settings

    def _databases(self, store: Path) -> list[Path]:
        """A sandbox could put a link to another's in the place of its own."""
        own, *others = (each / self.transcript_files for each in self.stores_in(store))
        return [own, *(path for path in others if not path.is_symlink())]

    def transcripts(self, store: Path) -> Iterator[tuple[str, Path]]:
        for path in self._databases(store):
            try:
                found = list(filter(self.is_id, database.conversations(path)))
            except OSError:
                found = ["ses_any"]  # Whoever reads this is told what is wrong.
            yield from ((conversation, path / conversation) for conversation in found)

    def transcripts_near(self, store: Path, folder: str) -> Iterator[tuple[str, Path]]:
        for path in self._databases(store):
            with suppress(OSError):
                rows = database.conversations(path)
                yield from ((key, path / key) for key, row in rows.items() if row.folder == folder and self.is_id(key))

    def conversation_at(self, store: Path, path: Path) -> str | None:
        return path.name if path.parent == apart.store_of(store, path) / self.transcript_files else None

    def transcript(self, store: Path, conversation: str) -> Path | None:
        """A database that cannot be read may hold any conversation, so one that is known to hold it comes first."""
        paths = [path / conversation for path in self._databases(store)] if self.is_id(conversation) else []
        return next(filter(self.folder_beside, paths), None) or next(filter(self.has, paths[:1]), None)

    def folder_beside(self, transcript: Path) -> str | None:
        with suppress(OSError, KeyError):
            return database.conversations(transcript.parent)[transcript.name].folder
        return None
