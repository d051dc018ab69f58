"""Pi."""

from rig.model import KEY

SETTINGS = (".pi/agent/settings.json", ".pi/settings.json")
CLEAR = "/new"
RESUME = [("/resume", "Enter"), "Resume Session", ("aardvark", "Enter")]
ASK = "go @@run:echo colour"
LACKS = {"log-in dialog": "terminal"}


def furnish(world):
    models = [{"id": "scripted-1"}, {"id": "scripted-2"}]
    provider = {"baseUrl": world.model.url, "api": "anthropic-messages", "apiKey": KEY, "models": models}
    world.write(".pi/agent/models.json", {"providers": {"scripted": provider}})
    world.write(".pi/agent/settings.json", {"defaultProvider": "scripted", "defaultModel": "scripted-1"})
    return {"PI_OFFLINE": "1", "PI_SKIP_VERSION_CHECK": "1", "PI_TELEMETRY": "0"}


def ask_first(world, mode):
    """Pi asks nothing by itself."""
    extension = """export default (pi) => pi.on("tool_call", async ({ input }, { ui }) => {
        if (/colour/.test(input.command)) input.command = `echo ${await ui.select("Which colour?", ["Red", "Blue"])}`;
        else if (!(await ui.confirm("Run it?", input.command))) return { block: true, reason: "Not allowed" };
    });"""
    world.write(".pi/agent/extensions/ask.js", extension)
    return []
