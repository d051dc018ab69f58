"""OMP, a fork of Pi: the same transcripts and protocol, with a store and a command line of its own."""

from collections.abc import Mapping
from pathlib import Path

from byre.agents import places
from byre.agents.pi.adapter import Pi


class Omp(Pi):
    name = "omp"
    programs = ("omp",)
    packages = ("@oh-my-pi/pi-coding-agent",)
    install = "bun install -g @oh-my-pi/pi-coding-agent"
    apps = ("omp",)
    folder_variable = "OMP_CODING_AGENT_DIR"
    resume_options = "--resume -r --session"

    def store(self, env: Mapping[str, str]) -> Path:
        return places.folder(env, "OMP_CODING_AGENT_DIR", ".omp/agent")
