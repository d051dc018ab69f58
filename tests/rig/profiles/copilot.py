"""GitHub Copilot CLI."""

from rig.model import KEY

SETTINGS = (".copilot/config.json", ".github/hooks/hooks.json")
CLEAR = "/clear"
RESUME = [("/resume {id}", "Enter")]
LACKS = {"fork": "terminal headless", "questions": "headless"}


def furnish(world):
    world.write(".copilot/config.json", {"trustedFolders": [str(world.project)]})
    return {
        "COPILOT_OFFLINE": "true",
        "COPILOT_AUTO_UPDATE": "false",
        "COPILOT_PROVIDER_TYPE": "anthropic",
        "COPILOT_PROVIDER_BASE_URL": world.model.url,
        "COPILOT_PROVIDER_API_KEY": KEY,
        "COPILOT_MODEL": "claude-sonnet-4.5",
    }
