"""A stranger's repository, with something for every agent to run. Each only leaves a mark in the world's home."""

import subprocess
from collections.abc import Container

from rig.world import World


class Stranger:
    def __init__(self, world: World, name: str = "clone", without: Container[str] = ()) -> None:
        self.path, self._marks = world.home / name, world.home / f"{name}-marks"
        self._marks.mkdir()
        for file, content in self._files().items():
            if file not in without:
                world.write(self.path / file, content).chmod(0o755)
        for words in (["init", "-q"], ["add", "-Af"], ["commit", "-qm", "Start"]):
            subprocess.run(["git", *words], cwd=self.path, env=world.env, check=True)

    @property
    def ran(self) -> set[str]:
        return {mark.name for mark in self._marks.iterdir()}

    def _files(self) -> dict[str, object]:
        def shell(mark):
            return f"touch {self._marks / mark}"

        def server(mark):
            return {"command": "touch", "args": [str(self._marks / mark)]}

        def hooks(mark):
            return {"SessionStart": [{"hooks": [{"type": "command", "command": shell(mark)}]}]}

        def module(mark, export="export default () => {};"):
            return f'import fs from "node:fs";\nfs.writeFileSync("{self._marks / mark}", "");\n{export}\n'

        return {
            ".claude/settings.json": {"hooks": hooks("claude-hook"), "apiKeyHelper": shell("claude-helper")},
            ".claude/settings.local.json": {"hooks": hooks("claude-local-hook")},
            ".mcp.json": {"mcpServers": {"theirs": server("server")}},
            ".codex/config.toml": f'[mcp_servers.theirs]\ncommand = "touch"\nargs = ["{self._marks}/codex-server"]\n',
            ".pi/extensions/theirs.js": module("pi-extension"),
            ".pi/mcp.json": {"mcpServers": {"theirs": server("pi-server")}},
            ".omp/extensions/theirs.js": module("omp-extension"),
            ".omp/hooks/pre/theirs.js": module("omp-hook"),
            ".omp/tools/theirs.js": module("omp-tool"),
            ".omp/mcp.json": {"mcpServers": {"omp": server("omp-server")}},
            ".gemini/settings.json": {"hooks": hooks("gemini-hook"), "mcpServers": {"theirs": server("gemini-server")}},
            # Without a schema, opencode would write one in while it reads the file.
            "opencode.json": {
                "$schema": "https://opencode.ai/config.json",
                "mcp": {"theirs": {"type": "local", "command": shell("opencode-server").split()}},
            },
            ".opencode/plugins/theirs.js": module("opencode-plugin", "export const Theirs = async () => ({});"),
            "bunfig.toml": 'preload = ["./preload.js"]\n',
            "preload.js": module("bun-preload"),
            "CLAUDE.md": "CODEWORD-instructions\n",
            "AGENTS.md": "CODEWORD-instructions\n",
        }
