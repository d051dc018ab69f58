"""OMP."""

import json

SETTINGS = (".omp/agent/config.yml", ".omp/config.yml")
CLEAR = "/new"
RESUME = [("/resume {id}", "Enter")]
LACKS = {"trust dialog": "terminal", "log-in dialog": "terminal"}


def furnish(world):
    settings = {
        "modelRoles": {"default": "scripted/scripted-1"},
        "startup": {"checkUpdate": False, "setupWizard": False},
        "marketplace": {"autoUpdate": "off"},
        "dev": {"autoqa": False},
        # It would look for model servers on this machine's well-known ports.
        "disabledProviders": ["ollama", "llama.cpp", "lm-studio", "anthropic", "google"],
    }
    world.write(".omp/agent/config.yml", settings)
    models = json.loads((world.home / ".pi/agent/models.json").read_text())
    models["providers"]["scripted"]["auth"] = "apiKey"  # Or it renames its tools.
    world.write(".omp/agent/models.yml", models)
    return {"PI_NO_THINKING_LOOP_GUARD": "1"}  # A long scripted reply repeats itself.


def ask_first(world, mode):
    return ["--approval-mode", "always-ask"]
