"""Saved parse tables are used only when they are undamaged and up to date."""

import random

import lark
import pytest

from irquery.parser import table_cache
from irquery.parser.lark_backend import UNREADABLE, Grammar


class Rules:
    def start(self, parts):
        return [str(part) for part in parts]


@pytest.fixture
def builds(tmp_path, monkeypatch):
    """Set up a small grammar with an empty cache. Return a list that grows each time tables are built."""
    (tmp_path / "words.lark").write_text('%import .letters.WORD\nstart: WORD ("," WORD)*\n')
    (tmp_path / "letters.lark").write_text("WORD: /[a-z]+/\n")
    monkeypatch.setattr(table_cache, "FOLDER", str(tmp_path / "cache"))
    calls = []
    build = Grammar.build

    def counted_build(grammar):
        calls.append(grammar.name)
        return build(grammar)

    monkeypatch.setattr(Grammar, "build", counted_build)
    return calls


def parse(folder, text="ab,c"):
    return Grammar("words", ["start"], Rules, str(folder)).find("start", text)


def test_tables_are_built_once(tmp_path, builds):
    assert parse(tmp_path) == parse(tmp_path) == ["ab", "c"]
    assert len(builds) == 1


def test_a_flipped_bit_is_noticed(tmp_path, builds):
    parse(tmp_path)
    (file,) = (tmp_path / "cache").iterdir()
    saved = file.read_bytes()
    for bit in [0, *random.Random(0).sample(range(len(saved) * 8), 39)]:
        damaged = bytearray(saved)
        damaged[bit // 8] ^= 1 << bit % 8
        file.write_bytes(damaged)
        assert parse(tmp_path) == ["ab", "c"]
    assert len(builds) == 1 + 40


@pytest.mark.parametrize("size", [0, 10, 32, -1])
def test_a_short_file_is_replaced(tmp_path, builds, size):
    parse(tmp_path)
    (file,) = (tmp_path / "cache").iterdir()
    file.write_bytes(file.read_bytes()[:size])
    assert parse(tmp_path) == parse(tmp_path) == ["ab", "c"]
    assert len(builds) == 2


def test_a_change_to_an_imported_grammar_is_noticed(tmp_path, builds):
    assert parse(tmp_path, "AB") is UNREADABLE
    (tmp_path / "letters.lark").write_text("WORD: /[A-Z]+/\n")
    assert parse(tmp_path, "AB") == ["AB"]


def test_another_version_of_lark_builds_its_own_tables(tmp_path, builds, monkeypatch):
    parse(tmp_path)
    monkeypatch.setattr(lark, "__version__", "99.0")
    parse(tmp_path)
    assert len(builds) == 2


def test_parsing_works_where_the_cache_cannot_be_written(tmp_path, builds):
    (tmp_path / "cache").write_text("a file, where the folder should be")
    assert parse(tmp_path) == parse(tmp_path) == ["ab", "c"]
    assert len(builds) == 2
