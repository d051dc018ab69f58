"""OMP, a fork of Pi: the same transcripts and protocol, with a store and a command line of its own."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from byre.agents import places
from byre.agents.adapter import Launch
from byre.agents.arguments import Arguments, Grammar
from byre.agents.pi.adapter import Pi

_LANGUAGE_SERVERS = [f"{dot}lsp.{form}" for dot in ("", ".") for form in ("json", "yaml", "yml")]


class Omp(Pi):
    name = "omp"
    programs = ("omp",)
    packages = ("@oh-my-pi/pi-coding-agent",)
    install = "bun install -g @oh-my-pi/pi-coding-agent"
    apps = ("omp",)
    stored_variables = ("OMP_PROFILE", "PI_CONFIG_DIR", "PI_SMOL_MODEL", "PI_SLOW_MODEL", "PI_PLAN_MODEL")
    markers = ("AGENT", "CLAUDECODE", "OMPCODE")
    ambiguous_markers = ("AGENT",)
    integration = None
    limiting_options = "--no-tools --tools"
    asking_mode = "always-ask"
    project_files = (
        *(".omp", ".pi", ".claude", ".codex", ".gemini", ".opencode", ".cursor", ".windsurf", ".vscode/mcp.json"),
        *(".mcp.json", "mcp.json", "opencode.json", "opencode.jsonc", "bunfig.toml", *_LANGUAGE_SERVERS),
    )

    grammar = Grammar(
        switches="""-p --print -c --continue -h --help -v --version --prewalk --no-prewalk --plan-yolo --allow-home
            --from-claude --from-codex --no-session --no-tools --no-lsp --no-pty --hide-thinking --advisor
            --external-thinking --no-extensions --no-skills --no-rules --no-title --auto-approve --yolo""",
        valued="""--model --system-prompt --append-system-prompt --cwd --config --add-dir --session-dir --hook -e
            --extension --plugin-dir --export --fork""",
        optional="-r --resume --session",
        clusters=False,
    )
    subcommands = """acp agents auth-broker auth-gateway bench browser-relay cleanse collab commit completions compress
        config dry-balance gallery gc git grep grievances if-bench images install join models plugin ps read render say
        search setup share shell ssh stats tiny-models token ttsr update usage worktree"""
    resume_options = "--resume -r --session"
    first_run_only = "-c --continue --fork --from-claude --from-codex"
    rpc_mode = "rpc-ui"  # Plain "rpc" lacks the tool that asks questions.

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
            return places.folder(env, "", f"{root}/profiles/{profile}/agent")
        return places.folder(env, "PI_CODING_AGENT_DIR", f"{root}/agent")
