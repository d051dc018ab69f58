"""Kilo Code, which takes opencode's settings."""

SETTINGS = (".config/kilo/kilo.json", "kilo.json")
CLEAR = "/new"
RESUME = [("/sessions", "Enter"), "Search", ("Down", "Enter")]
LACKS = {"trust dialog": "terminal", "log-in dialog": "terminal", "questions": "headless"}


def furnish(world):
    world.write(".config/kilo/kilo.json", (world.home / ".config/opencode/opencode.json").read_text())
    switches = ("AUTOUPDATE", "MODELS_FETCH", "DEFAULT_PLUGINS", "LSP_DOWNLOAD", "SESSION_INGEST", "PRESENCE")
    off = {f"KILO_DISABLE_{switch}": "1" for switch in switches}
    # On a busy machine its first snapshot takes over 10 s, and it would ask whether to wait for that.
    patient = {"KILO_SNAPSHOT_TRACK_TIMEOUT_MS": "600000"}
    return off | patient | {"KILO_TELEMETRY_LEVEL": "off", "KILO_NO_DAEMON": "1"}
