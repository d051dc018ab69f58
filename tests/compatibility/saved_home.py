"""A home as text, with its paths taken out. As a script, it saves one of today's format, and today's keeper.

`python -m compatibility.saved_home FOLDER`, from tests/. What a release has saved is never made again.
"""

import base64
import json
import sqlite3
import sys
import zipfile
from contextlib import closing
from pathlib import Path

import byre as package
from rig.byre import Byre, eventually
from rig.world import World

_KEEPER = ["__init__.py", "system/__init__.py", "system/paths.py", "system/platform/*.py", "keeper/*.py"]


def _places(world: World) -> dict[str, str]:
    return {
        "<PATH>": world.env["PATH"],
        "<HOME>": str(world.home),
        "<NAME>": world.home.name,
        "<MODEL>": world.model.url,
    }


def save(byre: Byre, shown: object) -> str:
    home, saved = byre.world.home, {"shown": shown, "tables": {}, "checkpoints": {}, "files": {}}
    with closing(sqlite3.connect(byre.home.database)) as database:
        (saved["format"],) = database.execute("PRAGMA user_version").fetchone()
        for table, schema in database.execute("SELECT name, sql FROM sqlite_master WHERE type = 'table'").fetchall():
            rows = database.execute(f"SELECT id, body FROM {table} ORDER BY rowid")
            saved["tables"][table] = {"schema": schema, "rows": [[key, body.decode()] for key, body in rows]}
    for path in Path(byre.home.screen_snapshots).iterdir():
        heading, _, screen = path.read_bytes().partition(b"\n")
        saved["checkpoints"][path.name] = [heading.decode(), base64.b64encode(screen).decode()]
    for path in [Path(byre.home.config_file), *home.glob(".pi/agent/sessions/*/*.jsonl")]:
        saved["files"][str(path.relative_to(home))] = path.read_text()
    text = json.dumps(saved, indent=1) + "\n"
    for mark, place in _places(byre.world).items():
        text = text.replace(place, mark)
    return text.replace(str(Path(sys.prefix)), "<PYTHON>").replace(
        str(byre.world.bin.joinpath("pi").resolve().parents[5]), "<NPM>"
    )


def load(byre: Byre, text: str) -> dict:
    """Returns what byre showed when the home was saved."""
    for mark, place in _places(byre.world).items():
        text = text.replace(mark, place)
    saved = json.loads(text)
    byre.home.create()
    with closing(sqlite3.connect(byre.home.database)) as database, database:
        database.execute(f"PRAGMA user_version = {saved['format']}")
        for table, content in saved["tables"].items():
            database.execute(content["schema"])
            database.executemany(f"INSERT INTO {table} VALUES (?, ?)", [(k, v.encode()) for k, v in content["rows"]])
    for name, (heading, screen) in saved["checkpoints"].items():
        Path(byre.home.screen_snapshots, name).write_bytes(heading.encode() + b"\n" + base64.b64decode(screen))
    for name, content in saved["files"].items():
        byre.world.write(name, content)
    return saved["shown"]


def _live_a_little(byre: Byre) -> dict:
    byre.configure('max_awake = 4\n[agents.work]\nlike = "pi"\n')
    lost, asleep = byre.new("pi", "-n", "lost 数据"), byre.new("work", "--headless", "-n", "asleep")
    turn = byre.ask(lost, "CODEWORD-first @@say:noted")
    byre.ask(asleep, "CODEWORD-second")
    byre.run("sleep", asleep)
    byre.call("sessions.colour", session=lost, colour="blue")
    byre.wait(byre.command("printf '\\e[31mlast words'; exit 3", "-n", "ended"), "ended")
    byre.run("notify", "add", "terminal", "--on", "blocked")
    web = byre.json("web", "--port", "0")
    byre.run("web", "--off")
    eventually(lambda: len(list(Path(byre.home.screen_snapshots).iterdir())) == 2)
    byre.kill_daemon(15)
    byre.power_off()
    byre.wait(lost, "lost")
    eventually(lambda: not list(Path(byre.home.runs).iterdir()))
    lists = {name: byre.call(name) for name in ("workspaces.list", "devices.list", "notify.list")}
    shown = {"lists": lists, "sessions": byre.json("ls", "--all"), "turn": turn.id, "token": web["token"]}
    byre.kill_daemon(15)
    return shown


if __name__ == "__main__":
    folder, root = Path(sys.argv[1]), Path(package.__file__).parent
    folder.mkdir()
    with World() as world, Byre(world) as byre:
        (folder / "home.json").write_text(save(byre, _live_a_little(byre)))
    with zipfile.ZipFile(folder / "keeper.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        for source in (path for pattern in _KEEPER for path in sorted(root.glob(pattern))):
            archive.write(source, source.relative_to(root.parent))
