"""opencode."""

from rig.model import KEY

SETTINGS = (".config/opencode/opencode.json", "opencode.json")
CLEAR = "/new"
RESUME = [("/sessions", "Enter"), "Search", ("Down", "Enter")]
LACKS = {"trust dialog": "terminal", "log-in dialog": "terminal", "questions": "headless"}


def furnish(world):
    provider = {
        "npm": "@ai-sdk/anthropic",
        "options": {"baseURL": f"{world.model.url}/v1", "apiKey": KEY},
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
    world.write(".config/opencode/opencode.json", settings)
    switches = ("AUTOUPDATE", "MODELS_FETCH", "DEFAULT_PLUGINS", "LSP_DOWNLOAD")
    return {f"OPENCODE_DISABLE_{switch}": "1" for switch in switches}
