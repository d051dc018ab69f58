"""Grok Build."""

from rig.model import KEY

SETTINGS = (".grok/config.toml", ".grok/config.toml")
CLEAR = "/new"
RESUME = [("/resume", "Enter"), "aardvark", ("Down", "Enter")]
LACKS = {"fork": "headless"}


def furnish(world):
    lines = [
        "[cli]",
        "auto_update = false",
        "[models]",
        'default = "scripted"',
        "[model.scripted]",
        'model = "scripted-1"',
        f'base_url = "{world.model.url}/v1"',
        'api_backend = "messages"',
        f'api_key = "{KEY}"',
        "context_window = 200000",
    ]
    world.write(".grok/config.toml", "\n".join(lines) + "\n")
    off = {f"GROK_{switch}": "0" for switch in ("TELEMETRY_ENABLED", "TELEMETRY_TRACE_UPLOAD", "FEEDBACK_ENABLED")}
    return off | {"GROK_DISABLE_AUTOUPDATER": "1", "DISABLE_ERROR_REPORTING": "1"}


def log_out(world):
    world.write(".grok/config.toml", "[cli]\nauto_update = false\n")
