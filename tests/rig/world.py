"""A throwaway home in which the real agents start at their prompt, wired to the scripted model."""

import ctypes
import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Self

from rig import packages
from rig.model import Model

AGENTS = ("claude", "codex", "pi", "omp", "gemini", "opencode")
KEY = "scripted-key-0123456789-0123456789"

_SYSTEM_FOLDERS = (Path("/usr/bin"), Path("/bin"))
_SYSTEM_PROGRAMS = ("git", "tmux", "zsh", "less", "vim")  # Homebrew and Nix keep these elsewhere.
_DROP_FROM_BOUNDING_SET, _TRACE_ANY_PROCESS = 24, 19

if sys.platform == "linux" and os.geteuid() == 0:
    # What root starts from here on sees no more of other processes than a user would.
    ctypes.CDLL(None).prctl(_DROP_FROM_BOUNDING_SET, _TRACE_ANY_PROCESS, 0, 0, 0)


class World:
    """`with World() as world: subprocess.run(["claude"], cwd=world.project, env=world.env)`

    `npm_packages` is a folder from `packages.install`. Without a `model` or a `home`, the world makes its own, and
    `close` disposes of those. Whoever starts a process in the world ends it.
    """

    def __init__(self, model: Model | None = None, npm_packages: Path | None = None, home: Path | None = None) -> None:
        npm_packages = npm_packages or packages.install()
        self._owns_model, self._owns_home = model is None, home is None
        self.model = model or Model()
        # Under /tmp whatever TMPDIR says, because a socket's path may have only about 100 bytes.
        self.home = (home or Path(tempfile.mkdtemp(prefix="byre-", dir="/tmp"))).resolve()
        self.project = self.home / "project"
        self.bin = self.home / "bin"  # First on PATH.
        for folder in (self.project, self.bin, self.home / "tmp"):
            folder.mkdir(parents=True)
        # Built from nothing: the caller's keys and agent settings must not leak in.
        self.env = {
            "HOME": str(self.home),
            "BYRE_HOME": str(self.home / "byre"),
            "TMPDIR": str(self.home / "tmp"),
            "TMUX_TMPDIR": str(self.home / "tmp"),
            "PATH": self._path(npm_packages),
            "SHELL": shutil.which("bash") or "/bin/sh",
            "TERM": "xterm-256color",
            "COLORTERM": "truecolor",
            "LANG": "C.UTF-8",
            "DO_NOT_TRACK": "1",
            # Whatever an agent still tries to fetch goes to the scripted model, which refuses it.
            "HTTPS_PROXY": self.model.url,
            "NO_PROXY": "127.0.0.1,localhost",
        }
        self.write(".gitconfig", "[user]\nname = Test\nemail = test@example.com\n[init]\ndefaultBranch = main\n")
        subprocess.run(["git", "init", "-q"], cwd=self.project, env=self.env, check=True)
        for furnish in (self._claude, self._codex, self._pi, self._gemini, self._opencode):
            self.env |= furnish()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        if self._owns_model:
            self.model.close()
        if self._owns_home:
            shutil.rmtree(self.home, ignore_errors=True)

    def write(self, name: str | Path, content: object) -> Path:
        """Write text, or anything else as JSON, to a path under the home."""
        path = self.home / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(content if isinstance(content, str) else json.dumps(content))
        return path

    def add_omp(self) -> None:
        """Put OMP on PATH, after installing it if this is its first use on the machine."""
        programs = packages.install(packages.OMP_PINS) / "node_modules/.bin"
        for name in ("omp", "bun"):
            (self.bin / name).symlink_to(programs / name)
        settings = {
            "modelRoles": {"default": "scripted/scripted-1"},
            "startup": {"checkUpdate": False, "setupWizard": False},
            "marketplace": {"autoUpdate": "off"},
            "dev": {"autoqa": False},
            # It would look for model servers on this machine's well-known ports.
            "disabledProviders": ["ollama", "llama.cpp", "lm-studio", "anthropic", "google"],
        }
        self.write(".omp/agent/config.yml", settings)
        models = json.loads((self.home / ".pi/agent/models.json").read_text())
        models["providers"]["scripted"]["auth"] = "apiKey"  # Or it renames its tools.
        self.write(".omp/agent/models.yml", models)
        self.env["PI_NO_THINKING_LOOP_GUARD"] = "1"  # A long scripted reply repeats itself.

    def _path(self, npm_packages: Path) -> str:
        (self.bin / "node").symlink_to(packages.NODE)
        for agent in AGENTS:
            if (program := npm_packages / "node_modules/.bin" / agent).exists():
                (self.bin / agent).symlink_to(program)
        for name in _SYSTEM_PROGRAMS:
            if (found := shutil.which(name)) and Path(found).parent not in _SYSTEM_FOLDERS:
                (self.bin / name).symlink_to(found)
        folders = dict.fromkeys(folder.resolve() for folder in (Path(sys.executable).parent, *_SYSTEM_FOLDERS))
        return ":".join(map(str, [self.bin, *map(self._without_agents, folders)]))

    def _without_agents(self, folder: Path) -> Path:
        """The folder itself, or a mirror of it that leaves out the machine's own agents."""
        if not any((folder / agent).exists() for agent in AGENTS):
            return folder
        mirror = Path(tempfile.mkdtemp(prefix=".bin-", dir=self.home))
        for program in folder.iterdir():
            if program.name not in AGENTS:
                (mirror / program.name).symlink_to(program)
        return mirror

    def _claude(self) -> dict[str, str]:
        state = {
            "hasCompletedOnboarding": True,
            "hasSeenAutoDefaultNudge": True,
            "theme": "dark",
            "customApiKeyResponses": {"approved": [KEY[-20:]], "rejected": []},
            "projects": {str(self.project): {"hasTrustDialogAccepted": True}},
        }
        self.write(".claude.json", state)
        self.write(".claude/settings.json", {"permissions": {"defaultMode": "default"}})
        return {
            "ANTHROPIC_BASE_URL": self.model.url,
            "ANTHROPIC_API_KEY": KEY,
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
            "CLAUDE_CODE_DISABLE_OFFICIAL_MARKETPLACE_AUTOINSTALL": "1",
            "DISABLE_AUTOUPDATER": "1",
        }

    def _codex(self) -> dict[str, str]:
        lines = [
            'model = "scripted-1"',
            'model_provider = "scripted"',
            "check_for_update_on_startup = false",
            "[analytics]",
            "enabled = false",
            "[model_providers.scripted]",
            'name = "scripted"',
            f'base_url = "{self.model.url}/v1"',
            'wire_api = "responses"',
            'env_key = "SCRIPTED_KEY"',
            f"[projects.{json.dumps(str(self.project), ensure_ascii=False)}]",
            'trust_level = "trusted"',
        ]
        self.write(".codex/config.toml", "\n".join(lines) + "\n")
        return {"SCRIPTED_KEY": KEY}

    def _pi(self) -> dict[str, str]:
        models = [{"id": "scripted-1"}, {"id": "scripted-2"}]
        provider = {"baseUrl": self.model.url, "api": "anthropic-messages", "apiKey": KEY, "models": models}
        self.write(".pi/agent/models.json", {"providers": {"scripted": provider}})
        self.write(".pi/agent/settings.json", {"defaultProvider": "scripted", "defaultModel": "scripted-1"})
        return {"PI_OFFLINE": "1", "PI_SKIP_VERSION_CHECK": "1", "PI_TELEMETRY": "0"}

    def _gemini(self) -> dict[str, str]:
        settings = {
            "general": {"enableAutoUpdate": False, "enableAutoUpdateNotification": False},
            "model": {"name": "scripted-1"},
            "privacy": {"usageStatisticsEnabled": False},
            "security": {"auth": {"selectedType": "gemini-api-key"}},
            "telemetry": {"enabled": False},
            "tools": {"useRipgrep": False},
        }
        self.write(".gemini/settings.json", settings)
        self.write(".gemini/trustedFolders.json", {str(self.project): "TRUST_FOLDER"})
        return {"GEMINI_API_KEY": KEY, "GOOGLE_GEMINI_BASE_URL": self.model.url}

    def _opencode(self) -> dict[str, str]:
        provider = {
            "npm": "@ai-sdk/anthropic",
            "options": {"baseURL": f"{self.model.url}/v1", "apiKey": KEY},
            "models": {"scripted-1": {"name": "scripted-1"}},
        }
        settings = {
            "autoupdate": False,
            "share": "disabled",
            "model": "scripted/scripted-1",
            "enabled_providers": ["scripted"],
            "provider": {"scripted": provider},
            "permission": {"bash": "ask"},
        }
        self.write(".config/opencode/opencode.json", settings)
        switches = ("AUTOUPDATE", "MODELS_FETCH", "DEFAULT_PLUGINS", "LSP_DOWNLOAD")
        return {f"OPENCODE_DISABLE_{switch}": "1" for switch in switches}
