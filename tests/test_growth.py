"""Work and memory that must not grow faster than the input. Times are measured in bench/growth.py."""

import gc
import json
import weakref

import irquery
from irquery.comparison import diff_pairs
from irquery.output import json as output_json

from support import chain, ir, run, write


def test_a_tree_opens_each_node_once(tmp_path):
    adds = [f"%{n}(a) = Add(%{n - 1}, %{n - 2})" for n in range(2, 60)]
    write(tmp_path, {"a.ir": ir("%0(a) = Neg(%para1_x)", "%1(a) = Neg(%para1_x)", *adds, "Return(%59)")})
    result = run("find --json --op Return --inputs 100", tmp_path / "a.ir")
    assert len(json.loads(result.out)["producers"]) == 1 + 58 * 2 + 2  # One row for each input in the graph.


def test_a_node_is_opened_where_it_is_nearest_the_root(tmp_path):
    records = ["%0(a) = Exp(%para1_x)", "%1(a) = Neg(%0)", "%2(a) = Abs(%1)", "%3(a) = AddN(%2, %1, %1)"]
    write(tmp_path, {"a.ir": ir(*records, "Return(%3)")})
    rows = run("find --op AddN --inputs 3", tmp_path / "a.ir").out.strip().splitlines()[1:]
    assert [row.split("<- ")[1].split()[0] for row in rows] == ["%2", "%1", "%1", "%0", "%para1_x", "%1"]
    assert [row.partition("(see ")[2] for row in rows] == ["", "below)", "", "", "", "above)"]


def write_ranks(folder, text):
    write(folder, {f"rank_{rank}/21_validate_0001.ir": text for rank in range(3)})


def test_diff_frees_a_pair_before_it_compares_the_next(tmp_path):
    padding = f"# {'x' * 1000}\n" * 600
    write_ranks(tmp_path / "a", chain("Neg", "Abs") + padding)
    write_ranks(tmp_path / "b", chain("Neg", "Exp") + padding)
    modules, alive = [], []

    def take(changes):
        modules.append(weakref.ref(changes[0].after.graph.module))
        alive.append(sum(module() is not None for module in modules))

    gc.disable()
    try:
        diff_pairs(tmp_path / "a", tmp_path / "b", take, False, (), {}, None)
    finally:
        gc.enable()
    assert alive == [1, 1, 1]


def test_diff_sums_the_changes_of_all_ranks(tmp_path):
    write_ranks(tmp_path / "a", chain("Neg", "Abs"))
    write_ranks(tmp_path / "b", chain("Neg", "Exp"))
    result = run("diff", tmp_path / "a", tmp_path / "b")
    assert (result.status, result.out.splitlines()[0]) == (1, "3 changed")
    assert [change.after.op for change in irquery.diff(tmp_path / "a", tmp_path / "b")] == ["Exp"] * 3


def test_diff_gives_no_partial_answer_if_the_last_rank_cannot_be_compared(tmp_path):
    write_ranks(tmp_path / "a", chain("Neg", "Abs"))
    write_ranks(tmp_path / "b", chain("Neg", "Exp"))
    write(tmp_path / "b", {"rank_2/21_validate_0001.ir": ir("%0(a) = Neg(%7)", "Return(%0)")})
    result = run("diff --json", tmp_path / "a", tmp_path / "b")
    assert (result.status, result.out) == (2, "")
    assert "the wiring is ambiguous" in result.err


def test_a_wide_tuple_is_encoded_once_and_is_whole_in_each_record(tmp_path, monkeypatch):
    items = [f"%{n}" for n in range(50)]
    records = [*(f"{item}(a) = Neg(%para1_x)" for item in items), f"%50(a) = MakeTuple({', '.join(items)})"]
    write(tmp_path, {"a.ir": ir(*records, "Return(%50)")})
    encoded, original = [], output_json.node_record
    monkeypatch.setattr(output_json, "node_record", lambda node: encoded.append(node.op) or original(node))
    found = run("find --json --op Neg --users 1", tmp_path / "a.ir").records
    assert [(each["users"][0]["inputs"], each["users"][0]["depth"], each["producers"]) for each in found] == [
        (items, 1, [])
    ] * 50
    assert encoded.count("MakeTuple") == 1
