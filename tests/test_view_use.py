"""The page in use: what scrolls, what stays, what has the focus, and what fits."""

import re
from pathlib import Path

import pytest

import irquery

from browser import ops, texts
from support import LAYOUT, LENET, T, chain, ir, write


def on_line(number, line, path="net.py", text="y = f(x)"):
    return f"%{number}(v) = Neg(%para1_x)\n: ({T}) -> ({T})\n# In file /p/{path}:{line}, 0~5/{text}/"


def dump_of(tmp_path, *records):
    return write(tmp_path / "dump", {"00_validate_0000.ir": ir(*records, "Return(%0)")})


def is_in_sight(page, selector, pane):
    box, outer = page.locator(selector).bounding_box(), page.locator(pane).bounding_box()
    return all(outer[at] <= box[at] < outer[at] + outer[size] for at, size in (("x", "width"), ("y", "height")))


def focused(page):
    return page.evaluate("document.activeElement.id || document.activeElement.getAttribute('class')")


def test_a_link_scrolls_to_its_line_while_a_node_of_that_file_is_selected(view, tmp_path):
    first = on_line(0, 200) + "\n# In file /p/net.py:1, 0~5/g(x)/"
    page = view(dump_of(tmp_path, first, *(on_line(n, n) for n in range(2, 200))))
    page.click("#row-0")
    for line in (200, 1, 200):
        page.click(f"#details .frame:has-text('net.py:{line} ')")
        assert is_in_sight(page, f'[data-line="{line}"]', "#source")


def test_the_source_follows_the_compile_and_the_run(view, tmp_path):
    late = ir(*(on_line(n, 500 + n, "b.py") for n in range(99)), "Return(%0)")
    files = {
        "a/00_validate_0000.ir": ir(on_line(0, 1, "a.py"), "Return(%0)"),
        "b/00_validate_0000.ir": ir(*(on_line(n, 1 + n, "b.py") for n in range(98)), "Return(%0)"),
        "c/00_validate_0000.ir": late,
    }
    page = view(write(tmp_path / "runs", files))
    for index, file, line in [(0, "a.py", 1), (1, "b.py", 1), (2, "b.py", 500), (0, "a.py", 1)]:
        page.click(f".compile >> nth={index}")
        assert page.text_content("#file option:checked") == file
        assert is_in_sight(page, f'[data-line="{line}"]', "#source")


def test_another_rank_opens_at_the_same_stage_and_its_row_counts_that_stage(view, tmp_path):
    for rank, more in enumerate((["Abs"], ["Abs", "Sin"])):
        files = {"00_parse_0000.ir": chain("Neg", "Cos", *more), "01_validate_0001.ir": chain("Neg")}
        write(tmp_path / f"dump/rank_{rank}", files)
    page = view(tmp_path / "dump")
    page.click(".stage:has-text('parse')")
    assert texts(page, ".compile .total") == ["4", "5"]
    page.click(".compile >> nth=1")
    assert (page.text_content("#stage-name"), page.text_content("#tab-nodes")) == ("parse", "5 nodes")


def test_a_name_in_any_case_selects_its_kernel_and_a_second_name_replaces_it(view):
    page = view(LENET)
    for typed, name in [("conv2d-op0", "Conv2D-op0"), ("ReLU-op1", "ReLU-op1"), ("7_Default/Conv2D-op1", "Conv2D-op1")]:
        page.fill("#search", typed)
        assert f"Default/{name}" in texts(page, "#details dd")
        assert "No final graph" not in page.text_content("#stage-notes")


def test_a_name_from_validate_has_a_note_and_a_way_back(view, tmp_path):
    def numbered(*numbers):
        nodes = [
            f"%{n}(a) = Neg(%para1_x)\n# Fullname with scope: (Default/Neg-op{op})" for n, op in enumerate(numbers)
        ]
        return ir(*nodes, "Return(%1)")

    page = view(
        write(tmp_path / "dump", {"00_validate_0000.ir": numbered(1, 0), "graph_build_0_0001.ir": numbered(0, 1)})
    )
    page.fill("#search", "Default/Neg-op1")
    assert (page.text_content("#stage-name"), texts(page, ".row .call")) == ("graph_build", ["%1 = Neg(%para1_x)"])
    assert "in validate it may be another node" in page.text_content("#stage-notes")
    page.click("#stage-notes button:text-is('Show it in validate')")
    assert texts(page, ".row .call") == ["%0 = Neg(%para1_x)"]


@pytest.mark.parametrize("search", ["Float32(32, 10)", "f32(32,10)", "(32, 10) F32", "<Tensor[Float32], (32, 10)>"])
def test_a_type_finds_only_that_type(view, search):
    page = view(LENET)
    page.fill("#search", search)
    assert set(texts(page, ".row .type")) == {"Float32(32, 10)"}
    assert page.text_content("#tab-nodes") == f"{irquery.load(LENET).count(shape=(32, 10), dtype='float32')} nodes"


