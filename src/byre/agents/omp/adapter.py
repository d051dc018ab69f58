"""OMP, a fork of Pi: the same transcripts and protocol, with a store and a command line of its own."""

import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from byre.agents import places
from byre.agents.adapter import Command, Launch
from byre.agents.arguments import Arguments
from byre.agents.pi.adapter import Pi


class Omp(Pi, frozen=True):
    integration = None
    rpc_mode = "rpc-ui"  # Plain "rpc" lacks the tool that asks questions.

    def _command(self, launch: Launch, args: Arguments) -> Command:
        if launch.sandboxed and not args.has("--session-dir"):  # Its own choice depends on HOME and TMPDIR.
            (sessions,) = self.shared_folders(self.store(launch.env), str(launch.cwd))
            args = args.setting("--session-dir", str(sessions))
        return super()._command(launch, args)

    def transcript_folder(self, store: Path, cwd: str) -> Path:
        """It names a folder from the home or the temporary folder, if it lies in one, and otherwise as Pi does."""
        folder = Path(cwd).resolve()
        for prefix, top in (("-", Path.home().resolve()), ("-tmp-", Path("/tmp").resolve())):
            if folder.is_relative_to(top):
                return store / "sessions" / (prefix + re.sub(r"[/\\:]", "-", str(folder.relative_to(top))))
        return super().transcript_folder(store, str(folder))

    def runs_unasked(self, args: Arguments, mode: str | None) -> bool:
        return (mode or args.value("--approval-mode")) in (None, "yolo") and super().runs_unasked(args, mode)

    def in_mode(self, args: Arguments, mode: str | None) -> Arguments:
        return args.setting("--approval-mode --auto-approve --yolo", mode)

    def _trust(self, args: Arguments, launch: Launch) -> list[str]:
        """OMP trusts every folder. Its switch for extensions covers the user's own too, so those are named again."""
        if not launch.withheld:
            return []
        overlay, store = launch.folder / "untrusted.yml", self.store(launch.env)
        overlay.write_text("mcp:\n  enableProjectConfig: false\n")
        own = [] if args.has("--no-extensions") else sorted([*store.glob("extensions/*"), *store.glob("hooks/*/*")])
        named = [word for path in own for word in ("-e", str(path))]
        return ["--config", str(overlay), "--no-extensions", "--no-lsp", *named]

    def trust_decisions(self, env: Mapping[str, str]) -> dict[str, bool]:
        return {}

    def unavoidable(self, files: Sequence[Path]) -> Iterator[Path]:
        for path in files:
            yield from path.glob("tools/*")
            if path.name == "bunfig.toml" and path.is_file() and b"preload" in path.read_bytes():
                yield path

    def store(self, env: Mapping[str, str]) -> Path:
        root = env.get("PI_CONFIG_DIR") or ".omp"
        if profile := env.get("OMP_PROFILE"):
            return places.folder(env, f"~/{root}/profiles/{profile}/agent")
        return places.folder(env, self.store_folder.replace(".omp", root))
