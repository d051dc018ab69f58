from bisect import bisect

import pytest
from hypothesis import HealthCheck, example, given, settings
from hypothesis import strategies as st


def marked(match):
    return [match.snippet[start:end] for start, end in match.ranges]


def test_before_there_is_an_index_nothing_is_found_or_created(archive):
    assert archive.find("anything") == []
    assert not archive.database.exists()


def test_conversations_come_newest_first_once_each_and_empty_ones_never(archive):
    archive.write("old", "apple", "apple again", at=1)
    archive.write("new", "first\n\x1b[31mprompt", "apple", at=3)
    archive.write("other", "pear", at=2)
    archive.write("empty")
    archive.update()
    assert archive.find("apple") == ["new", "old"]
    assert archive.find() == ["new", "other", "old"]
    [match] = archive.search(limit=1)
    assert (match.title, match.cwd, match.updated) == ("first [31mprompt", "/work", 3)


def test_all_words_must_occur_but_anywhere_in_the_conversation(archive):
    archive.write("both", "apple", "filler " * 10_000, "pear")
    archive.write("one", "apple")
    archive.update()
    assert archive.find("pear apple") == ["both"]


def test_filters_choose_by_agent_folder_time_and_id(archive):
    archive.write("a", "word", cwd="/w/app", at=1)
    archive.write("b", "word", cwd="/w/app/src", at=2, agent="omp")
    archive.write("c", "word", cwd="/w/apple", at=3)
    archive.update()
    assert archive.find("word", under="/w/app") == ["b", "a"]
    assert archive.find(under="/") == ["c", "b", "a"]
    assert archive.find(under="/w/a%") == []
    assert archive.find("word", since=2) == ["c", "b"]
    assert archive.find(conversation="a") == ["a"]
    [match] = archive.search(agents=("omp",))
    assert (match.conversation, match.store) == ("b", str(archive.folder / "omp"))


@pytest.mark.parametrize(
    ("words", "shown"),
    [
        ("库", ["库"]),
        ("连接", ["连接"]),
        ("数据库连接", ["数据库连接"]),
        ("用redis缓存", ["用Redis缓存"]),
        ("redis", ["Redis"]),
        ("テスト", ["テスト"]),
        ("오류", ["오류"]),
        ("CAFE", ["Café"]),
        ("wide", ["ｗｉｄｅ"]),
        ("migrat", ["migrat"]),
        ("src/main.py", ["src/main.py"]),
        ("parse_line()", ["parse_line"]),
        ('"not or near"', ["NOT OR NEAR"]),
        ("NOT -> OR", ["NOT", "OR"]),
        ("据数", None),
        ("败用", None),
        ("mig", None),
        ('"near or"', None),
        ("*", None),
    ],
)
def test_words_of_any_script_are_found_and_marked(archive, words, shown):
    said = "数据库连接失败，用Redis缓存 単体テストを 오류가 Café ｗｉｄｅ migration src/main.py parse_line NOT OR NEAR"
    archive.write("a", said)
    archive.update()
    assert [marked(match) for match in archive.search(words)] == ([shown] if shown else [])


def test_the_snippet_is_one_short_line_where_the_words_meet(archive):
    archive.write("a", "apple " + "filler\n" * 500 + "an apple\x07 and a pear " + "filler " * 500)
    archive.update()
    [match] = archive.search("pear apple")
    assert marked(match) == ["apple", "pear"]
    assert match.snippet.isprintable()
    assert match.snippet.startswith("…filler")
    assert len(match.snippet) < 170


@pytest.mark.parametrize("unit", ["word{} ", "第{}个"])
def test_a_phrase_is_found_wherever_the_text_was_cut(archive, unit):
    archive.write("a", "".join(unit.format(number) for number in range(4000)))
    archive.update()
    cut = bisect(range(4000), 16_000, key=lambda count: len("".join(map(unit.format, range(count)))))
    for number in range(cut - 40, cut + 3):
        assert archive.find(f'"{unit.format(number)}{unit.format(number + 1)}"') == ["a"]


@settings(max_examples=100, deadline=None, suppress_health_check=list(HealthCheck))
@given(st.text(st.characters() | st.sampled_from('"*^:(){}-+ \0数a')))
@example('a" OR "b \udcff NEAR(a b) text:a İ ǅ ﬁ ㍿')
def test_any_text_is_a_safe_query(archive, words):
    if not archive.database.exists():
        archive.write("a", "apple a b 数")
        archive.update()
    assert archive.find(f"apple {words}") in ([], ["a"])
    assert archive.find(under=f"/x{words}", conversation=words, agents=(words,)) == []


def test_a_word_is_found_whole_or_as_a_start_however_many_newer_conversations_lack_it(archive):
    archive.write("whole", "parse the old file", at=100)
    archive.write("start", "parser", at=99)
    for number in range(30):
        archive.write(f"filler{number}", "filler", at=50 + number)
    archive.write("old", "parse the old file", at=1)
    archive.update()
    assert (archive.find("parse"), archive.find('"old file"')) == (["whole", "start", "old"], ["whole", "old"])