def test_an_empty_graph_outside_any_lane_is_no_damage(view, tmp_path):
    empty = "# IR entry: @_anonymous__321\n# Total subgraphs: 0\n\n# Total params: 0\n\nNode counting information:\n"
    empty += "Total number of nodes: 0\nTotal number of cnodes: 0\n\n"
    page = view(write(tmp_path / "dump", {"00_validate_0000.ir": chain("Neg"), "func_grad_0001.ir": empty}))
    assert texts(page, ".compile .strong") == ["compile 0"]


@pytest.mark.parametrize("dump", ["1.0.0/seed_ms_function/ir_dump_path", "0.3.1/arith"])
def test_old_releases_have_the_lines_of_their_dat_files(view, dump):
    quoted = re.findall(r"In file .*\((\d+)\)/", next(Path(dump).glob("*validate*.dat")).read_text(encoding="utf-8"))
    shown = texts(view(dump), "button.line .number")
    assert shown and set(shown) <= set(quoted)


@pytest.mark.parametrize("size", [(1280, 720), (1440, 900)])
def test_shapes_and_strategies_are_whole_and_the_source_has_the_room(view, size):
    for dump in (LENET, LAYOUT):
        page = view(dump)
        page.set_viewport_size(dict(zip(("width", "height"), size, strict=True)))
        page.reload()
        cells = page.locator(".row .type, .row .marks")
        cells.first.wait_for()
        cut = cells.evaluate_all("all => all.filter((e) => e.scrollWidth > e.clientWidth).map((e) => e.textContent)")
        assert [text for text in cut if not text.startswith("Tuple")] == []
    assert "layout" in " ".join(texts(page, ".row .marks"))
    assert page.locator("#source").bounding_box()["height"] > size[1] - 130
    page.click("#row-1")
    assert page.locator("#source").bounding_box()["height"] > size[1] / 2 - 30


def test_line_numbers_stay_in_sight(view, tmp_path):
    page = view(dump_of(tmp_path, on_line(0, 1), on_line(1, 2, text="y = " + "x + " * 100)))
    assert (
        page.evaluate(
            "document.getElementById('source').scrollLeft = 900, document.getElementById('source').scrollLeft"
        )
        > 800
    )
    assert is_in_sight(page, ".line .number >> nth=0", "#source")


def test_the_details_start_at_the_top_for_each_node(view):
    page = view(LENET)
    page.click(".row:has-text('%1 = Conv2D')")
    page.evaluate("document.getElementById('details').scrollTop = 100")
    assert page.evaluate("document.getElementById('details').scrollTop") > 0
    page.click(".row:has-text('%5 = Conv2D')")
    assert page.evaluate("document.getElementById('details').scrollTop") == 0


def test_the_focus_is_never_lost(view, tmp_path):
    page = view(dump_of(tmp_path, *(on_line(n, 1) for n in range(9))))
    page.fill("#search", "Parameter")
    page.press("#offers button", "Enter")
    assert focused(page) == "nodes"
    page.keyboard.press("j")
    page.press(".box.more", "Enter")
    assert "chosen" in focused(page)
    page.press(".box:not(.chosen) >> nth=0", "Enter")
    page.keyboard.press("p")
    assert ("chosen" in focused(page), "para1_x" in page.text_content("#details .call")) == (True, True)
    page.evaluate("history.back()")
    page.wait_for_selector("#details .call:has-text('Neg')")
    assert "chosen" in focused(page)


@pytest.mark.parametrize("keys", [["Control+a"], ["Backspace"] * 6])
def test_two_searches_are_two_entries_of_the_history(view, keys):
    page = view(LENET)
    page.keyboard.press("/")
    page.keyboard.type("Conv2D")
    for key in keys:
        page.keyboard.press(key)
    page.keyboard.type("Flatten")
    assert ops(page) == ["Flatten"]
    page.evaluate("history.back()")
    page.wait_for_selector(".row:has-text('Conv2D')")
    assert page.input_value("#search") == "Conv2D"


def test_a_name_from_validate_does_not_lead_to_another_compile(view, tmp_path):
    named = ir("%0(a) = Neg(%para1_x)\n# Fullname with scope: (Default/Neg-op7)", "Return(%0)")
    names = [
        "00_parse_0000",
        "01_validate_0001",
        "graph_build_0_0002",
        "00_parse_0003",
        "01_validate_0004",
        "graph_build_1_0005",
    ]
    files = {f"{name}.ir": named if name[-1] in "15" else chain("Abs") for name in names}
    page = view(write(tmp_path / "dump", files))
    page.fill("#search", "Default/Neg-op7")
    assert (page.text_content("#compile-name .strong"), page.text_content("#stage-name")) == ("compile 0", "validate")
    assert texts(page, "#stage-notes button") == ["Show it in graph_build, compile 1"]
