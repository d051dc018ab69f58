"""Kilo Code, which takes opencode's settings."""


def furnish(world):
    world.write(".config/kilo/kilo.json", (world.home / ".config/opencode/opencode.json").read_text())
    switches = ("AUTOUPDATE", "MODELS_FETCH", "DEFAULT_PLUGINS", "LSP_DOWNLOAD", "SESSION_INGEST", "PRESENCE")
    off = {f"KILO_DISABLE_{switch}": "1" for switch in switches}
    return off | {"KILO_TELEMETRY_LEVEL": "off", "KILO_NO_DAEMON": "1"}
