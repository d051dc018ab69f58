import json
import subprocess
import sys
from contextlib import closing
from datetime import UTC, datetime

import pytest

from byre.history import index, indexing
from byre.history.search import search
from byre.model.history import Query


class Archive:
    """Stores in Pi's format, and their index."""

    def __init__(self, folder):
        self.folder = folder
        self.database = folder / "state ?#" / "history.db"
        self.database.parent.mkdir()
        self.stores = [{"agent": name, "like": name, "store": str(folder / name)} for name in ("pi", "omp")]
        self.command = [sys.executable, "-P", "-m", "byre.history.indexer", str(self.database)]

    @staticmethod
    def line(content, role="user", at=1000):
        record = {"type": "message", "timestamp": datetime.fromtimestamp(at, UTC).isoformat()}
        return json.dumps(record | {"message": {"role": role, "content": content}}, ensure_ascii=False).encode() + b"\n"

    def write(self, conversation, *prompts, agent="pi", cwd="/work", at=1000):
        path = self.folder / agent / f"sessions/work/time_{conversation}.jsonl"
        path.parent.mkdir(parents=True, exist_ok=True)
        header = json.dumps({"type": "session", "cwd": cwd}).encode() + b"\n"
        path.write_bytes(header + b"".join(self.line(prompt, at=at) for prompt in prompts))
        return path

    def update(self):
        with closing(index.open_to_write(self.database)) as connection:
            return list(indexing.update(connection, [indexing.Source(**store) for store in self.stores]))

    def run_indexer(self):
        output = subprocess.check_output(self.command, input=json.dumps(self.stores).encode(), env={})
        return [json.loads(line) for line in output.splitlines()]

    def search(self, words="", **filters):
        return search(self.database, Query(words, **filters))

    def find(self, words="", **filters):
        return [match.conversation for match in self.search(words, **filters)]


@pytest.fixture
def archive(tmp_path):
    return Archive(tmp_path)
