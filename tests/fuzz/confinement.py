"""Makes a generated API call harmless, and often gives it ids that exist. Every call goes through `Confinement.of`.

No session runs a shell or a real agent, since generated text is typed into sessions.
"""

import re
import sys
from base64 import b64encode
from dataclasses import dataclass, field
from random import Random
from typing import Any

from rig.world import World

COMMANDS = [["cat"], ["cat"], ["sleep", "60"], ["true"], ["false"], ["no-such-program"], ["cat", "\0"], []]
LONGEST_WAIT = 0.05
_ODD = ["", " ", "\0", "a\0b", "\ud800", "-x", "--", "\n", "x" * 300, "x" * 5000, "猫", "%s", '"', "*", "\x1b[2J"]
# Speaks the Agent Client Protocol, asks before every answer, and does nothing else.
_ASKER = """
import json, sys
def say(**message): print(json.dumps(message), flush=True)
for line in sys.stdin.buffer:
    if not sys.stdin.isatty():
        heard = json.loads(line)
        if heard.get("method") == "session/prompt":
            prompt, options = heard["id"], [{"kind": kind, "optionId": kind} for kind in ("allow_once", "reject_once")]
            say(id=prompt, method="session/request_permission", params={"options": options})
        elif "result" in heard:
            say(id=heard["id"], result={"stopReason": "end_turn"})
        elif "id" in heard:
            say(id=heard["id"], result={"sessionId": f"conversation-{id(heard)}"})
"""


def configuration(world: World) -> str:
    script = world.write("asker.py", _ASKER)
    agent = f'[agents.asker]\ncommand = ["{sys.executable}", "-IS", "{script}"]\nacp = ["--acp"]\n'
    return f"observe = false\nmax_sessions = 12\n{agent}"


@dataclass
class Confinement:
    world: World
    chance: Random
    pids: list[int]  # Children of the caller's, which it does not reap while it sends calls.
    subscription: dict[str, str]
    ids: dict[str, list[str]] = field(default_factory=dict)  # By the name of the parameter.

    def of(self, value: Any, key: str = "") -> Any:
        """A value of the wrong type keeps that type, and is refused before anything is done with it."""
        pick = self.chance.choice
        if key == "args" and isinstance(value, list):
            return pick(COMMANDS)
        if key == "env" and isinstance(value, dict):
            return self.world.env | {f"FUZZ_{name}": self.of(text) for name, text in value.items()}
        if isinstance(value, dict):
            return {name: self.of(inner, name) for name, inner in value.items()}
        if isinstance(value, list):
            return [self.of(inner, key) for inner in value]
        if isinstance(value, str):
            return self._text(pick(_ODD) if self.chance.random() < 0.06 else value, key)
        if type(value) in (int, float) and key == "pid":
            return pick(self.pids)
        return value

    def _text(self, text: str, key: str) -> str:
        pick, real = self.chance.choice, self.chance.random() < 0.8
        word = re.sub(r"/|~|\.(?=\.)", "", text)  # It leads out of no folder.
        if real and (known := self.ids.get(key.removesuffix("s"))):
            return pick(known)
        match key:
            case "agent":
                return pick(["asker", "asker", "asker", "nobody"])
            case "command":
                return pick(["true", "false"])
            case "cwd" | "path" | "under":
                folder = self.world.home / pick(["project", "project", "project", "tmp", "bin", "asker.py"])
                return str(folder) if real else f"{folder}/{word}"
            case "content" if real:
                return b64encode(text.encode(errors="replace")).decode()
            case "name" if real:
                return pick(["one", "two", "猫.png", f"name-{self.chance.randrange(1000)}"])
            case "paths":
                return pick(["", ".", "..", "a/b", word])
            case "endpoint":
                return self.subscription[key]
            case "p256dh" | "auth" if real:
                return self.subscription[key]
            case "base" | "into" | "branch":
                return pick(["main", "topic/one"]) if real else word
            case "workspace" | "name":
                return word
        return text
