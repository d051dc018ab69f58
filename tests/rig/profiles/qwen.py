"""Qwen Code."""

import json

SETTINGS = (".qwen/settings.json", ".qwen/settings.json")
CLEAR = "/clear"
RESUME = [("/resume {id}", "Enter")]
LACKS = {"fork": "headless"}


def furnish(world):
    settings = {
        "general": {"enableAutoUpdate": False},
        "privacy": {"usageStatisticsEnabled": False},
        "security": {"auth": {"selectedType": "anthropic"}, "folderTrust": {"enabled": True}},
        "telemetry": {"enabled": False},
        "tools": {"approvalMode": "default", "useRipgrep": False},
    }
    world.write(".qwen/settings.json", settings)
    world.write(".qwen/trustedFolders.json", {str(world.project): "TRUST_FOLDER"})
    return {"ANTHROPIC_MODEL": "scripted-1"}  # The address and the key are Claude Code's.


def log_out(world):
    world.write(".qwen/settings.json", json.loads((world.home / ".qwen/settings.json").read_text()) | {"security": {}})
