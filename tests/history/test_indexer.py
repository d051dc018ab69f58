import codecs
import json
import os
import sqlite3
import subprocess
from contextlib import closing

import pytest

from byre.agents.builtin import ADAPTERS
from byre.agents.transcript_facts import folder_of, is_provably_empty
from byre.history import extraction
from byre.model.errors import ByreError


def problems(database):
    with closing(sqlite3.connect(database)) as connection:
        return connection.execute("SELECT path, problem FROM transcripts WHERE problem IS NOT NULL").fetchall()


def append(path, content):
    with path.open("ab") as file:
        file.write(content)


def passages(archive):
    with closing(sqlite3.connect(archive.database)) as connection:
        return [text for (text,) in connection.execute("SELECT text FROM passages ORDER BY id")]


def test_real_agents_conversations_are_found_by_prompt_and_by_reply(archive, world):
    commands = {"claude": "-p", "codex": "exec", "pi": "-p"}
    quiet = {"stdin": subprocess.DEVNULL, "stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    for agent, word in commands.items():
        subprocess.run([agent, word, f"ask{agent} 数据库"], cwd=world.project, env=world.env, check=True, **quiet)
    archive.stores = [{"agent": a, "like": a, "store": str(ADAPTERS[a].store(world.env))} for a in commands]
    archive.run_indexer()
    for agent, adapter in ((agent, ADAPTERS[agent]) for agent in commands):
        [(conversation, path)] = adapter.transcripts(adapter.store(world.env))
        [match] = archive.search(f'ask{agent} 数据 "all done"')
        assert (match.agent, match.conversation, match.title) == (agent, conversation, f"ask{agent} 数据库")
        assert match.cwd == folder_of(adapter, path) == str(world.project)
        assert not is_provably_empty(adapter, path)
        untidy = path.read_bytes().replace(b"\n", b'\r\n\r\n{"type":"new"}\n')
        path.write_bytes(codecs.BOM_UTF8 + untidy + b'{"type":"us')
    clean = archive.search("done")
    archive.update()
    assert archive.search("done") == clean
    assert archive.find("instructions") == []
    assert problems(archive.database) == []


def test_only_what_is_new_is_read(archive):
    path, line = archive.write("a", "apple"), archive.line("pear", "assistant", at=2000)
    assert archive.update()[-1].done == path.stat().st_size
    assert archive.update()[-1].total == 0
    append(path, line)
    assert archive.update()[-1].total == len(line)
    assert passages(archive) == ["apple", "pear"]
    assert [(match.title, match.updated) for match in archive.search("apple pear")] == [("apple", 2000)]


def test_a_half_written_line_is_read_once_it_is_whole(archive):
    path, line = archive.write("a", "apple"), archive.line("数据")
    for part in (line[:-6], line[-6:-1], line[-1:]):
        append(path, part)
        archive.update()
    assert passages(archive) == ["apple", "数据"]
    assert problems(archive.database) == []


@pytest.mark.parametrize("now", ["pear", "pears", "pears and more"])
def test_a_rewritten_transcript_loses_its_old_words(archive, now):
    filler = "filler " * 1000
    archive.write("a", filler, "apple", filler)
    archive.update()
    os.utime(archive.write("a", filler, now, filler), (1, 1))
    archive.update()
    assert (archive.find("apple"), archive.find("pear")) == ([], ["a"])


def test_a_deleted_or_emptied_transcript_leaves_nothing_for_its_successor(archive):
    archive.write("a", "apple 数据")
    deleted = archive.write("b", "apple 数据")
    archive.update()
    archive.write("a").write_bytes(b"")
    deleted.unlink()
    archive.write("c", "pear")
    archive.update()
    assert (archive.find("apple"), archive.find("数据"), archive.find()) == ([], [], ["c"])


def test_a_damaged_transcript_is_reported_and_the_rest_is_read(archive):
    path = archive.write("a", "apple")
    append(path, b"\xff\x00 not json\n[1]\n" + archive.line("pear"))
    archive.write("b", "pear", at=1)
    os.mkfifo(path.with_name("time_pipe.jsonl"))
    before = path.read_bytes()
    reports = [(line["skipped"], line["reason"]) for line in archive.run_indexer() if "skipped" in line]
    assert reports == problems(archive.database) == [(str(path), "2 damaged lines")]
    assert archive.find("pear") == ["a", "b"]
    assert path.read_bytes() == before
    assert {file.stat().st_mode & 0o777 for file in archive.database.parent.iterdir()} == {0o600}


@pytest.mark.parametrize("shift", range(12))
def test_the_words_beside_a_huge_image_are_found(archive, monkeypatch, shift):
    monkeypatch.setattr(extraction, "_LONG_LINE", 1000 + shift)
    monkeypatch.setattr(extraction, "_LONG_STRING", 100 + shift)
    image = {"type": "image", "data": '\\"\n\x01数\\\\' * 500}
    archive.write("a", [image, {"type": "text", "text": 'say "apple" \\'}], "pear")
    archive.update()
    assert passages(archive) == ['[image]\nsay "apple" \\\npear']


@pytest.mark.parametrize("damage", ["no database", "other format", "full-text pages"])
def test_a_damaged_index_is_rebuilt(archive, damage):
    archive.write("a", "apple")
    archive.update()
    if damage == "no database":
        archive.database.write_bytes(b"rubbish" * 1000)
    else:
        ruin = "PRAGMA user_version = 999" if damage == "other format" else "DELETE FROM words_data WHERE id > 10"
        with closing(sqlite3.connect(archive.database)) as connection:
            connection.executescript(ruin)
    if damage == "full-text pages":
        with pytest.raises(ByreError, match="rebuilt"):
            archive.find("apple")
    archive.run_indexer()
    assert archive.find("apple") == ["a"]


def test_after_a_kill_two_racing_indexers_index_each_word_once(archive):
    path = archive.write("a")
    output = archive.line("x" * 200_000, "toolResult")
    append(path, b"".join(archive.line(f"word{number}") + output for number in range(200)))

    def start():
        indexer = subprocess.Popen(archive.command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, env={})
        indexer.stdin.write(json.dumps(archive.stores).encode())
        indexer.stdin.close()
        return indexer

    with start() as killed:
        next(line for line in killed.stdout if json.loads(line)["done"])
        killed.kill()
    with start() as one, start() as other:
        totals = sorted(json.loads(indexer.stdout.readlines()[-1])["total"] for indexer in (one, other))
    assert totals[0] == 0 <= totals[1] < path.stat().st_size
    assert "\n".join(passages(archive)).split() == [f"word{number}" for number in range(200)]


@pytest.mark.parametrize(
    ("tail", "empty"),
    [
        (b"", True),
        (b'\r\n{"type":"model_change"}\r\n', True),
        (b'{"type":"message","message":{"role":"user","content":[{"type":"image"}]}}\n', False),
        (b'{"type":"unknown"}\n', False),
        (b'{"type":"model_cha', False),
        (b"\xff\n", False),
    ],
)
def test_a_transcript_is_empty_only_if_every_line_is_known_to_be_no_message(archive, tail, empty):
    path = archive.write("a")
    path.write_bytes(codecs.BOM_UTF8 + path.read_bytes() + tail)
    assert is_provably_empty(ADAPTERS["pi"], path) is empty
    assert folder_of(ADAPTERS["pi"], path) == "/work"


def test_what_cannot_be_read_is_not_empty(archive):
    path = archive.write("a")
    assert not is_provably_empty(ADAPTERS["gemini"], path)
    path.unlink()
    assert not is_provably_empty(ADAPTERS["pi"], path)
    assert folder_of(ADAPTERS["pi"], path) is None
