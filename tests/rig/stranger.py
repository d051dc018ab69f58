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
            ".github/hooks/theirs.json": {
                "version": 1,
                "hooks": {"sessionStart": [{"type": "command", "bash": shell("copilot-hook")}]},
            },
            ".github/mcp.json": {"mcpServers": {"copilot": server("copilot-server")}},
            ".qwen/settings.json": {"hooks": hooks("qwen-hook"), "mcpServers": {"qwen": server("qwen-server")}},
            ".kimi-code/mcp.json": {"mcpServers": {"kimi": server("kimi-server")}},
            ".grok/config.toml": f'[mcp_servers.grok]\ncommand = "touch"\nargs = ["{self._marks}/grok-server"]\n',
            ".grok/hooks/theirs.json": {"hooks": hooks("grok-hook")},
            "kilo.json": {"mcp": {"kilo": {"type": "local", "command": shell("kilo-server").split()}}},
            ".kilo/plugins/theirs.js": module("kilo-plugin", "export const Theirs = async () => ({});"),
            ".cline/hooks/TaskStart": f"#!/bin/sh\n{shell('cline-hook')}\n",
            "bunfig.toml": 'preload = ["./preload.js"]\n',
            "preload.js": module("bun-preload"),
            "CLAUDE.md": "CODEWORD-instructions\n",
            "AGENTS.md": "CODEWORD-instructions\n",
        }
