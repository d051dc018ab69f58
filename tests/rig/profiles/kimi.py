"""Kimi Code."""

import hashlib

from rig.model import KEY

SETTINGS = (".kimi-code/config.toml", ".kimi-code/mcp.json")
CLEAR = "/new"
RESUME = [("/sessions", "Enter"), "aardvark", ("Down", "Enter")]


def furnish(world):
    name = f"wd_project_{hashlib.sha256(bytes(world.project)).hexdigest()[:12]}"
    world.write(f".kimi-code/workspace-trust/{name}", {"root": str(world.project), "trustedAt": 1})
    return {
        "KIMI_MODEL_PROVIDER_TYPE": "anthropic",
        "KIMI_MODEL_BASE_URL": world.model.url,
        "KIMI_MODEL_API_KEY": KEY,
        "KIMI_MODEL_NAME": "scripted-1",
        "KIMI_DISABLE_TELEMETRY": "1",
        "KIMI_CODE_NO_AUTO_UPDATE": "1",
        "KIMI_CODE_MODEL_CATALOG_REFRESH_ON_START": "0",
    }
