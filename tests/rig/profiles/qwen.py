"""Qwen Code."""


def furnish(world):
    settings = {
        "general": {"enableAutoUpdate": False},
        "privacy": {"usageStatisticsEnabled": False},
        "security": {"auth": {"selectedType": "anthropic"}},
        "telemetry": {"enabled": False},
        "tools": {"approvalMode": "default"},
    }
    world.write(".qwen/settings.json", settings)
    return {"ANTHROPIC_MODEL": "scripted-1"}  # The address and the key are Claude Code's.
