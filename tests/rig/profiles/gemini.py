"""Gemini CLI."""

import json

from rig.model import KEY

SETTINGS = (".gemini/settings.json", ".gemini/settings.json")
CLEAR = "/clear"
RESUME = [("/resume", "Enter"), "aardvark", ("Down", "Enter")]
LACKS = {"fork": "terminal headless", "questions": "headless"}


def furnish(world):
    settings = {
        "general": {"enableAutoUpdate": False, "enableAutoUpdateNotification": False},
        "model": {"name": "scripted-1"},
        "privacy": {"usageStatisticsEnabled": False},
        "security": {"auth": {"selectedType": "gemini-api-key"}},
        "telemetry": {"enabled": False},
        "tools": {"useRipgrep": False},
    }
    world.write(".gemini/settings.json", settings)
    world.write(".gemini/trustedFolders.json", {str(world.project): "TRUST_FOLDER"})
    return {"GEMINI_API_KEY": KEY, "GOOGLE_GEMINI_BASE_URL": world.model.url}


def log_out(world):
    world.write(
        ".gemini/settings.json", json.loads((world.home / ".gemini/settings.json").read_text()) | {"security": {}}
    )
