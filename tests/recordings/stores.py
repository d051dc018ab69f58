"""What the real agents wrote of one conversation: a gzipped JSON object of files, by their paths in the store."""

import gzip
import json
import re
import sqlite3
from contextlib import closing
from pathlib import Path

from byre.agents.builtin import ADAPTERS
from recordings.cast import FOLDER

# Each turn's prompt, outcome and reply. An unfinished reply is None.
TURNS = [
    ("task 1", "done", "First line\n\nand the second"),
    ("task 2", "done", "all done"),
    ("task 3", "interrupted", None),
    ("task 4", "failed", ""),
    ("task 5", "done", "Recovered"),
]
_BESIDE = ("summary.json", "state.json", ".project_root")
_TABLES = ("session", "message", "part")
_LONGEST_TEXT = 400  # System prompts and the descriptions of tools are left out.


def save(subject, world):
    adapter = ADAPTERS[subject.agent]
    store = adapter.store(world.env)
    ((conversation, transcript),) = adapter.transcripts(store)
    if transcript.is_file():
        near = (folder / name for folder in transcript.parents[:3] for name in (*_BESIDE, f"{conversation}.json"))
        files = {path: _shortened(path) for path in (transcript, *near) if path.is_file() and store in path.parents}
    else:
        files = {transcript.parent: _dump(transcript.parent)}
    content = {"folder": str(world.project), "files": {str(p.relative_to(store)): text for p, text in files.items()}}
    saved = re.sub(r"/[\w./-]*/byre-tests\b", "/packages", json.dumps(content))
    (FOLDER / f"{subject.name}.store.gz").write_bytes(gzip.compress(saved.encode(), mtime=0))


def unpack(agent, store: Path):
    """Returns the folder in which the conversation took place."""
    (saved,) = FOLDER.glob(f"{agent}-*.store.gz")
    content = json.loads(gzip.decompress(saved.read_bytes()))
    for name, text in content["files"].items():
        (path := store / name).parent.mkdir(parents=True, exist_ok=True)
        if path.suffix == ".db":
            with closing(sqlite3.connect(path)) as database:
                database.executescript(f"PRAGMA journal_mode = WAL;\n{text}")
        else:
            path.write_text(text)
    return content["folder"]


def _shortened(path):
    def cut(value):
        if isinstance(value, dict):
            return {key: cut(inner) for key, inner in value.items() if key != "tools"}
        return (
            [*map(cut, value)]
            if isinstance(value, list)
            else value[:_LONGEST_TEXT]
            if isinstance(value, str)
            else value
        )

    if path.suffix == ".jsonl":
        return "".join(json.dumps(cut(json.loads(line))) + "\n" for line in path.read_text().splitlines())
    return json.dumps(cut(json.loads(path.read_text()))) if path.suffix == ".json" else path.read_text()


def _dump(path):
    with closing(sqlite3.connect(f"file:{path}?mode=ro", uri=True)) as database:
        starts = tuple(
            f"{verb} {quote}{table}{quote}"
            for table in _TABLES
            for verb, quote in (("CREATE TABLE", "`"), ("INSERT INTO", '"'))
        )
        return "\n".join(statement for statement in database.iterdump() if statement.startswith(starts))
