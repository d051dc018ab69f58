import json

import pytest

from byre.agents import sources


def test_a_line_that_is_finished_while_the_file_is_read_is_not_lost(tmp_path, monkeypatch):
    path, parse = tmp_path / "transcript.jsonl", sources.parse_line
    path.write_bytes(b'{"n": 1}\n{"n"')

    def parse_while_the_agent_writes(line):
        if line == b'{"n"':
            with path.open("ab") as file:
                file.write(b': 2}\n{"n": 3}\n')
        return parse(line)

    monkeypatch.setattr(sources, "parse_line", parse_while_the_agent_writes)
    first = list(sources.JSON_LINES.records(path))
    later = list(sources.JSON_LINES.records(path, first[-1][0]))
    assert [record["n"] for _, record in first + later] == [1, 2, 3]


@pytest.mark.parametrize("end", ["\n", ""])
@pytest.mark.parametrize("lengths", [(99, 100, 101, 250, 100), (102, 101), (101, 99)])
def test_a_line_over_the_limit_is_skipped_in_both_directions(tmp_path, monkeypatch, lengths, end):
    monkeypatch.setattr(sources, "LONGEST_LINE", 100)
    path = tmp_path / "transcript.jsonl"
    path.write_text("\n".join(json.dumps({"length": length}).rjust(length) for length in lengths) + end)
    fitting = [{"length": length} for length in lengths if length <= 100]
    assert [record for _, record in sources.JSON_LINES.records(path)] == fitting
    assert [record for _, record in sources.JSON_LINES.records_backward(path)] == fitting[::-1]
