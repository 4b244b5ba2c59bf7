"""The page's Passes pane: compiles, folds, counts and damaged stages."""

import pytest

from browser import ops, stage_counts, texts
from support import FIXTURES, LENET, VALIDATE, chain, run, write

OLD, NEW = chain("Abs", "Cast", "Neg", "Sin", "Cos", "Tan"), chain("Abs", "Neg", "Sin", "Cos", "Tan", "Exp")


def steps(tmp_path, *files):
    return write(tmp_path / "dump", {f"0{n}_step{n}_000{n}.ir": text for n, text in enumerate(files)})


def test_each_compile_has_a_row_and_a_line_leads_to_its_compile(view):
    page = view("2.10.0/control_flow")
    assert texts(page, ".compile .strong") == [f"compile {n}" for n in range(4)]
    page.click(".compile >> nth=2")
    assert (page.text_content("#compile-name .strong"), page.text_content("#stage-name")) == ("compile 2", "validate")
    page.click("button.line.idle >> nth=0")
    assert texts(page, ".compile[aria-current=true] .signature") == ["Loops.construct(x: Float32(2, 4), n: Int32())"]


def test_the_rank_comes_first_and_the_nodes_pane_names_it(view):
    page = view("2.10.0/parallel", fragment="#stage=0")
    assert texts(page, ".compile .strong") == ["rank 0, compile 0", "rank 1, compile 0"]
    page.click(".compile >> nth=1")
    assert page.text_content("#compile-name .strong") == "rank 1, compile 0"


@pytest.mark.parametrize("replaced", ["Flatten(", "ReluGrad("])
def test_a_stage_lists_the_nodes_that_its_row_counts(view, tmp_path, replaced):
    text = (FIXTURES / VALIDATE).read_text()
    page = view(steps(tmp_path, text, text.replace(replaced, "Squeeze(")))
    page.click('[data-line="26"]')
    page.click(".stage:has-text('step1')")
    assert len(ops(page)) == 7


def test_folds_follow_the_search_and_close_again(view, tmp_path):
    page = view(steps(tmp_path, OLD, OLD, NEW, NEW, NEW))
    assert texts(page, ".fold") == []
    page.fill("#search", "Sin")
    for label, rows in [("▸ 3 unchanged", 2), ("▾ 3 unchanged", 5), ("▸ 3 unchanged", 2)]:
        assert (texts(page, ".fold"), len(stage_counts(page))) == ([label], rows)
        page.click(".fold")


def test_a_final_graph_is_never_folded_and_has_a_title(view, tmp_path):
    page = view(LENET)
    assert texts(page, ".lane-title") == ["front end", "back end graph 0"]
    page = view(steps(tmp_path, OLD, NEW, NEW, NEW, NEW))
    page.click(".stage:has-text('step0')")
    page.click(".lane-title")
    assert texts(page, ".stage .name") == ["step0", "step4"]


@pytest.mark.parametrize(("damaged", "mark"), [(OLD[: OLD.index("Sin")], "incomplete"), ("", "empty")])
def test_a_damaged_stage_is_marked_and_no_pass_gets_its_changes(view, tmp_path, damaged, mark):
    page = view(steps(tmp_path, OLD, damaged, NEW), status=2)
    assert texts(page, ".stage small") == ["", mark, "not compared"]
    assert texts(page, ".stage .count") == ["7", "?", "7"]
    page.click(".stage:has-text('step1')")
    assert "unknown" in page.text_content("#stage-notes")


def test_the_changes_add_up_to_the_change_in_the_count(view, tmp_path):
    unused_parameter = OLD.replace("%para1_x:", "%para2_y: <Tensor[Float32], (2)>\n%para1_x:", 1)
    assert unused_parameter != OLD
    page = view(steps(tmp_path, OLD, unused_parameter))
    assert texts(page, ".stage small") == ["", " 1p"]
    page = view(write(tmp_path / "other", {"00_a_0000.ir": OLD, "01_b_0001.ir": OLD.replace("Cast", "Exp")}))
    page.fill("#search", "Cast")
    assert texts(page, ".stage .count") == ["1", "0"]
    assert "−1" in texts(page, ".stage small")[1]


def test_a_note_names_execute_only_if_the_dump_has_it(view, tmp_path):
    whole = FIXTURES / "1.6.1/lenet_train"
    validate = next(whole.glob("*_validate_*.ir"))
    alone = write(tmp_path / "dump", {validate.name: validate.read_bytes()})
    for command in ("count --at lenet.py:27", "find --op Conv2D"):
        assert "execute has" in run(command, whole).err
        assert "execute has" not in run(command, alone).err
    assert "execute has whole stacks" in view(whole).text_content("#stage-notes")
    note = view(alone).text_content("#stage-notes")
    assert "innermost frame" in note
    assert "execute" not in note
