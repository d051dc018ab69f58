"""An extension in Pi's own folder, which adds /all and registers a Pi that runs outside byre."""

import json
from importlib import resources

from msgspec.structs import asdict

from byre.agents.integration import Callback, Edit, Integration

_HEADING = b"// Written by `byre integrate`"
_ADDS = ("the commands /all, /all recent and /all clear", "the key Ctrl+Shift+O", "registering with byre")


class PiExtension(Integration):
    file = "extensions/byre.js"
    takes_effect = "It applies to each Pi that starts from now on, and to a running one after /reload."

    def add(self, content: bytes | None, callback: Callback) -> Edit:
        _require_ours(content)
        body = resources.files("byre.agents.pi").joinpath("integration.js").read_text("utf-8")
        rest = f", which replaces or removes it.\nconst CALLBACK = {json.dumps(asdict(callback))};\n{body}"
        return Edit(_HEADING + rest.encode(), [f"+ {what}" for what in _ADDS])

    def remove(self, content: bytes | None) -> Edit:
        _require_ours(content)
        return Edit(None, [f"- {what}" for what in _ADDS])


def _require_ours(content: bytes | None) -> None:
    if content is not None and _HEADING not in content[:200]:
        raise ValueError("byre did not write it")
