"""Codex."""

import json

from rig.model import KEY

SETTINGS = (".codex/config.toml", ".codex/config.toml")
CLEAR = "/clear"
RESUME = [("/resume {id}", "Enter")]
ALONE = ["--no-daemon"]
BEFORE_ASKING = ["/plan"]
LACKS = {"questions": "headless"}


def furnish(world):
    lines = [
        'model = "scripted-1"',
        'model_provider = "scripted"',
        "check_for_update_on_startup = false",
        "[analytics]",
        "enabled = false",
        "[model_providers.scripted]",
        'name = "scripted"',
        f'base_url = "{world.model.url}/v1"',
        'wire_api = "responses"',
        'env_key = "SCRIPTED_KEY"',
        f"[projects.{json.dumps(str(world.project), ensure_ascii=False)}]",
        'trust_level = "trusted"',
    ]
    world.write(".codex/config.toml", "\n".join(lines) + "\n")
    return {"SCRIPTED_KEY": KEY}


def log_out(world):
    settings = world.home / ".codex/config.toml"
    settings.write_text(settings.read_text().replace('model_provider = "scripted"\n', ""))
