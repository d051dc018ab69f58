"""A second account of an agent: a folder and a key of its own."""

import shutil

WORK_KEY = "work-key-0123456789-0123456789"
FOLDERS = {
    "claude": (".claude", "CLAUDE_CONFIG_DIR", "ANTHROPIC_API_KEY"),
    "codex": (".codex", "CODEX_HOME", "SCRIPTED_KEY"),
    "pi": (".pi/agent", "PI_CODING_AGENT_DIR", "UNUSED_KEY"),
    "omp": (".omp/agent", "PI_CODING_AGENT_DIR", "UNUSED_KEY"),
}


def second_account(world, agent, name="work"):
    """Its table for config.toml. Call it before the first account is used."""
    folder, variable, key = FOLDERS[agent]
    shutil.copytree(world.home / folder, world.home / name)
    if agent == "claude":
        state = (world.home / ".claude.json").read_text()
        world.write(f"{name}/.claude.json", state.replace(world.env[key][-20:], WORK_KEY[-20:]))
    world.env["WORK_KEY"] = WORK_KEY
    return f"[agents.{name}]\nlike = '{agent}'\nenv = {{ {variable} = '~/{name}', {key} = '${{WORK_KEY}}' }}\n"
