"""A headless agent that speaks just enough of Pi's protocol, to produce what no real one does on demand."""

from rig.byre import Byre

# Each message is a command. Every one that arrives is noted in the file `heard`.
_SOURCE = r"""#!/usr/bin/env python3
import json, os, sys, time
def say(**message):
    sys.stdout.write(json.dumps(message) + "\n"); sys.stdout.flush()
def reply(text, length=0):
    message = {"type": "message_update", "assistantMessageEvent": {"type": "text_delta", "delta": text}, "padding": ""}
    say(**message | {"padding": "x" * (length - len(json.dumps(message)))})
def wait_for(name):
    while not os.path.exists(name):
        time.sleep(0.02)
if "--version" in sys.argv:
    sys.exit(print("1.0.0"))
for line in sys.stdin:
    order = json.loads(line)
    say(type="response", command=order["type"], success=True, data={})
    if order["type"] != "prompt":
        continue
    verb, _, argument = order["message"][:100].partition(" ")
    with open("heard", "a") as heard:
        print(verb, file=heard)
    say(type="agent_start")
    if verb == "line":
        reply("<"), reply("long", int(argument)), reply(">")
    elif verb == "hold":
        wait_for("go")
    elif verb == "flood":
        wait_for("go")
        for number in range(int(argument)):
            reply(f"{number} ", 1 << 20)
            open(f"flooded-{number + 1}", "w").close()
    elif verb == "pieces":
        for number in range(int(argument)):
            reply(".")
    else:
        reply(str(len(order["message"])))
    say(type="agent_end")
"""


def start(byre: Byre) -> str:
    """The id of a new session of it."""
    byre.world.write("bin/puppet", _SOURCE).chmod(0o755)
    byre.configure("[agents.puppet]\nlike = 'pi'\ncommand = 'puppet'")
    session = byre.client.new("puppet", headless=True, cwd=byre.world.project).id
    byre.wait(session, "idle")
    return session


def heard(byre: Byre) -> list[str]:
    noted = byre.world.project / "heard"
    return noted.read_text().split() if noted.exists() else []
