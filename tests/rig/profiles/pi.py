"""Pi."""

from rig.model import KEY


def furnish(world):
    models = [{"id": "scripted-1"}, {"id": "scripted-2"}]
    provider = {"baseUrl": world.model.url, "api": "anthropic-messages", "apiKey": KEY, "models": models}
    world.write(".pi/agent/models.json", {"providers": {"scripted": provider}})
    world.write(".pi/agent/settings.json", {"defaultProvider": "scripted", "defaultModel": "scripted-1"})
    return {"PI_OFFLINE": "1", "PI_SKIP_VERSION_CHECK": "1", "PI_TELEMETRY": "0"}
